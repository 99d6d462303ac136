"""A life cycle as a Pod's status, and back."""

from collections.abc import Iterator, Sequence

from aggregator.servers.runner.lifecycle import (
    FIRST_BACKOFF,
    Lifecycle,
    Reason,
    Role,
    Run,
    Slot,
)
from apiplane import Json, dig, find_condition, parse_timestamp, timestamp

BACKING_OFF = "CrashLoopBackOff"
NO_EPHEMERAL = Reason(
    "CreateContainerConfigError", "the runner does not support ephemeral containers"
)


def describe(life: Lifecycle) -> Json:
    """The phase and the containers: all that `restore` needs."""
    return {
        "phase": life.phase,
        **(life.failure._asdict() if life.failure else {}),
        "initContainerStatuses": [_container(life, slot) for slot in life.inits] or None,
        "containerStatuses": [_container(life, slot) for slot in life.apps],
    }


def restore(spec: Json, status: Json, now: float) -> Lifecycle:
    """The life cycle that `status` describes, after the loss of its processes."""
    life = Lifecycle(spec)
    lists = ("initContainerStatuses", "containerStatuses")
    known = {entry.get("name"): entry for name in lists for entry in status.get(name) or ()}
    for slot in life.slots:
        entry = known.get(slot.name, {})
        runs = [run for key in ("state", "lastState") if (run := _run(entry.get(key, {}), now))]
        slot.run, slot.previous, *_ = *runs, None, None
        slot.restarts = entry.get("restartCount", 0)
        slot.backoff = FIRST_BACKOFF if slot.restarts else 0
    life.stopped = status.get("phase") in ("Succeeded", "Failed")
    if status.get("reason") and life.stopped:
        life.failure = Reason(status["reason"], status.get("message", ""))
    life.lose(now)
    return life


def _run(state: Json, now: float) -> Run | None:
    def moment(*path: str) -> float:
        return parse_timestamp(text) if (text := dig(state, *path)) else now

    if "running" in state:
        return Run(moment("running", "startedAt"))
    if (ended := state.get("terminated")) is None:
        return None
    cause = Reason(ended.get("reason", ""), ended.get("message", ""))
    times = moment("terminated", "startedAt"), moment("terminated", "finishedAt")
    return Run(*times, ended.get("exitCode", 0), cause)


def waiting(life: Lifecycle, slot: Slot) -> Reason | None:
    if slot.run is None:
        return slot.obstacle or Reason("PodInitializing" if life.inits else "ContainerCreating")
    if slot.running or slot.final or life.ending:
        return None
    if slot.obstacle or (delay := slot.due_at - slot.run.finished_at) <= 0:
        return slot.obstacle
    cause = f": {slot.run.cause.message}" if slot.run.cause and slot.run.cause.message else ""
    return Reason(BACKING_OFF, f"back-off {delay:.0f}s restarting container {slot.name}{cause}")


def _container(life: Lifecycle, slot: Slot) -> Json:
    reason = waiting(life, slot)
    return {
        "name": slot.name,
        "image": slot.spec.get("image", ""),
        "imageID": "",
        "state": {"waiting": _said(reason)} if reason else _state(slot.run),
        "lastState": _state(slot.run if reason else slot.previous),
        "restartCount": slot.restarts,
        "started": slot.started,
        "ready": slot.succeeded if slot.role is Role.INIT else slot.ready,
    }


def refused_ephemeral(spec: Json) -> list[Json]:
    slots = (
        Slot(each, Role.APP, "Never", obstacle=NO_EPHEMERAL)
        for each in spec.get("ephemeralContainers", ())
    )
    return [_container(Lifecycle(spec), slot) for slot in slots]


def _said(reason: Reason | None) -> Json:
    return {key: text for key, text in reason._asdict().items() if text} if reason else {}


def _state(run: Run | None) -> Json:
    if run is None:
        return {}
    began = {"startedAt": timestamp(run.started_at)}
    if run.exit_code is None:
        return {"running": began}
    ended = {"exitCode": run.exit_code, "finishedAt": timestamp(run.finished_at)}
    return {"terminated": began | ended | _said(run.cause)}


def conditions(life: Lifecycle, pod: Json, now: float) -> list[Json]:
    """Other writers' conditions stay, and a time moves only when its status does."""
    result = {each["type"]: each for each in dig(pod, "status", "conditions") or ()}
    for kind, objection in _objections(life, pod):
        old, value = find_condition(pod, kind), str(objection is None)
        since = old.get("lastTransitionTime") if old.get("status") == value else None
        result[kind] = {
            "type": kind,
            "status": value,
            "lastProbeTime": None,
            "lastTransitionTime": since or timestamp(now),
            **_said(objection),
        }
    return list(result.values())


def _objections(life: Lifecycle, pod: Json) -> Iterator[tuple[str, Reason | None]]:
    def naming(reason: str, what: str, names: Sequence[str]) -> Reason | None:
        return Reason(reason, f"{what}: [{' '.join(names)}]") if names else None

    awaited = life.awaited
    left = [slot.name for slot in life.inits[life.inits.index(awaited) :]] if awaited else []
    unready = [slot.name for slot in life.slots if slot.role is not Role.INIT and not slot.ready]
    containers = naming("ContainersNotReady", "containers with unready status", unready)
    if life.ended:
        containers = Reason("PodCompleted" if life.phase == "Succeeded" else "PodFailed")
    gates = [gate["conditionType"] for gate in pod["spec"].get("readinessGates", ())]
    closed = [gate for gate in gates if find_condition(pod, gate).get("status") != "True"]
    yield "PodReadyToStartContainers", Reason("") if life.ended else None
    yield "Initialized", naming("ContainersNotInitialized", "containers still to finish", left)
    yield "Ready", containers or naming("ReadinessGatesNotReady", "gates not yet true", closed)
    yield "ContainersReady", containers
    yield "PodScheduled", None
