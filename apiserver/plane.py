"""The resources that the main server keeps in etcd: built-in kinds and custom ones."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from apiplane.api.errors import BadRequest, NotFound
from apiplane.api.replies import Reply
from apiplane.api.request import Request
from apiplane.api.tasks import background
from apiplane.client.session import Connection
from apiplane.rest.catalog import Catalog
from apiplane.rest.published import Published
from apiplane.rest.service import RestService
from apiplane.rest.writes import Uninitialized
from apiplane.storage.etcd import EtcdStore
from apiserver.admission.dynamic.chain import Chain
from apiserver.admission.initialization import conclude
from apiserver.admission.order import admission_order
from apiserver.admission.quota.ledger import Ledger
from apiserver.auth.access_reviews import with_access_reviews
from apiserver.auth.authorization import Authorizer
from apiserver.auth.gate import Gate
from apiserver.auth.identity_reviews import with_identity_reviews
from apiserver.auth.rbac.aggregated import AggregatedRoles
from apiserver.auth.rbac.bootstrap import restore_defaults
from apiserver.auth.settings import AuthenticationSettings
from apiserver.auth.token_requests import with_token_requests
from apiserver.auth.tokens.account_keys import AccountKeys
from apiserver.auth.tokens.accounts import AccountTokens
from apiserver.auth.tokens.verifier import TokenVerifier
from apiserver.bootstrap import create_first_objects
from apiserver.crds.naming import Naming
from apiserver.crds.registry import Registry
from apiserver.extensions.aggregation import Aggregation, with_extension_kinds
from apiserver.host.credentials import Credentials
from apiserver.kinds.catalog import builtin_catalog
from apiserver.kinds.network.allocation import ServiceRanges
from apiserver.local import DEFINITIONS, local_client, storage_of
from apiserver.migrate.pointers import point_to_migrate
from apiserver.webhooks.caller import WebhookCaller
from apiserver.webhooks.services import ServiceResolver


class Plane:
    def __init__(
        self,
        store: EtcdStore,
        credentials: Credentials,
        ranges: ServiceRanges,
        authentication: AuthenticationSettings,
    ) -> None:
        self.store = store
        self._ranges = ranges
        self.authorizer = Authorizer(store)
        keys = AccountKeys(authentication.accounts, credentials.account_key_path)
        accounts = AccountTokens(authentication.accounts, keys, store, self.authorizer)
        self.tokens = TokenVerifier(authentication, accounts)
        services = ServiceResolver(
            store.storage("", "services"), store.storage("discovery.k8s.io", "endpointslices")
        )
        self.webhooks = WebhookCaller(services)
        self.chain = Chain(store, lambda: self.rest.catalog, self.webhooks, self.authorizer)
        self.ledger = Ledger(store, lambda: self.rest.catalog)
        admissions = admission_order(
            store,
            self.authorizer,
            self.chain,
            self.ledger,
            client=lambda: self.client,
            versions_of=lambda resource: self.registry.versions_of(resource),
        )
        self.rest: RestService = RestService(self._first_catalog(credentials), admissions)
        self.client: Connection = local_client(self.rest)
        self.registry: Registry = Registry(store, self.rest, self.webhooks)
        self._naming = Naming(storage_of(store, DEFINITIONS), self.client)
        self.aggregation: Aggregation = Aggregation(
            store, self.rest, credentials, services, self.chain
        )
        self.gate = Gate(self.authorizer, self.aggregation)
        self.aggregated_roles = AggregatedRoles(store, self.rest, self.authorizer.grants.roles)

    def _first_catalog(self, credentials: Credentials) -> Catalog:
        store = self.store
        catalog = builtin_catalog(store.storage, self._ranges)
        catalog = with_identity_reviews(catalog, self.tokens, self.authorizer)
        catalog = with_token_requests(catalog, self.tokens, store.storage)
        catalog = with_access_reviews(catalog, self.authorizer)
        return with_extension_kinds(catalog, store, credentials, lambda: self.aggregation.admission)

    def published(self) -> Sequence[Published]:
        """Every group version, those of extensions included."""
        return self.aggregation.published()

    @asynccontextmanager
    async def running(self, port: int) -> AsyncIterator[None]:
        try:
            async with background(
                self._naming.run(), self.gate.end_revoked_streams(), self.tokens.run()
            ):
                await self._furnish(port)
                async with self.aggregation.running(), background(self._refurnish(port)):
                    yield
        finally:
            await self.webhooks.close()

    async def _furnish(self, port: int) -> None:
        await create_first_objects(self.store, self.client, self._ranges, port)
        await restore_defaults(self.store, self.client)
        await self.aggregated_roles.write_all()
        await self.aggregation.publish_trust()

    async def _refurnish(self, port: int) -> None:
        """An etcd that was wiped under a running server has lost what a start creates."""
        while True:
            await self.store.wait_for_reload()
            await self._furnish(port)

    async def serve(self, request: Request) -> Reply:
        if extension := await self.aggregation.route(request):
            return await extension.serve(request)
        try:
            reply = await self.rest.serve(request)
        except (BadRequest, NotFound) as refusal:
            point_to_migrate(request, refusal)
            raise
        if type(reply) is Uninitialized:
            reply = await conclude(self.rest, request, reply)
        if request.resource == DEFINITIONS.plural and request.verb in ("create", "update", "patch"):
            # So that whoever defines a kind can use it at once.
            await self._naming.settled()
        return reply
