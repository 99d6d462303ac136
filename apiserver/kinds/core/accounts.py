"""ServiceAccounts."""

from collections.abc import Iterator

from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.base import BuiltIn
from apiserver.kinds.cells import count

_ENFORCE_MOUNTABLE = "kubernetes.io/enforce-mountable-secrets"


def _enforces(account: Json) -> bool:
    return _ENFORCE_MOUNTABLE in account["metadata"].get("annotations", ())


class ServiceAccount(BuiltIn):
    returns_deleted = True
    columns = (NAME, Column("Secrets", count("secrets")), AGE)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        if "secrets" in obj:
            obj["secrets"] = [
                {"name": one["name"]} if "name" in one else {} for one in obj["secrets"]
            ]

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        if _enforces(obj) and not (old and _enforces(old)):
            yield f"metadata.annotations[{_ENFORCE_MOUNTABLE}]: deprecated; use separate namespaces"
