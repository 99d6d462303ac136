"""The library that every apiplane server is made of. Its top-level names are the SDK.

They load on first use, so that importing one part of the library does not import it all.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msgspec import Meta as Meta
    from msgspec import field as field

    from apiplane.api.errors import ApiError as ApiError
    from apiplane.api.errors import BadRequest as BadRequest
    from apiplane.api.errors import Forbidden as Forbidden
    from apiplane.api.replies import Exec as Exec
    from apiplane.sdk.logs import Logs as Logs
    from apiplane.sdk.server import Server as Server
    from apiplane.sdk.types import Column as Column
    from apiplane.sdk.types import Object as Object
    from apiplane.sdk.types import Struct as Struct
    from apiplane.storage.contract import Storage as Storage
    from apiplane.storage.memory import MemoryStorage as MemoryStorage
    from apiplane.storage.sqlite import SqliteStorage as SqliteStorage

_HOMES = {
    "ApiError": "apiplane.api.errors",
    "BadRequest": "apiplane.api.errors",
    "Column": "apiplane.sdk.types",
    "Exec": "apiplane.api.replies",
    "Forbidden": "apiplane.api.errors",
    "Logs": "apiplane.sdk.logs",
    "MemoryStorage": "apiplane.storage.memory",
    "Meta": "msgspec",
    "Object": "apiplane.sdk.types",
    "Server": "apiplane.sdk.server",
    "SqliteStorage": "apiplane.storage.sqlite",
    "Storage": "apiplane.storage.contract",
    "Struct": "apiplane.sdk.types",
    "field": "msgspec",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'apiplane' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
