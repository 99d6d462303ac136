"""/certificate of an APIService or a SubresourceRoute: a serving certificate for its extension."""

import base64
from dataclasses import replace
from datetime import timedelta
from functools import partial

from apiplane import pki
from apiplane.api import apiservice, causes
from apiplane.api.apiservice import MAX_CERTIFICATE_SECONDS
from apiplane.api.errors import BadRequest, Invalid, Subject
from apiplane.api.objects import Json, decode, encode
from apiplane.api.replies import Document, Reply
from apiplane.api.request import Request, View
from apiplane.api.tasks import weighed
from apiplane.rest.bodies import load_body
from apiplane.rest.resource import Subresource
from apiplane.rest.service import RestService
from apiplane.schema.builtin import schema_of

_GROUP, _VERSION, _KIND = "certificates.k8s.io", "v1", "CertificateSigningRequest"


def certificates(authority: pki.Authority) -> Subresource:
    return Subresource(("create",), partial(_issue, authority), (_GROUP, _VERSION, _KIND))


async def _issue(authority: pki.Authority, request: Request, rest: RestService) -> Reply:
    """The request gives only a key and a lifetime. The names and usages are ours to choose."""
    found = await rest.serve(replace(request, verb="get", subresource="", view=View.OBJECT))
    assert isinstance(found, Document)
    service = decode(found.body)
    if request.resource == apiservice.PLURAL and apiservice.is_local(service):
        raise BadRequest(f"{request.subject} is served here, and has no extension to certify")
    sent = await weighed(len(request.body), load_body, request)
    asked: Json = sent | {"apiVersion": f"{_GROUP}/{_VERSION}", "kind": _KIND}
    schema_of(asked["apiVersion"], _KIND).normalize(asked)
    asked["metadata"]["name"] = request.name
    asked = await rest.admit(request, asked)
    subject = Subject(_GROUP, _KIND, request.name)
    seconds = asked["spec"].get("expirationSeconds", MAX_CERTIFICATE_SECONDS)
    if seconds < 1:
        raise Invalid.of(subject, [causes.invalid("spec.expirationSeconds", seconds, "is too few")])
    pem = asked["spec"].get("request") or ""
    try:
        key = pki.requested_key(base64.b64decode(pem))
    except ValueError as error:
        detail = f"must be a PEM certificate request: {error}"
        raise Invalid.of(subject, [causes.invalid("spec.request", pem, detail)]) from None
    asked["status"] = {}
    if not request.options.dry_run:
        name = apiservice.identity(service)
        lifetime = timedelta(seconds=min(seconds, MAX_CERTIFICATE_SECONDS))
        chain = authority.sign_server(key, name, [name], lifetime) + authority.cert_pem
        asked["status"] = {"certificate": base64.b64encode(chain).decode()}
    return Document(encode(asked), 201)
