"""The proxy in front of extensions that were not written with the SDK."""

import http.client
import socket

import pytest

from apiplane import pki
from tests.aggregation.backends import (
    BACKENDS,
    GrpcBackend,
    HttpBackend,
    await_condition,
    bundle_of,
)
from tests.support.extensions import APISERVICES
from tests.support.waiting import DEADLINE

UPGRADE = "Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"


@pytest.fixture
def backend(server):
    with HttpBackend(server) as backend:
        backend.register()
        yield backend


def send_raw(server, path, headers=""):
    plain = socket.create_connection(("127.0.0.1", server.port), DEADLINE)
    connection = server.api.tls.wrap_socket(plain, server_hostname="127.0.0.1")
    connection.sendall(raw_request(server, path, headers))
    return connection


def raw_request(server, path, headers=""):
    login = f"Authorization: Bearer {server.api.token}"
    return f"GET {path} HTTP/1.1\r\nHost: server\r\n{login}\r\n{headers}\r\n".encode()


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read()


def test_the_least_extension_works_quietly(server, transport, kubectl):
    with BACKENDS[transport](server) as backend:
        logged = server.output
        backend.register()
        assert f"widgets.{backend.group}" in kubectl("api-resources", "-oname").split()
        assert f"apis/{backend.group}/v1" not in server.api.get("/openapi/v3").ok()["paths"]
        assert backend.group not in server.output.removeprefix(logged)


def test_grpc_statuses_become_kubernetes_ones(server, kubectl):
    with GrpcBackend(server) as backend:
        backend.register()
        api, widgets = server.api, f"{backend.root}/widgets"
        assert kubectl("get", f"widgets.{backend.group}").split()[2] == "one"
        expected = {"NOT_FOUND": 404, "ABORTED": 409, "UNAUTHENTICATED": 503, "DATA_LOSS": 500}
        for name, code in expected.items():
            reply = api.get(f"{widgets}/{name}")
            assert (reply.status, reply.json["message"]) == (code, "as you wish")
        assert api.get(f"{widgets}/garbled").status == 502
        assert api.post(widgets, {}).status == 405
        with api.watch(widgets) as events:
            added, error = events
        assert added["object"]["metadata"]["name"] == "one"
        assert (error["type"], error["object"]["code"]) == ("ERROR", 410)


def test_a_certificate_must_chain_to_the_bundle_and_name_the_host(server, transport):
    stranger = pki.Authority.create("stranger", pki.new_key())
    for host, spec in [
        ("127.0.0.1", {"caBundle": bundle_of(stranger)}),
        ("127.0.0.1", {"caBundle": "bm90IFBFTQ=="}),
        ("127.0.0.1", {"insecureSkipTLSVerify": False}),
        ("elsewhere.example.com", {}),
    ]:
        with BACKENDS[transport](server, host) as backend:
            assert backend.register(expect="False", **spec)["reason"] == "FailedDiscoveryCheck"
            assert server.api.get(f"{backend.root}/widgets/one").status == 503


def test_verification_is_skipped_only_when_asked(server):
    with HttpBackend(server, "elsewhere.example.com") as backend:
        backend.register(insecureSkipTLSVerify=True)
        server.api.get(f"{backend.root}/widgets").ok()


def test_no_credential_or_claim_of_the_caller_is_passed_on(server, backend):
    headers = {
        "X-Remote-User": "mallory",
        "x_remote_group": "forged",
        "X-Remote-Extra-Scopes": "all",
        "Proxy-Authorization": "Basic c2VjcmV0",
        "Sec-WebSocket-Protocol": "base64url.bearer.authorization.k8s.io.c2VjcmV0, v5",
        "Connection": "X-Hop",
        "X-Hop": "1",
        "X-Trace": "kept",
    }
    for _ in range(2):
        server.api.get(f"{backend.root}/widgets/a%3Fb?x=1;y", headers=headers).ok()
    first, second = backend.seen
    assert first.path == f"{backend.root}/widgets/a%3Fb?x=1%3By"
    usual = ("Host", "User-Agent", "Accept-Encoding")
    assert [pair for pair in first.headers.items() if pair[0] not in usual] == [
        ("X-Trace", "kept"),
        ("Sec-WebSocket-Protocol", "v5"),
        ("X-Remote-User", "admin"),
        ("X-Remote-Uid", "1"),
        ("X-Remote-Group", "system:masters"),
        ("X-Remote-Group", "system:authenticated"),
    ]
    assert first.client_address == second.client_address, "the connection is not pooled"


def test_a_redirect_becomes_a_502_and_a_304_passes(server, backend):
    backend.behave = lambda handler: handler.answer(302, Location=f"{backend.root}/widgets/two")
    redirected = server.api.get(f"{backend.root}/widgets/one")
    assert (redirected.status, redirected.headers["Location"]) == (502, None)
    with send_raw(server, f"{backend.root}/widgets/one/exec", UPGRADE) as connection:
        assert read_response(connection)[0] == 502
    assert len(backend.seen) == 2

    backend.behave = lambda handler: handler.answer(304, ETag='"7"')
    unchanged = server.api.get(f"{backend.root}/widgets/one")
    assert (unchanged.status, unchanged.headers["ETag"]) == (304, '"7"')


def test_a_write_whose_connection_breaks_is_not_sent_again(server, backend):
    backend.behave = lambda handler: handler.connection.shutdown(socket.SHUT_RDWR)
    assert server.api.put(f"{backend.root}/widgets/one", {}).status == 503
    assert len(backend.seen) == 1


def test_any_protocol_is_relayed_after_a_101(server, backend):
    def shout(handler):
        handler.wfile.write(f"HTTP/1.1 101 Switching Protocols\r\n{UPGRADE}\r\nfirst\n".encode())
        handler.wfile.write(handler.rfile.readline().upper())
        handler.close_connection = True

    backend.behave = shout
    with send_raw(server, f"{backend.root}/widgets/one/exec", UPGRADE) as connection:
        received = connection.makefile("rb")
        assert b" 101 " in received.readline()
        assert http.client.parse_headers(received)["Upgrade"] == "SPDY/3.1"
        assert received.readline() == b"first\n"
        connection.sendall(b"raw\n")
        assert received.read() == b"RAW\n"


def test_nothing_raw_is_relayed_after_a_refused_upgrade(server, backend):
    backend.behave = lambda handler: handler.answer(400, {"message": "no"})
    with send_raw(server, f"{backend.root}/widgets/one/exec", UPGRADE) as connection:
        assert read_response(connection) == (400, b'{"message": "no"}')
        connection.sendall(raw_request(server, f"{backend.root}/widgets", "X-Remote-User: eve\r\n"))
        read_response(connection)
    assert [seen.headers.get_all("X-Remote-User") for seen in backend.seen] == [["admin"]] * 2


def test_a_subresource_needs_no_parent(server, backend):
    listed = server.api.get(backend.root).ok()["resources"]
    assert [resource["name"] for resource in listed] == ["widgets", "pods/load"]


@pytest.mark.parametrize("document", [[], {"paths": 7}, {"components": {"schemas": {"a": 1}}}])
def test_a_faulty_openapi_document_harms_no_other(server, document):
    with HttpBackend(server) as backend:
        backend.documents[f"/openapi/v3{backend.root}"] = (200, document)
        backend.register()
        assert "/api/v1/namespaces" in server.api.get("/openapi/v2").ok()["paths"]


def test_a_new_priority_reorders_discovery(server, backend):
    def first_group():
        return server.api.get("/apis").ok()["groups"][0]["name"]

    assert first_group() != backend.group
    service = f"{APISERVICES}/v1.{backend.group}"
    server.api.patch(service, {"spec": {"groupPriorityMinimum": 20000}}).ok()
    assert first_group() == backend.group


def test_a_hung_extension_harms_only_itself_and_its_streams_end(server, backend, kubectl):
    def stream_for_ever(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        handler.rfile.read()

    api, widgets = server.api, f"{backend.root}/widgets"
    backend.behave = stream_for_ever
    with api.watch(widgets) as events:
        backend.awake.clear()
        with send_raw(server, widgets) as waiting:
            assert "did not answer" in await_condition(api, backend.group, "False")["message"]
            assert api.get(widgets).status == 503
            assert f"widgets.{backend.group}" in kubectl("api-resources", "-oname").split()
            api.get("/api/v1/namespaces").ok()
            assert list(events) == []
            assert read_response(waiting)[0] == 503
    backend.awake.set()
    await_condition(api, backend.group, "True")


@pytest.mark.parametrize(
    ("answer", "status", "body"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\nto the end", 200, b"to the end"),
        (b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 201 OK\r\nContent-Length: 2\r\n\r\nok", 201, b"ok"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nxHTTP/1.1 418 Unasked\r\n\r\n", 200, b"x"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", 503, None),
        (b"HTTP/1.1 101 Unasked\r\n" + UPGRADE.encode() + b"\r\n", 502, None),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 2_000_000, 502, None),
        (b"SSH-2.0\r\n", 502, None),
    ],
    ids=["unframed", "interim", "two", "cut short", "upgrade", "endless header", "no HTTP"],
)
def test_an_unusual_answer_never_reaches_the_next_caller(server, backend, answer, status, body):
    def send(handler):
        handler.close_connection = True
        handler.wfile.write(answer)

    usual, backend.behave = backend.behave, send
    reply = server.api.get(f"{backend.root}/widgets")
    assert (reply.status, reply.body) == (status, body or reply.body)
    backend.behave = usual
    assert server.api.get(f"{backend.root}/widgets").ok() == {}
