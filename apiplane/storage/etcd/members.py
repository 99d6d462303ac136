"""Connections to the members of an etcd cluster."""

import asyncio
import ssl
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import grpc
from aetcd import rpc

from apiplane.api.errors import SetupError
from apiplane.api.histogram import Histogram
from apiplane.api.tasks import background

REQUIRE_LEADER = (("hasleader", "true"),)
"""Makes a member that is cut off fail a call, where it would otherwise stay silent."""
READ_TIMEOUT = 2.0
"""The longest that an election takes with etcd's default timing."""
CONNECT_TIMEOUT = 8.0
_RETRY_DELAY = 0.05
_REDIAL_AFTER = 5.0

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", 64 * 1024 * 1024),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A container may come back at another address. By default that takes 30 s to notice.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
)


class Lost(Exception):
    """A member is no longer to be relied on."""


@dataclass(frozen=True)
class EtcdConfig:
    endpoints: Sequence[str]
    """http:// or https:// URLs, or `unix:` paths."""
    prefix: str = "/apiplane"
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    compaction_interval: float = 60
    """Seconds; 0 leaves compaction to someone else."""
    patience: float = 3
    """Seconds of silence after which requests fail. Enough to sit out an election."""


class Member:
    def __init__(self, endpoint: str, config: EtcdConfig) -> None:
        self.endpoint = endpoint
        self.durations: defaultdict[str, Histogram] = defaultdict(Histogram)
        self.problem = "no answer"
        """What last went wrong with it."""
        self._target, secure = _parse(endpoint, config)
        self._credentials = _credentials(config) if secure else None
        self._dial()

    def _dial(self) -> None:
        self.channel = (
            grpc.aio.secure_channel(self._target, self._credentials, _CHANNEL_OPTIONS)
            if self._credentials
            else grpc.aio.insecure_channel(self._target, _CHANNEL_OPTIONS)
        )
        self.kv = rpc.KVStub(self.channel)
        self.watch = rpc.WatchStub(self.channel)
        self.maintenance = rpc.MaintenanceStub(self.channel)

    async def read(self, key: bytes) -> Any:
        """A quorum read."""
        call = self.kv.Range(rpc.RangeRequest(key=key), timeout=READ_TIMEOUT)
        return await self.timed("get", call)

    async def wait_until_answering(self, key: bytes) -> None:
        dialled = time.monotonic()
        while True:
            try:
                await self.read(key)
                return
            except grpc.aio.AioRpcError as error:
                self.problem = problem_in(error)
            if time.monotonic() > dialled + _REDIAL_AFTER:
                # gRPC would hold on to a dead connection, or to a failed look-up, for minutes.
                former, dialled = self.channel, time.monotonic()
                self._dial()
                await former.close()
            await asyncio.sleep(_RETRY_DELAY)

    async def timed(self, operation: str, call: Awaitable[Any]) -> Any:
        began = time.monotonic()
        try:
            return await call
        finally:
            self.durations[operation].add(time.monotonic() - began)


class Cluster:
    def __init__(self, config: EtcdConfig) -> None:
        self.members = [Member(endpoint, config) for endpoint in config.endpoints]

    @classmethod
    @asynccontextmanager
    async def opened(cls, config: EtcdConfig) -> AsyncIterator[Self]:
        cluster = cls(config)
        try:
            yield cluster
        finally:
            for member in cluster.members:
                await member.channel.close()

    @property
    def problem(self) -> str:
        return "; ".join(f"{member.endpoint}: {member.problem}" for member in self.members)

    async def first_to_answer(self, key: bytes, *, after: Member | None = None) -> Member:
        """All are asked, so one that hangs holds nothing up. `after` is asked last."""
        answering: asyncio.Queue[Member] = asyncio.Queue()

        async def ask(member: Member, place: int) -> None:
            await asyncio.sleep(place * _RETRY_DELAY)
            await member.wait_until_answering(key)
            answering.put_nowait(member)

        first = self.members.index(after) + 1 if after else 0
        order = self.members[first:] + self.members[:first]
        async with background(*(ask(member, n) for n, member in enumerate(order, bool(after)))):
            return await answering.get()

    @asynccontextmanager
    async def any_member(self, key: bytes) -> AsyncIterator[Member]:
        """For a command that runs once. What goes wrong with etcd is raised as a SetupError."""
        try:
            member = await asyncio.wait_for(self.first_to_answer(key), CONNECT_TIMEOUT)
        except TimeoutError:
            raise SetupError(f"cannot reach etcd at {self.problem}") from None
        try:
            yield member
        except grpc.aio.AioRpcError as error:
            raise SetupError(f"etcd failed: {problem_in(error)}") from None


async def unless_cancelled(call: Awaitable[Any]) -> Any:
    """gRPC raises CancelledError in a task whose call, or channel, another one has ended."""
    try:
        return await call
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise Lost("it left a call unanswered") from None


def problem_in(error: grpc.aio.AioRpcError | Lost) -> str:
    if isinstance(error, Lost):
        return str(error)
    return error.details() or error.code().name


def is_full(error: grpc.aio.AioRpcError) -> bool:
    return "database space exceeded" in problem_in(error)


def _parse(endpoint: str, config: EtcdConfig) -> tuple[str, bool]:
    """The gRPC target, and whether it takes TLS."""
    if endpoint.startswith("unix:"):
        return endpoint, False
    implied = "https://" if config.ca_file or config.cert_file else "http://"
    try:
        url = urlsplit(endpoint if "://" in endpoint else implied + endpoint)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("it needs http:// or https:// and a host")
        return url.netloc if url.port else f"{url.netloc}:2379", url.scheme == "https"
    except ValueError as error:
        raise SetupError(f"{endpoint!r} is not an etcd URL: {error}") from None


def _credentials(config: EtcdConfig) -> grpc.ChannelCredentials:
    if bool(config.cert_file) != bool(config.key_file):
        raise SetupError("etcd's client certificate and its key must be given together")
    files = (config.ca_file, config.key_file, config.cert_file)
    try:
        # gRPC reports a bad file only as a failed connection, so OpenSSL reads them first.
        context = ssl.create_default_context(cafile=config.ca_file)
        if config.cert_file:
            context.load_cert_chain(config.cert_file, config.key_file)
    except OSError as error:
        named = ", ".join(str(file) for file in files if file)
        raise SetupError(f"cannot use the etcd TLS files {named}: {error}") from None
    return grpc.ssl_channel_credentials(*(file.read_bytes() if file else None for file in files))
