"""What a token proves."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from apiplane.api.request import User


class Rejected(Exception):
    """A token is no good. The message says why, and quotes nothing from the token."""


@dataclass(slots=True)
class Proof:
    """What is left of a token once its signature is checked. It may be kept and used again."""

    user: User
    audiences: Sequence[str]
    """The services that it is meant for."""

    async def confirm(self) -> None:
        """Raises Rejected if it no longer holds."""

    def is_revoked(self) -> bool:
        """Whether streams that it opened must end. They may outlast its expiry."""
        return False


def digest(token: str) -> bytes:
    """Tokens are looked up by digest, so the time that a lookup takes tells nothing of them."""
    return hashlib.sha256(token.encode(errors="surrogatepass")).digest()
