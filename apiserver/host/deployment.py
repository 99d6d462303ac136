"""Where a deployment keeps its state: a data directory, and a prefix of an etcd."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from apiplane.api.errors import SetupError
from apiplane.storage.etcd import EtcdConfig, EtcdStore
from apiserver.host.keyring import Keyring
from apiserver.host.local_etcd import has_local_etcd, local_etcd

_LOCAL_PATIENCE = 7.0
"""A local etcd that is silent is busy or being restarted, and there is no replica to turn to."""


class Deployment(NamedTuple):
    data_dir: Path
    etcd: EtcdConfig
    """Without endpoints, the data directory holds an etcd of its own."""

    @property
    def mark_file(self) -> Path:
        digest = hashlib.sha256(self.etcd.prefix.rstrip("/").encode()).hexdigest()
        return self.data_dir / f"high-water-{digest[:12]}"

    def require_etcd(self) -> None:
        if not self.etcd.endpoints and not has_local_etcd(self.data_dir):
            raise SetupError(f"{self.data_dir} holds no etcd; give --data-dir or --etcd-servers")

    @asynccontextmanager
    async def running_etcd(self, *, join: bool = False) -> AsyncIterator[EtcdConfig]:
        """`join` is for commands, which work whether or not the server is running."""
        if self.etcd.endpoints:
            yield self.etcd
            return
        async with local_etcd(self.data_dir, join=join) as endpoint:
            yield replace(self.etcd, endpoints=[endpoint], patience=_LOCAL_PATIENCE)

    @asynccontextmanager
    async def open_store(self) -> AsyncIterator[EtcdStore]:
        keyring = Keyring(self.data_dir)
        async with (
            self.running_etcd() as config,
            EtcdStore.connect(config, mark_file=self.mark_file, sealer=keyring) as store,
        ):
            keyring.prepare()
            yield store
