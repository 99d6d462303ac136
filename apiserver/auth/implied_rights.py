"""Rights that a write needs beyond that to its verb, and which only the object can tell."""

from msgspec import structs

from apiplane.api.errors import Forbidden
from apiplane.api.objects import Json, dig
from apiplane.api.request import Request
from apiplane.rest.behavior import Admission, Write
from apiserver.auth.authorization import Attributes, Authorizer

_CERTIFICATES = "certificates.k8s.io"
_SIGNING_REQUESTS = (_CERTIFICATES, "certificatesigningrequests")
_SIGNERS_FIELDS = ("certificate", "conditions")


def creation(request: Request) -> Attributes:
    """What a PUT or an apply amounts to when its object does not exist."""
    return structs.replace(Attributes.of(request), verb="create")


class ImpliedRights(Admission):
    def __init__(self, authorizer: Authorizer) -> None:
        self._authorizer = authorizer

    async def validate(self, write: Write) -> None:
        request, obj, old = write.request, write.obj, write.old
        if obj is None or request.verb == "create":
            return
        if old is None:
            await self._authorizer.confirm(request.user, creation(request))
        elif request.subject[:2] == _SIGNING_REQUESTS and (
            verb := _signers_verb(request, obj, old)
        ):
            await self._require_on_signer(request, verb, old["spec"]["signerName"])

    async def _require_on_signer(self, request: Request, verb: str, signer: str) -> None:
        await self._authorizer.refresh()
        for name in (signer, f"{signer.partition('/')[0]}/*"):
            asked = Attributes(verb, _CERTIFICATES, "signers", name=name)
            if self._authorizer.authorize(request.user, asked):
                return
        why = f'user not permitted to {verb} requests with signerName "{signer}"'
        raise Forbidden.of(request.subject, why)


def _signers_verb(request: Request, obj: Json, old: Json) -> str:
    """What a change to a CertificateSigningRequest does in its signer's name."""
    if request.subresource == "approval":
        return "approve"
    signed = any(dig(obj, "status", name) != dig(old, "status", name) for name in _SIGNERS_FIELDS)
    return "sign" if request.subresource == "status" and signed else ""
