"""How a scheduler assigns a pod to a node: pods/binding, and the older `bindings` resource."""

from dataclasses import replace
from typing import ClassVar

from apiplane.api import names
from apiplane.api.errors import Conflict, Invalid, NotFound, Subject
from apiplane.api.metadata import validate_annotations
from apiplane.api.objects import Json, clone
from apiplane.api.replies import Reply
from apiplane.api.request import Request
from apiplane.api.tasks import weighed
from apiplane.rest.attempts import Plan
from apiplane.rest.behavior import Write
from apiplane.rest.resource import Subresource
from apiplane.rest.service import RestService
from apiplane.rest.writes import plan_update
from apiplane.storage.record import Record
from apiserver.kinds.base import BuiltIn
from apiserver.kinds.checks import fields, named, one_of, required, run, using
from apiserver.kinds.pods.orders import accepted, read_order, set_condition

_KIND = ("", "v1", "Binding")
_RULES = fields(
    {
        "metadata": fields({"annotations": using(validate_annotations)}),
        "target": fields({"kind": one_of("Node"), "name": required(named(names.dns_subdomain))}),
    }
)


def _obstacle(pod: Json, binding: Json) -> str:
    meta, spec = pod["metadata"], pod["spec"]
    for name in ("uid", "resourceVersion"):
        if (wanted := binding["metadata"].get(name, meta[name])) != meta[name]:
            return f"Precondition failed: the {name} is {meta[name]}, not {wanted}"
    if "deletionTimestamp" in meta:
        return f"pod {meta['name']} is being deleted, cannot be assigned to a host"
    if "nodeName" in spec:
        return f'pod {meta["name"]} is already assigned to node "{spec["nodeName"]}"'
    return f"pod {meta['name']} has scheduling gates" if "schedulingGates" in spec else ""


def _bound(pod: Json, binding: Json) -> Json:
    pod["spec"]["nodeName"] = binding["target"]["name"]
    if annotations := binding["metadata"].get("annotations"):
        pod["metadata"].setdefault("annotations", {}).update(annotations)
    set_condition(pod["status"], {"type": "PodScheduled", "status": "True", "lastProbeTime": None})
    return pod


async def _bind(request: Request, service: RestService) -> Reply:
    posted = await weighed(len(request.body), read_order, service.resolve(request), request, _KIND)
    name = posted["metadata"]["name"]
    if not request.subresource:
        # As in any create, the uid is the server's: only pods/binding takes it for the pod's.
        posted["metadata"].pop("uid", None)

    async def plan(write: Write, record: Record | None) -> Plan:
        binding = await service.admit(request, clone(posted), write)
        if found := run(_RULES, binding):
            raise Invalid.of(Subject("", "Binding", name), found)
        if record is None:
            raise NotFound.of(write.request.subject)
        write.old = record.load()
        if obstacle := _obstacle(write.old, binding):
            raise Conflict.of(Subject("", "pods/binding", name), obstacle)
        return accepted(await plan_update(write, record, _bound(record.load(), binding)))

    target = replace(request, resource="pods", name=name, subresource="binding")
    return await service.write(target, plan)


BINDING = Subresource(("create",), _bind, _KIND)


class Binding(BuiltIn):
    subresources: ClassVar = {"": Subresource(("create",), _bind)}
