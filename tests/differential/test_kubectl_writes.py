"""Stock kubectl's ways of changing an object leave the same object on both servers."""

import json

import pytest

from tests.patch.samples import WIDGET_SCHEMA, WIDGET_SUBRESOURCES, deployment
from tests.support.kubectl import Kubectl
from tests.support.manifests import widget, widget_crd


@pytest.fixture
def on_both(both, server, reference, tmp_path_factory):
    """Runs kubectl on each server, compares the object, and gives apiplane's outcome."""
    clients = [
        Kubectl(each.kubeconfig, tmp_path_factory.mktemp("kubectl"), both.namespace)
        for each in (server, reference)
    ]

    def run(manifest, command, *arguments, **options):
        ours, theirs = (
            client.run(command, "--filename=-", *arguments, stdin=manifest, **options)
            for client in clients
        )
        assert ours.returncode == theirs.returncode, (ours.stderr, theirs.stderr)
        assert bool(ours.stderr) == bool(theirs.stderr), (ours.stderr, theirs.stderr)
        if command != "diff":
            assert ours.stdout == theirs.stdout
        both.get(manifest)
        return ours

    return run


def built_in(both):
    def manifest(*names):
        return deployment(env=[{"name": name, "value": "old"} for name in names])

    return manifest


def custom(both):
    def manifest(*names):
        return widget(both.group, "w", map=dict.fromkeys(names, "old"), words=list(names))

    both.install_crd(widget_crd(both.group, WIDGET_SCHEMA, subresources=WIDGET_SUBRESOURCES))
    return manifest


@pytest.mark.parametrize("kind", [built_in, custom])
def test_an_objects_life_under_kubectl(both, on_both, kind):
    manifest = kind(both)
    assert "created" in on_both(manifest("A", "B"), "apply").stdout
    assert "unchanged" in on_both(manifest("A", "B"), "apply").stdout
    assert on_both(manifest("C", "B"), "diff").returncode == 1
    assert "configured" in on_both(manifest("C", "B"), "apply").stdout
    assert "serverside-applied" in on_both(manifest("B", "D"), "apply", "--server-side").stdout
    assert on_both(manifest("B", "D"), "diff", "--server-side").returncode == 0
    editor = {"KUBE_EDITOR": "sed -i.bak s/old$/new/"}
    assert "edited" in on_both(manifest(), "edit", env=editor).stdout
    assert "conflict" in on_both(manifest("B"), "apply", "--server-side").stderr
    assert on_both(manifest("B"), "apply", "--server-side", "--force-conflicts").returncode == 0
    patch = json.dumps({"spec": {"replicas": 2}})
    assert "patched" in on_both(manifest(), "patch", "--type=merge", "--patch", patch).stdout
    assert "scaled" in on_both(manifest(), "scale", "--current-replicas=2", "--replicas=3").stdout
    assert "configured" in on_both(manifest("E"), "apply").stdout
    assert "replaced" in on_both(manifest("F"), "replace").stdout
