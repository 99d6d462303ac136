"""ControllerRevisions: the past templates of StatefulSets and DaemonSets."""

from apiplane.api.objects import Json, split_api_version
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import NONE
from apiserver.kinds.checks import NON_NEGATIVE, fields, holds, present
from apiserver.kinds.declared import Declared
from apiserver.kinds.workloads.replicas import number


def _controller(revision: Json) -> str:
    for owner in revision["metadata"].get("ownerReferences", ()):
        if owner.get("controller"):
            group = split_api_version(owner["apiVersion"])[0]
            kind = f"{owner['kind']}.{group}" if group else owner["kind"]
            return f"{kind.lower()}/{owner['name']}"
    return NONE


class ControllerRevision(Declared):
    columns = (
        NAME,
        Column("Controller", _controller),
        number("Revision", "revision", "string"),
        AGE,
    )
    rules = fields(
        {
            "data": present(holds(lambda data: type(data) is dict, "must be a JSON object")),
            "revision": NON_NEGATIVE,
        }
    )
    immutable = ("data",)
