"""The pytest plugin. Until a test asks for one of its fixtures, it imports and starts nothing."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from apiplane.testing.cluster import Cluster

pytest.register_assert_rewrite("apiplane.testing.storage")


@pytest.fixture(scope="session")
def apiplane_flags() -> Sequence[str]:
    """Flags for `apiplane serve`. Override it in conftest.py."""
    return ()


@pytest.fixture(scope="session")
def apiplane_server(apiplane_flags: Sequence[str]) -> Iterator["Cluster"]:
    """A control plane for the whole run, or under xdist for each worker."""
    from apiplane.testing.launch import control_plane

    with control_plane(*apiplane_flags) as cluster:
        yield cluster


@pytest.fixture
def apiplane_cluster(
    apiplane_server: "Cluster", monkeypatch: pytest.MonkeyPatch
) -> Iterator["Cluster"]:
    """The control plane within a namespace of this test's own, with KUBECONFIG set to it."""
    from apiplane.testing.cluster import IN_CLUSTER_VARIABLES

    with apiplane_server.new_namespace() as cluster:
        monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
        for name in IN_CLUSTER_VARIABLES:
            monkeypatch.delenv(name, raising=False)
        yield cluster
