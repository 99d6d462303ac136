"""Keeps the catalog in step with the stored definitions, so a replica never lags its cache."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from apiplane.api.conditions import holds
from apiplane.api.errors import Forbidden
from apiplane.api.objects import Json, encode
from apiplane.rest.behavior import Write
from apiplane.rest.catalog import Catalog
from apiplane.rest.resource import Resource
from apiplane.rest.service import RestService
from apiplane.storage.contract import Change, Stale, Step
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.crds.behavior import storage_version
from apiserver.crds.resources import compile_definition
from apiserver.local import DEFINITIONS, INTERNAL_GROUP, storage_of
from apiserver.webhooks.caller import WebhookCaller

_DESCRIPTION = re.compile(rb'"description":"(?:[^"\\]++|\\.)*+",?')


@dataclass
class Definition:
    version: int
    terminating: bool
    digest: bytes
    """Of all that the resources were compiled from."""
    meaning: bytes
    """The same, but for descriptions."""
    resources: Sequence[Resource]
    """Every version."""
    served: Sequence[Resource]
    stored: Resource


class Registry:
    def __init__(self, store: EtcdStore, service: RestService, caller: WebhookCaller) -> None:
        self.definitions: dict[str, Definition] = {}
        """Those that are established."""
        self.maintenance = RestService(service.catalog, service.admissions)
        """Serves each kind in its storage version, whether or not users are served any."""
        self._store = store
        self._service = service
        self._caller = caller
        self._builtin = list(service.catalog)
        self._builtin_group_versions = {(each.group, each.version) for each in self._builtin}
        self._builtin_names = {f"{each.plural}.{each.group}" for each in self._builtin}
        self._storage = storage_of(store, DEFINITIONS)
        self._storage.subscribe(self._update)

    def versions_of(self, resource: Resource) -> Sequence[Resource]:
        """Every resource that holds the same objects, served or not."""
        if definition := self.definitions.get(f"{resource.plural}.{resource.group}"):
            return definition.resources
        return [each for each in self._builtin if each.storage is resource.storage]

    def _update(self, change: Change) -> None:
        name = change.key.name
        if name in self._builtin_names or name.partition(".")[2] == INTERNAL_GROUP:
            # It would share that resource's store.
            return
        before = self.definitions.pop(name, None)
        after = None
        if change.after and change.after.body and holds(crd := change.after.load(), "Established"):
            after = self.definitions[name] = self._define(crd, change.version, before)
        if before and after and before.resources is after.resources:
            return
        if before and not (after and after.meaning == before.meaning):
            plural, _, group = name.partition(".")
            self._store.storage(group, plural).end_watches()
        served = (resource for each in self.definitions.values() for resource in each.served)
        self._service.catalog = self._service.catalog.with_resources((*self._builtin, *served))
        stored = (each.stored for each in self.definitions.values())
        self.maintenance.catalog = Catalog((*stored, *self._builtin))

    def _define(self, crd: Json, version: int, before: Definition | None) -> Definition:
        meta, spec = crd["metadata"], crd["spec"]
        terminating = "deletionTimestamp" in meta
        # A reload may have renumbered the records, which resources compare with their own version.
        era = self._store.timeline.start
        source = encode([era, meta["uid"], spec, crd["status"]["acceptedNames"]])
        digest = hashlib.sha256(source).digest()
        if before and before.digest == digest:
            return replace(before, version=version, terminating=terminating)
        meaning = hashlib.sha256(_DESCRIPTION.sub(b"", source).replace(b",}", b"}")).digest()
        storage = self._store.storage(spec["group"], spec["names"]["plural"])
        guard = partial(self._guard, meta["name"])
        resources = compile_definition(crd, storage, self._caller, guard)
        served = [
            resource
            for resource, declared in zip(resources, spec["versions"], strict=True)
            if declared["served"]
            and (resource.group, resource.version) not in self._builtin_group_versions
        ]
        stored = next(each for each in resources if each.version == storage_version(crd))
        return Definition(version, terminating, digest, meaning, resources, served, stored)

    def _guard(self, name: str, write: Write) -> None:
        """A write commits only under the very definition that it was checked against."""
        definition = self.definitions.get(name)
        if definition is None or write.resource not in definition.resources:
            raise Stale
        write.along.append(Step(self._storage, Key("", name), definition.version))
        if definition.terminating and write.old is None and write.obj is not None:
            subject = write.request.subject._replace(name=write.obj["metadata"].get("name", ""))
            why = "create not allowed while custom resource definition is terminating"
            raise Forbidden.of(subject, why)
