"""Objects stay hidden until their initializers have acted."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from apiplane.api.request import PROTOBUF
from apiplane.schema import protobuf
from tests.support import admission
from tests.support.api import JSON_PATCH, STRATEGIC_PATCH, TABLE
from tests.support.manifests import config_map, container, fresh_name, pod, widget, widget_crd
from tests.support.servers import USER_TOKEN
from tests.support.waiting import eventually
from tests.support.webhooks import webhook

SAMPLE = yaml.safe_load(
    (Path(__file__).parent / "samples/initializer-configuration.yaml").read_text()
)
FIRST, SECOND = "first.example.com", "second.example.com"
HIDDEN_TOO = {"includeUninitialized": True}
FAILURE = {"status": "Failure", "message": "no room at the inn"}


def state(*names, **more):
    return {"metadata": {"initializers": {"pending": [{"name": name} for name in names], **more}}}


def pending(obj):
    return [each["name"] for each in obj["metadata"].get("initializers", {}).get("pending", ())]


def held(api, manifest, *names, **metadata):
    """Create an object that names its own initializers."""
    manifest["metadata"] |= state(*names or [FIRST])["metadata"] | metadata
    return api.create(manifest, **HIDDEN_TOO).ok()


def listed(reply):
    return [item["metadata"]["name"] for item in reply.ok()["items"]]


def configuration(name, group, *initializers):
    other = {"apiGroups": [group], "apiVersions": ["v9"], "resources": ["*"]}
    rules = [other, other | {"apiVersions": ["*"]}]
    initializers = [{"name": each, "rules": rules} for each in initializers]
    return SAMPLE | {"metadata": {"name": name}, "initializers": initializers}


@pytest.fixture(scope="module")
def group(server):
    """Its widgets wait for FIRST and then SECOND."""
    group = f"{fresh_name()}.example.com"
    server.api.install_crd(widget_crd(group, subresources={"status": {}}))
    made = [
        configuration(f"b.{group}", group, SECOND, FIRST),
        configuration(f"a.{group}", group, FIRST),
    ]
    for each in made:
        server.api.create(each).ok()
    yield group
    for each in (*made, widget_crd(group)):
        server.api.delete(each).ok()


@pytest.fixture
def creating():
    """Starts a create, and gives its future once the object is stored."""
    with ThreadPoolExecutor() as pool:

        def start(api, manifest, send=None):
            future = pool.submit(send or api.create, manifest)
            eventually(lambda: api.get(manifest).status == 200)
            return future

        yield start


@pytest.mark.parametrize("verb", ["create", "apply"])
def test_the_creator_waits_and_watchers_see_it_added_last(api, group, creating, verb):
    thing = widget(group, "w")
    path = api.collection(thing)
    with api.watch(path) as ordinary, api.watch(path, **HIDDEN_TOO) as initializer:
        creator = creating(api, thing, getattr(api, verb))
        assert pending(next(initializer)["object"]) == [FIRST, SECOND]
        api.patch(thing, state(SECOND) | {"spec": {"size": 1}}).ok()
        assert not creator.done()
        assert listed(api.list(thing)) == []
        done = api.patch(thing, state()).ok()
        assert "initializers" not in done["metadata"]
        assert (creator.result().status, creator.result().json) == (201, done)
        assert next(ordinary) == {"type": "ADDED", "object": done}
        assert [next(initializer)["type"] for _ in range(2)] == ["MODIFIED"] * 2


def test_a_watcher_by_label_never_hears_of_one_that_is_deleted_first(api):
    with api.watch(api.collection(config_map("")), labelSelector="!other") as events:
        api.delete(held(api, config_map("hidden"))).ok()
        plain = api.create(config_map("plain")).ok()
        assert next(events) == {"type": "ADDED", "object": plain}


def test_the_wait_ends_with_the_timeout(api, group):
    assert pending(api.create(widget(group, "w"), dryRun="All").ok()) == [FIRST, SECOND]
    reply = api.create(widget(group, "w"), timeout="50ms")
    assert (reply.status, reply.headers["Retry-After"]) == (504, None)
    assert FIRST in reply.json["message"]
    assert pending(api.get(widget(group, "w")).ok()) == [FIRST, SECOND]


def test_a_failure_deletes_it_and_tells_the_creator_why(api, group, creating):
    thing = widget(group, "w")
    thing["metadata"]["finalizers"] = ["example.com/never"]
    for result, code in ((FAILURE, 403), (FAILURE | {"code": 422, "reason": "Invalid"}, 422)):
        creator = creating(api, thing)
        api.patch(thing, state(FIRST, SECOND, result=result)).ok()
        assert api.get(thing).status == 404
        assert creator.result().status == code
        assert FAILURE["message"] in creator.result().json["message"]


def test_a_failed_object_goes_later_if_it_cannot_go_at_once(api, namespace):
    rules = [admission.rule("configmaps", operations=["DELETE"], scope="Namespaced")]
    keeping = (
        admission.policy(namespace, "false", rules=rules),
        admission.binding(namespace, namespace),
    )
    for each in keeping:
        api.create(each).ok()
    failed = api.patch(held(api, config_map("c")), state(FIRST, result=FAILURE)).ok()
    assert api.patch(failed, {"metadata": {"initializers": None}}).status == 422
    for each in keeping:
        api.delete(each).ok()
    eventually(lambda: api.get(failed).status == 404)


def test_a_webhook_that_does_not_know_the_field_leaves_it(api, namespace, tmp_path):
    answer = admission.patching({"op": "remove", "path": "/metadata/initializers"})
    with webhook(tmp_path, lambda request: answer) as hook:
        hooks = admission.hook("unaware", hook.client_config, namespace)
        installed = api.create(admission.configuration("Mutating", namespace, hooks)).ok()
        created = held(api, config_map("c"))
        api.delete(installed).ok()
    assert (len(hook.reviews), pending(created)) == (1, [FIRST])


def test_the_creator_learns_of_a_deletion(api, group, creating):
    creator = creating(api, widget(group, "w"))
    api.delete(widget(group, "w")).ok()
    assert creator.result().status == 409


def test_pages_counts_and_tables_leave_them_out(api):
    names = [f"n{number}" for number in range(10)]
    visible = ["n3", "n4", "n7"]
    for name in names:
        api.create(config_map(name)).ok() if name in visible else held(api, config_map(name))
    sample = config_map("")
    assert listed(api.list(sample, **HIDDEN_TOO)) == names
    assert api.list(sample, limit=1, **HIDDEN_TOO).json["metadata"]["remainingItemCount"] == 9
    assert [row["cells"][0] for row in api.list(sample, headers=TABLE).json["rows"]] == visible
    pages = [api.list(sample, limit=1)]
    # Later pages still show the store as it was.
    api.patch(config_map("n8"), state()).ok()
    held(api, config_map("n99"))
    api.delete(config_map("n9")).ok()
    while token := pages[-1].json["metadata"].get("continue"):
        pages.append(api.list(sample, limit=1, **{"continue": token}))
    assert list(map(listed, pages)) == [[name] for name in visible]
    assert [page.json["metadata"].get("remainingItemCount") for page in pages] == [2, 1, None]


@pytest.mark.parametrize(
    "change",
    [
        state(FIRST),
        state(SECOND, FIRST),
        state(FIRST, SECOND, "third.example.com"),
        state(SECOND, result={"status": "Success"}),
        state(SECOND, result=FAILURE | {"code": 200}),
    ],
)
def test_names_go_only_in_order(api, change):
    assert api.patch(held(api, config_map("c"), FIRST, SECOND), change).status == 422


def test_initialization_happens_once(api, group):
    bypassing = widget(group, "w") | {"metadata": {"name": "w", "initializers": {}}}
    assert "initializers" not in api.create(bypassing).ok()["metadata"]
    assert api.patch(bypassing, state(FIRST)).status == 422


def test_every_patch_format_removes_a_name(api):
    created = held(api, config_map("c"), FIRST, SECOND, "third.example.com")
    removal = [{"op": "remove", "path": "/metadata/initializers/pending/0"}]
    assert pending(api.patch(created, removal, JSON_PATCH).ok())[0] == SECOND
    removal = {"metadata": {"initializers": {"pending": [{"name": SECOND, "$patch": "delete"}]}}}
    assert pending(api.patch(created, removal, STRATEGIC_PATCH).ok()) == ["third.example.com"]
    api.patch(created, {"metadata": {"initializers": None}}).ok()
    assert listed(api.list(created)) == ["c"]


def test_a_client_that_does_not_know_the_field_leaves_it(api):
    knowing = config_map("c")
    knowing["metadata"] |= state(FIRST)["metadata"]
    api.apply(knowing, **HIDDEN_TOO).ok()
    assert pending(api.apply(config_map("c", a="1")).ok()) == [FIRST]
    assert pending(api.update(config_map("c", a="2")).ok()) == [FIRST]
    body = protobuf.encode(config_map("c", a="3"))
    reply = api.put(api.path(knowing), body, content_type=PROTOBUF, headers={"Accept": PROTOBUF})
    assert pending(protobuf.decode(reply.body)) == [FIRST]
    assert pending(api.patch(held(api, pod("p")), state(), subresource="status").ok()) == [FIRST]
    knowing["metadata"]["initializers"]["pending"] = []
    assert pending(api.update(knowing).ok()) == []


def test_initializing_takes_a_verb_of_its_own(api):
    alice = api.with_token(USER_TOKEN)
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "editor"}}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "patch"]}
    role = api.create(rbac | {"kind": "Role", "rules": [rule]}).ok()
    grant = {
        "roleRef": {"kind": "Role", "name": "editor"},
        "subjects": [{"kind": "User", "name": "alice"}],
    }
    held(api, binding := rbac | {"kind": "RoleBinding", "metadata": {"name": "editor"}} | grant)
    assert alice.create(config_map("plain")).status == 403, "an uninitialized binding counted"
    api.patch(binding, state()).ok()
    alice.create(config_map("plain")).ok()

    waiting = held(api, config_map("waiting"))
    bypassing = config_map("") | {"metadata": {"name": "bypassing", "initializers": {}}}
    for reply in (alice.create(bypassing), alice.patch(waiting, {"data": {"a": "1"}})):
        assert (reply.status, "cannot initialize" in reply.json["message"]) == (403, True)
    api.patch(role, {"rules": [rule | {"verbs": ["patch", "initialize"]}]}).ok()
    alice.patch(waiting, state()).ok()


def test_a_pods_containers_change_only_while_it_waits(api):
    def adding(*containers):
        return {"spec": {"containers": list(containers)}}

    created = held(api, pod("p"))
    assert api.patch(created, adding(container("Bad Name")), STRATEGIC_PATCH).status == 422
    proxy = container("proxy", {"requests": {"cpu": "1"}})
    removal = {"metadata": {"initializers": None}}
    done = api.patch(created, adding(proxy) | removal, STRATEGIC_PATCH).ok()
    assert (len(done["spec"]["containers"]), done["status"]["qosClass"]) == (2, "Burstable")
    assert api.patch(created, adding(container("late")), STRATEGIC_PATCH).status == 422


def test_no_deletion_overlooks_them(api, namespace):
    def is_gone(obj):
        return eventually(lambda: api.get(obj).status == 404)

    swept = held(api, config_map("swept"))
    api.delete(api.collection(swept)).ok()
    assert is_gone(swept)

    owner = api.create(config_map("owner")).ok()
    reference = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "owner",
        "uid": owner["metadata"]["uid"],
    }
    dependent = held(api, config_map("dependent"), ownerReferences=[reference])
    api.delete(owner).ok()
    assert is_gone(dependent)

    crd = widget_crd(group := f"{namespace}.example.com")
    api.install_crd(crd)
    held(api, widget(group, "w"))
    api.delete(crd).ok()
    assert is_gone(crd)

    left = held(api, config_map("left"))
    api.delete(f"/api/v1/namespaces/{namespace}").ok()
    assert is_gone(f"/api/v1/namespaces/{namespace}")
    assert is_gone(left)


def test_a_definition_is_served_once_it_is_initialized(api, namespace):
    crd = held(api, widget_crd(group := f"{namespace}.example.com"))
    assert api.get(f"/apis/{group}/v1").status == 404
    api.patch(crd, state()).ok()
    api.create(widget(group, "w")).ok()
    api.delete(crd).ok()


def test_bad_configurations_are_refused(api):
    rule = {"apiGroups": ["*", "apps"], "resources": ["pods/status"]}
    bad = SAMPLE | {"initializers": [{"name": "short.name", "rules": [rule]}]}
    assert {field for _, field in api.create(bad, dryRun="All").causes} == {
        "initializers[0].name",
        "initializers[0].rules[0].apiGroups",
        "initializers[0].rules[0].apiVersions",
        "initializers[0].rules[0].resources[0]",
    }


def test_the_sample_on_two_replicas(start_server, etcd, etcd_prefix, creating):
    # One user gets half of these, so a creator that kept its seat would shut out the next.
    first = start_server(*etcd.flags(etcd_prefix), "--max-mutating-requests-inflight=2")
    one, other = first.api, start_server(*etcd.flags(etcd_prefix), data_dir=first.data_dir).api
    assert one.get("/apis/admissionregistration.k8s.io").json["preferredVersion"]["version"] == "v1"
    one.create(SAMPLE).ok()
    creator = creating(one, pod("good"))
    one.create(config_map("meanwhile")).ok()
    assert pending(other.get(pod("good")).ok()) == ["sidecar.initializer.example.com"]
    other.patch(pod("good"), state()).ok()
    assert creator.result().status == 201
    creator = creating(one, pod("bad"))
    other.patch(pod("bad"), state(result=FAILURE)).ok()
    assert FAILURE["message"] in creator.result().json["message"]
    assert listed(one.list(pod(""), **HIDDEN_TOO)) == ["good"]

    one.create(configuration("everything", "*", FIRST)).ok()
    assert pending(one.create(config_map("c"), **HIDDEN_TOO).ok()) == [FIRST]
    assert pending(one.create(configuration("next", "*", SECOND)).ok()) == []
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
    assert pending(one.create(review | {"spec": {"namespace": "default"}}).ok()) == []


def test_a_failed_namespace_or_definition_is_cleaned_up(api, namespace):
    other = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": fresh_name()}}
    waiting = [held(api, other), held(api, widget_crd(f"{namespace}.example.com"))]
    api.within(other["metadata"]["name"]).create(config_map("content")).ok()
    for each in waiting:
        api.patch(each, state(result=FAILURE)).ok()
    eventually(lambda: all(api.get(each).status == 404 for each in waiting))
