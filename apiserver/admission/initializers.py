"""Puts initializers' names into new objects, and guards how they are taken out again."""

from collections.abc import Iterator
from typing import NamedTuple

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid, Subject
from apiplane.api.initializers import drop_if_done, is_uninitialized
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.resource import Resource
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStorage
from apiplane.storage.record import Key
from apiserver.auth.authorization import Attributes, Authorizer
from apiserver.kinds.checks import chosen, each, fields, holds, or_zero, run, unique
from apiserver.kinds.pods.annotations import MIRROR
from apiserver.kinds.policy.initializers import INITIALIZER_NAME
from apiserver.local import SERVER

_FIELD = "metadata.initializers"
_ERROR_CODE = holds(lambda code: 400 <= code < 600, "must be an HTTP error, from 400 to 599")
_STATE = fields(
    {
        "pending": (each(fields({"name": INITIALIZER_NAME})), unique("name")),
        "result": fields({"status": or_zero("", chosen("Failure")), "code": _ERROR_CODE}),
    }
)


class _Rule(NamedTuple):
    initializer: str
    groups: list[str]
    versions: list[str]
    plurals: list[str]

    def covers(self, resource: Resource) -> bool:
        return (
            (resource.plural in self.plurals or "*" in self.plurals)
            and (resource.group in self.groups or "*" in self.groups)
            and (resource.version in self.versions or "*" in self.versions)
        )


class Initializers(Admission):
    def __init__(self, configurations: CachedStorage, authorizer: Authorizer) -> None:
        self._configurations = configurations
        self._authorizer = authorizer
        self._rules: dict[Key, list[_Rule]] = {}
        configurations.subscribe(self._note)

    def _note(self, change: Change) -> None:
        self._rules.pop(change.key, None)
        if change.after:
            self._rules[change.key] = [
                _Rule(
                    initializer["name"], rule["apiGroups"], rule["apiVersions"], rule["resources"]
                )
                for initializer in change.after.load().get("initializers", ())
                for rule in initializer.get("rules", ())
            ]
            self._rules = dict(sorted(self._rules.items()))

    async def mutate(self, write: Write) -> None:
        obj, old = write.obj, write.old
        if obj is None or write.request.subresource:
            return
        meta = obj["metadata"]
        if old is not None:
            if is_uninitialized(old):
                await self._require_verb(write)
        elif self._rules or "initializers" in meta:
            await self._begin(write, meta)
        if "initializers" in meta and "result" in meta["initializers"]:
            # Their controllers never saw the object, and would hold it for ever.
            meta.pop("finalizers", None)

    async def _begin(self, write: Write, meta: Json) -> None:
        resource = write.resource
        stored_here = isinstance(resource.storage, EtcdStorage) and "" not in resource.subresources
        if not stored_here or resource.storage is self._configurations:
            meta.pop("initializers", None)
        elif "initializers" in meta:
            await self._require_verb(write)
            drop_if_done(meta)
        elif write.request.user is not SERVER and not _is_mirror_pod(write, meta):
            rules = (rule for rules in self._rules.values() for rule in rules)
            if names := dict.fromkeys(rule.initializer for rule in rules if rule.covers(resource)):
                meta["initializers"] = {"pending": [{"name": name} for name in names]}

    async def _require_verb(self, write: Write) -> None:
        request = write.request
        place = (request.group, request.resource, "", request.namespace, request.name)
        await self._authorizer.confirm(request.user, Attributes("initialize", *place))

    async def validate(self, write: Write) -> None:
        if write.obj is None or write.request.subresource:
            return
        if not is_uninitialized(write.obj) and not (write.old and is_uninitialized(write.old)):
            return
        state = write.obj["metadata"].get("initializers", {})
        found = run(_STATE, state, _FIELD)
        if write.old is not None:
            found += _check_progress(state, write.old["metadata"].get("initializers"))
        if found:
            resource, name = write.resource, write.obj["metadata"]["name"]
            raise Invalid.of(Subject(resource.group, resource.kind, name), found)


def _is_mirror_pod(write: Write, meta: Json) -> bool:
    """It reports what a node already runs."""
    return write.is_for("pods") and dig(meta, "annotations", MIRROR) is not None


def _check_progress(state: Json, before: Json | None) -> Iterator[Cause]:
    if before is None:
        yield causes.forbidden(_FIELD, "the object is already initialized")
        return
    if "result" in before and state.get("result") != before["result"]:
        yield causes.immutable(f"{_FIELD}.result", state.get("result"))
    pending, earlier = state.get("pending", []), before.get("pending", [])
    if pending and pending != earlier[-len(pending) :]:
        names = [each["name"] for each in pending]
        yield causes.invalid(f"{_FIELD}.pending", names, "names may only be removed, in order")
