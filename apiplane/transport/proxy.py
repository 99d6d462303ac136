"""How an extension recognizes the one client that it serves, whatever the transport."""

import socket
from collections.abc import Collection, Iterable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from apiplane.pki import KeyPair

NOT_THE_PROXY = "only the main server's proxy may call an extension"


@dataclass(frozen=True)
class Proxy:
    ca_pem: bytes
    names: Collection[str]
    """If empty, the authority signs for nobody else."""

    def is_among(self, common_names: Iterable[str]) -> bool:
        """Judges a certificate that the authority is known to have signed."""
        return not self.names or any(name in self.names for name in common_names)


class Listener(Protocol):
    """Serves a Service to the proxy, over mutual TLS."""

    scheme: str

    def present(self, pair: KeyPair) -> None:
        """New connections get this certificate, and open ones stay. Call it before `serving`."""

    def serving(self, reserved: socket.socket) -> AbstractAsyncContextManager[None]:
        """On leaving, streams are ended and other requests in flight get to finish."""
