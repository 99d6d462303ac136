"""What the SDK makes of an author's hooks and marks, as callers of the main server see it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from apiplane.schema.protobuf.layout import Layout, Slot, message_class
from apiplane.schema.protobuf.scalars import message_of
from tests.support.api import STRATEGIC_PATCH
from tests.support.extensions import extension_starter
from tests.support.waiting import eventually

FLOCKS = Path(__file__).parents[1] / "support" / "flocks.py"
PROTOBUF = "application/vnd.kubernetes.protobuf"


@pytest.fixture(scope="module")
def flocks(server, transport, tmp_path_factory):
    with extension_starter(tmp_path_factory) as start:
        yield start(server, transport, "--most=20", program=FLOCKS)


@pytest.fixture
def geese(flocks):
    return lambda **spec: flocks.manifest("geese", "Flock", **spec)


def test_hooks_default_validate_and_admit(api, geese):
    assert api.create(geese(size=21)).causes == {("FieldValueInvalid", "spec.size")}
    assert api.create(geese(size="many")).causes == {("FieldValueTypeInvalid", "spec.size")}
    created = api.create(geese(size=20, colour="gold")).ok()
    assert created["spec"] == {"size": 20, "colour": "gold", "leader": "geese-1"}
    assert "cannot change" in api.patch(created, {"spec": {"colour": "red"}}).json["message"]
    assert api.update(created).ok() == created
    assert api.delete(created).json["message"] == "admin may not scatter a golden flock"


def test_reconcile_finalize_and_tasks_run(api, flocks, geese):
    manifest = geese(size=3)
    manifest["metadata"]["labels"] = {"counted": "yes"}
    api.create(manifest).ok()
    eventually(
        lambda: api.get(manifest, "scale").ok()["status"] == {"replicas": 3, "selector": "a=b"}
    )
    api.delete(manifest).ok()
    eventually(lambda: api.get(manifest).status == 404)
    api.get(flocks.manifest("geese", "Nest")).ok()
    eventually(lambda: api.get(f"/api/v1/namespaces/default/configmaps/{flocks.group}").ok())


def test_an_action_is_typed_and_its_updates_lose_nothing(api, geese):
    path = api.path(api.create(geese()).ok(), "grow")
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: api.post(path, {"by": 2}).ok(), range(8)))
    assert sorted(answer["size"] for answer in answers) == list(range(3, 18, 2))
    assert (answers[0]["kind"], answers[0]["askedBy"]) == ("Census", "admin")
    assert api.post(path, {"by": 0}).causes == {("FieldValueInvalid", "by")}
    assert api.post(path, {"by": 9}).causes == {("FieldValueInvalid", "spec.size")}
    assert api.post(path, {}, dryRun="All").status == 400
    assert api.get(path).status == 405
    assert api.post(path, None).ok()["size"] == 18


def test_actions_are_in_openapi(api, flocks):
    document = eventually(lambda: api.get(f"/openapi/v3/apis/{flocks.api_version}").ok())
    (post,) = (item["post"] for path, item in document["paths"].items() if path.endswith("/grow"))
    name = post["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
    assert document["components"]["schemas"][name]["properties"]["by"]["minimum"] == 1


def test_strategic_merge_follows_the_marks(api, geese):
    birds = [{"ringId": "a", "age": 1}, {"ringId": "b", "age": 2}]
    created = api.create(geese(birds=birds, diet={"corn": 1})).ok()
    changes = [{"ringId": "b", "age": 3}, {"ringId": "a", "$patch": "delete"}, {"ringId": "c"}]
    patch = {"spec": {"birds": changes, "diet": {"rye": 2}}}
    spec = api.patch(created, patch, STRATEGIC_PATCH).ok()["spec"]
    assert spec["birds"] == [{"ringId": "b", "age": 3}, {"ringId": "c", "age": 0}]
    assert spec["diet"] == {"rye": 2}


def test_kubectl_applies_scales_and_selects(api, kubectl, flocks, geese):
    eventually(lambda: api.get(f"/openapi/v3/apis/{flocks.api_version}").ok())
    first = geese(birds=[{"ringId": "a"}], diet={"corn": 1, "rye": 1})
    kubectl("apply", "-f", "-", stdin=first)
    api.patch(first, {"spec": {"birds": [{"ringId": "wild"}]}}, STRATEGIC_PATCH).ok()
    second = geese(birds=[{"ringId": "b"}], diet={"corn": 2, "rye": 1})
    done = kubectl.run("apply", "-f", "-", stdin=second)
    assert (done.returncode, done.stderr) == (0, "")
    kubectl("scale", f"flocks.{flocks.group}/geese", "--replicas=5")
    (found,) = api.list(first, fieldSelector="spec.colour=grey").ok()["items"]
    assert {bird["ringId"] for bird in found["spec"]["birds"]} == {"b", "wild"}
    assert (found["spec"]["size"], found["spec"]["diet"]) == (5, {"corn": 2, "rye": 1})
    assert api.list(first, fieldSelector="spec.colour=red").ok()["items"] == []
    for depth in (1, 2):
        free_form = flocks.manifest("low", "Nest", twigs={"depth": depth})
        assert kubectl.run("apply", "-f", "-", stdin=free_form).stderr == ""


def test_versions_show_one_object(api, flocks, geese):
    v2 = geese(count=4) | {"apiVersion": f"{flocks.group}/v2alpha1"}
    created = api.apply(v2).ok()
    assert (created["spec"]["count"], created["spec"]["rest"]["leader"]) == (4, "geese-1")
    assert api.apply(v2).ok() == created
    assert api.get(geese()).ok()["spec"] == {
        "size": 4,
        "colour": "grey",
        "leader": "geese-1",
    }
    assert api.apply(geese(size=5), fieldManager="other").status == 409
    version = created["metadata"]["resourceVersion"]
    with api.watch(api.collection(v2), resourceVersion=version) as events:
        api.patch(geese(), {"spec": {"size": 6}}).ok()
        assert next(events)["object"]["spec"]["count"] == 6
    assert api.patch(v2, {"spec": {"count": 21}}).status == 422
    assert api.post(api.path(v2, "grow"), {}).ok()["size"] == 7


def test_a_store_without_changes_has_every_verb_but_watch(api, flocks):
    resources = api.get(f"/apis/{flocks.api_version}").ok()["resources"]
    verbs = {resource["name"]: set(resource["verbs"]) for resource in resources}
    assert verbs["flocks"] - verbs["nests"] == {"watch"}
    nest = flocks.manifest("high", "Nest", tree="oak")
    api.create(nest, dryRun="All").ok()
    assert api.get(nest).status == 404
    assert api.apply(nest).ok() == api.list(nest).ok()["items"][0]
    assert api.list(nest, watch=True).status == 405


ENVELOPE = message_class(message_of(message_of("string", "string"), "bytes"))
EGG_LAYOUT = message_of(
    message_of("string"), Layout({1: Slot("double"), 7: Slot(message_of("int64"))})
)
EGG, EGG_LIST = (
    message_class(EGG_LAYOUT),
    message_class(Layout({2: Slot(EGG_LAYOUT, repeated=True)})),
)


@pytest.mark.parametrize("transport", ["http"], indirect=True)
def test_protobuf(api, flocks):
    eggs, asking = api.collection(flocks.manifest("", "Egg")), {"Accept": PROTOBUF}
    raw = EGG(f1={"f1": "first"}, f2={"f1": 1.5, "f7": {"f1": 86400}}).SerializeToString()
    body = (
        b"k8s\0" + ENVELOPE(f1={"f1": flocks.api_version, "f2": "Egg"}, f2=raw).SerializeToString()
    )
    created = api.post(eggs, body, content_type=PROTOBUF).ok()
    assert created["spec"] == {"weight": 1.5, "spots": [], "laid": "1970-01-02T00:00:00Z"}
    assert api.post(eggs, body[:-3], content_type=PROTOBUF).status == 400
    assert api.list(flocks.manifest("", "Nest"), headers=asking).status == 406
    listed = EGG_LIST.FromString(ENVELOPE.FromString(api.get(eggs, headers=asking).body[4:]).f2)
    assert [(egg.f1.f1, egg.f2.f1) for egg in listed.f2] == [("first", 1.5)]
    more = {"spots": [[], [1, 2]], "extra": {"a": [None]}, "marks": {"a": 2**40, "b": "x"}}
    before = api.patch(created, {"spec": more}).ok()
    encoded = api.get(created, headers=asking).body
    assert api.put(api.path(created), encoded, content_type=PROTOBUF).ok() == before
