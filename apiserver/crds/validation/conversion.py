"""The rules for how a definition converts between its versions."""

from base64 import b64decode
from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiserver.kinds import checks
from apiserver.webhooks.config import validate_client, validate_reviews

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
    yield from validate_client(client or {}, _CLIENT)
    # Installers create a CRD with a placeholder, and inject the real bundle later.
    if established and _usable_bundle(established) and not _usable_bundle(spec):
        yield causes.invalid(f"{_CLIENT}.caBundle", "", "must hold certificates in PEM format")
    yield from validate_reviews(reviews, _REVIEWS)


def _usable_bundle(spec: Json) -> bool:
    from cryptography import x509

    bundle = dig(spec, "conversion", "webhook", "clientConfig", "caBundle")
    try:
        return not bundle or bool(x509.load_pem_x509_certificates(b64decode(bundle)))
    except ValueError:
        return False
