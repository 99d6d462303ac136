"""Objects are created only in namespaces that exist and are not being deleted."""

from apiplane.api.errors import Forbidden, NotFound, Subject
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.namespaces import terminating
from apiplane.storage.contract import Storage
from apiplane.storage.record import Key, Record

PERMANENT = ("default", "kube-system", "kube-public")
_LOCAL_REVIEWS = ("authorization.k8s.io", "localsubjectaccessreviews")
"""The answer to one must not tell whether its namespace exists."""


def require_open(record: Record | None, namespace: str, subject: Subject) -> None:
    if record is None:
        raise NotFound.of(Subject("", "namespaces", namespace))
    if b'"deletionTimestamp"' in record.body and "deletionTimestamp" in record.load()["metadata"]:
        raise terminating(namespace, subject)


class NamespaceLifecycle(Admission):
    def __init__(self, namespaces: Storage) -> None:
        self._namespaces = namespaces

    async def mutate(self, write: Write) -> None:
        request = write.request
        if write.obj is None:
            if write.resource.storage is self._namespaces and request.name in PERMANENT:
                raise Forbidden.of(request.subject, "this namespace may not be deleted")
        elif (
            write.old is None
            and request.namespace
            and (request.group, request.resource) != _LOCAL_REVIEWS
        ):
            record = await write.rely_on(self._namespaces, Key("", request.namespace))
            name = write.obj["metadata"].get("name", "")
            require_open(record, request.namespace, Subject(request.group, request.resource, name))
