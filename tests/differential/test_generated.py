"""Generated objects of every stored kind, created as a dry run on both servers."""

import pytest

from apiplane.api.objects import join_api_version
from tests.schema.populated import STORED, populated
from tests.support.comparison import difference


@pytest.mark.parametrize("fields", ["none", "zero", "all"])
def test_every_kind_is_stored_alike_or_refused_alike(both, fields):
    for resource in STORED:
        api_version = join_api_version(resource.group, resource.version)
        obj = {"apiVersion": api_version, "kind": resource.kind}
        if fields != "none":
            obj = populated(api_version, resource.kind, zeros=fields == "zero")
        obj["metadata"] = {"name": "generated"}
        ours, theirs = (api.create(obj, dryRun="All") for api in (both.ours, both.theirs))
        if resource.kind == "Pod" and fields != "none":
            # Their RuntimeClass does not exist. Where its name is empty, kube-apiserver says 500.
            assert (ours.status, theirs.status >= 400) == (403, True)
        elif theirs.status == 201:
            assert not (diff := difference(ours, theirs)), diff
        else:
            assert ours.status == theirs.status, (resource.kind, ours.body)


def test_an_empty_list_is_owned_and_then_stored_as_null(both):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": []}
    role["metadata"] = {"name": "empty"}
    assert both.create(role).json["rules"] is None
    assert both.apply(role, force=True).version == both.apply(role, force=True).version
