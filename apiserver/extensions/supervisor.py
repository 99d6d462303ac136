"""Runs bundled extensions as child processes, for as long as the server runs."""

import asyncio
import logging
import os
import secrets
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from apiplane.api.apiservice import READY, SUPERVISOR_ANNOTATION, SUPERVISOR_VARIABLE, annotation
from apiplane.api.errors import ApiError, Conflict, NotFound, SetupError
from apiplane.api.tasks import background, each_of
from apiplane.client import Collection
from apiplane.client.session import Connection
from apiplane.client.wellknown import APISERVICES, SUBRESOURCE_ROUTES
from apiplane.files import locked, private_folder, write_private
from apiplane.tether import Tethered, python_path
from apiserver.extensions.bundled import BUNDLED, Chosen
from apiserver.host.programs import KUBE_CONTROLLER_MANAGER, install

log = logging.getLogger(__name__)

_START_SECONDS = 90
_STOP_SECONDS = 20
_POLL_STARTING, _POLL_RUNNING = 0.02, 0.5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_MAX_LOG_BYTES = 8 * 1024 * 1024


class _Child:
    """Under `root`, NAME/ has its data, NAME.log its output, and NAME.id what marks its routes."""

    def __init__(self, root: Path, name: str, flags: Sequence[str], kubeconfig: Path) -> None:
        self._name = name
        self._log, self._id = root / f"{name}.log", root / f"{name}.id"
        self._command = [sys.executable, "-P", "-m", "apiserver", "extension", name]
        self._command += [f"--kubeconfig={kubeconfig}", f"--data-dir={root / name}", *flags]
        self._process: Tethered | None = None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps a replica that shares the data directory from running or unregistering it."""
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self._id.with_suffix(".lock"), wait=False))
            except BlockingIOError:
                raise self._failure("another server with this data directory runs it") from None
            if not self._id.exists():
                write_private(self._id, secrets.token_hex(16).encode())
            yield

    async def start(self) -> None:
        """Returns once the main server serves its kinds."""
        self._log.touch(0o600)
        if self._log.stat().st_size > _MAX_LOG_BYTES:
            self._log.replace(self._log.with_suffix(".log.1"))
            self._log.touch(0o600)
        env = os.environ | python_path()
        env[SUPERVISOR_VARIABLE] = self._id.read_text()
        with self._log.open(errors="replace") as reader:
            reader.seek(0, os.SEEK_END)
            self._process = Tethered(self._command, self._log, env=env)
            output, deadline = "", time.monotonic() + _START_SECONDS
            while READY not in output:
                if time.monotonic() > deadline:
                    raise self._failure(f"it was not ready in {_START_SECONDS} seconds")
                await asyncio.sleep(_POLL_STARTING)
                status = self._process.poll()
                output += reader.read()
                if status is not None:
                    last_line = output.strip().rpartition("\n")[2].removeprefix("Error: ")
                    raise self._failure(last_line or f"it ended with status {status}")

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            await asyncio.to_thread(process.stop, _STOP_SECONDS)

    async def keep_running(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            while self._process and self._process.poll() is None:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_RUNNING)
            await self.stop()
            had_settled = time.monotonic() - began > _LONGEST_PAUSE
            pause = _FIRST_PAUSE if had_settled else min(2 * pause, _LONGEST_PAUSE)
            log.warning("%s has ended, and restarts in %g s; see %s", self._name, pause, self._log)
            await asyncio.sleep(pause)
            try:
                await self.start()
            except (SetupError, OSError) as error:
                log.warning("%s", error)
                await self.stop()

    def _failure(self, why: str) -> SetupError:
        return SetupError(f"the extension {self._name} did not start: {why} (see {self._log})")


@asynccontextmanager
async def supervising(
    chosen: Chosen, data_dir: Path, kubeconfig: Path, client: Connection
) -> AsyncIterator[None]:
    """Enters when all are ready. Those that an earlier run had, and this one lacks, go."""
    root = data_dir.absolute() / "extensions"
    for name in BUNDLED.keys() - chosen.keys():
        if (id_file := root / f"{name}.id").exists():
            with suppress(BlockingIOError), locked(id_file.with_suffix(".lock"), wait=False):
                await _unregister(client, id_file)
    if "workloads" in chosen:
        # Here its progress is seen, and a slow download does not count as a failure to start.
        await install(KUBE_CONTROLLER_MANAGER)
    children = [
        _Child(private_folder(root), name, flags, kubeconfig) for name, flags in chosen.items()
    ]
    with ExitStack() as claims:
        for child in children:
            claims.enter_context(child.claimed())
        try:
            await each_of(_Child.start, children)
            async with background(*(child.keep_running() for child in children)):
                yield
        finally:
            await each_of(_Child.stop, children)


async def _unregister(client: Connection, id_file: Path) -> None:
    """Only what still has our mark: another process may have taken the child's place."""
    mark = id_file.read_text()
    try:
        for resource in (APISERVICES, SUBRESOURCE_ROUTES):
            routes = Collection(client, resource)
            for route in (await routes.list()).items:
                if annotation(route, SUPERVISOR_ANNOTATION) == mark:
                    meta = route["metadata"]
                    with suppress(NotFound, Conflict):
                        await routes.delete(meta["name"], {"preconditions": {"uid": meta["uid"]}})
    except ApiError as error:
        # A full etcd must not keep the server from starting.
        log.warning("cannot unregister the extension %s: %s", id_file.stem, error)
    else:
        id_file.unlink()
