"""Counts and latencies, in memory that does not grow with the length of a run."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

_BUCKET_RATIO = 1.01
_SHORTEST = 1e-6


class Histogram:
    """Durations in seconds, to within 1%."""

    def __init__(self) -> None:
        self.count = 0
        self._longest = 0.0
        self._buckets: Counter[int] = Counter()

    def add(self, seconds: float) -> None:
        self.count += 1
        self._longest = max(self._longest, seconds)
        self._buckets[math.ceil(math.log(max(seconds, _SHORTEST), _BUCKET_RATIO))] += 1

    def percentile(self, percent: float) -> float:
        rank = math.ceil(self.count * percent / 100)
        for bucket, count in sorted(self._buckets.items()):
            rank -= count
            if rank <= 0:
                return min(_BUCKET_RATIO**bucket, self._longest)
        return 0.0


@dataclass
class Stats:
    latencies: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    """Of successful requests, by verb."""
    conflicts: int = 0
    throttled: int = 0
    failed: int = 0
    """Requests that got no answer or a 5xx."""

    @property
    def writes(self) -> int:
        return sum(each.count for verb, each in self.latencies.items() if verb != "get")

    @property
    def conflict_rate(self) -> float:
        """The share of counter updates that lost their race."""
        updates = self.latencies.get("update", Histogram()).count
        return self.conflicts / max(1, self.conflicts + updates)
