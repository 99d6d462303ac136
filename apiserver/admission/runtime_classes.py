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


def _require_overhead(pod: Json, runtime: Json) -> None:
    expected = dig(runtime, "overhead", "podFixed")
    if not equivalent(pod["spec"].get("overhead"), expected, are_amounts=True):
        raise _rejection(pod, "its overhead must be left out, or be that of its RuntimeClass")


def _rejection(pod: Json, why: str) -> Forbidden:
    subject = Subject("", "pods", pod["metadata"].get("name", ""))
    return Forbidden.of(subject, f"pod rejected: {why}")


def _new_pod(write: Write) -> Json | None:
    return write.obj if write.is_for("pods") and write.is_forming else None


class RuntimeClasses(Admission):
    def __init__(self, classes: Storage) -> None:
        self._classes = classes

    async def mutate(self, write: Write) -> None:
        if not (pod := _new_pod(write)) or not (runtime := await self._class_of(write, pod)):
            return
        spec = pod["spec"]
        if overhead := dig(runtime, "overhead", "podFixed"):
            spec.setdefault("overhead", overhead)
            _require_overhead(pod, runtime)
        for key, value in (dig(runtime, "scheduling", "nodeSelector") or {}).items():
            if spec.setdefault("nodeSelector", {}).setdefault(key, value) != value:
                raise _rejection(pod, f"its RuntimeClass selects nodes with {key}={value}")
        if tolerations := dig(runtime, "scheduling", "tolerations"):
            spec["tolerations"] = _joined(spec.get("tolerations", []), tolerations)

    async def validate(self, write: Write) -> None:
        if pod := _new_pod(write):
            _require_overhead(pod, await self._class_of(write, pod))

    async def _class_of(self, write: Write, pod: Json) -> Json:
        """Empty for a pod that names none."""
        if (name := pod["spec"].get("runtimeClassName")) is None:
            return {}
        if (record := await write.rely_on(self._classes, Key("", name))) is None:
            raise _rejection(pod, f'RuntimeClass "{name[:253]}" not found')
        return record.load()
