"""The rules for saying how a webhook is reached, be it for admission or for conversion."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.schema.formats import is_uri
from apiserver.kinds import checks

REVIEW_VERSIONS = ("v1", "v1beta1")


def validate_client(client: Json, field: str) -> Iterator[Cause]:
    if ("url" in client) == ("service" in client):
        yield causes.required(field, "exactly one of url or service is required")
    elif "url" in client:
        yield from _validate_url(client["url"], f"{field}.url")
    else:
        yield from checks.run(_SERVICE, client["service"], f"{field}.service")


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
            yield causes.invalid(field, "", detail)  # The URL may have a password in it.


def _path_problems(path: str) -> Iterator[str]:
    if path in ("", "/"):
        return
    if not path.startswith("/"):
        yield "must start with a '/'"
    for index, segment in enumerate(path[1:].removesuffix("/").split("/")):
        yield from (f"segment {index} {problem}" for problem in names.dns_subdomain(segment))


def _named_service(service: Json, field: str, found: list[Cause]) -> None:
    # kube-apiserver blames each of these two for the absence of the other.
    for missing, blamed in (("namespace", "name"), ("name", "namespace")):
        if not service.get(missing):
            found.append(causes.required(f"{field}.{blamed}", f"the service needs a {missing}"))


_SERVICE = checks.fields(
    {"port": checks.PORT_NUMBER, "path": checks.named(lambda path: list(_path_problems(path)))},
    _named_service,
)


def validate_reviews(versions: list[str], field: str) -> Iterator[Cause]:
    if not versions:
        yield causes.required(field)
        return
    seen = set()
    for index, version in enumerate(versions):
        if version in seen:
            yield causes.invalid(f"{field}[{index}]", version, "is listed twice")
        else:
            yield from names.check(names.dns_1035_label, version, f"{field}[{index}]")
        seen.add(version)
    if seen.isdisjoint(REVIEW_VERSIONS):
        yield causes.invalid(field, versions, f"must include {' or '.join(REVIEW_VERSIONS)}")
