"""Serves Series, and keeps their samples in step with them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from pathlib import Path

import click

from aggregator.servers.timeseries.kinds import (
    Sample,
    SampleBatch,
    SampleQuery,
    SampleRange,
    SampleReceipt,
    Series,
    microseconds_of,
    to_microseconds,
    to_time,
)
from aggregator.servers.timeseries.samples import END_OF_TIME, Point, Query, Samples
from apiplane import (
    ApiError,
    BadRequest,
    Call,
    Client,
    Kind,
    Server,
    SetupError,
    SqliteStorage,
    extension_command,
)

log = logging.getLogger(__name__)

_MAX_AHEAD = "1d"
"""A sample from the far future would outlast any retention."""
_SWEEP_EVERY = 2.0
_REST_PER_SECOND_OF_SWEEPING = 20


@extension_command
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=".data/extensions/timeseries",
    help="Holds the series and their samples.",
)
def main(data_dir: Path) -> Server:
    """Serve series of samples, from SQLite."""
    try:
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"cannot make {data_dir}: {error.strerror}") from None
    server, samples = Server(), Samples(data_dir / "samples.db")
    kind = server.add(Series, storage=SqliteStorage(data_dir / "series.db"))

    @server.lifespan
    async def open_samples(client: Client) -> AsyncIterator[None]:
        async with samples.opened():
            yield

    @kind.action("samples", dry_run=True)
    async def append(series: Series, batch: SampleBatch, call: Call) -> SampleReceipt:
        points = await asyncio.to_thread(_points_to_keep, series, batch)
        if expired := len(batch.samples) - len(points):
            call.warn(f"{expired} samples are older than {series.spec.retention}, and were dropped")
        if points and not call.dry_run:
            await samples.append(series.metadata.uid, points)
        return SampleReceipt(accepted=len(points), expired=expired)

    @kind.query("samples")
    async def read(series: Series, asked: SampleQuery) -> SampleRange:
        points, rest = await samples.find(series.metadata.uid, _query(series, asked))
        found = [Sample(time=to_time(when), value=value) for when, value in points]
        return SampleRange(samples=found, next=None if rest is None else to_time(rest))

    @server.task
    async def keep_sweeping(client: Client) -> None:
        while True:
            began = time.thread_time()
            try:
                await _sweep(kind, samples)
            except ApiError as error:
                log.warning("cannot remove old samples: %s", error)
            rest = (time.thread_time() - began) * _REST_PER_SECOND_OF_SWEEPING
            await asyncio.sleep(min(max(rest, _SWEEP_EVERY), 60))

    return server


def _now() -> int:
    return time.time_ns() // 1000


def _kept_since(series: Series) -> int:
    return max(_now() - microseconds_of(series.spec.retention), 0)


def _points_to_keep(series: Series, batch: SampleBatch) -> list[Point]:
    now, values = _now(), dict[int, float]()
    latest, earliest = now + microseconds_of(_MAX_AHEAD), _kept_since(series)
    for index, sample in enumerate(batch.samples):
        when = now if sample.time is None else to_microseconds(sample.time)
        if when > latest:
            raise BadRequest(f"samples[{index}].time is more than {_MAX_AHEAD} in the future")
        if when in values:
            raise BadRequest(f"samples[{index}] has the same time as another in its batch")
        values[when] = sample.value
    return sorted(point for point in values.items() if point[0] >= earliest)


def _query(series: Series, asked: SampleQuery) -> Query:
    """Expired samples are left out here, so that no answer depends on when a sweep ran."""
    if asked.start and asked.end and asked.end < asked.start:
        raise BadRequest("end is before start")
    return Query(
        max(to_microseconds(asked.start) if asked.start else 0, _kept_since(series)),
        to_microseconds(asked.end) if asked.end else END_OF_TIME,
        asked.limit,
        asked.aggregate or ("avg" if asked.step else None),
        microseconds_of(asked.step) if asked.step else None,
    )


async def _sweep(kind: Kind[Series], samples: Samples) -> None:
    """Remove the samples that have expired, and those whose series is gone."""
    # In this order: a series that had samples first, and is missing afterwards, was deleted.
    if not (oldest := await samples.oldest()):
        return
    kept_since = {each.metadata.uid: _kept_since(each) for each in await kind.objects.list()}
    for uid, first in oldest.items():
        if first < (before := kept_since.get(uid, END_OF_TIME)):
            await samples.drop(uid, before)
