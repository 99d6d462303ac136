"""Server-side apply and managedFields, where random sequences seldom go."""

import pytest

from apiplane.api.objects import clone
from tests.patch.samples import WIDGET_SCHEMA, WIDGET_SUBRESOURCES, deployment
from tests.support.api import APPLY_PATCH
from tests.support.manifests import config_map, widget, widget_crd
from tests.support.webhooks import webhook


@pytest.fixture
def widgets(both):
    crd = widget_crd(both.group, clone(WIDGET_SCHEMA), subresources=WIDGET_SUBRESOURCES)
    both.install_crd(crd)
    return crd


def with_metadata(manifest, **metadata):
    return manifest | {"metadata": manifest["metadata"] | metadata}


def test_what_a_configuration_must_be(both, widgets):
    for subject in (config_map("c", a="1"), widget(both.group, "w", mode="x")):
        bodies = [
            *("", "[]", "null", "a: [", {}),
            subject | {"kind": "Other"},
            subject | {"apiVersion": "other/v1"},
            subject | {"unknown": 1},
            subject | {"metadata": {}},
            subject | {"metadata": None},
            subject | {"metadata": "text"},
            {name: subject[name] for name in ("apiVersion", "kind")},
            with_metadata(subject, name="other"),
            with_metadata(subject, namespace="other"),
            with_metadata(subject, unknown=1),
            with_metadata(subject, uid="other"),
            with_metadata(subject, creationTimestamp=None),
            with_metadata(subject, generation=9),
            with_metadata(subject, generateName="g-"),
            with_metadata(subject, managedFields=[]),
            with_metadata(subject, managedFields=None),
            with_metadata(subject, labels={"a": 1}),
            with_metadata(subject, labels={"a": None}),
            with_metadata(subject, labels={}, annotations=None, finalizers=[]),
            with_metadata(subject, finalizers=["a.b/c", "a.b/c"]),
        ]
        for exists in (False, True):
            if exists:
                both.apply(subject).ok()
            for body in bodies:
                both.patch(subject, body, APPLY_PATCH, fieldManager="other", dryRun="All")
        both.apply(with_metadata(subject, resourceVersion="1"))
        both.patch(subject, subject, APPLY_PATCH)
        both.patch(subject, {}, force=True)


WIDGET_SPECS = [
    {"replicas": "1"},
    {"replicas": 1.5},
    {"size": {}},
    {"maybe": None},
    {"mode": None},
    {"pair": {}},
    {"pair": {"unknown": 1}},
    {"atomicPair": {"unknown": 1}},
    {"atomicMap": {}},
    {"words": []},
    {"words": ["a", "a"]},
    {"words": [None]},
    {"numbers": [1.0, 0.001, 123456789.125]},
    {"words": ["\u2028", "\n\t\x01", "\\"]},
    {"ports": [{}]},
    {"ports": [None]},
    {"ports": [{"port": 1}, {"port": 1, "protocol": "TCP"}]},
    {"free": {"a": None, "b": {}, "c": [], "d": [{"e": 1}], "f": {"g": {}}}},
    {"inner": {"apiVersion": "v1", "kind": "A", "metadata": {"finalizers": ["a.b/c"]}}},
]


def test_each_sort_of_field(both, widgets):
    for spec in WIDGET_SPECS:
        both.apply(widget(both.group, "w", **spec), dryRun="All")
        both.create(widget(both.group, "w", **spec), dryRun="All")


def test_items_that_share_their_keys(both):
    def env(*values):
        return deployment(env=[{"name": "A", "value": value} for value in values])

    both.create(env("1", "2"), fieldManager="a").ok()
    both.update(env("1", "3"), fieldManager="b").ok()
    assert both.apply(env("1", "3")).status >= 400
    both.apply(deployment(args=["-a"])).ok()
    both.apply(env("4"))
    both.apply(env("4"), force=True).ok()
    both.update(env("4", "5"), fieldManager="a").ok()
    both.update(env("5"), fieldManager="b").ok()


def test_raw_data_is_owned_whole(both):
    revision = {"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": "r"}}
    revision |= {"revision": 1, "data": {"a": {"b": 1}}}
    both.create(revision, dryRun="All").ok()
    both.apply(revision).ok()


def test_secret_string_data(both):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
    both.create(secret | {"stringData": {"a": "1"}}, fieldManager="a").ok()
    both.apply(secret | {"stringData": {"a": "2", "b": "2"}}).ok()
    both.apply(secret | {"stringData": {"c": "3"}}).ok()
    both.patch(secret, {"stringData": {"b": "4"}}, fieldManager="b").ok()


def test_the_first_apply_after_ownership_was_cleared(both):
    both.create(deployment()).ok()
    both.patch(deployment(), {"metadata": {"managedFields": [{}]}}).ok()
    both.patch(deployment(), {"spec": {"replicas": 2}}).ok()
    both.patch(deployment(), {"spec": {"replicas": 3}}, subresource="scale").ok()
    both.get(deployment())
    assert both.apply(deployment(image="two")).status == 409
    both.apply(deployment(args=["-a"])).ok()


def test_the_oldest_updaters_are_pooled(both):
    both.create(config_map("c", a="1"), fieldManager="m00").ok()
    for number in range(1, 13):
        patch = {"data": {f"k{number}": "1"}}
        answer = both.patch(config_map("c"), patch, fieldManager=f"m{number:02}")
    assert len(answer.ok()["metadata"]["managedFields"]) == 10


def test_ownership_sent_with_a_create(both):
    exported = both.apply(config_map("first", a="1")).ok()["metadata"]["managedFields"]
    both.create(with_metadata(config_map("copy", b="1"), managedFields=exported)).ok()
    both.create(with_metadata(config_map("reset", a="1"), managedFields=[{}])).ok()


def test_an_object_too_large_for_its_owners_is_stored_without_them(both, widgets):
    large = widget(both.group, "w", map={f"{number:0200}": "" for number in range(4500)})
    assert both.ours.apply(large).status == 413
    assert "managedFields" not in both.create(large).ok()["metadata"]


def test_an_update_outlives_the_webhook_of_an_owners_version(both, tmp_path):
    def convert(request):
        objects = [obj | {"apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
        return {"result": {"status": "Success"}, "convertedObjects": objects}

    api, crd, subject = both.ours, widget_crd(both.group), widget(both.group, "w", a=1, b=1)
    versions = crd["spec"]["versions"]
    versions.append(versions[0] | {"name": "v2", "storage": False})
    with webhook(tmp_path, convert) as server:
        settings = {"clientConfig": server.client_config, "conversionReviewVersions": ["v1"]}
        crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": settings}
        api.install_crd(crd)
        api.apply(subject | {"apiVersion": f"{both.group}/v2"}).ok()
        server.answer = lambda request: {"result": {"status": "Failure", "message": "down"}}
        assert api.apply(widget(both.group, "w", c=1), fieldManager="other").status == 500
        applier, _ = api.patch(subject, {"spec": {"a": 2}}).ok()["metadata"]["managedFields"]
        assert applier["fieldsV1"] == {"f:spec": {".": {}, "f:b": {}}}
        api.delete(subject).ok()


def test_a_schema_that_makes_a_map_atomic(both, widgets, eventually):
    both.apply(widget(both.group, "w", map={"a": "1"})).ok()
    fields = widgets["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    fields["properties"]["map"]["x-kubernetes-map-type"] = "atomic"
    rival = widget(both.group, "w", map={"b": "1"})
    for api in (both.ours, both.theirs):
        api.patch(widgets, {"spec": widgets["spec"]}).ok()
        eventually(lambda api=api: api.apply(rival, fieldManager="b", dryRun="All").status == 409)
    both.apply(rival, fieldManager="b")
    both.apply(widget(both.group, "w", replicas=1), fieldManager="b").ok()


def test_an_event_forgets_its_owners_under_the_other_group(both):
    about = {"kind": "Pod", "name": "p", "namespace": both.namespace}
    core = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}}
    modern = core | {"apiVersion": "events.k8s.io/v1"}
    both.apply(core | {"involvedObject": about, "message": "one", "reason": "R"}).ok()
    assert both.apply(modern | {"note": "two"}, fieldManager="other").status == 422
    both.patch(modern, {"metadata": {"labels": {"a": "1"}}}).ok()
    both.apply(modern | {"note": "one"}, fieldManager="other").ok()
    both.apply(core | {"involvedObject": about, "reason": "R"}).ok()
    both.patch(core, {"message": "three"}).ok()


def test_an_autoscaler_has_one_set_of_owners_in_both_versions(both):
    def autoscaler(version, **spec):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        return {
            "apiVersion": f"autoscaling/{version}",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "h"},
            "spec": {"scaleTargetRef": target, "maxReplicas": 3, **spec},
        }

    target = {"type": "Utilization", "averageUtilization": 60}
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]
    both.apply(autoscaler("v1", targetCPUUtilizationPercentage=50, minReplicas=2)).ok()
    assert both.apply(autoscaler("v2", metrics=metrics), fieldManager="other").status == 409
    both.apply(autoscaler("v2", metrics=metrics), fieldManager="other", force=True).ok()
    both.apply(autoscaler("v2")).ok()
    both.patch(autoscaler("v1"), {"spec": {"targetCPUUtilizationPercentage": 70}}).ok()


def test_status_sent_to_the_main_resource_is_neither_stored_nor_owned(both, widgets):
    stored = both.apply(widget(both.group, "w", mode="x") | {"status": {"replicas": 1}}).ok()
    assert "status" not in stored
    assert stored["metadata"]["managedFields"][0]["fieldsV1"] == {"f:spec": {"f:mode": {}}}


def test_applying_an_empty_object_over_a_full_one_stores_it(both, widgets):
    both.apply(widget(both.group, "w", pair={"a": "x"})).ok()
    emptied = both.ours.apply(widget(both.group, "w", pair={})).ok()
    assert emptied["spec"]["pair"] == {}


def test_a_custom_resource_can_be_scaled_by_apply(both, widgets):
    api, subject = both.ours, widget(both.group, "w", mode="x")
    api.apply(subject).ok()
    scale = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "w"}}
    scale["spec"] = {"replicas": 2}
    api.patch(subject, scale, APPLY_PATCH, "scale", fieldManager="scaler").ok()
    assert api.get(subject).ok()["spec"]["replicas"] == 2
    refusal = api.apply(widget(both.group, "w", replicas=1))
    assert refusal.causes == {("FieldManagerConflict", ".spec.replicas")}


def test_applying_the_same_object_again_writes_nothing(both, widgets):
    def backdate(obj):
        for entry in obj["metadata"]["managedFields"]:
            entry["time"] = "2020-01-01T00:00:00Z"

    for manifest in (
        with_metadata(config_map("c"), creationTimestamp=None, annotations={}),
        deployment(resources={"limits": {"cpu": 0.5}}, env=[]) | {"status": {"replicas": 3}},
        widget(both.group, "w", mode=None) | {"status": {"replicas": 3}},
    ):
        both.ours.apply(with_metadata(manifest, labels={"a": "1"})).ok()
        before = both.ours.edit(manifest, backdate).ok()
        assert both.ours.apply(with_metadata(manifest, labels={"a": "1"})).ok() == before
