"""Subresources with a typed input and output: POSTed actions, and queries that are read."""

import inspect
import typing
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from apiplane.api import causes
from apiplane.api.errors import BadRequest, Invalid, Subject
from apiplane.api.objects import Json, encode
from apiplane.api.replies import Document
from apiplane.api.request import Request, User
from apiplane.api.tasks import weighed
from apiplane.rest.bodies import load_body
from apiplane.rest.options import check_write_options
from apiplane.rest.resource import Message
from apiplane.schema.structural import StructuralSchema
from apiplane.sdk import signatures
from apiplane.sdk.form import cause_of
from apiplane.sdk.schemas import message_schema
from apiplane.sdk.types import Struct

Handler = Callable[..., Awaitable[Any]]

_SUCCESS = encode({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"})
_ANY_REQUESTS_PARAMETERS = ("pretty", "timeout")


@dataclass(frozen=True)
class Call:
    """Who called an action, for a handler that has a parameter of this type."""

    user: User
    dry_run: bool
    warn: Callable[[str], None]
    """Sends the caller a warning."""


class Action:
    """A handler takes the object, and then, told apart by their types, an input and a Call."""

    def __init__(self, handler: Handler, verb: str, *, honours_dry_run: bool = False) -> None:
        parameters = list(inspect.signature(handler).parameters)
        name = handler.__name__
        signatures.require(handler, "an action", *parameters or ["obj"], is_async=True)
        hints = typing.get_type_hints(handler)
        self._takes = [hints.get(each) for each in parameters[1:]]
        inputs = [each for each in self._takes if each is not Call]
        if len(inputs) > 1 or not all(map(_is_struct, inputs)):
            raise TypeError(f"after the object, {name} may take one Struct and a Call, annotated")
        if honours_dry_run and Call not in self._takes:
            raise TypeError(f"{name} needs a Call parameter, to know when it is a dry run")
        output = hints.get("return")
        if not _is_struct(output) and output is not type(None):
            raise TypeError(f"{name} needs a return annotation: a Struct, or None")
        self._input: type[Struct] | None = inputs[0] if inputs else None
        self._output: type[Struct] | None = output if _is_struct(output) else None
        self._input_schema = message_schema(self._input or Struct)
        self.messages = (
            Message(self._input.__name__, self._input_schema) if self._input else None,
            Message(self._output.__name__, message_schema(self._output)) if self._output else None,
        )
        self._handler, self._verb, self._honours_dry_run = handler, verb, honours_dry_run
        self._schema = StructuralSchema(self._input_schema)
        if verb == "get":
            _require_flat(name, self._input_schema)

    async def serve(self, request: Request, obj: object) -> Document:
        dry_run = bool(request.options.dry_run)
        if self._verb == "create":
            check_write_options(request)
            if dry_run and not self._honours_dry_run:
                raise BadRequest(f"{request.subresource} cannot be tried as a dry run")
        given = await weighed(len(request.body), self._read, request)
        call = Call(request.user, dry_run, request.warnings.append)
        result = await self._handler(obj, *(call if t is Call else given for t in self._takes))
        if self._output is None:
            return Document(_SUCCESS)
        if not isinstance(result, self._output):
            raise TypeError(f"{self._handler.__name__} returned no {self._output.__name__}")
        head = encode({"apiVersion": request.api_version, "kind": self._output.__name__})
        fields = encode(result)
        return Document(head if fields == b"{}" else b"%b,%b" % (head[:-1], fields[1:]))

    def _read(self, request: Request) -> Struct:
        cls = self._input or Struct
        subject = Subject(request.group, cls.__name__ if self._input else "input", request.name)
        given = self._parameters(request) if self._verb == "get" else _body(request)
        # Refused, not dropped: no stored object would show the caller that it was ignored.
        if unknown := self._schema.normalize(given):
            raise Invalid.of(subject, [causes.forbidden(path, "unknown field") for path in unknown])
        if found := self._schema.validate(given, None):
            raise Invalid.of(subject, found)
        try:
            return msgspec.convert(given, cls)
        except msgspec.ValidationError as error:
            raise Invalid.of(subject, [cause_of(error)]) from None

    def _parameters(self, request: Request) -> Json:
        declared, given = self._input_schema["properties"], dict[str, Any]()
        for name, text in request.parameters:
            schema = declared.get(name, {})
            if schema.get("type") == "array":
                given.setdefault(name, []).append(_scalar(text, schema["items"]))
            elif name in given:
                raise BadRequest(f"the parameter {name[:80]} is given twice")
            elif name in declared or name not in _ANY_REQUESTS_PARAMETERS:
                given[name] = _scalar(text, schema)
        return given


_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}


def _scalar(text: str, schema: Json) -> object:
    """Text that is no value of the type stays text, for the schema to refuse."""
    wanted = _SCALARS.get(schema.get("type", ""), str)
    try:
        return text if wanted is str else msgspec.json.decode(text, type=wanted)
    except msgspec.DecodeError:
        return text


def _body(request: Request) -> Json:
    return load_body(request) if request.body else {}


def _is_struct(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, Struct)


def _require_flat(handler: str, schema: Json) -> None:
    for name, field in schema["properties"].items():
        if name != "metadata" and field.get("items", field).get("type") not in _SCALARS:
            raise TypeError(f"the input of {handler} is a URL's query, which cannot hold {name}")
