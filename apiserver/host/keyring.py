"""The keys that encrypt Secrets in etcd.

The file has one key a line, in base64. The last one encrypts, and all of them decrypt. A value
names its key by a digest, and is bound to its place in etcd so that it cannot be moved.
"""

import base64
import hashlib
import logging
import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from apiplane.api.errors import ApiError, SetupError
from apiplane.files import locked, write_private
from apiplane.storage.etcd.layout import resource_path

log = logging.getLogger(__name__)

KEY_FILE = "encryption-keys"
_SECRETS = resource_path("", "secrets")
_SCHEME = b"aesgcm:"
_LABEL_LENGTH = len(_SCHEME) + 16 + 1
_NONCE_LENGTH = 12
_KEY_BYTES = 32


def _label(key: bytes) -> bytes:
    return b"%b%b:" % (_SCHEME, hashlib.sha256(key).hexdigest()[:16].encode())


class Keyring:
    """Follows the file, which replicas share."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "pki" / KEY_FILE
        self._ciphers: dict[bytes, AESGCM] = {}
        self._newest = b""
        self._read_at: tuple[int, int] | None = None
        self._wanted: set[bytes] = set()
        """The labels of all values seen."""
        self._refresh()

    def prepare(self) -> None:
        """Call once all that is stored has been read. Makes the first key if none is needed yet."""
        self.require_keys()
        self.add_key(only_if_first=True)

    def require_keys(self) -> None:
        """For all the values seen so far."""
        if self._wanted - self._ciphers.keys():
            state = "does not hold their key" if self.path.exists() else "is missing"
            raise SetupError(
                f"etcd has encrypted Secrets, but {self.path} {state}; restore that file"
            )

    def add_key(self, *, only_if_first: bool = False) -> None:
        with locked(self.path.with_name("lock")):
            self._refresh()
            if not (only_if_first and self._ciphers):
                known = self.path.read_bytes().rstrip() + b"\n" if self._ciphers else b""
                write_private(self.path, known + base64.b64encode(os.urandom(_KEY_BYTES)) + b"\n")
                self._refresh()

    def label_for(self, resource: str) -> bytes | None:
        if resource != _SECRETS:
            return None
        self._follow_file()
        return self._newest

    def seal(self, label: bytes, etcd_key: bytes, document: bytes) -> bytes:
        if self._wanted - self._ciphers.keys():
            # Going on would leave Secrets that no one replica can read all of.
            raise ApiError(f"another replica encrypts Secrets with a key that {self.path} lacks")
        nonce = os.urandom(_NONCE_LENGTH)
        return label + nonce + self._ciphers[label].encrypt(nonce, document, etcd_key)

    def unseal(self, etcd_key: bytes, sealed: bytes) -> tuple[bytes, bytes | None]:
        label, rest = sealed[:_LABEL_LENGTH], sealed[_LABEL_LENGTH:]
        if not label.startswith(_SCHEME):
            return label, None
        self._wanted.add(label)
        if label not in self._ciphers:
            self._follow_file()
        try:
            cipher = self._ciphers[label]
            return label, cipher.decrypt(rest[:_NONCE_LENGTH], rest[_NONCE_LENGTH:], etcd_key)
        except (KeyError, InvalidTag, ValueError):
            return label, None

    def _follow_file(self) -> None:
        try:
            self._refresh()
        except SetupError as error:
            log.error("%s", error)

    def _refresh(self) -> None:
        """Keys that were read once stay, whatever becomes of the file."""
        try:
            status = self.path.stat()
            if self._read_at == (read_at := (status.st_ino, status.st_mtime_ns)):
                return
            self._read_at = read_at
            lines = self.path.read_text("utf-8-sig").split()
            keys = [base64.b64decode(line, validate=True) for line in lines]
            if not keys or any(len(key) != _KEY_BYTES for key in keys):
                raise ValueError(f"each line must be {_KEY_BYTES} bytes in base64")
        except FileNotFoundError:
            return
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot use the keys in {self.path}: {error}") from None
        self._ciphers |= {_label(key): AESGCM(key) for key in keys}
        self._newest = _label(keys[-1])
