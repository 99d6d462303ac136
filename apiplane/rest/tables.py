"""Columns that many kinds show in `kubectl get`."""

import time

from apiplane.api.objects import parse_timestamp
from apiplane.rest.resource import Column

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_PRECISION = (
    (2 * 60, "s"),
    (10 * 60, "ms"),
    (3 * 3600, "m"),
    (8 * 3600, "hm"),
    (2 * 86400, "h"),
    (8 * 86400, "dh"),
    (2 * 365 * 86400, "d"),
    (8 * 365 * 86400, "yd"),
)
"""Below each bound, the units in which a duration is shown."""


def human_duration(seconds: float) -> str:
    if seconds <= -2:
        return "<invalid>"
    whole = max(int(seconds), 0)
    units = next((units for bound, units in _PRECISION if whole < bound), "y")
    major, rest = divmod(whole, _SECONDS[units[0]])
    minor = rest // _SECONDS[units[-1]]
    return f"{major}{units[0]}{minor}{units[1]}" if minor else f"{major}{units[0]}"


def age(timestamp: str | None) -> str:
    return human_duration(time.time() - parse_timestamp(timestamp)) if timestamp else "<unknown>"


NAME = Column("Name", lambda obj: obj["metadata"]["name"], format="name")
AGE = Column("Age", lambda obj: age(obj["metadata"].get("creationTimestamp")))
