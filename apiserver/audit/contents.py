"""What an audit event takes from the bodies of a request and its reply."""

from contextlib import suppress
from typing import Any

from msgspec import Raw

from apiplane.api.encoding import MAX_BODY_BYTES, load_json, load_yaml
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, decode, dig, encode
from apiplane.api.replies import Document, Listing, Reply
from apiplane.api.request import APPLY_PATCH, Request
from apiplane.rest.bodies import load_body
from apiserver.audit.policy import Verdict
from apiserver.audit.redaction import carries_secrets, carries_tokens, without_tokens

MAX_OBJECT_BYTES = MAX_BODY_BYTES
"""A longer list is left out of its event."""
_MAX_REFERENCE_LENGTH = 1024
_REFERENCE_FIELDS = ("name", "uid", "resourceVersion")


def reply_size(reply: Reply | None) -> int:
    if isinstance(reply, Listing):
        return sum(map(len, reply.items))
    return len(reply.body) if isinstance(reply, Document) else 0


def describe(
    request: Request, reply: Reply | None, verdict: Verdict, failed: bool
) -> tuple[Json, Json]:
    """Further fields of the event's objectRef, and of the event itself."""
    sent, reference, fields = _sent(request), {}, {}
    if request.verb in ("create", "update"):
        for name in _REFERENCE_FIELDS:
            if type(value := dig(sent, "metadata", name)) is str and value:
                reference[name] = value[:_MAX_REFERENCE_LENGTH]
    objects = {}
    # A body that was refused may have its token anywhere.
    unsafe = failed and carries_tokens(request)
    if verdict.level != "Metadata" and sent is not None and not unsafe:
        objects["requestObject"] = sent
    if isinstance(reply, Document) and request.verb == "delete":
        outcome = decode(reply.body)
        if outcome.get("kind") == "Status":
            fields["responseStatus"] = outcome
    if verdict.level == "RequestResponse":
        if isinstance(reply, Document):
            objects["responseObject"] = decode(reply.body)
        elif isinstance(reply, Listing):
            objects["responseObject"] = decode(b"".join(reply.pieces(MAX_OBJECT_BYTES)))
    if carries_secrets(request) and not verdict.names_secrets:
        return reference, fields
    for name, obj in objects.items():
        if verdict.omit_managed_fields:
            _drop_managed_fields(obj)
        fields[name] = Raw(encode(without_tokens(obj) if carries_tokens(request) else obj))
    return reference, fields


def _sent(request: Request) -> Any:
    if request.body:
        with suppress(ApiError):
            if request.verb != "patch":
                return load_body(request)
            return (load_yaml if request.media_type == APPLY_PATCH else load_json)(request.body)
    return None


def _drop_managed_fields(obj: Any) -> None:
    items, rows = dig(obj, "items"), dig(obj, "rows")
    inner = items if type(items) is list else []
    if type(rows) is list:
        inner = [dig(row, "object") for row in rows]
    for each in (obj, *inner):
        if type(meta := dig(each, "metadata")) is dict:
            meta.pop("managedFields", None)
