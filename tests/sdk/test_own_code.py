"""An author's functions and typed access, with no main server."""

from typing import Annotated

import pytest

from apiplane import (
    Atomic,
    Call,
    Column,
    Invalid,
    MemoryStorage,
    MergeKey,
    Metadata,
    NotFound,
    Object,
    Problem,
    ProtoField,
    Replicas,
    Selectable,
    Server,
    SetupError,
    SqliteStorage,
    Struct,
    Unavailable,
    background,
    field,
)
from apiplane.client import load_kubeconfig
from tests.support.row_storage import RowStorage
from tests.support.waiting import eventually_async

GROUP = "zoo.example.com"


class Spec(Struct):
    size: int = 1
    tags: list[str] = field(default_factory=list)


class Status(Struct):
    mood: str = "calm"


class Cage(Object, group=GROUP):
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)


class LockedSpec(Struct):
    lock: str


class LockedCage(Object, group=GROUP, kind="Cage"):
    spec: LockedSpec
    bars: int = 4


def cage(**metadata):
    return Cage(metadata=Metadata(name="one", namespace="a", **metadata))


def serve(cls=Cage, storage=None):
    server = Server()
    return server, server.add(cls, storage=storage or MemoryStorage())


async def test_own_writes_follow_the_rules():
    server, cages = serve()
    cages.validate(lambda obj, old: [Problem("spec.size", "too big")] * (obj.spec.size > 9))
    objects = cages.objects
    with pytest.raises(SetupError, match="only while"):
        await objects.list()
    async with server.opened():
        first = await objects.create(cage(labels={"a": "b"}))

        def change(current):
            current.spec.size, current.status.mood = current.spec.size * 4, "cross"

        assert (await objects.update(first, change)).status.mood == "calm"
        changed = await objects.update_status(first, change)
        assert (changed.spec.size, changed.status.mood, changed.metadata.generation) == (
            4,
            "cross",
            2,
        )
        with pytest.raises(Invalid, match="too big"):
            await objects.update(first, change)
        assert await objects.list(labels="a=b") == [changed]
        assert (await objects.collection("a").get("one"))["spec"] == {"size": 4}

        await objects.delete(first)
        second = await objects.create(cage())
        await objects.delete(first)
        with pytest.raises(NotFound):
            await objects.update(first, change)
        assert await objects.get("one", "a") == second


async def test_an_object_from_before_its_class_changed_is_served_and_can_go(tmp_path):
    server, cages = serve(Cage, SqliteStorage(tmp_path / "db"))
    async with server.opened():
        await cages.objects.create(cage(finalizers=["example.com/hold"]))
    server, cages = serve(LockedCage, SqliteStorage(tmp_path / "db"))
    async with server.opened():
        plain = cages.objects.collection("a")
        found = await plain.get("one")
        assert (found["spec"], found["bars"], "status" in found) == ({}, 4, False)
        with pytest.raises(Invalid, match="lock"):
            await plain.patch("one", {"bars": 5})
        await plain.delete("one")
        await plain.patch("one", {"metadata": {"finalizers": None}})
        assert (await plain.list()).items == []


class Flaky(MemoryStorage):
    failures = 1

    def changes(self, scope, since, idle):
        self.failures -= 1
        if self.failures >= 0:
            raise Unavailable("not now")
        return super().changes(scope, since, idle)


async def test_finalize_reaches_older_objects_through_failures_and_stricter_rules():
    (server, cages), finalized = serve(Cage, Flaky()), []

    async def finalize(obj):
        finalized.append(obj.metadata.name)
        if len(finalized) == 1:
            raise Unavailable("not yet")

    async with server.opened():
        old = await cages.objects.create(cage())
        cages.finalize(finalize)
        async with background(cages.follow()):
            records = cages.storage.peek_all
            await eventually_async(lambda: b"/cleanup" in records()[0].body)
            cages.validate(lambda obj, old: [Problem("spec", "is never right")])
            await cages.objects.delete(old)
            await eventually_async(lambda: not records())
    assert finalized == ["one", "one"]


class Item(Struct):
    name: str | None = None
    count: Annotated[int, Column("Count")] = 0


def kind_with(annotation, **keywords):
    spec = type(Struct)("Spec", (Struct,), {"__annotations__": {"it": annotation}})
    body = {"__annotations__": {"spec": spec}}
    return type(Object)("Cage", (Object,), body, **{"group": GROUP, **keywords})


@pytest.mark.parametrize(
    ("cls", "complaint"),
    [
        (Spec, "subclass of Object"),
        (kind_with(Annotated[list[str], MergeKey("name")]), "no list of structs"),
        (kind_with(Annotated[list[Item], MergeKey("nome")]), "no scalar field"),
        (kind_with(Annotated[list[Item], MergeKey("name")]), "may lack"),
        (kind_with(Annotated[int, Atomic()]), "no struct or map"),
        (kind_with(list[Item]), r"Column\(\) on Cage.spec.it.\[\].count cannot be inside"),
        (kind_with(Annotated[float, Selectable()]), "needs the type string or"),
        (kind_with(Annotated[str, Replicas()]), "needs the type integer"),
        (kind_with(int, protobuf=True), "Cage.spec.it needs a valid number"),
        (kind_with(Annotated[int | None, ProtoField(1)], protobuf=True), "may be null"),
    ],
)
def test_a_misplaced_mark_is_named(cls, complaint):
    with pytest.raises(TypeError, match=complaint):
        serve(cls)


async def untyped(obj, body) -> None: ...
async def unannotated(obj): ...
async def nested(obj, body: LockedCage) -> None: ...
async def blind(obj) -> None: ...
async def aware(obj, call: Call) -> None: ...


@pytest.mark.parametrize(
    ("declare", "complaint"),
    [
        (lambda kind: kind.default(blind), r"must be declared as `def blind\(obj\)`"),
        (lambda kind: kind.validate(lambda obj: ()), r"\(obj, old\)"),
        (lambda kind: kind.logs(blind), r"`async def blind\(obj, logs\)`"),
        (lambda kind: kind.action(blind), "needs a name"),
        (lambda kind: kind.action("status"), "is reserved"),
        (lambda kind: kind.action("go")(untyped), "one Struct and a Call"),
        (lambda kind: kind.action("go")(unannotated), "return annotation"),
        (lambda kind: kind.action("go", dry_run=True)(blind), "needs a Call"),
        (lambda kind: kind.query("go")(nested), "cannot have a field metadata"),
        (lambda kind: kind.action("go")(kind.action("go")(aware)), "already has a handler"),
        (lambda kind: kind.reconcile(blind), "needs a store that has `changes`"),
        (lambda kind: kind.version(Cage, from_stored=id, to_stored=id), "already has the version"),
        (
            lambda kind: kind.version(kind_with(int, kind="Pen"), from_stored=id, to_stored=id),
            "needs kind='Cage'",
        ),
    ],
)
def test_a_misdeclared_function_is_named(declare, complaint):
    with pytest.raises(TypeError, match=complaint):
        declare(serve(Cage, RowStorage(":memory:"))[1])


def test_a_pod_without_a_kubeconfig_uses_its_service_account(tmp_path, monkeypatch):
    for name, content in {"token": "secret", "namespace": "zoo"}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr("apiplane.client.kubeconfig._ACCOUNT", tmp_path)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    config = load_kubeconfig()
    assert (config.cluster.server, config.namespace) == ("https://[::1]:443", "zoo")
    assert config.user.token_file == str(tmp_path / "token")
