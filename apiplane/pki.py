"""Keys, certificate requests and signing. Everything goes in and out as PEM bytes.

Keys are ECDSA P-256. Certificates carry the key identifiers and usages that strict X.509
verification asks for. Input that cannot be parsed raises ValueError.
"""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PublicKey = ec.EllipticCurvePublicKey | rsa.RSAPublicKey

AUTHORITY_LIFETIME = timedelta(days=3650)
LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(minutes=5)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class KeyPair:
    cert_pem: bytes
    key_pem: bytes = field(repr=False)


@dataclass(frozen=True)
class Authority(KeyPair):
    """A root that signs end certificates, each good for serving or for calling but not both."""

    @classmethod
    def create(cls, name: str, key_pem: bytes) -> Self:
        key = private_key(key_pem)
        certificate = (
            _draft(_subject(name), key.public_key(), AUTHORITY_LIFETIME, authority=True)
            .issuer_name(_subject(name))
            .sign(key, hashes.SHA256())
        )
        return cls(certificate.public_bytes(_PEM), key_pem)

    def sign_server(
        self, key: PublicKey, name: str, hosts: Iterable[str], lifetime: timedelta = LIFETIME
    ) -> bytes:
        """A certificate for serving at `hosts`, which are DNS names and IP addresses."""
        addresses = x509.SubjectAlternativeName(dict.fromkeys(map(_general_name, hosts)))
        draft = _draft(_subject(name), key, lifetime).add_extension(addresses, critical=False)
        return self._sign(draft, ExtendedKeyUsageOID.SERVER_AUTH)

    def sign_client(
        self, key: PublicKey, name: str, groups: Iterable[str] = (), lifetime: timedelta = LIFETIME
    ) -> bytes:
        draft = _draft(_subject(name, groups), key, lifetime)
        return self._sign(draft, ExtendedKeyUsageOID.CLIENT_AUTH)

    def has_signed(self, cert_pem: bytes) -> bool:
        certificate = x509.load_pem_x509_certificate(cert_pem)
        try:
            certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(self.cert_pem))
        except (ValueError, InvalidSignature):
            return False
        return True

    def _sign(self, draft: x509.CertificateBuilder, usage: x509.ObjectIdentifier) -> bytes:
        key = private_key(self.key_pem)
        identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())
        return (
            draft.issuer_name(x509.load_pem_x509_certificate(self.cert_pem).subject)
            .add_extension(identifier, critical=False)
            .add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
            .sign(key, hashes.SHA256())
            .public_bytes(_PEM)
        )


def new_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_key(key_pem: bytes) -> PublicKey:
    return private_key(key_pem).public_key()


def new_request(key_pem: bytes, name: str) -> bytes:
    """A certificate signing request, which proves that its sender holds the key."""
    draft = x509.CertificateSigningRequestBuilder().subject_name(_subject(name))
    return draft.sign(private_key(key_pem), hashes.SHA256()).public_bytes(_PEM)


def requested_key(request_pem: bytes) -> PublicKey:
    """The key of a signing request. All else in it is ignored: the signer chooses the names."""
    request = x509.load_pem_x509_csr(request_pem)
    try:
        key, proven = request.public_key(), request.is_signature_valid
    except UnsupportedAlgorithm as error:
        raise ValueError(str(error)) from error
    if not proven:
        raise ValueError("the request is not signed by its own key")
    if isinstance(key, ec.EllipticCurvePublicKey) and key.key_size >= 256:
        return key
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048:
        return key
    raise ValueError("the key must be ECDSA of at least 256 bits or RSA of at least 2048")


def certifies(cert_pem: bytes, key_pem: bytes) -> bool:
    return x509.load_pem_x509_certificate(cert_pem).public_key() == public_key(key_pem)


def split_chain(pem: bytes) -> list[bytes]:
    return [certificate.public_bytes(_PEM) for certificate in x509.load_pem_x509_certificates(pem)]


def hosts_of(cert_pem: bytes) -> list[str]:
    """The DNS names and IP addresses of a certificate, in the form of `canonical_host`."""
    return [
        str(name.value)
        for extension in x509.load_pem_x509_certificate(cert_pem).extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    ]


def canonical_host(host: str) -> str:
    return str(_general_name(host).value)


def renewal_time(cert_pem: bytes) -> datetime:
    """When two thirds of a certificate's life are over."""
    certificate = x509.load_pem_x509_certificate(cert_pem)
    start = certificate.not_valid_before_utc + _CLOCK_SKEW
    return start + (certificate.not_valid_after_utc - start) * 2 / 3


def private_key(key_pem: bytes) -> ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey:
    try:
        key = serialization.load_pem_private_key(key_pem, password=None)
    except TypeError as error:
        raise ValueError("the key is encrypted") from error
    if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise ValueError("the key is neither ECDSA nor RSA")
    return key


def _subject(name: str, groups: Iterable[str] = ()) -> x509.Name:
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.lower().encode("idna").decode())


def _draft(
    subject: x509.Name, key: PublicKey, lifetime: timedelta, *, authority: bool = False
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=isinstance(key, rsa.RSAPublicKey),
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=authority,
        crl_sign=authority,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
