"""Publishes what extensions need in order to recognize the proxy, where Kubernetes does."""

import asyncio
import logging

from apiplane.api.apiservice import PROXY_CA_KEY, PROXY_NAMES_KEY, TRUST_NAME, TRUST_NAMESPACE
from apiplane.api.errors import AlreadyExists, ApiError, Conflict
from apiplane.api.objects import encode
from apiplane.client import Collection
from apiplane.client.session import Connection
from apiplane.client.wellknown import CONFIGMAPS
from apiplane.storage.cache import CachedStorage
from apiplane.storage.record import Key
from apiplane.transport.http import front_proxy
from apiserver.host.credentials import PROXY_NAME, Credentials

log = logging.getLogger(__name__)

_LISTS = {
    PROXY_NAMES_KEY: PROXY_NAME,
    "requestheader-username-headers": front_proxy.USER,
    "requestheader-uid-headers": front_proxy.UID,
    "requestheader-group-headers": front_proxy.GROUP,
    "requestheader-extra-headers-prefix": front_proxy.EXTRA,
}
_KEY = Key(TRUST_NAMESPACE, TRUST_NAME)
_PAUSE = 1.0
"""Between writes, so that a fight with another writer stays slow."""


class Trust:
    def __init__(self, client: Connection, maps: CachedStorage, credentials: Credentials) -> None:
        self._collection, self._maps = Collection(client, CONFIGMAPS, TRUST_NAMESPACE), maps
        self._data = {
            "client-ca-file": credentials.cluster_ca.cert_pem.decode(),
            PROXY_CA_KEY: credentials.proxy_ca.cert_pem.decode(),
            **{key: encode([value]).decode() for key, value in _LISTS.items()},
        }
        self._suspect = asyncio.Event()
        self._failure = ""
        maps.subscribe(lambda change: self._suspect.set() if change.key == _KEY else None)

    async def run(self) -> None:
        """Put the ConfigMap right whenever it is changed or deleted."""
        while True:
            await self._suspect.wait()
            if await self.publish():
                await asyncio.sleep(_PAUSE)

    async def publish(self) -> bool:
        """Whether a write was needed. It never fails: a full etcd must not stop the server."""
        self._suspect.clear()
        record = self._maps.peek(_KEY)
        present = record.load() if record and record.body else {"metadata": _KEY._asdict()}
        if present.get("data") == self._data:
            return False
        write = self._collection.update if record else self._collection.create
        try:
            await write(present | {"data": self._data})
        except (AlreadyExists, Conflict):
            pass  # Another writer came first, and its change is looked at next.
        except ApiError as error:
            if error.message != self._failure:
                log.warning("the ConfigMap %s is not up to date: %s", TRUST_NAME, error)
            self._failure = error.message
            self._suspect.set()
        return True
