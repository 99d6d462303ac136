"""Finds what any bearer token proves. A signature is checked once, and remembered."""

from collections import OrderedDict
from collections.abc import Sequence

from apiserver.auth.settings import AuthenticationSettings
from apiserver.auth.tokens.accounts import AccountTokens
from apiserver.auth.tokens.file import read_token_file
from apiserver.auth.tokens.oidc import ProviderTokens
from apiserver.auth.tokens.proof import Proof, Rejected, digest
from apiserver.auth.tokens.signed import Unverified

REMEMBERED_BYTES = 4 * 1024 * 1024
"""Of tokens, which stand for the size of their proofs: some 6,000 of a ServiceAccount."""


class TokenVerifier:
    def __init__(self, settings: AuthenticationSettings, accounts: AccountTokens) -> None:
        self.accounts = accounts
        self.api_audiences = settings.api_audiences or settings.accounts.issuers
        self._own_audiences = frozenset(self.api_audiences)
        users = read_token_file(settings.token_file) if settings.token_file else {}
        self._listed = {key: Proof(user, self.api_audiences) for key, user in users.items()}
        self._provider = settings.oidc and ProviderTokens(settings.oidc, self.api_audiences)
        self._remembered: OrderedDict[bytes, tuple[Proof, int]] = OrderedDict()
        self._remembered_bytes = 0

    async def run(self) -> None:
        if self._provider:
            await self._provider.keys.run()

    async def prove(self, token: str, audiences: Sequence[str] = ()) -> Proof:
        """Raises Rejected unless it is good for one of `audiences`, by default this server's."""
        key = digest(token)
        if (proof := self._listed.get(key)) is None:
            if known := self._remembered.get(key):
                proof = known[0]
                try:
                    await proof.confirm()
                except Rejected:
                    self._forget(key)
                    raise
            else:
                proof = await self._verify(token)
                await proof.confirm()
                self._remember(key, proof, len(token))
        if (frozenset(audiences) or self._own_audiences).isdisjoint(proof.audiences):
            raise Rejected("the token is for another audience")
        return proof

    async def _verify(self, token: str) -> Proof:
        if unverified := Unverified.of(token):
            if unverified.issuer in self.accounts.settings.issuers:
                return self.accounts.verify(unverified)
            if self._provider and unverified.issuer == self._provider.settings.issuer_url:
                return await self._provider.verify(unverified)
        raise Rejected("invalid bearer token")

    def _remember(self, key: bytes, proof: Proof, size: int) -> None:
        self._forget(key)
        self._remembered[key] = proof, size
        self._remembered_bytes += size
        while self._remembered_bytes > REMEMBERED_BYTES:
            self._forget(next(iter(self._remembered)))

    def _forget(self, key: bytes) -> None:
        if known := self._remembered.pop(key, None):
            self._remembered_bytes -= known[1]
