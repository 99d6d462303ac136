"""Which of a Pod's containers start and stop when. No I/O, and time is an argument."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from apiplane import Json

FIRST_BACKOFF, LONGEST_BACKOFF = 10.0, 300.0
_STABLE_AFTER = 600.0
_RETRY_CONFIGURATION = 2.0


class Role(Enum):
    INIT = auto()
    SIDECAR = auto()
    APP = auto()


class Reason(NamedTuple):
    reason: str
    message: str = ""


LOST = Reason("ContainerStatusUnknown", "the runner stopped while this container was running")
KILLED = 137


@dataclass
class Run:
    started_at: float
    finished_at: float = 0.0
    exit_code: int | None = None
    cause: Reason | None = None


@dataclass(eq=False)
class Slot:
    """One container of the spec, through all its runs."""

    spec: Json
    role: Role
    policy: str
    run: Run | None = None
    previous: Run | None = None
    restarts: int = 0
    active: bool = False
    """It is being set up, or is running."""
    started: bool = False
    """It is running, and past its postStart hook and its startup probe."""
    ready: bool = False
    obstacle: Reason | None = None
    due_at: float = 0.0
    backoff: float = 0.0
    """The wait after the next exit. The first restart is immediate."""

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def running(self) -> bool:
        return self.run is not None and self.run.exit_code is None

    @property
    def succeeded(self) -> bool:
        return self.run is not None and self.run.exit_code == 0

    @property
    def final(self) -> bool:
        """It has run, and its policy will not run it again."""
        if self.run is None or self.running:
            return False
        return self.policy == "Never" or (self.policy == "OnFailure" and self.succeeded)

    def block(self, now: float, obstacle: Reason) -> None:
        self.active, self.obstacle, self.due_at = False, obstacle, now + _RETRY_CONFIGURATION

    def begin(self, now: float) -> None:
        self.restarts += self.run is not None
        self.previous, self.run, self.obstacle = self.run, Run(now), None

    def end(self, now: float, exit_code: int, cause: Reason) -> None:
        assert self.run is not None
        self.run = Run(self.run.started_at, now, exit_code, cause)
        self.active = self.started = self.ready = False
        if now - self.run.started_at > _STABLE_AFTER or cause == LOST:
            self.backoff = 0
        self.due_at = now + self.backoff
        self.backoff = min(max(2 * self.backoff, FIRST_BACKOFF), LONGEST_BACKOFF)


class Lifecycle:
    def __init__(self, spec: Json) -> None:
        policy = spec["restartPolicy"]
        self.inits = [
            Slot(each, Role.SIDECAR, "Always")
            if each.get("restartPolicy") == "Always"
            else Slot(each, Role.INIT, "Never" if policy == "Never" else "OnFailure")
            for each in spec.get("initContainers", ())
        ]
        self.apps = [Slot(each, Role.APP, policy) for each in spec["containers"]]
        self.slots = [*self.inits, *self.apps]
        self.stopped = False
        """It was told to end."""
        self.failure: Reason | None = None

    @property
    def awaited(self) -> Slot | None:
        """The init container or sidecar that those after it are waiting for."""
        reached = max((at for at, slot in enumerate(self.slots) if slot.run), default=0)
        for slot in self.inits[reached:]:
            if not (slot.started if slot.role is Role.SIDECAR else slot.succeeded):
                return slot
        return None

    @property
    def ending(self) -> bool:
        """Nothing will be started any more."""
        broken = any(slot.final and not slot.succeeded for slot in self.inits)
        return self.stopped or broken or all(slot.final for slot in self.apps)

    @property
    def ended(self) -> bool:
        return self.ending and not any(slot.active for slot in self.slots)

    @property
    def phase(self) -> str:
        if self.ended:
            well = self.failure is None and all(slot.succeeded for slot in self.apps)
            return "Succeeded" if well else "Failed"
        return "Running" if all(slot.run for slot in self.apps) else "Pending"

    def _idle(self) -> list[Slot]:
        """Those whose turn has come, and that wait for nothing but their time."""
        if self.ending:
            return []
        awaited = self.awaited
        reached = self.slots[: self.slots.index(awaited) + 1] if awaited else self.slots
        return [slot for slot in reached if not (slot.active or slot.final)]

    def take_due(self, now: float) -> list[Slot]:
        """The caller starts these, and tells each slot what becomes of it."""
        due = [slot for slot in self._idle() if slot.due_at <= now]
        for slot in due:
            slot.active = True
        return due

    def next_due(self) -> float | None:
        return min((slot.due_at for slot in self._idle()), default=None)

    def to_stop(self) -> list[Slot]:
        """Sidecars outlast the others, and stop in reverse order."""
        active = [slot for slot in self.slots if slot.active] if self.ending else []
        return [slot for slot in active if slot.role is not Role.SIDECAR] or active[-1:]

    def lose(self, now: float) -> None:
        """Every process is gone with the runner."""
        for slot in self.slots:
            if slot.running:
                slot.end(now, KILLED, LOST)
            slot.active = False
