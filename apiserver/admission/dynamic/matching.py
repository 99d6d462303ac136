"""Which requests a webhook, a policy or a binding is for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from apiplane.api.errors import NotFound, Subject
from apiplane.api.objects import Json, dig
from apiplane.api.selectors import label_selector
from apiplane.storage.contract import Storage
from apiplane.storage.record import Key, Record
from apiserver.admission.dynamic.request import AdmissionRequest, Form

_EVENT_GROUPS = ("", "events.k8s.io")
"""Events are the only objects that two groups serve."""


class Endpoint(NamedTuple):
    """As much of a request as is known before anything is decoded."""

    group: str
    resource: str
    subresource: str
    operation: str

    @classmethod
    def of(cls, request: AdmissionRequest) -> "Endpoint":
        call = request.call
        return cls(call.group, call.resource, call.subresource, request.operation)


def _lists(values: Sequence[str], value: str) -> bool:
    return value in values or "*" in values


def _covers(rule: Json, operation: str, resource: str, subresource: str) -> bool:
    return _lists(rule["operations"], operation) and any(
        plural in ("*", resource) and below in ("*", subresource)
        for plural, _, below in (entry.partition("/") for entry in rule["resources"])
    )


def _applies(rule: Json, request: AdmissionRequest) -> bool:
    """In all but group and version."""
    call = request.call
    return (
        rule["scope"] in ("*", "Namespaced" if call.namespace else "Cluster")
        and _covers(rule, request.operation, call.resource, call.subresource)
        and ("resourceNames" not in rule or request.name in rule["resourceNames"])
    )


def _first_named(rules: Iterable[Json], forms: Sequence[Form]) -> Form | None:
    for rule in rules:
        for form in forms:
            if _lists(rule["apiGroups"], form.group) and _lists(rule["apiVersions"], form.version):
                return form
    return None


def _labels(obj: Json) -> Mapping[str, str]:
    return dig(obj, "metadata", "labels") or {}


async def find_namespace(namespaces: Storage, name: str) -> Record:
    key = Key("", name)
    if record := await namespaces.guess(key) or await namespaces.get(key):
        return record
    raise NotFound.of(Subject("", "namespaces", name))


class Criteria:
    def __init__(self, spec: Json, rules: Sequence[Json] | None) -> None:
        """`spec` has the selectors and the matchPolicy. `rules` of None take every request."""
        self._rules = rules
        self._excluded = spec.get("excludeResourceRules", ())
        self._equivalent = spec.get("matchPolicy") == "Equivalent"
        self._namespaces = label_selector(spec.get("namespaceSelector", {}))
        self._objects = label_selector(spec.get("objectSelector", {}))

    def may_match(self, endpoint: Endpoint) -> bool:
        group, resource, subresource, operation = endpoint
        groups = _EVENT_GROUPS if resource == "events" and group in _EVENT_GROUPS else (group,)
        return self._rules is None or any(
            _covers(rule, operation, resource, subresource)
            and any(_lists(rule["apiGroups"], each) for each in groups)
            for rule in self._rules
        )

    async def match(self, request: AdmissionRequest, namespaces: Storage) -> Form | None:
        """The form in which the request is wanted, if it is."""
        if not self._selects_object(request) or self._form_in(self._excluded, request):
            return None
        form = request.form if self._rules is None else self._form_in(self._rules, request)
        return form if form and await self._selects_namespace(request, namespaces) else None

    def _form_in(self, rules: Sequence[Json], request: AdmissionRequest) -> Form | None:
        if not (rules := [rule for rule in rules if _applies(rule, request)]):
            return None
        form = _first_named(rules, [request.form])
        if form is None and self._equivalent:
            return _first_named(rules, request.versions.equivalents())
        return form

    def _selects_object(self, request: AdmissionRequest) -> bool:
        return not self._objects or any(
            obj and "metadata" in obj and self._objects.matches(_labels(obj))
            for obj in (request.obj, request.old)
        )

    async def _selects_namespace(self, request: AdmissionRequest, namespaces: Storage) -> bool:
        if not self._namespaces:
            return True
        if request.is_for_namespace:
            # A write to the namespace itself is judged by the labels that it would leave.
            itself = (not request.call.subresource and request.obj) or request.old or {}
            return self._namespaces.matches(_labels(itself))
        if not request.namespace:
            return True
        record = await find_namespace(namespaces, request.namespace)
        return self._namespaces.matches(record.labels)
