"""APIServices, each of which says who serves one group version."""

from collections.abc import Iterator, Sequence
from functools import cache

from aggregator.availability import LOCAL
from apiplane.api import apiservice, causes, names, subresource_route
from apiplane.api.apiservice import SERVER_NAME_ANNOTATION, URL_ANNOTATION, Address
from apiplane.api.causes import Cause
from apiplane.api.conditions import find_condition, set_condition
from apiplane.api.objects import Json, clone, copy_fields, dig, join_api_version
from apiplane.rest.behavior import FieldPath
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiplane.schema.builtin import builtin_resources
from apiserver.kinds import checks
from apiserver.kinds.base import BuiltIn

_URL_FIELD = f"metadata.annotations[{URL_ANNOTATION}]"
_SERVER_NAME_FIELD = f"metadata.annotations[{SERVER_NAME_ANNOTATION}]"

_SPEC = checks.fields(
    {
        "group": checks.named(names.dns_subdomain),
        "version": checks.or_zero("", checks.named(names.dns_1035_label)),
        "groupPriorityMinimum": checks.or_zero(0, checks.between(1, 20000)),
        "versionPriority": checks.or_zero(0, checks.between(1, 1000)),
        "service": checks.fields(
            {"namespace": checks.REQUIRED, "name": checks.REQUIRED, "port": checks.PORT_NUMBER}
        ),
    }
)
_CONDITION = checks.fields(
    {"status": checks.or_zero("", checks.one_of("True", "False", "Unknown"))}
)
_STATUS = checks.fields({"conditions": checks.each(_CONDITION)})


@cache
def builtin_groups() -> frozenset[str]:
    return frozenset({subresource_route.GROUP, *(each.group for each in builtin_resources())})


def _served_by(obj: Json) -> str:
    if url := apiservice.annotation(obj, URL_ANNOTATION):
        return url
    service = dig(obj, "spec", "service")
    return f"{service['namespace']}/{service['name']}" if service else "Local"


def _available(obj: Json) -> str:
    condition = find_condition(obj, apiservice.AVAILABLE)
    status, reason = condition.get("status", "Unknown"), condition.get("reason")
    return f"{status} ({reason})" if reason and status != "True" else str(status)


AVAILABLE_COLUMN = Column("Available", _available)


class APIService(BuiltIn):
    unconditional_update = False
    any_finalizer = True
    columns = (NAME, Column("Service", _served_by), AVAILABLE_COLUMN, AGE)

    def check_name(self, name: str) -> list[str]:
        return names.path_segment(name)

    def default(self, obj: Json) -> None:
        if (service := obj["spec"].get("service")) is not None:
            service.setdefault("port", 443)

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().confine(obj, old, subresource)
        if subresource and old is not None:
            # Annotations hold the route, which the right to write status must not move.
            copy_fields(old["metadata"], obj["metadata"], ["annotations", "labels"])

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        return (("metadata",), ("spec",)) if subresource else super().unowned_fields(subresource)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        if subresource:
            return
        if apiservice.is_local(obj):
            obj["status"] = clone(obj["status"])
            set_condition(obj, apiservice.AVAILABLE, *LOCAL)
        elif old is not None and apiservice.is_local(old):
            obj["status"] = {}

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        if subresource:
            yield from checks.run(_STATUS, obj["status"], "status")
            return
        spec, name = obj["spec"], obj["metadata"].get("name", "")
        group, version = spec.get("group", ""), spec.get("version", "")
        if name != f"{version}.{group}":
            detail = f'must be spec.version, a dot and spec.group: "{version}.{group}"'
            yield causes.invalid("metadata.name", name, detail)
        if not group and version != "v1":
            yield causes.required("spec.group", "only the core group's v1 has no name")
        if group in builtin_groups() and not apiservice.is_local(obj):
            yield causes.forbidden("spec.group", "a built-in group cannot be routed elsewhere")
        yield from checks.run(_SPEC, spec, "spec")
        yield from _check_trust(obj)
        yield from _check_address(obj)


def _check_trust(obj: Json) -> Iterator[Cause]:
    spec = obj["spec"]
    if apiservice.is_local(obj):
        detail = f"means nothing without spec.service or the annotation {URL_ANNOTATION}"
        if spec.get("caBundle"):
            yield causes.invalid("spec.caBundle", spec["caBundle"], detail)
        if spec.get("insecureSkipTLSVerify"):
            yield causes.invalid("spec.insecureSkipTLSVerify", True, detail)
    elif spec.get("caBundle") and spec.get("insecureSkipTLSVerify"):
        yield causes.invalid("spec.insecureSkipTLSVerify", True, "may not be set with a caBundle")


def _check_address(obj: Json) -> Iterator[Cause]:
    if (server_name := apiservice.annotation(obj, SERVER_NAME_ANNOTATION)) is not None:
        yield from names.check(names.dns_subdomain, server_name, _SERVER_NAME_FIELD)
    if (url := apiservice.annotation(obj, URL_ANNOTATION)) is None:
        return
    try:
        address = Address.parse(url)
    except ValueError as error:
        yield causes.invalid(_URL_FIELD, url, str(error))
        return
    if address.scheme == "grpcs" and obj["spec"].get("insecureSkipTLSVerify"):
        detail = "gRPC always verifies its peer: give a caBundle"
        yield causes.invalid("spec.insecureSkipTLSVerify", True, detail)


KINDS = {(join_api_version(apiservice.GROUP, apiservice.VERSION), "APIService"): APIService}
