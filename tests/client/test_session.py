"""Answers that a healthy API server does not give, from a stand-in."""

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from apiplane.api.errors import ApiError, Forbidden, TooManyRequests
from apiplane.client import Client, Kubeconfig, NoAnswer, Unreachable
from apiplane.client.kubeconfig import Cluster, User
from tests.support.processes import free_port


@pytest.fixture
def seen():
    return []


@pytest.fixture
async def client(seen):
    async def answer(request):
        seen.append(request.path)
        match request.path:
            case "/drop":
                request.transport.abort()
            case "/busy":
                return web.Response(status=429, text="later\n", headers={"Retry-After": "3"})
            case "/moved":
                return web.Response(status=302, headers={"Location": "/fine"})
            case "/forbidden":
                return web.json_response(Forbidden("not for you").to_status(), status=403)
            case "/socket":
                socket = web.WebSocketResponse(protocols=["echo"])
                await socket.prepare(request)
                await socket.send_json(request.query.getall("command"))
                await socket.close()
                return socket
        return web.json_response({})

    async with (
        RawTestServer(answer) as server,
        Client(Kubeconfig(Cluster(f"http://127.0.0.1:{server.port}"), User())) as client,
    ):
        yield client


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
async def test_a_write_without_an_answer_is_not_sent_again(client, seen, method):
    await client.request("GET", "/fine")
    with pytest.raises(NoAnswer):
        await client.request(method, "/drop", {})
    assert seen == ["/fine", "/drop"]


async def test_plain_text_refusals_become_errors(client):
    with pytest.raises(TooManyRequests, match="429: later") as refusal:
        await client.request("GET", "/busy")
    assert refusal.value.retry_after == 3


async def test_redirects_are_not_followed(client, seen):
    with pytest.raises(ApiError, match="302"):
        await client.request("GET", "/moved")
    assert seen == ["/moved"]


async def test_a_websocket_opens_or_says_why_not(client):
    async with client.websocket("/socket", {"command": ["a b", "&"]}, ["echo"]) as socket:
        assert (socket.protocol, await socket.receive_json()) == ("echo", ["a b", "&"])
    with pytest.raises(Forbidden, match="not for you"):
        async with client.websocket("/forbidden"):
            pass


async def test_a_closed_port_is_unreachable():
    config = Kubeconfig(Cluster(f"https://127.0.0.1:{free_port()}"), User())
    async with Client(config) as client:
        with pytest.raises(Unreachable, match="cannot connect to https://127"):
            await client.request("PUT", "/", {})
