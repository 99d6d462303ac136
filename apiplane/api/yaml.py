"""YAML as Kubernetes reads it.

Values are built from the parser's events: PyYAML's own loaders type scalars differently,
expand aliases without bound and overflow the C stack on deep nesting.
"""

import base64
import io
import re
from typing import Any

import yaml
from yaml.events import AliasEvent, CollectionEndEvent, MappingStartEvent, ScalarEvent

from apiplane.api.encoding import (
    MAX_BODY_BYTES,
    MAX_DEPTH,
    check_depth,
    narrow_number,
    note_duplicate,
    too_deep,
)
from apiplane.api.errors import BadRequest, NotAcceptable
from apiplane.api.objects import decode, encode
from apiplane.api.tasks import HEAVY_BYTES, checkpoint

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_VALUES_PER_CHECKPOINT = 512
MAX_DUMPED_BYTES = 32 << 20
"""Indentation can make a deep object hundreds of times longer than its JSON."""
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("bool", "float", "int", "null")}


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        unsigned = digits.lstrip("+-")
        number = int(digits, 8 if unsigned[0] == "0" and unsigned.isdigit() else 0)
        if -(2**63) <= number < 2**64:
            return number
    if _FLOAT.fullmatch(digits) and abs(float(digits)) != float("inf"):
        return narrow_number(digits)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


def _scalar(event: ScalarEvent) -> Any:
    if event.tag == _TAG + "binary":
        return base64.b64decode(event.value).decode(errors="replace")
    if event.tag not in _TYPED_TAGS and (event.tag or event.style):
        return event.value
    value = _plain_scalar(event.value)
    if type(value) is float and value - value != 0:
        raise ValueError(f"JSON has no {event.value}; quote it to make it text")
    return value


class _Reader:
    def __init__(self, data: bytes, duplicates: list[str]) -> None:
        self._next = yaml.parse(data, yaml.CSafeLoader).__next__
        self._duplicates = duplicates
        self._anchors: dict[str, Any] = {}
        self._copied = self._values = 0
        self._path: list[str | int] = []

    def documents(self) -> list[Any]:
        found = []
        while type(event := self._next()) is not yaml.StreamEndEvent:
            if type(event) is yaml.DocumentStartEvent:
                found.append(self._value(self._next()))
        return [document for document in found if document is not None]

    def _value(self, event: Any) -> Any:
        self._values += 1
        if not self._values % _VALUES_PER_CHECKPOINT:
            checkpoint()
        if type(event) is ScalarEvent:
            value = _scalar(event)
        elif type(event) is AliasEvent:
            return self._copy(event.anchor)
        elif len(self._path) >= MAX_DEPTH:
            raise too_deep()
        else:
            self._path.append("")
            value = self._mapping() if type(event) is MappingStartEvent else self._sequence()
            self._path.pop()
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _copy(self, anchor: Any) -> Any:
        if anchor not in self._anchors:
            raise ValueError(f"the alias *{anchor} has no finished anchor before it")
        encoded = encode(self._anchors[anchor])
        self._copied += len(encoded)
        if self._copied > MAX_BODY_BYTES:
            raise ValueError(f"its aliases expand to more than {MAX_BODY_BYTES} bytes")
        checkpoint(heavy=self._copied > HEAVY_BYTES)
        value = decode(encoded)
        check_depth(value, encoded)
        return value

    def _sequence(self) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := self._next(), CollectionEndEvent):
            self._path[-1] = len(items)
            items.append(self._value(event))
        return items

    def _mapping(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        written = set()
        while not isinstance(event := self._next(), CollectionEndEvent):
            key, line = self._value(event), getattr(event.start_mark, "line", 0) + 1
            if key is None or type(key) in (dict, list):
                raise ValueError(f"the key on line {line} is not text")
            name = key if type(key) is str else encode(key).decode()
            self._path[-1] = name
            value = self._value(self._next())
            if name == "<<" and not getattr(event, "style", None):
                for merged in reversed(value) if type(value) is list else [value]:
                    if type(merged) is not dict:
                        raise ValueError(f"<< on line {line} takes maps")
                    fields |= merged
                continue
            if name in written:
                note_duplicate(self._duplicates, self._path)
            written.add(name)
            fields[name] = value
        return fields


def read_documents(data: bytes, duplicates: list[str]) -> list[Any]:
    try:
        documents = _Reader(data, duplicates).documents()
    except (yaml.YAMLError, ValueError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise BadRequest(f"the document is not valid YAML: {problem}") from None
    for document in documents:
        check_depth(document, encode(document))
    return documents


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None if _plain_scalar(text) == text else '"'
        return self.represent_scalar(_TAG + "str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


class _Output(io.BytesIO):
    def write(self, data: Any) -> int:
        checkpoint()
        if self.tell() > MAX_DUMPED_BYTES:
            raise NotAcceptable(f"as YAML this is over {MAX_DUMPED_BYTES} bytes; ask for JSON")
        return super().write(data)


def dump_yaml(value: Any) -> bytes:
    """Quotes every string that Kubernetes or PyYAML would read as something else."""
    output = _Output()
    yaml.dump(value, output, Dumper=_Dumper, encoding="utf-8", allow_unicode=True)
    return output.getvalue()
