"""Prunes and defaults a value in one pass. A part is compiled when a value first reaches it."""

from enum import Enum, auto
from typing import Any

from apiplane.api.objects import Json, clone, decode, encode
from apiplane.schema.node import Node
from apiplane.schema.structural.embedded import RESOURCE_FIELDS, coerce_resource
from apiplane.schema.structural.keywords import MAX_EXACT_FLOAT

MAX_UNKNOWN_FIELDS = 100
"""More are dropped too, but not named."""

_SETTLED = frozenset({str, int, bool})
"""Values of these types are never changed."""
_UNDECLARED = Node(nullable=True)


class Keep(Enum):
    """Which fields survive although the schema does not declare them."""

    NONE = auto()
    OWN = auto()
    ALL = auto()


class Normalizer:
    """Works on one position of a schema. Paths are relative to it: `.name`, `[0].name`."""

    __slots__ = (
        "_children",
        "_default",
        "_defaulted",
        "_is_resource",
        "_keep",
        "_known",
        "_node",
        "_other",
        "_place",
    )

    def __init__(
        self, node: Node, place: str = "", keep: Keep = Keep.NONE, *, is_root: bool = False
    ) -> None:
        self._node = node
        self._place = place
        self._keep = Keep.OWN if node.preserve_unknown and keep is Keep.NONE else keep
        self._is_resource = is_root or node.embedded_resource
        is_open = self._keep is not Keep.NONE or "additionalProperties" in node.source
        implied = RESOURCE_FIELDS if self._is_resource else ()
        self._known = None if is_open else frozenset((*node.properties, *implied))
        self._defaulted = [
            name for name, each in node.properties.items() if each.default is not None
        ]
        self._children: dict[str, Normalizer] = {}
        self._other: dict[type, Normalizer] = {}
        self._default: bytes | None = None

    def fields(self, value: Json) -> list[str]:
        """Normalize an object in place, and return the paths of the unknown fields dropped."""
        unknown: list[str] = []
        if self._known is not None and not self._known.issuperset(value):
            for name in [name for name in value if name not in self._known]:
                del value[name]
                _note(unknown, ".", [name])
        has_nulls = False
        for name, child in value.items():
            kind = type(child)
            if kind in _SETTLED or (self._is_resource and name == "metadata" and child is not None):
                continue
            normalizer = self._children.get(name) or self._child(name)
            if normalizer is None:
                continue
            if kind is dict:
                if found := normalizer.fields(child):
                    _note(unknown, f".{name}", found)
            elif kind is list:
                if found := normalizer._items(child):
                    _note(unknown, f".{name}", found)
            else:
                value[name] = normalizer._scalar(child)
                has_nulls = has_nulls or child is None
        if has_nulls:
            self._drop_nulls(value)
        if self._is_resource:
            self._resource(value, unknown)
        for name in self._defaulted:
            if name not in value and (normalizer := self._children.get(name) or self._child(name)):
                value[name] = normalizer._new_default()
        return unknown

    def _items(self, items: list[Any]) -> list[str]:
        unknown: list[str] = []
        if _SETTLED.issuperset(map(type, items)):
            return unknown
        if list not in self._other:
            self._other[list] = Normalizer(
                self._node.items or _UNDECLARED, f"{self._place.removesuffix('.')}[*].", self._keep
            )
        normalizer = self._other[list]
        for index, item in enumerate(items):
            kind = type(item)
            if kind is dict or kind is list:
                if found := normalizer.fields(item) if kind is dict else normalizer._items(item):
                    _note(unknown, f"[{index}]", found)
            elif kind not in _SETTLED:
                items[index] = normalizer._scalar(item)
        return unknown

    def _scalar(self, value: float | None) -> Any:
        node = self._node
        if value is None:
            return None if node.nullable or node.default is None else self._new_default()
        # Typed clients cannot decode 1.0 into an integer.
        wants_integer = node.type == "integer" or node.int_or_string
        whole = wants_integer and value.is_integer() and abs(value) <= MAX_EXACT_FLOAT
        return int(value) if whole else value

    def _drop_nulls(self, value: Json) -> None:
        for name in [name for name, child in value.items() if child is None]:
            node = self._node.properties.get(name, self._node.additional)
            if node and not node.nullable:
                del value[name]

    def _resource(self, value: Json, unknown: list[str]) -> None:
        unknown += coerce_resource(value, self._place)
        # Only embedded metadata can have defaults. Its type, not the schema, says what is known.
        if self._place and "metadata" in value and (normalizer := self._child("metadata")):
            normalizer.fields(value["metadata"])

    def _child(self, name: str) -> "Normalizer | None":
        """None where the field is kept as it is."""
        keep = Keep.ALL if self._keep is Keep.ALL else Keep.NONE
        if self._is_resource and name in RESOURCE_FIELDS:
            keep = Keep.ALL
        if name in self._node.properties:
            if name not in self._children:
                node = self._node.properties[name]
                self._children[name] = Normalizer(node, f"{self._place}{name}.", keep)
            return self._children[name]
        if "additionalProperties" not in self._node.source:
            return None
        if dict not in self._other:
            node = self._node.additional or _UNDECLARED
            self._other[dict] = Normalizer(node, f"{self._place}*.", keep)
        return self._other[dict]

    def _new_default(self) -> Any:
        default = self._node.default
        if type(default) in _SETTLED:
            return default
        if self._default is None:
            self._default = encode(self.normalized(clone(default))[0])
        return decode(self._default)

    def normalized(self, value: Any) -> tuple[Any, list[str]]:
        """Any value, changed in place where it can be, and the unknown fields that it had."""
        if type(value) is dict:
            return value, self.fields(value)
        if type(value) is list:
            return value, self._items(value)
        return value if type(value) in _SETTLED else self._scalar(value), []


def _note(unknown: list[str], step: str, paths: list[str]) -> None:
    unknown += [step + path for path in paths[: max(MAX_UNKNOWN_FIELDS - len(unknown), 0)]]
