"""The API object that routes one subresource of a stored kind to a handler."""

GROUP, VERSION, KIND, PLURAL = "apiplane.dev", "v1", "SubresourceRoute", "subresourceroutes"
STREAM_VERBS = {"log": ("get",), "exec": ("create", "get")}
"""The verbs of the subresources that are no actions."""


def name_of(group: str, resource: str, subresource: str) -> str:
    """A route has no other name, so no two can claim one subresource."""
    return f"{subresource}.{resource}.{group}".rstrip(".")
