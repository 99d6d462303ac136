"""Sets of the indexes of a Job's pods, written like `1,3-5,7`."""

import re
from itertools import pairwise

_INTERVAL = re.compile(r"\+?0*([0-9]{1,10})(?:-\+?0*([0-9]{1,10}))?")


def parse_indexes(text: str, completions: int) -> list[range] | None:
    """None unless the indexes rise and stay below `completions`."""
    intervals: list[range] = []
    for part in text.split(",") if text else ():
        match = _INTERVAL.fullmatch(part)
        if match is None:
            return None
        first, last = int(match[1]), int(match[2] or match[1])
        floor = intervals[-1].stop if intervals else 0
        if first < floor or last >= completions or (match[2] and last <= first):
            return None
        intervals.append(range(first, last + 1))
    return intervals


def overlap(left: list[range], right: list[range]) -> bool:
    merged = sorted((*left, *right), key=lambda interval: interval.start)
    return any(later.start < earlier.stop for earlier, later in pairwise(merged))
