"""The keys that sign and verify ServiceAccount tokens."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.api.objects import Json
from apiplane.files import read_file
from apiserver.auth.settings import AccountSettings
from apiserver.auth.tokens.signed import VerifyingKey

_CURVE_ALGORITHMS = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
_MIN_RSA_BITS = 2048
_PEM_BLOCK = re.compile(
    rb"-----BEGIN ([A-Z ]*(?:KEY|CERTIFICATE))-----.*?-----END \1-----", re.DOTALL
)


class AccountKeys:
    def __init__(self, settings: AccountSettings, default_signing_file: Path) -> None:
        signing_file = settings.signing_key_file or default_signing_file
        try:
            self._private = pki.private_key(read_file(signing_file))
            self._signing = _verifying(self._private.public_key())
        except (ValueError, UnsupportedAlgorithm) as error:
            raise _unusable(signing_file, error) from None
        others = [key for path in settings.key_files for key in _read_keys(path)]
        self.verifying = list({key.id: key for key in (self._signing, *others)}.values())

    def sign(self, claims: Json) -> str:
        import jwt

        headers = {"kid": self._signing.id, "typ": None}
        return jwt.encode(claims, self._private, self._signing.algorithms[0], headers)

    def key_set(self) -> Json:
        """The public keys, as a JWKS."""
        import jwt

        def described(key: VerifyingKey) -> Json:
            (algorithm,) = key.algorithms
            numbers = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public, as_dict=True)
            numbers.pop("key_ops", None)
            return {"use": "sig", "kid": key.id, "alg": algorithm, **numbers}

        return {"keys": [described(key) for key in self.verifying]}


def _read_keys(path: Path) -> list[VerifyingKey]:
    try:
        keys = [_verifying(_public(block)) for block in _PEM_BLOCK.finditer(read_file(path))]
        if not keys:
            raise ValueError("it holds no key or certificate in PEM")
    except (ValueError, UnsupportedAlgorithm) as error:
        raise _unusable(path, error) from None
    return keys


def _public(block: re.Match[bytes]) -> Any:
    if block[1] == b"CERTIFICATE":
        return x509.load_pem_x509_certificate(block[0]).public_key()
    if b"PRIVATE" in block[1]:
        return pki.public_key(block[0])
    return serialization.load_pem_public_key(block[0])


def _verifying(key: Any) -> VerifyingKey:
    """With the id that kube-apiserver would give it, so that tokens carry over."""
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= _MIN_RSA_BITS:
        algorithm = "RS256"
    elif isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVE_ALGORITHMS:
        algorithm = _CURVE_ALGORITHMS[key.curve.name]
    else:
        raise ValueError(f"a key must be RSA of {_MIN_RSA_BITS} bits or more, or on a NIST curve")
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    key_id = base64.urlsafe_b64encode(hashlib.sha256(der).digest()).rstrip(b"=").decode()
    return VerifyingKey(key_id, key, (algorithm,))


def _unusable(path: Path, error: Exception) -> SetupError:
    return SetupError(f"cannot use {path} for ServiceAccount tokens: {error}")
