"""Seeded random sequences of writes to one object. Every answer must agree, whole.

APIPLANE_SEEDS=100 runs a hundred seeds for each kind.
"""

import os
import random
from dataclasses import dataclass, field

import pytest

from apiplane.api.objects import clone, dig
from tests.patch import samples
from tests.patch.samples import sample
from tests.support.api import APPLY_PATCH, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH
from tests.support.manifests import widget_crd
from tests.support.webhooks import webhook

SEEDS = range(int(os.environ.get("APIPLANE_SEEDS", "2")))
STEPS = 40
APPLY_FAULTS = (rb"Invalid value: \"null\"", b"returned invalid metadata")
"""How kube-apiserver fails when an apply empties a container. Such applies succeed here."""
MERGE_KEYS = ("containerPort", "port", "name", "type")


@dataclass
class Kind:
    name: str
    api_versions: tuple[str, ...]
    template: dict
    subresources: tuple[str, ...] = ()
    built_in: bool = True
    v2_names: dict = field(default_factory=dict)
    """The fields of spec that version v2 names otherwise."""


class Sequence:
    def __init__(self, both, kind, seed):
        self.both, self.kind, self.seed = both, kind, seed
        self.rng = random.Random(f"{kind.name}{seed}")

    def run(self):
        steps = [self.create, self.put, self.merge_patch, self.json_patch, self.delete]
        steps += [self.apply] * 5 + [self.merge_patch, self.drop_finalizers]
        steps += [self.strategic_patch] * 2 * self.kind.built_in
        steps += [self.scale] * ("scale" in self.kind.subresources)
        outcomes = []
        for _ in range(STEPS):
            self.head = {
                "apiVersion": self.rng.choice(self.kind.api_versions),
                "kind": self.kind.name,
                "metadata": {"name": f"seed-{self.seed}"},
            }
            before = self.both.get(self.head)
            self.current = before.theirs.json if before.status == 200 else None
            step = self.rng.choice(steps if self.current else [self.create, self.apply])
            try:
                outcomes.append(step().status)
                self.check_stored(before)
            except AssertionError as error:
                error.add_note(f"seed {self.seed}, {step.__name__}, over {self.current}")
                raise
        return outcomes

    def check_stored(self, before):
        after = self.both.get(self.head)
        if before.status == after.status == 200 and before.version.theirs == after.version.theirs:
            assert before.version.ours == after.version.ours, "only apiplane wrote"

    def sample(self, share=0.5):
        body = sample(self.kind.template, self.rng, share)
        if self.head["apiVersion"].endswith("/v2"):
            body["spec"] = renamed(body["spec"], self.kind.v2_names)
        return body

    def manifest(self, share=0.5):
        body = self.sample(share)
        return self.head | body | {"metadata": self.head["metadata"] | body["metadata"]}

    def options(self, managers):
        # Past ten update entries, the outcome would depend on the clock.
        options = {"fieldManager": self.rng.choice(managers)}
        return options | {"dryRun": "All"} if self.rng.random() < 0.1 else options

    def subresource(self):
        # kube-apiserver would create a missing Service through /status, and give it no address.
        has_status = self.current and "status" in self.kind.subresources
        return "status" if has_status and self.rng.random() < 0.25 else ""

    def create(self):
        return self.both.create(self.manifest(), **self.options("ab"))

    def put(self):
        manifest = self.manifest()
        manifest["metadata"]["resourceVersion"] = self.both.get(self.head).version
        return self.both.update(manifest, self.subresource(), **self.options("ab"))

    def apply(self):
        manifest = self.manifest(self.rng.choice((0.2, 0.5)))
        options = self.options(("a", "c", "d")) | {"force": self.rng.random() < 0.6}
        subresource = self.subresource()
        trial = self.both.theirs.apply(manifest, subresource, **options | {"dryRun": "All"})
        if any(fault in trial.body for fault in APPLY_FAULTS):
            return self.merge_patch()
        return self.both.apply(manifest, subresource, **options)

    def patch(self, patch, content_type):
        options = self.options("ab")
        return self.both.patch(self.head, patch, content_type, self.subresource(), **options)

    def merge_patch(self):
        return self.patch(self.with_nulls(self.sample(0.3)), MERGE_PATCH)

    def with_nulls(self, value):
        if type(value) is not dict:
            return value
        return {
            name: None if name != "metadata" and self.rng.random() < 0.1 else self.with_nulls(each)
            for name, each in value.items()
        }

    def strategic_patch(self):
        patch = self.with_nulls(self.sample(0.4))
        return self.patch(self.with_directives(patch, self.current, top=True), STRATEGIC_PATCH)

    def with_directives(self, patch, current, top=False):
        """Directives go only where there is something to direct them at."""
        if type(patch) is not dict or type(current) is not dict:
            return patch
        result = {}
        for name, value in patch.items():
            if type(value) is list and type(current.get(name)) is list:
                result |= self.list_directives(name, value, current[name])
            else:
                result[name] = self.with_directives(value, current.get(name))
        if not top and "name" not in current and self.rng.random() < 0.1:
            retained = [*result, *self.rng.sample(sorted(current), len(current) // 2)]
            result |= self.rng.choice([{"$retainKeys": retained}, {"$patch": "delete"}])
        return result

    def list_directives(self, name, items, current):
        rng = self.rng
        key = next((key for key in MERGE_KEYS if dig(items[0], key)), None)
        if name == "finalizers":
            return {rng.choice([name, f"$deleteFromPrimitiveList/{name}"]): items}
        if key is None:
            return {name: items}
        by_key = {item[key]: item for item in current}
        order = [item[key] for item in items]
        items = [self.with_directives(item, by_key.get(item[key])) for item in items]
        for other in by_key:
            if other not in order and rng.random() < 0.4:
                items.append({key: other, "$patch": "delete"})
            elif other not in order and rng.random() < 0.5:
                order.insert(rng.randint(0, len(order)), other)
        if rng.random() < 0.5:
            return {name: items, f"$setElementOrder/{name}": [{key: each} for each in order]}
        return {name: items}

    def json_patch(self):
        new = dict(pointers(self.sample()))
        old = dict(pointers(self.current))
        shared = sorted(new.keys() & old.keys() - {"/metadata"}) or ["/missing"]
        operations = []
        for _ in range(self.rng.randint(1, 3)):
            name = self.rng.choice(("add", "add", "replace", "remove"))
            path = self.rng.choice(shared if name != "add" else sorted(new))
            # A repeated finalizer can make kube-apiserver forget every owner.
            if path != "/metadata" and not path.startswith("/metadata/finalizers/"):
                operations.append({"op": name, "path": path, "value": clone(new.get(path))})
        return self.patch(operations, JSON_PATCH)

    def scale(self):
        scale = self.head | {"apiVersion": "autoscaling/v1", "kind": "Scale"}
        scale["spec"] = {"replicas": self.rng.randint(0, 3)}
        path, options = self.both.ours.path(self.head, "scale"), self.options("a")
        # kube-apiserver fails every apply to the Scale of a custom resource.
        match self.rng.randrange(3 if self.kind.built_in else 2):
            case 0:
                return self.both.put(path, scale, **options)
            case 1:
                return self.both.patch(path, {"spec": scale["spec"]}, **options)
        options = self.options("ac") | {"force": self.rng.random() < 0.5}
        return self.both.patch(path, scale, APPLY_PATCH, **options)

    def delete(self):
        dry_run = {"dryRun": "All"} if self.rng.random() < 0.5 else {}
        return self.both.delete(self.head, **dry_run)

    def drop_finalizers(self):
        return self.both.patch(self.head, {"metadata": {"finalizers": None}}, fieldManager="b")


def renamed(fields, names):
    return {names.get(name, name): value for name, value in fields.items()}


def pointers(value, prefix=""):
    """Every JSON pointer into a value, with what it points at."""
    for token, child in value.items() if type(value) is dict else enumerate(value):
        yield f"{prefix}/{token}", child
        if type(child) in (dict, list):
            yield from pointers(child, f"{prefix}/{token}")


def run_seeds(both, kind):
    outcomes = [status for seed in SEEDS for status in Sequence(both, kind, seed).run()]
    assert 409 in outcomes
    assert sum(status < 300 for status in outcomes) > len(outcomes) / 2


def install_widgets(both, *versions, conversion=None, v2_names=None):
    crd = widget_crd(both.group, samples.WIDGET_SCHEMA, subresources=samples.WIDGET_SUBRESOURCES)
    (first,) = crd["spec"]["versions"]
    crd["spec"]["versions"] = [
        clone(first) | {"name": name, "storage": name == "v1"} for name in versions
    ]
    if conversion:
        crd["spec"]["conversion"] = conversion
        spec = crd["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        spec["properties"] = renamed(spec["properties"], v2_names)
    both.install_crd(crd)
    api_versions = tuple(f"{both.group}/{name}" for name in versions)
    return Kind("Widget", api_versions, samples.WIDGET, ("status", "scale"), False, v2_names or {})


def test_custom_resource(both):
    run_seeds(both, install_widgets(both, "v1"))


def test_custom_resource_with_two_versions(both):
    run_seeds(both, install_widgets(both, "v1", "v2"))


def test_custom_resource_whose_versions_rename_fields(both, tmp_path):
    names = {"pair": "couple", "words": "names", "size": "volume", "atomicMap": "table"}
    names_in = {"v2": names, "v1": {new: old for old, new in names.items()}}

    def convert(request):
        for obj in request["objects"]:
            obj["apiVersion"] = request["desiredAPIVersion"]
            if obj.get("spec"):
                obj["spec"] = renamed(obj["spec"], names_in[obj["apiVersion"].partition("/")[2]])
        return {"result": {"status": "Success"}, "convertedObjects": request["objects"]}

    with webhook(tmp_path, convert) as server:
        settings = {"clientConfig": server.client_config, "conversionReviewVersions": ["v1"]}
        conversion = {"strategy": "Webhook", "webhook": settings}
        try:
            run_seeds(
                both, install_widgets(both, "v1", "v2", conversion=conversion, v2_names=names)
            )
        finally:
            for api in (both.ours, both.theirs):
                api.patch(widget_crd(both.group), {"spec": {"conversion": None}}).ok()


@pytest.mark.parametrize(
    "kind",
    [
        Kind("ConfigMap", ("v1",), samples.CONFIG_MAP),
        Kind("Deployment", ("apps/v1",), samples.DEPLOYMENT, ("status", "scale")),
        Kind("Service", ("v1",), samples.SERVICE, ("status",)),
    ],
    ids=lambda kind: kind.name,
)
def test_built_in_kind(both, kind):
    run_seeds(both, kind)
