"""The refusal by which clients know that a namespace is being deleted."""

from apiplane.api.causes import Cause
from apiplane.api.errors import Forbidden, Subject


def terminating(namespace: str, subject: Subject) -> Forbidden:
    why = f"unable to create new content in namespace {namespace} because it is being terminated"
    message = f"namespace {namespace} is being terminated"
    return Forbidden.of(
        subject, why, [Cause("NamespaceTerminating", "metadata.namespace", message)]
    )
