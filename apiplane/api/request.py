"""One call to the API, whichever transport brought it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from msgspec import Struct

from apiplane.api.errors import Subject
from apiplane.api.objects import join_api_version

JSON = "application/json"
YAML = "application/yaml"
PROTOBUF = "application/vnd.kubernetes.protobuf"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_STREAMED = frozenset(("attach", "exec", "log", "portforward", "proxy"))

MASTERS = "system:masters"
AUTHENTICATED = "system:authenticated"


def is_true(text: str) -> bool:
    return text.lower() not in ("false", "0")


@dataclass(frozen=True, slots=True)
class User:
    name: str
    groups: tuple[str, ...] = ()
    uid: str = ""
    extra: Mapping[str, Sequence[str]] = field(default_factory=dict)


ANONYMOUS = User("system:anonymous", ("system:unauthenticated",))


class View(Enum):
    """The shape that a caller wants objects in."""

    OBJECT = "Object"
    TABLE = "Table"
    METADATA = "PartialObjectMetadata"


class Options(Struct, frozen=True, rename="camel", omit_defaults=True):
    """The standard query parameters. Each verb reads those that concern it."""

    label_selector: str = ""
    field_selector: str = ""
    resource_version: str = ""
    resource_version_match: str = ""
    limit: int = 0
    continue_: str = ""
    timeout_seconds: int = 0
    allow_watch_bookmarks: bool = False
    send_initial_events: bool | None = None
    include_uninitialized: bool = False
    include_object: str = ""
    dry_run: tuple[str, ...] = ()
    field_manager: str = ""
    field_validation: str = ""
    force: bool | None = None
    grace_period_seconds: int | None = None
    propagation_policy: str | None = None
    orphan_dependents: bool | None = None


@dataclass(slots=True)
class Request:
    verb: str
    """get, list, watch, create, update, patch, delete or deletecollection.

    For a path that is no resource's, the HTTP method in lower case. An exec is a create.
    """
    group: str = ""
    version: str = ""
    resource: str = ""
    """The plural; empty for a path such as `/version`."""
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    tail: str = ""
    """What follows the subresource in the path."""
    path: str = ""
    options: Options = field(default_factory=Options)
    parameters: Sequence[tuple[str, str]] = ()
    """The whole query, for subresources that have options of their own."""
    body: bytes = b""
    media_type: str = JSON
    """The format of `body`."""
    view: View = View.OBJECT
    user: User = ANONYMOUS
    user_agent: str = ""
    warnings: list[str] = field(default_factory=list)
    """Whoever serves the request appends here; the transport sends them, with errors too."""
    annotations: dict[str, str] = field(default_factory=dict)
    """For the request's audit events."""
    deadline: float = math.inf
    """When the server or the client will give up on it, by the monotonic clock."""
    step_aside: Callable[["Request"], None] | None = None
    """Call it when the work is done and only a long wait is left, to make room for others."""
    of_collection: bool = False
    """This delete is one of those that a deletecollection comes to."""
    impersonator: User | None = None
    """Who really sent the request, if they act as `user`."""
    parent: bytes = b""
    """For a routed subresource, the object that it is of, which the main server has read."""
    admission: tuple[str, ...] = ()
    """The phases in which an extension must have the main server judge this write."""

    @property
    def api_version(self) -> str:
        return join_api_version(self.group, self.version)

    @property
    def is_long_running(self) -> bool:
        """A stream, which no request timeout ends."""
        return self.verb == "watch" or self.subresource in _STREAMED

    @property
    def subject(self) -> Subject:
        return Subject(self.group, self.resource, self.name)

    def flag(self, name: str) -> bool:
        """A query parameter that is off if absent."""
        return is_true(next((value for key, value in self.parameters if key == name), "0"))
