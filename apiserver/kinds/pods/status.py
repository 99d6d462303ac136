"""What a kubelet or a controller may report of a pod."""

from collections import defaultdict, deque
from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiplane.api.pods import is_sidecar
from apiserver.kinds.addresses import IP, parse_ip
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    each,
    fields,
    named,
    renamed,
    run,
    unchanged,
    unique,
    using,
)
from apiserver.kinds.pods.containers import is_windows
from apiserver.kinds.pods.security import ID

_CONTAINER_STATUSES = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")


def carry_over(status: Json, old: Json) -> None:
    """Keep what an older client leaves out, and drop the fields of disabled features."""
    for name in ("qosClass", "observedGeneration"):
        if name in old:
            status.setdefault(name, old[name])
    earlier: defaultdict[str, deque[int]] = defaultdict(deque)
    for condition in old.get("conditions", ()):
        earlier[condition["type"]].append(condition.get("observedGeneration", 0))
    for condition in status.get("conditions", ()):
        if earlier[condition["type"]] and (generation := earlier[condition["type"]].popleft()):
            condition.setdefault("observedGeneration", generation)
    status.pop("extendedResourceClaimStatus", None)
    for name in _CONTAINER_STATUSES:
        for container in status.get(name, ()):
            container.pop("allocatedResourcesStatus", None)


def _addresses(entries: list[Json], field: str) -> Iterator[Cause]:
    for index, entry in enumerate(entries):
        yield from run(IP, entry["ip"], f"{field}[{index}]")
    parsed = [parse_ip(entry["ip"]) for entry in entries]
    if len(entries) > 1 and None in parsed[:2]:
        yield Cause("InternalError", field, "the IP families cannot be told")
    if len(entries) > max(1, len({address.version for address in parsed if address})):
        yield causes.invalid(field, entries, "may specify no more than one IP for each IP family")


_LINUX_USER = fields({"uid": ID, "gid": ID, "supplementalGroups": each(ID)})
_STATUS = fields(
    {
        "observedGeneration": NON_NEGATIVE,
        "nominatedNodeName": named(names.dns_subdomain),
        "conditions": each(
            fields(
                {
                    "type": renamed("Type", named(names.qualified_name)),
                    "observedGeneration": NON_NEGATIVE,
                }
            )
        ),
        "podIPs": using(_addresses),
        "hostIPs": using(_addresses),
        "resourceClaimStatuses": (
            unique("name"),
            each(fields({"resourceClaimName": renamed("name", named(names.dns_subdomain))})),
        ),
    }
)


def _check_containers(pod: Json, old: Json, name: str) -> Iterator[Cause]:
    """A container that will not be restarted stays terminated."""
    spec, statuses = pod["spec"], pod["status"].get(name, ())
    policy = "Never" if name == "ephemeralContainerStatuses" else spec["restartPolicy"]
    revived = {one["name"] for one in statuses if "terminated" not in one["state"]}
    if name == "initContainerStatuses":
        revived -= {one["name"] for one in spec.get("initContainers", ()) if is_sidecar(one)}
    for index, before in enumerate(old["status"].get(name, ())):
        code = dig(before, "state", "terminated", "exitCode")
        final = code is not None and (policy == "Never" or (policy == "OnFailure" and not code))
        if final and before["name"] in revived:
            yield causes.forbidden(f"status.{name}[{index}].state", "must stay terminated")
    for index, status in enumerate(statuses):
        if user := dig(status, "user", "linux"):
            field = f"status.{name}[{index}].user.linux"
            if is_windows(spec):
                yield causes.forbidden(field, "cannot be set for a windows pod")
            else:
                yield from run(_LINUX_USER, user, field)


def check_status(pod: Json, old: Json) -> Iterator[Cause]:
    status = pod["status"]
    yield from run(_STATUS, status, "status")
    yield from unchanged(status, old["status"], "status", ["qosClass"])
    for name in _CONTAINER_STATUSES:
        yield from _check_containers(pod, old, name)
    if "hostIPs" in status and status["hostIPs"][0]["ip"] != status.get("hostIP", ""):
        yield causes.invalid("status.hostIPs[0].ip", status["hostIPs"][0]["ip"], "must be hostIP")
    claims = {claim["name"] for claim in pod["spec"].get("resourceClaims", ())}
    for index, claim in enumerate(status.get("resourceClaimStatuses", ())):
        if claim["name"] not in claims:
            field = f"status.resourceClaimStatuses[{index}].name"
            yield causes.invalid(field, claim["name"], "must name one of spec.resourceClaims")
