"""What stock kubectl does with the OpenAPI documents and with protobuf."""

import pytest

from tests.support.manifests import widget, widget_crd

SPEC = {
    "type": "object",
    "required": ["size"],
    "properties": {
        "size": {"type": "integer", "description": "How wide it is."},
        "note": {"type": "string", "nullable": True},
    },
}


@pytest.fixture
def group(api, namespace):
    group = f"{namespace}.example.com"
    crd = widget_crd(group, {"type": "object", "properties": {"spec": SPEC}})
    api.install_crd(crd)
    yield group
    api.delete(crd).ok()


def deployment(*names, **spec):
    template = {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": name, "image": "web"} for name in names]},
    }
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template, **spec}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": spec,
    }


@pytest.mark.parametrize("output", ["plaintext", "plaintext-openapiv2"])
def test_explain(kubectl, group, output):
    def explain(*arguments):
        return " ".join(kubectl("explain", f"--output={output}", *arguments).split())

    assert "containerPort <integer> -required-" in explain("pods.spec.containers.ports")
    assert "matchLabels <map[string]string>" in explain("deployments", "--recursive")
    assert "openAPIV3Schema" in explain("customresourcedefinitions", "--recursive")
    assert "How wide it is." in explain("widgets.spec.size", f"--api-version={group}/v1")


def test_validation_by_the_client(kubectl, group):
    """kubectl checks the items of a List itself, against the v2 document."""

    def complaint(item):
        listed = {"apiVersion": "v1", "kind": "List", "items": [item]}
        return kubectl.run("create", "--dry-run=client", "-f-", stdin=listed).stderr

    assert complaint(deployment("a", strategy={"rollingUpdate": {"maxSurge": 1}})) == ""
    assert 'unknown field "replica"' in complaint(deployment("a", replica=1))
    assert complaint(widget(group, "a", size=1, note=None)) == ""
    assert 'missing required field "size"' in complaint(widget(group, "a", note="a"))


def test_validation_by_the_server(kubectl):
    refused = kubectl.run("create", "-f-", stdin=deployment("a", replica=1))
    assert 'strict decoding error: unknown field "spec.replica"' in refused.stderr


def test_apply_merges_lists_by_their_keys(kubectl, api):
    kubectl("apply", "-f-", stdin=deployment("a", "b"))
    api.edit(
        deployment(),
        lambda obj: obj["spec"]["template"]["spec"]["containers"].append(
            {"name": "added", "image": "x"}
        ),
    ).ok()
    done = kubectl.run("apply", "-f-", stdin=deployment("a", strategy={"type": "Recreate"}))
    assert (done.returncode, done.stderr) == (0, "")
    spec = api.get(deployment()).ok()["spec"]
    assert [each["name"] for each in spec["template"]["spec"]["containers"]] == ["a", "added"]
    assert spec["strategy"] == {"type": "Recreate"}


def test_apply_sends_a_custom_resource_a_merge_patch(kubectl, api, group):
    kubectl("apply", "-f-", stdin=widget(group, "a", size=1, note="a"))
    kubectl("apply", "-f-", stdin=widget(group, "a", size=2))
    assert api.get(widget(group, "a")).ok()["spec"] == {"size": 2}


@pytest.mark.parametrize(
    ("arguments", "field", "expected"),
    [
        (["namespace"], "{.status.phase}", "Active"),
        (["secret", "generic", "--from-literal=a=b"], "{.data.a}", "Yg=="),
        (["deployment", "--image=web", "--replicas=0"], "{.spec.replicas}", "0"),
        (["quota", "--hard=cpu=0.5"], "{.spec.hard.cpu}", "500m"),
    ],
)
def test_create_sends_protobuf(kubectl, namespace, arguments, field, expected):
    done = kubectl.run("create", *arguments, f"{namespace}-new", f"-ojsonpath={field}", "-v=8")
    assert "Content-Type: application/vnd.kubernetes.protobuf" in done.stderr
    assert done.stdout == expected
