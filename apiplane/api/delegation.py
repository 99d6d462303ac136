"""How an extension has the main server's webhooks and policies judge its writes.

proto/admission.md is the contract.
"""

from typing import Literal

from msgspec import Struct

from apiplane.api.objects import Json
from apiplane.api.request import Options, User

ANNOTATION, DELEGATED = "apiplane.dev/admission", "delegated"
"""On the APIService of an extension that runs no webhooks or policies by itself."""
SUBRESOURCE = "admission"
"""Of the APIService, where questions are posted."""
CONVERT = "apiplane.convert"
"""Of the extension's own resources, where the main server posts a Conversion."""
MUTATE, VALIDATE = "mutate", "validate"


class Question(Struct, rename="camel", omit_defaults=True, kw_only=True):
    phase: Literal["mutate", "validate"]
    resource: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    user: User
    options: Options = Options()
    preconditions: Json | None = None
    of_collection: bool = False
    object: Json | None = None
    old_object: Json | None = None


class Answer(Struct, rename="camel", omit_defaults=True):
    object: Json | None = None
    """Only if it was changed."""
    failure: Json | None = None
    warnings: tuple[str, ...] = ()


class Conversion(Struct):
    """Asked at the version that is wanted, and answered in the same form."""

    objects: list[Json]
