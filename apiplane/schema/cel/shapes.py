"""What a schema tells an expression: types, field names, sizes, and how JSON becomes values."""

import base64
import re
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

from apiplane.schema.cel import types
from apiplane.schema.cel.functions import times
from apiplane.schema.cel.types import Type
from apiplane.schema.cel.values import Unordered
from apiplane.schema.node import Node

Convert = Callable[[Any], Any]

MAX_REQUEST_BYTES = 3 * 1024 * 1024
_MAX_CONTENT = MAX_REQUEST_BYTES - 2
"""What fits between two quotes or brackets."""

_KEYWORDS = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package"
    "|namespace|return|var|void|while"
)
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_SPELLABLE = re.compile("[A-Za-z_./-][A-Za-z0-9_./-]*")
_SPECIAL = re.compile("__|[./-]")


class _Scalar(NamedTuple):
    type: Type
    min_bytes: int
    max_size: int = 0
    convert: Convert | None = None


def _lenient(convert: Convert, expected: type) -> Convert:
    """A stored value may predate its schema. It stays as it is, and fails where it is used."""

    def attempt(value: Any) -> Any:
        try:
            return convert(value) if type(value) is expected else value
        except (ValueError, OverflowError):
            return value

    return attempt


def _decode_base64(text: str) -> bytes:
    return base64.b64decode(text, altchars="-_", validate=True)


_SCALARS = {
    "boolean": _Scalar(types.BOOL, 4),
    "integer": _Scalar(types.INT, 1),
    "number": _Scalar(types.DOUBLE, 1, convert=_lenient(float, int)),
    "string": _Scalar(types.STRING, 2, _MAX_CONTENT),
}
_FORMATS = {
    "byte": _Scalar(types.BYTES, 2, _MAX_CONTENT, _lenient(_decode_base64, str)),
    "date": _Scalar(types.TIMESTAMP, 12, 12, _lenient(times.from_date, str)),
    "date-time": _Scalar(types.TIMESTAMP, 21, 32, _lenient(times.parse_timestamp, str)),
    "duration": _Scalar(types.DURATION, 3, 32, _lenient(times.from_duration, str)),
}
_INT_OR_STRING = _Scalar(types.DYN, 1, _MAX_CONTENT)

_TEXT = Node("string")
_RESOURCE_FIELDS = {
    "apiVersion": _TEXT,
    "kind": _TEXT,
    "metadata": Node("object", {"name": _TEXT, "generateName": _TEXT}),
}


def is_typed(node: Node) -> bool:
    """Expressions cannot see a value of no stated type, nor a list or a map of such."""
    if node.int_or_string:
        return True
    inner = node.items if node.type == "array" else node.additional
    return is_typed(inner) if inner else node.type == "object" or node.type in _SCALARS


def _escape(name: str) -> str:
    if _KEYWORDS.fullmatch(name):
        return f"__{name}__"
    return _SPECIAL.sub(lambda found: _ESCAPES[found[0]], name)


def _declares(node: Node | None, wanted: Node) -> bool:
    return (
        node is not None
        and node.type == wanted.type
        and all(_declares(node.properties.get(name), of) for name, of in wanted.properties.items())
    )


class Shape:
    """A node that `is_typed`, explored only as far as expressions go."""

    def __init__(self, node: Node, label: str = "self", *, resource: bool = False) -> None:
        self._node, self._label = node, label
        self._resource = resource or node.embedded_resource
        self._scalar = _INT_OR_STRING if node.int_or_string else _SCALARS.get(node.type)
        if node.type == "string":
            self._scalar = _FORMATS.get(node.source.get("format", ""), self._scalar)
        inner = node.items or node.additional
        self.inner = Shape(inner, f"{label}[*]") if inner and not self._scalar else None
        """The items of a list, or the values of a map."""

    @cached_property
    def type(self) -> Type:
        if self._scalar:
            return Type(self._scalar.type.name, (), self)
        if self.inner is None:
            return Type(types.OBJECT_PREFIX + self._label, (), self)
        if self._node.type == "array":
            return Type("list", (self.inner.type,), self)
        return Type("map", (types.STRING, self.inner.type), self)

    @cached_property
    def _children(self) -> dict[str, "Shape"]:
        nodes = self._node.properties
        if self._resource and not _declares(self._node, Node("object", _RESOURCE_FIELDS)):
            nodes = nodes | _RESOURCE_FIELDS
        return {
            name: Shape(node, f"{self._label}.{_escape(name)}")
            for name, node in nodes.items()
            if is_typed(node)
        }

    @cached_property
    def fields(self) -> dict[str, tuple[str, "Shape"]]:
        """JSON names and shapes, by the names that expressions use."""
        children = self._children.items()
        return {_escape(name): (name, of) for name, of in children if _SPELLABLE.fullmatch(name)}

    def select(self, name: str) -> tuple[str, Type] | None:
        found = self.fields.get(_escape(name) if _KEYWORDS.fullmatch(name) else name)
        return (found[0], found[1].type) if found else None

    @cached_property
    def outline(self) -> Hashable:
        """Equal for two shapes if an expression means the same on both."""
        if self._scalar:
            return self._scalar
        if self.inner:
            return self._node.type, self._node.list_type, self._node.list_keys, self.inner.outline
        return frozenset((name, child.outline) for name, child in self._children.items())

    @cached_property
    def min_bytes(self) -> int:
        """The length of the shortest JSON for a value."""
        if self._scalar:
            return self._scalar.min_bytes
        required = set(self._node.source.get("required", ()))
        return 2 + sum(
            len(name) + child.min_bytes + 4
            for name, child in self._children.items()
            if name in required and child._node.default is None
        )

    @cached_property
    def max_size(self) -> int:
        """The most items, entries or bytes that a value can have."""
        source = self._node.source
        if self.inner:
            keyword, padding = ("maxItems", 1) if self._node.items else ("maxProperties", 6)
            fitting = _MAX_CONTENT // (self.inner.min_bytes + padding)
            return max(int(source.get(keyword, fitting)), 0)
        if self._scalar is None or self._scalar.max_size < _MAX_CONTENT:
            return self._scalar.max_size if self._scalar else 0
        if "maxLength" in source:
            bytes_each = 1 if self.type == types.BYTES else 4
            return max(int(source["maxLength"]), 0) * bytes_each
        if self.type == types.STRING and source.get("enum"):
            return max(len(each.encode()) if type(each) is str else 0 for each in source["enum"])
        return _MAX_CONTENT

    @cached_property
    def convert(self) -> Convert | None:
        if self._scalar:
            return self._scalar.convert
        if self.inner is None:
            fields = {name: of.convert for name, of in self._children.items() if of.convert}
            return _lenient(_fields_converter(fields), dict) if fields else None
        each, keys = self.inner.convert, self._node.list_keys
        if self._node.list_type != "atomic":
            return _lenient(
                lambda items: Unordered(map(each, items) if each else items, keys), list
            )
        if each is None:
            return None
        if self._node.items:
            return _lenient(lambda items: list(map(each, items)), list)
        return _lenient(lambda entries: {key: each(of) for key, of in entries.items()}, dict)


def _fields_converter(fields: dict[str, Convert]) -> Convert:
    def convert(obj: dict[str, Any]) -> dict[str, Any]:
        present = fields.keys() & obj.keys()
        return obj | {name: fields[name](obj[name]) for name in present} if present else obj

    return convert
