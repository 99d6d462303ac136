"""The classes from which an author declares a kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, dataclass_transform

import msgspec

from apiplane.api import names


class _StructType(msgspec.StructMeta):
    def __new__(
        cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **config: Any
    ) -> Any:
        # msgspec does not hand kw_only down to subclasses.
        return super().__new__(cls, name, bases, body, **{"kw_only": True, **config})


@dataclass_transform(kw_only_default=True, field_specifiers=(msgspec.field,))
class Struct(msgspec.Struct, metaclass=_StructType, rename="camel"):
    # No docstring: it would describe every field whose own class has none.
    pass


class OwnerReference(Struct, omit_defaults=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class Metadata(Struct, omit_defaults=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    annotations: dict[str, str] = msgspec.field(default_factory=dict)
    finalizers: list[str] = msgspec.field(default_factory=list)
    owner_references: list[OwnerReference] = msgspec.field(default_factory=list)


@dataclass(frozen=True)
class Names:
    """The keywords of a kind's class statement."""

    kind: str
    group: str
    version: str
    plural: str
    namespaced: bool
    short_names: Sequence[str]
    categories: Sequence[str]
    protobuf: bool

    def __post_init__(self) -> None:
        labels = (self.kind.lower(), self.version, self.plural, *self.short_names, *self.categories)
        checked = [(self.group, _group), *((label, names.dns_1035_label) for label in labels)]
        for text, rule in checked:
            for problem in rule(text):
                raise TypeError(f"class {self.kind}: {text!r} {problem}")


def _group(text: str) -> list[str]:
    return names.dns_subdomain(text) if "." in text else ["must be a group with a dot in it"]


def _plural(word: str) -> str:
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return f"{word}es"
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy", "uy")):
        return f"{word[:-1]}ies"
    return f"{word}s"


class _KindType(_StructType):
    def __new__(
        cls,
        name: str,
        bases: tuple[type, ...],
        body: dict[str, Any],
        *,
        group: str | None = None,
        version: str = "v1",
        kind: str = "",
        plural: str = "",
        namespaced: bool = True,
        short_names: Sequence[str] = (),
        categories: Sequence[str] = (),
        protobuf: bool = False,
        **config: Any,
    ) -> Any:
        body["__names__"] = None
        if group is not None:
            if isinstance(short_names, str) or isinstance(categories, str):
                raise TypeError(f"class {name}: short_names and categories are lists of names")
            kind = kind or name
            plural = plural or _plural(kind.lower())
            body["__names__"] = Names(
                kind, group, version, plural, namespaced, short_names, categories, protobuf
            )
        return super().__new__(cls, name, bases, body, **config)


class Object(Struct, metaclass=_KindType):
    """The base of a kind: `class Parrot(Object, group="zoo.example.com", version="v1")`.

    Further keywords are `kind`, `plural`, `namespaced`, `short_names`, `categories` and `protobuf`.
    """

    __names__: ClassVar[Names | None]
    metadata: Metadata
