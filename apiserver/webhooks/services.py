"""Finds where a Service leads. Nothing here routes cluster IPs, so it goes by endpoints."""

from collections.abc import Callable

from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change, Scope
from apiplane.storage.record import Key

_SERVICE_LABEL = "kubernetes.io/service-name"


class Unresolved(Exception):
    """A Service is missing, or leads nowhere."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        """As an APIService's condition gives it."""


class ServiceResolver:
    def __init__(self, services: CachedStorage, slices: CachedStorage) -> None:
        self._services = services
        self._slices = slices

    def subscribe(self, subscriber: Callable[[Change], None]) -> None:
        """Report each change that may move a Service."""
        self._services.subscribe(subscriber)
        self._slices.subscribe(subscriber)

    def addresses(self, namespace: str, name: str, port: int) -> list[tuple[str, int]]:
        """At least one host and port."""
        key = Key(namespace, name)
        if (record := self._services.peek(key)) is None:
            raise Unresolved("ServiceNotFound", f'service "{key}" not found')
        spec = record.load()["spec"]
        if spec.get("type") == "ExternalName":
            return [(spec["externalName"].rstrip("."), port)]
        names = [entry.get("name", "") for entry in spec.get("ports", ()) if entry["port"] == port]
        if not names:
            raise Unresolved("ServicePortError", f'service "{key}" has no port {port}')
        slices = [
            record.load()
            for record in self._slices.peek_all(Scope(namespace))
            if record.labels.get(_SERVICE_LABEL) == name
        ]
        found = [
            (endpoint["addresses"][0], entry["port"])
            for each in slices
            for entry in each.get("ports") or ()
            if entry.get("name", "") == names[0] and "port" in entry
            for endpoint in each.get("endpoints") or ()
            if endpoint["conditions"].get("ready", True)
        ]
        if not found:
            reason = "MissingEndpoints" if slices else "EndpointsNotFound"
            raise Unresolved(reason, f'no EndpointSlice has a ready address for service "{key}"')
        return found
