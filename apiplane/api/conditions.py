"""The conditions in an object's status."""

from apiplane.api.objects import Json, dig, timestamp


def find_condition(obj: Json, kind: str) -> Json:
    """Empty if the object has none of that type."""
    conditions = dig(obj, "status", "conditions") or ()
    return next((condition for condition in conditions if condition.get("type") == kind), {})


def holds(obj: Json, kind: str) -> bool:
    return find_condition(obj, kind).get("status") == "True"


def set_condition(obj: Json, kind: str, value: bool, reason: str, message: str) -> None:
    """Its time moves only when its status does."""
    status = obj.setdefault("status", {})
    condition = find_condition(obj, kind)
    if not condition:
        status["conditions"] = [*(status.get("conditions") or ()), condition]
    if condition.get("status") != str(value):
        condition.update(type=kind, status=str(value), lastTransitionTime=timestamp())
    condition.update(reason=reason, message=message)
