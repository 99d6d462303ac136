import random

import pytest

from apiplane.api.errors import ApiError, BadRequest, Conflict
from apiplane.api.objects import clone, dig, same
from apiplane.patch import fieldsets
from apiplane.patch.apply import apply
from apiplane.patch.client_side import LAST_APPLIED
from apiplane.patch.elements import go_json
from apiplane.patch.ownership import record_update
from apiplane.patch.writer import Writer
from apiplane.schema.builtin import OBJECT_META, builtin_schema
from apiplane.schema.node import Node
from apiplane.schema.tree import build_tree
from tests.patch.samples import WIDGET, WIDGET_SCHEMA, sample

HEAD = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {}}


def widget_root():
    root = build_tree(WIDGET_SCHEMA)
    root.properties |= {"apiVersion": Node("string"), "kind": Node("string")}
    root.properties["metadata"] = builtin_schema(OBJECT_META).root
    return root


ROOT = widget_root()


def writer(manager, time="t1", subresource=""):
    return Writer(manager, HEAD["apiVersion"], subresource, [("status",)], time)


def updated(live, manager, time="t1", subresource="", **parts):
    obj = clone((live or HEAD) | parts)
    before = clone(live)
    record_update(live, obj, ROOT, writer(manager, time, subresource), {"metadata": {}})
    assert same(live, before)
    return obj


def applied(live, manager, time="t1", *, force=False, root=ROOT, **parts):
    before = clone(live)
    obj = apply(live, clone(HEAD | parts), root, writer(manager, time), {}, force=force)
    assert same(live, before)
    return obj


def owners(obj):
    return {
        entry["manager"]: set(fieldsets.show_paths(entry["fieldsV1"]))
        for entry in obj["metadata"].get("managedFields", ())
    }


def times(obj):
    return [(entry["manager"], entry.get("time")) for entry in obj["metadata"]["managedFields"]]


def test_a_creator_owns_all_but_identity_and_status():
    obj = updated(
        None,
        "a",
        metadata={"name": "w", "labels": {"k": "v"}},
        spec={"ports": [{"port": 80}], "list": [{"a": "x"}]},
        status={"replicas": 1},
    )
    port = '.spec.ports[port=80,protocol="TCP"]'
    assert owners(obj)["a"] == {
        *(".metadata.labels", ".metadata.labels.k"),
        *(".spec", ".spec.list", ".spec.ports", port, f"{port}.port"),
    }


@pytest.mark.parametrize("depth", [1, 30])
def test_true_is_a_change_from_one(depth):
    def spec(value):
        free = {"n": value, "equal": [1], "empty": {}}
        for _ in range(depth):
            free = {"a": free}
        return {"free": free}

    obj = updated(updated(None, "a", spec=spec(1)), "b", spec=spec(True))
    assert owners(obj)["b"] == {f".spec.free{'.a' * depth}.n"}


def test_an_entrys_time_moves_only_when_its_manager_writes_a_field():
    obj = updated(None, "a", spec={"mode": "x", "replicas": 1})
    obj = updated(obj, "b", "t2", spec={"mode": "y", "replicas": 1})
    assert times(updated(obj, "a", "t3", spec={"mode": "y"})) == [("a", "t1"), ("b", "t2")]
    assert times(updated(obj, "a", "t3", spec={"mode": "y", "replicas": 2})) == [
        ("b", "t2"),
        ("a", "t3"),
    ]


def test_the_oldest_updaters_are_pooled():
    obj = None
    for number in range(12):
        labels = {f"k{each}": "v" for each in range(number + 1)}
        obj = updated(obj, f"m{number}", f"t{number:02}", metadata={"labels": labels})
    assert times(obj)[:2] == [("ancient-changes", "t02"), ("m3", "t03")]
    assert len(owners(obj)) == 10
    assert owners(obj)["ancient-changes"] >= {f".metadata.labels.k{each}" for each in range(3)}


def test_a_client_can_rewrite_or_clear_ownership_but_not_through_a_subresource():
    live = updated(None, "a", spec={"mode": "x"})
    renamed = {"managedFields": [live["metadata"]["managedFields"][0] | {"manager": "z"}]}
    assert owners(updated(live, "b", metadata=renamed)).keys() == {"z"}
    assert owners(updated(live, "b", subresource="status", metadata=renamed)).keys() == {"a"}
    assert owners(updated(live, "b", metadata={"managedFields": [{"manager": "z"}]})).keys() == {
        "a"
    }
    cleared = updated(live, "b", metadata={"managedFields": [{}]})
    assert owners(updated(cleared, "b", spec={"mode": "y"})) == {}
    with pytest.raises(Conflict, match="before-first-apply"):
        applied(cleared, "c", spec={"mode": "z"})


def test_a_conflict_names_field_and_manager_until_forced():
    live = applied(None, "a", spec={"mode": "x", "replicas": 1})
    with pytest.raises(Conflict) as refusal:
        applied(live, "b", spec={"mode": "y", "replicas": 1})
    assert refusal.value.causes == [("FieldManagerConflict", ".spec.mode", 'conflict with "a"')]
    forced = applied(live, "b", force=True, spec={"mode": "y", "replicas": 1})
    assert owners(forced) == {"a": {".spec.replicas"}, "b": {".spec.mode", ".spec.replicas"}}


def test_a_field_goes_with_its_last_owner():
    obj = applied(None, "a", spec={"words": ["p", "q"]})
    obj = applied(obj, "b", spec={"words": ["q", "r"]})
    obj = applied(obj, "a", spec={"mode": "x"})
    assert obj["spec"] == {"words": ["q", "r"], "mode": "x"}
    assert applied(obj, "b")["spec"] == {"mode": "x"}


def test_applying_an_empty_object_over_ones_own_fields_stores_it():
    live = applied(None, "a", spec={"pair": {"a": "x"}})
    assert applied(live, "a", spec={"pair": {}})["spec"] == {"pair": {}}


def test_owners_of_parts_own_what_a_schema_has_made_atomic():
    live = applied(None, "a", spec={"map": {"k": "v"}})
    root = widget_root()
    root.properties["spec"].properties["map"].map_type = "atomic"
    with pytest.raises(Conflict, match=r"\.spec\.map$"):
        applied(live, "b", root=root, spec={"map": {"other": "v"}})


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"typo": 1}, ".spec.typo: field not declared in schema"),
        ({"replicas": True}, ".spec.replicas: expected integer"),
        ({"list": [{"a": 1}]}, ".spec.list[0].a: expected string"),
        ({"words": ["a", "a"]}, 'duplicate entries for key [="a"]'),
        ({"words": [None]}, "must be a scalar"),
        ({"ports": [{"port": 1}, {"port": 1, "protocol": "TCP"}]}, "duplicate entries"),
    ],
)
def test_a_configuration_must_fit_its_kind(spec, message):
    with pytest.raises(ApiError) as refusal:
        applied(None, "a", spec=spec)
    assert message in refusal.value.message


def test_a_configuration_carries_no_ownership():
    with pytest.raises(BadRequest):
        applied(None, "a", metadata={"managedFields": []})


def test_kubectl_takes_over_only_what_it_applied_client_side():
    last = {LAST_APPLIED: go_json(HEAD | {"spec": {"mode": "x", "replicas": 1}})}
    live = updated(None, "old", metadata={"annotations": last}, spec={"mode": "x", "replicas": 2})
    with pytest.raises(Conflict, match=r"1 conflict: .*\.spec\.replicas"):
        applied(live, "kubectl", spec={"mode": "y", "replicas": 1})
    with pytest.raises(Conflict):
        applied(live, "other", spec={"mode": "<"})
    obj = applied(live, "kubectl", spec={"mode": "<"})
    assert dig(obj, "metadata", "annotations", LAST_APPLIED).endswith('{"mode":"\\u003c"}}\n')


def scramble(value):
    for child in list(value.values() if type(value) is dict else value):
        if type(child) in (dict, list):
            scramble(child)
    value.clear()


@pytest.mark.parametrize("seed", range(20))
def test_apply_is_idempotent_and_leaves_the_stored_object_alone(seed):
    rng = random.Random(seed)
    live = None
    for _ in range(15):
        manager, config = rng.choice("abc"), sample(WIDGET, rng)
        if rng.random() < 0.3:
            live = updated(live, manager, spec=config["spec"])
            continue
        live = applied(live, manager, force=True, **config)
        again = applied(live, manager, "later", **config)
        assert same(again, live)
        snapshot = clone(live)
        del again["metadata"]["managedFields"]
        scramble(again)
        assert same(live, snapshot)
