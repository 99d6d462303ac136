"""Files that users name, that hold secrets, or that several processes share."""

import asyncio
import contextlib
import fcntl
import os
import ssl
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import IO

from apiplane.api.errors import SetupError


def read_file(path: Path | str) -> bytes:
    """A file that the user named."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from error


def private_folder(path: Path) -> Path:
    """Make a folder that only this user may enter. A parent that exists keeps its mode."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.mkdir(0o700, exist_ok=True)
    path.chmod(0o700)
    return path


def write_private(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Replace a file with mode 0600. Readers, and a crash, leave the old content or the new."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def load_key_pair(context: ssl.SSLContext, pem: bytes) -> None:
    """ssl reads keys only from files. This one has mode 0600, and is gone on return."""
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(pem)
        context.load_cert_chain(file.name, password="")


def trust_authorities(context: ssl.SSLContext, path: Path) -> None:
    """Trust the certificates in a file that the user named, whether or not they are roots."""
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=read_file(path).decode("ascii", "ignore"))
    except (ssl.SSLError, ValueError):
        raise SetupError(f"{path} does not hold certificates in PEM") from None


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[int]:
    """Hold a lock file. Without `wait`, raise BlockingIOError if another holds it.

    The lock lasts until every copy of the yielded descriptor is closed, so a child that inherits
    it keeps it, and a killed process loses it.
    """
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.asynccontextmanager
async def locked_when_free(path: Path) -> AsyncIterator[int]:
    """`locked`, with a wait that can be cancelled and that leaves the event loop running."""
    with contextlib.ExitStack() as stack:
        while True:
            try:
                descriptor = stack.enter_context(locked(path, wait=False))
                break
            except BlockingIOError:
                await asyncio.sleep(0.02)
        yield descriptor
