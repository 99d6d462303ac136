import secrets

import pytest

from tests.support.manifests import config_map, widget, widget_crd
from tests.support.waiting import eventually

HOLD = "example.com/hold"


def reference_to(obj, **options):
    meta = obj["metadata"]
    named = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": meta["name"]}
    return named | {"uid": meta["uid"], **options}


def make(api, manifest, *owners, **metadata):
    manifest = config_map(manifest) if isinstance(manifest, str) else manifest
    references = [reference_to(owner, blockOwnerDeletion=True) for owner in owners]
    manifest["metadata"] |= {"ownerReferences": references, **metadata}
    return api.create(manifest).ok()


def gone(api, *objects):
    return eventually(lambda: all(api.get(obj).status == 404 for obj in objects))


def collector_has_run(api):
    """It takes work in order, so by then it has looked at all that came before."""
    owner = make(api, f"probe-{secrets.token_hex(4)}")
    dependent = make(api, f"probe-{secrets.token_hex(4)}", owner)
    api.delete(owner).ok()
    return gone(api, dependent)


def test_dependents_follow_their_owner_through_generations(api):
    chain = [make(api, "link-0")]
    for number in range(1, 5):
        chain.append(make(api, f"link-{number}", chain[-1]))
    bystander = make(api, "bystander")
    api.delete(chain[0]).ok()
    assert gone(api, *chain)
    assert api.get(bystander).status == 200


def test_an_object_stays_while_it_has_any_owner(api):
    first, second = make(api, "first"), make(api, "second")
    shared = make(api, "shared", first, second)
    api.delete(first).ok()
    eventually(lambda: len(api.get(shared).ok()["metadata"]["ownerReferences"]) == 1)
    api.delete(second).ok()
    assert gone(api, shared)


def test_an_owner_is_its_uid_not_its_name(api):
    former = make(api, "owner")
    api.delete(former).ok()
    make(api, "owner")
    assert gone(api, make(api, "late", former))


def test_an_owner_of_an_unknown_kind_or_out_of_reach_deletes_nothing(api, namespace):
    stranger = {"apiVersion": "nowhere.example.com/v1", "kind": "Ghost"}
    haunted = make(api, "haunted", stranger | {"metadata": {"name": "x", "uid": "1"}})
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    misplaced = make(api, role | {"metadata": {"name": namespace}}, make(api, "namespaced"))
    assert collector_has_run(api)
    assert [api.get(obj).status for obj in (haunted, misplaced)] == [200, 200]


def test_foreground_deletion_waits_for_blocking_dependents(api):
    owner = make(api, "owner")
    child = make(api, "child", owner)
    grandchild = make(api, "grandchild", child, finalizers=[HOLD])
    api.delete(owner, {"propagationPolicy": "Foreground"}).ok()
    eventually(lambda: "deletionTimestamp" in api.get(grandchild).ok()["metadata"])
    assert collector_has_run(api)
    assert api.get(owner).ok()["metadata"]["finalizers"] == ["foregroundDeletion"]
    api.patch(grandchild, {"metadata": {"finalizers": None}}).ok()
    assert gone(api, owner, child, grandchild)


def test_a_cycle_of_owners_is_deleted_in_the_foreground(api):
    first = make(api, "first")
    third = make(api, "third", second := make(api, "second", first))
    closing = {"ownerReferences": [reference_to(third, blockOwnerDeletion=True)]}
    api.patch(first, {"metadata": closing}).ok()
    api.delete(first, {"propagationPolicy": "Foreground"}).ok()
    assert gone(api, first, second, third)


def test_orphaned_dependents_stay_without_the_reference(api):
    owner = make(api, "owner")
    children = [make(api, f"child-{number}", owner) for number in range(5)]
    api.delete(owner, {"propagationPolicy": "Orphan"}).ok()
    assert gone(api, owner)
    assert collector_has_run(api)
    assert not any("ownerReferences" in api.get(child).ok()["metadata"] for child in children)


def test_deleting_a_definition_collects_what_its_objects_owned(api, namespace):
    crd = widget_crd(f"{namespace}.example.com")
    api.install_crd(crd)
    dependent = make(api, "dependent", make(api, widget(crd["spec"]["group"], "owner")))
    api.delete(crd).ok()
    assert gone(api, dependent, crd)


def test_a_broken_conversion_webhook_stops_nothing_else(api, namespace):
    crd = widget_crd(group := f"{namespace}.example.com")
    api.install_crd(crd)
    owner = make(api, "owner")
    stuck, plain = make(api, widget(group, "stuck"), owner), make(api, "plain", owner)
    (old,) = crd["spec"]["versions"]
    service = {"namespace": namespace, "name": "missing"}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}}
    change = {
        "versions": [old | {"storage": False}, old | {"name": "v2"}],
        "conversion": {"strategy": "Webhook", "webhook": webhook},
    }
    api.patch(crd, {"spec": change}).ok()
    api.delete(owner).ok()
    assert gone(api, plain)
    api.patch(crd, {"spec": {"conversion": {"strategy": "None", "webhook": None}}}).ok()
    assert gone(api, stuck)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_another_replica_takes_over(start_server, etcd, etcd_prefix, ending):
    lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/apiplane-lifecycle"
    first = start_server(*etcd.flags(etcd_prefix))
    leader = eventually(lambda: first.api.get(lease).ok()["spec"].get("holderIdentity"))
    second = start_server(*etcd.flags(etcd_prefix), data_dir=first.data_dir)
    getattr(first, ending)()
    if ending == "kill":
        # Spares the test most of the lease's term.
        second.api.patch(lease, {"spec": {"leaseDurationSeconds": 1}}).ok()
    assert collector_has_run(second.api)
    assert second.api.get(lease).ok()["spec"]["holderIdentity"] not in (leader, "")
