"""Moves custom objects between the versions of their definition."""

import uuid
from collections.abc import Mapping

from apiplane.api.errors import ApiError, BadRequest
from apiplane.api.metadata import validate_annotations, validate_labels
from apiplane.api.objects import Json, copy_fields, dig
from apiplane.api.tasks import paced
from apiplane.schema.node import Node
from apiplane.schema.structural import StructuralSchema
from apiserver.webhooks.caller import WebhookCaller, WebhookFailed
from apiserver.webhooks.config import REVIEW_VERSIONS

_TIMEOUT = 30
_OBJECTS_PER_CALL = 500


class CustomConversion:
    def __init__(
        self,
        schemas: Mapping[str, StructuralSchema],
        stored_as: str,
        webhook: Json | None,
        caller: WebhookCaller,
    ) -> None:
        self.stored_as = stored_as
        self._schemas = schemas
        self._webhook = webhook
        self._caller = caller

    def moved_root(self, api_version: str) -> Node | None:
        schema = self._schemas.get(api_version) if self._webhook else None
        return schema.root if schema else None

    async def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        """As in Kubernetes, an object gets the defaults of its own version and the stored one."""
        await paced(self._refresh, objects)
        foreign = [obj for obj in objects if obj["apiVersion"] != api_version]
        if self._webhook is not None:
            for start in range(0, len(foreign), _OBJECTS_PER_CALL):
                await self._ask(
                    self._webhook, foreign[start : start + _OBJECTS_PER_CALL], api_version
                )
        schema = self._schemas[api_version]
        fit = schema.normalize if api_version == self.stored_as else schema.prune
        for obj in foreign:
            obj["apiVersion"] = api_version
        try:
            await paced(fit, foreign)
        except BadRequest as error:
            raise ApiError(f"conversion to {api_version} gave a bad object: {error}") from None
        return objects

    def _refresh(self, obj: Json) -> None:
        if schema := self._schemas.get(obj["apiVersion"]):
            schema.refresh(obj)

    async def _ask(self, webhook: Json, objects: list[Json], api_version: str) -> None:
        """Replace the content of each object with the webhook's."""
        spoken = next(v for v in webhook["conversionReviewVersions"] if v in REVIEW_VERSIONS)
        uid = str(uuid.uuid4())
        review = {
            "apiVersion": f"apiextensions.k8s.io/{spoken}",
            "kind": "ConversionReview",
            "request": {"uid": uid, "desiredAPIVersion": api_version, "objects": objects},
        }
        try:
            answer = await self._caller.post(webhook["clientConfig"], review, _TIMEOUT)
            for obj, result in zip(objects, _results(answer, uid, len(objects)), strict=True):
                _adopt(obj, result, api_version)
        except WebhookFailed as failure:
            what = f"{objects[0]['apiVersion']}, Kind={objects[0]['kind']}"
            raise ApiError(f"conversion webhook for {what} failed: {failure}") from None


def _results(answer: Json, uid: str, count: int) -> list[Json]:
    if dig(answer, "response", "uid") != uid:
        raise WebhookFailed("its answer lacks a response with the request's uid")
    if dig(answer, "response", "result", "status") != "Success":
        raise WebhookFailed(dig(answer, "response", "result", "message") or "it gave no reason")
    results = dig(answer, "response", "convertedObjects")
    if type(results) is not list or len(results) != count:
        raise WebhookFailed(f"it did not return {count} objects")
    return results


def _adopt(obj: Json, result: Json, api_version: str) -> None:
    """Of the metadata, a webhook may change only labels and annotations."""
    meta = obj["metadata"]
    if (dig(result, "apiVersion"), dig(result, "kind")) != (api_version, obj["kind"]):
        raise WebhookFailed(f"it returned an object that is not a {obj['kind']} of {api_version}")
    for name in ("name", "namespace", "uid"):
        if (dig(result, "metadata", name) or "") != meta.get(name, ""):
            raise WebhookFailed(f"it changed metadata.{name}")
    for name, validate in (("labels", validate_labels), ("annotations", validate_annotations)):
        values = dig(result, "metadata", name) or {}
        if type(values) is not dict or any(type(value) is not str for value in values.values()):
            raise WebhookFailed(f"its metadata.{name} is not a map of strings")
        if problems := validate(values, f"metadata.{name}"):
            raise WebhookFailed(problems[0])
        copy_fields({name: values} if values else {}, meta, [name])
    obj.clear()
    obj.update(result, metadata=meta)
