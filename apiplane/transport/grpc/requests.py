"""A Request as the messages of the contract, and back."""

from typing import Any

import msgspec
from google.protobuf.message import Message

from apiplane.api.encoding import load_json, load_yaml
from apiplane.api.errors import BadRequest, UnsupportedMediaType
from apiplane.api.objects import encode
from apiplane.api.request import (
    APPLY_PATCH,
    JSON,
    JSON_PATCH,
    MERGE_PATCH,
    STRATEGIC_PATCH,
    YAML,
    Options,
    Request,
    User,
    View,
)
from apiplane.transport.grpc.stubs import extension_pb2 as pb

_VIEWS = {View.OBJECT: pb.VIEW_OBJECT, View.TABLE: pb.VIEW_TABLE, View.METADATA: pb.VIEW_METADATA}
_VIEW_OF = {number: view for view, number in _VIEWS.items()}
_PATCH_TYPES = {
    JSON_PATCH: pb.PATCH_TYPE_JSON,
    MERGE_PATCH: pb.PATCH_TYPE_MERGE,
    STRATEGIC_PATCH: pb.PATCH_TYPE_STRATEGIC,
    APPLY_PATCH: pb.PATCH_TYPE_APPLY,
}
_MEDIA_TYPE_OF = {number: media_type for media_type, number in _PATCH_TYPES.items()}
_OPTION_NAMES = {"continue_token": "continue_"}
"""Other fields of the option messages have the names that they have in Options."""


class _Preconditions(msgspec.Struct, rename="camel", omit_defaults=True):
    uid: str | None = None
    resource_version: str | None = None


class _Deletion(msgspec.Struct, rename="camel", omit_defaults=True):
    dry_run: list[str] | None = None
    grace_period_seconds: int | None = None
    propagation_policy: str | None = None
    orphan_dependents: bool | None = None
    preconditions: _Preconditions | None = None


def call_message(request: Request) -> pb.Call:
    user = request.user
    return pb.Call(
        group=request.group,
        version=request.version,
        resource=request.resource,
        namespace=request.namespace,
        name=request.name,
        subresource=request.subresource,
        user=pb.User(
            name=user.name,
            uid=user.uid,
            groups=user.groups,
            extra=[
                pb.Parameter(name=name, value=value)
                for name, values in user.extra.items()
                for value in values
            ],
        ),
        user_agent=request.user_agent,
        parameters=[pb.Parameter(name=name, value=value) for name, value in request.parameters],
        view=_VIEWS[request.view],
        include_object=request.options.include_object,
        parent=request.parent,
        admission=request.admission,
    )


def get_message(request: Request) -> pb.GetRequest:
    version = request.options.resource_version
    return pb.GetRequest(call=call_message(request), resource_version=version)


def list_message(request: Request) -> pb.ListRequest:
    options = pb.ListOptions(**_chosen(pb.ListOptions, request.options))
    return pb.ListRequest(call=call_message(request), options=options)


def write_message(request: Request) -> pb.WriteRequest:
    options = pb.WriteOptions(**_chosen(pb.WriteOptions, request.options))
    return pb.WriteRequest(call=call_message(request), options=options, object=_json_body(request))


def patch_message(request: Request) -> pb.PatchRequest:
    if request.media_type not in _PATCH_TYPES:
        raise UnsupportedMediaType(f"a patch must be one of: {', '.join(_PATCH_TYPES)}")
    is_yaml = request.media_type == APPLY_PATCH
    return pb.PatchRequest(
        call=call_message(request),
        options=pb.WriteOptions(**_chosen(pb.WriteOptions, request.options)),
        type=_PATCH_TYPES[request.media_type],
        patch=_from_yaml(request) if is_yaml else request.body,
    )


def delete_message(request: Request) -> pb.DeleteRequest:
    """Options come from the body if there is one, and otherwise from the query."""
    options: dict[str, Any]
    if request.body:
        try:
            deletion = msgspec.convert(load_json(_json_body(request)), _Deletion)
        except msgspec.ValidationError as error:
            raise BadRequest(f"the delete options cannot be read: {error}") from None
        preconditions = deletion.preconditions or _Preconditions()
        options = _chosen(pb.DeleteOptions, deletion) | {
            "dry_run": deletion.dry_run or request.options.dry_run,
            "precondition_uid": preconditions.uid,
            "precondition_resource_version": preconditions.resource_version,
        }
    else:
        options = _chosen(pb.DeleteOptions, request.options)
    return pb.DeleteRequest(
        call=call_message(request),
        options=pb.DeleteOptions(**options),
        selection=pb.ListOptions(**_chosen(pb.ListOptions, request.options)),
    )


def _chosen(message: type[Message], options: Options | _Deletion) -> dict[str, Any]:
    names = message.DESCRIPTOR.fields_by_name
    return {name: getattr(options, _OPTION_NAMES.get(name, name), None) for name in names}


def _json_body(request: Request) -> bytes:
    if request.media_type == YAML:
        return _from_yaml(request)
    if request.media_type != JSON:
        raise UnsupportedMediaType(f"{request.api_version} takes bodies in {JSON} or {YAML}")
    return request.body


def _from_yaml(request: Request) -> bytes:
    """Repeated keys do not survive this, so they are reported here."""
    duplicates: list[str] = []
    body = encode(load_yaml(request.body, duplicates))
    problems = [f'duplicate field "{path}"' for path in duplicates]
    if problems and request.options.field_validation == "Strict":
        raise BadRequest(f"strict decoding error: {', '.join(problems)}")
    if request.options.field_validation != "Ignore":
        request.warnings += problems
    return body


def read_call(verb: str, call: pb.Call, **options: Any) -> Request:
    extra: dict[str, list[str]] = {}
    for entry in call.user.extra:
        extra.setdefault(entry.name, []).append(entry.value)
    return Request(
        verb,
        call.group,
        call.version,
        call.resource,
        call.namespace,
        call.name,
        call.subresource,
        options=Options(include_object=call.include_object, **options),
        parameters=[(entry.name, entry.value) for entry in call.parameters],
        view=_VIEW_OF.get(call.view, View.OBJECT),
        user=User(call.user.name, tuple(call.user.groups), call.user.uid, extra),
        user_agent=call.user_agent,
        parent=call.parent,
        admission=tuple(call.admission),
    )


def read_get(message: pb.GetRequest) -> Request:
    return read_call("get", message.call, resource_version=message.resource_version)


def read_list(verb: str, message: pb.ListRequest) -> Request:
    return read_call(verb, message.call, **_given(message.options))


def read_write(verb: str, message: pb.WriteRequest) -> Request:
    request = read_call(verb, message.call, **_given(message.options))
    request.body = message.object
    return request


def read_patch(message: pb.PatchRequest) -> Request:
    request = read_call("patch", message.call, **_given(message.options))
    request.body, request.media_type = message.patch, _MEDIA_TYPE_OF.get(message.type, "")
    return request


def read_delete(verb: str, message: pb.DeleteRequest) -> Request:
    options = _given(message.options)
    preconditions = _Preconditions(
        options.pop("precondition_uid", None), options.pop("precondition_resource_version", None)
    )
    request = read_call(verb, message.call, **options, **_given(message.selection))
    request.body = encode(_Deletion(**options, preconditions=preconditions))
    return request


def _given(options: Message) -> dict[str, Any]:
    return {
        _OPTION_NAMES.get(field.name, field.name): tuple(value) if field.is_repeated else value
        for field, value in options.ListFields()
    }
