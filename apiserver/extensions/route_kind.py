"""The kind SubresourceRoute."""

from collections.abc import Iterator

from apiplane.api import causes, names, subresource_route
from apiplane.api.apiservice import Address
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.subresource_route import GROUP, KIND, PLURAL, STREAM_VERBS, VERSION
from apiplane.rest.behavior import Behavior
from apiplane.rest.catalog import Catalog
from apiplane.rest.resource import Column, Resource
from apiplane.rest.tables import AGE, NAME
from apiplane.schema.structural import StructuralSchema
from apiplane.storage.contract import Storage
from apiserver.kinds.aggregation import AVAILABLE_COLUMN

_ALWAYS_THE_KINDS = ("status", "scale")


def _text(description: str, **keywords: object) -> Json:
    return {"type": "string", "description": description, **keywords}


_SPEC = {
    "group": _text("The kind's API group. Empty for the core group.", default=""),
    "version": _text("The version in which the handler gets the object."),
    "resource": _text("The kind's plural, such as pods."),
    "subresource": _text("log, exec, or the name of an action."),
    "verbs": {
        "description": "What an action takes. By default, create. Not for log or exec.",
        "type": "array",
        "minItems": 1,
        "x-kubernetes-list-type": "set",
        "items": {"type": "string", "enum": ["create", "delete", "get", "patch", "update"]},
    },
    "url": _text("Where the handler listens: https://host:port or grpcs://host:port."),
    "serverName": _text("The name that its certificate must have. By default, the URL's host."),
    "caBundle": _text("The authorities to trust. By default, the system's.", format="byte"),
}
_CONDITIONS = {
    "description": "Available says whether the handler answers.",
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["type"],
    "items": {
        "type": "object",
        "required": ["type", "status"],
        "properties": {
            name: {"type": "string"}
            for name in ("type", "status", "reason", "message", "lastTransitionTime")
        },
    },
}
_SCHEMA = {
    "description": "Routes one subresource of a built-in or custom kind to a handler. "
    "Its name is SUBRESOURCE.RESOURCE.GROUP.",
    "type": "object",
    "required": ["spec"],
    "properties": {
        "spec": {
            "type": "object",
            "required": ["version", "resource", "subresource", "url"],
            "properties": _SPEC,
        },
        "status": {"type": "object", "properties": {"conditions": _CONDITIONS}},
    },
}
_NAME_RULES = {
    "group": names.dns_subdomain,
    "version": names.dns_1035_label,
    "resource": names.dns_1035_label,
    "subresource": names.dns_1035_label,
    "serverName": names.dns_subdomain,
}


class _Route(Behavior):
    def __init__(self, builtin: Catalog) -> None:
        super().__init__(has_status=True)
        self._builtin = builtin

    def default(self, obj: Json) -> None:
        spec = obj.get("spec")
        if type(spec) is dict and str(spec.get("subresource")) not in STREAM_VERBS:
            spec.setdefault("verbs", ["create"])

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        spec = obj.get("spec")
        # The schema reports what is missing, or of another type.
        texts = {k: v for k, v in spec.items() if type(v) is str} if type(spec) is dict else {}
        if subresource or not {"group", "version", "resource", "subresource", "url"} <= set(texts):
            return
        for field, rule in _NAME_RULES.items():
            if texts.get(field) or field not in ("group", "serverName"):
                yield from names.check(rule, texts[field], f"spec.{field}")
        group, resource, routed = texts["group"], texts["resource"], texts["subresource"]
        name = obj["metadata"].get("name", "")
        if name != (wanted := subresource_route.name_of(group, resource, routed)):
            yield causes.invalid("metadata.name", name, f'must be "{wanted}"')
        if routed in _ALWAYS_THE_KINDS or any(
            (each.group, each.plural) == (group, resource) and routed in each.endpoints
            for each in self._builtin
        ):
            yield causes.forbidden("spec.subresource", f"{routed} is the kind's own")
        if (group, resource) == ("", "namespaces"):
            yield causes.forbidden("spec.resource", "paths below a namespace name its content")
        if routed in STREAM_VERBS and "verbs" in obj["spec"]:
            yield causes.forbidden("spec.verbs", f"those of {routed} are fixed")
        try:
            Address.parse(texts["url"])
        except ValueError as error:
            yield causes.invalid("spec.url", texts["url"], str(error))


def route_resource(storage: Storage, builtin: Catalog) -> Resource:
    columns = (NAME, Column("Handler", lambda obj: obj["spec"]["url"]), AVAILABLE_COLUMN, AGE)
    return Resource(
        GROUP,
        VERSION,
        KIND,
        PLURAL,
        KIND.lower(),
        namespaced=False,
        schema=StructuralSchema(_SCHEMA),
        storage=storage,
        behavior=_Route(builtin),
        columns=columns,
    )
