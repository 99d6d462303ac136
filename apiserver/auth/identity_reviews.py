"""authentication.k8s.io: TokenReview and SelfSubjectReview. Nothing is stored."""

from dataclasses import replace
from functools import partial

from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json, encode, timestamp
from apiplane.api.replies import Document, Reply
from apiplane.api.request import Request, User
from apiplane.rest.catalog import Catalog
from apiplane.rest.resource import Subresource
from apiplane.rest.service import RestService
from apiserver.auth.authorization import Authorizer
from apiserver.auth.reviews import read_review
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


def _user_info(user: User) -> Json:
    info = {"username": user.name, "uid": user.uid, "groups": user.groups, "extra": user.extra}
    return {name: value for name, value in info.items() if value}


async def _review_self(request: Request, service: RestService) -> Reply:
    review = await read_review(request, service)
    review["metadata"] = {"creationTimestamp": timestamp()}
    review["status"] = {"userInfo": _user_info(request.user)}
    return Document(encode(review), 201)


async def _review_token(
    tokens: TokenVerifier, authorizer: Authorizer, request: Request, service: RestService
) -> Reply:
    review = await read_review(request, service)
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
