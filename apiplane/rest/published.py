"""What a server tells clients about one group version, whether it serves or proxies it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from apiplane.api.objects import Json


@dataclass(frozen=True, eq=False)
class Published:
    """Replaced, never changed: documents built from it are cached by its identity."""

    group: str
    version: str
    resources: Sequence[Json]
    """APIResourceDiscovery entries of apidiscovery.k8s.io/v2."""
    openapi: Callable[[], Json] | None = None
    """Builds its OpenAPI v3 document. May be slow, and may run on another thread."""
    group_priority: int = 1000
    version_priority: int = 100
