"""CertificateSigningRequests. They are stored and approved here; a controller signs them."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.errors import Forbidden, Subject
from apiplane.api.objects import Json, copy_fields, timestamp
from apiplane.api.request import MASTERS
from apiplane.rest.behavior import FieldPath, Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME, human_duration
from apiserver.kinds.cells import NONE, at
from apiserver.kinds.checks import (
    REQUIRED,
    at_least,
    distinct,
    each,
    fields,
    holds,
    one_of,
    or_zero,
    required,
    unique,
    using,
    when,
)
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.domains import check_domain

if TYPE_CHECKING:
    from cryptography import x509

_DECISIONS = ("Approved", "Denied")
_FINAL = (*_DECISIONS, "Failed")
_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client"
_USAGES = (
    *("any", "cert sign", "client auth", "code signing", "content commitment", "crl sign"),
    *("data encipherment", "decipher only", "digital signature", "email protection"),
    *("encipher only", "ipsec end system", "ipsec tunnel", "ipsec user", "key agreement"),
    *("key encipherment", "microsoft sgc", "netscape sgc", "ocsp signing", "s/mime"),
    *("server auth", "signing", "timestamping"),
)


def _subject(encoded: str | None) -> "x509.Name | None":
    """Whom a request is for, if it is well formed and signed by its own key."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm

    try:
        request = x509.load_pem_x509_csr(b64decode(encoded or ""))
        return request.subject if request.is_signature_valid else None
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        return None


def _are_certificates(encoded: str) -> bool:
    from cryptography import x509

    try:
        return bool(x509.load_pem_x509_certificates(b64decode(encoded)))
    except (ValueError, x509.InvalidVersion):
        return False


def _signer(name: str, field: str) -> Iterator[Cause]:
    domain, slash, path = name.partition("/")
    if not slash or domain.endswith(".") or any(check_domain(domain, field)):
        yield causes.invalid(field, name, "must be a domain and a path, such as example.com/signer")
    elif name == "kubernetes.io/legacy-unknown":
        yield causes.invalid(field, name, "is not allowed in this version of the API")
    else:
        yield from names.check(names.dns_subdomain, path, field)


_SPEC = fields(
    {
        "request": or_zero(
            "", holds(lambda text: _subject(text) is not None, "must be a signed request in PEM")
        ),
        "usages": required(each(one_of(*_USAGES)), unique()),
        "signerName": required(using(_signer)),
        "expirationSeconds": at_least(600),
    }
)
_CONDITION = fields(
    {"type": REQUIRED, "status": required(one_of("False", "True", "Unknown"))},
    when(lambda one: one["type"] in _FINAL and one["status"], fields({"status": one_of("True")})),
)


_ONE_DECISION = holds(
    lambda conditions: not {one["type"] for one in conditions}.issuperset(_DECISIONS),
    "Approved and Denied exclude each other",
)


def _conditions(request: Json) -> list[Json]:
    return list(reach(request, "status.conditions"))


def _types(request: Json) -> set[str]:
    return {condition["type"] for condition in _conditions(request)}


def _state(request: Json) -> str:
    types = _types(request)
    states = [next((one for one in ("Denied", "Approved") if one in types), "Pending")]
    states += ["Failed"] if "Failed" in types else []
    return ",".join([*states, "Issued"] if "certificate" in request["status"] else states)


def _duration(request: Json) -> str:
    seconds = request["spec"].get("expirationSeconds")
    return NONE if seconds is None else human_duration(seconds)


def _stamp(conditions: list[Json], before: list[Json]) -> None:
    now = timestamp()
    since = {(one["type"], one["status"]): one["lastTransitionTime"] for one in before}
    for one in conditions:
        one["lastUpdateTime"] = one["lastUpdateTime"] or now
        earlier = since.get((one["type"], one["status"]))
        one["lastTransitionTime"] = one["lastTransitionTime"] or earlier or now


class CertificateSigningRequest(Declared):
    partial_updates = ("approval",)
    columns = (
        NAME,
        AGE,
        Column("SignerName", at("spec.signerName")),
        Column("Requestor", at("spec.username")),
        Column("RequestedDuration", _duration),
        Column("Condition", _state),
    )
    selectable_fields: ClassVar = {"spec.signerName": at("spec.signerName")}
    rules = fields({"spec": _SPEC})
    status_rules = fields(
        {
            "conditions": (each(_CONDITION), distinct("type", blame=".type"), _ONE_DECISION),
            "certificate": holds(_are_certificates, "must be certificates in PEM"),
        }
    )

    def check_name(self, name: str) -> list[str]:
        return names.path_segment(name)

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        """Only /approval decides, and only /status issues."""
        super().confine(obj, old, subresource)
        if old is None:
            return
        obj["spec"] = old["spec"]
        if subresource == "approval":
            copy_fields(old["status"], obj["status"], ["certificate"])
        elif subresource:
            decided = {one["type"]: one for one in _conditions(old) if one["type"] in _DECISIONS}
            if conditions := _conditions(obj):
                obj["status"]["conditions"] = [
                    dict(decided.get(one["type"], one)) for one in conditions
                ]

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        if not subresource:
            return (("spec",), ("status",))
        return (("spec",), ("status", "conditions" if subresource == "status" else "certificate"))

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        if subresource and old is not None:
            _stamp(_conditions(obj), _conditions(old))

    async def reserve(self, write: Write) -> None:
        if write.old is not None or write.obj is None:
            return
        spec, user = write.obj["spec"], write.request.user
        requester = {
            "username": user.name,
            "uid": user.uid,
            "groups": list(user.groups),
            "extra": {key: list(values) for key, values in user.extra.items()},
        }
        copy_fields({key: value for key, value in requester.items() if value}, spec, requester)
        subject = _subject(spec["request"]) if spec["signerName"] == _CLIENT_SIGNER else None
        if ("O", MASTERS) in ((one.rfc4514_attribute_name, one.value) for one in subject or ()):
            name = write.obj["metadata"].get("name", "")
            about = Subject(write.resource.group, write.resource.plural, name)
            raise Forbidden.of(about, f"{_CLIENT_SIGNER} may not sign for the group {MASTERS}")

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        yield from super().validate(obj, old, subresource)
        if old is not None:
            for name in sorted((_types(old) - _types(obj)).intersection(_FINAL)):
                yield causes.forbidden("status.conditions", f"{name} may not be removed")
            for name in _DECISIONS if subresource == "status" else ():
                if name in _types(obj) - _types(old):
                    yield causes.forbidden("status.conditions", f"{name} is set through /approval")
            issued = old["status"].get("certificate")
            if issued and obj["status"].get("certificate") != issued:
                yield causes.forbidden("status.certificate", "may not be changed once set")
