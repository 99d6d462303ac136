"""A caller's identity in Kubernetes' front-proxy headers."""

from collections.abc import Iterator
from urllib.parse import quote, unquote

from multidict import MultiMapping

from apiplane.api.errors import Forbidden, Unauthorized
from apiplane.api.request import User

PREFIX = "X-Remote-"
USER, UID, GROUP, EXTRA = (PREFIX + name for name in ("User", "Uid", "Group", "Extra-"))


def identity_headers(user: User) -> Iterator[tuple[str, str]]:
    headers = [
        (USER, user.name),
        *([(UID, user.uid)] if user.uid else []),
        *((GROUP, group) for group in user.groups),
        *(
            (EXTRA + quote(name, safe=""), value)
            for name, values in user.extra.items()
            for value in values
        ),
    ]
    for name, value in headers:
        # The receiver would read such a value as another, perhaps someone else's.
        if value != value.strip() or not value.isprintable():
            raise Forbidden(f"the identity {value!r} cannot be passed to an extension")
        yield name, value


def read_identity(headers: MultiMapping[str]) -> User:
    """Only for a connection whose peer is known to be the proxy."""
    if not (name := headers.get(USER)):
        raise Unauthorized(f"the proxy sent no {USER}")
    extra: dict[str, list[str]] = {}
    for header, value in headers.items():
        if header.lower().startswith(EXTRA.lower()):
            extra.setdefault(unquote(header[len(EXTRA) :].lower()), []).append(value)
    return User(name, tuple(headers.getall(GROUP, ())), headers.get(UID, ""), extra)
