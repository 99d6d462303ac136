"""The static types of expressions."""

from dataclasses import dataclass, field
from typing import Any, Protocol


class Layout(Protocol):
    """What a schema adds to a type. See `shapes.Shape`."""

    def select(self, name: str) -> "tuple[str, Type] | None":
        """The JSON name and the type of the field that an expression calls `name`."""

    @property
    def convert(self) -> Any:
        """A function from JSON to the value that expressions see, or None if that is the same."""


@dataclass(frozen=True, slots=True)
class Type:
    name: str
    params: tuple["Type", ...] = ()
    layout: Layout | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.params))})" if self.params else self.name

    @property
    def is_object(self) -> bool:
        return self.name.startswith(OBJECT_PREFIX)

    @property
    def is_dynamic(self) -> bool:
        return self.name in ("dyn", "_")

    @property
    def weight(self) -> int:
        return 1 + sum(param.weight for param in self.params)


OBJECT_PREFIX = "object at "
"""Objects at different places of a schema are of different types, however alike."""

BOOL, INT, UINT, DOUBLE = Type("bool"), Type("int"), Type("uint"), Type("double")
STRING, BYTES, NULL, TYPE = Type("string"), Type("bytes"), Type("null"), Type("type")
DURATION, TIMESTAMP, DYN = Type("duration"), Type("timestamp"), Type("dyn")
OPEN = Type("_")
"""What `[]`, `{}` and `optional.none()` hold: it becomes whatever it meets."""

PLACEHOLDERS = ("A", "B")
"""In a signature, these stand for any type."""

_NEVER_NULL = {"bool", "int", "uint", "double", "string", "bytes", "list", "map", "type"}


def list_of(item: Type) -> Type:
    return Type("list", (item,))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", (key, value))


def optional_of(value: Type) -> Type:
    return Type("optional", (value,))


def join(left: Type, right: Type, *, exact: bool = False) -> Type | None:
    """The type of a value that is one or the other. `exact` lets nothing widen to dyn or null."""
    if left is OPEN or right is OPEN:
        return right if left is OPEN else left
    if left.name == right.name:
        pairs = zip(left.params, right.params, strict=True)
        params = [join(ours, theirs, exact=exact) for ours, theirs in pairs]
        return Type(left.name, tuple(filter(None, params)), left.layout) if all(params) else None
    if exact:
        return None
    if "dyn" in (left.name, right.name):
        return DYN
    if "null" in (left.name, right.name) and _NEVER_NULL.isdisjoint((left.name, right.name)):
        return right if left.name == "null" else left
    return None


def fits(actual: Type, wanted: Type, bound: dict[str, Type]) -> bool:
    """Whether an argument suits a parameter, given and noting what placeholders stand for."""
    if wanted.name in PLACEHOLDERS:
        joined = join(bound.get(wanted.name, OPEN), actual)
        if joined:
            bound[wanted.name] = joined
        return joined is not None
    if actual.name == wanted.name:
        return all(fits(*pair, bound) for pair in zip(actual.params, wanted.params, strict=True))
    if actual.name == "null":
        return wanted.name not in _NEVER_NULL
    return actual.is_dynamic


def fill(template: Type, bound: dict[str, Type], otherwise: Type) -> Type:
    """A signature's type with its placeholders replaced."""
    if template.name in PLACEHOLDERS:
        return bound.get(template.name, otherwise)
    if not template.params:
        return template
    return Type(template.name, tuple(fill(each, bound, otherwise) for each in template.params))
