"""The Sandbox kind. Its status has the field names of a Pod's."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from apiplane import Column, Json, Meta, Object, Problem, Struct, field

_Name = Annotated[str, Meta(max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]


class Process(Struct):
    """A command from the runner's system directories, with a file system of its own."""

    name: _Name
    command: Annotated[list[str], Meta(min_length=1)]
    env: dict[str, str] = field(default_factory=dict)
    working_dir: str = "/"


class SandboxSpec(Struct):
    containers: Annotated[list[Process], Meta(max_length=32)] = field(default_factory=list)
    init_containers: Annotated[
        list[Process], Meta(max_length=32, description="They run first, one at a time.")
    ] = field(default_factory=list)
    shared_dirs: Annotated[
        list[str], Meta(max_length=32, description="Folders that start empty, and that all share.")
    ] = field(default_factory=list)
    restart_policy: Literal["Never", "OnFailure", "Always"] = "Never"
    termination_grace_period_seconds: Annotated[int, Meta(ge=0, le=3600)] = 10
    pod: Annotated[
        str | None,
        Meta(description="The Pod that this Sandbox runs. Only the runner sets it."),
        Column("Pod"),
    ] = None


class SandboxStatus(Struct):
    phase: Annotated[str, Column("Phase")] = "Pending"
    reason: str | None = None
    message: str | None = None
    start_time: str | None = None
    init_container_statuses: list[dict[str, Any]] = field(default_factory=list)
    container_statuses: list[dict[str, Any]] = field(default_factory=list)


class Sandbox(Object, group="runner.apiplane.dev", version="v1"):
    """Processes that run together under bubblewrap: a user's own, or those of a Pod."""

    spec: SandboxSpec
    status: SandboxStatus | None = None


def problems(sandbox: Sandbox, old: Sandbox | None) -> Iterator[Problem]:
    spec = sandbox.spec
    if old is not None and spec != old.spec:
        yield Problem("spec", "cannot be changed: delete the Sandbox and create it again")
    if not spec.containers and not spec.pod:
        yield Problem("spec.containers", "must have at least one container")
    names = [each.name for each in (*spec.init_containers, *spec.containers)]
    if len(set(names)) < len(names):
        yield Problem("spec.containers", "must each have a name that no other container has")


def as_pod(sandbox: Json) -> Json:
    """The Pod that would do what a user's Sandbox asks. It has no right to any other object."""
    spec = sandbox["spec"]
    shared = {f"shared-{at}": path for at, path in enumerate(spec.get("sharedDirs", ()))}

    def literal(text: str) -> str:
        return text.replace("$", "$$")

    def container(process: Json) -> Json:
        variables = process.get("env", {}).items()
        return process | {
            "command": [literal(word) for word in process["command"]],
            "env": [{"name": name, "value": literal(value)} for name, value in variables],
            "volumeMounts": [{"name": name, "mountPath": path} for name, path in shared.items()],
        }

    converted = {
        "containers": [container(each) for each in spec["containers"]],
        "initContainers": [container(each) for each in spec.get("initContainers", ())],
        "volumes": [{"name": name, "emptyDir": {}} for name in shared],
        "automountServiceAccountToken": False,
    }
    return sandbox | {"spec": spec | converted}
