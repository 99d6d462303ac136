"""The values that have no fields, each as Go would write it back after reading it.

Every function takes a value that is not null, and raises ValueError for one that Go refuses.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from apiplane.api import quantity
from apiplane.schema.builtin import table

_TIME = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d++))?"
    r"(?:Z|([+-])([01]\d|2[0-4]):([0-5]\d|60))",
    re.ASCII,
)
_STORED_TIME = re.compile(r"[1-9]\d{3}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\dZ", re.ASCII)
_JSON_TYPES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
}


class Scalar(NamedTuple):
    convert: Callable[[Any], Any]
    zero: Any


def mismatch(value: Any, expected: str) -> ValueError:
    return ValueError(f"cannot unmarshal {_JSON_TYPES.get(type(value), 'this')} into {expected}")


def _string(value: Any) -> str:
    if type(value) is not str:
        raise mismatch(value, "a string")
    return value


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise mismatch(value, "a boolean")
    return value


def _integer(bits: int) -> Callable[[Any], int]:
    limit = 2 ** (bits - 1)

    def convert(value: Any) -> int:
        if type(value) is not int or not -limit <= value < limit:
            raise mismatch(value, f"an int{bits}")
        return value

    return convert


_int32 = _integer(32)


def _float(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= 1.7976931348623157e308:
        raise mismatch(value, "a float64")
    number = float(value)
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 2**63 else number


def _bytes(value: Any) -> str:
    if type(value) is list and all(type(item) is int for item in value):
        return b64encode(bytes(value)).decode()
    text = _string(value).replace("\r", "").replace("\n", "")
    try:
        canonical = b64encode(b64decode(text, validate=True)).decode()
    except ValueError:
        canonical = None
    # Python, unlike Go, lets padding follow a complete group.
    if canonical is None or len(canonical) != len(text):
        raise ValueError("illegal base64 data")
    return canonical


def _int_or_string(value: Any) -> int | str:
    return value if type(value) is str else _int32(value)


def _quantity(value: Any) -> str:
    if type(value) is str:
        return quantity.canonical(value.strip(" "))
    if type(value) not in (int, float):
        raise mismatch(value, "a quantity")
    # Clients written in Go spell a number out, unless it is very small or very large.
    number = Decimal(repr(value))
    plain = type(value) is int or 1e-6 <= abs(value) < 1e21
    return quantity.canonical(format(number, "f" if plain else "e"))


def _moment(value: Any, *, micro: bool) -> str | None:
    match = _TIME.fullmatch(_string(value))
    if match is None or (micro and len(match[7] or "") != 6):
        example = "2006-01-02T15:04:05.000000Z" if micro else "2006-01-02T15:04:05Z"
        raise ValueError(f"parsing time: it must have the form of {example}")
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    offset = timedelta(hours=int(match[9] or 0), minutes=int(match[10] or 0))
    try:
        moment = datetime(year, month, day, hour, minute, second, int(match[7]) if micro else 0)
        moment -= -offset if match[8] == "-" else offset
    except (ValueError, OverflowError) as error:
        raise ValueError(f"parsing time: {error}") from None
    return format_time(moment.replace(tzinfo=UTC), micro=micro)


def format_time(moment: datetime, *, micro: bool) -> str | None:
    """A time in UTC. Go writes its zero time, the start of year 1, as null."""
    naive = moment.replace(tzinfo=None)
    if naive == datetime.min:
        return None
    return naive.isoformat(timespec="microseconds" if micro else "seconds") + "Z"


def _time(value: Any) -> str | None:
    if type(value) is str and _STORED_TIME.fullmatch(value):
        datetime.fromisoformat(value)
        return value
    return _moment(value, micro=False)


def unchanged(value: Any) -> Any:
    return value


SCALARS: Mapping[str, Scalar] = {
    "string": Scalar(_string, ""),
    "bool": Scalar(_boolean, False),
    "int32": Scalar(_int32, 0),
    "int64": Scalar(_integer(64), 0),
    "float64": Scalar(_float, 0),
    "bytes": Scalar(_bytes, ""),
    "any": Scalar(unchanged, None),
    table.QUANTITY: Scalar(_quantity, "0"),
    table.INT_OR_STRING: Scalar(_int_or_string, 0),
    table.TIME: Scalar(_time, None),
    table.MICRO_TIME: Scalar(lambda value: _moment(value, micro=True), None),
    table.FIELDS_V1: Scalar(unchanged, None),
    table.RAW_EXTENSION: Scalar(unchanged, None),
    table.ANY_JSON: Scalar(unchanged, None),
}
