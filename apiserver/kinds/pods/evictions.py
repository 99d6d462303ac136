"""pods/eviction: a deletion that respects the pod's disruption budget.

The budget is charged in the transaction that deletes the pod, so neither happens alone.
"""

import sys
from dataclasses import replace

from apiplane.api.causes import Cause
from apiplane.api.errors import ApiError, Forbidden, NotFound, Subject, TooManyRequests
from apiplane.api.objects import Json, clone, encode, timestamp
from apiplane.api.replies import Reply
from apiplane.api.request import JSON, Options, Request
from apiplane.api.selectors import label_selector
from apiplane.api.tasks import weighed
from apiplane.patch.ownership import record_update
from apiplane.rest.attempts import Plan
from apiplane.rest.behavior import Write
from apiplane.rest.deletes import plan_delete, read_delete_options
from apiplane.rest.proposals import writer_of
from apiplane.rest.resource import Resource, Subresource
from apiplane.rest.service import RestService
from apiplane.storage.contract import Scope, Step
from apiplane.storage.record import Record, encode_document
from apiserver.kinds.pods.columns import FINISHED_PHASES, holds_true
from apiserver.kinds.pods.orders import accepted, read_order, set_condition

_KIND = ("policy", "v1", "Eviction")
_BUDGET_STATUS = Request(
    "update",
    "policy",
    "v1",
    "poddisruptionbudgets",
    subresource="status",
    options=Options(field_manager="kube-apiserver"),
)
_MAX_UNCONFIRMED = 2000
_STALE_BUDGET_RETRY_SECONDS = 10
_EVICTED = {
    "type": "DisruptionTarget",
    "status": "True",
    "lastProbeTime": None,
    "reason": "EvictionByEvictionAPI",
    "message": "The pod is being evicted",
}


async def _budget_of(pod: Record, budgets: Resource) -> Record | None:
    page = await budgets.storage.scan(Scope(pod.key.namespace), limit=sys.maxsize)
    covering = [
        record
        for record in page.records
        if (selector := record.load()["spec"].get("selector")) is not None
        and label_selector(selector).matches(pod.labels)
    ]
    if len(covering) > 1:
        error = ApiError("the pod cannot be evicted, as it has more than one PodDisruptionBudget")
        error.reason = ""
        raise error
    return covering[0] if covering else None


def _costs_nothing(pod: Json, budget: Json) -> bool:
    """An unready pod may go while the others are enough, or if the budget says so."""
    status = budget["status"]
    return not holds_true(pod, "Ready") and (
        budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
        or 0 < status["desiredHealthy"] <= status["currentHealthy"]
    )


def _refusal(why: str, retry_after: int = 0) -> TooManyRequests:
    # kubectl drain looks for these words.
    message = "Cannot evict pod as it would violate the pod's disruption budget."
    causes = [Cause("DisruptionBudget", "", why)]
    return TooManyRequests(message, causes=causes, retry_after=retry_after)


def _charge(budget: Json, pod_name: str) -> None:
    status, name = budget["status"], budget["metadata"]["name"]
    if status.get("observedGeneration", 0) < budget["metadata"]["generation"]:
        why = f"the budget {name} has not been seen by its controller yet"
        raise _refusal(why, _STALE_BUDGET_RETRY_SECONDS)
    if len(status.get("disruptedPods", ())) > _MAX_UNCONFIRMED:
        subject = Subject("policy", "poddisruptionbudget", name)
        raise Forbidden.of(subject, "too many evictions are not confirmed by its controller")
    if not status["disruptionsAllowed"]:
        needed, healthy = status["desiredHealthy"], status["currentHealthy"]
        raise _refusal(f"the budget {name} needs {needed} healthy pods, and has {healthy}")
    status["disruptionsAllowed"] -= 1
    status.setdefault("disruptedPods", {})[pod_name] = timestamp()
    if not status["disruptionsAllowed"]:
        spent = {"type": "DisruptionAllowed", "status": "False", "reason": "InsufficientPods"}
        seen = status["observedGeneration"]
        set_condition(status, spent | {"message": "", "observedGeneration": seen})


async def _budget_steps(service: RestService, record: Record, pod: Json) -> list[Step]:
    inactive = pod["status"].get("phase") in ("Pending", *FINISHED_PHASES)
    if inactive or "deletionTimestamp" in pod["metadata"]:
        return []
    request = replace(_BUDGET_STATUS, namespace=record.key.namespace)
    budgets = service.resolve(request)
    if (stored := await _budget_of(record, budgets)) is None:
        return []
    budget, document = stored.load(), None
    if not _costs_nothing(pod, budget):
        _charge(budget, record.key.name)
        writer = writer_of(budgets, request)
        record_update(stored.load(), budget, budgets.schema.root, writer, budgets.blank)
        document = encode_document(budget)
    return [Step(budgets.storage, stored.key, stored.version, document)]


async def _evict(request: Request, service: RestService) -> Reply:
    eviction = await weighed(
        len(request.body), read_order, service.resolve(request), request, _KIND
    )
    options = encode(eviction.get("deleteOptions", {}))
    request, preconditions = read_delete_options(replace(request, body=options, media_type=JSON))

    async def plan(write: Write, record: Record | None) -> Plan:
        await service.admit(request, clone(eviction), write)
        if record is None:
            raise NotFound.of(request.subject)
        pod = record.load()
        steps = await _budget_steps(service, record, pod)
        set_condition(pod["status"], _EVICTED)
        marked = Record.of(record.key, record.version, encode_document(pod))
        deletion = await plan_delete((), preconditions, write, marked)
        write.along += steps
        return accepted(deletion)

    return await service.write(request, plan)


EVICTION = Subresource(("create",), _evict, _KIND)
