"""One user's flood is refused, and nobody else's requests are."""

import contextlib
import http.client
import socket
from contextvars import Context
from types import SimpleNamespace

import pytest

from apiplane.api.encoding import MAX_BODY_BYTES
from apiplane.api.errors import TooManyRequests
from apiplane.api.request import MASTERS, Request, User
from apiserver.flow import FlowControl, FlowLimits
from tests.support.manifests import config_map
from tests.support.servers import USER_TOKEN, Server
from tests.support.waiting import DEADLINE, eventually

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def seats(flow, name, verb, groups=(), length=0):
    """Takes all that the user can get."""
    http = SimpleNamespace(body_exists=length != 0, content_length=length)
    taken = []
    with contextlib.suppress(TooManyRequests):
        while len(taken) < 100_000:
            taken.append(Context().run(flow.admit, http, Request(verb, user=User(name, groups))))
    return taken


@pytest.mark.parametrize("verb", ["list", "watch", "update"])
def test_each_user_leaves_as_much_as_they_take(verb):
    flow = FlowControl(FlowLimits(reads=16, writes=16, streams=16))
    first, *others = (seats(flow, name, verb) for name in "abcdef")
    assert [len(first), *map(len, others)] == [8, 4, 2, 1, 1, 0]
    assert len(seats(flow, "admin", verb, (MASTERS,))) == 1
    for seat in first:
        with seat:
            pass
    assert len(seats(flow, "f", verb)) == 4


def test_a_namespaces_accounts_have_one_share():
    flow = FlowControl(FlowLimits(reads=16))
    names = (f"system:serviceaccount:{name}" for name in ("a:one", "a:two", "b:one"))
    assert [len(seats(flow, name, "get")) for name in names] == [8, 0, 4]


def test_waiting_creates_leave_room_for_what_they_wait_on():
    flow = FlowControl(FlowLimits(reads=16, writes=16))
    assert [len(seats(flow, "a", verb)) for verb in ("create", "patch", "get")] == [8, 4, 8]


@pytest.mark.parametrize("length", [MAX_BODY_BYTES, None], ids=["stated", "chunked"])
def test_bodies_are_bounded_in_bytes(length):
    flow = FlowControl(FlowLimits(body_bytes=10 * MAX_BODY_BYTES))
    assert len(seats(flow, "a", "update", length=length)) == flow.writes.used == 5


def test_the_defaults_take_a_load_test():
    flow = FlowControl(FlowLimits())
    assert len(seats(flow, "admin", "create", length=100_000)) == 1000


def test_a_flood_gets_429_while_others_are_served(watched, admin):
    alice = admin.with_token(USER_TOKEN)
    headers = {"Authorization": f"Bearer {USER_TOKEN}", "Content-Length": "9"}
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stalled = http.client.HTTPSConnection("127.0.0.1", watched.port, context=admin.tls)
            stack.callback(stalled.close)
            stalled.request("POST", REVIEWS, headers=headers)
        refusal = eventually(lambda: (reply := alice.post(REVIEWS, {})).status == 429 and reply)
        assert (refusal.headers["Retry-After"], refusal.json["reason"]) == ("1", "TooManyRequests")
        assert alice.get("/readyz").status == alice.get("/api").status == 200
        assert admin.create(config_map("a")).status == 201
    eventually(lambda: alice.post(REVIEWS, {}).status == 201)


def test_a_server_short_of_descriptors_keeps_serving(tmp_path):
    server = Server(tmp_path)
    server.command[:0] = ["sh", "-c", 'ulimit -Sn 100; ulimit -Hn 200; exec "$@"', "sh"]
    with contextlib.ExitStack() as stack:
        stack.callback(server.kill)
        api = server.start().api
        statuses = [
            stack.enter_context(api.stream("/api/v1/pods", watch="true")).status for _ in range(80)
        ]
        # Half of nine tenths of what the hard limit leaves.
        assert (statuses.count(200), statuses.count(429)) == (68, 12)
        for _ in range(400):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), DEADLINE))
        api.close()
        assert api.create(config_map("a")).status == 201
    assert "Traceback" not in server.output
