import asyncio
import random
import re
from datetime import UTC, datetime

import pytest

from aggregator.servers.runner.logs import Log


async def text(log, **options):
    return b"".join([chunk async for chunk in log.read(**options)])


@pytest.mark.parametrize("seed", range(40))
async def test_lines_do_not_depend_on_how_the_output_was_cut(tmp_path, seed):
    rng, log = random.Random(seed), Log(tmp_path)
    pieces = [bytes(rng.choices(b"a\xff\n", k=rng.randint(1, 6))) for _ in range(rng.randrange(9))]
    for piece in pieces:
        log.append(piece)
    lines = b"".join(pieces).splitlines(keepends=True)
    for count in range(len(lines) + 2):
        assert await text(log, tail_lines=count) == b"".join(lines[-count:] if count else [])
    stamped = (await text(log, timestamps=True)).splitlines(keepends=True)
    assert [re.fullmatch(rb"(?s)\S{19}\.\d{9}Z (.*)", line)[1] for line in stamped] == lines


async def test_only_the_newest_output_is_kept_and_it_outlasts_the_process(tmp_path):
    log = Log(tmp_path, segment_bytes=200)
    for number in range(1000):
        log.append(b"%d\n" % number)
        kept = [int(line) for line in (await text(Log(tmp_path))).split()]
        assert kept == list(range(kept[0], number + 1))
    assert len(kept) > 10
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 450


async def test_a_follower_gets_everything_across_files_and_ends_with_the_run(tmp_path):
    log = Log(tmp_path, segment_bytes=50)
    log.open()
    log.append(b"old\n")
    reading = log.read(follow=True, tail_lines=1)
    assert await anext(reading) == b"old\n"
    for number in range(30):
        waiting = asyncio.ensure_future(anext(reading))
        log.append(b"%d\n" % number)
        assert await waiting == b"%d\n" % number
    log.append(b"last")
    log.close()
    assert [chunk async for chunk in reading] == [b"last"]


async def test_since_leaves_out_what_came_before(tmp_path):
    log = Log(tmp_path)
    log.append(b"now\n")
    assert await text(log, since=datetime(2000, 1, 1, tzinfo=UTC)) == b"now\n"
    assert await text(log, since=datetime(2200, 1, 1, tzinfo=UTC)) == b""
