"""The Series kind, and what its /samples takes and gives."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from apiplane import Column, Meta, Object, Selectable, Struct, field

MAX_BATCH = 50_000
MAX_ANSWER = 10_000
_MAX_MAGNITUDE = 1e290
"""No sum of such values overflows."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}

Duration = Annotated[str, Meta(pattern="^[1-9][0-9]{0,5}(ms|s|m|h|d)$")]
Aggregate = Literal["avg", "min", "max", "sum", "count", "first", "last"]


def microseconds_of(duration: str) -> int:
    count = duration.rstrip("mshd")
    return int(count) * _UNITS[duration.removeprefix(count)]


def to_microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def to_time(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


class SeriesSpec(Struct):
    retention: Annotated[
        Duration,
        Meta(description="How long after its time a sample is kept, such as 90m, 12h or 30d."),
        Column("Retention"),
    ] = "30d"
    unit: Annotated[
        Annotated[str, Meta(max_length=63)] | None,
        Meta(description="What the values count, for readers."),
        Column("Unit"),
        Selectable(),
    ] = None


class Series(Object, group="timeseries.apiplane.dev", version="v1", plural="series"):
    """Numbers over time. They are written and read through /samples."""

    spec: SeriesSpec = field(default_factory=SeriesSpec)


class NewSample(Struct):
    value: Annotated[float, Meta(ge=-_MAX_MAGNITUDE, le=_MAX_MAGNITUDE)]
    time: Annotated[datetime | None, Meta(description="By default, now.")] = None


class SampleBatch(Struct):
    """Stored whole or not at all. A sample replaces an earlier one of the same time."""

    samples: Annotated[list[NewSample], Meta(min_length=1, max_length=MAX_BATCH)]


class SampleReceipt(Struct):
    accepted: int
    expired: Annotated[int, Meta(description="Left out, being older than the retention.")]


class SampleQuery(Struct):
    start: Annotated[datetime | None, Meta(description="The earliest time included.")] = None
    end: Annotated[datetime | None, Meta(description="The earliest time left out.")] = None
    step: Annotated[
        Duration | None, Meta(description="Gives one value for each interval of this length.")
    ] = None
    aggregate: Annotated[
        Aggregate | None,
        Meta(description="Of each step, by default avg. Without a step, of the whole range."),
    ] = None
    limit: Annotated[int, Meta(ge=1, le=MAX_ANSWER)] = MAX_ANSWER


class Sample(Struct):
    time: datetime
    value: float


class SampleRange(Struct, omit_defaults=True):
    samples: list[Sample]
    next: Annotated[
        datetime | None, Meta(description="If the limit cut the answer short, the next start.")
    ] = None
