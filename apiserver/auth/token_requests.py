"""`serviceaccounts/NAME/token`, which is behind `kubectl create token`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from apiplane.api import causes
from apiplane.api.errors import BadRequest, Conflict, Invalid, NotFound, Subject
from apiplane.api.objects import Json, encode, split_api_version, timestamp
from apiplane.api.replies import Document, Reply
from apiplane.api.request import Request
from apiplane.api.tasks import weighed
from apiplane.rest.attempts import Plan
from apiplane.rest.behavior import Behavior, FieldPath, Write
from apiplane.rest.catalog import Catalog
from apiplane.rest.options import check_write_options
from apiplane.rest.proposals import propose
from apiplane.rest.resource import Resource, Subresource
from apiplane.rest.service import RestService
from apiplane.rest.writes import settled
from apiplane.schema.builtin import schema_of
from apiplane.storage.record import Key, Record
from apiserver.auth.identity_reviews import GROUP
from apiserver.auth.tokens.accounts import Binding, Reference
from apiserver.auth.tokens.signed import MAX_TOKEN_LENGTH
from apiserver.auth.tokens.verifier import TokenVerifier
from apiserver.kinds.base import Storages

_KIND = "TokenRequest"
_DEFAULT_SECONDS, _MIN_SECONDS, _MAX_SECONDS = 3600, 600, 2**32
_BINDABLE = {"Pod": "pods", "Secret": "secrets", "Node": "nodes"}


class _TokenRequest(Behavior):
    def default(self, obj: Json) -> None:
        if obj["spec"].get("expirationSeconds") is None:
            obj["spec"]["expirationSeconds"] = _DEFAULT_SECONDS

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        return ()


def with_token_requests(catalog: Catalog, tokens: TokenVerifier, storages: Storages) -> Catalog:
    accounts = catalog.find("", "v1", "serviceaccounts")
    issuing = Subresource(("create",), partial(_serve, tokens, storages), (GROUP, "v1", _KIND))
    return catalog.with_resources(
        replace(each, subresources={"token": issuing}) if each is accounts else each
        for each in catalog
    )


async def _serve(
    tokens: TokenVerifier, storages: Storages, request: Request, service: RestService
) -> Reply:
    check_write_options(request)

    async def plan(write: Write, record: Record | None) -> Plan:
        asked = await weighed(len(request.body), _read, write.resource, request)
        if record is None:
            raise NotFound.of(request.subject)
        account = Reference(request.name, record.load()["metadata"]["uid"])
        asked = await service.admit(request, asked, write)
        _check(asked, account)
        binding = Binding(request.namespace, account)
        if (reference := asked["spec"].get("boundObjectRef")) is not None:
            await _bind(binding, reference, write, storages)
        return settled(Document(encode(_grant(tokens, asked, binding)), 201))

    return await service.write(request, plan)


def _read(accounts: Resource, request: Request) -> Json:
    schema = schema_of(f"{GROUP}/v1", _KIND)
    posted = replace(accounts, group=GROUP, kind=_KIND, schema=schema, behavior=_TokenRequest())
    # The body need not repeat the name in the path.
    asked = propose(posted, replace(request, name=""), None)
    asked["metadata"].setdefault("name", request.name)
    return asked


def _check(asked: Json, account: Reference) -> None:
    subject, meta = Subject(GROUP, _KIND, account.name), asked["metadata"]
    if meta.get("name") != account.name:
        cause = causes.invalid("metadata.name", meta.get("name"), "must be the ServiceAccount's")
        raise Invalid.of(subject, [cause])
    if meta.setdefault("uid", account.uid) != account.uid:
        raise Conflict.of(subject, f"the ServiceAccount's uid is {account.uid}, not {meta['uid']}")
    if not _MIN_SECONDS <= (seconds := asked["spec"].get("expirationSeconds") or 0) <= _MAX_SECONDS:
        detail = "must be from 10 minutes to 2^32 seconds"
        raise Invalid.of(subject, [causes.invalid("spec.expirationSeconds", seconds, detail)])


async def _bind(binding: Binding, reference: Json, write: Write, storages: Storages) -> None:
    async def find(plural: str, name: str) -> Json | None:
        key = Key("" if plural == "nodes" else binding.namespace, name)
        record = await write.rely_on(storages("", plural), key)
        return record.load() if record else None

    kind, name = reference.get("kind", ""), reference.get("name", "")
    if split_api_version(reference.get("apiVersion", ""))[0] or kind not in _BINDABLE or not name:
        raise BadRequest("a token can be bound only to a named Pod, Secret or Node")
    if (bound := await find(_BINDABLE[kind], name)) is None:
        raise NotFound.of(Subject("", _BINDABLE[kind], name))
    if kind == "Pod":
        if bound["spec"].get("serviceAccountName") != binding.serviceaccount.name:
            raise BadRequest(f'the pod "{name}" runs as another ServiceAccount')
        if node_name := bound["spec"].get("nodeName"):
            node = await find("nodes", node_name)
            binding.node = Reference(node_name, node["metadata"]["uid"] if node else "")
    uid = bound["metadata"]["uid"]
    if reference.get("uid", uid) != uid:
        raise Conflict.of(Subject("", kind, name), f"its uid is not {reference['uid']}")
    setattr(binding, kind.lower(), Reference(name, uid))


def _grant(tokens: TokenVerifier, asked: Json, binding: Binding) -> Json:
    spec, now = asked["spec"], int(time.time())
    spec["audiences"] = spec.get("audiences") or tokens.api_audiences
    longest = int(tokens.accounts.settings.max_expiration) or _MAX_SECONDS
    seconds = spec["expirationSeconds"] = min(spec["expirationSeconds"], longest)
    token = tokens.accounts.issue(binding, spec["audiences"], now, seconds)
    if len(token) > MAX_TOKEN_LENGTH:
        raise BadRequest(f"these audiences make a token of over {MAX_TOKEN_LENGTH} bytes")
    asked["metadata"]["creationTimestamp"] = timestamp(now)
    return asked | {"status": {"token": token, "expirationTimestamp": timestamp(now + seconds)}}
