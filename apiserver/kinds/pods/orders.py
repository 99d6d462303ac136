"""What bindings and evictions share: each is an object that is posted to have a pod changed."""

from dataclasses import replace

from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json, encode, timestamp
from apiplane.api.replies import Document
from apiplane.api.request import Request
from apiplane.patch.ownership import record_update
from apiplane.rest import bodies
from apiplane.rest.attempts import Plan
from apiplane.rest.behavior import Behavior
from apiplane.rest.options import check_write_options
from apiplane.rest.proposals import writer_of
from apiplane.rest.resource import Resource
from apiplane.rest.writes import settled
from apiplane.schema.builtin import schema_of

_ACCEPTED = Document(
    encode(
        {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}
    ),
    201,
)


def read_order(resource: Resource, request: Request, kind: tuple[str, str, str]) -> Json:
    """The body of a request to `resource`, as an object of the group, version and kind."""
    check_write_options(request)
    group, version, name = kind
    posted = replace(resource, group=group, version=version, kind=name, behavior=Behavior())
    posted = replace(posted, schema=schema_of(posted.api_version, name))
    duplicates = bodies.duplicates_wanted(request)
    order = bodies.load_body(request, duplicates)
    # Clients still post evictions in the beta version, which has the same fields.
    if order.get("apiVersion") == "policy/v1beta1":
        order["apiVersion"] = "policy/v1"
    bodies.conform(posted, request, order, duplicates)
    bodies.place(posted, request, order)
    if "name" not in order["metadata"]:
        raise BadRequest(f"the {name} must have the name of its pod")
    record_update(None, order, posted.schema.root, writer_of(posted, request), posted.blank)
    return order


def accepted(plan: Plan) -> Plan:
    return settled(_ACCEPTED, plan.step)


def set_condition(status: Json, condition: Json) -> None:
    """Add or replace the condition of a type. Its time moves only when its status does."""
    conditions = status.setdefault("conditions", [])
    condition = condition | {"lastTransitionTime": timestamp()}
    for index, earlier in enumerate(conditions):
        if earlier["type"] == condition["type"]:
            if earlier["status"] == condition["status"]:
                condition["lastTransitionTime"] = earlier["lastTransitionTime"]
            conditions[index] = condition
            return
    conditions.append(condition)
