"""What `kubectl get` shows of pods and of their templates."""

from collections.abc import Callable

from apiplane.api.objects import Json, dig
from apiplane.api.pods import is_sidecar
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME, age
from apiserver.kinds.cells import NONE, at

FINISHED_PHASES = ("Succeeded", "Failed")


def holds_true(obj: Json, condition_type: str) -> bool:
    return any(
        condition["type"] == condition_type and condition["status"] == "True"
        for condition in obj["status"].get("conditions") or ()
    )


def container_columns(template_path: tuple[str, ...], priority: int = 1) -> list[Column]:
    def joined(name: str) -> Callable[[Json], str]:
        return lambda obj: ",".join(
            one.get(name, "") for one in dig(obj, *template_path, "spec", "containers")
        )

    return [
        Column("Containers", joined("name"), priority=priority),
        Column("Images", joined("image"), priority=priority),
    ]


def _sidecars(pod: Json) -> set[str]:
    return {one["name"] for one in pod["spec"].get("initContainers", ()) if is_sidecar(one)}


def _ending(terminated: Json) -> str:
    if "reason" in terminated:
        return str(terminated["reason"])
    signal = terminated.get("signal")
    return f"Signal:{signal}" if signal else f"ExitCode:{terminated['exitCode']}"


def _initialization(pod: Json) -> tuple[list[Json], Json | None]:
    """The statuses of the init containers that are behind the pod, and the one it waits for."""
    statuses, sidecars = pod["status"].get("initContainerStatuses", []), _sidecars(pod)
    for index, status in enumerate(statuses):
        succeeded = dig(status, "state", "terminated", "exitCode") == 0
        if not succeeded and not (status["name"] in sidecars and status.get("started")):
            return statuses[:index], status
    return statuses, None


def _past_initialization(pod: Json) -> bool:
    return _initialization(pod)[1] is None or holds_true(pod, "Initialized")


def _is_serving(status: Json) -> bool:
    state = status["state"]
    stopped = "terminated" in state or dig(state, "waiting", "reason")
    return bool(status["ready"] and "running" in state and not stopped)


def _ready(pod: Json) -> str:
    sidecars = _sidecars(pod)
    count = sum(
        one["name"] in sidecars
        and one["ready"]
        and dig(one, "state", "terminated", "exitCode") != 0
        for one in _initialization(pod)[0]
    )
    if _past_initialization(pod):
        count += sum(map(_is_serving, pod["status"].get("containerStatuses", ())))
    return f"{count}/{len(pod['spec']['containers']) + len(sidecars)}"


def _progress(pod: Json) -> str:
    status = pod["status"]
    done, awaited = _initialization(pod)
    if awaited is None:
        gated = any(
            one["type"] == "PodScheduled" and one.get("reason") == "SchedulingGated"
            for one in status.get("conditions", ())
        )
        return "SchedulingGated" if gated else str(status.get("reason", status.get("phase", "")))
    if "terminated" in awaited["state"]:
        return f"Init:{_ending(awaited['state']['terminated'])}"
    reason = dig(awaited, "state", "waiting", "reason")
    if reason and reason != "PodInitializing":
        return f"Init:{reason}"
    return f"Init:{len(done)}/{len(pod['spec'].get('initContainers', ()))}"


def _trouble(status: Json) -> str:
    state = status["state"]
    waiting = dig(state, "waiting", "reason")
    return str(waiting or (_ending(state["terminated"]) if "terminated" in state else ""))


def _state(pod: Json) -> str:
    status = pod["status"]
    if "deletionTimestamp" in pod["metadata"]:
        if status.get("reason") == "NodeLost":
            return "Unknown"
        if status.get("phase") not in FINISHED_PHASES:
            return "Terminating"
    if not _past_initialization(pod):
        return _progress(pod)
    containers = status.get("containerStatuses", ())
    state = next(filter(None, map(_trouble, containers)), None) or _progress(pod)
    if state == "Completed" and any(map(_is_serving, containers)):
        return "Running" if holds_true(pod, "Ready") else "NotReady"
    return state


def _restarts(pod: Json) -> str:
    done, awaited = _initialization(pod)
    counted = [*done, awaited] if awaited else done
    if _past_initialization(pod):
        sidecars = _sidecars(pod)
        counted = [one for one in counted if one["name"] in sidecars]
        counted += pod["status"].get("containerStatuses", ())
    count = sum(one["restartCount"] for one in counted)
    ends = (dig(one, "lastState", "terminated", "finishedAt") for one in counted)
    last = max(filter(None, ends), default=None)
    return f"{count} ({age(last)} ago)" if count and last else str(count)


def _readiness_gates(pod: Json) -> str:
    gates = pod["spec"].get("readinessGates", ())
    conditions = {one["type"]: one["status"] for one in pod["status"].get("conditions", ())}
    passed = sum(conditions.get(gate["conditionType"]) == "True" for gate in gates)
    return f"{passed}/{len(gates)}" if gates else NONE


POD_COLUMNS = (
    NAME,
    Column("Ready", _ready),
    Column("Status", _state),
    Column("Restarts", _restarts),
    AGE,
    Column("IP", at("status.podIP", NONE), priority=1),
    Column("Node", at("spec.nodeName", NONE), priority=1),
    Column("Nominated Node", at("status.nominatedNodeName", NONE), priority=1),
    Column("Readiness Gates", _readiness_gates, priority=1),
)
