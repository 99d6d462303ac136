"""One run of one container: its start, its hooks and probes, and its end."""

import asyncio
import math
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress

from aggregator.servers.runner.lifecycle import Reason, Slot
from aggregator.servers.runner.logs import Log
from aggregator.servers.runner.probes import act, verdicts
from aggregator.servers.runner.sandbox.containers import Container, Layout, Sandbox, pipe
from aggregator.servers.runner.sandbox.session import relay
from aggregator.servers.runner.sandbox.steps import NOWHERE, SandboxError, Step
from apiplane import background, dig

START_FAILED = 128
_NO_COMMAND = (
    "no command: the runner pulls no image, so there is no entrypoint; set the container's command"
)
_LEAST_GRACE = 2.0
_LOG_BYTES_A_SECOND = 32 * 1024 * 1024
"""A container that writes faster waits, which keeps the runner responsive."""

Notify = Callable[[Reason, bool], None]
"""Takes an event, and whether it is a warning."""


class Execution:
    def __init__(
        self, slot: Slot, log: Log, grace: float, changed: Callable[[], None], notify: Notify
    ) -> None:
        self.slot, self.log = slot, log
        self.container: Container | None = None
        """While the command runs."""
        self._grace, self._changed, self._notify = grace, changed, notify
        self._stopping, self._overdue = asyncio.Event(), asyncio.Event()
        self._kill_at = math.inf

    def stop(self, deadline: float) -> None:
        """Ask it to end, and kill it at the earliest deadline that was given."""
        self._stopping.set()
        if deadline < self._kill_at:
            self._kill_at = deadline
            asyncio.get_running_loop().call_later(deadline - time.time(), self._overdue.set)

    async def run(
        self, sandbox: Sandbox, layout: Layout, command: Sequence[str]
    ) -> tuple[int, Reason]:
        """Tells the slot when it has begun. Every process is gone on return."""
        async with AsyncExitStack() as stack:
            self.log.open()
            stack.callback(self.log.close)
            output, theirs = pipe(stack)
            try:
                if not command:
                    raise SandboxError(_NO_COMMAND)
                container = await stack.enter_async_context(sandbox.container(layout))
                # Nobody can attach, but a shell that asks for input should wait rather than end.
                waits = self.slot.spec.get("stdin") or self.slot.spec.get("tty")
                stdin = pipe(stack)[0].fileno() if waits else NOWHERE
                streams = (stdin, theirs.fileno(), theirs.fileno())
                process = await stack.enter_async_context(container.start(command, streams))
            except (SandboxError, OSError) as error:
                self._notify(Reason("Failed", f"Error: {error}"), True)
                return START_FAILED, Reason("StartError", str(error))
            finally:
                theirs.close()
                self.slot.begin(time.time())
            self.container = container
            self._notify(Reason("Started", f"Started container {self.slot.name}"), False)
            self._changed()
            try:
                async with background(self._steer(container, process)):
                    code = await relay(process, {output.fileno(): self._keep})
            finally:
                self.container = None
        return code, Reason("Error" if code else "Completed")

    async def _keep(self, data: bytes) -> None:
        # A full disk costs the container its output, not its life.
        with suppress(OSError):
            self.log.append(data)
        await asyncio.sleep(len(data) / _LOG_BYTES_A_SECOND)

    async def _steer(self, container: Container, process: Step) -> None:
        async with background(self._watch_health(container)):
            await self._stopping.wait()
        self._notify(Reason("Killing", f"Stopping container {self.slot.name}"), False)
        self._set(started=self.slot.started, ready=False)
        hook = asyncio.create_task(self._hook("preStop", container))
        overdue = asyncio.create_task(self._overdue.wait())
        try:
            await asyncio.wait((hook, overdue), return_when=asyncio.FIRST_COMPLETED)
            process.send_signal(signal.SIGTERM)
            await asyncio.sleep(_LEAST_GRACE if overdue.done() else 0)
            await overdue
            process.send_signal(signal.SIGHUP)
        finally:
            hook.cancel()
            overdue.cancel()
            await asyncio.wait((hook, overdue))

    async def _hook(self, name: str, container: Container) -> bool:
        action = dig(self.slot.spec, "lifecycle", name)
        if problem := action and await act(action, container, self.slot.spec):
            reason = f"Failed{name[0].upper()}{name[1:]}Hook"
            self._notify(Reason(reason, f"The {name} hook failed: {problem}"), True)
        return not problem

    async def _watch_health(self, container: Container) -> None:
        spec = self.slot.spec
        if not await self._hook("postStart", container):
            return self.stop(time.time() + self._grace)
        if "startupProbe" in spec and not await self._probe("startup", container, (True, False)):
            return self._give_up("startup")
        self._set(started=True, ready="readinessProbe" not in spec)
        checks = [self._probe("readiness", container, ())] if "readinessProbe" in spec else []
        async with background(*checks):
            if "livenessProbe" in spec:
                await self._probe("liveness", container, (False,))
                self._give_up("liveness")
            await self._stopping.wait()
        return None

    async def _probe(self, kind: str, container: Container, final: tuple[bool, ...]) -> bool:
        """Until one of the `final` verdicts."""
        async for verdict, problem in verdicts(kind, container, self.slot.spec):
            if problem:
                self._notify(Reason("Unhealthy", f"{kind.title()} probe failed: {problem}"), True)
            if verdict in final:
                break
            if kind == "readiness" and verdict is not None:
                self._set(started=True, ready=verdict)
        return bool(verdict)

    def _give_up(self, kind: str) -> None:
        probe = self.slot.spec[f"{kind}Probe"]
        self.stop(time.time() + probe.get("terminationGracePeriodSeconds", self._grace))

    def _set(self, *, started: bool, ready: bool) -> None:
        if (started, ready) != (self.slot.started, self.slot.ready):
            self.slot.started, self.slot.ready = started, ready
            self._changed()
