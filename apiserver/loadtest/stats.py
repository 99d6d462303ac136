"""Counts and latencies, in memory that does not grow with the length of a run."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

_BUCKET_RATIO = 1.01
_SHORTEST = 1e-6
_FIRST_WIDTH = 0.25
_MAX_SLICES = 240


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

    def absorb(self, other: "Histogram") -> None:
        self.count += other.count
        self._longest = max(self._longest, other._longest)
        self._buckets += other._buckets

    def percentile(self, percent: float) -> float:
        rank = math.ceil(self.count * percent / 100)
        for bucket, count in sorted(self._buckets.items()):
            rank -= count
            if rank <= 0:
                return min(_BUCKET_RATIO**bucket, self._longest)
        return 0.0


class Timeline:
    """Latencies by when their requests ended. The slices widen as the run goes on."""

    def __init__(self) -> None:
        self.width = _FIRST_WIDTH
        self.slices: defaultdict[int, Histogram] = defaultdict(Histogram)

    def add(self, elapsed: float, seconds: float) -> None:
        while elapsed >= self.width * _MAX_SLICES:
            narrow, self.slices = self.slices, defaultdict(Histogram)
            self.width *= 2
            for index, latencies in narrow.items():
                self.slices[index // 2].absorb(latencies)
        self.slices[int(elapsed / self.width)].add(seconds)


@dataclass
class Stats:
    latencies: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    """Of successful requests, by verb."""
    conflicts: int = 0
    throttled: int = 0
    failed: int = 0
    """Requests that got no answer or a 5xx."""
    timeline: Timeline = field(default_factory=Timeline)
    """Of successful writes."""
    began: float = 0.0
    """When the writers started, by `time.monotonic`."""

    def succeeded(self, verb: str, seconds: float) -> None:
        self.latencies[verb].add(seconds)
        if verb != "get":
            self.timeline.add(time.monotonic() - self.began, seconds)

    @property
    def writes(self) -> int:
        return sum(each.count for verb, each in self.latencies.items() if verb != "get")

    @property
    def conflict_rate(self) -> float:
        """The share of counter updates that lost their race."""
        updates = self.latencies.get("update", Histogram()).count
        return self.conflicts / max(1, self.conflicts + updates)
