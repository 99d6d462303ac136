"""ServiceAccount tokens, which hold only while the objects that they name exist."""

import math
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from apiplane.api.objects import Json, encode, parse_timestamp
from apiplane.rest.documents import Page
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import ABSENT
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key, Record
from apiserver.auth.authorization import MAX_STALENESS, Authorizer
from apiserver.auth.settings import AccountSettings
from apiserver.auth.tokens.account_keys import AccountKeys
from apiserver.auth.tokens.proof import Proof, Rejected
from apiserver.auth.tokens.signed import Claims, Unverified, check_period, read_claims
from apiserver.auth.users import (
    CREDENTIAL_ID,
    EXTRA_PREFIX,
    account_groups,
    account_user_name,
    identified,
)

_KEY_SET_PATH = "openid/v1/jwks"
_DELETION_GRACE = 60
"""Seconds past its deletionTimestamp for which an object that has not gone yet still counts."""


class Reference(msgspec.Struct, omit_defaults=True):
    name: str
    uid: str = ""


class Binding(msgspec.Struct, omit_defaults=True):
    """The objects that a token names. Beside a pod, a node only says where that runs."""

    namespace: str
    serviceaccount: Reference
    pod: Reference | None = None
    secret: Reference | None = None
    node: Reference | None = None

    @property
    def account(self) -> Key:
        return Key(self.namespace, self.serviceaccount.name)


class _Claims(Claims, kw_only=True):
    binding: Binding = msgspec.field(name="kubernetes.io")


@dataclass(slots=True)
class _Anchor:
    """An object that a token depends on. It is decoded again only when it has changed."""

    storage: CachedStorage
    key: Key
    uid: str
    _version: int = ABSENT
    _until: float = 0

    def holds(self) -> bool:
        if (record := self.storage.peek(self.key)) is None:
            return False
        if record.version != self._version:
            self._version, self._until = record.version, self._end(record)
        return time.time() < self._until

    def _end(self, record: Record) -> float:
        meta = record.load()["metadata"] if record.body else {}
        if meta.get("uid") != self.uid:
            return 0
        if deleted := meta.get("deletionTimestamp"):
            return parse_timestamp(deleted) + _DELETION_GRACE
        return math.inf


@dataclass(slots=True)
class _AccountProof(Proof):
    claims: Claims
    anchors: Sequence[_Anchor]
    authorizer: Authorizer

    async def confirm(self) -> None:
        """As with permissions, a yes rests on a recent cache, and a no on what etcd holds now."""
        check_period(self.claims)
        if self.authorizer.staleness() <= MAX_STALENESS and not self.is_revoked():
            return
        await self.authorizer.refresh()
        if self.is_revoked():
            raise Rejected("the token's ServiceAccount, or the object it is bound to, was deleted")

    def is_revoked(self) -> bool:
        return not all(map(_Anchor.holds, self.anchors))


class AccountTokens:
    def __init__(
        self, settings: AccountSettings, keys: AccountKeys, store: EtcdStore, authorizer: Authorizer
    ) -> None:
        self.settings = settings
        self._keys, self._store, self._authorizer = keys, store, authorizer

    def issue(self, binding: Binding, audiences: Sequence[str], now: int, seconds: int) -> str:
        claims = {
            "aud": audiences,
            "exp": now + seconds,
            "iat": now,
            "iss": self.settings.issuers[0],
            "jti": str(uuid.uuid4()),
            "kubernetes.io": msgspec.to_builtins(binding),
            "nbf": now,
            "sub": account_user_name(binding.account),
        }
        return self._keys.sign(claims)

    def verify(self, token: Unverified) -> Proof:
        if (signed := token.signer(self._keys.verifying)) is None:
            raise Rejected("the token is not signed with a ServiceAccount key of this server")
        claims = read_claims(signed[1], _Claims)
        binding = claims.binding
        extra = {CREDENTIAL_ID: [f"JTI={claims.jti}"]} if claims.jti else {}
        for kind, reference in (("pod", binding.pod), ("node", binding.node)):
            for part, value in msgspec.to_builtins(reference or {}).items():
                extra[f"{EXTRA_PREFIX}{kind}-{part}"] = [value]
        account, uid = binding.account, binding.serviceaccount.uid
        user = identified(account_user_name(account), account_groups(account), uid, extra)
        return _AccountProof(
            user, claims.audiences, claims, self._anchors(binding), self._authorizer
        )

    def documents(self, server_url: str) -> Mapping[str, Callable[[], Page]]:
        """What lets other services verify these tokens, by path."""

        def configuration() -> Json:
            algorithms = {name for key in self._keys.verifying for name in key.algorithms}
            return {
                "issuer": self.settings.issuers[0],
                "jwks_uri": self.settings.jwks_uri or f"{server_url}/{_KEY_SET_PATH}",
                "response_types_supported": ["id_token"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": sorted(algorithms),
            }

        return {
            ".well-known/openid-configuration": lambda: Page.of(encode(configuration())),
            _KEY_SET_PATH: lambda: Page.of(
                encode(self._keys.key_set()), "application/jwk-set+json"
            ),
        }

    def _anchors(self, binding: Binding) -> list[_Anchor]:
        named = (
            ("serviceaccounts", binding.namespace, binding.serviceaccount),
            ("pods", binding.namespace, binding.pod),
            ("secrets", binding.namespace, binding.secret),
            ("nodes", "", None if binding.pod else binding.node),
        )
        return [
            _Anchor(self._store.storage("", plural), Key(namespace, reference.name), reference.uid)
            for plural, namespace, reference in named
            if reference
        ]
