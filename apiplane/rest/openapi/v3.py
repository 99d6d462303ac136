"""The OpenAPI v3 document of one group version."""

import re
from collections.abc import Iterable, Sequence

from apiplane.api.objects import Json, encode, join_api_version
from apiplane.rest.openapi import operations, parameters
from apiplane.rest.openapi.operations import VERBS, Endpoint, capitalized
from apiplane.rest.resource import Message, Resource
from apiplane.schema.builtin import BuiltInSchema, table
from apiplane.schema.builtin.components import (
    KINDS,
    TYPE_PROPERTIES,
    component,
    group_version_kind,
    reference,
    referenced,
)
from apiplane.schema.structural.published import publish

INFO = {"title": "Kubernetes", "version": "1.34"}
SECURITY_SCHEMES = {"BearerToken": {"type": "apiKey", "name": "authorization", "in": "header"}}

_LIST_META = table.META + "ListMeta"


def v3_document(resources: Sequence[Resource]) -> Json:
    """Parts of it are shared with other documents: never change it."""
    document = _Document()
    for resource in resources:
        document.add(resource)
    return {
        "openapi": "3.0.0",
        "info": INFO,
        "paths": dict(sorted(document.paths.items())),
        "components": {
            "schemas": dict(sorted(document.schemas.items())),
            "securitySchemes": SECURITY_SCHEMES,
        },
    }


class _Document:
    def __init__(self) -> None:
        self.paths: Json = {}
        self.schemas: Json = {}
        for name in (operations.STATUS, operations.DELETE_OPTIONS, operations.PATCH):
            self._include(name)

    def add(self, resource: Resource) -> None:
        one = Endpoint(
            group_words=_group_words(resource),
            target="Namespaced" * resource.namespaced + resource.kind,
            kind=group_version_kind(resource.api_version, resource.kind),
            component=_component_name(resource, resource.kind),
            protobuf=resource.typed or resource.protobuf,
            strategic_merge=resource.typed or _suits_strategic_merge(resource),
            watchable="watch" in resource.served_verbs,
            returns_deleted=resource.behavior.returns_deleted,
        )
        self._define(resource, one.component)
        root = f"/{'apis' if resource.group else 'api'}/{resource.api_version}"
        collection = f"{root}{'/namespaces/{namespace}' * resource.namespaced}/{resource.plural}"
        if "list" in resource.verbs:
            many = one._replace(component=self._define_list(resource, one.component))
            self._serve(collection, many, ["list"])
            if resource.namespaced:
                everywhere = many._replace(target=f"{resource.kind}ForAllNamespaces")
                self._serve(f"{root}/{resource.plural}", everywhere, ["list"])
        for verb in resource.served_verbs:
            if verb in ("create", "deletecollection"):
                self._serve(collection, one, [verb])
            elif verb != "list":
                self._serve(f"{collection}/{{name}}", one, [verb])
        for name in filter(None, resource.endpoints):
            self._add_subresource(resource, name, f"{collection}/{{name}}/{name}", one)

    def _add_subresource(self, resource: Resource, name: str, path: str, parent: Endpoint) -> None:
        endpoint = self._taking(parent, *resource.kind_at(name))
        endpoint = endpoint._replace(target=parent.target + capitalized(name))
        if name == "log":
            self._path(path)["get"] = operations.log_operation(endpoint)
        elif name == "exec":
            for method in ("get", "post"):
                self._path(path)[method] = operations.exec_operation(endpoint, method)
        elif name in resource.subresources and resource.subresources[name].messages:
            for verb, messages in resource.subresources[name].messages.items():
                self._add_action(resource, path, endpoint, verb, *messages)
        else:
            self._serve(path, endpoint, resource.endpoints[name])

    def _add_action(
        self,
        resource: Resource,
        path: str,
        endpoint: Endpoint,
        verb: str,
        takes: Message | None,
        gives: Message | None,
    ) -> None:
        def define(message: Message) -> str:
            name = _component_name(resource, message.kind)
            self.schemas.setdefault(name, publish(message.schema))
            return name

        endpoint = endpoint._replace(component=define(gives) if gives else operations.STATUS)
        if verb == "get":
            operation = operations.query_operation(endpoint, takes.schema if takes else {})
        else:
            operation = operations.action_operation(endpoint, define(takes) if takes else None)
        self._path(path)[VERBS[verb].method] = operation

    def _taking(self, endpoint: Endpoint, group: str, version: str, kind: str) -> Endpoint:
        api_version = join_api_version(group, version)
        taken = endpoint._replace(kind=group_version_kind(api_version, kind))
        if taken.kind != endpoint.kind and (name := table.type_of_kind(api_version, kind)):
            self._include(name)
            return taken._replace(component=name)
        return taken

    def _serve(self, path: str, endpoint: Endpoint, verbs: Iterable[str]) -> None:
        for verb in filter(VERBS.__contains__, verbs):
            self._path(path)[VERBS[verb].method] = operations.operation(endpoint, verb)

    def _path(self, path: str) -> Json:
        shared = [*parameters.in_path(path), *parameters.in_query(("pretty",))]
        item: Json = self.paths.setdefault(path, {"parameters": shared})
        return item

    def _include(self, name: str) -> None:
        self.schemas |= {name: component(name), **referenced(name)}

    def _define(self, resource: Resource, name: str) -> None:
        schema, components = resource.schema.definitions()
        self.schemas |= {**components, name: schema | _marks(resource, resource.kind)}

    def _define_list(self, resource: Resource, item: str) -> str:
        kind = resource.list_kind or f"{resource.kind}List"
        name = _component_name(resource, kind)
        self.schemas[name] = {
            "description": f"A list of {resource.plural}.",
            "type": "object",
            "required": ["items"],
            "properties": {
                **TYPE_PROPERTIES,
                "items": {"type": "array", "items": reference(item)},
                "metadata": reference(_LIST_META),
            },
            **_marks(resource, kind),
        }
        return name


def _suits_strategic_merge(resource: Resource) -> bool:
    """kubectl cannot work out such a patch inside a free-form field, and warns when it tries."""
    if not resource.strategic_merge:
        return False
    return b'"x-kubernetes-preserve-unknown-fields"' not in encode(resource.schema.definitions()[0])


def _marks(resource: Resource, kind: str) -> Json:
    marks: Json = {KINDS: [group_version_kind(resource.api_version, kind)]}
    if resource.selectable_fields and not resource.typed:
        selectable = [{"fieldPath": path} for path in resource.selectable_fields]
        marks["x-kubernetes-selectable-fields"] = selectable
    return marks


def _component_name(resource: Resource, kind: str) -> str:
    if isinstance(resource.schema, BuiltInSchema):
        return resource.schema.name.removesuffix(resource.kind) + kind
    return ".".join([*reversed(resource.group.split(".")), resource.version, kind])


def _group_words(resource: Resource) -> tuple[str, ...]:
    first, *rest = re.split(r"[.-]", (resource.group or "core").removesuffix(".k8s.io"))
    return first, *map(capitalized, rest), resource.version
