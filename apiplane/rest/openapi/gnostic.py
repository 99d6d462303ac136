"""An OpenAPI v2 document as the protobuf message of the gnostic project, which Go clients ask for.

The tables cover what `v2_document` writes.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from apiplane.api.objects import Json
from apiplane.rest.openapi.v2 import METHODS, extensions
from apiplane.schema.protobuf.codecs import list_codec, map_codec
from apiplane.schema.protobuf.layout import Layout, Slot, attribute, message_class
from apiplane.schema.protobuf.scalars import Codec

_STRING, _BOOL = Codec(Slot("string")), Codec(Slot("bool"))
_COUNT, _NUMBER = Codec(Slot("int64")), Codec(Slot("double"))
_STRINGS = list_codec(_STRING)
_EXTENSIONS = "x-*"

Fields = Mapping[str, tuple[int, Codec]]


def v2_protobuf(v2: Json) -> bytes:
    message, write = _compiled()
    data: bytes = message(**write(v2)).SerializeToString()
    return data


def _message(fields: Fields, layout: Layout | None = None) -> Codec:
    layout = layout or Layout()
    layout.slots = {number: codec.slot for number, codec in fields.values()}

    def write(source: Json) -> Json:
        present = source | {_EXTENSIONS: extensions(source)}
        return {
            attribute(fields[key][0]): fields[key][1].write(value)
            for key, value in present.items()
            if key in fields
        }

    return Codec(Slot(layout), write)


def _one_of(choose: Callable[[Any], int], options: Mapping[int, Codec]) -> Codec:
    def write(value: Any) -> Json:
        number = choose(value)
        return {attribute(number): options[number].write(value)}

    return Codec(Slot(Layout({number: codec.slot for number, codec in options.items()})), write)


def _inside(number: int, codec: Codec) -> Codec:
    return _one_of(lambda value: number, {number: codec})


def _lone(codec: Codec) -> Codec:
    """A list in gnostic, where the document has one value."""
    return _inside(1, Codec(Slot(codec.slot.type, True), lambda value: [codec.write(value)]))


# Free-form values travel as YAML text, which JSON is.
_ANY = _inside(2, Codec(Slot("string"), lambda value: json.dumps(value, ensure_ascii=False)))


def _schema() -> Codec:
    layout = Layout()
    nested = Codec(Slot(layout), lambda value: schema.write(value))
    values = _one_of(lambda value: 2 if isinstance(value, bool) else 1, {1: nested, 2: _BOOL})
    fields = {
        "$ref": (1, _STRING),
        "format": (2, _STRING),
        "title": (3, _STRING),
        "description": (4, _STRING),
        "multipleOf": (6, _NUMBER),
        "maximum": (7, _NUMBER),
        "exclusiveMaximum": (8, _BOOL),
        "minimum": (9, _NUMBER),
        "exclusiveMinimum": (10, _BOOL),
        "maxLength": (11, _COUNT),
        "minLength": (12, _COUNT),
        "pattern": (13, _STRING),
        "maxItems": (14, _COUNT),
        "minItems": (15, _COUNT),
        "uniqueItems": (16, _BOOL),
        "maxProperties": (17, _COUNT),
        "minProperties": (18, _COUNT),
        "required": (19, _STRINGS),
        "enum": (20, list_codec(_ANY)),
        "additionalProperties": (21, values),
        "type": (22, _lone(_STRING)),
        "items": (23, _lone(nested)),
        "properties": (25, _inside(1, map_codec(nested))),
        "example": (30, _ANY),
        _EXTENSIONS: (31, map_codec(_ANY)),
    }
    schema = _message(fields, layout)
    return schema


def _parameters(schema: Codec) -> Codec:
    common = {"required": (1, _BOOL), "in": (2, _STRING), "description": (3, _STRING)}
    query = _message({**common, "name": (4, _STRING), "type": (6, _STRING)})
    path = _message({**common, "name": (4, _STRING), "type": (5, _STRING)})
    body = _message(
        {"name": (2, _STRING), "in": (3, _STRING), "required": (4, _BOOL), "schema": (5, schema)}
    )
    in_url = _one_of(lambda value: 3 if value["in"] == "query" else 4, {3: query, 4: path})
    parameter = _one_of(lambda value: 1 if value["in"] == "body" else 2, {1: body, 2: in_url})
    return list_codec(_inside(1, parameter))


def _path(schema: Codec) -> Codec:
    parameters = _parameters(schema)
    response = _message({"description": (1, _STRING), "schema": (2, _inside(1, schema))})
    operation = _message(
        {
            "tags": (1, _STRINGS),
            "description": (3, _STRING),
            "operationId": (5, _STRING),
            "produces": (6, _STRINGS),
            "consumes": (7, _STRINGS),
            "parameters": (8, parameters),
            "responses": (9, _inside(1, map_codec(_inside(1, response)))),
            "schemes": (10, _STRINGS),
            _EXTENSIONS: (13, map_codec(_ANY)),
        }
    )
    operations = {method: (number, operation) for number, method in enumerate(METHODS, 2)}
    return _message({**operations, "parameters": (9, parameters)})


@cache
def _compiled() -> tuple[Any, Callable[[Json], Json]]:
    schema = _schema()
    api_key = _message({"type": (1, _STRING), "name": (2, _STRING), "in": (3, _STRING)})
    layout = Layout()
    fields = {
        "swagger": (1, _STRING),
        "info": (2, _message({"title": (1, _STRING), "version": (2, _STRING)})),
        "paths": (8, _inside(2, map_codec(_path(schema)))),
        "definitions": (9, _inside(1, map_codec(schema))),
        "security": (12, list_codec(_inside(1, map_codec(_inside(1, _STRINGS))))),
        "securityDefinitions": (13, _inside(1, map_codec(_inside(2, api_key)))),
    }
    document = _message(fields, layout)
    return message_class(layout), document.write
