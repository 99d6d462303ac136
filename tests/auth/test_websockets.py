"""A token that is offered as a subprotocol."""

import base64

import aiohttp
import pytest

from tests.support.servers import ADMIN_TOKEN

SECRET = base64.urlsafe_b64encode(ADMIN_TOKEN.encode()).decode().rstrip("=")
OFFER = f"base64url.bearer.authorization.k8s.io.{SECRET}"


async def test_it_opens_an_exec_and_is_never_repeated(server, api, extension):
    parrot = extension.manifest("polly")
    api.create(parrot).ok()
    url = f"{server.url}{api.path(parrot, 'exec')}?command=wait&stdout=1"
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=api.tls)) as session:
        async with session.ws_connect(url, protocols=[OFFER, "v5.channel.k8s.io"]) as socket:
            assert socket.protocol == "v5.channel.k8s.io"
            assert await socket.receive_bytes() == b"\x01waiting\n"
        with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
            await session.ws_connect(url, protocols=[OFFER, "unknown"])
    assert refusal.value.status == 400
    assert SECRET not in f"{refusal.value.headers}{server.output}{extension.output}"
