"""Timestamps and durations, exact to the nanosecond."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import partial
from typing import ClassVar

from apiplane.schema.cel.functions.overload import Overload
from apiplane.schema.cel.values import checked_int

_SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6}
_UNITS |= {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_TERM = rf"(?=\.?[0-9])0*+([0-9]{{0,20}}+)(?:\.([0-9]*+))?({'|'.join(_UNITS)})"
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM})++)")
_TERMS = re.compile(_TERM)
_WORDED_TERM = re.compile(r"(?<![0-9])([0-9]++)\s*+([A-Za-zµ]++)")
_WORDED_UNITS = {
    "ns|nano.*": 1,
    "[uµ]s|micro.*": _UNITS["us"],
    "ms|milli.*": _UNITS["ms"],
    "s|sec.*": _SECOND,
    "m|min.*": _UNITS["m"],
    "hr?|hour.*": _UNITS["h"],
    "d|day.*": 24 * _UNITS["h"],
    "wk?|week.*": 7 * 24 * _UNITS["h"],
}
_TIMESTAMP = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d++))?(?:Z|([+-]\d\d:\d\d))", re.ASCII
)
_OFFSET = re.compile(r"([+-]?)(\d{1,2}):(\d{1,2})", re.ASCII)
_EPOCH = datetime(1970, 1, 1)
_YEAR_1, _YEAR_10000 = -62_135_596_800 * _SECOND, 253_402_300_800 * _SECOND


@dataclass(frozen=True, slots=True, order=True)
class Duration:
    type_name: ClassVar[str] = "duration"
    nanos: int

    def __bool__(self) -> bool:
        return bool(self.nanos)

    def __add__(self, other: "Duration") -> "Duration":
        return Duration(checked_int(self.nanos + other.nanos))

    def __str__(self) -> str:
        return f"{Decimal(repr(self.nanos / _SECOND)).normalize():f}s"


@dataclass(frozen=True, slots=True, order=True)
class Timestamp:
    type_name: ClassVar[str] = "timestamp"
    nanos: int
    """Since 1970."""
    offset: int = field(default=0, compare=False)
    """Minutes east of UTC, as it was written."""

    def __post_init__(self) -> None:
        if not _YEAR_1 <= self.nanos < _YEAR_10000:
            raise ValueError("timestamp overflow")

    def __bool__(self) -> bool:
        return self.nanos != _YEAR_1

    def shifted(self, nanos: int) -> "Timestamp":
        return Timestamp(self.nanos + nanos, self.offset)

    def local(self, zone: tzinfo) -> datetime:
        try:
            moment = _EPOCH + timedelta(microseconds=self.nanos // 1000)
            return moment.replace(tzinfo=UTC).astimezone(zone)
        except OverflowError:
            raise ValueError("timestamp overflow") from None

    def __str__(self) -> str:
        text = self.local(timezone(timedelta(minutes=self.offset))).isoformat(timespec="seconds")
        fraction = f".{self.nanos % _SECOND:09}".rstrip("0").rstrip(".")
        return text[:19] + fraction + (text[19:] if self.offset else "Z")


def parse_duration(text: str) -> Duration:
    if not _DURATION.fullmatch(text):
        raise ValueError("a duration must look like 1h30m or 2.5s")
    nanos = sum(
        int(f"0{whole}{fraction[:20]}") * _UNITS[unit] // 10 ** len(fraction[:20])
        for whole, fraction, unit in _TERMS.findall(text)
    )
    return Duration(checked_int(-nanos if text[0] == "-" else nanos))


def _minutes(offset: str) -> int:
    found = _OFFSET.fullmatch(offset)
    if found is None:
        raise ValueError("an offset must look like -08:00")
    minutes = int(found[2]) * 60 + int(found[3])
    return -minutes if found[1] == "-" else minutes


def parse_timestamp(text: str) -> Timestamp:
    found = _TIMESTAMP.fullmatch(text)
    if found is None:
        raise ValueError("a timestamp must look like 2006-01-02T15:04:05Z")
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    offset = _minutes(found[8]) if found[8] else 0
    since = datetime(year, month, day, hour, minute, second) - _EPOCH
    seconds = since // timedelta(seconds=1) - 60 * offset
    return Timestamp(seconds * _SECOND + int((found[7] or "")[:9].ljust(9, "0")), offset)


def from_date(text: str) -> Timestamp:
    return parse_timestamp(f"{text}T00:00:00Z")


def from_duration(text: str) -> Duration:
    """A string of the format `duration`, which may also be in words, as in "3 days"."""
    if _DURATION.fullmatch(text):
        return parse_duration(text)
    terms = [
        int(count) * nanos
        for count, word in _WORDED_TERM.findall(text)
        for spelling, nanos in _WORDED_UNITS.items()
        if re.fullmatch(spelling, word.lower())
    ]
    if not terms:
        raise ValueError("not a duration")
    return Duration(checked_int(sum(terms)))


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    if ":" in name:
        return timezone(timedelta(minutes=_minutes(name)))
    try:
        return UTC if name in ("", "UTC", "Local") else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"unknown time zone {name[:100]}") from None


_PARTS: dict[str, Callable[[datetime], int]] = {
    "FullYear": lambda at: at.year,
    "Month": lambda at: at.month - 1,
    "DayOfYear": lambda at: at.timetuple().tm_yday - 1,
    "DayOfMonth": lambda at: at.day - 1,
    "Date": lambda at: at.day,
    "DayOfWeek": lambda at: at.isoweekday() % 7,
    "Hours": lambda at: at.hour,
    "Minutes": lambda at: at.minute,
    "Seconds": lambda at: at.second,
    "Milliseconds": lambda at: at.microsecond // 1000,
}


def _part(read: Callable[[datetime], int], at: Timestamp, zone: str = "") -> int:
    return read(at.local(_zone(zone)))


def _whole(unit: int, duration: Duration) -> int:
    return abs(duration.nanos) // unit * (-1 if duration.nanos < 0 else 1)


def _refuse_number(number: int) -> Duration:
    """kube-apiserver compiles `duration(5)`, and then cannot run it."""
    raise ValueError(f"the duration {number} needs a unit")


def _between(later: Timestamp | Duration, earlier: Timestamp | Duration) -> Duration:
    return Duration(checked_int(later.nanos - earlier.nanos))


def overloads() -> Iterator[Overload]:
    yield Overload("duration(string) duration", parse_duration)
    yield Overload("duration(int) duration", _refuse_number)
    yield Overload("timestamp(string) timestamp", parse_timestamp)
    yield Overload("timestamp(int) timestamp", lambda seconds: Timestamp(seconds * _SECOND))
    yield Overload("int(duration) int", lambda duration: duration.nanos)
    yield Overload("int(timestamp) int", lambda at: at.nanos // _SECOND)
    yield Overload("string(duration) string", str)
    yield Overload("string(timestamp) string", str)
    yield Overload("_+_(duration, duration) duration", operator.add)
    yield Overload("_+_(timestamp, duration) timestamp", lambda at, by: at.shifted(by.nanos))
    yield Overload("_+_(duration, timestamp) timestamp", lambda by, at: at.shifted(by.nanos))
    yield Overload("_-_(timestamp, duration) timestamp", lambda at, by: at.shifted(-by.nanos))
    yield Overload("_-_(duration, duration) duration", _between)
    yield Overload("_-_(timestamp, timestamp) duration", _between)
    for name, read in _PARTS.items():
        yield Overload(f".get{name}(timestamp) int", partial(_part, read))
        yield Overload(f".get{name}(timestamp, string) int", partial(_part, read))
    for name, unit in {"Hours": "h", "Minutes": "m", "Seconds": "s", "Milliseconds": "ms"}.items():
        yield Overload(f".get{name}(duration) int", partial(_whole, _UNITS[unit]))
