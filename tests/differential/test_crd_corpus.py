"""Other projects' CRDs, with their valid and invalid manifests."""

import json

import pytest

from apiplane.api.yaml import read_documents

PROJECTS = (
    "cert-manager",
    "external-snapshotter",
    "flux-source-controller",
    "gateway-api",
    "prometheus-operator",
)
TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}


def documents(*files):
    return [each for file in files for each in read_documents(file.read_bytes(), []) if each]


def install(both, project):
    """Returns the apiVersions and kinds that are then served."""
    served = set()
    for crd in documents(*sorted(project.glob("crds/*.yaml"))):
        if crd["kind"] == "CustomResourceDefinition":
            both.install_crd(crd)
            group, kind = crd["spec"]["group"], crd["spec"]["names"]["kind"]
            versions = [each["name"] for each in crd["spec"]["versions"] if each["served"]]
            served |= {(f"{group}/{version}", kind) for version in versions}
    return served


def localized(manifest):
    manifest["metadata"].pop("namespace", None)
    return manifest


@pytest.mark.parametrize("name", PROJECTS)
def test_manifests(both, corpus, name):
    project = corpus / name
    served = install(both, project)
    accepted = 0
    for manifest in documents(*sorted(project.glob("*valid/*"))):
        if (manifest["apiVersion"], manifest["kind"]) not in served:
            continue
        both.apply(localized(manifest), dryRun="All")
        if both.create(manifest).status == 201:
            accepted += 1
            both.get(manifest, headers=TABLE)
            both.delete(manifest).ok()
    assert accepted
    if (expected := project / "expected.json").exists():
        for transition in json.loads(expected.read_text())["transitions"]:
            check_transition(both, project, **transition)


def check_transition(both, project, pre, post, error):
    before, after = map(localized, documents(project / pre, project / post))
    both.apply(before).ok()
    assert both.apply(after).status == (422 if error else 200), post
    both.delete(before).ok()
