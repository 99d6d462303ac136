"""Each verb as an OpenAPI operation."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from apiplane.api import request
from apiplane.api.objects import Json
from apiplane.rest.openapi import parameters
from apiplane.rest.openapi.parameters import DELETING, SELECTING, WATCHING, WRITING
from apiplane.schema.builtin.components import KINDS, reference
from apiplane.schema.builtin.table import META

STATUS, DELETE_OPTIONS, PATCH = META + "Status", META + "DeleteOptions", META + "Patch"
_TEXT = [request.JSON, request.YAML]


class Verb(NamedTuple):
    method: str
    action: str
    operation_id: str
    """Generated clients take their method names from it."""
    query: tuple[str, ...] = ()
    codes: tuple[int, ...] = (200,)


VERBS: Mapping[str, Verb] = {
    "list": Verb("get", "list", "list{group}{target}", SELECTING),
    "create": Verb("post", "post", "create{group}{target}", WRITING, (200, 201, 202)),
    "deletecollection": Verb(
        "delete", "deletecollection", "delete{group}Collection{target}", SELECTING + DELETING
    ),
    "get": Verb("get", "get", "read{group}{target}"),
    "update": Verb("put", "put", "replace{group}{target}", WRITING, (200, 201)),
    "patch": Verb("patch", "patch", "patch{group}{target}", (*WRITING, "force"), (200, 201)),
    "delete": Verb("delete", "delete", "delete{group}{target}", DELETING, (200, 202)),
}


class Endpoint(NamedTuple):
    """What the operations on one path share."""

    group_words: tuple[str, ...]
    """Such as rbac, Authorization, v1."""
    target: str
    """Such as NamespacedDeploymentScale."""
    kind: Json
    component: str
    """Of what is sent and returned: the object, or for a list its list."""
    protobuf: bool
    strategic_merge: bool = False
    watchable: bool = False
    returns_deleted: bool = False


def capitalized(word: str) -> str:
    return word[:1].upper() + word[1:]


def operation(endpoint: Endpoint, verb_name: str) -> Json:
    verb = VERBS[verb_name]
    watching = verb_name == "list" and endpoint.watchable
    formats = _formats(endpoint)
    if watching and endpoint.protobuf:
        formats += [f"{request.JSON};stream=watch", f"{request.PROTOBUF};stream=watch"]
    returns_object = verb.method != "delete" or (verb_name == "delete" and endpoint.returns_deleted)
    content = _content(formats, reference(endpoint.component if returns_object else STATUS))
    described = _described(endpoint, verb._replace(query=verb.query + WATCHING * watching), content)
    if body := _body(endpoint, verb):
        described["requestBody"] = body
    return described


def log_operation(endpoint: Endpoint) -> Json:
    verb = VERBS["get"]._replace(query=parameters.LOGGING)
    return _described(endpoint, verb, _content(["text/plain"], {"type": "string"}))


def exec_operation(endpoint: Endpoint, method: str) -> Json:
    operation_id = f"connect{{group}}{capitalized(method)}{{target}}"
    verb = Verb(method, "connect", operation_id, parameters.EXECUTING)
    return _described(endpoint, verb, _content(["*/*"], {"type": "string"}))


def action_operation(endpoint: Endpoint, takes: str | None) -> Json:
    verb = VERBS["create"]._replace(query=("dryRun",), codes=(200,))
    described = _described(endpoint, verb, _content(_TEXT, reference(endpoint.component)))
    if takes:
        described["requestBody"] = {"content": _content(_TEXT, reference(takes))}
    return described


def query_operation(endpoint: Endpoint, takes: Json) -> Json:
    """Each field of the schema `takes` is a parameter."""
    described = _described(endpoint, VERBS["get"], _content(_TEXT, reference(endpoint.component)))
    described["parameters"] = [
        {"name": name, "in": "query", "description": schema.get("description", "")}
        | {"required": name in takes.get("required", ()), "schema": schema}
        for name, schema in takes.get("properties", {}).items()
        if name not in ("apiVersion", "kind", "metadata")
    ]
    return described


def _described(endpoint: Endpoint, verb: Verb, content: Json) -> Json:
    *words, version = endpoint.group_words
    group = "".join(map(capitalized, endpoint.group_words))
    responses = {
        str(code): {"description": HTTPStatus(code).phrase, "content": content}
        for code in verb.codes
    }
    return {
        "tags": [f"{''.join(words)}_{version}"],
        "operationId": verb.operation_id.format(group=group, target=endpoint.target),
        **({"parameters": parameters.in_query(verb.query)} if verb.query else {}),
        "responses": responses | {"401": {"description": HTTPStatus.UNAUTHORIZED.phrase}},
        "x-kubernetes-action": verb.action,
        KINDS: endpoint.kind,
    }


def _formats(endpoint: Endpoint) -> list[str]:
    """Named in full: client generators can make nothing of kube-apiserver's */*."""
    return [*_TEXT, request.PROTOBUF] if endpoint.protobuf else [*_TEXT]


def _body(endpoint: Endpoint, verb: Verb) -> Json | None:
    formats = _formats(endpoint)
    match verb.method:
        case "post" | "put":
            return {"content": _content(formats, reference(endpoint.component)), "required": True}
        case "delete":
            return {"content": _content(formats, reference(DELETE_OPTIONS))}
        case "patch":
            # kubectl chooses between a strategic patch and a merge patch by this list.
            formats = [request.JSON_PATCH, request.MERGE_PATCH, request.APPLY_PATCH]
            formats += [request.STRATEGIC_PATCH] if endpoint.strategic_merge else []
            return {"content": _content(formats, reference(PATCH)), "required": True}
    return None


def _content(media_types: list[str], schema: Json) -> Json:
    return {media_type: {"schema": schema} for media_type in media_types}
