"""URLs, taken apart as Go does it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import quote, unquote, unquote_plus, unquote_to_bytes

from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload, first_size, unit_cost
from apiplane.schema.formats import is_uri

_PARTS = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*+):)?(?:(?!^///)//([^/?]*+))?([^?]*+)(?:\?(.*))?")
_BAD_ESCAPE = re.compile("%(?![0-9A-Fa-f]{2})")
_PORT = re.compile(r"(?::[0-9]*)?")
_ESCAPED_PATH = re.compile(r"[A-Za-z0-9._~!$&'()*+,;=:@\[\]%/-]*")


@dataclass(frozen=True, slots=True)
class Url:
    type_name: ClassVar[str] = "url"
    scheme: str
    user: str
    host: str
    path: str
    query: str
    fragment: str

    def host_and_port(self) -> tuple[str, str]:
        name, colon, port = self.host.rpartition(":")
        if not (colon and _PORT.fullmatch(colon + port)):
            name, port = self.host, ""
        return name[1:-1] if name.startswith("[") and name.endswith("]") else name, port

    def escaped_path(self) -> str:
        if self.scheme and not self.path.startswith("/"):
            return ""
        if _ESCAPED_PATH.fullmatch(self.path):
            return self.path
        return quote(unquote_to_bytes(self.path), safe="$&+,/:;=@")

    def parameters(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for pair in self.query.split("&"):
            if pair and ";" not in pair and not _BAD_ESCAPE.search(pair):
                name, _, value = pair.partition("=")
                found.setdefault(unquote_plus(name), []).append(unquote_plus(value))
        return found


def _parse(text: str) -> Url:
    """`is_uri` gives no meaning to `#`, so the text must pass with and without its fragment."""
    rest, _, fragment = text.partition("#")
    parts = _PARTS.fullmatch(rest)
    if not (parts and is_uri(text) and is_uri(rest)) or _BAD_ESCAPE.search(fragment):
        raise ValueError("expected an absolute URL or an absolute path")
    scheme, authority, path, query = parts.groups("")
    if not scheme and not is_uri(f"any://{authority}"):
        raise ValueError("the host of a URL is malformed")
    user, _, host = authority.rpartition("@")
    return Url(scheme.lower(), user, unquote(host), path, query, fragment)


def overloads() -> Iterator[Overload]:
    yield Overload("url(string) url", _parse, scan_cost, size=first_size)
    yield Overload("isURL(string) bool", is_uri, scan_cost, estimate=unit_cost)
    yield Overload(".getScheme(url) string", lambda url: url.scheme)
    yield Overload(".getHost(url) string", lambda url: url.host)
    yield Overload(".getHostname(url) string", lambda url: url.host_and_port()[0])
    yield Overload(".getPort(url) string", lambda url: url.host_and_port()[1])
    yield Overload(".getEscapedPath(url) string", Url.escaped_path)
    yield Overload(".getQuery(url) map(string, list(string))", Url.parameters)
