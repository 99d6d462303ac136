"""Names that must lie in a DNS domain, such as those of webhooks and controllers."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause

_path = names.pattern_rule(
    r"[A-Za-z0-9/\-._~%!$&'()*+,;=:]+", 250, "must have only the characters of a URL's path"
)


def check_domain(text: str, field: str, segments: int = 2) -> Iterator[Cause]:
    name = text.removesuffix(".") if segments == 2 else text
    if not text:
        yield causes.required(field)
    elif problems := names.dns_subdomain(name):
        yield causes.invalid(field, text, "; ".join(problems))
    elif name.count(".") + 1 < segments:
        yield causes.invalid(field, text, f"must be a domain of at least {segments} segments")
    elif segments == 2 and max(map(len, name.split("."))) > 63:
        yield causes.invalid(field, text, "must have no segment longer than 63 characters")


def check_domain_and_path(text: str, field: str) -> Iterator[Cause]:
    domain, _, path = text.partition("/")
    if domain and path:
        yield from names.check(names.dns_subdomain, domain, field)
        yield from names.check(_path, path, field)
    else:
        yield causes.invalid(field, text, "must be a domain and a path, such as example.com/name")
