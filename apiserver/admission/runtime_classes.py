"""A new pod takes the overhead and the placement of its RuntimeClass."""

from apiplane.api.errors import Forbidden, Subject
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import Admission, Write
from apiplane.storage.contract import Storage
from apiplane.storage.record import Key
from apiserver.kinds.pods.resources import equivalent


def _covers(wide: Json, narrow: Json) -> bool:
    """Whether one toleration makes another redundant."""
    if wide == narrow:
        return True
    exists = wide.get("operator") == "Exists"
    if wide.get("key") != narrow.get("key") and not (exists and "key" not in wide):
        return False
    if wide.get("effect", narrow.get("effect")) != narrow.get("effect"):
        return False
    limit = wide.get("tolerationSeconds")
    if limit is not None and narrow.get("tolerationSeconds", limit + 1) > limit:
        return False
    return exists or (
        narrow.get("operator") == "Equal" and narrow.get("value") == wide.get("value")
    )


def _joined(own: list[Json], added: list[Json]) -> list[Json]:
    new = [one for one in added if not any(_covers(other, one) for other in own)]
    return [one for one in own if not any(_covers(other, one) for other in new)] + new


def _adopt(spec: Json, runtime: Json) -> str:
    """Returns why the pod cannot have this class, if it cannot."""
    overhead = dig(runtime, "overhead", "podFixed")
    if "overhead" in spec and not equivalent(spec["overhead"], overhead, are_amounts=True):
        return "its overhead must be left out, or be that of its RuntimeClass"
    if overhead:
        spec["overhead"] = overhead
    for key, value in (dig(runtime, "scheduling", "nodeSelector") or {}).items():
        if spec.setdefault("nodeSelector", {}).setdefault(key, value) != value:
            return f"its RuntimeClass selects nodes with {key}={value}"
    if tolerations := dig(runtime, "scheduling", "tolerations"):
        spec["tolerations"] = _joined(spec.get("tolerations", []), tolerations)
    return ""


class RuntimeClasses(Admission):
    def __init__(self, classes: Storage) -> None:
        self._classes = classes

    async def mutate(self, write: Write) -> None:
        request, pod = write.request, write.obj
        is_pod = request.resource == "pods" and not request.group and not request.subresource
        if not is_pod or pod is None or write.old is not None:
            return
        name = pod["spec"].get("runtimeClassName")
        if name is None:
            why = _adopt(pod["spec"], {})
        elif record := await write.rely_on(self._classes, Key("", name)):
            why = _adopt(pod["spec"], record.load())
        else:
            why = f'RuntimeClass "{name[:253]}" not found'
        if why:
            subject = Subject("", "pods", pod["metadata"].get("name", ""))
            raise Forbidden.of(subject, f"pod rejected: {why}")
