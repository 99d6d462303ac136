"""The few ways in which the spec of an existing pod may change."""

from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, copy_fields, dig, encode
from apiplane.api.pods import CPU_AND_MEMORY, is_sidecar
from apiserver.kinds.pods.annotations import MIRROR
from apiserver.kinds.pods.containers import is_windows
from apiserver.kinds.pods.resources import equivalent, has_pod_level, qos_class
from apiserver.kinds.pods.scheduling import HARD

_RESIZED_LISTS = ("containers", "initContainers")
_RESIZED_FIELDS = ("resources", "resizePolicy")


def without(obj: Json, *names: str) -> Json:
    return {name: value for name, value in obj.items() if name not in names}


def without_placement(spec: Json) -> Json:
    """A spec but for the nodes that it selects, which may change until it is scheduled."""
    affinity = without(spec.get("affinity", {}), "nodeAffinity")
    return without(spec, "nodeSelector") | {"affinity": affinity}


def _paired(spec: Json, old: Json, name: str) -> Iterator[tuple[Json, Json]]:
    return zip(spec.get(name) or (), old.get(name) or (), strict=True)


def _miscounted(spec: Json, old: Json) -> list[str]:
    return [name for name in _RESIZED_LISTS if len(spec.get(name) or ()) != len(old.get(name, ()))]


def _check_narrowed(spec: Json, old: Json) -> Iterator[Cause]:
    """A pod behind scheduling gates may come to select fewer nodes."""
    selector = spec.get("nodeSelector", {})
    if not old.get("nodeSelector", {}).items() <= selector.items():
        yield causes.invalid("spec.nodeSelector", selector, "only additions are allowed")
    terms, old_terms = (
        dig(one, "affinity", "nodeAffinity", HARD, "nodeSelectorTerms") or [] for one in (spec, old)
    )
    field = f"spec.affinity.nodeAffinity.{HARD}.nodeSelectorTerms"
    if old_terms and len(terms) != len(old_terms):
        yield causes.invalid(field, terms, "terms may not be added or removed")
        return
    for index, (term, old_term) in enumerate(zip(terms, old_terms, strict=False)):
        if any(term.get(name, [])[: len(kept)] != kept for name, kept in old_term.items()):
            yield causes.invalid(f"{field}[{index}]", term, "only additions are allowed")


def _tolerated(spec: Json) -> set[bytes]:
    tolerations = spec.get("tolerations", ())
    return {encode(sorted(without(one, "tolerationSeconds").items())) for one in tolerations}


def _fixed_part(spec: Json, gated: bool) -> Json:
    fixed = without(spec, "activeDeadlineSeconds", "tolerations", "schedulingGates")
    for name in _RESIZED_LISTS:
        fixed[name] = [without(container, "image") for container in spec.get(name, ())]
    return without_placement(fixed) if gated else fixed


def check_spec_change(spec: Json, old: Json) -> Iterator[Cause]:
    for name in _miscounted(spec, old):
        yield causes.forbidden(f"spec.{name}", "pod updates may not add or remove containers")
        return
    deadline, old_deadline = spec.get("activeDeadlineSeconds"), old.get("activeDeadlineSeconds")
    if old_deadline and (deadline is None or deadline > old_deadline):
        yield causes.invalid("spec.activeDeadlineSeconds", deadline, "may only be shortened")
    if deadline is not None and not 0 <= deadline <= (old_deadline or 2**31 - 1):
        return
    if not _tolerated(old) <= _tolerated(spec):
        detail = "of existing tolerations, only tolerationSeconds may change"
        yield causes.forbidden("spec.tolerations", detail)
    gates = {gate["name"] for gate in old.get("schedulingGates", ())}
    for index, gate in enumerate(spec.get("schedulingGates", ())):
        if gate["name"] not in gates:
            yield causes.forbidden(f"spec.schedulingGates[{index}].name", "may only be removed")
    if gates:
        yield from _check_narrowed(spec, old)
    if not equivalent(_fixed_part(spec, bool(gates)), _fixed_part(old, bool(gates))):
        detail = "pod updates may not change fields other than images, activeDeadlineSeconds"
        yield causes.forbidden("spec", f"{detail}, and additions to tolerations")


def obstacle(pod: Json, old: Json, subresource: str) -> Cause | None:
    """Why the subresource cannot be used on this pod at all."""
    if subresource in ("", "status"):
        return None
    if subresource == "resize":
        if has_pod_level(old["spec"]) or has_pod_level(pod["spec"]):
            return causes.forbidden("[]", "pods with pod-level resources cannot be resized")
        if is_windows(old["spec"]):
            return causes.forbidden("[]", "windows pods cannot be resized")
    if MIRROR in old["metadata"].get("annotations", ()):
        return causes.forbidden("[]", f"static pods do not support /{subresource}")
    return None


def check_ephemeral_change(spec: Json, old: Json) -> Iterator[Cause]:
    now = {one["name"]: one for one in spec.get("ephemeralContainers", ())}
    for container in old.get("ephemeralContainers", ()):
        if now.get(container["name"]) != container:
            detail = f'the container "{container["name"]}" may not be changed or removed'
            yield causes.forbidden("spec.ephemeralContainers", detail)


def resized(spec: Json, old: Json) -> Json:
    """The old spec with the new one's resources. Other containers are kept, to be refused."""
    if _miscounted(spec, old):
        return spec
    result = dict(old)
    for name in old.keys() & _RESIZED_LISTS:
        pairs = list(_paired(spec, old, name))
        if any(container["name"] != before["name"] for container, before in pairs):
            result[name] = spec[name]
            continue
        result[name] = [dict(before) for _, before in pairs]
        for container, merged in zip(spec[name], result[name], strict=True):
            copy_fields(container, merged, _RESIZED_FIELDS)
    return result


def _unresizable_part(container: Json) -> Json:
    resources = container["resources"]
    rest = {
        side: without(resources.get(side, {}), *CPU_AND_MEMORY) for side in ("limits", "requests")
    }
    return container | {"resources": resources | rest}


def _check_resized_container(container: Json, old: Json, field: str) -> Iterator[Cause]:
    for side in ("limits", "requests"):
        if old["resources"].get(side, {}).keys() - container["resources"].get(side, {}).keys():
            yield causes.forbidden(f"{field}.resources.{side}", f"{side} cannot be removed")
    if not equivalent(_unresizable_part(container), _unresizable_part(old)):
        yield causes.forbidden("spec", "only cpu and memory resources are mutable")


def check_resize(pod: Json, old: Json) -> Iterator[Cause]:
    spec, status = pod["spec"], old["status"]
    if qos_class(spec) != status.get("qosClass"):
        yield causes.invalid("spec", qos_class(spec), "a resize may not change the QoS class")
    running = [one for one in status.get("containerStatuses", ()) if "running" in one["state"]]
    if running and "resources" not in running[0]:
        yield causes.forbidden("spec", "the pod's node does not support resizing")
    if miscounted := _miscounted(spec, old["spec"]):
        yield causes.forbidden(f"spec.{miscounted[0]}", "may not be added or removed on resize")
        return
    for name in _RESIZED_LISTS:
        for index, (container, before) in enumerate(_paired(spec, old["spec"], name)):
            if container["name"] != before["name"]:
                detail = "containers may not be renamed or reordered on resize"
                yield causes.forbidden(f"spec.{name}[{index}].name", detail)
            elif name == "containers" or is_sidecar(before):
                yield from _check_resized_container(container, before, f"spec.{name}[{index}]")
            elif not equivalent(container, before):
                yield causes.forbidden("spec", "among init containers, only sidecars are resizable")
