"""Connections to the members of an etcd cluster."""

import ssl
import time
from collections import defaultdict
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from aetcd import rpc

from apiplane.api.errors import SetupError
from apiplane.api.histogram import Histogram

REQUIRE_LEADER = (("hasleader", "true"),)
"""Makes a member that is cut off fail a call, where it would otherwise stay silent."""

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", 64 * 1024 * 1024),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
)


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


class Member:
    def __init__(self, endpoint: str, config: EtcdConfig) -> None:
        self.endpoint = endpoint
        target, secure = _parse(endpoint, config)
        self.channel = (
            grpc.aio.secure_channel(target, _credentials(config), _CHANNEL_OPTIONS)
            if secure
            else grpc.aio.insecure_channel(target, _CHANNEL_OPTIONS)
        )
        self.kv = rpc.KVStub(self.channel)
        self.watch = rpc.WatchStub(self.channel)
        self.durations: defaultdict[str, Histogram] = defaultdict(Histogram)

    async def timed(self, operation: str, call: Awaitable[Any]) -> Any:
        began = time.monotonic()
        try:
            return await call
        finally:
            self.durations[operation].add(time.monotonic() - began)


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
