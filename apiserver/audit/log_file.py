"""Appends lines to a private file, and rotates it."""

import glob
import logging
import os
import stat
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from apiplane.api.errors import SetupError

log = logging.getLogger(__name__)

STANDARD_OUTPUT = Path("-")
_STAMP = "%Y-%m-%dT%H-%M-%S.%f"
_STAMP_PATTERN = "????-??-??T??-??-??.*"


@dataclass(frozen=True)
class Rotation:
    """0 is no limit."""

    max_bytes: int = 100 * 1024 * 1024
    max_backups: int = 0
    max_days: int = 0


class LogFile:
    """A line is with the operating system when `append` returns, so a crash of ours loses none."""

    def __init__(self, path: Path, rotation: Rotation) -> None:
        self._path, self._rotation = path, rotation
        try:
            self._descriptor = self._open()
            self._prune()
        except OSError as error:
            raise SetupError(f"cannot write the audit log {path}: {error.strerror}") from None

    def close(self) -> None:
        os.close(self._descriptor)

    def append(self, line: bytes) -> None:
        """A failure is logged, and does not fail the request."""
        try:
            self._make_room(len(line))
        except OSError as error:
            log.error("cannot rotate the audit log: %s", error)
        try:
            while line:
                line = line[os.write(self._descriptor, line) :]
        except OSError as error:
            log.error("an audit event is lost: %s", error)

    def _open(self) -> int:
        if self._path == STANDARD_OUTPUT:
            self._rotates = False
            return os.dup(sys.stdout.fileno())
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        # A link, such as /dev/stdout, leads to a file that is not ours to rename.
        self._rotates = stat.S_ISREG(self._path.lstat().st_mode)
        if self._rotates:
            os.fchmod(descriptor, 0o600)
        return descriptor

    def _make_room(self, needed: int) -> None:
        if not self._rotates:
            return
        held, limit = os.fstat(self._descriptor), self._rotation.max_bytes
        if held.st_nlink and not (limit and held.st_size and held.st_size + needed > limit):
            return
        # Another replica may have rotated the file, or someone removed it.
        with suppress(FileNotFoundError):
            if os.path.samestat(held, self._path.stat()):
                stamp = datetime.now(UTC).strftime(_STAMP)
                self._path.rename(self._path.with_stem(f"{self._path.stem}-{stamp}"))
        previous, self._descriptor = self._descriptor, self._open()
        os.close(previous)
        self._prune()

    def _prune(self) -> None:
        if not self._rotates:
            return
        path, rotation = self._path, self._rotation
        pattern = f"{glob.escape(path.stem)}-{_STAMP_PATTERN}{glob.escape(path.suffix)}"
        for newer, backup in enumerate(sorted(path.parent.glob(pattern), reverse=True)):
            days = (time.time() - backup.stat().st_mtime) / 86400
            if 0 < rotation.max_backups <= newer or 0 < rotation.max_days < days:
                backup.unlink(missing_ok=True)
