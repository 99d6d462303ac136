"""How an APIService tells the main server where an extension is, and who it is."""

from typing import NamedTuple, Self
from urllib.parse import urlsplit

from apiplane.api.names import dns_subdomain
from apiplane.api.objects import Json, dig

GROUP, VERSION, PLURAL = "apiregistration.k8s.io", "v1", "apiservices"
URL_ANNOTATION = "apiplane.dev/url"
SERVER_NAME_ANNOTATION = "apiplane.dev/server-name"
"""The name that the extension's certificate must have. By default, the host of its URL."""
SUPERVISOR_ANNOTATION, SUPERVISOR_VARIABLE = "apiplane.dev/supervisor", "APIPLANE_SUPERVISOR"
"""A main server gives its child the variable, and knows the child's registrations by its value."""
AVAILABLE = "Available"
CERTIFICATE_SUBRESOURCE = "certificate"
MAX_CERTIFICATE_SECONDS = 24 * 3600
READY = "available, served from"
"""An SDK server prints this, and then its address, once it can be used."""

TRUST_NAMESPACE, TRUST_NAME = "kube-system", "extension-apiserver-authentication"
"""The ConfigMap from which extensions learn how to recognize the proxy."""
PROXY_CA_KEY = "requestheader-client-ca-file"
PROXY_NAMES_KEY = "requestheader-allowed-names"


class Address(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises ValueError, with a message for the user."""
        parts = urlsplit(url)
        if parts.scheme not in ("https", "grpcs"):
            raise ValueError("must start with https:// or grpcs://")
        address = cls(parts.scheme, parts.hostname or "", 443 if parts.port is None else parts.port)
        if parts.path not in ("", "/") or parts.query or parts.fragment or "@" in parts.netloc:
            raise ValueError("must have a host and a port, and nothing else")
        is_ipv6 = parts.netloc.startswith("[")
        if not address.port or (not is_ipv6 and dns_subdomain(address.host)):
            raise ValueError("must have a host name or an IP address, and a port above 0")
        return address

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


def annotation(service: Json, name: str) -> str | None:
    value: str | None = dig(service, "metadata", "annotations", name)
    return value


def is_local(service: Json) -> bool:
    """It stands for a group version that the main server serves itself."""
    return annotation(service, URL_ANNOTATION) is None and dig(service, "spec", "service") is None


def identity(service: Json) -> str:
    """The one name in a certificate issued through this APIService.

    It is no host's, so sharing a host gains an extension nothing, and it dies with the object.
    """
    return f"{service['metadata']['uid']}.extension.invalid"
