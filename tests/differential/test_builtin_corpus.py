"""Other projects' manifests of built-in kinds get the same answers from both servers."""

import yaml

from tests.support.api import TABLE
from tests.support.cluster_samples import share_policy_status


def documents(path):
    for document in yaml.load_all(path.read_text(), yaml.CSafeLoader):
        if document:
            yield from document["items"] if document["kind"] == "List" else [document]


def test_every_manifest(corpus, both):
    paths = sorted((corpus / "builtin" / "valid").iterdir())
    manifests = [(path.name, manifest) for path in paths for manifest in documents(path)]
    accepted, disagreements = 0, []
    for name, manifest in manifests:
        manifest["metadata"].pop("namespace", None)
        try:
            accepted += send(both, manifest)
        except AssertionError as error:
            disagreements.append(f"{name}: {error}")
    assert not disagreements, "\n\n".join(disagreements)
    assert accepted > len(manifests) * 0.9


def send(both, manifest):
    """Create, replace, apply, show and delete. Says whether the manifest was accepted."""
    if manifest["kind"] in ("Namespace", "ValidatingAdmissionPolicyBinding"):
        # These would outlast the test, or bear on others.
        return both.create(manifest, dryRun="All").status == 201
    try:
        if both.create(manifest).status != 201:
            return False
        share_policy_status(both, manifest)
        # Only apiplane fills in a quota's status.
        filled = ["status", "metadata.managedFields", "rows.*.cells.2", "rows.*.cells.1"]
        ignore = filled if manifest["kind"] == "ResourceQuota" else []
        both.update(manifest, ignore=ignore)
        both.apply(manifest, force=True, ignore=ignore)
        both.get(manifest, headers=TABLE, includeObject="None", ignore=ignore).ok()
        return True
    finally:
        for client in (both.ours, both.theirs):
            client.delete(manifest, propagationPolicy="Background")
