"""The rules for how a definition converts between its versions."""

from base64 import b64decode
from collections.abc import Iterator
from urllib.parse import urlsplit

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiplane.schema.formats import is_uri
from apiserver.kinds import checks

REVIEW_VERSIONS = ("v1", "v1beta1")

_FIELD = "spec.conversion"
_CLIENT = f"{_FIELD}.webhookClientConfig"
_REVIEWS = f"{_FIELD}.conversionReviewVersions"
_STRATEGY = checks.fields({"strategy": checks.required(checks.one_of("None", "Webhook"))})


def validate_conversion(spec: Json, established: Json | None) -> Iterator[Cause]:
    """`established` is the old spec, if that was being served."""
    conversion = spec.get("conversion")
    if conversion is None:
        return
    yield from checks.run(_STRATEGY, conversion, _FIELD)
    client = dig(conversion, "webhook", "clientConfig")
    reviews = dig(conversion, "webhook", "conversionReviewVersions") or []
    strategy = conversion.get("strategy", "")
    if spec.get("preserveUnknownFields") and strategy != "None":
        yield causes.invalid(f"{_FIELD}.strategy", strategy, "must be None without pruning")
    if strategy != "Webhook":
        for field, is_set in ((_CLIENT, client is not None), (_REVIEWS, bool(reviews))):
            if is_set:
                yield causes.forbidden(field, "is only for the strategy Webhook")
        return
    yield from _validate_client(client or {})
    # Installers create a CRD with a placeholder, and inject the real bundle later.
    if established and _usable_bundle(established) and not _usable_bundle(spec):
        yield causes.invalid(f"{_CLIENT}.caBundle", "", "must hold certificates in PEM format")
    yield from _validate_reviews(reviews)


def _validate_client(client: Json) -> Iterator[Cause]:
    if ("url" in client) == ("service" in client):
        yield causes.required(_CLIENT, "exactly one of url or service is required")
    elif "url" in client:
        yield from _validate_url(client["url"], f"{_CLIENT}.url")
    else:
        yield from checks.run(_SERVICE, client["service"], f"{_CLIENT}.service")


def _validate_url(text: str, field: str) -> Iterator[Cause]:
    try:
        url = urlsplit(text)
    except ValueError:
        url = None
    if url is None or (url.scheme and not is_uri(text.partition("#")[0])):
        yield causes.required(field, "must be a URL of the form https://host[/path]")
        return
    for is_wrong, detail in (
        (url.scheme != "https", "must begin with https://"),
        (not url.netloc.rpartition("@")[2], "must name a host"),
        ("@" in url.netloc, "may not name a user"),
        (url.fragment, "may not have a fragment"),
        (url.query, "may not have a query"),
    ):
        if is_wrong:
            yield causes.invalid(field, text, detail)


def _path_problems(path: str) -> Iterator[str]:
    if path in ("", "/"):
        return
    if not path.startswith("/"):
        yield "must start with a '/'"
    for index, segment in enumerate(path[1:].removesuffix("/").split("/")):
        yield from (f"segment {index} {problem}" for problem in names.dns_subdomain(segment))


def _named_service(service: Json, field: str, found: list[Cause]) -> None:
    # For a CRD, kube-apiserver blames each of these two for the absence of the other.
    for missing, blamed in (("namespace", "name"), ("name", "namespace")):
        if not service.get(missing):
            found.append(causes.required(f"{field}.{blamed}", f"the service needs a {missing}"))


_SERVICE = checks.fields(
    {"port": checks.PORT_NUMBER, "path": checks.named(lambda path: list(_path_problems(path)))},
    _named_service,
)


def _usable_bundle(spec: Json) -> bool:
    from cryptography import x509

    bundle = dig(spec, "conversion", "webhook", "clientConfig", "caBundle")
    try:
        return not bundle or bool(x509.load_pem_x509_certificates(b64decode(bundle)))
    except ValueError:
        return False


def _validate_reviews(versions: list[str]) -> Iterator[Cause]:
    if not versions:
        yield causes.required(_REVIEWS)
        return
    seen = set()
    for index, version in enumerate(versions):
        if version in seen:
            yield causes.invalid(f"{_REVIEWS}[{index}]", version, "is listed twice")
        else:
            yield from names.check(names.dns_1035_label, version, f"{_REVIEWS}[{index}]")
        seen.add(version)
    if seen.isdisjoint(REVIEW_VERSIONS):
        yield causes.invalid(_REVIEWS, versions, f"must include {' or '.join(REVIEW_VERSIONS)}")
