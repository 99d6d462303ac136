"""What PodPresets put into pods."""

from pathlib import Path

import pytest
import yaml

from tests.support.manifests import container, pod

SAMPLE_FILE = Path(__file__).parent / "samples/pod-preset.yaml"
SAMPLE = yaml.safe_load(SAMPLE_FILE.read_text())
DOMAIN = "podpreset.admission.kubernetes.io"
EVENT = {"apiVersion": "v1", "kind": "Event"}


def preset(name, **spec):
    return SAMPLE | {"metadata": {"name": name}, "spec": spec}


def frontend(name="p", annotations=None, volumes=(), **fields):
    made = pod(name, volumes=list(volumes), initContainers=[container("setup")])
    made["metadata"] |= {"labels": {"role": "frontend"}, "annotations": annotations}
    made["spec"]["containers"][0] |= fields
    return made


def test_the_sample(api, kubectl):
    version = kubectl.json("apply", "-f", SAMPLE_FILE)["metadata"]["resourceVersion"]
    created = api.create(frontend()).ok()
    spec, wanted = created["spec"], SAMPLE["spec"]
    assert spec["volumes"] == wanted["volumes"]
    for each in (*spec["containers"], *spec["initContainers"]):
        assert (each["env"], each["volumeMounts"]) == (wanted["env"], wanted["volumeMounts"])
    assert created["metadata"]["annotations"] == {f"{DOMAIN}/podpreset-database": version}
    for untouched in (pod("unlabelled"), frontend("excluded", {f"{DOMAIN}/exclude": "true"})):
        assert "volumes" not in api.create(untouched).ok()["spec"]


def test_what_the_pod_has_already_is_not_repeated(api):
    shared = {
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "envFrom": [{"configMapRef": {"name": "settings"}}],
        "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}],
        "volumeMounts": [{"name": "keys", "mountPath": f"/{n}", "subPath": n} for n in "ab"],
    }
    for name in ("one", "two"):
        api.create(preset(name, **shared)).ok()
    reply = api.create(frontend(**shared))
    spec = reply.ok()["spec"]
    assert (reply.warnings, len(spec["volumes"])) == ([], 1)
    for each in (*spec["containers"], *spec["initContainers"]):
        assert [len(each[field]) for field in ("env", "envFrom", "volumeMounts")] == [1, 1, 2]


@pytest.mark.parametrize(
    ("own", "blamed"),
    [
        ({"env": [{"name": "DB_PORT", "value": "1"}]}, "DB_PORT"),
        ({"volumes": [{"name": "cache", "hostPath": {"path": "/"}}]}, "cache"),
        (
            {"volumes": [{"name": "v"}], "volumeMounts": [{"name": "v", "mountPath": "/cache"}]},
            "/cache",
        ),
    ],
)
def test_a_conflict_leaves_the_pod_unchanged_and_an_event_says_why(api, own, blamed):
    plain = api.create(frontend(**own), dryRun="All").ok()
    api.create(preset("a-harmless-one", env=[{"name": "OTHER"}])).ok()
    api.create(SAMPLE).ok()
    assert blamed in api.create(frontend(**own), dryRun="All").warnings[0]
    created = api.create(frontend(**own)).ok()
    assert api.create(frontend(**own)).status == 409
    assert (created["spec"], created["metadata"].get("annotations")) == (plain["spec"], None)
    (event,) = api.list(EVENT).ok()["items"]
    assert (event["type"], event["involvedObject"]["uid"]) == (
        "Warning",
        created["metadata"]["uid"],
    )
    assert blamed in event["message"]
    assert "database" in event["message"]


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (preset("empty"), "spec"),
        (preset("n" * 54, env=[{"name": "A"}]), "metadata.name"),
        (preset("p", env=[{"name": "A=B"}]), "spec.env[0].name"),
        (preset("p", volumeMounts=[{"name": "v", "mountPath": "/v"}]), "spec.volumeMounts[0].name"),
    ],
)
def test_a_preset_that_would_break_pods_is_refused(api, bad, field):
    assert [blamed for _, blamed in api.create(bad).causes] == [field]
