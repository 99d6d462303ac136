"""How replicas know of each other: each renews a Lease of its own."""

import asyncio
import os
import socket
import time
import uuid
from contextlib import suppress

from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, dig, parse_timestamp, timestamp
from apiplane.client import Collection
from apiplane.controllers.election import LEASES
from apiplane.storage.contract import Scope
from apiserver.local import MANAGER, storage_of
from apiserver.plane import Plane

_NAMESPACE, _PREFIX = "kube-system", "apiplane-replica-"
_RENEW_EVERY, _SILENT_AFTER, _FORGOTTEN_AFTER = 10, 30, 600
_RELEASE_TIMEOUT = 1.0


class Replicas:
    def __init__(self, plane: Plane, url: str) -> None:
        self._storage = storage_of(plane.store, LEASES)
        self._leases = Collection(plane.client, LEASES, _NAMESPACE)
        self._name = f"{_PREFIX}{uuid.uuid4().hex[:12]}"
        self._identity = f"{url} (pid {os.getpid()} on {socket.gethostname()})"
        self._started = _micro_time()

    def seen(self) -> list[Json]:
        """This one first."""
        others = (_described(spec) for spec in self._others().values())
        return [_described(self._spec()), *sorted(others, key=lambda each: each["identity"])]

    async def announce(self) -> None:
        """Until cancelled. A server that can have no fellows need not."""
        head = {"apiVersion": LEASES.api_version, "kind": LEASES.kind}
        try:
            while True:
                # Whatever keeps these writes from etcd is reported elsewhere.
                with suppress(ApiError):
                    lease = head | {"metadata": {"name": self._name}, "spec": self._spec()}
                    await self._leases.apply(lease, MANAGER, force=True)
                    for name, spec in self._others().items():
                        if _silence(spec) > _FORGOTTEN_AFTER:
                            await self._leases.delete(name)
                await asyncio.sleep(_RENEW_EVERY)
        finally:
            with suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_RELEASE_TIMEOUT):
                    await self._leases.delete(self._name)

    def _spec(self) -> Json:
        return {
            "holderIdentity": self._identity,
            "acquireTime": self._started,
            "renewTime": _micro_time(),
            "leaseDurationSeconds": _SILENT_AFTER,
        }

    def _others(self) -> dict[str, Json]:
        specs = {
            record.key.name: dig(record.load(), "spec") or {}
            for record in self._storage.peek_all(Scope(_NAMESPACE))
            if record.body and record.key.name.startswith(_PREFIX) and record.key.name != self._name
        }
        fields = self._spec().keys()
        return {name: spec for name, spec in specs.items() if spec.keys() >= fields}


def _micro_time() -> str:
    return timestamp().replace("Z", ".000000Z")


def _silence(spec: Json) -> float:
    return time.time() - parse_timestamp(spec["renewTime"])


def _described(spec: Json) -> Json:
    silence = _silence(spec)
    return {
        "identity": spec["holderIdentity"],
        "started": timestamp(parse_timestamp(spec["acquireTime"])),
        "problem": f"silent for {silence:.0f} s" if silence > _SILENT_AFTER else "",
    }
