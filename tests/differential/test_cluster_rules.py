"""What is particular to Secrets, Events, Namespaces, claims, classes and signing requests."""

from base64 import b64encode

import pytest

from apiplane.api.objects import clone
from tests.support.api import TABLE
from tests.support.cluster_samples import SAMPLES, sample, stored
from tests.support.waiting import eventually


def test_no_error_shows_a_secret(api):
    secret = clone(SAMPLES["Secret/pull"]) | {"immutable": True}
    api.create(secret).ok()
    secret["stringData"] = {".dockerconfigjson": "{hunter2", "bad key": "hunter2"}
    refusal = api.update(secret)
    assert len(refusal.causes) == 3
    assert b"hunter2" not in refusal.body
    assert b64encode(b"hunter2")[:8] not in refusal.body


def test_an_event_is_one_object_under_both_groups(both):
    modern = sample(both, "Event/parrot.3")
    legacy = {"apiVersion": "v1", "kind": "Event", "metadata": modern["metadata"]}
    both.apply(modern).ok()
    assert both.get(legacy).ok()["message"] == modern["note"]
    both.apply(legacy | {"message": "mine"}, fieldManager="rival").ok()
    both.patch(legacy, {"message": "changed", "count": 2}).ok()
    assert both.get(modern).ok()["note"] == "changed"
    assert both.patch(modern, {"note": "again"}).causes == {("FieldValueInvalid", "message")}
    both.list(modern).ok()
    both.delete(legacy).ok()
    assert both.get(modern).status == 404


def test_a_namespace_waits_for_its_own_finalizers(both):
    manifest = sample(both, "Namespace/aviary")
    both.create(manifest).ok()
    both.patch(manifest, {"spec": {"finalizers": None}}).ok()
    assert both.patch(manifest, {"status": {"phase": "Terminating"}}, subresource="status").causes
    manifest["spec"] = {"finalizers": ["example.com/keeper"]}
    both.update(manifest, "finalize").ok()
    assert both.delete(manifest).ok()["status"]["phase"] == "Terminating"
    both.ours.update(manifest | {"spec": {}, "status": {}}, "finalize").ok()
    assert both.ours.get(manifest).status == 404


@pytest.mark.parametrize(
    ("titles", "marker", "field"),
    [
        (
            ("StorageClass/fast", "PersistentVolumeClaim/bound"),
            "storageclass.kubernetes.io/is-default-class",
            "storageClassName",
        ),
        (
            ("IngressClass/edge", "Ingress/front"),
            "ingressclass.kubernetes.io/is-default-class",
            "ingressClassName",
        ),
    ],
)
def test_default_classes(both, titles, marker, field):
    default, user = (sample(both, title) for title in titles)
    default["metadata"]["annotations"] = {marker: "true"}
    user["spec"].pop(field, None)

    def theirs_is_given():
        return field in both.theirs.create(user, dryRun="All").ok()["spec"]

    with stored(both, default):
        eventually(theirs_is_given)
        assert both.create(user).ok()["spec"][field] == default["metadata"]["name"]
        both.get(default, headers=TABLE, includeObject="None").ok()
    eventually(lambda: both.theirs.delete(user) and not theirs_is_given())


def test_only_a_bound_claim_of_a_willing_class_grows(both):
    claim, willing = sample(both, "PersistentVolumeClaim/seeds"), sample(both, "StorageClass/fast")
    claim["spec"]["storageClassName"] = willing["metadata"]["name"] = both.namespace

    def resize(client, size, **options):
        return client.patch(
            claim, {"spec": {"resources": {"requests": {"storage": size}}}}, **options
        )

    both.create(claim).ok()
    assert resize(both, "2Gi").status == 422
    bound = {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}
    both.patch(claim, bound, subresource="status").ok()
    assert resize(both, "2Gi").status == 403
    with stored(both, willing):
        eventually(lambda: resize(both.theirs, "3Gi", dryRun="All").ok())
        resize(both, "3Gi").ok()
        resize(both, "2Gi").ok()
        assert resize(both, "1Gi").status == 422


def test_a_signing_request_is_decided_only_through_approval(both):
    manifest = sample(both, "CertificateSigningRequest/Parrot:1")

    def decide(subresource, *types):
        conditions = [{"type": name, "status": "True"} for name in types]
        return both.patch(manifest, {"status": {"conditions": conditions}}, subresource=subresource)

    with stored(both, manifest):
        assert decide("status", "Approved").status == 422
        assert decide("approval", "Approved", "Denied").status == 422
        decide("approval", "Approved").ok()
        assert decide("approval", "Denied").status == 422
        assert decide("status", "Failed").status == 422
        decide("status", "Failed", "Approved").ok()
        both.get(manifest, headers=TABLE, includeObject="None").ok()
