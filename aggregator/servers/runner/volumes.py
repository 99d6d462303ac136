"""A Pod's volumes, as folders on the host.

The runner never looks into a folder that containers can write to. It writes only projections, which
they always get read-only.
"""

import asyncio
import os
import posixpath
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aggregator.servers.runner.environment import expand
from aggregator.servers.runner.sandbox.containers import OWNER, Mount
from aggregator.servers.runner.sources import ConfigError, Sources
from apiplane import ApiError, Json

ACCOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_ACCOUNT, _SHARED_MEMORY = ".account", ".shm"
"""No volume of a Pod's can have such a name."""
_MODE = 0o644


class File(NamedTuple):
    data: bytes
    mode: int = _MODE


class Volumes:
    def __init__(self, folder: Path, sources: Sources) -> None:
        self._folder, self._sources = folder, sources
        self._declared = {each["name"]: each for each in sources.pod["spec"].get("volumes", ())}
        self._declared[_SHARED_MEMORY] = {"emptyDir": {}}
        self._written: dict[str, dict[str, File]] = {}
        self._lock = asyncio.Lock()

    async def mounts(
        self, container: Json, variables: Mapping[str, str], with_account: bool
    ) -> list[Mount]:
        """Brings the container's volumes up to date. Of two mounts at a path, the Pod's stays."""
        entries = [{"name": _SHARED_MEMORY, "mountPath": "/dev/shm"}]
        if with_account:
            entries.append({"name": _ACCOUNT, "mountPath": ACCOUNT_PATH})
        wanted: dict[str, Json] = {
            posixpath.normpath("/" + entry["mountPath"].lstrip("/")): entry
            for entry in (*entries, *container.get("volumeMounts", ()))
        }
        if "/" in wanted:
            raise ConfigError("a volume cannot be mounted at /")
        mounts = []
        for target, entry in wanted.items():
            name = entry["name"]
            writable = "emptyDir" in self._declared.get(name, ())
            if writable:
                _make_folder(self._folder / name, 0o777)
            else:
                await self._project(name)
            part = entry.get("subPath") or expand(entry.get("subPathExpr", ""), variables)
            read_only = entry.get("readOnly", False) or not writable
            mounts.append(Mount(self._folder / name, target, read_only, part))
        return mounts

    async def refresh(self) -> None:
        """A volume whose source cannot be read stays as it is."""
        for name in list(self._written):
            with suppress(ConfigError, ApiError, OSError):
                await self._project(name)

    async def remove(self) -> None:
        await remove(self._folder)

    async def _project(self, name: str) -> None:
        """Each file changes at once, but not all of them together."""
        folder = self._folder / name
        async with self._lock:
            files = await self._files(name)
            if name not in self._written:
                await remove(folder)
                _make_folder(folder, 0o755)
            written = self._written.setdefault(name, {})
            for path in written.keys() - files.keys():
                (folder / path).unlink(missing_ok=True)
                del written[path]
            for path, file in files.items():
                if written.get(path) != file:
                    self._write(folder, path, file)
                    written[path] = file

    def _write(self, folder: Path, path: str, file: File) -> None:
        if path.startswith("/") or ".." in path.split("/"):
            raise ConfigError(f"the path {path!r} leads out of its volume")
        for parent in reversed(Path(path).parents):
            _make_folder(folder / parent, 0o755)
        descriptor, draft = tempfile.mkstemp(dir=self._folder, prefix=".draft")
        try:
            with open(descriptor, "wb") as stream:
                stream.write(file.data)
                os.fchown(descriptor, *OWNER)
                os.fchmod(descriptor, file.mode & 0o777)
            os.replace(draft, folder / path)
        finally:
            Path(draft).unlink(missing_ok=True)

    async def _files(self, name: str) -> dict[str, File]:
        sources = self._sources
        if name == _ACCOUNT:
            return {
                "token": File((await sources.token({})).encode()),
                "ca.crt": File(sources.client.config.authority_pem()),
                "namespace": File(sources.pod["metadata"]["namespace"].encode()),
            }
        ((kind, volume),) = (pair for pair in self._declared[name].items() if pair[0] != "name")
        files: dict[str, File] = {}
        for source in volume.get("sources") or () if kind == "projected" else [{kind: volume}]:
            for inner, settings in source.items():
                files |= await self._source(inner, settings, volume.get("defaultMode", _MODE))
        return files

    async def _source(self, kind: str, source: Json, mode: int) -> dict[str, File]:
        sources, items = self._sources, source.get("items", ())
        if kind == "serviceAccountToken":
            return {source["path"]: File((await sources.token(source)).encode(), mode)}
        if kind == "downwardAPI":
            return {
                item["path"]: File(sources.own_value(item).encode(), item.get("mode", mode))
                for item in items
            }
        name, optional = source.get("secretName") or source["name"], source.get("optional", False)
        data = await sources.data(kind, name, optional, binary=True)
        files = {}
        for item in items or [{"key": key, "path": key} for key in data]:
            if item["key"] in data:
                files[item["path"]] = File(data[item["key"]], item.get("mode", mode))
            elif not optional:
                raise ConfigError(f'there is no key {item["key"]} in {kind.lower()} "{name}"')
        return files


def _make_folder(path: Path, mode: int) -> None:
    if not path.exists():
        path.mkdir(parents=True)
        os.chown(path, *OWNER)
        path.chmod(mode)


async def remove(folder: Path) -> None:
    """Whatever containers left in it: closed folders, and trees too deep for shutil."""
    if folder.exists():
        script = 'chmod -R u+rwX -- "$1"; rm -rf -- "$1"'
        await asyncio.to_thread(subprocess.call, ["/bin/sh", "-c", script, "remove", str(folder)])
