"""Chooses the format and the view of a reply from the Accept header."""

from functools import lru_cache
from typing import NamedTuple

from apiplane.api.errors import NotAcceptable
from apiplane.api.request import JSON, PROTOBUF, YAML, Request, View
from apiplane.schema.builtin import builtin_resources

_MEDIA_TYPES = {"*/*": JSON, "application/*": JSON, JSON: JSON, YAML: YAML, PROTOBUF: PROTOBUF}
_VIEWS = {
    "": View.OBJECT,
    "Table": View.TABLE,
    "PartialObjectMetadata": View.METADATA,
    "PartialObjectMetadataList": View.METADATA,
}
_LISTING_VERBS = ("list", "deletecollection")
_MAX_ACCEPT_LENGTH = 2048


class Form(NamedTuple):
    media_type: str = JSON
    view: View = View.OBJECT


def negotiate(accept: str, request: Request) -> Form:
    if accept in (JSON, "", "*/*"):
        return Form()
    typed = PROTOBUF in accept and _has_protobuf(request)
    form = _choose(accept[:_MAX_ACCEPT_LENGTH], request.verb, typed)
    if form is None:
        offered = ", ".join((JSON, YAML, PROTOBUF) if typed else (JSON, YAML))
        raise NotAcceptable(f"no form in the Accept header suits this request; we offer {offered}")
    return form


def _has_protobuf(request: Request) -> bool:
    if (request.group, request.version) in _typed_group_versions():
        return True
    from apiplane.schema.protobuf.structural import offered_resources

    is_whole = request.subresource in ("", "status", "scale")
    return is_whole and (request.api_version, request.resource) in offered_resources


@lru_cache(1)
def _typed_group_versions() -> frozenset[tuple[str, str]]:
    return frozenset((resource.group, resource.version) for resource in builtin_resources())


@lru_cache(256)
def _choose(accept: str, verb: str, typed: bool) -> Form | None:
    offers = sorted(map(_parse_offer, accept.split(",")), key=lambda offer: -_quality(offer[1]))
    forms = [form for offer in offers if (form := _form(*offer, verb, typed))]
    if not forms:
        return None
    # Objects are kept as JSON, so it is much the cheaper for a client that takes either.
    as_json = Form(JSON, forms[0].view)
    return as_json if forms[0].media_type == PROTOBUF and as_json in forms else forms[0]


def _parse_offer(text: str) -> tuple[str, dict[str, str]]:
    media_type, *parameters = (part.strip() for part in text.split(";"))
    return media_type.lower(), dict(part.partition("=")[::2] for part in parameters)


def _quality(parameters: dict[str, str]) -> float:
    try:
        return float(parameters.get("q", 1))
    except ValueError:
        return 0


def _form(offered: str, parameters: dict[str, str], verb: str, typed: bool) -> Form | None:
    shape = parameters.get("as", "")
    media_type, view = _MEDIA_TYPES.get(offered), _VIEWS.get(shape)
    if media_type is None or view is None or (media_type == YAML and verb == "watch"):
        return None
    if shape and (parameters.get("g"), parameters.get("v")) != ("meta.k8s.io", "v1"):
        return None
    if view is View.METADATA and shape.endswith("List") != (verb in _LISTING_VERBS):
        return None
    if media_type == PROTOBUF and not (view is View.METADATA or (typed and view is View.OBJECT)):
        return None
    return Form(media_type, view)
