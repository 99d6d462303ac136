"""CRDs with several versions, and their names."""

import pytest

from tests.support.manifests import widget, widget_crd
from tests.support.waiting import eventually
from tests.support.webhooks import webhook

TEXT = {"type": "string"}


def version(name, storage=False, **properties):
    spec = {"type": "object", "properties": properties}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {"name": name, "served": True, "storage": storage, "schema": schema}


def definition(group, *versions, **spec):
    crd = widget_crd(group)
    crd["spec"] |= {"versions": list(versions), **spec}
    return crd


def at(name, manifest):
    return manifest | {"apiVersion": manifest["apiVersion"].replace("/v1", f"/{name}")}


def settle(both, read):
    """kube-apiserver takes a moment to serve a changed definition."""
    eventually(lambda: read(both.theirs))
    assert read(both.ours)


def test_each_version_prunes_and_the_stored_one_defaults(both):
    stored = version("v1", True, shared=TEXT, old=TEXT | {"default": "from v1"})
    newer = version("v2", shared=TEXT, new=TEXT | {"default": "from v2"})
    retired = version("v1beta1", shared=TEXT) | {"deprecated": True}
    both.install_crd(definition(both.group, stored, newer, retired))
    both.create(widget(both.group, "first", shared="a"))
    both.create(at("v2", widget(both.group, "second", shared="b")))
    for name in ("v1", "v2", "v1beta1"):
        listed = both.list(at(name, widget(both.group, "any")))
    assert listed.warnings == listed.theirs.warnings
    both.get(f"/apis/{both.group}")


def test_a_new_default_shows_in_old_objects_and_a_rewrite_migrates_them(both):
    both.install_crd(crd := definition(both.group, version("v1", True, a=TEXT)))
    both.create(manifest := widget(both.group, "w", a="x"))
    added = {"a": TEXT, "b": TEXT | {"default": "new"}}
    versions = [version("v1", **added), version("v2", True, **added)]
    changed = both.patch(crd, {"spec": {"versions": versions}})
    assert changed.json["status"]["storedVersions"] == ["v1", "v2"]
    settle(both, lambda api: api.get(manifest).ok()["spec"].get("b"))
    before = both.get(manifest)
    rewritten = both.patch(manifest, {})
    assert rewritten.version.ours != before.version.ours
    assert both.patch(manifest, {}).version.ours == rewritten.version.ours
    assert both.patch(crd, {"spec": {"versions": versions[1:]}}).status == 422
    both.patch(crd, {"status": {"storedVersions": ["v2"]}}, subresource="status").ok()
    both.patch(crd, {"spec": {"versions": versions[1:]}}).ok()


def rename(request):
    """v1 says `colour`, and v2 `color`."""
    target = request["desiredAPIVersion"]
    name = "color" if target.endswith("v2") else "colour"
    converted = [
        obj | {"apiVersion": target, "spec": {name: next(iter(obj["spec"].values())), "junk": 1}}
        for obj in request["objects"]
    ]
    for obj in converted:
        obj["metadata"] = obj["metadata"] | {"labels": {"via": "webhook"}, "finalizers": ["a/b"]}
    return {"result": {"status": "Success"}, "convertedObjects": converted}


@pytest.fixture
def converter(both, tmp_path):
    with webhook(tmp_path, rename) as server:
        settings = {"conversionReviewVersions": ["v1"], "clientConfig": server.client_config}
        versions = version("v1", True, colour=TEXT), version("v2", color=TEXT)
        conversion = {"strategy": "Webhook", "webhook": settings}
        both.install_crd(definition(both.group, *versions, conversion=conversion))
        yield server


def test_a_webhook_converts_both_ways(both, converter):
    both.create(widget(both.group, "old", colour="red"))
    both.create(new := at("v2", widget(both.group, "new", color="blue")))
    both.list(widget(both.group, "any"))
    assert [item["spec"]["color"] for item in both.list(new).json["items"]] == ["blue", "red"]
    both.patch(new, {"spec": {"color": "green"}})
    with both.ours.watch(both.ours.collection(new)) as events:
        assert next(events)["object"]["spec"] == {"color": "green"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda answer: answer.update(result={"status": "Failure", "message": "no"}),
        lambda answer: answer.update(convertedObjects=[]),
        lambda answer: answer.update(uid="other"),
        lambda answer: answer["convertedObjects"][0].update(kind="Other"),
        lambda answer: answer["convertedObjects"][0]["metadata"].update(name="other"),
        lambda answer: answer["convertedObjects"][0]["metadata"].update(labels={"a b": ""}),
    ],
)
def test_a_bad_answer_fails_the_request(both, converter, damage):
    def answer(request):
        damage(response := rename(request))
        return response

    converter.answer = answer
    manifest = at("v2", widget(both.group, "w", color="red"))
    assert [api.create(manifest).status for api in (both.ours, both.theirs)] == [500, 500]


def test_a_name_that_is_taken_is_accepted_once_it_is_free(both):
    both.install_crd(first := widget_crd(both.group))
    second = widget_crd(both.group)
    second["metadata"]["name"] = f"gadgets.{both.group}"
    second["spec"]["names"] = {"kind": "Gadget", "plural": "gadgets", "shortNames": ["g", "wd"]}

    def accepted(api):
        conditions = api.get(second).ok()["status"]["conditions"] or ()
        return [each["status"] for each in conditions]

    both.create(second)
    settle(both, lambda api: accepted(api) == ["False", "False"])
    both.get(second)
    both.delete(first, ignore=["metadata.managedFields"])
    for api in (both.ours, both.theirs):
        eventually(lambda api=api: accepted(api) == ["True", "True"])
    both.get(second)
