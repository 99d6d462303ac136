"""A caller's identity in Kubernetes' front-proxy headers."""

from collections.abc import Iterator
from urllib.parse import unquote

from multidict import MultiMapping

from apiplane.api.errors import Forbidden, Unauthorized
from apiplane.api.request import User

PREFIX = "X-Remote-"
USER, UID, GROUP, EXTRA = (PREFIX + name for name in ("User", "Uid", "Group", "Extra-"))
PARENT_LENGTH = f"{PREFIX}Parent-Length"
"""Through a SubresourceRoute, the body opens with this many bytes of the object, as JSON."""
ADMISSION = f"{PREFIX}Admission"
"""Once for each of `Request.admission`."""
_PLAIN = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789-.")


def _escaped(name: str) -> str:
    """Capitals too, since the case of a header's name does not survive."""
    return "".join(chr(byte) if byte in _PLAIN else f"%{byte:02X}" for byte in name.encode())


def identity_headers(user: User) -> Iterator[tuple[str, str]]:
    headers = [
        (USER, user.name),
        *([(UID, user.uid)] if user.uid else []),
        *((GROUP, group) for group in user.groups),
        *(
            (EXTRA + _escaped(name), value)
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
