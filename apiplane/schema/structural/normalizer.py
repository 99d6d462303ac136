"""Prunes and defaults a value in one pass. A part is compiled when a value first reaches it."""

from enum import Enum, auto
from typing import Any

from apiplane.api.errors import TooLarge
from apiplane.api.objects import Json, clone, decode, encode
from apiplane.api.tasks import HEAVY_BYTES, checkpoint
from apiplane.schema.node import Node
from apiplane.schema.structural.embedded import RESOURCE_FIELDS, coerce_resource, drop_malformed
from apiplane.schema.structural.keywords import MAX_EXACT_FLOAT

MAX_DEFAULTED_BYTES = 3 << 20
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


class Pass:
    """One walk over an object."""

    __slots__ = ("_room", "is_stored")

    def __init__(self, *, is_stored: bool = False) -> None:
        self.is_stored = is_stored
        """The object was accepted under an older schema, and must stay readable."""
        self._room = MAX_DEFAULTED_BYTES

    def count_defaulted(self, size: int) -> None:
        """Defaults multiply with the items of lists, and with each other."""
        if MAX_DEFAULTED_BYTES - self._room > HEAVY_BYTES:
            checkpoint(heavy=True)
        self._room -= size
        if self._room < 0:
            raise TooLarge(f"the schema's defaults add more than {MAX_DEFAULTED_BYTES} bytes")


class EmbeddedPath(str):
    """A path into embedded metadata. Kubernetes names these last, with map keys in brackets."""


class Normalizer:
    """Works on one position of a schema. Paths are relative to it: `.name`, `[0].name`."""

    _implied: tuple[str, ...] = ()

    def __init__(self, node: Node, place: str = "", keep: Keep = Keep.NONE) -> None:
        self._node = node
        self._place = place
        self._keep = Keep.OWN if node.preserve_unknown and keep is Keep.NONE else keep
        is_open = self._keep is not Keep.NONE or "additionalProperties" in node.source
        self._known = None if is_open else frozenset((*node.properties, *self._implied))
        self._defaulted = [
            name for name, each in node.properties.items() if each.default is not None
        ]
        self._properties: dict[str, Normalizer] = {}
        self._map_values: Normalizer | None = None
        self._list_items: Normalizer | None = None
        self._default: bytes | None = None

    def normalized(self, value: Any, walk: Pass) -> tuple[Any, list[str]]:
        """Any value, changed in place where it can be, and the unknown fields that it had."""
        if type(value) is dict:
            return value, self.fields(value, walk)
        if type(value) is list:
            return value, self._items(value, walk)
        return value if type(value) in _SETTLED else self._scalar(value, walk), []

    def fields(self, value: Json, walk: Pass) -> list[str]:
        """Normalize an object in place, and return the paths of the unknown fields dropped."""
        known = self._known
        unknown = [] if known is None or known.issuperset(value) else _prune(value, known)
        has_nulls = False
        for name, child in value.items():
            kind = type(child)
            if kind in _SETTLED or not (part := self._properties.get(name) or self._part(name)):
                continue
            if kind is dict or kind is list:
                if found := part.fields(child, walk) if kind is dict else part._items(child, walk):
                    _note(unknown, name, found, is_map_key=part is self._map_values)
            else:
                value[name] = part._scalar(child, walk)
                has_nulls = has_nulls or child is None
        if has_nulls:
            self._drop_nulls(value)
        for name in self._defaulted:
            if name not in value and (part := self._properties.get(name) or self._part(name)):
                walk.count_defaulted(len(name))
                value[name] = part._new_default(walk)
        return unknown

    def _items(self, items: list[Any], walk: Pass) -> list[str]:
        if self._list_items is None:
            place = f"{self._place.removesuffix('.')}[*]."
            self._list_items = normalizer_for(self._node.items or _UNDECLARED, place, self._keep)
        part = self._list_items
        unknown: list[str] = []
        for index, item in enumerate(items):
            kind = type(item)
            if kind is dict or kind is list:
                if found := part.fields(item, walk) if kind is dict else part._items(item, walk):
                    _note(unknown, index, found)
            elif kind not in _SETTLED:
                items[index] = part._scalar(item, walk)
        return unknown

    def _scalar(self, value: float | None, walk: Pass) -> Any:
        node = self._node
        if value is None:
            return None if node.nullable or node.default is None else self._new_default(walk)
        # Typed clients cannot decode 1.0 into an integer.
        wants_integer = node.type == "integer" or node.int_or_string
        whole = wants_integer and value.is_integer() and abs(value) <= MAX_EXACT_FLOAT
        return int(value) if whole else value

    def _drop_nulls(self, value: Json) -> None:
        for name in [name for name, child in value.items() if child is None]:
            node = self._node.properties.get(name, self._node.additional)
            if node and not node.nullable:
                del value[name]

    def _part(self, name: str) -> "Normalizer | None":
        """For a field that has none yet. None where the field is kept as it is."""
        keep = Keep.ALL if self._keep is Keep.ALL or name in self._implied else Keep.NONE
        if node := self._node.properties.get(name):
            self._properties[name] = normalizer_for(node, f"{self._place}{name}.", keep)
            return self._properties[name]
        if self._map_values is None and "additionalProperties" in self._node.source:
            node = self._node.additional or _UNDECLARED
            self._map_values = normalizer_for(node, f"{self._place}*.", keep)
        return self._map_values

    def _new_default(self, walk: Pass) -> Any:
        default = self._node.default
        if self._default is None:
            self._default = encode(self.normalized(clone(default), walk)[0])
        walk.count_defaulted(len(self._default))
        return default if type(default) in _SETTLED else decode(self._default)


class RootNormalizer(Normalizer):
    """The schema of a kind has no say in its apiVersion, kind and metadata."""

    _implied = RESOURCE_FIELDS

    def fields(self, value: Json, walk: Pass) -> list[str]:
        return coerce_resource(value, "") + super().fields(value, walk)

    def _part(self, name: str) -> Normalizer | None:
        return None if name in RESOURCE_FIELDS else super()._part(name)


class _EmbeddedNormalizer(Normalizer):
    """The schema may default the metadata of an embedded resource, whose type still prunes it."""

    _implied = RESOURCE_FIELDS

    def fields(self, value: Json, walk: Pass) -> list[str]:
        if walk.is_stored:
            drop_malformed(value)
        # A null is taken for its type before a default can replace it.
        sent = {name: value[name] for name in ("metadata", *self._defaulted) if name in value}
        unknown: list[str] = list(map(EmbeddedPath, coerce_resource(sent, self._place)))
        if "metadata" in self._defaulted:
            value |= sent
        unknown += super().fields(value, walk)
        coerce_resource(value, self._place)
        return unknown


def normalizer_for(node: Node, place: str = "", keep: Keep = Keep.NONE) -> Normalizer:
    """`place` begins the messages of errors."""
    return (_EmbeddedNormalizer if node.embedded_resource else Normalizer)(node, place, keep)


def _prune(value: Json, known: frozenset[str]) -> list[str]:
    names = [name for name in value if name not in known]
    for name in names:
        del value[name]
    return [f".{name}" for name in names[:MAX_UNKNOWN_FIELDS]]


def _note(unknown: list[str], step: str | int, paths: list[str], is_map_key: bool = False) -> None:
    for path in paths[: max(MAX_UNKNOWN_FIELDS - len(unknown), 0)]:
        bracketed = type(step) is int or (is_map_key and type(path) is EmbeddedPath)
        unknown.append(type(path)(f"[{step}]{path}" if bracketed else f".{step}{path}"))
