"""The three lists of containers in a pod's spec, and what they run on."""

from collections.abc import Iterator

from apiplane.api.objects import Json

CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")


def all_containers(spec: Json) -> list[Json]:
    return [container for name in CONTAINER_LISTS for container in spec.get(name) or ()]


def located_containers(spec: Json, field: str) -> Iterator[tuple[Json, str]]:
    """Every container of the spec at `field`, with its own path."""
    for name in CONTAINER_LISTS:
        for index, container in enumerate(spec.get(name) or ()):
            yield container, f"{field}.{name}[{index}]"


def lasting_containers(spec: Json) -> list[Json]:
    """All but the ephemeral ones, which have no resources."""
    return [*spec.get("initContainers", ()), *(spec["containers"] or ())]


def is_windows(spec: Json) -> bool:
    return "os" in spec and bool(spec["os"]["name"] == "windows")
