"""Slow, stalled and malformed clients, against a listener with small limits."""

import asyncio
import contextlib
import http.client
import json
import logging
import socket
import ssl
import threading
from concurrent.futures import Future

import pytest
import uvloop
from aiohttp import web

from apiplane.transport.http import requests
from apiplane.transport.http.connections import MAX_HEAD_BYTES, MAX_LINE_BYTES, Limits
from apiplane.transport.http.responses import start_stream
from apiplane.transport.http.server import HttpServer, listen
from apiserver.host.credentials import Credentials
from tests.support.waiting import DEADLINE, eventually

NEVER = 10 * DEADLINE
POD = "/api/v1/namespaces/a/pods/b"
WATCH = "/api/v1/pods?watch=true"


class Listener:
    """Sends back a request's body. A stream of `?endless` never stops writing."""

    def __init__(self, credentials, **limits):
        self.begun, self.ended = [], []
        self._credentials = credentials
        self._limits = Limits(**{"handshake": NEVER, "idle": NEVER, "request": NEVER} | limits)
        self._socket = listen("127.0.0.1", 0)
        self.address = self._socket.getsockname()
        self._stopping = Future()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._run()))
        self._thread.start()

    def close(self):
        self._stopping.set_result(None)
        self._thread.join()

    def connect(self):
        tls = ssl.create_default_context(cafile=self._credentials.cluster_ca.cert_path)
        raw = socket.create_connection(self.address, DEADLINE)
        return tls.wrap_socket(raw, server_hostname="127.0.0.1")

    async def _run(self):
        tls, pair = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._credentials.serving
        tls.load_cert_chain(pair.cert_path, pair.key_path)
        async with HttpServer(self._handle, limits=self._limits).serving(self._socket, tls):
            await asyncio.wrap_future(self._stopping)

    async def _handle(self, http, request):
        self.begun.append(request.path)
        try:
            if not (request.is_long_running or request.flag("endless")):
                return web.Response(body=await requests.read_body(http))
            response = await start_stream(http, web.StreamResponse())
            while request.flag("endless"):
                await response.write(bytes(1 << 18))
            return await asyncio.Future()
        finally:
            self.ended.append(request.path)


@pytest.fixture(scope="module")
def credentials(tmp_path_factory):
    return Credentials.load(tmp_path_factory.mktemp("credentials"), ["127.0.0.1"])


@pytest.fixture
def start(credentials, caplog):
    with contextlib.ExitStack() as stack:
        yield lambda **limits: stack.enter_context(
            contextlib.closing(Listener(credentials, **limits))
        )
    assert [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR] == []


def head(target="/", *headers, method="GET"):
    lines = [f"{method} {target} HTTP/1.1", "Host: here", *headers, "", ""]
    return "\r\n".join(lines).encode("latin-1")


def ask(peer, message):
    peer.sendall(message)
    response = http.client.HTTPResponse(peer)
    response.begin()
    return response


def is_closed(peer):
    with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
        return peer.recv(1) == b""
    return True


@pytest.mark.parametrize("sent", [b"", b"\x16\x03\x01"])
def test_a_handshake_that_stalls_is_dropped(start, sent):
    with socket.create_connection(start(handshake=0.05).address, DEADLINE / 2) as peer:
        peer.sendall(sent)
        assert is_closed(peer)


def test_plain_http_is_dropped_quietly(start):
    with socket.create_connection(start().address, DEADLINE) as peer:
        peer.sendall(head())
        eventually(lambda: is_closed(peer))


def test_headers_that_stall_are_dropped(start):
    with start(idle=0.5).connect() as peer:
        with contextlib.suppress(OSError):
            peer.sendall(head()[:-2])
        assert is_closed(peer)


def test_a_body_that_stalls_gets_408(start, monkeypatch):
    monkeypatch.setattr(requests, "BODY_TIMEOUT", 0.05)
    with start().connect() as peer:
        assert ask(peer, head(POD, "Content-Length: 9", method="PUT") + b"{").status == 408


@pytest.mark.parametrize("target", [f"{WATCH}&endless", "/api/v1/pods?endless"])
def test_a_reader_that_stalls_is_dropped(start, target):
    listener = start(unread=0.05)
    with listener.connect() as peer:
        peer.sendall(head(target))
        eventually(lambda: listener.ended)


def test_a_log_may_be_left_unread(start):
    listener = start(unread=0.05)
    with listener.connect() as pager, listener.connect() as watcher:
        log = ask(pager, head(f"{POD}/log?endless"))
        watcher.sendall(head(f"{WATCH}&endless"))
        eventually(lambda: listener.ended)
        assert len(log.read(32 << 20)) == 32 << 20
        assert listener.ended == ["/api/v1/pods"]


@pytest.mark.parametrize(
    "opening",
    [head()[:-2], head(POD, "Transfer-Encoding: chunked", method="PUT") + b"0\r\n"],
    ids=["headers", "trailers"],
)
def test_headers_are_bounded_in_sum(start, opening):
    line = b"Filler: " + b"x" * (MAX_LINE_BYTES // 2) + b"\r\n"
    with start().connect() as peer:
        with contextlib.suppress(OSError):
            peer.sendall(opening + line * (4 * MAX_HEAD_BYTES // len(line)))
        assert is_closed(peer)


def test_many_groups_and_large_bodies_pass_on_one_connection(start):
    body = bytes(requests.MAX_BODY_BYTES)
    groups = [f"X-Remote-Group: group-{n}" for n in range(1000)]
    with start().connect() as peer:
        for _ in range(3):
            message = head(POD, *groups, f"Content-Length: {len(body)}", method="PUT") + body
            assert ask(peer, message).read() == body


@pytest.mark.parametrize(
    "message",
    [
        b"\x00\x01\x02\r\n\r\n",
        head("/", "Authorization: Bearer hunter2\x00"),
        head("/", "Authorization: Bearer hunter2" + "x" * MAX_LINE_BYTES),
        head("/", "Content-Length: -1"),
        head("/", "Content-Length: 1", "Transfer-Encoding: chunked"),
        head("/a/../b"),
        head("/%00"),
        head("/?limit=many"),
    ],
    ids=lambda message: message[:40],
)
def test_a_malformed_request_gets_a_status_that_quotes_no_header(start, message):
    with start().connect() as peer:
        body = ask(peer, message).read()
    assert json.loads(body)["code"] == 400
    assert b"hunter2" not in body


def test_an_idle_connection_makes_room_and_a_busy_one_never_does(start):
    listener = start(connections=2)
    with listener.connect() as first, listener.connect() as idle:
        assert ask(first, head(WATCH)).status == 200
        with listener.connect() as second:
            assert ask(second, head(WATCH)).status == 200
            assert is_closed(idle)
            with pytest.raises((ConnectionError, ssl.SSLError)):
                listener.connect()
            assert listener.ended == []
        eventually(lambda: ask(listener.connect(), head()).status == 200)


def test_connections_that_say_nothing_shut_nobody_out(start):
    listener = start(connections=4)
    with contextlib.ExitStack() as stack:
        silent = [
            stack.enter_context(socket.create_connection(listener.address, DEADLINE))
            for _ in range(40)
        ]
        assert ask(stack.enter_context(listener.connect()), head()).status == 200
        assert all(map(is_closed, silent[:37]))
