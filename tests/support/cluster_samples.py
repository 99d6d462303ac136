"""Valid manifests of the built-in kinds that are not workloads, by `Kind/name`."""

import contextlib
from pathlib import Path

import yaml

from apiplane.api.objects import decode, encode
from tests.support.waiting import eventually

_FOLDER = Path(__file__).parents[1] / "differential" / "cluster"
SAMPLES = {
    f"{manifest['kind']}/{manifest['metadata']['name']}": manifest
    for path in sorted(_FOLDER.glob("*.yaml"))
    for manifest in yaml.load_all(path.read_text(), yaml.CSafeLoader)
}


def sample(both, title):
    manifest = decode(encode(SAMPLES[title]).replace(b"NAMESPACE", both.namespace.encode()))
    if manifest["kind"] == "Namespace":
        manifest["metadata"]["name"] = f"{both.namespace}-other"
    return manifest


def share_policy_status(both, manifest):
    """apiplane writes this status itself. For kube-apiserver, a controller manager would."""
    if manifest["kind"] != "ValidatingAdmissionPolicy":
        return
    patch = {"status": eventually(lambda: both.ours.get(manifest).ok()["status"])}
    options = {"subresource": "status", "fieldManager": "kube-controller-manager"}
    both.theirs.patch(manifest, patch, **options).ok()


@contextlib.contextmanager
def stored(both, manifest):
    try:
        created = both.create(manifest).ok()
        share_policy_status(both, manifest)
        yield created
    finally:
        both.ours.delete(manifest)
        both.theirs.delete(manifest)
