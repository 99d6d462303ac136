"""Decides whether a user may do something."""

import time

from apiplane.api.errors import Unavailable
from apiplane.api.request import MASTERS, User
from apiplane.storage.etcd import EtcdStore
from apiserver.auth.attributes import Attributes, Decision
from apiserver.auth.rbac.grants import Grants

__all__ = ["Attributes", "Authorizer", "Decision"]

MAX_STALENESS = 0.75
"""Seconds for which roles and bindings are relied on without word from etcd."""

_ALLOWED = Decision(True)
_NOT_ALLOWED = Decision(False)


class Authorizer:
    def __init__(self, store: EtcdStore) -> None:
        self.grants = Grants(store.storage)
        self._fence = store.fence

    def authorize(self, user: User, asked: Attributes) -> Decision:
        """By the roles and bindings that this replica holds now."""
        if MASTERS in user.groups:
            return _ALLOWED
        decision = self.grants.find(user, asked)
        return _NOT_ALLOWED if decision is None else decision

    def require(self, user: User, asked: Attributes) -> None:
        if not self.authorize(user, asked):
            raise asked.refusal(user)

    async def confirm(self, user: User, asked: Attributes) -> None:
        """`require`, for the first check of a request.

        A yes rests on rules at most MAX_STALENESS old, and a no on those that etcd holds now.
        """
        if MASTERS in user.groups:
            return
        if self.staleness() > MAX_STALENESS or self.grants.find(user, asked) is None:
            await self.refresh()
            self.require(user, asked)

    def staleness(self) -> float:
        """Seconds since this replica last knew that it had missed no change."""
        return time.monotonic() - self._fence.current_at

    async def refresh(self) -> None:
        """Wait until every change to roles and bindings made before this call counts."""
        try:
            await self._fence.wait()
        except Unavailable:
            # The cause names etcd's members, and the caller may have no rights at all.
            raise Unavailable("permissions cannot be checked now", retry_after=1) from None
