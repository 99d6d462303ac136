"""A small asynchronous client for any Kubernetes API server.

async with Client(load_kubeconfig(path)) as client:
    maps = Collection(client, await find_resource(client, "cm"), client.namespace)
    settings = await maps.get("settings")
"""

from apiplane.client.collection import Collection, Event, Listing
from apiplane.client.discovery import ApiResource, find_kind, find_resource
from apiplane.client.kubeconfig import Kubeconfig, load_kubeconfig
from apiplane.client.session import Client, NoAnswer, Unreachable

__all__ = [
    "ApiResource",
    "Client",
    "Collection",
    "Event",
    "Kubeconfig",
    "Listing",
    "NoAnswer",
    "Unreachable",
    "find_kind",
    "find_resource",
    "load_kubeconfig",
]
