"""Writes the events of each request, stage by stage."""

import ipaddress
import uuid
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from aiohttp import web

from apiplane.api.errors import ApiError, BadRequest, Unauthorized
from apiplane.api.objects import Json, encode
from apiplane.api.request import Options, Request, User
from apiplane.api.tasks import weighed
from apiplane.transport.http.exchange import Answer, Exchange
from apiplane.transport.http.requests import as_text
from apiplane.transport.http.responses import REPLY
from apiserver.admission.dynamic.webhooks import PATCH_NOTE
from apiserver.audit import contents
from apiserver.audit.log_file import LogFile
from apiserver.audit.policy import Policy, Stage, Verdict
from apiserver.audit.redaction import carries_secrets, carries_tokens, request_uri
from apiserver.auth.attributes import Attributes
from apiserver.auth.authorization import Authorizer, Decision

AUDIT_ID = "Audit-Id"
_DECISION, _REASON = "authorization.k8s.io/decision", "authorization.k8s.io/reason"
_TRUNCATED = "audit.k8s.io/truncated"
_MAX_HEADER_LENGTH = 1024
_QUOTING_CODES = (400, 422)
"""Refusals whose messages may quote the body."""
_NOBODY = User("")


class Auditor:
    def __init__(self, policy: Policy, log: LogFile, authorizer: Authorizer) -> None:
        self.policy, self.log, self.authorizer = policy, log, authorizer

    def observe(self, answer: Answer) -> Answer:
        async def audited(http: Exchange, request: Request) -> web.StreamResponse:
            trail = Trail(self, http, request)
            http.on_authorized, http.on_response = trail.authorized, trail.responding
            try:
                return await answer(http, request)
            finally:
                await trail.finish()

        return audited


class Trail:
    def __init__(self, auditor: Auditor, http: Exchange, request: Request) -> None:
        self._auditor, self._http, self._request = auditor, http, request
        self._id = as_text(http.headers.get(AUDIT_ID, "")[:_MAX_HEADER_LENGTH])
        self._id = self._id if self._id and self._id.isprintable() else str(uuid.uuid4())
        self._received = _now()
        self._asked = _attributes(request)
        self._verdict = Verdict("None")
        self._event: Json = {}
        """What all stages share. Empty while nothing is to be recorded."""
        self._authorized = self._started = False

    def authorized(self) -> None:
        self._authorized = True
        self._receive()
        if self._event:
            reason = self._auditor.authorizer.authorize(self._request.user, self._asked).reason
            self._note(Decision(True, reason))

    def responding(self, response: web.StreamResponse) -> None:
        if self._request.is_long_running and not self._started:
            self._started = True
            self._write("ResponseStarted", _now())
        response.headers[AUDIT_ID] = self._id

    async def finish(self) -> None:
        http, request = self._http, self._request
        # The reply's headers may be yet to go, and must no longer keep this trail alive.
        http.on_authorized, http.on_response = None, partial(_label, self._id)
        if not self._authorized:
            if isinstance(http.error, Unauthorized):
                self._begin(_NOBODY)
                self._write("ResponseStarted", _now())
                return
            self._receive()
            # A refusal to impersonate is no decision about the request itself.
            if http.error and http.error.message == self._asked.refusal(request.user).message:
                self._note(Decision(False))
        if not self._event:
            return
        if request.is_long_running and not self._started:
            self._write("ResponseStarted", _now())
        ended = _now()
        try:
            await self._add_contents()
        finally:
            self._write("Panic" if http.crashed else "ResponseComplete", ended)

    def _receive(self) -> None:
        # The policy goes by who is calling, not by whom they act as.
        self._begin(self._request.impersonator or self._request.user)
        self._write("RequestReceived", self._received)

    def _begin(self, caller: User) -> None:
        http, request, asked = self._http, self._request, self._asked
        self._verdict = self._auditor.policy.judge(caller, asked)
        if self._verdict.level == "None":
            return
        reference = {
            "resource": request.resource,
            "namespace": asked.namespace,
            "name": asked.name,
            "apiGroup": request.group,
            "apiVersion": request.version,
            "subresource": request.subresource,
        }
        self._event = {
            "kind": "Event",
            "apiVersion": "audit.k8s.io/v1",
            "level": self._verdict.level,
            "auditID": self._id,
            "stage": "",
            "requestURI": request_uri(http),
            "verb": request.verb,
            "user": _user(caller),
            "sourceIPs": _source_addresses(http),
            **_present({"userAgent": request.user_agent[:_MAX_HEADER_LENGTH]}),
            **_present({"objectRef": _present(reference)}),
            "requestReceivedTimestamp": self._received,
        }

    def _note(self, decision: Decision) -> None:
        self._request.annotations |= {
            _DECISION: "allow" if decision else "forbid",
            _REASON: decision.reason,
        }

    async def _add_contents(self) -> None:
        request, verdict, reply = self._request, self._verdict, self._http.get(REPLY)
        if verdict.level != "RequestResponse" and request.verb != "delete":
            reply = None
            if not request.body or (verdict.level == "Metadata" and request.verb == "patch"):
                return
        # This stays if the client hangs up while its bodies are being read.
        request.annotations[_TRUNCATED] = "true"
        size = contents.reply_size(reply)
        fits = size <= contents.MAX_OBJECT_BYTES
        with suppress(ApiError):
            reference, fields = await weighed(
                len(request.body) + size * fits,
                contents.describe,
                request,
                reply if fits else None,
                verdict,
                self._http.status >= 400,
            )
            if reference:
                known = self._event["objectRef"]
                self._event["objectRef"] = reference | known
            self._event |= fields
            if fits:
                del request.annotations[_TRUNCATED]

    def _status(self) -> Json:
        error, request = self._http.error, self._request
        status = error.to_status() if error else self._event.get("responseStatus", {})
        private = carries_tokens(request) or (
            carries_secrets(request) and not self._verdict.names_secrets
        )
        if error and private and error.code in _QUOTING_CODES:
            status = {name: status[name] for name in ("status", "reason")}
        shown = {name: status[name] for name in status if name not in ("kind", "apiVersion")}
        return {"metadata": {}, **shown, "code": self._http.status}

    def _write(self, stage: Stage, moment: str) -> None:
        if not self._event or stage in self._verdict.omit_stages:
            return
        event = self._event | {"stage": stage, "stageTimestamp": moment}
        if stage != "RequestReceived":
            request = self._request
            status = event["responseStatus"] = self._status()
            if self._http.error and event["level"] == "RequestResponse":
                event["responseObject"] = {"kind": "Status", "apiVersion": "v1", **status}
            if request.impersonator:
                event["impersonatedUser"] = _user(request.user)
            event |= _present({"annotations": self._annotations(event["level"])})
        self._auditor.log.append(encode(event) + b"\n")

    def _annotations(self, level: str) -> dict[str, str]:
        """A webhook's patch is content, and is shown only where a request's body would be."""
        notes = self._request.annotations
        if level != "Metadata" and not carries_secrets(self._request):
            return notes
        return {key: note for key, note in notes.items() if not key.startswith(PATCH_NOTE)}


def _label(audit_id: str, response: web.StreamResponse) -> None:
    response.headers[AUDIT_ID] = audit_id


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _user(user: User) -> Json:
    return _present(
        {"username": user.name, "uid": user.uid, "groups": user.groups, "extra": dict(user.extra)}
    )


def _attributes(request: Request) -> Attributes:
    try:
        return Attributes.of(request)
    except BadRequest:
        return Attributes.of(replace(request, options=Options()))


def _source_addresses(http: web.BaseRequest) -> list[str]:
    """Only the last is certain: the client writes the others."""
    claimed = f"{http.headers.get('X-Forwarded-For', '')},{http.headers.get('X-Real-Ip', '')}"
    addresses = []
    for text in filter(None, claimed[:_MAX_HEADER_LENGTH].split(",")):
        with suppress(ValueError):
            addresses.append(str(ipaddress.ip_address(as_text(text).strip())))
    peer = (http.remote or "").removeprefix("::ffff:")
    return [*(each for each in dict.fromkeys(addresses) if each != peer), peer]
