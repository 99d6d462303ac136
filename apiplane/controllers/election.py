"""Leader election on a Lease, in the way that Kubernetes' own components take part in."""

import asyncio
import logging
import math
import socket
import uuid
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from apiplane.api.errors import AlreadyExists, ApiError, Conflict, NotFound
from apiplane.api.objects import Json
from apiplane.api.tasks import background
from apiplane.client import ApiResource, Collection
from apiplane.client.session import Connection

log = logging.getLogger(__name__)

LEASES = ApiResource("coordination.k8s.io/v1", "Lease", "leases", namespaced=True)
_RELEASE_TIMEOUT = 1.0


class Election:
    """Candidates compare no clocks: a lease is free once it was seen unchanged for its duration."""

    def __init__(self, client: Connection, namespace: str, name: str, duration: float = 15) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._leases = Collection(client, LEASES, namespace)
        self._name = name
        self._duration = duration
        self._seen: Json | None = None
        self._seen_at = 0.0

    async def run(self, job: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Run `job` whenever this candidate leads. It is cancelled before another can."""
        clock = asyncio.get_running_loop().time
        try:
            while True:
                began = clock()
                if await self._claim():
                    async with background(job()):
                        await self._hold(began)
                    log.warning("lost the lease %s", self._name)
                await asyncio.sleep(self._duration / 10)
        finally:
            await self._release()

    async def _hold(self, renewed: float) -> None:
        clock, term = asyncio.get_running_loop().time, self._duration * 2 / 3
        with suppress(TimeoutError):
            async with asyncio.timeout_at(renewed + term) as deadline:
                while self._is_ours(self._seen):
                    await asyncio.sleep(self._duration / 5)
                    began = clock()
                    if await self._claim():
                        deadline.reschedule(began + term)

    def _is_ours(self, spec: Json | None) -> bool:
        return spec is not None and spec.get("holderIdentity") == self.identity

    async def _claim(self) -> bool:
        try:
            try:
                lease = await self._leases.get(self._name)
            except NotFound:
                head = {"apiVersion": LEASES.api_version, "kind": LEASES.kind}
                lease = await self._leases.create(head | {"metadata": {"name": self._name}})
            if not self._is_free(spec := lease.get("spec", {})):
                return False
            self._seen = (await self._leases.update(lease | {"spec": self._taken(spec)}))["spec"]
        except (AlreadyExists, Conflict):
            return False
        except ApiError as error:
            log.warning("could not reach the lease %s: %s", self._name, error)
            return False
        return True

    def _is_free(self, spec: Json) -> bool:
        now = asyncio.get_running_loop().time()
        if spec != self._seen:
            self._seen, self._seen_at = spec, now
        expired: bool = now > self._seen_at + spec.get("leaseDurationSeconds", 0)
        return expired or self._is_ours(spec) or not spec.get("holderIdentity")

    def _taken(self, spec: Json) -> Json:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if not self._is_ours(spec):
            transitions = spec.get("leaseTransitions", -1) + 1
            spec = {
                "holderIdentity": self.identity,
                "acquireTime": now,
                "leaseTransitions": transitions,
            }
        return spec | {"leaseDurationSeconds": math.ceil(self._duration), "renewTime": now}

    async def _release(self) -> None:
        """Spare the next leader the wait."""
        if not self._is_ours(self._seen):
            return
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_RELEASE_TIMEOUT):
                lease = await self._leases.get(self._name)
                if self._is_ours(lease["spec"]):
                    lease["spec"]["holderIdentity"] = ""
                    await self._leases.update(lease)
