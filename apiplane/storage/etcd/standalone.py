"""One kind in etcd, with a connection of its own: the store that extensions use."""

import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from apiplane.storage.cache import HISTORY_BYTES
from apiplane.storage.contract import Page, Progress, Scope, Storage
from apiplane.storage.etcd.members import EtcdConfig
from apiplane.storage.etcd.store import EtcdStore
from apiplane.storage.record import Key, Record

_File = str | os.PathLike[str] | None


class EtcdStorage(Storage):
    """Several processes may share it. It is opened and closed by the same task."""

    _objects: Storage

    def __init__(
        self,
        endpoints: str | Sequence[str],
        prefix: str,
        *,
        ca_file: _File = None,
        cert_file: _File = None,
        key_file: _File = None,
        compaction_interval: float = 300,
        history_bytes: int = HISTORY_BYTES,
    ) -> None:
        """Nothing else, not even another kind, may keep keys under `prefix`."""
        if not prefix.strip("/"):
            raise ValueError('a store in etcd needs a prefix of its own, such as "/zoo/parrots"')
        urls = endpoints.split(",") if isinstance(endpoints, str) else endpoints
        if not urls:
            raise ValueError("a store in etcd needs at least one endpoint")
        ca, cert, key = (Path(file) if file else None for file in (ca_file, cert_file, key_file))
        self._config = EtcdConfig(urls, prefix, ca, cert, key, compaction_interval)
        self._history_bytes = history_bytes
        self._stack = AsyncExitStack()

    async def open(self) -> None:
        connection = EtcdStore.connect(self._config, history_bytes=self._history_bytes)
        self._objects = (await self._stack.enter_async_context(connection)).storage("", "objects")

    async def close(self) -> None:
        await self._stack.aclose()

    async def get(self, key: Key) -> Record | None:
        return await self._objects.get(key)

    async def guess(self, key: Key) -> Record | None:
        return await self._objects.guess(key)

    async def scan(
        self, scope: Scope, *, limit: int, after: Key | None = None, at: int | None = None
    ) -> Page:
        return await self._objects.scan(scope, limit=limit, after=after, at=at)

    async def put(self, key: Key, document: bytes, expected: int) -> Record:
        return await self._objects.put(key, document, expected)

    async def delete(self, key: Key, expected: int) -> int:
        return await self._objects.delete(key, expected)

    def changes(self, scope: Scope, since: int, idle: float) -> AsyncGenerator[Progress, None]:
        return self._objects.changes(scope, since, idle)
