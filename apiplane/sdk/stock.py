"""An extension behind a stock kube-apiserver, which issues no certificate and admits nothing."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from apiplane import pki
from apiplane.api import names
from apiplane.api.errors import ApiError, Forbidden, SetupError, Subject
from apiplane.api.replies import Reply, Service
from apiplane.api.request import Request
from apiplane.api.tasks import background
from apiplane.client import ApiResource, Client, Collection
from apiplane.files import load_key_pair, read_file, write_private
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.namespaces import terminating
from apiplane.sdk.registration import find_proxy
from apiplane.transport.proxy import Proxy

log = logging.getLogger(__name__)

_NAMESPACES = ApiResource("v1", "Namespace", "namespaces", namespaced=False)
_REVIEWS = ApiResource(
    "authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", namespaced=False
)
_FILES = ("ca.crt", "tls.key", "tls.crt")
_CHECK_EVERY = 30.0


@dataclass(frozen=True)
class Placement:
    """The Service through which kube-apiserver calls, and the certificate for its name."""

    namespace: str
    name: str
    cert_dir: Path
    """Holds tls.crt, tls.key and ca.crt, as a mounted Secret of cert-manager's does."""

    @classmethod
    def parse(cls, service: str, cert_dir: Path) -> "Placement":
        namespace, _, name = service.partition("/")
        if names.dns_label(namespace) or names.dns_1035_label(name):
            raise SetupError(f"--service takes NAMESPACE/NAME, which {service!r} is not")
        return cls(namespace, name, cert_dir)

    @property
    def host(self) -> str:
        return f"{self.name}.{self.namespace}.svc"

    def authority_pem(self) -> bytes:
        """Makes the three files first, if there is none of them."""
        if not any((self.cert_dir / name).exists() for name in _FILES):
            # The authority's key is thrown away, so it vouches for this one server for good.
            authority, key = pki.Authority.create(self.host, pki.new_key()), pki.new_key()
            lifetime = pki.AUTHORITY_LIFETIME
            cert = authority.sign_server(pki.public_key(key), self.name, [self.host], lifetime)
            try:
                self.cert_dir.mkdir(0o700, parents=True, exist_ok=True)
                for name, data in zip(_FILES, (authority.cert_pem, key, cert), strict=True):
                    write_private(self.cert_dir / name, data)
            except OSError as error:
                raise SetupError(f"cannot write to {self.cert_dir}: {error.strerror}") from None
        return read_file(self.cert_dir / "ca.crt")

    def key_pair(self) -> pki.KeyPair:
        cert_file = self.cert_dir / "tls.crt"
        if not cert_file.exists():
            raise SetupError(f"there is no {cert_file}: the action `manifests` makes one")
        pair = pki.KeyPair(read_file(cert_file), read_file(self.cert_dir / "tls.key"))
        try:
            load_key_pair(
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), pair.cert_pem + b"\n" + pair.key_pem
            )
        except ssl.SSLError:
            raise SetupError(f"{cert_file} and tls.key are no certificate and its key") from None
        if self.host not in pki.hosts_of(pair.cert_pem):
            raise SetupError(f"{cert_file} is not for {self.host}")
        return pki.KeyPair(pair.cert_pem + b"\n", pair.key_pem)

    @asynccontextmanager
    async def presenting(self, present: Callable[[pki.KeyPair], None]) -> AsyncIterator[None]:
        """Presents the files' certificate, now and whenever they are replaced."""

        async def reload() -> None:
            while True:
                await asyncio.sleep(_CHECK_EVERY)
                try:
                    present(self.key_pair())
                except SetupError as error:
                    log.warning("keeping the previous certificate: %s", error)

        present(self.key_pair())
        async with background(reload()):
            yield


async def stop_when_distrusted(client: Client, proxy: Proxy) -> None:
    """Only a restart also ends the connections that a withdrawn authority let in."""
    while True:
        await asyncio.sleep(_CHECK_EVERY)
        try:
            if await find_proxy(client) != proxy:
                raise SetupError("the cluster's front proxy has new credentials: start me again")
        except ApiError as error:
            log.warning("cannot check the front proxy's credentials: %s", error)


class InOpenNamespaces(Admission):
    def __init__(self, client: Client) -> None:
        self._namespaces = Collection(client, _NAMESPACES)

    async def mutate(self, write: Write) -> None:
        request = write.request
        if write.obj is not None and write.old is None and request.namespace:
            namespace = await self._namespaces.get(request.namespace)
            if "deletionTimestamp" in namespace["metadata"]:
                name = write.obj["metadata"].get("name", "")
                raise terminating(request.namespace, Subject(request.group, request.resource, name))


class ExecNeedsCreate:
    """kube-apiserver lets an exec over WebSocket through for anyone who may merely `get` it."""

    def __init__(self, service: Service, client: Client) -> None:
        self._service, self._reviews = service, Collection(client, _REVIEWS)

    async def serve(self, request: Request) -> Reply:
        if request.subresource == "exec":
            user, fields = request.user, ("group", "version", "resource", "namespace", "name")
            asked = {name: getattr(request, name) for name in fields}
            spec = {"user": user.name, "uid": user.uid, "groups": user.groups, "extra": user.extra}
            spec["resourceAttributes"] = asked | {"verb": "create", "subresource": "exec"}
            head = {"apiVersion": _REVIEWS.api_version, "kind": _REVIEWS.kind}
            if not (await self._reviews.create(head | {"spec": spec}))["status"]["allowed"]:
                why = f'User "{user.name}" cannot create resource "{request.resource}/exec"'
                raise Forbidden.of(request.subject, why)
        return await self._service.serve(request)
