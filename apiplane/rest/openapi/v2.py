"""One OpenAPI v2 document out of many v3 ones.

kubectl refuses the whole document over one schema that it cannot read, so whatever v2 or
kubectl lacks is loosened or left out, as kube-apiserver does for custom resources.
"""

import logging
from collections.abc import Container, Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from apiplane.api.objects import Json
from apiplane.rest.openapi.v3 import INFO, SECURITY_SCHEMES
from apiplane.schema.builtin.components import KINDS, REFERENCE_PREFIX

log = logging.getLogger(__name__)

METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
_TYPES = ("object", "array", "string", "integer", "number", "boolean")

_Count = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class _Keywords(Struct, rename="camel", omit_defaults=True):
    """Those that hold no schema and mean the same in both versions. Defaults are not published."""

    description: str = ""
    title: str = ""
    format: str = ""
    pattern: str = ""
    enum: list[Any] = []
    example: Any = None
    maximum: _Count | float | None = None
    minimum: _Count | float | None = None
    multiple_of: _Count | float | None = None
    exclusive_maximum: bool = False
    exclusive_minimum: bool = False
    max_length: _Count | None = None
    min_length: _Count | None = None
    max_items: _Count | None = None
    min_items: _Count | None = None
    unique_items: bool = False
    max_properties: _Count | None = None
    min_properties: _Count | None = None


class _Shape(Struct, rename="camel"):
    ref: str = field(default="", name="$ref")
    type: str = ""
    nullable: bool = False
    required: list[str] = []
    properties: dict[str, Json] | None = None
    additional_properties: Json | bool | None = None
    items: Json | list[Any] | None = None
    all_of: list[Json] = []
    one_of: list[Json] = []
    preserves: bool = field(default=False, name="x-kubernetes-preserve-unknown-fields")
    embedded: bool = field(default=False, name="x-kubernetes-embedded-resource")


class _Media(Struct):
    schema: Json | None = None


class _Payload(Struct):
    """A request's body, or a response."""

    description: str = ""
    required: bool = False
    content: dict[str, _Media] = {}


class _Parameter(Struct):
    name: str = ""
    place: str = field(default="", name="in")
    description: str = ""
    required: bool = False
    schema: _Shape = field(default_factory=_Shape)


class _Operation(Struct, rename="camel"):
    operation_id: str = ""
    description: str = ""
    tags: list[str] = []
    parameters: list[_Parameter] = []
    request_body: _Payload | None = None
    responses: dict[str, _Payload] = {}


class _Components(Struct):
    schemas: dict[str, Json] = {}


class _Document(Struct):
    paths: dict[str, Json] = {}
    components: _Components = field(default_factory=_Components)


def v2_document(v3_documents: Iterable[Json]) -> Json:
    """Where documents share a name, the first wins. One that is not OpenAPI is left out."""
    paths: Json = {}
    definitions: Json = {}
    for source in v3_documents:
        try:
            document = msgspec.convert(source, _Document)
            schemas = document.components.schemas
            converter = _Converter(schemas)
            new_paths = {path: converter.path(item) for path, item in document.paths.items()}
            new_definitions = {
                name: converter.definition(schema)
                for name, schema in schemas.items()
                if name not in definitions
            }
        except msgspec.ValidationError as error:
            log.warning("an OpenAPI v3 document is left out of v2: %s", error)
            continue
        paths = new_paths | paths
        definitions |= new_definitions
    return {
        "swagger": "2.0",
        "info": INFO,
        "paths": dict(sorted(paths.items())),
        "definitions": dict(sorted(definitions.items())),
        "securityDefinitions": SECURITY_SCHEMES,
        "security": [{name: []} for name in SECURITY_SCHEMES],
    }


def extensions(source: Json) -> Json:
    return {key: value for key, value in source.items() if key.startswith("x-")}


def _without_blanks(values: Json) -> Json:
    return {key: value for key, value in values.items() if value}


class _Converter:
    def __init__(self, defined: Container[str]) -> None:
        self._defined = defined

    def path(self, item: Json) -> Json:
        shared = _parameters(msgspec.convert(item.get("parameters", []), list[_Parameter]))
        operations = {method: self._operation(item[method]) for method in METHODS if method in item}
        return operations | _without_blanks({"parameters": shared})

    def _operation(self, source: Json) -> Json:
        operation = msgspec.convert(source, _Operation)
        parameters = _parameters(operation.parameters)
        if body := operation.request_body:
            named = _without_blanks({"name": "body", "in": "body", "required": body.required})
            parameters.insert(0, named | {"schema": {}} | self._carried(body))
        responses = operation.responses
        produced = [media for response in responses.values() for media in response.content]
        converted = {
            "description": operation.description,
            "consumes": list(body.content) if body else ["*/*"],
            "produces": list(dict.fromkeys(produced)),
            "schemes": ["https"],
            "tags": operation.tags,
            "operationId": operation.operation_id,
            "parameters": parameters,
            "responses": {
                code: {"description": response.description} | self._carried(response)
                for code, response in responses.items()
            },
        }
        return _without_blanks(converted) | extensions(source)

    def _carried(self, payload: _Payload) -> Json:
        for media in payload.content.values():
            if media.schema is not None:
                return {"schema": self._schema(media.schema)}
        return {}

    def definition(self, source: Json) -> Json:
        if KINDS in source and source.get("x-kubernetes-preserve-unknown-fields"):
            return {"type": "object", KINDS: source[KINDS]}
        return self._schema(source)

    def _schema(self, source: Json) -> Json:
        shape = msgspec.convert(source, _Shape)
        schema: Json = msgspec.to_builtins(msgspec.convert(source, _Keywords)) | extensions(source)
        target = shape.ref or (shape.all_of[0].get("$ref") if len(shape.all_of) == 1 else None)
        if isinstance(target, str):
            name = target.removeprefix(REFERENCE_PREFIX)
            return schema | ({"$ref": f"#/definitions/{name}"} if name in self._defined else {})
        if json_type := _type(shape):
            schema["type"] = json_type
        return schema | self._children(shape)

    def _children(self, shape: _Shape) -> Json:
        children: Json = {}
        values = shape.additional_properties
        if values is not None:
            children["additionalProperties"] = (
                values if isinstance(values, bool) else self._schema(values)
            )
        # kubectl takes null, and any field that is not listed, for a mistake.
        closed = not (shape.nullable or shape.preserves)
        properties = (shape.properties or {}) if closed else {}
        if properties:
            children["properties"] = {name: self._schema(held) for name, held in properties.items()}
        if closed and isinstance(shape.items, dict):
            children["items"] = self._schema(shape.items)
        return children | _without_blanks({"required": _required(shape, properties)})


def _required(shape: _Shape, properties: dict[str, Json]) -> list[str]:
    values = shape.additional_properties
    if isinstance(values, dict) and values.get("nullable"):
        return []
    optional = {name for name, held in properties.items() if held.get("nullable")}
    if shape.embedded and shape.preserves:
        optional |= {"apiVersion", "kind"}
    return [name for name in shape.required if name not in optional]


def _type(shape: _Shape) -> str:
    if not shape.type and {"type": "string"} in shape.one_of:
        return "string"  # A quantity or an int-or-string: kubectl takes any scalar for a string.
    loose = shape.preserves and shape.type in ("object", "array")
    itemless = shape.type == "array" and not isinstance(shape.items, dict)
    return "" if shape.nullable or loose or itemless or shape.type not in _TYPES else shape.type


def _parameters(parameters: list[_Parameter]) -> list[Json]:
    return [
        _without_blanks(
            {
                "name": parameter.name,
                "in": parameter.place,
                "description": parameter.description,
                "required": parameter.required,
                "type": parameter.schema.type or "string",
            }
        )
        for parameter in parameters
        if parameter.place in ("path", "query")
    ]
