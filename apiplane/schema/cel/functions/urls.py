"""URLs, by Go's rules. `urllib.parse` accepts nearly anything, so it cannot judge one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar
from urllib.parse import quote, unquote, unquote_plus, unquote_to_bytes

from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload, first_size, succeeds

_PARTS = re.compile(
    r"(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*+):(?://(?P<authority>[^/?]*+))?)?"
    r"(?P<path>[^?]*+)(?:\?(?P<query>.*))?"
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BAD_ESCAPE = re.compile("%(?![0-9A-Fa-f]{2})")
_USER = re.compile(r"[A-Za-z0-9._:~!$&'()*+,;=%@-]*")
_HOST = re.compile(r"""(?:[A-Za-z0-9._~!$&'()*+,;=:\[\]<>"\x80-\U0010ffff-]|%25|%[89A-Fa-f].)*+""")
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


def _split_authority(authority: str) -> tuple[str, str]:
    user, _, host = authority.rpartition("@")
    if host.startswith("["):
        port = host.rpartition("]")[2] if "]" in host else "missing bracket"
    else:
        port = host[host.rfind(":") :] if ":" in host else ""
    well_formed = _USER.fullmatch(user) and _HOST.fullmatch(host) and _PORT.fullmatch(port)
    if not well_formed or _BAD_ESCAPE.search(authority):
        raise ValueError("invalid user, host or port in a URL")
    return user, unquote(host)


def request_uri(text: str, fragment: str = "") -> Url:
    """An absolute URL or an absolute path, in which `#` has no meaning."""
    parts = None if _CONTROL.search(text) else _PARTS.fullmatch(text)
    if parts is None:
        raise ValueError("invalid control character in a URL")
    scheme, authority, path, query = parts.groups("")
    if not (scheme or path.startswith("/") or text == "*"):
        raise ValueError("a URL needs a scheme, or a path that starts with '/'")
    if path.startswith("/") and _BAD_ESCAPE.search(path):
        raise ValueError("invalid escape in the path of a URL")
    return Url(scheme.lower(), *_split_authority(authority), path, query, fragment)


def _parse(text: str) -> Url:
    request_uri(text)
    rest, _, fragment = text.partition("#")
    if _BAD_ESCAPE.search(fragment):
        raise ValueError("invalid escape in the fragment of a URL")
    if rest.startswith("//") and not rest.startswith("///"):
        return replace(request_uri(f"x:{rest}", fragment), scheme="")
    return request_uri(rest, fragment)


def overloads() -> Iterator[Overload]:
    yield Overload("url(string) url", _parse, scan_cost, size=first_size)
    yield Overload("isURL(string) bool", succeeds(request_uri))
    yield Overload(".getScheme(url) string", lambda url: url.scheme)
    yield Overload(".getHost(url) string", lambda url: url.host)
    yield Overload(".getHostname(url) string", lambda url: url.host_and_port()[0])
    yield Overload(".getPort(url) string", lambda url: url.host_and_port()[1])
    yield Overload(".getEscapedPath(url) string", Url.escaped_path)
    yield Overload(".getQuery(url) map(string, list(string))", Url.parameters)
