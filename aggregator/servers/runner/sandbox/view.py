"""What a container sees of the host's files, as bubblewrap's options."""

import os
import stat
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_FROM_ETC = (
    "alternatives",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "terminfo",
)
SHOWN = (*map(Path, _SYSTEM), *(Path("/etc", name) for name in _FROM_ETC))


class Plan(NamedTuple):
    options: list[str]
    writable: list[str]
    """Mounts to make read-only once the needed paths are there."""


class View:
    def __init__(self, hidden: Iterable[Path], shown: Iterable[Path] = SHOWN) -> None:
        self._shown = [path for path in shown if os.path.lexists(path)]
        self._hidden = {self._widened(path.resolve()) for path in hidden}

    def _widened(self, secret: Path) -> Path:
        """A secret in a folder that is closed to others has secrets for neighbours."""
        for parent in reversed(secret.parents):
            within = any(shown in parent.parents for shown in self._shown)
            if within and os.path.exists(parent) and not parent.stat().st_mode & stat.S_IXOTH:
                return parent
        return secret

    def plan(self, needed: Iterable[str]) -> Plan:
        """The read-only view, in which the `needed` paths that are missing can still be made.

        A folder that has something to hide or to gain is rebuilt from its entries. So the options
        name only what is on the host, and never what a user wrote.
        """
        targets = (Path(os.path.realpath(path)) for path in needed)
        missing = {path for path in targets if not os.path.exists(path)}
        rebuilt = {parent for path in self._hidden for parent in path.parents}
        rebuilt |= {
            parent
            for path in missing
            for parent in takewhile(os.path.exists, reversed(path.parents))
        }
        writable = [str(path) for path in self._shown if path in rebuilt and not path.is_symlink()]
        options = [word for path in writable for word in ("--tmpfs", path)]
        options += (word for path in self._shown for word in self._show(path, rebuilt))
        return Plan(options, writable)

    def _show(self, path: Path, rebuilt: set[Path]) -> Iterator[str]:
        if path in self._hidden:
            return
        if path.is_symlink():
            yield from ("--symlink", os.readlink(path), str(path))
        elif path in rebuilt and path.is_dir():
            yield from ("--dir", str(path))
            for entry in sorted(path.iterdir()):
                yield from self._show(entry, rebuilt)
        else:
            yield from ("--ro-bind-try", str(path), str(path))
