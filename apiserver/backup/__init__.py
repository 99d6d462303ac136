"""A deployment's objects and keys, copied to one file and back."""

import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import IO

from apiplane.api.errors import SetupError
from apiplane.api.objects import timestamp
from apiplane.files import locked, private_folder, write_private
from apiplane.storage.etcd.highwater import HighWaterMark
from apiplane.storage.etcd.layout import Layout
from apiplane.storage.etcd.members import Cluster, Member
from apiplane.storage.etcd.transfer import Entry, Export, Import
from apiplane.storage.record import Key
from apiserver.backup import archive
from apiserver.host.deployment import Deployment
from apiserver.host.keyring import KEY_FILE, Keyring

_IDENTITY = "cluster-ca.key"
"""Two data directories with the same one are of the same deployment."""
_LOCK = "lock"


async def back_up(deployment: Deployment, output: IO[bytes]) -> int:
    """Returns the number of objects."""
    folder = deployment.data_dir / "pki"
    if not (folder / _IDENTITY).exists():
        raise SetupError(f"{deployment.data_dir} holds no keys; give the server's --data-dir")
    deployment.require_etcd()
    keyring = Keyring(deployment.data_dir)
    layout = Layout(deployment.etcd.prefix, keyring)
    async with _member(deployment, layout) as member:
        export = await Export.begin(member, layout)
        # Read second: keys are only ever added, so these cover all that the export holds.
        header = archive.Header(
            archive.FORMAT, timestamp(time.time()), export.version, _read_pki(folder)
        )
        return await archive.write(output, header, _decryptable(export, keyring))


async def restore(deployment: Deployment, source: IO[bytes]) -> int:
    """Returns the number of objects. Nothing is touched before the whole file has been checked."""
    folder, layout = deployment.data_dir / "pki", Layout(deployment.etcd.prefix)
    with _seekable(source) as file:
        header, count = archive.check(file)
        identity = folder / _IDENTITY
        if identity.exists() and identity.read_bytes() != header.pki.get(_IDENTITY):
            raise SetupError(
                f"{folder} holds the keys of another deployment; "
                "choose another --data-dir, or move that folder away"
            )
        async with _member(deployment, layout) as member:
            target = Import(member, layout)
            await target.begin()
            _write_pki(folder, header.pki)
            await target.add(archive.entries(file))
            with closing(HighWaterMark(deployment.mark_file)) as mark:
                await target.finish(max(header.version, mark.version))
    return count


@asynccontextmanager
async def _member(deployment: Deployment, layout: Layout) -> AsyncIterator[Member]:
    async with (
        deployment.running_etcd(join=True) as config,
        Cluster.opened(config) as cluster,
        cluster.any_member(layout.head_key) as member,
    ):
        yield member


async def _decryptable(export: Export, keyring: Keyring) -> AsyncIterator[Entry]:
    """Fails if the keys are not those of this etcd, which would otherwise show only at restore."""
    layout = export.layout
    async for entry in export.entries():
        layout.record(Key("", ""), layout.start + entry.key, entry.value, 0, 0)
        keyring.require_keys()
        yield entry


@contextmanager
def _seekable(source: IO[bytes]) -> Iterator[IO[bytes]]:
    if source.seekable():
        yield source
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(source, copy)
        yield copy


def _read_pki(folder: Path) -> dict[str, bytes]:
    """Each file is replaced whole, and a key never changes, so this needs no lock."""
    return {
        path.name: path.read_bytes()
        for path in sorted(folder.iterdir())
        if path.is_file() and path.name != _LOCK and re.match(archive.FILE_NAME, path.name)
    }


def _write_pki(folder: Path, files: Mapping[str, bytes]) -> None:
    with locked(private_folder(folder) / _LOCK):
        for name, content in files.items():
            path = folder / name
            if name == KEY_FILE and path.exists():
                # Keys made since this backup are needed by later ones.
                keys = dict.fromkeys(content.split() + path.read_text("utf-8-sig").encode().split())
                content = b"".join(key + b"\n" for key in keys)
            write_private(path, content)
