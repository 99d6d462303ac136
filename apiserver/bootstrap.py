"""The objects that clients expect every Kubernetes API server to have."""

import logging
from collections.abc import Iterator

from apiplane.api.errors import AlreadyExists, ApiError
from apiplane.api.objects import Json
from apiplane.api.tasks import each_of
from apiplane.client import ApiResource, Collection
from apiplane.client.session import Connection
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.admission.namespaces import PERMANENT
from apiserver.kinds.network.allocation import ServiceRanges
from apiserver.local import NAMESPACES, storage_of

log = logging.getLogger(__name__)

_SERVICES = ApiResource("v1", "Service", "services", namespaced=True)
_RANGES = ApiResource("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs", namespaced=False)
_PRIORITIES = ApiResource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)
_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}

Wanted = tuple[ApiResource, Json]


def _cluster_objects(ranges: ServiceRanges) -> Iterator[Wanted]:
    for name in (*PERMANENT, "kube-node-lease"):
        yield NAMESPACES, {"metadata": {"name": name}}
    for name, value in _SYSTEM_PRIORITIES.items():
        yield _PRIORITIES, {"metadata": {"name": name}, "value": value}
    cidrs = list(map(str, ranges.networks))
    yield _RANGES, {"metadata": {"name": "kubernetes"}, "spec": {"cidrs": cidrs}}


def _own_service(ranges: ServiceRanges, port: int) -> Wanted:
    labels = {"component": "apiserver", "provider": "kubernetes"}
    spec = {
        "clusterIP": str(ranges.networks[0][1]),
        "ipFamilyPolicy": "SingleStack",
        "ports": [{"name": "https", "port": 443, "targetPort": port}],
    }
    meta = {"namespace": "default", "name": "kubernetes", "labels": labels}
    return _SERVICES, {"metadata": meta, "spec": spec}


async def create_first_objects(
    store: EtcdStore, client: Connection, ranges: ServiceRanges, port: int
) -> None:
    """Those that are missing. A refusal does not stop the start: its cure may need the server."""

    async def create(wanted: Wanted) -> None:
        resource, obj = wanted
        key = Key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        try:
            if storage_of(store, resource).peek(key) is None:
                await Collection(client, resource, key.namespace).create(obj)
        except AlreadyExists:
            pass
        except ApiError as error:
            log.warning("could not create the %s %s: %s", resource.kind, key, error)

    await each_of(create, _cluster_objects(ranges))
    await create(_own_service(ranges, port))
