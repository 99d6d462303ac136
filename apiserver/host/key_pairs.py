"""Key pairs on disk, as NAME.crt and NAME.key. Each `keep_` makes what is missing or due."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.files import write_private

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredPair(pki.KeyPair):
    cert_path: Path
    key_path: Path


@dataclass(frozen=True)
class StoredAuthority(pki.Authority, StoredPair):
    pass


def keep_key(path: Path) -> Path:
    if not path.exists():
        write_private(path, pki.new_key())
    return path


def keep_authority(folder: Path, name: str) -> StoredAuthority:
    """A renewed one has the same name and key, so all that it signed stays good."""

    def sign(key: bytes, current: bytes | None) -> bytes:
        if current and not _is_due(current):
            return current
        fresh = pki.Authority.create(f"apiplane-{name}", key)
        if current is None:
            return fresh.cert_pem
        if not fresh.has_signed(current):
            log.warning("%s.crt in %s is your own, and is due for renewal", name, folder)
            return current
        log.warning("renewed %s.crt in %s: restart whatever has read it", name, folder)
        return fresh.cert_pem

    return StoredAuthority(**vars(_keep(folder, name, sign)))


def keep_serving(
    folder: Path, name: str, authority: pki.Authority, subject: str, hosts: Sequence[str]
) -> StoredPair:
    def sign(key: bytes, current: bytes | None) -> bytes:
        # Replicas share the file, so names that another one asked for stay.
        covered = pki.hosts_of(current) if current else []
        if current and _is_good(current, authority) and set(hosts) <= set(covered):
            return current
        return authority.sign_server(pki.public_key(key), subject, [*covered, *hosts])

    return _keep(folder, name, sign)


def keep_client(
    folder: Path,
    name: str,
    authority: pki.Authority,
    user: str,
    lifetime: timedelta = pki.LIFETIME,
) -> StoredPair:
    def sign(key: bytes, current: bytes | None) -> bytes:
        if current and _is_good(current, authority):
            return current
        return authority.sign_client(pki.public_key(key), user, lifetime=lifetime)

    return _keep(folder, name, sign)


def _is_due(cert: bytes) -> bool:
    return pki.renewal_time(cert) <= datetime.now(UTC)


def _is_good(cert: bytes, authority: pki.Authority) -> bool:
    return authority.has_signed(cert) and not _is_due(cert)


def _keep(folder: Path, name: str, sign: Callable[[bytes, bytes | None], bytes]) -> StoredPair:
    """Store the certificate that `sign` gives for the key and the current certificate.

    A key never changes, so a replica that reads both files during a renewal gets a matching pair.
    """
    cert_path, key_path = folder / f"{name}.crt", folder / f"{name}.key"
    current = cert_path.read_bytes() if cert_path.exists() else None
    key = (keep_key(key_path) if current is None else key_path).read_bytes()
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
