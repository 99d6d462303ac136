"""Where a kind, or an admission plugin, takes part in a write."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from apiplane.api import names
from apiplane.api.causes import Cause
from apiplane.api.errors import Subject
from apiplane.api.initializers import is_uninitialized
from apiplane.api.objects import Json, copy_fields, same
from apiplane.api.request import Options, Request
from apiplane.rest.turns import Rounds, Turn
from apiplane.storage.contract import ABSENT, Step, Storage
from apiplane.storage.record import Key, Record

if TYPE_CHECKING:
    from apiplane.rest.resource import Resource

FieldPath = tuple[str, ...]


@dataclass(slots=True)
class Write:
    """One attempt at a write. It is made again, from the start, if what it read was stale."""

    request: Request
    resource: "Resource"
    old: Json | None = None
    """The stored object; None when creating. Never change it."""
    obj: Json | None = None
    """The proposed object; None when deleting."""
    scale: Json | None = None
    """In a write to /scale, the proposed Scale from which `obj` follows."""
    dry_run: bool = False
    without_owners: bool = False
    """The object proved too large to store with its managedFields."""
    along: list[Step] = field(default_factory=list)
    """Conditions on, and changes to, other objects. They commit with this one or not at all."""
    kept: dict[str, Any] = field(default_factory=dict)
    """Shared by all attempts at one request, for what should not be done or drawn twice."""
    releases: tuple[Callable[[], None], ...] = ()
    """Called when this attempt is over, however it ends."""
    afterwards: tuple[Callable[[Json], Awaitable[None]], ...] = ()
    """Called with the object if this attempt stores it, before the writer is answered."""

    @property
    def subject(self) -> Subject:
        """What a refusal is about. A new object's name is not in the request's path."""
        meta = self.obj["metadata"] if self.obj else {}
        return self.request.subject._replace(name=self.request.name or meta.get("name", ""))

    async def take_turn(self, lock: asyncio.Lock | Rounds) -> None:
        """Hold the lock until this attempt has committed or failed."""
        await lock.acquire()
        self.releases += (Turn(lock).end,)

    def is_for(self, plural: str) -> bool:
        """Whether the object is of this resource of the core group."""
        return self.request.resource == plural and not self.request.group

    @property
    def is_forming(self) -> bool:
        """The object is being created or initialized, so all of it may still change."""
        if self.obj is None or self.request.subresource:
            return False
        return self.old is None or is_uninitialized(self.old)

    async def rely_on(self, storage: Storage, key: Key) -> Record | None:
        """Read another object, and let the write succeed only while that is unchanged."""
        record = await storage.guess(key)
        self.along.append(Step(storage, key, record.version if record else ABSENT))
        return record


class Admission:
    """A check on the writes of every resource. Either method refuses by raising ApiError."""

    async def mutate(self, write: Write) -> None:
        """May change `write.obj`, before the kind prepares and validates it.

        Runs a second time if a webhook then changes the object, and must not repeat its changes.
        """

    async def validate(self, write: Write) -> None:
        """Sees the object as it will be stored."""


class Behavior:
    """What is particular to a kind. These defaults are those of a custom resource.

    A write calls, in order: `default`, `confine`, `settle`, `prepare`, `reserve`, `validate`,
    `warnings`. Objects are normalized, and hooks must leave them so. `old` is None on creation,
    and is never to be changed. `subresource` is empty for the main resource and for /scale.
    """

    create_on_update = False
    """A PUT to a missing name creates the object."""
    unconditional_update = False
    """A PUT may leave out resourceVersion."""
    returns_deleted = False
    """A DELETE answers with the object, not a Status."""
    has_generation = True
    default_propagation: str | None = "Background"
    """What becomes of dependents when a DELETE does not say. None for a kind that has none."""

    def __init__(self, *, has_status: bool = False) -> None:
        self.has_status = has_status
        """Status is written through /status alone."""

    def check_name(self, name: str) -> list[str]:
        return names.dns_subdomain(name)

    def check_finalizer(self, name: str) -> list[str]:
        """What is wrong with a finalizer, beyond its format."""
        return []

    def default(self, obj: Json) -> None:
        """Fill in what the schema cannot. The writer comes to own these fields."""

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        """Undo the changes that this endpoint may not make."""
        if subresource and old is not None:
            owners = {"metadata": dict(old["metadata"])}
            copy_fields(obj["metadata"], owners["metadata"], ["managedFields"])
            copy_fields(old | owners, obj, (obj.keys() | old.keys()) - {"status"})
        elif self.has_status:
            copy_fields(old or {}, obj, ["status"])

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        """What a writer to this endpoint never comes to own."""
        if subresource:
            return (("spec",),)
        return (("status",),) if self.has_status else ()

    def settle(self, obj: Json) -> None:
        """Give values the form in which they are stored. Their owners are already recorded."""

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        """Set the fields that are the server's. Name and uid are in place; nobody owns these."""

    async def reserve(self, write: Write) -> None:
        """Consult or claim other objects through `write`. Also called when an object goes."""

    def changes_generation(self, obj: Json, old: Json) -> bool:
        skipped = {"metadata", "status"} if self.has_status else {"metadata"}
        compared = (obj.keys() | old.keys()) - skipped
        return any(
            (name in obj) != (name in old) or not same(obj[name], old[name]) for name in compared
        )

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterable[Cause]:
        """What neither the schema nor the rules for all metadata cover."""
        return ()

    def warnings(self, obj: Json, old: Json | None) -> Iterable[str]:
        return ()

    def deletion_warnings(self, options: Options) -> Iterable[str]:
        return ()

    def row_conditions(self, obj: Json) -> list[Json]:
        """What the object's row in a Table says beside its cells."""
        return []

    def grace_period(self, obj: Json, requested: int | None) -> int | None:
        """Seconds that a deleted object stays for its owner to stop it, if the kind has that."""
        return None

    def begin_deletion(self, obj: Json) -> None:
        """Called at the first DELETE, with deletionTimestamp set. May add a finalizer."""
        meta = obj["metadata"]
        meta.setdefault("deletionGracePeriodSeconds", 0)
        if meta.get("generation"):
            meta["generation"] += 1

    def held(self, obj: Json) -> bool:
        """Whether something must be done before the object can go."""
        return bool(obj["metadata"].get("finalizers"))
