"""authorization.k8s.io: questions about who may do what. Nothing is stored."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest, Invalid, Subject
from apiplane.api.objects import Json, decode, encode
from apiplane.api.replies import Document, Reply
from apiplane.api.request import Request, User
from apiplane.api.selectors import (
    parse_field_selector,
    parse_label_selector,
    validate_label_selector,
)
from apiplane.rest.catalog import Catalog
from apiplane.rest.resource import Subresource
from apiplane.rest.service import RestService
from apiserver.auth.authorization import Attributes, Authorizer
from apiserver.auth.reviews import read_review
from apiserver.kinds.base import BuiltIn

GROUP = "authorization.k8s.io"
_ON_RESOURCE, _ON_URL = "resourceAttributes", "nonResourceAttributes"
_ASKED = ("verb", "group", "resource", "subresource", "namespace", "name")
_SELECTORS = {"fieldSelector": parse_field_selector, "labelSelector": parse_label_selector}
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def _selector_faults(name: str, selector: Json) -> Iterator[Cause]:
    field = f"spec.{_ON_RESOURCE}.{name}"
    terms = selector.get("requirements", ())
    if terms and "rawSelector" in selector:
        yield causes.invalid(
            f"{field}.rawSelector", selector["rawSelector"], "not with requirements"
        )
    if not terms and "rawSelector" not in selector:
        yield causes.required(f"{field}.requirements", "or else rawSelector")
    for cause in validate_label_selector({"matchExpressions": terms}, field):
        # Operators may be ones that are yet to come, and fields are not named as labels are.
        any_text = name == "fieldSelector" and cause.reason == "FieldValueInvalid"
        if not any_text and not cause.field.endswith(".operator"):
            yield cause._replace(field=cause.field.replace("matchExpressions", "requirements"))
    for index, term in enumerate(terms):
        if name == "fieldSelector" and not term["key"]:
            yield causes.required(f"{field}.requirements[{index}].key")


def _faults(review: Json, namespace: str, about_self: bool) -> Iterator[Cause]:
    spec = review["spec"]
    if _ON_RESOURCE in spec and _ON_URL in spec:
        yield causes.invalid(f"spec.{_ON_URL}", spec[_ON_URL], f"not with {_ON_RESOURCE}")
    if _ON_RESOURCE not in spec and _ON_URL not in spec:
        yield causes.invalid(f"spec.{_ON_RESOURCE}", None, f"it or {_ON_URL} must be given")
    if not about_self and not spec.keys() & {"user", "groups"}:
        yield causes.invalid("spec.user", "", "a user or a group must be given")
    if extra := review["metadata"].keys() - {"namespace", "managedFields"}:
        yield causes.invalid("metadata", sorted(extra), "must be empty")
    asked = spec.get(_ON_RESOURCE, {})
    if namespace and _ON_URL in spec:
        yield causes.invalid(f"spec.{_ON_URL}", spec[_ON_URL], "is not for a local review")
    if namespace and _ON_RESOURCE in spec and (given := asked.get("namespace", "")) != namespace:
        yield causes.invalid(f"spec.{_ON_RESOURCE}.namespace", given, "must be the review's own")
    for name in _SELECTORS:
        if name in asked:
            yield from _selector_faults(name, asked[name])


def _ignored_selectors(asked: Json) -> Iterator[str]:
    """RBAC looks at no selector, but the caller is told of those that make no sense."""
    for name, parse in _SELECTORS.items():
        selector = asked.get(name, {})
        sound = all(term["operator"] in _OPERATORS for term in selector.get("requirements", ()))
        try:
            parse(selector.get("rawSelector", ""))
        except BadRequest:
            sound = False
        if not sound:
            yield f"spec.{_ON_RESOURCE}.{name} ignored due to parse error"


def _review_access(authorizer: Authorizer, request: Request, review: Json) -> Json:
    spec, about_self = review["spec"], review["kind"].startswith("Self")
    if found := list(_faults(review, request.namespace, about_self)):
        raise Invalid.of(Subject(GROUP, ""), found)
    user = request.user if about_self else User(spec.get("user", ""), tuple(spec.get("groups", ())))
    if _ON_URL in spec:
        asked = Attributes(spec[_ON_URL].get("verb", ""), path=spec[_ON_URL].get("path", ""))
    else:
        asked = Attributes(*(spec[_ON_RESOURCE].get(name, "") for name in _ASKED))
    decision = authorizer.authorize(user, asked)
    notes = {
        "reason": decision.reason,
        "evaluationError": "; ".join(_ignored_selectors(spec.get(_ON_RESOURCE, {}))),
    }
    status = {"allowed": decision.allowed} | {name: text for name, text in notes.items() if text}
    return review | {"status": status}


def _review_rules(authorizer: Authorizer, request: Request, review: Json) -> Json:
    if not (namespace := review["spec"].get("namespace")):
        raise BadRequest("the review must name a namespace")
    status: Json = {"resourceRules": [], "nonResourceRules": [], "incomplete": False}
    grants, missing = authorizer.grants, []
    for key in grants.held_by(request.user, namespace):
        if (role := grants.roles.get(key)) is None:
            missing.append(f'{"role" if key.namespace else "clusterrole"} "{key.name}" not found')
            continue
        for rule in decode(role.listed):
            status["nonResourceRules" if "nonResourceURLs" in rule else "resourceRules"].append(
                rule
            )
    if missing:
        status["evaluationError"] = ", ".join(missing)
    return review | {"metadata": {}, "spec": {}, "status": status}


_Review = Callable[[Authorizer, Request, Json], Json]
_REVIEWS: dict[str, _Review] = {
    "LocalSubjectAccessReview": _review_access,
    "SelfSubjectAccessReview": _review_access,
    "SelfSubjectRulesReview": _review_rules,
    "SubjectAccessReview": _review_access,
}
KINDS = {(f"{GROUP}/v1", kind): BuiltIn for kind in _REVIEWS}


def with_access_reviews(catalog: Catalog, authorizer: Authorizer) -> Catalog:
    answering = {"": Subresource(("create",), partial(_answer, authorizer))}
    return catalog.with_resources(
        replace(each, subresources=answering) if each.group == GROUP else each for each in catalog
    )


async def _answer(authorizer: Authorizer, request: Request, service: RestService) -> Reply:
    review = await read_review(request, service)
    await authorizer.refresh()
    return Document(encode(_REVIEWS[review["kind"]](authorizer, request, review)), 201)
