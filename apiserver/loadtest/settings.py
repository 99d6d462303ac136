"""What a run is asked to do. The command line has the defaults and the meanings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    writers: int
    duration: float
    watchers: int
    object_size: int
    rate: float | None
    contention: float
    counters: int
    max_objects: int
    request_timeout: float
