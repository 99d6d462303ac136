"""ConfigMaps and Secrets. No error or warning here shows a Secret's value."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, decode, dig
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.base import BuiltIn

MAX_DATA_BYTES = 1024 * 1024

_key_format = names.pattern_rule("[-._a-zA-Z0-9]+", 253, "must be letters, digits, '-', '_' or '.'")
_PEM_LABEL = re.compile(rb"^-----BEGIN ([A-Z0-9 ]+)-----", re.MULTILINE)

_DOCKER_CONFIG_KEYS = {
    "kubernetes.io/dockercfg": ".dockercfg",
    "kubernetes.io/dockerconfigjson": ".dockerconfigjson",
}
_ACCOUNT_ANNOTATION = "kubernetes.io/service-account.name"


def key_rule(key: str) -> list[str]:
    """Keys become file names, beside the `..data` links of a mounted volume."""
    reserved = key == "." or key.startswith("..")
    return _key_format(key) + (["must not be '.', nor start with '..'"] if reserved else [])


def _check_keys(obj: Json, field: str) -> Iterator[Cause]:
    for key in obj.get(field, ()):
        yield from names.check(key_rule, key, f"{field}[{key}]")


def _decoded_size(values: Iterable[str | None]) -> int:
    return sum(len(value.rstrip("=")) * 3 // 4 for value in values if value)


def _check_frozen(obj: Json, old: Json | None, *fields: str) -> Iterator[Cause]:
    if old and old.get("immutable"):
        for field in ("immutable", *fields):
            if obj.get(field) != old.get(field):
                yield causes.forbidden(field, "field is immutable when `immutable` is set")


def _count(*fields: str) -> Column:
    return Column("Data", lambda obj: sum(len(obj.get(field, ())) for field in fields))


class ConfigMap(BuiltIn):
    columns = (NAME, _count("data", "binaryData"), AGE)

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        yield from _check_frozen(obj, old, "data", "binaryData")
        yield from _check_keys(obj, "data")
        yield from _check_keys(obj, "binaryData")
        texts, binaries = obj.get("data", {}), obj.get("binaryData", {})
        for key in binaries:
            if key in texts:
                yield causes.invalid(f"data[{key}]", key, "is also a key of binaryData")
        size = sum(len(text.encode()) for text in texts.values())
        if size + _decoded_size(binaries.values()) > MAX_DATA_BYTES:
            yield causes.too_long("[]", MAX_DATA_BYTES)


def _type(secret: Json) -> str:
    return str(secret.get("type", ""))


def _is_json_object(content: bytes) -> bool:
    try:
        return type(decode(content)) in (dict, type(None))
    except (ValueError, RecursionError):
        return False


def _missing_keys(secret: Json) -> Iterable[str]:
    data = secret.get("data", {})
    match secret["type"]:
        case "kubernetes.io/tls":
            return (key for key in ("tls.crt", "tls.key") if key not in data)
        case "kubernetes.io/ssh-auth" if not data.get("ssh-privatekey"):
            return ("ssh-privatekey",)
        case "kubernetes.io/basic-auth" if not data.keys() & {"username", "password"}:
            return ("username", "password")
        case kind if kind in _DOCKER_CONFIG_KEYS and _DOCKER_CONFIG_KEYS[kind] not in data:
            return (_DOCKER_CONFIG_KEYS[kind],)
    return ()


def _key_pair_problem(certificate: bytes, key: bytes) -> str:
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    for name, content in (("certificate", certificate), ("key", key)):
        if not _PEM_LABEL.search(content):
            return f"failed to find any PEM data in {name} input"
    try:
        public = x509.load_pem_x509_certificate(certificate).public_key()
        # Proving an RSA key sound takes tens of milliseconds, and this key is never used.
        private = load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        return "the certificate or the key cannot be parsed"
    return "" if private.public_key() == public else "private key does not match public key"


class Secret(BuiltIn):
    columns = (NAME, Column("Type", _type), _count("data"), AGE)
    selectable_fields: ClassVar = {"type": _type}

    def default(self, obj: Json) -> None:
        obj.setdefault("type", "Opaque")
        for key, text in obj.pop("stringData", {}).items():
            obj.setdefault("data", {})[key] = b64encode(text.encode()).decode()

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        if old and obj["type"] != old["type"]:
            yield causes.immutable("type", obj["type"])
        yield from _check_frozen(obj, old, "data")
        yield from _check_keys(obj, "data")
        data = obj.get("data", {})
        if _decoded_size(data.values()) > MAX_DATA_BYTES:
            yield causes.too_long("data", MAX_DATA_BYTES)
        for key in _missing_keys(obj):
            yield causes.required(f"data[{key}]")
        docker_key = _DOCKER_CONFIG_KEYS.get(obj["type"])
        if docker_key in data and not _is_json_object(b64decode(data[docker_key] or "")):
            field = f"data[{docker_key}]"
            yield causes.invalid(field, "<secret contents redacted>", "must be a JSON object")
        is_token = obj["type"] == "kubernetes.io/service-account-token"
        if is_token and not dig(obj, "metadata", "annotations", _ACCOUNT_ANNOTATION):
            yield causes.required(f"metadata.annotations[{_ACCOUNT_ANNOTATION}]")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        if obj["type"] == "kubernetes.io/tls":
            pair = (b64decode(obj["data"][key] or "") for key in ("tls.crt", "tls.key"))
            if problem := _key_pair_problem(*pair):
                yield f"tls: {problem}"
