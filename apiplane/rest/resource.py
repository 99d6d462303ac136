"""The one description that built-in kinds, CRDs and SDK classes all compile to."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from apiplane.api.objects import Json, encode, join_api_version
from apiplane.api.replies import Reply
from apiplane.api.request import Request
from apiplane.rest.behavior import Behavior, FieldPath
from apiplane.schema.node import Node, Schema
from apiplane.storage.contract import Storage

if TYPE_CHECKING:
    from apiplane.rest.service import RestService

ALL_VERBS = ("create", "delete", "deletecollection", "get", "list", "patch", "update", "watch")


@dataclass(frozen=True)
class Column:
    """One column of `kubectl get`. Those of priority above 0 show only with `-o wide`."""

    name: str
    cell: Callable[[Json], Any]
    type: str = "string"
    format: str = ""
    description: str = ""
    priority: int = 0


@dataclass(frozen=True)
class Scale:
    """Where /scale finds its values."""

    spec_replicas: FieldPath = ("spec", "replicas")
    status_replicas: FieldPath = ("status", "replicas")
    selector: Callable[[Json], str] = lambda obj: ""


class Message(NamedTuple):
    """What an action takes or gives: a kind in the object's group and version, never stored."""

    kind: str
    schema: Json


@dataclass(frozen=True)
class Subresource:
    """An endpoint below an object that has a handler of its own, such as /log or /binding."""

    verbs: tuple[str, ...]
    serve: Callable[[Request, "RestService"], Awaitable[Reply]]
    """Gets the service too, through which it reads or writes the object."""
    kind: tuple[str, str, str] | None = None
    """The group, version and kind that it takes, where those are not the object's."""
    messages: Mapping[str, tuple[Message | None, Message | None]] = field(default_factory=dict)
    """The input and output of each verb that is an action. A get's input is its query."""


class Conversion(Protocol):
    """Moves objects between the versions in which a kind is served and stored."""

    @property
    def stored_as(self) -> str:
        """The apiVersion that writes are stored in."""

    def moved_root(self, api_version: str) -> Node | None:
        """A version's structure, where converting to it can move fields, and so their owners."""

    async def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        """The objects, whatever apiVersion each has, normalized in `api_version`.

        May change and return its arguments.
        """


@dataclass(frozen=True, eq=False)
class Resource:
    """One kind at one served version."""

    group: str
    version: str
    kind: str
    plural: str
    singular: str
    namespaced: bool
    schema: Schema
    storage: Storage
    behavior: Behavior = field(default_factory=Behavior)
    list_kind: str = ""
    """By default the kind and `List`."""
    short_names: Sequence[str] = ()
    categories: Sequence[str] = ()
    verbs: Sequence[str] = ALL_VERBS
    columns: Sequence[Column] = ()
    """Every column, Name included. By default Name and Age."""
    selectable_fields: Mapping[str, Callable[[Json], str]] = field(default_factory=dict)
    """Field selectors beyond metadata.name and metadata.namespace."""
    partial_updates: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The verbs of other subresources that write part of the object, as `Behavior.confine` says."""
    scale: Scale | None = None
    subresources: Mapping[str, Subresource] = field(default_factory=dict)
    """One under the empty name serves the resource itself, for a kind that is not stored."""
    conversion: Conversion | None = None
    """Needed where stored objects may have another apiVersion, or an older schema."""
    current_since: int = 0
    """Records up to this version may predate the schema, and are read through `conversion`."""
    typed: bool = False
    """Has a fixed structure, as built-in kinds do.

    Such a kind takes strategic merge patches, a body may leave out its apiVersion and kind,
    and the items of its lists do.
    """
    strategic_merge: bool = False
    """Takes strategic merge patches, although it is not `typed`."""
    protobuf: bool = False
    """And likewise protobuf."""
    deprecation: str = ""
    """A warning for every request."""

    @cached_property
    def api_version(self) -> str:
        return join_api_version(self.group, self.version)

    @cached_property
    def type_prefix(self) -> bytes:
        """How the JSON of each object begins."""
        return encode({"apiVersion": self.api_version, "kind": self.kind})[:-1] + b","

    @cached_property
    def blank(self) -> Json:
        """What a new object is compared with to find the fields that its creator set."""
        obj: Json = {"metadata": {}}
        if self.typed:
            self.schema.normalize(obj)
        return obj

    @cached_property
    def token(self) -> object:
        """Stands for this resource in memos, without keeping it alive."""
        return object()

    @property
    def served_verbs(self) -> Sequence[str]:
        """`verbs`, less what the store cannot do."""
        return [verb for verb in self.verbs if self.storage.can_watch or verb != "watch"]

    @cached_property
    def endpoints(self) -> Mapping[str, Sequence[str]]:
        """The verbs of the resource, under the empty name, and of each subresource."""
        parts = [
            *(["status"] if self.behavior.has_status else []),
            *(["scale"] if self.scale else []),
        ]
        return {
            "": self.served_verbs,
            **dict.fromkeys(parts, ("get", "patch", "update")),
            **self.partial_updates,
            **{name: subresource.verbs for name, subresource in self.subresources.items()},
        }

    def kind_at(self, endpoint: str) -> tuple[str, str, str]:
        """The group, version and kind that one of `endpoints` deals in."""
        own = (self.group, self.version, self.kind)
        if endpoint in self.subresources:
            return self.subresources[endpoint].kind or own
        return ("autoscaling", "v1", "Scale") if endpoint == "scale" else own
