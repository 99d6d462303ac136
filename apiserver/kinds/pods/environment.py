"""Environment variables, and the references by which a pod reads its own fields."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.pods import HUGE_PAGES
from apiserver.kinds.checks import Check, each, fields, holds, named, or_zero, required, using
from apiserver.kinds.core.configs import key_rule

_IDENTITY = ("metadata.name", "metadata.namespace", "metadata.uid")
_MAPS = ("metadata.annotations", "metadata.labels")
_ADDRESSES = ("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")
_FOR_VARIABLES = (*_IDENTITY, "spec.nodeName", "spec.serviceAccountName", *_ADDRESSES)
_KNOWN = (*_FOR_VARIABLES, *_MAPS, "spec.restartPolicy", "spec.schedulerName", "status.phase")

_RESOURCES = [
    f"{side}.{name}"
    for side in ("limits", "requests")
    for name in ("cpu", "ephemeral-storage", "memory")
]
_CPU_DIVISORS = ("1m", "1")
_BYTE_DIVISORS = ("1", *(f"1{unit}" for unit in "kMGTPE"), *(f"1{unit}i" for unit in "KMGTPE"))


def _field_reference(supported: tuple[str, ...]) -> Check:
    def check(reference: Json, field: str) -> Iterator[Cause]:
        blamed, path = f"{field}.fieldPath", reference["fieldPath"]
        path = "spec.nodeName" if path == "spec.host" else path
        mapping, bracket, key = path.removesuffix("']").partition("['")
        keyed = bool(bracket) and path.endswith("']") and mapping in _MAPS
        if not path:
            yield causes.required(blamed)
        elif reference["apiVersion"] != "v1" or not (keyed or path in _KNOWN):
            yield causes.invalid(blamed, path, "is not a field of a v1 Pod that can be read")
        elif keyed:
            key = key.lower() if mapping == "metadata.annotations" else key
            yield from names.check(names.qualified_name, key, field)
        elif path not in supported:
            yield causes.not_supported(blamed, path, supported)

    return using(check)


def _resource_reference(reference: Json, field: str, *, in_file: bool = False) -> Iterator[Cause]:
    resource, divisor = reference["resource"], reference["divisor"]
    side, _, name = resource.partition(".")
    known = resource in _RESOURCES or (
        side in ("limits", "requests") and name.startswith(HUGE_PAGES)
    )
    if in_file and "containerName" not in reference:
        yield causes.required(f"{field}.containerName")
    elif not resource:
        yield causes.required(f"{field}.resource")
    elif not known:
        yield causes.not_supported(f"{field}.resource", resource, _RESOURCES)
    divisors = _CPU_DIVISORS if name == "cpu" else _BYTE_DIVISORS
    if known and divisor != "0" and divisor not in divisors:
        yield causes.invalid(f"{field}.divisor", divisor, f"must be one of {', '.join(divisors)}")


FILE_FIELD_REFERENCE = _field_reference((*_MAPS, *_IDENTITY))
FILE_RESOURCE_REFERENCE = using(lambda ref, field: _resource_reference(ref, field, in_file=True))

_VARIABLE_NAME = holds(
    lambda name: name.isascii() and name.isprintable() and "=" not in name,
    "must be printable ASCII characters other than '='",
)
_KEY_REFERENCE = fields(
    {"name": or_zero("", named(names.dns_subdomain)), "key": required(named(key_rule))}
)
_VALUE_SOURCE = fields(
    {
        "fieldRef": _field_reference(_FOR_VARIABLES),
        "resourceFieldRef": using(_resource_reference),
        "configMapKeyRef": _KEY_REFERENCE,
        "secretKeyRef": _KEY_REFERENCE,
    }
)


def _one_value(variable: Json, field: str, found: list[Cause]) -> None:
    if "valueFrom" in variable and (len(variable["valueFrom"]) != 1 or "value" in variable):
        detail = "must name exactly one source, and cannot stand beside `value`"
        found.append(causes.invalid(f"{field}.valueFrom", "", detail))


ENV = each(fields({"name": required(_VARIABLE_NAME), "valueFrom": _VALUE_SOURCE}, _one_value))


def _name_or_prefix(name: str) -> list[str]:
    return names.dns_subdomain(name[:-2] + "a" if len(name) > 1 and name[-1] == "-" else name)


_WHOLE_OBJECT = fields({"name": required(named(_name_or_prefix))})
ENV_FROM = (
    each(
        fields(
            {"prefix": _VARIABLE_NAME, "configMapRef": _WHOLE_OBJECT, "secretRef": _WHOLE_OBJECT}
        )
    ),
    each(
        holds(
            lambda source: ("configMapRef" in source) != ("secretRef" in source),
            "must specify exactly one of `configMapRef` and `secretRef`",
        ),
        indexed=False,
    ),
)
