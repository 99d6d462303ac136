"""Webhooks and policies, applied to a request in Kubernetes' order."""

from collections.abc import Callable

from apiplane.rest.catalog import Catalog
from apiplane.storage.etcd import EtcdStore
from apiserver.admission.dynamic.configuration import Configuration
from apiserver.admission.dynamic.matching import Endpoint
from apiserver.admission.dynamic.parameters import Parameters
from apiserver.admission.dynamic.policies import Policies
from apiserver.admission.dynamic.request import AdmissionRequest
from apiserver.admission.dynamic.webhooks import Replay, Webhooks
from apiserver.auth.authorization import Authorizer
from apiserver.local import NAMESPACES, storage_of
from apiserver.webhooks.caller import WebhookCaller


class Chain:
    """Either method refuses by raising ApiError.

    Ask `configuration.candidates` first, and build no request where it finds none.
    """

    def __init__(
        self,
        store: EtcdStore,
        catalog: Callable[[], Catalog],
        caller: WebhookCaller,
        authorizer: Authorizer,
    ) -> None:
        self.configuration = Configuration(store)
        namespaces = storage_of(store, NAMESPACES)
        self._webhooks = Webhooks(caller, namespaces, authorizer)
        self._policies = Policies(Parameters(catalog), namespaces, authorizer)

    async def mutate(self, request: AdmissionRequest, replay: Replay | None = None) -> None:
        """May replace `request.obj`. The caller holds the result to its name and namespace."""
        if found := self.configuration.candidates(*Endpoint.of(request)):
            await self._webhooks.mutate(found.mutating, request, replay)

    async def validate(self, request: AdmissionRequest) -> None:
        if found := self.configuration.candidates(*Endpoint.of(request)):
            await self._policies.validate(found.policies, request)
            await self._webhooks.validate(found.validating, request)
