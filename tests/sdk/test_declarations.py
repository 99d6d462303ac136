"""From an author's classes to a Resource."""

import enum
import subprocess
import sys
import uuid
from datetime import datetime
from typing import Annotated, Any, Literal

import pytest

import apiplane
from apiplane import Column, MemoryStorage, Meta, Object, Server, Struct, field
from apiplane.sdk.marked import columns_of
from apiplane.sdk.schemas import schema_of
from tests.support.servers import environment

GROUP = "zoo.example.com"


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Perch(Struct):
    """Where it sits."""

    height_cm: int = 0
    owner: str | None = None


class Nest(Struct):
    inner: "Nest | None" = None


def kind_with(annotation, **default):
    body = {"__annotations__": {"the_field": annotation}}
    if default:
        body["the_field"] = field(**default)
    return type(Object)("Parrot", (Object,), body, group=GROUP)


INTEGER = {"type": "integer", "format": "int64"}
STRING = {"type": "string"}
PERCH = {
    "type": "object",
    "description": "Where it sits.",
    "properties": {"heightCm": INTEGER | {"default": 0}, "owner": STRING},
}
SCHEMAS = [
    (bool, {"default": False}, {"type": "boolean", "default": False}),
    (
        Annotated[int, Meta(gt=0, le=9)],
        {},
        INTEGER | {"minimum": 0, "exclusiveMinimum": True, "maximum": 9},
    ),
    (
        Annotated[str, Meta(pattern="^a", description="Why.")],
        {},
        STRING | {"pattern": "^a", "description": "Why."},
    ),
    (bytes, {}, STRING | {"format": "byte"}),
    (datetime | None, {"default": None}, STRING | {"format": "date-time"}),
    (str | None, {}, STRING | {"nullable": True}),
    (int | str, {}, {"x-kubernetes-int-or-string": True}),
    (Colour, {"default": Colour.RED}, STRING | {"enum": ["red", "green"], "default": "red"}),
    (Literal[1, 2], {}, {"type": "integer", "enum": [1, 2]}),
    (
        Annotated[list[str], Meta(max_length=3)],
        {"default_factory": list},
        {"type": "array", "items": STRING, "maxItems": 3},
    ),
    (
        set[str],
        {},
        {
            "type": "array",
            "items": STRING,
            "x-kubernetes-list-type": "set",
            "x-kubernetes-patch-strategy": "merge",
        },
    ),
    (dict[str, int], {}, {"type": "object", "additionalProperties": INTEGER}),
    (dict[str, Any], {}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}),
    (Perch, {"default_factory": Perch}, PERCH | {"default": {"heightCm": 0}}),
]


@pytest.mark.parametrize(("annotation", "default", "expected"), SCHEMAS)
def test_a_type_becomes_a_schema(annotation, default, expected):
    schema = schema_of(kind_with(annotation, **default))
    assert schema["properties"]["theField"] == expected
    assert schema.get("required") == (None if default else ["theField"])


@pytest.mark.parametrize(
    ("annotation", "default", "complaint"),
    [
        (Nest, {}, r"Nest\.inner contains itself"),
        (int | list[int], {}, r"Parrot\.the_field is a union"),
        (dict[int, str], {}, "cannot describe"),
        (tuple[int, str], {}, "cannot describe"),
        (Literal[1, "a"], {}, "all strings or all integers"),
        (uuid.UUID, {"default_factory": uuid.uuid4}, "not always the same"),
        (Annotated[str, Meta(pattern="(?=a)")], {}, "pattern"),
    ],
)
def test_what_no_schema_can_say_is_refused_when_added(annotation, default, complaint):
    with pytest.raises(TypeError, match=complaint):
        Server().add(kind_with(annotation, **default), storage=MemoryStorage())


def test_mistakes_in_a_class_are_named():
    class Nameless(Object):
        pass

    class Moody(Object, group=GROUP):
        status: Perch

    with pytest.raises(TypeError, match="needs a group"):
        Server().add(Nameless, storage=MemoryStorage())
    with pytest.raises(TypeError, match=r"Moody\.status needs a default"):
        Server().add(Moody, storage=MemoryStorage())
    with pytest.raises(TypeError, match="'V1' must be"):
        type(Object)("Parrot", (Object,), {}, group=GROUP, version="V1")


def test_kinds_share_neither_a_name_nor_a_store():
    class Cage(Object, group=GROUP):
        pass

    server, storage = Server(), MemoryStorage()
    server.add(Cage, storage=storage)
    with pytest.raises(ValueError, match="each need a store"):
        server.add(kind_with(int), storage=storage)
    with pytest.raises(ValueError, match="added twice"):
        server.add(Cage, storage=MemoryStorage())


@pytest.mark.parametrize(
    ("kind", "plural"), [("Finch", "finches"), ("Canary", "canaries"), ("Jay", "jays")]
)
def test_plurals(kind, plural):
    assert type(Object)(kind, (Object,), {}, group=GROUP).__names__.plural == plural


def test_columns_follow_nested_fields():
    class Spec(Struct):
        wing_span: Annotated[float, Column("Span", wide=True)] = 1.5
        tags: Annotated[list[str], Column("Tags")]
        hatched: Annotated[datetime | None, Column("Hatched")] = None

    columns = columns_of(kind_with(Spec | None))[1:-1]
    obj = {"theField": {"wingSpan": 2.5, "tags": ["a"]}}
    assert [(each.name, each.type, each.priority, each.cell(obj)) for each in columns] == [
        ("Span", "number", 1, 2.5),
        ("Tags", "string", 0, '["a"]'),
        ("Hatched", "date", 0, None),
    ]


def test_the_top_level_names_load_only_when_used():
    assert all(hasattr(apiplane, name) for name in apiplane.__all__)
    probe = "import sys, apiplane.api.names; sys.exit('aiohttp' in sys.modules)"
    subprocess.run([sys.executable, "-c", probe], env=environment(), check=True)
