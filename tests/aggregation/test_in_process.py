"""The main server's own calls to an extension, as its controllers make them."""

import asyncio
import contextlib
import json
import select
import ssl

import pytest

from aggregator.link import Link
from apiplane.api.errors import Expired, NotFound, TooManyRequests
from apiplane.api.request import Request, User
from apiplane.api.tasks import background
from apiplane.client import ApiResource, Collection
from apiplane.transport.http.connections import Limits
from apiplane.transport.http.server import HttpServer, listen
from apiserver.extensions.locations import locate
from apiserver.local import local_client
from tests.aggregation.backends import HttpBackend
from tests.support.api import Api
from tests.support.extensions import APISERVICES
from tests.support.waiting import eventually_async


@contextlib.asynccontextmanager
async def route_to(server, group):
    async def examine(backend, speaks_for_all):
        await backend.discover(group, "v1")

    async def report(availability):
        return True

    route = Link(group, server.credentials.proxy_client, examine, report)
    route.point_at(locate(None, server.api.get(f"{APISERVICES}/v1.{group}").ok()))
    async with background(route.run()):
        yield route


async def test_every_verb(server, extension, namespace):
    resource = ApiResource(extension.api_version, "Parrot", "parrots", namespaced=True)
    async with route_to(server, extension.group) as route:
        parrots = Collection(local_client(route), resource, namespace)
        polly = await parrots.create(extension.manifest("polly"))
        items, version = await parrots.list(fields="metadata.name=polly")
        assert items == [polly]
        async with parrots.watch(version) as events:
            changed = await parrots.patch("polly", {"spec": {"phrase": "new"}})
            assert await anext(events) == ("MODIFIED", changed)
            await parrots.delete("polly")
            assert (await anext(events)).type == "DELETED"
        with pytest.raises(NotFound):
            await parrots.get("polly")
        with pytest.raises(Expired):
            async with parrots.watch("1") as events:
                await anext(events)


async def test_an_identity_arrives_whole(server, extension, api):
    api.create(extension.manifest("polly", phrase="whoami")).ok()
    user = User("zoë, the keeper", ("a,b", "c"), "7", {"example.com/Scopes": ["x", "y"]})
    request = Request("get", extension.group, "v1", "parrots", api.namespace, "polly", "log")
    request.user = user
    async with route_to(server, extension.group) as route:
        reply = await route.serve(request)
        body = getattr(reply, "body", None) or b"".join([part async for part in reply.chunks])
    assert json.loads(body) == [user.name, list(user.groups), user.uid, user.extra]


async def test_requests_do_not_pile_up_behind_a_slow_extension(server, monkeypatch):
    monkeypatch.setattr("aggregator.link.MAX_IN_FLIGHT", 2)
    with HttpBackend(server) as backend:
        backend.register()
        backend.behave = lambda handler: handler.rfile.read()
        request = Request("get", backend.group, "v1", "widgets", name="one")
        async with (
            route_to(server, backend.group) as route,
            background(route.serve(request), route.serve(request)),
        ):
            await eventually_async(lambda: len(backend.seen) == 2)
            with pytest.raises(TooManyRequests):
                await route.serve(request)


async def test_streams_outlive_the_request_timeout(server, extension, api):
    async def handle(http, request):
        if request.name == "slow":
            await asyncio.Future()
        request.user = User("admin")
        return await route.respond(http, request)

    def call(port):
        front = Api(f"https://127.0.0.1:{port}", server.api.tls)
        with (
            front.watch(api.collection(polly)) as events,
            front.stream(api.path(polly, "log"), follow="true") as log,
        ):
            assert (next(events)["type"], log.readline()) == ("ADDED", b"hi\n")
            assert front.get(f"{api.collection(polly)}/slow").status == 504
            api.delete(polly).ok()
            assert next(events)["type"] == "DELETED"
            assert not select.select([log], [], [], 0)[0], "the log has ended"

    polly = api.create(extension.manifest("polly")).ok()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(server.credentials.serving.cert_path, server.credentials.serving.key_path)
    with listen("127.0.0.1", 0) as listener:
        async with (
            route_to(server, extension.group) as route,
            HttpServer(handle, limits=Limits(request=0.1)).serving(listener, tls),
        ):
            await asyncio.to_thread(call, listener.getsockname()[1])


async def test_gets_made_together_each_get_their_own_answer(server, extension, api):
    for name in "abc":
        api.create(extension.manifest(name, notes={"padding": "x" * 300_000})).ok()
    resource = ApiResource(extension.api_version, "Parrot", "parrots", namespaced=True)
    async with route_to(server, extension.group) as route:
        await route.require_up()
        parrots = Collection(local_client(route), resource, api.namespace)
        gets = [asyncio.ensure_future(parrots.get(name)) for name in "axabcba"]
        await asyncio.sleep(0)
        gets[0].cancel()
        _, missing, *found = await asyncio.gather(*gets, return_exceptions=True)
    assert isinstance(missing, NotFound)
    assert "".join(each["metadata"]["name"] for each in found) == "abcba"
