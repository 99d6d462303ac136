"""Applies ValidatingAdmissionPolicies as their bindings say."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from apiplane.api.causes import Cause
from apiplane.api.errors import ApiError, Forbidden, Invalid, TooLarge
from apiplane.api.objects import Json, encode
from apiplane.api.tasks import weighed
from apiplane.rest.resource import Resource
from apiplane.storage.contract import Storage
from apiserver.admission.dynamic.matching import Criteria, find_namespace
from apiserver.admission.dynamic.parameters import Misconfigured, Parameters
from apiserver.admission.dynamic.request import AdmissionRequest, Form
from apiserver.auth.authorization import Authorizer

if TYPE_CHECKING:
    from apiserver.admission.dynamic.judging import Judge, Verdict

_FAILURES_KEY = "validation.policy.admission.k8s.io/validation_failure"
_MAX_AUDITED_FAILURES = 50
_ERRORS = {error.reason: error for error in (Forbidden, Invalid, TooLarge)}


class Policy:
    def __init__(self, name: str, spec: Json) -> None:
        self.name = name
        self.spec = spec
        constraints = spec["matchConstraints"]
        self.criteria = Criteria(constraints, constraints["resourceRules"])
        text = encode(spec)
        self.needs_namespace = b"namespaceObject" in text
        self.asks_authorizer = b"authorizer" in text

    @cached_property
    def judge(self) -> "Judge":
        from apiserver.admission.dynamic.judging import Judge

        return Judge(self.spec)


class Binding:
    def __init__(self, name: str, spec: Json) -> None:
        self.name = name
        self.spec = spec
        resources = spec.get("matchResources", {})
        self.criteria = Criteria(resources, resources.get("resourceRules"))


Bound = tuple[Policy, Sequence[Binding]]


class _Findings:
    """What all policies say of one request. The first denial is the answer."""

    def __init__(self, request: AdmissionRequest) -> None:
        self._request = request
        self._denial: ApiError | None = None
        self._audited: list[Json] = []
        self._annotations: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, policy: Policy, binding: Binding, verdict: "Verdict") -> None:
        actions = binding.spec["validationActions"]
        for failure in verdict.failures:
            if "Deny" in actions:
                self._deny(policy, binding, failure.message, failure.reason)
            if "Warn" in actions:
                warning = f"Validation failed for {_title(policy, binding)}: {failure.message}"
                self._request.call.warnings.append(warning)
            if "Audit" in actions:
                self._audited.append(
                    {
                        "message": failure.message,
                        "policy": policy.name,
                        "binding": binding.name,
                        "expressionIndex": failure.position,
                        "validationActions": actions,
                    }
                )
        for failure in verdict.refusals:
            self._deny(policy, binding, failure.message)
        for key, value in verdict.annotations.items():
            self._annotations[f"{policy.name}/{key}"][value] = None

    def add_fault(self, policy: Policy, binding: Binding | None, error: Exception) -> None:
        if policy.spec["failurePolicy"] == "Fail":
            what = "binding" if binding else "policy"
            self._deny(policy, binding, f"failed to configure {what}: {error}")

    def _deny(
        self, policy: Policy, binding: Binding | None, why: str, reason: str = Invalid.reason
    ) -> None:
        if self._denial is None:
            message = f"{_title(policy, binding)} denied request: {why}"
            subject = self._request.call.subject._replace(name=self._request.name)
            self._denial = _ERRORS[reason](
                f"{subject} is forbidden: {message}", subject, [Cause("", "", message)]
            )

    def conclude(self) -> None:
        notes = self._request.call.annotations
        notes.update((key, ", ".join(values)) for key, values in self._annotations.items())
        if self._audited:
            notes[_FAILURES_KEY] = encode(self._audited[:_MAX_AUDITED_FAILURES]).decode()
        if self._denial:
            raise self._denial


def _title(policy: Policy, binding: Binding | None) -> str:
    title = f"ValidatingAdmissionPolicy '{policy.name}'"
    return f"{title} with binding '{binding.name}'" if binding else title


class Policies:
    def __init__(self, parameters: Parameters, namespaces: Storage, authorizer: Authorizer) -> None:
        self._parameters = parameters
        self._namespaces = namespaces
        self._authorizer = authorizer

    async def validate(self, policies: Sequence[Bound], request: AdmissionRequest) -> None:
        findings = _Findings(request)
        for policy, bindings in policies:
            try:
                if (form := await policy.criteria.match(request, self._namespaces)) is None:
                    continue
                kind = policy.spec.get("paramKind")
                source = self._parameters.resource_of(kind) if kind else None
            except (Misconfigured, ApiError) as error:
                findings.add_fault(policy, None, error)
                continue
            for binding in bindings:
                try:
                    if await binding.criteria.match(request, self._namespaces):
                        for verdict in await self._apply(policy, binding, source, request, form):
                            findings.add(policy, binding, verdict)
                except (Misconfigured, ApiError) as error:
                    findings.add_fault(policy, binding, error)
        findings.conclude()

    async def _apply(
        self,
        policy: Policy,
        binding: Binding,
        source: Resource | None,
        request: AdmissionRequest,
        form: Form,
    ) -> list["Verdict"]:
        """A verdict for each of the binding's parameters."""
        from apiserver.admission.dynamic.conditions import values_for, weight

        parameters: Sequence[Json | None] = [None]
        if source and (reference := binding.spec.get("paramRef")):
            parameters = await self._parameters.find(source, reference, request.namespace)
        values = await values_for(request, form, self._authorizer)
        namespace = None
        if policy.needs_namespace and request.call.namespace:
            namespace = (await find_namespace(self._namespaces, request.namespace)).load()
        size = weight(request, policy.asks_authorizer)
        verdicts: list[Verdict] = []
        for params in parameters:
            if verdicts:
                await asyncio.sleep(0)
            given = values | {"params": params}
            verdicts.append(await weighed(size, policy.judge.judge, given, namespace))
        return verdicts
