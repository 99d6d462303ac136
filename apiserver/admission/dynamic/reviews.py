"""The AdmissionReview that goes to a webhook, and what may come back."""

import uuid
from typing import Any

import msgspec
from msgspec import Struct

from apiplane.api.encoding import load_json
from apiplane.api.errors import ApiError, BadRequest
from apiplane.api.objects import Json
from apiserver.webhooks.caller import WebhookCaller, WebhookFailed
from apiserver.webhooks.config import REVIEW_VERSIONS

_KIND = "AdmissionReview"
_JSON_PATCH = "JSONPatch"


class _Cause(Struct, omit_defaults=True):
    reason: str | None = None
    field: str | None = None
    message: str | None = None


class _Details(Struct, rename="camel", omit_defaults=True):
    group: str | None = None
    kind: str | None = None
    name: str | None = None
    causes: list[_Cause] | None = None
    retry_after_seconds: int | None = None


class _Status(Struct, omit_defaults=True):
    code: int | None = None
    reason: str | None = None
    message: str | None = None
    details: _Details | None = None


class Response(Struct, rename="camel"):
    uid: str | None = None
    allowed: bool | None = None
    status: _Status | None = None
    patch: bytes | None = None
    patch_type: str | None = None
    audit_annotations: dict[str, str] | None = None
    warnings: list[str] | None = None

    def operations(self) -> list[Any]:
        """A fresh copy of the patch."""
        try:
            operations = load_json(self.patch or b"[]")
        except BadRequest as error:
            raise WebhookFailed(f"its patch cannot be decoded: {error}") from None
        if operations is None:
            return []
        if type(operations) is not list or any(type(each) is not dict for each in operations):
            raise WebhookFailed("its patch is not a list of operations")
        if operations and self.patch_type != _JSON_PATCH:
            raise WebhookFailed(f"its patchType is not {_JSON_PATCH}")
        return operations

    def denial(self, webhook: str) -> ApiError:
        status = self.status or _Status()
        why = status.message or status.reason
        message = f'admission webhook "{webhook}" denied the request'
        message += f": {why}" if why else " without explanation"
        code = status.code if status.code and 400 <= status.code < 600 else 400
        return ApiError.from_status(
            msgspec.to_builtins(status) | {"message": message, "code": code}
        )


class _Review(Struct, rename="camel"):
    api_version: str | None = None
    kind: str | None = None
    response: Response | None = None


async def ask(
    caller: WebhookCaller, webhook: Json, question: Json, timeout: float, *, mutating: bool
) -> Response:
    """Raises WebhookFailed. Only a mutating webhook's response has a patch."""
    version = next(v for v in webhook["admissionReviewVersions"] if v in REVIEW_VERSIONS)
    api_version, uid = f"admission.k8s.io/{version}", str(uuid.uuid4())
    sent = {"kind": _KIND, "apiVersion": api_version, "request": {"uid": uid, **question}}
    answer = await caller.post(webhook["clientConfig"], sent, timeout)
    try:
        review = msgspec.convert(answer, _Review)
    except msgspec.ValidationError as error:
        raise WebhookFailed(f"its answer is no {_KIND}: {error}") from None
    if (response := review.response) is None:
        raise WebhookFailed("its answer has no response")
    if version == "v1beta1":
        response.patch, response.patch_type = response.patch if mutating else None, _JSON_PATCH
        return response
    patches = bool(response.patch)
    for is_wrong, why in (
        (response.uid != uid, "its response lacks the request's uid"),
        ((review.api_version, review.kind) != (api_version, _KIND), f"it sent no v1 {_KIND}"),
        (patches and not mutating, "a validating webhook may not send a patch"),
        (patches != (response.patch_type is not None), "patch and patchType must come together"),
    ):
        if is_wrong:
            raise WebhookFailed(why)
    return response
