"""Takes one Pod through its life cycle. A Sandbox that a user made is given to it as a Pod too."""

import asyncio
import math
import shutil
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from aggregator.servers.runner.execution import Execution, Notify
from aggregator.servers.runner.layouts import Layouts
from aggregator.servers.runner.lifecycle import Reason, Slot
from aggregator.servers.runner.logs import Log
from aggregator.servers.runner.sandbox.containers import Host, Sandbox
from aggregator.servers.runner.sandbox.steps import SandboxError
from aggregator.servers.runner.sources import ConfigError, Sources
from aggregator.servers.runner.status import BACKING_OFF, NO_EPHEMERAL, describe, restore, waiting
from apiplane import ApiError, Json, background, parse_timestamp, timestamp

_REFRESH_SECONDS = 10
_DEADLINE = Reason("DeadlineExceeded", "the Pod was active for longer than activeDeadlineSeconds")
_FAULT = Reason("RunnerError", "the runner failed while running this; its log has the cause")
_NO_IMAGE = Reason(
    "ImageNotPulled",
    "No image is pulled: commands come from a read-only view of the runner's system directories",
)
_NO_LIMITS = Reason("LimitsNotEnforced", "The runner does not enforce resource limits")
_FALLBACK_LINES, _FALLBACK_BYTES = 80, 2048


class Supervisor:
    def __init__(
        self,
        sources: Sources,
        status: Json,
        host: Host,
        folder: Path,
        changed: Callable[[], None],
        notify: Notify,
    ) -> None:
        """`status` is the last that was recorded. `changed` is called when it is out of date."""
        self._sources, self._host, self.folder = sources, host, folder
        self._report, self._notify = changed, notify
        self.life = restore(self.pod["spec"], status, time.time())
        self._start_time: str = status.get("startTime") or timestamp()
        self.executions: dict[str, Execution] = {}
        """The latest of each container."""
        self.finished = False
        """It has ended, and holds nothing but its logs."""
        self._layouts = Layouts(folder, sources, host.shares_network)
        self._grace = self.pod["spec"]["terminationGracePeriodSeconds"]
        self._kill_at = math.inf
        self._wake = asyncio.Event()
        self._sandbox: Sandbox | None = None

    @property
    def pod(self) -> Json:
        return self._sources.pod

    def update(self, pod: Json) -> None:
        if pod["spec"].get("ephemeralContainers") != self.pod["spec"].get("ephemeralContainers"):
            self._notify(Reason("Failed", f"Error: {NO_EPHEMERAL.message}"), True)
        self._sources.pod = pod
        if "deletionTimestamp" in (meta := pod["metadata"]):
            self.stop(meta.get("deletionGracePeriodSeconds"))
        self._wake.set()

    def stop(self, grace: float | None) -> None:
        """None stands for the grace period in the spec."""
        self.life.stopped = True
        self._kill_at = min(self._kill_at, time.time() + (self._grace if grace is None else grace))
        self._wake.set()

    def abandon(self) -> None:
        """After `run` has failed."""
        self.life.failure = _FAULT
        self.life.stopped = self.finished = True
        self._report()

    def status(self) -> Json:
        return describe(self.life) | {"startTime": self._start_time}

    def log_of(self, slot: Slot, run: int) -> Log:
        folder = self.folder / "logs" / slot.name / str(run)
        latest = self.executions.get(slot.name)
        return latest.log if latest and latest.log.folder == folder else Log(folder)

    def _changed(self) -> None:
        self._wake.set()
        self._report()

    async def run(self, problem: Callable[[], str]) -> None:
        """Until the Pod has ended. Cancelling kills its processes, and they count as lost.

        Nothing starts while `problem` gives a reason.
        """
        life = self.life
        if not (life.ending or any(slot.run for slot in life.slots)):
            self._notify(_NO_IMAGE, False)
            if any(slot.spec.get("resources", {}).get("limits") for slot in life.slots):
                self._notify(_NO_LIMITS, False)
        try:
            async with (
                AsyncExitStack() as stack,
                background(self._refresh()),
                asyncio.TaskGroup() as tasks,
            ):
                while not life.ended:
                    self._wake.clear()
                    for slot in await self._take_due(stack, problem):
                        tasks.create_task(self._attend(slot))
                    self._stop_those_due()
                    await self._sleep()
            await self._layouts.volumes.remove()
            self.finished = True
        finally:
            life.lose(time.time())
            self._report()

    async def _take_due(self, stack: AsyncExitStack, problem: Callable[[], str]) -> list[Slot]:
        due = self.life.take_due(time.time())
        if due and self._sandbox is None:
            name = self.pod["spec"].get("hostname") or self.pod["metadata"]["name"]
            try:
                if why := problem():
                    raise SandboxError(why)
                making = self._host.sandbox(name[:63].rstrip("-."))
                self._sandbox = await stack.enter_async_context(making)
            except (SandboxError, OSError) as error:
                for slot in due:
                    self._block(slot, Reason("CreatePodSandboxError", str(error)))
                return []
        return due

    def _expiry(self) -> float:
        seconds = self.pod["spec"].get("activeDeadlineSeconds")
        if seconds is None or self.life.ending:
            return math.inf
        return parse_timestamp(self._start_time) + float(seconds)

    def _stop_those_due(self) -> None:
        if time.time() >= self._expiry():
            self.life.failure = _DEADLINE
            self._notify(_DEADLINE, True)
            self.stop(None)
        for slot in self.life.to_stop():
            self._kill_at = min(self._kill_at, time.time() + self._grace)
            if execution := self.executions.get(slot.name):
                execution.stop(self._kill_at)

    async def _sleep(self) -> None:
        due = self.life.next_due()
        until = min(self._expiry(), math.inf if due is None else due)
        with suppress(TimeoutError):
            async with asyncio.timeout(None if until == math.inf else until - time.time()):
                await self._wake.wait()

    def _block(self, slot: Slot, obstacle: Reason) -> None:
        if obstacle != slot.obstacle:
            self._notify(Reason("Failed", f"Error: {obstacle.message}"), True)
        slot.block(time.time(), obstacle)
        self._changed()

    async def _attend(self, slot: Slot) -> None:
        assert self._sandbox is not None
        number = slot.restarts + (slot.run is not None)
        try:
            layout, command = await self._layouts.prepare(slot.spec)
            output = self.log_of(slot, number)
            output.folder.mkdir(parents=True, exist_ok=True)
        except (ConfigError, ApiError, OSError) as error:
            return self._block(slot, Reason("CreateContainerConfigError", str(error)))
        if self.life.ending:
            slot.active = False
            return self._changed()
        shutil.rmtree(self.log_of(slot, number - 2).folder, ignore_errors=True)
        execution = Execution(slot, output, self._grace, self._changed, self._notify)
        self.executions[slot.name] = execution
        code, cause = await execution.run(self._sandbox, layout, command)
        said = self._layouts.message(slot.spec)
        if code and not said and slot.spec.get("terminationMessagePolicy", "File") != "File":
            said = output.last_lines(_FALLBACK_LINES)[-_FALLBACK_BYTES:]
        message = cause.message or said.decode(errors="replace")
        slot.end(time.time(), code, Reason(cause.reason, message))
        if (reason := waiting(self.life, slot)) and reason.reason == BACKING_OFF:
            self._notify(Reason("BackOff", f"Back-off restarting container {slot.name}"), True)
        return self._changed()

    async def _refresh(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self._layouts.volumes.refresh()
