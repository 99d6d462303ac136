"""What every store promises, as tests that its author inherits."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import pytest

from apiplane.api.errors import Expired
from apiplane.api.objects import Json, decode
from apiplane.storage.contract import ABSENT, EVERYTHING, Change, Scope, Stale, Storage
from apiplane.storage.record import Key, Record, encode_document

_KEY, _OTHER = Key("a", "one"), Key("b", "one")
# As text, "a-b/p" comes before "a/p"; by namespace and then name, after it.
_KEYS = [Key(namespace, name) for namespace in ("a", "a-b", "ab") for name in ("p", "p.q", "q")]
_SCOPES = (EVERYTHING, Scope("a"), Scope("ab", "p"))

_State = dict[Key, int]
_Entry = tuple[int, Key, int, int]
"""A change: its version, its key, and the key's versions before and after it."""


def _test(check: Callable[[Any, Storage], Awaitable[None]]) -> Callable[[Any, Path], None]:
    """Runs a check on an open store, in an event loop of its own, so that no plugin is needed."""

    def test(self: "StorageContract", tmp_path: Path) -> None:
        async def run() -> None:
            async with self.opened(tmp_path) as storage:
                await check(self, storage)

        asyncio.run(run())

    return test


class StorageContract:
    """Name a subclass `Test...`, and give it `make`."""

    durable = True
    """Objects are still there when the store is made again."""
    keeps_history = False
    """It remembers a few hundred small changes. Otherwise it may answer Expired for the past."""
    timeout = 60.0
    """Seconds, for each test."""

    def make(self, folder: Path) -> Storage:
        """A store that is not yet open: empty for a new folder, and the same for the same."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `make(self, folder)`")

    def content(self, number: int) -> Json:
        """An object but for its metadata. Override it if the store holds only its own kind."""
        return {"apiVersion": "test.example.com/v1", "kind": "Thing", "spec": {"number": number}}

    def document(self, key: Key, number: int = 0, **metadata: object) -> bytes:
        meta = {"name": key.name, "namespace": key.namespace, **metadata}
        return encode_document(self.content(number) | {"metadata": meta})

    @asynccontextmanager
    async def opened(self, folder: Path) -> AsyncIterator[Storage]:
        storage = self.make(folder)
        await storage.open()
        try:
            async with asyncio.timeout(self.timeout):
                yield storage
        finally:
            await storage.close()

    @_test
    async def test_an_object_comes_back_whole(self, storage: Storage) -> None:
        labels, finalizers = {"colour": "green"}, ["example.com/hold"]
        annotations = {"note": 'zoë\'s "quoted"\n\\ ☃'}
        sent = self.document(_KEY, 1, labels=labels, annotations=annotations, finalizers=finalizers)
        written = await storage.put(_KEY, sent, ABSENT)
        wanted = decode(sent)
        wanted["metadata"]["resourceVersion"] = str(written.version)
        scanned = (await storage.scan(EVERYTHING, limit=9)).records
        for record in (written, await storage.get(_KEY), *scanned):
            assert record is not None
            assert (record.key, record.version, record.labels) == (_KEY, written.version, labels)
            assert record.load() == wanted
        assert len(scanned) == 1
        assert await storage.get(_OTHER) is None

    @_test
    async def test_writes_are_conditional(self, storage: Storage) -> None:
        first = await storage.put(_KEY, self.document(_KEY, 1), ABSENT)
        second = await storage.put(_KEY, self.document(_KEY, 2), first.version)
        for expected in (ABSENT, first.version, second.version + 1):
            with pytest.raises(Stale):
                await storage.put(_KEY, self.document(_KEY, 3), expected)
        with pytest.raises(Stale):
            await storage.delete(_KEY, first.version)
        kept = await storage.get(_KEY)
        assert kept is not None
        assert kept.load() == second.load()
        deleted_at = await storage.delete(_KEY, second.version)
        with pytest.raises(Stale):
            await storage.put(_KEY, self.document(_KEY, 4), second.version)
        with pytest.raises(Stale):
            await storage.delete(_KEY, second.version)
        assert await storage.get(_KEY) is None
        again = await storage.put(_KEY, self.document(_KEY, 5), ABSENT)
        assert ABSENT < first.version < second.version < deleted_at < again.version

    @_test
    async def test_one_of_many_racing_writers_wins(self, storage: Storage) -> None:
        async def winner(*writes: Awaitable[Any]) -> Any:
            results = await asyncio.gather(*writes, return_exceptions=True)
            others = [result for result in results if not isinstance(result, Stale)]
            assert len(others) == 1
            assert isinstance(others[0], Record | int)
            return others[0]

        documents = [self.document(_KEY, number) for number in range(20)]
        record = await winner(*(storage.put(_KEY, each, ABSENT) for each in documents))
        await winner(
            *(storage.put(_KEY, each, record.version) for each in documents),
            *(storage.delete(_KEY, record.version) for _ in range(5)),
        )

    @_test
    async def test_pages_show_one_version_in_order(self, storage: Storage) -> None:
        rng = random.Random(0)
        states, _ = await self._scramble(storage, rng)
        present = max(states)
        for scope in _SCOPES:
            for at in (None, present, present + 10**6):
                await _check_pages(storage, scope, at, states[present], rng)
            assert (await storage.scan(scope, limit=1)).version >= present
        for at in rng.sample(sorted(states), 25):
            with self._may_forget():
                await _check_pages(storage, rng.choice(_SCOPES), at, states[at], rng)

    @_test
    async def test_watchers_see_every_change_once_in_order(self, storage: Storage) -> None:
        _require_watch(storage)
        rng, start = random.Random(1), await _version_of(storage)
        live = {scope: list[_Entry]() for scope in _SCOPES}
        async with asyncio.TaskGroup() as tasks:
            for scope, seen in live.items():
                tasks.create_task(_follow(storage, scope, start, seen))
            states, log = await self._scramble(storage, rng)
            # One more change in every scope, at which its watchers stop.
            for key in (Key("a", "p"), Key("ab", "p")):
                version = states[max(states)].get(key, ABSENT)
                await storage.put(key, self.document(key, labels={"end": ""}), version)
        for scope, seen in live.items():
            assert seen == [entry for entry in log if scope.holds(entry[1])]
        for since in rng.sample(sorted(states), 10):
            scope, seen = rng.choice(_SCOPES), []
            with self._may_forget():
                await _follow(storage, scope, since, seen)
                assert seen == [each for each in log if each[0] > since and scope.holds(each[1])]

    @_test
    async def test_an_idle_watch_reports_how_far_it_is(self, storage: Storage) -> None:
        _require_watch(storage)
        since = await _version_of(storage)
        record = await storage.put(_KEY, self.document(_KEY), ABSENT)
        async with aclosing(storage.changes(Scope(_OTHER.namespace), since, 0.01)) as changes:
            async for progress in changes:
                assert not progress.changes
                if progress.version >= record.version:
                    return
        pytest.fail("the watch ended without reporting its progress")

    @_test
    async def test_an_overtaken_watcher_expires_rather_than_skip(self, storage: Storage) -> None:
        _require_watch(storage)
        since, versions = await _version_of(storage), [ABSENT]
        large = self.document(_KEY, annotations={"pad": "x" * 60_000})
        for _ in range(8):
            versions.append((await storage.put(_KEY, large, versions[-1])).version)
        async with aclosing(storage.changes(EVERYTHING, since, 1)) as changes:
            try:
                while not (found := (await anext(changes)).changes):
                    pass
            except Expired:
                return
        assert found[0].version == versions[1]

    def test_a_restart_keeps_objects_and_reuses_no_version(self, tmp_path: Path) -> None:
        async def run() -> None:
            async with self.opened(tmp_path) as storage:
                kept = await storage.put(_KEY, self.document(_KEY, 1), ABSENT)
                gone = await storage.put(_OTHER, self.document(_OTHER), ABSENT)
                last = await storage.delete(_OTHER, gone.version)
            async with self.opened(tmp_path) as storage:
                found = (await storage.scan(EVERYTHING, limit=9)).records
                assert [record.load() for record in found] == [kept.load()] * self.durable
                assert (await storage.put(_OTHER, self.document(_OTHER), ABSENT)).version > last

        asyncio.run(run())

    @contextmanager
    def _may_forget(self) -> Iterator[None]:
        try:
            yield
        except Expired:
            if self.keeps_history:
                raise

    async def _scramble(
        self, storage: Storage, rng: random.Random
    ) -> tuple[dict[int, _State], list[_Entry]]:
        """Write at random, several keys at a time. Gives the state at each version, and the log."""
        state: _State = {}
        states, log = {await _version_of(storage): state}, list[_Entry]()

        async def write(key: Key) -> _Entry:
            before = state.get(key, ABSENT)
            if before and rng.random() < 0.4:
                return await storage.delete(key, before), key, before, ABSENT
            record = await storage.put(key, self.document(key, len(log)), before)
            return record.version, key, before, record.version

        for _ in range(15):
            for entry in sorted(await asyncio.gather(*map(write, rng.sample(_KEYS, 5)))):
                version, key, _, after = entry
                assert version > max(states), "every change needs a new, higher version"
                state = {name: at for name, at in (state | {key: after}).items() if at}
                states[version] = state
                log.append(entry)
        return states, log


def _require_watch(storage: Storage) -> None:
    if not storage.can_watch:
        pytest.skip("the store has no `changes`, and is served without watch")


async def _version_of(storage: Storage) -> int:
    version = (await storage.scan(EVERYTHING, limit=1)).version
    assert version > 0, "to clients, the version 0 means any: start an empty store above it"
    return version


async def _check_pages(
    storage: Storage, scope: Scope, at: int | None, state: _State, rng: random.Random
) -> None:
    expected = sorted((str(key), version) for key, version in state.items() if scope.holds(key))
    after = None
    while True:
        limit = rng.randint(1, 4)
        page = await storage.scan(scope, limit=limit, after=after, at=at)
        assert [(str(record.key), record.version) for record in page.records] == expected[:limit]
        del expected[:limit]
        assert page.remaining == len(expected)
        if not expected:
            return
        after, at = page.records[-1].key, page.version


async def _follow(storage: Storage, scope: Scope, since: int, seen: list[_Entry]) -> None:
    """Note each change until one that marks the end. A store may end a watch when it likes."""
    while True:
        async with aclosing(storage.changes(scope, since, 1)) as changes:
            async for progress in changes:
                for change in progress.changes:
                    assert since < change.version <= progress.version
                    if change.after and "end" in change.after.labels:
                        return
                    seen.append(_entry(change))
                since = progress.version
        await asyncio.sleep(0)


def _entry(change: Change) -> _Entry:
    before, after = (each.version if each else ABSENT for each in (change.before, change.after))
    return change.version, change.key, before, after
