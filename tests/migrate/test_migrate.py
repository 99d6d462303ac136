import json

import pytest
import yaml

from tests.support.manifests import config_map
from tests.support.servers import ROOT, run_apiplane

EXAMPLES = ROOT / "examples" / "migrate"
LOOSE_SCHEMA = {
    "required": ["spec"],
    "properties": {
        "metadata": {"properties": {"name": {"maxLength": 20}, "labels": {"type": "object"}}},
        "spec": {
            "oneOf": [
                {"required": ["port"], "description": "a"},
                {"properties": {"x": {"enum": [1]}}, "required": ["x"]},
            ],
            "properties": {
                "port": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
                "either": {"oneOf": [{"type": "boolean"}, {"type": "array"}]},
                "size": {"type": "integer", "minimum": 1},
                "list": {"type": "array"},
                "steps": {"items": {"properties": {"name": {"type": "string"}}}},
                "map": {"additionalProperties": {"properties": {"a": {}}}},
                "open": {"properties": {"a": {}}, "additionalProperties": True},
            },
        },
    },
}
LOOSE_SPEC = {
    "port": "http",
    "either": [1],
    "size": 1,
    "list": [{"a": 1}, None, 2],
    "steps": [{"name": "a", "undeclared": {"deep": 1}}],
    "map": {"k": {"a": None, "b": "0644"}},
    "open": {"z": "yes"},
    "undeclared": "2024-01-01",
}


def migrate(*documents, options=()):
    text = "\n---\n".join(each if isinstance(each, str) else json.dumps(each) for each in documents)
    return run_apiplane("migrate", *options, "-", input=text)


def migrated(*documents, options=()):
    done = migrate(*documents, options=options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def example(name, group):
    return (EXAMPLES / name).read_text().replace("stable.example.com", group)


@pytest.mark.parametrize("name", ["crd-v1beta1.yaml", "third-party-resource.yaml"])
def test_the_documented_steps(kubectl, namespace, name):
    old = example(name, group := f"{namespace}.example.com")
    exported = {
        "apiVersion": f"{group}/v1",
        "kind": "CronTab",
        "metadata": {"name": "old", "uid": "1", "resourceVersion": "7", "labels": {"a": "b"}},
        "cronSpec": "* * * * *",
        "status": {"uid": "the user's"},
    }
    backup = {"apiVersion": "v1", "kind": "List", "items": [exported]}
    kubectl("apply", "-f-", stdin=migrated(backup, old, options=["--only=definitions"]))
    kubectl("wait", "--for=condition=Established", f"crd/crontabs.{group}")
    kubectl("apply", "-f-", stdin=migrated(backup, old))
    kubectl("diff", "-f-", stdin=migrated(backup, old))
    found = kubectl.json("get", f"crontabs.{group}", "old")
    assert (found["cronSpec"], found["status"]) == (exported["cronSpec"], exported["status"])
    assert found["metadata"]["labels"] == {"a": "b"}


def test_a_loose_schema_keeps_its_checks_and_every_field(both):
    old = next(yaml.safe_load_all(example("crd-v1beta1.yaml", both.group)))
    old["spec"] |= {
        "validation": {"openAPIV3Schema": LOOSE_SCHEMA},
        "subresources": {"status": {}},
        "additionalPrinterColumns": [{"name": "Size", "type": "integer", "JSONPath": ".spec.size"}],
    }
    done = migrate(old)
    assert [word in done.stderr for word in ("metadata.labels", ".spec.either")] == [True, True]
    both.install_crd(yaml.safe_load(done.stdout))
    manifest = {"apiVersion": f"{both.group}/v1", "kind": "CronTab", "metadata": {"name": "a"}}
    assert both.create(manifest | {"spec": LOOSE_SPEC | {"size": 0}}).status == 422
    assert both.create(manifest | {"spec": LOOSE_SPEC}).ok()["spec"] == LOOSE_SPEC


def test_exported_built_in_objects_can_be_applied_again(api, kubectl):
    owner = api.create(config_map("owner")).ok()
    dependent = config_map("dependent", mode="0644", answer="no")
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner"}
    dependent["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
    api.create(dependent).ok()
    kubectl("create", "job", "j", "--image=none")
    kubectl("create", "service", "clusterip", "s", "--tcp=80")
    kubectl("create", "service", "clusterip", "headless", "--clusterip=None")
    output = migrated(kubectl("get", "cm,job,svc", "-oyaml"))
    kubectl("delete", "cm,job,svc", "--all")
    kubectl("apply", "-f-", stdin=output)
    restored = api.get(dependent).ok()
    assert restored["data"] == dependent["data"]
    assert "ownerReferences" not in restored["metadata"]
    assert (
        owner["metadata"]["uid"]
        in restored["metadata"]["annotations"]["apiplane.dev/former-owners"]
    )
    assert kubectl.json("get", "svc", "headless")["spec"]["clusterIP"] == "None"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a: [", "not valid YAML"),
        ("just text", "document 1 is not an object"),
        (
            "{apiVersion: extensions/v1beta1, kind: ThirdPartyResource, metadata: {name: a}}",
            "domain",
        ),
        (example("crd-v1beta1.yaml", "example.com").replace("  group: example.com\n", ""), "group"),
        (example("crd-v1beta1.yaml", "example.com").replace("Namespaced", "Wide"), "spec.scope"),
    ],
)
def test_bad_input_is_named_and_nothing_is_printed(text, complaint):
    done = migrate(text, config_map("fine"))
    assert (done.returncode, done.stdout) == (1, "")
    assert complaint in done.stderr


def test_old_definitions_sent_to_the_server_point_here(api):
    for name, old_path in [
        ("crd-v1beta1.yaml", "/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions"),
        ("third-party-resource.yaml", "/apis/extensions/v1beta1/thirdpartyresources"),
    ]:
        old = next(yaml.safe_load_all(example(name, "example.com")))
        for path in (old_path, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"):
            assert "apiplane migrate" in api.post(path, old).json["message"]
    assert api.get("/apis/apiextensions.k8s.io/v1beta1").status == 404
