"""An HTTPS listener that serves the API to the proxy, and to nobody else."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from aiohttp import web

from apiplane.api.errors import Unauthorized
from apiplane.api.replies import Reply, Service
from apiplane.api.request import Request
from apiplane.api.tasks import work_for
from apiplane.files import load_key_pair
from apiplane.pki import KeyPair
from apiplane.rest.documents import Documents
from apiplane.rest.published import Published
from apiplane.transport.http.front_proxy import ADMISSION, PARENT_LENGTH, read_identity
from apiplane.transport.http.responses import respond, respond_with_document
from apiplane.transport.http.server import HttpServer
from apiplane.transport.proxy import NOT_THE_PROXY, Proxy


class _AfterParent(NamedTuple):
    length: int
    service: Service

    async def serve(self, request: Request) -> Reply:
        request.parent, request.body = request.body[: self.length], request.body[self.length :]
        return await self.service.serve(request)


class HttpListener:
    scheme = "https"

    def __init__(self, service: Service, published: Sequence[Published], proxy: Proxy) -> None:
        self._service, self._proxy = service, proxy
        self._documents = Documents(lambda: published)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.verify_mode = ssl.CERT_REQUIRED
        self._tls.load_verify_locations(cadata=proxy.ca_pem.decode())

    def present(self, pair: KeyPair) -> None:
        load_key_pair(self._tls, pair.cert_pem + pair.key_pem)

    def serving(self, reserved: socket.socket) -> AbstractAsyncContextManager[None]:
        return HttpServer(self._handle).serving(reserved, self._tls)

    async def _handle(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        subject = (http.get_extra_info("peercert") or {}).get("subject", ())
        names = (value for part in subject for name, value in part if name == "commonName")
        if not self._proxy.is_among(names):
            raise Unauthorized(NOT_THE_PROXY)
        request.user = read_identity(http.headers)
        work_for(request.user.name)
        request.admission = tuple(http.headers.getall(ADMISSION, ()))
        if (length := http.headers.get(PARENT_LENGTH, "")).isdecimal():
            return await respond(http, request, _AfterParent(int(length[:10]), self._service))
        if request.resource:
            return await respond(http, request, self._service)
        return await respond_with_document(http, request, self._documents)
