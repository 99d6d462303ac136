"""Calls the mutating webhooks in turn, and the validating ones side by side."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from apiplane.api.causes import Cause
from apiplane.api.errors import ApiError, Forbidden
from apiplane.api.objects import Json, clone, encode, same
from apiplane.api.tasks import weighed
from apiplane.patch.json_patch import apply_json_patch
from apiplane.rest.reviewed import untimed
from apiplane.storage.contract import Storage
from apiserver.admission.dynamic import reviews
from apiserver.admission.dynamic.matching import Criteria
from apiserver.admission.dynamic.request import AdmissionRequest, Form
from apiserver.auth.authorization import Authorizer
from apiserver.webhooks.caller import WebhookCaller, WebhookFailed

if TYPE_CHECKING:
    from apiserver.admission.dynamic.conditions import MatchConditions

log = logging.getLogger(__name__)

Replay = Callable[[Json], Awaitable[Json]]
"""Runs the built-in mutating plugins on an object that webhooks have changed."""

_AUDITED = "webhook.admission.k8s.io"
PATCH_NOTE = f"patch.{_AUDITED}/"
"""How the key of an audit annotation begins if it holds a patch."""


class Webhook:
    def __init__(self, configuration: str, spec: Json) -> None:
        self.configuration = configuration
        self.spec = spec
        self.name: str = spec["name"]
        self.criteria = Criteria(spec, spec.get("rules", ()))
        self.fails_open = spec["failurePolicy"] == "Ignore"
        self.mutating = "reinvocationPolicy" in spec
        self.asks_authorizer = b"authorizer" in encode(spec.get("matchConditions"))

    @cached_property
    def conditions(self) -> "MatchConditions":
        from apiserver.admission.dynamic.conditions import MatchConditions

        return MatchConditions(self.spec["matchConditions"])

    def audit_note(self, **facts: Any) -> str:
        return encode({"configuration": self.configuration, "webhook": self.name, **facts}).decode()


class Webhooks:
    def __init__(self, caller: WebhookCaller, namespaces: Storage, authorizer: Authorizer) -> None:
        self._caller = caller
        self._namespaces = namespaces
        self._authorizer = authorizer

    async def mutate(
        self, hooks: Sequence[tuple[int, Webhook]], request: AdmissionRequest, replay: Replay | None
    ) -> None:
        """In the second round, a webhook that wants to sees what others did after it."""
        content: set[Webhook] = set()
        outdated: set[Webhook] = set()
        for number in (0, 1):
            before = request.obj
            for index, hook in hooks:
                if number and hook not in outdated:
                    continue
                if (form := await self._match(hook, request)) is None:
                    continue
                if await self._mutate_by(hook, request, form, f"round_{number}_index_{index}"):
                    outdated |= content
                if hook.spec["reinvocationPolicy"] == "IfNeeded":
                    content.add(hook)
            if number or request.obj is before or request.obj is None:
                return
            if replay and not same(replayed := await replay(clone(request.obj)), request.obj):
                await request.adopt(replayed, request.form)
                outdated |= content

    async def validate(self, hooks: Sequence[Webhook], request: AdmissionRequest) -> None:
        """All are heard, and the first to refuse in the configured order gives the error."""
        wanted = [(hook, form) for hook in hooks if (form := await self._match(hook, request))]
        for _, form in wanted:
            await request.objects(form)
        calls = [
            self._consult(hook, request, form, f"round_0_index_{index}")
            for index, (hook, form) in enumerate(wanted)
        ]
        if len(calls) == 1:
            await calls[0]
        elif calls:
            for outcome in await asyncio.gather(*calls, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome

    async def _match(self, hook: Webhook, request: AdmissionRequest) -> Form | None:
        form = await hook.criteria.match(request, self._namespaces)
        if form is None or "matchConditions" not in hook.spec:
            return form
        from apiserver.admission.dynamic.conditions import Undecided, values_for, weight

        try:
            values = await values_for(request, form, self._authorizer)
            held = await weighed(
                weight(request, hook.asks_authorizer), hook.conditions.hold, values
            )
            return form if held else None
        except Undecided as failure:
            if hook.fails_open:
                return None
            subject = request.call.subject._replace(name=request.name)
            raise Forbidden.of(subject, f'webhook "{hook.name}": {failure}') from None

    async def _mutate_by(
        self, hook: Webhook, request: AdmissionRequest, form: Form, place: str
    ) -> bool:
        """Whether the webhook changed the object."""
        notes, key = request.call.annotations, f"mutation.{_AUDITED}/{place}"
        notes[key] = hook.audit_note(mutated=False)
        if not (operations := await self._consult(hook, request, form, place)):
            return False
        obj, _ = await request.objects(form)
        notes[PATCH_NOTE + place] = hook.audit_note(patch=operations, patchType="JSONPatch")
        size = len(encode([obj, operations]))
        try:
            patched = await weighed(size, _patched, obj, operations, request, form)
        except ApiError as error:
            raise _internal(f'the patch of webhook "{hook.name}" cannot be used: {error}') from None
        if same(patched, obj):
            return False
        notes[key] = hook.audit_note(mutated=True)
        await request.adopt(patched, form)
        return True

    async def _consult(
        self, hook: Webhook, request: AdmissionRequest, form: Form, place: str
    ) -> list[Any]:
        """Raises if the request may not go on, and otherwise gives the webhook's patch."""
        call = request.call
        try:
            response = await self._ask_once(hook, request, form, place)
            call.warnings += filter(None, response.warnings or ())
            for key, value in (response.audit_annotations or {}).items():
                call.annotations[f"{hook.name}/{key}"] = value
            if not response.allowed:
                raise response.denial(hook.name)
            return response.operations()
        except WebhookFailed as failure:
            if not hook.fails_open:
                raise _internal(f'failed calling webhook "{hook.name}": {failure}') from None
            log.warning("going on without webhook %s: %s", hook.name, failure)
            phase = "mutation" if hook.mutating else "validating"
            call.annotations[f"failed-open.{phase}.{_AUDITED}/{place}"] = hook.name
            return []

    async def _ask_once(
        self, hook: Webhook, request: AdmissionRequest, form: Form, place: str
    ) -> reviews.Response:
        """A write that is planned again gets the earlier answer, if the question is the same."""
        obj, old = await request.objects(form)
        gist = hashlib.sha256(encode([form, untimed(obj), untimed(old)])).digest()
        asked, outcome = request.answers.get((hook, place), (None, None))
        if asked != gist:
            question = request.describe(form) | {"object": obj, "oldObject": old}
            timeout = _timeout(hook, request.call.deadline)
            try:
                outcome = await reviews.ask(
                    self._caller, hook.spec, question, timeout, mutating=hook.mutating
                )
            except WebhookFailed as failure:
                outcome = failure
            request.answers[hook, place] = gist, outcome
        if isinstance(outcome, WebhookFailed):
            raise outcome
        assert isinstance(outcome, reviews.Response)
        return outcome


def _timeout(hook: Webhook, deadline: float) -> float:
    """A webhook that the request can do without leaves it half of its remaining time."""
    timeout: float = hook.spec["timeoutSeconds"]
    if hook.fails_open:
        return max(min(timeout, (deadline - time.monotonic()) / 2), 0.001)
    return timeout


def _patched(
    obj: Json | None, operations: list[Any], request: AdmissionRequest, form: Form
) -> Json:
    if obj is None:
        raise ApiError(f"a {request.operation} has no object to change")
    patched = apply_json_patch(clone(obj), operations)
    if type(patched) is not dict:
        raise ApiError("it leaves no object")
    for name in ("apiVersion", "kind"):
        if patched.setdefault(name, obj[name]) != obj[name]:
            raise ApiError(f"it changes the {name}")
    request.versions.normalize(patched, form)
    return patched


def _internal(why: str) -> ApiError:
    return ApiError(f"Internal error occurred: {why}", causes=[Cause("", "", why)])
