"""For the tests of operators and extensions.

The names load on first use: pytest imports this package in every run, for the sake of `plugin`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apiplane.testing.cluster import Cluster as Cluster
    from apiplane.testing.launch import control_plane as control_plane
    from apiplane.testing.storage import StorageContract as StorageContract

_HOMES = {"Cluster": "cluster", "control_plane": "launch", "StorageContract": "storage"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
