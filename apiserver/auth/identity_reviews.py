"""authentication.k8s.io: TokenReview and SelfSubjectReview. Nothing is stored."""

from dataclasses import replace
from functools import partial

from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json, copy_fields, encode, timestamp
from apiplane.api.replies import Document, Reply
from apiplane.api.request import Request, User
from apiplane.api.tasks import weighed
from apiplane.rest.catalog import Catalog
from apiplane.rest.options import check_write_options
from apiplane.rest.proposals import propose
from apiplane.rest.resource import Subresource
from apiplane.rest.service import RestService
from apiserver.auth.authorization import Authorizer
from apiserver.auth.tokens.proof import Rejected
from apiserver.auth.tokens.verifier import TokenVerifier
from apiserver.kinds.base import BuiltIn

GROUP = "authentication.k8s.io"
KINDS = {(f"{GROUP}/v1", kind): BuiltIn for kind in ("SelfSubjectReview", "TokenReview")}


def with_identity_reviews(
    catalog: Catalog, tokens: TokenVerifier, authorizer: Authorizer
) -> Catalog:
    answers = {
        "SelfSubjectReview": Subresource(("create",), _review_self),
        "TokenReview": Subresource(("create",), partial(_review_token, tokens, authorizer)),
    }
    return catalog.with_resources(
        replace(each, subresources={"": answers[each.kind]}) if each.group == GROUP else each
        for each in catalog
    )


async def _posted(request: Request, service: RestService) -> Json:
    check_write_options(request)
    review = await weighed(len(request.body), propose, service.resolve(request), request, None)
    copy_fields({}, review["metadata"], ("uid", "creationTimestamp"))
    return review


def _user_info(user: User) -> Json:
    info = {"username": user.name, "uid": user.uid, "groups": user.groups, "extra": user.extra}
    return {name: value for name, value in info.items() if value}


async def _review_self(request: Request, service: RestService) -> Reply:
    review = await _posted(request, service)
    review["metadata"] = {"creationTimestamp": timestamp()}
    review["status"] = {"userInfo": _user_info(request.user)}
    return Document(encode(review), 201)


async def _review_token(
    tokens: TokenVerifier, authorizer: Authorizer, request: Request, service: RestService
) -> Reply:
    review = await _posted(request, service)
    if not (token := review["spec"].get("token")):
        raise BadRequest("a TokenReview needs spec.token")
    wanted = review["spec"].get("audiences") or tokens.api_audiences
    await authorizer.refresh()
    try:
        proof = await tokens.prove(token, wanted)
    except Rejected as reason:
        review["status"] = {"user": {}, "error": str(reason)}
    else:
        offered = set(proof.audiences)
        audiences = [audience for audience in wanted if audience in offered]
        user = _user_info(proof.user)
        review["status"] = {"authenticated": True, "user": user, "audiences": audiences}
    return Document(encode(review), 201)
