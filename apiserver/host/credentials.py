"""The server's authorities and certificates, kept under `pki/` in the data directory.

There are three authorities so that no certificate can stand in for another: a user cannot pose
as the proxy towards an extension, and an extension cannot pose as the server or as a user.
"""

import base64
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import yaml

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.files import locked, private_folder, write_private

PROXY_NAME = "apiplane-proxy"
ADMIN_NAME = "admin"
ADMIN_GROUPS = ("system:masters",)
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

    @classmethod
    def load(cls, data_dir: Path, names: Sequence[str]) -> Self:
        """Read what exists, and make what is missing or due. Replicas may call this at once."""
        data_dir = data_dir.absolute()
        folder = data_dir / "pki"
        hosts = [_host(name) for name in (*_LOOPBACK, socket.gethostname(), *names) if name]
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
                )
        except OSError as error:
            raise SetupError(f"cannot keep certificates in {folder}: {error}") from error

    def issue_user(self, name: str, groups: Sequence[str]) -> pki.KeyPair:
        key = pki.new_key()
        return pki.KeyPair(self.cluster_ca.sign_client(pki.public_key(key), name, groups), key)

    def kubeconfig(self, url: str, name: str, groups: Sequence[str]) -> bytes:
        """A kubeconfig that refers to no other file, with a new certificate for this user."""
        pair = self.issue_user(name, groups)
        cluster = {"server": url, "certificate-authority-data": _embed(self.cluster_ca.cert_pem)}
        user = {
            "client-certificate-data": _embed(pair.cert_pem),
            "client-key-data": _embed(pair.key_pem),
        }
        # Entries are matched by name when kubeconfigs are merged, so "admin" alone would clash.
        entry = f"{name}@apiplane"
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": entry,
            "contexts": [{"name": entry, "context": {"cluster": "apiplane", "user": entry}}],
            "clusters": [{"name": "apiplane", "cluster": cluster}],
            "users": [{"name": entry, "user": user}],
        }
        return yaml.safe_dump(document, sort_keys=False).encode()

    def write_admin_kubeconfig(self, url: str) -> Path:
        path = self.data_dir / "admin.kubeconfig"
        try:
            write_private(path, self.kubeconfig(url, ADMIN_NAME, ADMIN_GROUPS))
        except OSError as error:
            raise SetupError(f"cannot write {path}: {error.strerror}") from error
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
    if current is None and not key_path.exists():
        write_private(key_path, pki.new_key())
    key = key_path.read_bytes()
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
