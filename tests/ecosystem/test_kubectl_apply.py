"""Kustomize, and both of kubectl's ways to prune."""

import json

import pytest

from tests.ecosystem.samples import workload
from tests.support.manifests import config_map, widget


def names(kubectl, kinds):
    return sorted(each["metadata"]["name"] for each in kubectl.json("get", kinds)["items"])


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side"])
def test_a_kustomization_is_applied_changed_and_deleted(api, kubectl, group, tmp_path, side):
    def write(greeting, size):
        resize = [{"op": "replace", "path": "/spec/size", "value": size}]
        kustomization = {
            "namePrefix": "dev-",
            "labels": [{"pairs": {"tier": "dev"}}],
            "resources": ["web.json", "widget.json"],
            "configMapGenerator": [{"name": "words", "literals": [f"GREETING={greeting}"]}],
            "patches": [{"target": {"kind": "Widget"}, "patch": json.dumps(resize)}],
        }
        (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))

    web = workload("Deployment", "web", replicas=0)
    container = web["spec"]["template"]["spec"]["containers"][0]
    container["envFrom"] = [{"configMapRef": {"name": "words"}}]
    (tmp_path / "web.json").write_text(json.dumps(web))
    (tmp_path / "widget.json").write_text(json.dumps(widget(group, "knob", size=1)))

    write("hello", 2)
    kubectl("apply", "-k", tmp_path, side)
    assert kubectl.run("diff", "-k", tmp_path, side).returncode == 0

    write("goodbye", 3)
    assert "+  size: 3" in kubectl.run("diff", "-k", tmp_path, side).stdout
    kubectl("apply", "-k", tmp_path, side)
    assert kubectl.json("get", "widget/dev-knob")["spec"] == {"size": 3, "colour": "grey"}
    (container,) = kubectl.json("get", "deploy/dev-web")["spec"]["template"]["spec"]["containers"]
    used = container["envFrom"][0]["configMapRef"]["name"]
    assert api.get(config_map(used)).ok()["data"] == {"GREETING": "goodbye"}

    kubectl("delete", "-k", tmp_path)
    assert names(kubectl, "deployments,widgets") == []


@pytest.mark.parametrize("method", ["allowlist", "applyset"])
def test_prune_removes_only_what_was_applied_before(api, kubectl, group, method):
    def apply(*manifests):
        for manifest in manifests:
            manifest["metadata"]["labels"] = {"tier": "dev"}
        listed = {"apiVersion": "v1", "kind": "List", "items": manifests}
        env = {"KUBECTL_APPLYSET": "true"}
        kubectl("apply", "--filename=-", "--prune", *flags[method], stdin=listed, env=env)

    kinds = ("core/v1/ConfigMap", f"{group}/v1/Widget")
    flags = {
        "allowlist": ["--selector=tier=dev", *(f"--prune-allowlist={kind}" for kind in kinds)],
        "applyset": ["--applyset=dev", "--server-side"],
    }
    api.create(config_map("foreign")).ok()
    apply(config_map("kept"), config_map("dropped"), widget(group, "knob", size=1))
    assert names(kubectl, "configmaps,widgets") == ["dropped", "foreign", "kept", "knob"]
    apply(config_map("kept"))
    assert names(kubectl, "configmaps,widgets") == ["foreign", "kept"]
