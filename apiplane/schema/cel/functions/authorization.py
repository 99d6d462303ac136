"""The `authorizer` of admission expressions: builds a question, and has it decided."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from apiplane.api import names
from apiplane.api.request import User
from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload
from apiplane.schema.cel.types import Type

AUTHORIZER, RESOURCE_CHECK = Type("authorizer"), Type("resource_check")

_CHECK_COST = 350_000
"""Lets one expression ask twice."""

Question = dict[str, str]
"""A verb, with a path or else with some of group, resource, subresource, namespace and name."""


@dataclass(frozen=True, slots=True)
class Asker:
    type_name: ClassVar[str] = AUTHORIZER.name
    user: User
    decide: Callable[[User, Question], tuple[bool, str]]
    """Whether the user may, and why."""


@dataclass(frozen=True, slots=True)
class _Check:
    asker: Asker
    question: Question


class _PathCheck(_Check):
    type_name = "path_check"


class _GroupCheck(_Check):
    type_name = "group_check"


class ResourceCheck(_Check):
    type_name = RESOURCE_CHECK.name


@dataclass(frozen=True, slots=True)
class _Decision:
    type_name: ClassVar[str] = "decision"
    allowed: bool
    reason: str


def _filled(text: str, what: str) -> str:
    if not text.strip():
        raise ValueError(f"{what} must not be empty")
    return text


def _service_account(asker: Asker, namespace: str, name: str) -> Asker:
    if names.dns_label(namespace) or names.dns_subdomain(name):
        raise ValueError("no ServiceAccount can have that namespace and name")
    groups = ("system:serviceaccounts", f"system:serviceaccounts:{namespace}")
    return replace(asker, user=User(f"system:serviceaccount:{namespace}:{name}", groups))


def _path(asker: Asker, path: str) -> _PathCheck:
    return _PathCheck(asker, {"path": _filled(path, "path")})


def _group(asker: Asker, group: str) -> _GroupCheck:
    return _GroupCheck(asker, {"group": group})


def _narrow(part: str, check: _Check, value: str) -> ResourceCheck:
    return ResourceCheck(check.asker, check.question | {part: value})


def _resource(check: _Check, resource: str) -> ResourceCheck:
    return _narrow("resource", check, _filled(resource, "resource"))


def _decide(check: _Check, verb: str) -> _Decision:
    return _Decision(*check.asker.decide(check.asker.user, check.question | {"verb": verb}))


def overloads() -> Iterator[Overload]:
    yield Overload(".serviceAccount(authorizer, string, string) authorizer", _service_account)
    yield Overload(".path(authorizer, string) path_check", _path)
    yield Overload(".group(authorizer, string) group_check", _group)
    yield Overload(".resource(group_check, string) resource_check", _resource)
    for part in ("subresource", "namespace", "name"):
        yield Overload(f".{part}(resource_check, string) resource_check", partial(_narrow, part))
    # Roles say nothing of selectors, and asking them cannot fail.
    for part in ("fieldSelector", "labelSelector"):
        signature = f".{part}(resource_check, string) resource_check"
        yield Overload(signature, lambda check, _: check, lambda _, size: scan_cost(size))
    yield Overload(".errored(decision) bool", lambda _: False)
    yield Overload(".error(decision) string", lambda _: "")
    for check in ("path_check", "resource_check"):
        yield Overload(f".check({check}, string) decision", _decide, lambda *_: _CHECK_COST)
    yield Overload(".allowed(decision) bool", lambda decision: decision.allowed)
    yield Overload(".reason(decision) string", lambda decision: decision.reason)
