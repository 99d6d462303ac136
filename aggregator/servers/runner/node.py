"""The runner's Node: its capacity and readiness, and the Lease that holds its name."""

import asyncio
import logging
import os
import platform
import shutil
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from aggregator.servers.runner.resources import LEASES, NODES
from aggregator.servers.runner.sandbox.containers import Host
from aggregator.servers.runner.sources import ADDRESS
from apiplane import (
    AlreadyExists,
    ApiError,
    Client,
    Collection,
    Informer,
    Json,
    NotFound,
    SetupError,
    background,
    find_condition,
    modify,
    parse_timestamp,
    set_condition,
)

log = logging.getLogger(__name__)

MAX_PODS = 110
_LEASE_SECONDS, _RENEW_SECONDS, _LEAVE_SECONDS = 40, 10, 2
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class Node:
    def __init__(
        self,
        client: Client,
        host: Host,
        name: str,
        labels: Mapping[str, str],
        identity: str,
        data_dir: Path,
    ) -> None:
        """`identity` lasts as long as the runner's data does."""
        self.name, self.host, self._identity = name, host, identity
        self._nodes = Collection(client, NODES)
        self._leases = Collection(client, LEASES, "kube-node-lease")
        self.informer = Informer(self._nodes, fields=f"metadata.name={name}")
        self.problem = ""
        """Why no sandbox can run."""
        self._architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
        self._labels = {
            "kubernetes.io/hostname": name[:63].rstrip("-."),
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": self._architecture,
            **labels,
        }
        self.capacity = {
            "cpu": str(os.cpu_count()),
            "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') // 1024}Ki",
            "ephemeral-storage": f"{shutil.disk_usage(data_dir).total // 1024}Ki",
            "pods": str(MAX_PODS),
        }

    @property
    def current(self) -> Json | None:
        return next(iter(self.informer.objects.values()), None)

    @asynccontextmanager
    async def registered(self) -> AsyncIterator[None]:
        """Raises SetupError, on entering or later, if another runner has the name."""
        await self._renew(self._identity)
        self.problem = await self.host.problem()
        if self.problem:
            log.error("no Pod can run: %s", self.problem)
        await self._publish()
        try:
            async with background(self.informer.run(), self._beat()):
                yield
        finally:
            with suppress(ApiError, SetupError, TimeoutError):
                async with asyncio.timeout(_LEAVE_SECONDS):
                    await self._renew(self._identity)
                    await modify(self._nodes, self.name, _mark_stopped, "status")
                    await self._renew("")

    async def _beat(self) -> None:
        """Pods go on running while the server is away."""
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            if self.problem:
                self.problem = await self.host.problem()
            try:
                await self._renew(self._identity)
                await self._publish()
            except ApiError as error:
                log.warning("cannot renew the node %s: %s", self.name, error)

    async def _renew(self, holder: str) -> None:
        def take(lease: Json) -> None:
            spec = lease.setdefault("spec", {})
            if spec.get("holderIdentity") not in (None, "", self._identity) and _is_fresh(spec):
                raise SetupError(f"another runner is the node {self.name}: choose a --node-name")
            now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
            spec.update(holderIdentity=holder, leaseDurationSeconds=_LEASE_SECONDS, renewTime=now)

        await _modify_or_create(self._leases, self.name, take)

    async def _publish(self) -> None:
        def label(node: Json) -> None:
            node["metadata"].setdefault("labels", {}).update(self._labels)

        await _modify_or_create(self._nodes, self.name, label)
        await modify(self._nodes, self.name, self._describe, "status")

    def _describe(self, node: Json) -> None:
        status = node.setdefault("status", {})
        # An administrator may have added extended resources.
        status["capacity"] = status["allocatable"] = status.get("capacity", {}) | self.capacity
        status["addresses"] = [
            {"type": "InternalIP", "address": ADDRESS},
            {"type": "Hostname", "address": self.name},
        ]
        status.setdefault("nodeInfo", {}).update(
            operatingSystem="linux",
            architecture=self._architecture,
            kernelVersion=platform.release(),
            containerRuntimeVersion="bubblewrap",
        )
        reason = "NoSandbox" if self.problem else "RunnerReady"
        set_condition(node, "Ready", not self.problem, reason, self.problem or "sandboxes work")
        ready = find_condition(node, "Ready")
        # The Lease is the heartbeat.
        ready["lastHeartbeatTime"] = ready["lastTransitionTime"]


def _is_fresh(lease: Json) -> bool:
    renewed = parse_timestamp(lease["renewTime"]) if lease.get("renewTime") else 0
    return bool(time.time() < renewed + lease.get("leaseDurationSeconds", 0))


def _mark_stopped(node: Json) -> None:
    set_condition(node, "Ready", False, "RunnerStopped", "the runner was stopped")


async def _modify_or_create(
    collection: Collection, name: str, change: Callable[[Json], None]
) -> None:
    try:
        await modify(collection, name, change)
    except NotFound:
        kind = collection.resource
        with suppress(AlreadyExists):
            await collection.create(
                {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}}
            )
        await modify(collection, name, change)
