"""How the server's own code calls the API: with the ordinary client, and no network."""

from apiplane.api.objects import split_api_version
from apiplane.api.replies import Service
from apiplane.api.request import AUTHENTICATED, MASTERS, User
from apiplane.client import ApiResource
from apiplane.client.inprocess import InProcessClient
from apiplane.storage.etcd import EtcdStorage, EtcdStore

SERVER = User("system:apiserver", (MASTERS, AUTHENTICATED))
MANAGER = "kube-apiserver"
"""The name under which tools expect the server's own writes in managedFields."""
INTERNAL_GROUP = "internal.apiplane.dev"
"""Of the stores in which the server keeps records for itself. None of them is served."""

NAMESPACES = ApiResource("v1", "Namespace", "namespaces", namespaced=False)
EVENTS = ApiResource("v1", "Event", "events", namespaced=True)
DEFINITIONS = ApiResource(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    namespaced=False,
)


def local_client(service: Service, manager: str = MANAGER) -> InProcessClient:
    return InProcessClient(service, SERVER, manager)


def storage_of(store: EtcdStore, resource: ApiResource) -> EtcdStorage:
    return store.storage(split_api_version(resource.api_version)[0], resource.plural)
