"""PriorityClasses."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import Forbidden, Subject
from apiplane.api.objects import Json
from apiplane.rest.behavior import Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import at
from apiserver.kinds.checks import fields, one_of, required, run
from apiserver.kinds.declared import Declared

_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_HIGHEST_FOR_USERS = 1_000_000_000
_PREEMPTION = fields({"preemptionPolicy": required(one_of("Never", "PreemptLowerPriority"))})


class PriorityClass(Declared):
    has_generation = True
    columns = (
        NAME,
        Column("Value", at("value"), type="integer"),
        Column("Global-Default", at("globalDefault", False), type="boolean"),
        AGE,
        Column("PreemptionPolicy", at("preemptionPolicy")),
    )
    defaults: ClassVar = {"": {"preemptionPolicy": "PreemptLowerPriority"}}
    immutable = ("preemptionPolicy",)

    def changes_generation(self, obj: Json, old: Json) -> bool:
        return False

    async def reserve(self, write: Write) -> None:
        if not write.obj and write.old and write.old["metadata"]["name"] in _SYSTEM_PRIORITIES:
            subject = Subject("scheduling.k8s.io", "priorityclasses", write.old["metadata"]["name"])
            raise Forbidden.of(subject, "a system priority class cannot be deleted")

    def validate_creation(self, obj: Json) -> Iterator[Cause]:
        yield from run(_PREEMPTION, obj)
        name = obj["metadata"].get("name", "")
        if not name.startswith("system-"):
            if obj["value"] > _HIGHEST_FOR_USERS:
                yield causes.forbidden("value", f"may be at most {_HIGHEST_FOR_USERS}")
        elif obj["value"] != _SYSTEM_PRIORITIES.get(name) or obj.get("globalDefault"):
            yield causes.forbidden("metadata.name", "names that start with 'system-' are reserved")

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        if obj["value"] != old["value"]:
            yield causes.forbidden("value", "may not be changed in an update")
