"""The server's authorities and certificates, kept under `pki/` in the data directory.

There are three authorities so that no certificate can stand in for another: a user cannot pose
as the proxy towards an extension, and an extension cannot pose as the server or as a user.
"""

import base64
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import yaml

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.client import load_kubeconfig
from apiplane.files import locked, private_folder, write_private
from apiserver.host.key_pairs import (
    StoredAuthority,
    StoredPair,
    keep_authority,
    keep_client,
    keep_key,
    keep_serving,
)

PROXY_NAME = "apiplane-proxy"
ADMIN_NAME = "admin"
ADMIN_GROUPS = ("system:masters",)
OWN_NAME = "apiplane.internal"
"""Always in the serving certificate, for clients that reach it by a name that is not."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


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
                cluster_ca = keep_authority(folder, "cluster-ca")
                proxy_ca = keep_authority(folder, "proxy-ca")
                return cls(
                    data_dir,
                    cluster_ca,
                    proxy_ca,
                    keep_authority(folder, "extension-ca"),
                    keep_serving(folder, "serving", cluster_ca, "apiplane", hosts),
                    keep_client(folder, "proxy-client", proxy_ca, PROXY_NAME),
                    keep_key(folder / "service-account.key"),
                )
        except OSError as error:
            raise SetupError(f"cannot keep certificates in {folder}: {error}") from error

    def renewed(self) -> Self:
        """With the certificates now on disk, or new ones if those are due. Raises OSError."""
        folder, hosts = self.serving.cert_path.parent, pki.hosts_of(self.serving.cert_pem)
        with locked(folder / "lock"):
            return replace(
                self,
                serving=keep_serving(folder, "serving", self.cluster_ca, "apiplane", hosts),
                proxy_client=keep_client(folder, "proxy-client", self.proxy_ca, PROXY_NAME),
            )

    def issue_user(self, name: str, groups: Sequence[str]) -> pki.KeyPair:
        key = pki.new_key()
        return pki.KeyPair(self.cluster_ca.sign_client(pki.public_key(key), name, groups), key)

    def kubeconfig(
        self, url: str, name: str, groups: Sequence[str], server_name: str = ""
    ) -> bytes:
        """A kubeconfig that refers to no other file, with a new certificate for this user."""
        pair = self.issue_user(name, groups)
        cluster = {"server": url, "certificate-authority-data": embed(self.cluster_ca.cert_pem)}
        if server_name:
            cluster["tls-server-name"] = server_name
        user = {
            "client-certificate-data": embed(pair.cert_pem),
            "client-key-data": embed(pair.key_pem),
        }
        return kubeconfig_document(name, cluster, user)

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


def kubeconfig_document(name: str, cluster: dict[str, str], user: dict[str, str]) -> bytes:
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


def _entry_name(user: str) -> str:
    """Entries are matched by name when kubeconfigs are merged, so "admin" alone would clash."""
    return f"{user}@apiplane"


def embed(pem: bytes) -> str:
    return base64.b64encode(pem).decode()


def _host(name: str) -> str:
    try:
        return pki.canonical_host(name)
    except ValueError as error:
        raise SetupError(f"{name!r} is neither a host name nor an IP address") from error
