"""Escalation prevention among other admission plugins."""

import pytest

from apiplane.api.errors import Forbidden
from apiplane.api.request import User
from apiplane.client import Collection
from apiplane.client.inprocess import InProcessClient
from apiplane.rest.behavior import Admission
from apiplane.rest.service import RestService
from apiplane.storage.etcd import EtcdConfig, EtcdStore
from apiserver.auth.authorization import Authorizer
from apiserver.auth.rbac.bootstrap import rbac_resource
from apiserver.auth.rbac.escalation import Escalation
from apiserver.kinds.catalog import builtin_catalog
from apiserver.kinds.network.allocation import ServiceRanges
from tests.support.rbac import role, rule


class Widening(Admission):
    async def mutate(self, write):
        if write.obj["metadata"]["name"] == "widened":
            write.obj["rules"] = [rule("get", "secrets")]


async def test_rules_that_a_later_plugin_adds_count_too(etcd, etcd_prefix):
    async with EtcdStore.connect(EtcdConfig([etcd.url], etcd_prefix)) as store:
        catalog = builtin_catalog(store.storage, ServiceRanges.parse("10.0.0.0/24", "1-2"))
        service = RestService(catalog, [Escalation(Authorizer(store)), Widening()])
        client = InProcessClient(service, User("alice"), "test")
        roles = Collection(client, rbac_resource("Role"), "home")
        await roles.create(role("empty"))
        with pytest.raises(Forbidden, match='get on resource "secrets"'):
            await roles.create(role("widened"))
