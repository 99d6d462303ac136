"""`metadata.initializers`: who must still act on a new object before others see it."""

from apiplane.api.objects import Json


def is_uninitialized(obj: Json) -> bool:
    return "initializers" in obj["metadata"]


def drop_if_done(meta: Json) -> None:
    """With no name pending and no failure, the field goes: its absence means initialized."""
    state = meta.get("initializers")
    if state is not None and not state.get("pending") and "result" not in state:
        del meta["initializers"]
