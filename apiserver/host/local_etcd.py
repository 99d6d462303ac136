"""A real etcd under the data directory, for a server that was given no cluster."""

import asyncio
import contextlib
import logging
import os
import platform
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from urllib.parse import quote

from apiplane.api.errors import SetupError
from apiplane.files import locked, locked_when_free, private_folder
from apiplane.tether import Tethered
from apiserver.host import programs

logger = logging.getLogger(__name__)

# etcd wants a host and a port even here. It makes sockets of these names in its working directory.
_CLIENT, _PEER = "client:0", "peer:0"
_FLAGS = {
    "name": "local",
    "data-dir": "data",
    "listen-client-urls": f"unix://{_CLIENT}",
    "advertise-client-urls": f"unix://{_CLIENT}",
    "listen-peer-urls": f"unix://{_PEER}",
    "initial-advertise-peer-urls": f"unix://{_PEER}",
    "initial-cluster": f"local=unix://{_PEER}",
    # A lone member has nobody to wait for, but serves only after one election timeout.
    "heartbeat-interval": 10,
    "election-timeout": 50,
    "quota-backend-bytes": 8 << 30,
    # etcd keeps this many log entries in memory, and a grouped write makes a large entry.
    "snapshot-count": 10_000,
    "enable-grpc-gateway": "false",
    "logger": "zap",
    "log-level": "error",
}
_MAX_SOCKET_PATH = 103  # macOS; Linux takes 107
_START_SECONDS = 300  # a large database is indexed before it is served
_STOP_SECONDS = 5
_MAX_RESTART_PAUSE = 5


@contextlib.asynccontextmanager
async def local_etcd(data_dir: Path, *, join: bool = False) -> AsyncIterator[str]:
    """Run etcd, restarting it if it dies, and yield its gRPC target once it serves.

    With `join`, the etcd of a server that is running will do.
    """
    folder = data_dir.absolute() / "etcd"
    async with contextlib.AsyncExitStack() as stack:
        try:
            socket = stack.enter_context(_short_path(private_folder(folder))) / _CLIENT
            target = f"unix:{quote(os.fsencode(socket))}"
            stack.enter_context(locked(folder / "server.lock", wait=False))
        except BlockingIOError:
            if join:
                yield target
                return
            raise SetupError(
                f"another server is using {data_dir}: stop it, choose another --data-dir, "
                "or run both as replicas with --etcd-servers"
            ) from None
        except OSError as error:
            raise SetupError(f"cannot keep etcd's data in {folder}: {error}") from error
        program = await programs.find_or_install(programs.ETCD)
        # etcd inherits this second lock, so we wait here for the etcd of a killed server to go.
        lock = await stack.enter_async_context(locked_when_free(folder / "etcd.lock"))
        member = _Member(program, folder, socket, lock)
        stack.push_async_callback(member.stop)
        await member.start()
        supervisor = asyncio.create_task(member.supervise(), name="local etcd")
        try:
            yield target
        finally:
            supervisor.cancel()
            await asyncio.wait([supervisor])


@contextlib.contextmanager
def _short_path(folder: Path) -> Iterator[Path]:
    """A way to `folder` that leaves room for a socket's name."""
    if len(os.fsencode(folder / _CLIENT)) <= _MAX_SOCKET_PATH:
        yield folder
        return
    # TMPDIR may be as long as the folder itself.
    with tempfile.TemporaryDirectory(prefix="apiplane-", dir="/tmp") as parent:
        link = Path(parent, "etcd")
        link.symlink_to(folder)
        yield link


def has_local_etcd(data_dir: Path) -> bool:
    return (data_dir / "etcd" / "data").is_dir()


def etcd_environment() -> dict[str, str]:
    """Ours without etcd's settings, which could open a port or clash with the flags."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ETCD_")}
    if platform.machine() in ("aarch64", "arm64"):
        environment["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # or etcd 3.4 refuses to start
    return environment


class _Member:
    def __init__(self, program: Path, folder: Path, socket: Path, lock: int) -> None:
        self._command = [str(program), *(f"--{flag}={value}" for flag, value in _FLAGS.items())]
        self._folder, self._socket, self._lock = folder, socket, lock
        self._log = folder / "etcd.log"
        self._process: Tethered | None = None

    async def start(self) -> None:
        try:
            for name in (_CLIENT, _PEER):  # etcd will not bind over what a killed one left
                (self._folder / name).unlink(missing_ok=True)
            if self._log.exists():
                self._log.replace(self._folder / "etcd.previous.log")
            self._process = process = Tethered(
                self._command,
                self._log,
                cwd=self._folder,
                env=etcd_environment(),
                pass_fds=[self._lock],
            )
            async with asyncio.timeout(_START_SECONDS):
                while not await self._serves():
                    if (status := process.poll()) is not None:
                        raise SetupError(f"etcd exited with status {status}: see {self._log}")
                    await asyncio.sleep(0.005)
        except TimeoutError:
            raise SetupError(f"etcd did not start in {_START_SECONDS} s: see {self._log}") from None
        except OSError as error:
            raise SetupError(f"cannot start etcd: {error}") from error

    async def stop(self) -> None:
        if self._process:
            await asyncio.to_thread(self._process.stop, _STOP_SECONDS)

    async def supervise(self) -> None:
        pause = 0.1
        while True:
            assert self._process is not None
            while (status := self._process.poll()) is None:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            logger.error("etcd exited with status %d; restarting it", status)
            await self.stop()
            try:
                await self.start()
                pause = 0.1
            except SetupError as error:
                logger.error("%s", error)
                await self.stop()
                await asyncio.sleep(pause := min(pause * 2, _MAX_RESTART_PAUSE))

    async def _serves(self) -> bool:
        """/health would not do: it fails on a full etcd, which must start in order to be freed."""
        try:
            reader, writer = await asyncio.open_unix_connection(str(self._socket))
            with contextlib.closing(writer):
                writer.write(b"GET /version HTTP/1.0\r\n\r\n")
                return b" 200 " in await reader.readline()
        except OSError:
            return False
