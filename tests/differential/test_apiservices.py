"""The APIService kind. Nothing is registered: each create is a dry run."""

import pytest

from tests.support.waiting import eventually

PATH = "/apis/apiregistration.k8s.io/v1/apiservices"
GOOD = {"group": "a.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
SERVICE = {"namespace": "a", "name": "b"}
NAME = "v1.a.example.com"


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        (NAME, GOOD),
        (NAME, GOOD | {"service": SERVICE}),
        (NAME, GOOD | {"service": {}}),
        (NAME, GOOD | {"caBundle": "eA==", "insecureSkipTLSVerify": True}),
        (
            NAME,
            GOOD
            | {"service": SERVICE | {"port": 0}, "caBundle": "eA==", "insecureSkipTLSVerify": True},
        ),
        ("other", GOOD),
        ("x", {}),
        (
            "1.A_",
            {"group": "A_", "version": "1", "groupPriorityMinimum": 20001, "versionPriority": 1001},
        ),
    ],
)
def test_creating(both, name, spec):
    kind = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    both.post(PATH, kind | {"metadata": {"name": name}, "spec": spec}, dryRun="All")


@pytest.mark.parametrize("name", ["v1.", "v1.apps", "v2.autoscaling"])
def test_those_of_built_in_groups(both, name):
    eventually(
        lambda: both.ours.get(f"{PATH}/{name}").ok() and both.theirs.get(f"{PATH}/{name}").ok()
    )
    both.get(f"{PATH}/{name}").ok()
