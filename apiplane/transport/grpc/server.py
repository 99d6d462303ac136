"""A gRPC listener that serves the contract to the proxy, and to nobody else."""

import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import grpc

from apiplane.api.apiservice import Address
from apiplane.api.errors import SetupError
from apiplane.api.replies import Service
from apiplane.pki import KeyPair
from apiplane.rest.published import Published
from apiplane.transport.grpc.client import MAX_MESSAGE_BYTES
from apiplane.transport.grpc.servicer import Servicer
from apiplane.transport.grpc.stubs.extension_pb2_grpc import add_ExtensionServicer_to_server
from apiplane.transport.proxy import Proxy

_DRAIN_TIMEOUT = 15.0
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # By default a second server would share a taken port, and get half of the calls.
    ("grpc.so_reuseport", 0),
)


class GrpcListener:
    scheme = "grpcs"

    def __init__(self, service: Service, published: Iterable[Published], proxy: Proxy) -> None:
        self._proxy = proxy
        self._servicer = Servicer(service, published, proxy)
        self._handed_over: grpc.ServerCertificateConfiguration | None = None

    def present(self, pair: KeyPair) -> None:
        self._configuration = grpc.ssl_server_certificate_configuration(
            [(pair.key_pem, pair.cert_pem)], self._proxy.ca_pem
        )

    def _renewed(self) -> grpc.ServerCertificateConfiguration | None:
        """gRPC asks for each connection. Given anything but None, it frees its TLS context, which
        crashes a thread that is just starting a handshake. So that is kept to real renewals.
        """
        before, self._handed_over = self._handed_over, self._configuration
        return None if self._handed_over is before else self._handed_over

    @asynccontextmanager
    async def serving(self, reserved: socket.socket) -> AsyncIterator[None]:
        server = grpc.aio.server(options=_OPTIONS)
        add_ExtensionServicer_to_server(self._servicer, server)  # type: ignore[arg-type]
        initial = self._handed_over = self._configuration
        credentials = grpc.dynamic_ssl_server_credentials(
            initial,
            self._renewed,  # type: ignore[arg-type]  # The stubs forget that None keeps the last.
            require_client_authentication=True,
        )
        address = Address(self.scheme, *reserved.getsockname()[:2])
        # gRPC cannot take over a socket, only its port.
        reserved.close()
        try:
            server.add_secure_port(address.authority, credentials)
        except RuntimeError:
            raise SetupError(f"cannot listen on {address.authority}") from None
        await server.start()
        try:
            yield
        finally:
            self._servicer.end_streams()
            await server.stop(_DRAIN_TIMEOUT)
