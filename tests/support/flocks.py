"""An extension for tests, with every hook and mark of the SDK."""

import os
from datetime import datetime
from typing import Annotated, Any

import click

from apiplane import (
    Atomic,
    Attempt,
    Call,
    Client,
    Collection,
    Forbidden,
    MemoryStorage,
    MergeKey,
    Meta,
    Metadata,
    Object,
    Problem,
    ProtoField,
    Replicas,
    ScaleSelector,
    Selectable,
    Server,
    Struct,
    extension_command,
    field,
    find_resource,
)
from tests.support.row_storage import RowStorage

GROUP = os.environ["GROUP"]


class Bird(Struct):
    ring_id: str
    age: int = 0


class FlockSpec(Struct):
    size: Annotated[int, Replicas()] = 1
    colour: Annotated[str, Selectable()] = "grey"
    leader: str | None = None
    birds: Annotated[list[Bird], MergeKey("ring_id")] = field(default_factory=list)
    diet: Annotated[dict[str, int], Atomic()] = field(default_factory=dict)


class FlockStatus(Struct):
    seen: Annotated[int, Replicas()] = 0
    selector: Annotated[str, ScaleSelector()] = ""


class Flock(Object, group=GROUP, version="v1"):
    spec: FlockSpec
    status: FlockStatus | None = None


class FlockSpecV2(Struct):
    count: int = 1
    rest: FlockSpec = field(default_factory=FlockSpec)


class FlockV2(Object, group=GROUP, version="v2alpha1", kind="Flock"):
    spec: FlockSpecV2
    status: FlockStatus | None = None


def to_v2(flock: Flock) -> FlockV2:
    spec = FlockSpecV2(count=flock.spec.size, rest=flock.spec)
    spec.rest.size = 1
    return FlockV2(metadata=flock.metadata, spec=spec, status=flock.status)


def from_v2(flock: FlockV2) -> Flock:
    flock.spec.rest.size = flock.spec.count
    return Flock(metadata=flock.metadata, spec=flock.spec.rest, status=flock.status)


class EggSpec(Struct):
    weight: Annotated[float, ProtoField(1)]
    spots: Annotated[list[list[int]], ProtoField(2)]
    laid: Annotated[datetime | None, ProtoField(7)] = None
    extra: Annotated[dict[str, Any] | None, ProtoField(8)] = None
    marks: Annotated[dict[str, int | str], ProtoField(9)] = field(default_factory=dict)


class Egg(Object, group=GROUP, version="v1", protobuf=True):
    spec: EggSpec


class Nest(Object, group=GROUP, version="v1"):
    spec: dict[str, Any] | None = None


class Growth(Struct):
    by: Annotated[int, Meta(ge=1)] = 1


class Census(Struct):
    size: int
    asked_by: str


def choose_leader(flock: Flock) -> None:
    flock.spec.leader = flock.spec.leader or f"{flock.metadata.name}-1"


@extension_command
@click.option("--most", default=10)
def main(most, transport):
    server = Server()
    flocks = server.add(Flock, storage=MemoryStorage())
    flocks.version(FlockV2, from_stored=to_v2, to_stored=from_v2)
    if transport == "http":
        server.add(Egg, storage=MemoryStorage())
    nests = server.add(Nest, storage=RowStorage("nests.db"))
    flocks.default(choose_leader)

    @flocks.validate
    def check(flock: Flock, old: Flock | None):
        if flock.spec.size > most:
            yield Problem("spec.size", f"may be at most {most}")
        if old and old.spec.colour != flock.spec.colour:
            yield Problem("spec.colour", "cannot change")

    @flocks.admit
    async def protect(attempt: Attempt[Flock]) -> None:
        if attempt.obj is None and attempt.old.spec.colour == "gold":
            raise Forbidden(f"{attempt.user.name} may not scatter a golden flock")

    @flocks.reconcile
    async def count(flock: Flock) -> None:
        def report(current: Flock) -> None:
            current.status = FlockStatus(seen=current.spec.size, selector="a=b")

        if flock.metadata.labels.get("counted"):
            await flocks.objects.update_status(flock, report)

    @flocks.finalize
    async def leave_a_nest(flock: Flock) -> None:
        meta = Metadata(name=flock.metadata.name, namespace=flock.metadata.namespace)
        await nests.objects.create(Nest(metadata=meta))

    @flocks.action("grow")
    async def grow(flock: Flock, growth: Growth, call: Call) -> Census:
        def add(current: Flock) -> None:
            current.spec.size += growth.by

        grown = await flocks.objects.update(flock, add)
        return Census(size=grown.spec.size, asked_by=call.user.name)

    @server.task
    async def greet(client: Client) -> None:
        maps = Collection(client, await find_resource(client, "configmaps"), "default")
        await maps.create({"metadata": {"name": GROUP}})

    return server


main()
