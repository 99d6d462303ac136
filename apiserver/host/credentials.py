"""The server's authorities and certificates, kept under `pki/` in the data directory.

There are three authorities so that no certificate can stand in for another: a user cannot pose
as the proxy towards an extension, and an extension cannot pose as the server or as a user.
"""

import base64
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import yaml

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.client import load_kubeconfig
from apiplane.files import locked, private_folder, write_private

PROXY_NAME = "apiplane-proxy"
ADMIN_NAME = "admin"
ADMIN_GROUPS = ("system:masters",)
OWN_NAME = "apiplane.internal"
"""Always in the serving certificate, for clients that reach it by a name that is not."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class StoredPair(pki.KeyPair):
    cert_path: Path
    key_path: Path


@dataclass(frozen=True)
class StoredAuthority(pki.Authority, StoredPair):
    pass


@dataclass(frozen=True)
class Credentials:
    data_dir: Path
    cluster_ca: StoredAuthority
    """Signs the serving certificate and users' client certificates."""
    proxy_ca: StoredAuthority
    """Signs only `proxy_client`."""
    extension_ca: StoredAuthority
    """Signs only the serving certificates of extensions."""
    serving: StoredPair
    proxy_client: StoredPair
    """What the server presents to extensions."""
    account_key_path: Path
    """Signs ServiceAccount tokens."""

    @classmethod
    def load(cls, data_dir: Path, names: Sequence[str]) -> Self:
        """Read what exists, and make what is missing or due. Replicas may call this at once."""
        data_dir = data_dir.absolute()
        folder = data_dir / "pki"
        names = (*_LOOPBACK, OWN_NAME, socket.gethostname(), *names)
        hosts = [_host(name) for name in names if name]
        try:
            with locked(private_folder(folder) / "lock"):
                cluster_ca = _authority(folder, "cluster-ca")
                proxy_ca = _authority(folder, "proxy-ca")
                return cls(
                    data_dir,
                    cluster_ca,
                    proxy_ca,
                    _authority(folder, "extension-ca"),
                    _serving(folder, cluster_ca, hosts),
                    _proxy_client(folder, proxy_ca),
                    _key_file(folder / "service-account.key"),
                )
        except OSError as error:
            raise SetupError(f"cannot keep certificates in {folder}: {error}") from error

    def renewed(self) -> Self:
        """With the certificates now on disk, or new ones if those are due. Raises OSError."""
        folder, hosts = self.serving.cert_path.parent, pki.hosts_of(self.serving.cert_pem)
        with locked(folder / "lock"):
            return replace(
                self,
                serving=_serving(folder, self.cluster_ca, hosts),
                proxy_client=_proxy_client(folder, self.proxy_ca),
            )

    def issue_user(self, name: str, groups: Sequence[str]) -> pki.KeyPair:
        key = pki.new_key()
        return pki.KeyPair(self.cluster_ca.sign_client(pki.public_key(key), name, groups), key)

    def kubeconfig(
        self, url: str, name: str, groups: Sequence[str], server_name: str = ""
    ) -> bytes:
        """A kubeconfig that refers to no other file, with a new certificate for this user."""
        pair = self.issue_user(name, groups)
        cluster = {"server": url, "certificate-authority-data": _embed(self.cluster_ca.cert_pem)}
        if server_name:
            cluster["tls-server-name"] = server_name
        user = {
            "client-certificate-data": _embed(pair.cert_pem),
            "client-key-data": _embed(pair.key_pem),
        }
        entry = _entry_name(name)
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": entry,
            "contexts": [{"name": entry, "context": {"cluster": "apiplane", "user": entry}}],
            "clusters": [{"name": "apiplane", "cluster": cluster}],
            "users": [{"name": entry, "user": user}],
        }
        return yaml.safe_dump(document, sort_keys=False).encode()

    @property
    def admin_kubeconfig(self) -> Path:
        return self.data_dir / "admin.kubeconfig"

    def admin_certificate(self) -> bytes | None:
        """The one in `admin_kubeconfig`, unless its user has removed or replaced that."""
        try:
            cert = load_kubeconfig(self.admin_kubeconfig, _entry_name(ADMIN_NAME)).certificate_pem()
            return cert if self.cluster_ca.has_signed(cert) else None
        except (SetupError, ValueError):
            return None

    def write_admin_kubeconfig(self, url: str, server_name: str = "") -> Path:
        path = self.admin_kubeconfig
        try:
            write_private(path, self.kubeconfig(url, ADMIN_NAME, ADMIN_GROUPS, server_name))
        except OSError as error:
            raise SetupError(f"cannot write {path}: {error.strerror}") from error
        return path


def _entry_name(user: str) -> str:
    """Entries are matched by name when kubeconfigs are merged, so "admin" alone would clash."""
    return f"{user}@apiplane"


def _key_file(path: Path) -> Path:
    if not path.exists():
        write_private(path, pki.new_key())
    return path


def _embed(pem: bytes) -> str:
    return base64.b64encode(pem).decode()


def _host(name: str) -> str:
    try:
        return pki.canonical_host(name)
    except ValueError as error:
        raise SetupError(f"{name!r} is neither a host name nor an IP address") from error


def _authority(folder: Path, name: str) -> StoredAuthority:
    def sign(key: bytes, current: bytes | None) -> bytes:
        return current or pki.Authority.create(f"apiplane-{name}", key).cert_pem

    return StoredAuthority(**vars(_keep(folder, name, sign)))


def _serving(folder: Path, authority: pki.Authority, hosts: list[str]) -> StoredPair:
    def sign(key: bytes, current: bytes | None) -> bytes:
        # Replicas share the file, so names that another one asked for stay.
        covered = pki.hosts_of(current) if current else []
        if current and _is_good(current, authority) and set(hosts) <= set(covered):
            return current
        return authority.sign_server(pki.public_key(key), "apiplane", [*covered, *hosts])

    return _keep(folder, "serving", sign)


def _proxy_client(folder: Path, authority: pki.Authority) -> StoredPair:
    def sign(key: bytes, current: bytes | None) -> bytes:
        if current and _is_good(current, authority):
            return current
        return authority.sign_client(pki.public_key(key), PROXY_NAME)

    return _keep(folder, "proxy-client", sign)


def _is_good(cert: bytes, authority: pki.Authority) -> bool:
    return authority.has_signed(cert) and datetime.now(UTC) < pki.renewal_time(cert)


def _keep(folder: Path, name: str, sign: Callable[[bytes, bytes | None], bytes]) -> StoredPair:
    """Store the certificate that `sign` gives for the key and the current certificate.

    A key never changes, so a replica that reads both files during a renewal gets a matching pair.
    """
    cert_path, key_path = folder / f"{name}.crt", folder / f"{name}.key"
    current = cert_path.read_bytes() if cert_path.exists() else None
    key = (_key_file(key_path) if current is None else key_path).read_bytes()
    try:
        if current is not None and not pki.certifies(current, key):
            raise ValueError("the certificate is for another key")
        cert = sign(key, current)
    except ValueError as error:
        raise SetupError(
            f"{cert_path} and {key_path.name} are not a usable pair: "
            "restore them, or remove both to get new ones"
        ) from error
    if cert != current:
        write_private(cert_path, cert)
    return StoredPair(cert, key, cert_path, key_path)
