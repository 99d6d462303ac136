"""Keeps the server's TLS current: renews our certificates, and follows the user's files."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from yarl import URL

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.files import load_key_pair, read_file, trust_authorities
from apiserver.host.credentials import OWN_NAME, Credentials
from apiserver.host.endpoint import Endpoint

log = logging.getLogger(__name__)

_CHECK_EVERY = 1.0


@dataclass(frozen=True)
class TlsSettings:
    names: Sequence[str] = ()
    """More names and addresses for the certificate that the server makes."""
    external_url: str = ""
    cert_file: Path | None = None
    key_file: Path | None = None
    client_ca_file: Path | None = None

    @property
    def hosts(self) -> list[str]:
        return [*self.names, URL(self.external_url).host or ""]

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.cert_file, self.key_file, self.client_ca_file) if path]


class _Current(ssl.SSLContext):
    """Hands each new connection to the newest context. Open connections keep theirs.

    Loading files into a context in use would not do: a failure leaves it half changed, and
    neither its authorities nor its resumable sessions can be withdrawn.
    """

    newest: ssl.SSLContext

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return self.newest.wrap_bio(*arguments, **options)


class ServingTls:
    def __init__(self, settings: TlsSettings, credentials: Credentials, url: str) -> None:
        """`url` reaches the server from this machine."""
        self.external_url = settings.external_url or url
        self.context = _Current(ssl.PROTOCOL_TLS_SERVER)
        self._settings, self._credentials, self._url = settings, credentials, url
        self._server_name = OWN_NAME if settings.cert_file else ""
        self._seen = self._stamps()
        self._due = datetime.now(UTC)
        self._failure = ""
        self.context.newest = self._build()

    def announce(self) -> Path:
        """Tell the data directory's other users how to reach the server. Gives the kubeconfig."""
        Endpoint(self.external_url, self._server_name).record(self._credentials.data_dir)
        return self._write_kubeconfig()

    async def run(self, present: Callable[[pki.KeyPair], None]) -> None:
        """`present` gets each new certificate for calling extensions."""
        while True:
            await asyncio.sleep(_CHECK_EVERY)
            if (stamps := self._stamps()) == self._seen and datetime.now(UTC) < self._due:
                continue
            proxy = self._credentials.proxy_client
            # Another replica may be holding the lock on these files.
            failures = await asyncio.to_thread(lambda: [*map(_try, (self._renew, self._reload))])
            if self._credentials.proxy_client != proxy:
                present(self._credentials.proxy_client)
            if (failure := "; ".join(filter(None, failures))) and failure != self._failure:
                log.warning("keeping the present certificates: %s", failure)
            self._failure = failure
            if not failure:
                self._seen = stamps

    def _stamps(self) -> list[tuple[int, int, int] | None]:
        own = self._credentials
        paths = (own.serving.cert_path, own.proxy_client.cert_path, own.admin_kubeconfig)
        return [_stamp(path) for path in (*paths, *self._settings.files)]

    def _renew(self) -> None:
        own = self._credentials = self._credentials.renewed()
        if (admin := own.admin_certificate()) and pki.renewal_time(admin) <= datetime.now(UTC):
            self._write_kubeconfig()
            admin = own.admin_certificate()
        certificates = (own.serving.cert_pem, own.proxy_client.cert_pem, admin)
        self._due = min(map(pki.renewal_time, filter(None, certificates)))

    def _write_kubeconfig(self) -> Path:
        return self._credentials.write_admin_kubeconfig(self._url, self._server_name)

    def _reload(self) -> None:
        self.context.newest = self._build()

    def _build(self) -> ssl.SSLContext:
        settings, serving = self._settings, self._credentials.serving
        own = self._verifying_clients()
        load_key_pair(own, serving.cert_pem + serving.key_pem)
        if not (settings.cert_file and settings.key_file):
            return own
        theirs = self._verifying_clients()
        try:
            chain = b"".join(pki.split_chain(read_file(settings.cert_file)))
            load_key_pair(theirs, chain + read_file(settings.key_file))
        except (ValueError, ssl.SSLError):
            raise SetupError(
                f"{settings.cert_file} and {settings.key_file} are not a certificate "
                "and its unencrypted key, in PEM"
            ) from None

        def choose(connection: Any, name: str | None, _: object) -> None:
            # Our kubeconfigs ask for this name, and so work whoever signed the user's certificate.
            if name == OWN_NAME:
                connection.context = own

        theirs.sni_callback = choose
        return theirs

    def _verifying_clients(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_OPTIONAL
        context.load_verify_locations(cadata=self._credentials.cluster_ca.cert_pem.decode())
        if self._settings.client_ca_file:
            trust_authorities(context, self._settings.client_ca_file)
        return context


def _try(step: Callable[[], None]) -> str:
    try:
        step()
    except (SetupError, OSError) as error:
        return str(error)
    return ""


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
