"""Cron schedules and time zones. They are only checked here: a controller acts on them."""

import re
import zoneinfo
from functools import cache
from typing import NamedTuple

_SHORTHANDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_DURATION = re.compile(r"[-+]?(?:0|(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[nuµμm]?s|m|h))++)")
_NUMBER = re.compile(r"\+?0*([0-9]{1,18})")


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    words: str = ""

    def value(self, text: str) -> int | None:
        if number := _NUMBER.fullmatch(text):
            return int(number[1])
        words = self.words.split()
        return self.low + words.index(text.lower()) if text.lower() in words else None

    def allows(self, term: str) -> bool:
        span, slash, step = term.partition("/")
        if slash and not (_NUMBER.fullmatch(step) and step.strip("+0")):
            return False
        bounds = span.split("-")
        if bounds[0] in ("*", "?"):
            return True
        first, last = self.value(bounds[0]), self.value(bounds[-1])
        if len(bounds) > 2 or first is None or last is None:
            return False
        return self.low <= first <= last <= self.high


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
)


def schedule(text: str) -> list[str]:
    """What is wrong with a schedule."""
    if "TZ" in text:
        return ["cannot name a time zone: use the field timeZone"]
    if text.startswith("@every "):
        valid = _DURATION.fullmatch(text.removeprefix("@every "))
        return [] if valid else ["@every needs a duration, such as 1h30m"]
    if text.startswith("@"):
        return [] if text in _SHORTHANDS else [f"must be @every or one of {', '.join(_SHORTHANDS)}"]
    parts = text.split()
    if len(parts) != len(_FIELDS):
        return [f"expected exactly {len(_FIELDS)} fields, found {len(parts)}"]
    for field, part in zip(_FIELDS, parts, strict=True):
        if not all(map(field.allows, filter(None, part.split(",")))):
            return [f"the {field.name} must be values, ranges or steps in {field.low}-{field.high}"]
    return []


@cache
def _time_zones() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime"}


def time_zone(name: str) -> list[str]:
    return [] if name in _time_zones() else ["must name an IANA time zone, such as Europe/Paris"]
