"""Lengths of time, as flags and query parameters give them."""

import re

_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)(ns|us|µs|ms|s|m|h)")


def duration(text: str) -> float:
    """Seconds, from text such as `1m30s`."""
    if text != "0" and (not text or _PART.sub("", text)):
        raise ValueError(f"{text[:40]!r} is not a duration such as 90s or 5m")
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _PART.findall(text))
