"""The highest version handed out, kept outside etcd so that a rollback of etcd shows."""

import mmap
import os
from pathlib import Path

_SIZE = 8


class HighWaterMark:
    """Replicas may share the file. It is mapped, so a killed process has left its last value."""

    def __init__(self, path: Path | None) -> None:
        if path is None:
            self._memory = mmap.mmap(-1, _SIZE)
            return
        path.touch(0o600)
        os.truncate(path, _SIZE)
        with path.open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), _SIZE)

    @property
    def version(self) -> int:
        return int.from_bytes(self._memory[:], "little")

    def raise_to(self, version: int) -> None:
        if version > self.version:
            self._memory[:] = version.to_bytes(_SIZE, "little")

    def close(self) -> None:
        self._memory.flush()
        self._memory.close()
