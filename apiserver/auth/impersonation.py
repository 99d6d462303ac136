"""Acting as another user, through the Impersonate-* headers."""

from urllib.parse import unquote

from multidict import MultiMapping

from apiplane.api.errors import BadRequest
from apiplane.api.request import ANONYMOUS, User
from apiserver.auth.authorization import Attributes, Authorizer
from apiserver.auth.users import account_groups, account_named, identified

_PREFIX = "impersonate-"
_USER, _GROUP, _UID, _EXTRA = (_PREFIX + name for name in ("user", "group", "uid", "extra-"))
_VERB = "impersonate"
_API_GROUP = "authentication.k8s.io"


def may_be_asked(headers: MultiMapping[str]) -> bool:
    """A quick test, which spares most requests a walk through their headers."""
    return _PREFIX in "".join(headers).lower()


async def impersonated(
    caller: User, headers: MultiMapping[str], authorizer: Authorizer
) -> User | None:
    """The user that the headers ask for, once the caller is allowed every part of it."""
    name, uid, groups = headers.get(_USER, ""), headers.get(_UID, ""), headers.getall(_GROUP, [])
    pairs = [
        (unquote(header[len(_EXTRA) :].lower()), value)
        for header, value in headers.items()
        if header.lower().startswith(_EXTRA)
    ]
    if not name:
        if uid or groups or pairs:
            raise BadRequest("impersonating a group, a uid or an extra needs Impersonate-User too")
        return None
    _require_text(name, uid, *groups, *(text for pair in pairs for text in pair))
    account = account_named(name)
    parts = [
        Attributes(_VERB, "", "serviceaccounts", namespace=account.namespace, name=account.name)
        if account
        else Attributes(_VERB, "", "users", name=name),
        *(Attributes(_VERB, "", "groups", name=group) for group in groups),
        *(Attributes(_VERB, _API_GROUP, "userextras", key, name=value) for key, value in pairs),
        *([Attributes(_VERB, _API_GROUP, "uids", name=uid)] if uid else []),
    ]
    if caller is ANONYMOUS:
        # As at the gate, no mistaken binding opens the server to the network.
        raise parts[0].refusal(caller)
    for part in parts:
        await authorizer.confirm(caller, part)
    extra: dict[str, list[str]] = {}
    for key, value in pairs:
        extra.setdefault(key, []).append(value)
    return identified(
        name, account_groups(account) if account and not groups else groups, uid, extra
    )


def _require_text(*values: str) -> None:
    try:
        "".join(values).encode()
    except UnicodeError:
        raise BadRequest("the Impersonate headers must be UTF-8") from None
