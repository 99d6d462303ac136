"""The names, groups and extras that Kubernetes gives to users."""

from collections.abc import Iterable, Mapping, Sequence

from apiplane.api import names
from apiplane.api.request import ANONYMOUS, AUTHENTICATED, User
from apiplane.storage.record import Key

EXTRA_PREFIX = "authentication.kubernetes.io/"
CREDENTIAL_ID = f"{EXTRA_PREFIX}credential-id"
_ACCOUNT_PREFIX = "system:serviceaccount:"
_ACCOUNTS = "system:serviceaccounts"
(_UNAUTHENTICATED,) = ANONYMOUS.groups


def identified(
    name: str,
    groups: Iterable[str],
    uid: str = "",
    extra: Mapping[str, Sequence[str]] | None = None,
) -> User:
    """A user, with the group that says whether they are authenticated."""
    groups = tuple(groups)
    status = _UNAUTHENTICATED if name == ANONYMOUS.name else AUTHENTICATED
    if status not in groups and _UNAUTHENTICATED not in groups:
        groups = (*groups, status)
    user = User(name, groups, uid, extra or {})
    return ANONYMOUS if user == ANONYMOUS else user


def account_user_name(account: Key) -> str:
    return f"{_ACCOUNT_PREFIX}{account.namespace}:{account.name}"


def account_groups(account: Key) -> tuple[str, str]:
    return _ACCOUNTS, f"{_ACCOUNTS}:{account.namespace}"


def account_named(user_name: str) -> Key | None:
    """The ServiceAccount that a user's name stands for, if it does for one."""
    if not user_name.startswith(_ACCOUNT_PREFIX):
        return None
    namespace, _, name = user_name.removeprefix(_ACCOUNT_PREFIX).partition(":")
    return None if names.dns_label(namespace) or names.dns_subdomain(name) else Key(namespace, name)
