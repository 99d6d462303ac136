"""The main server's webhooks and policies, applied to an SDK server's kinds."""

from pathlib import Path

import pytest

from tests.aggregation.backends import HttpBackend
from tests.support import admission, extensions
from tests.support.admission import ALLOW, add, configuration, hook, patching, rule
from tests.support.api import JSON_PATCH
from tests.support.extensions import extension_starter
from tests.support.manifests import fresh_name
from tests.support.rbac import present
from tests.support.webhooks import webhook

FLOCKS = Path(extensions.__file__).with_name("flocks.py")
DENY = {"allowed": False, "status": {"code": 409, "message": "not today"}, "warnings": ["sorry"]}


@pytest.fixture(scope="module")
def flocks(server, transport, tmp_path_factory):
    with extension_starter(tmp_path_factory) as start:
        yield start(server, transport, program=FLOCKS)


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    with webhook(tmp_path_factory.mktemp("webhook"), None) as listener:
        yield listener


@pytest.fixture
def hooked(api, listener):
    """`with hooked(phase, answer, *rules) as asked`"""

    def install(phase, answer, *rules):
        listener.answer = lambda request: asked.append(request) or answer
        one = hook("flocks", listener.client_config, api.namespace, *rules)
        return present(api, configuration(phase, fresh_name(), one))

    asked = install.asked = []
    return install


def size(obj):
    return obj and obj["spec"]["size"]


@pytest.mark.parametrize("phase", ["Mutating", "Validating"])
def test_each_verb_is_seen_once_with_both_objects(flocks, api, hooked, phase):
    def geese(**spec):
        return flocks.manifest("geese", "Flock", **spec)

    with hooked(phase, ALLOW, rule("flocks", groups=[flocks.group])):
        created = api.create(geese(size=1)).ok()
        api.update(created | {"spec": created["spec"] | {"size": 2}}).ok()
        api.patch(created, {"spec": {"size": 3}}).ok()
        api.patch(created, [add("/spec/size", 4)], JSON_PATCH).ok()
        api.apply(geese(size=5), force="true").ok()
        api.delete(created, dryRun="All").ok()
        api.delete(api.collection(created)).ok()
    seen = [(r["operation"], size(r["oldObject"]), size(r["object"])) for r in hooked.asked]
    updates = [("UPDATE", n, n + 1) for n in range(1, 5)]
    assert seen == [("CREATE", None, 1), *updates, *[("DELETE", 5, None)] * 2]
    assert [each["dryRun"] for each in hooked.asked] == [False] * 5 + [True, False]
    assert {each["userInfo"]["username"] for each in hooked.asked} == {"admin"}
    assert hooked.asked[0]["kind"] == {"group": flocks.group, "version": "v1", "kind": "Flock"}


def test_a_mutation_in_another_version_is_stored_pruned_and_validated(flocks, api, hooked):
    only_v2 = rule("flocks", groups=[flocks.group], versions=["v2alpha1"], operations=["CREATE"])
    with hooked("Mutating", patching(add("/spec/count", 7), add("/spec/odd", 1)), only_v2):
        created = api.create(flocks.manifest("geese", "Flock", size=2)).ok()
    assert hooked.asked[0]["object"]["spec"]["count"] == 2
    assert (size(created), "odd" in created["spec"]) == (7, False)
    with hooked("Mutating", patching(add("/spec/count", 99)), only_v2):
        assert api.create(flocks.manifest("crows", "Flock")).status == 422


def test_a_scale_is_seen_and_changed_as_a_scale(flocks, api, hooked):
    geese = api.create(flocks.manifest("geese", "Flock")).ok()
    scaling = rule("flocks/scale", groups=[flocks.group])
    with hooked("Mutating", patching(add("/spec/replicas", 4)), scaling):
        api.patch(geese, {"spec": {"replicas": 9}}, subresource="scale").ok()
    assert [each["object"]["kind"] for each in hooked.asked] == ["Scale"]
    assert size(api.get(geese).ok()) == 4


def test_a_denial_arrives_whole_and_stores_nothing(flocks, api, hooked):
    geese = flocks.manifest("geese", "Flock")
    with hooked("Validating", DENY, rule("flocks", groups=[flocks.group])):
        refusal = api.apply(geese)
    assert (refusal.status, refusal.warnings) == (409, ['299 - "sorry"'])
    assert "not today" in refusal.json["message"]
    assert api.get(geese).status == 404


def test_a_policy_judges_a_patch_by_its_result(flocks, api):
    geese, name = api.create(flocks.manifest("geese", "Flock", size=5)).ok(), fresh_name()
    updates = [rule("flocks", groups=[flocks.group], operations=["UPDATE"])]
    policy = admission.policy(name, "object.spec.size >= oldObject.spec.size", rules=updates)
    with present(api, policy, admission.binding(name, api.namespace)):
        assert name in api.patch(geese, {"spec": {"size": 4}}).json["message"]
        api.patch(geese, {"spec": {"size": 6}}).ok()


def test_an_action_is_a_connect_whose_input_can_be_changed(flocks, api, hooked):
    grow = api.path(api.create(flocks.manifest("geese", "Flock")).ok(), "grow")
    growing = rule("flocks/grow", groups=[flocks.group], versions=["v2alpha1"])
    with hooked("Mutating", patching(add("/by", 3)), growing):
        assert api.post(grow, b"by: 1", content_type="application/yaml").ok()["size"] == 4
    assert [(each["operation"], each["object"]["by"]) for each in hooked.asked] == [("CONNECT", 1)]


def test_an_extension_that_admits_by_itself_is_left_to(server, api, hooked):
    with HttpBackend(server) as backend:
        backend.register()
        one = f"{backend.root}/namespaces/{api.namespace}/widgets/one"
        with hooked("Validating", DENY, rule("*/*", groups=[backend.group])):
            api.put(one, b"", headers={"X-Remote-Admission": "mutate"}).ok()
            api.post(f"{one}/exec", b"").ok()
    assert hooked.asked == []
    assert not any("X-Remote-Admission" in seen.headers for seen in backend.seen)


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"phase": "both"}, 400),
        ({"resource": "secrets"}, 404),
        ({"object": None}, 400),
        ({"object": {}}, 400),
        ({"object": {"apiVersion": "a", "kind": "b", "metadata": {"labels": 7}}}, 400),
    ],
)
def test_a_question_that_cannot_be_asked(flocks, server, changes, status):
    obj = flocks.manifest("geese", "Flock")
    question = {"phase": "validate", "resource": "flocks", "user": {"name": "a"}, "object": obj}
    assert server.api.post(f"{flocks.apiservice}/admission", question).ok() == {}
    assert server.api.post(f"{flocks.apiservice}/admission", question | changes).status == status
