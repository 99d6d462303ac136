"""Values at run time: JSON's own, bytes, and the classes below.

An operation that fails raises ValueError.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from apiplane.schema.cel.budget import Budget

MISSING: Any = object()

_LONG_TEXT = 1_000


class UInt(int):
    __slots__ = ()
    type_name = "uint"


@dataclass(frozen=True, slots=True)
class TypeValue:
    type_name: ClassVar[str] = "type"
    name: str


@dataclass(slots=True, eq=False)
class Maybe:
    """An optional value; MISSING for none."""

    type_name: ClassVar[str] = "optional"
    value: Any = MISSING


class OnDemand(dict[str, Any]):
    """An object whose fields are worked out at their first use."""

    def __init__(self, work_out: Callable[[str], Any]) -> None:
        self._work_out = work_out

    def __missing__(self, name: str) -> Any:
        value = self[name] = self._work_out(name)
        return value


class Unordered(list[Any]):
    """A list of type set, or with `keys` of type map. As a left operand it ignores order."""

    __slots__ = ("keys",)

    def __init__(self, items: Iterable[Any], keys: tuple[str, ...]) -> None:
        super().__init__(items)
        self.keys = keys

    def same_items(self, other: list[Any], budget: Budget) -> bool:
        buckets: dict[Hashable, list[Any]] = {}
        for item in self:
            buckets.setdefault(self._identity(item), []).append(item)
        return all(contains(buckets.get(self._identity(each), []), each, budget) for each in other)

    def merged(self, other: list[Any], budget: Budget) -> "Unordered":
        """Items keep their places, and in a map list the other's replace ours."""
        result = Unordered(self, self.keys)
        places = {self._identity(item): place for place, item in enumerate(self)}
        for item in other:
            identity = self._identity(item)
            if identity not in places:
                places[identity] = len(result)
                result.append(item)
            elif self.keys:
                result[places[identity]] = item
            elif identity is None and not contains(result, item, budget):
                result.append(item)
        return result

    def _identity(self, item: Any) -> Hashable:
        if self.keys and isinstance(item, dict):
            return tuple(_scalar(item.get(key)) for key in self.keys)
        return _scalar(item)


def _scalar(value: Hashable | list[Any] | dict[Any, Any]) -> Hashable:
    return None if isinstance(value, (list, dict)) else value


_TYPE_NAMES = {
    bool: "bool",
    int: "int",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    Unordered: "list",
    type(None): "null",
}

PUBLIC_TYPE_NAMES = {
    **{name: name for name in ("bool", "int", "uint", "double", "string", "bytes")},
    **{name: name for name in ("list", "map", "type")},
    "null": "null_type",
    "optional": "optional_type",
    "duration": "google.protobuf.Duration",
    "timestamp": "google.protobuf.Timestamp",
    "ip": "net.IP",
    "cidr": "net.CIDR",
}
"""The types that an expression can name, and how it spells them."""


def type_name(value: Any) -> str:
    """The name of the value's type, as signatures spell it."""
    if isinstance(value, dict):
        return "map"
    return _TYPE_NAMES.get(type(value)) or value.type_name


def size_of(value: Any) -> int:
    """What costs are reckoned by."""
    return len(value) if isinstance(value, (str, list, dict, bytes)) else 1


def checked_int(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise ValueError("integer overflow")
    return number


def checked_uint(number: int) -> UInt:
    if not 0 <= number < 2**64:
        raise ValueError("unsigned integer overflow")
    return UInt(number)


def checked_key(key: Any) -> Any:
    if isinstance(key, (list, dict, Maybe)):
        raise ValueError(f"a value of type {type_name(key)} cannot be a key")
    return key


def equal(left: Any, right: Any, budget: Budget) -> bool:
    kind = type(left)
    if kind is str or kind is bytes:
        if len(left) > _LONG_TEXT:
            budget.spend()
        return bool(left == right)
    if isinstance(left, dict):
        if not isinstance(right, dict) or len(left) != len(right):
            return False
        budget.spend()
        return all(equal(value, right.get(key, MISSING), budget) for key, value in left.items())
    if isinstance(left, list):
        if not isinstance(right, list) or len(left) != len(right):
            return False
        budget.spend()
        if isinstance(left, Unordered):
            return left.same_items(right, budget)
        return all(equal(ours, theirs, budget) for ours, theirs in zip(left, right, strict=True))
    if kind is Maybe:
        return type(right) is Maybe and equal(left.value, right.value, budget)
    return bool(left == right) and (kind is bool) == (type(right) is bool)


def contains(items: list[Any], wanted: Any, budget: Budget) -> bool:
    budget.spend()
    if type(wanted) is str and len(wanted) <= _LONG_TEXT:
        return wanted in items
    return any(equal(item, wanted, budget) for item in items)


def look_up(container: Any, key: Any) -> Any:
    """An item of a list or a map, or MISSING."""
    checked_key(key)
    if isinstance(container, dict):
        try:
            return container[key]
        except KeyError:
            return MISSING
    if not isinstance(container, list):
        return MISSING
    if type(key) not in (int, UInt, float) or key % 1:
        raise ValueError(f"unsupported index for a list: {key}")
    return container[int(key)] if 0 <= key < len(container) else MISSING


def no_overload(function: str, *values: Any) -> ValueError:
    return ValueError(f"no such overload: {function}({', '.join(map(type_name, values))})")
