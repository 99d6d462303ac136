"""`apiplane serve` as a process: starting, stopping, dying, and running beside another."""

import itertools
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

import pytest

from tests.support.api import Api
from tests.support.manifests import config_map, widget, widget_crd
from tests.support.processes import free_port
from tests.support.servers import USER_TOKEN, run_apiplane
from tests.support.waiting import DEADLINE, eventually

MAPS = "/api/v1/namespaces/default/configmaps"


def refusal(tmp_path, *flags):
    done = run_apiplane("serve", "--data-dir", tmp_path / "data", "--secure-port", 0, *flags)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


def test_a_taken_port_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in refusal(tmp_path, "--secure-port", port)


def test_an_unreachable_etcd_is_one_line(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"cannot reach etcd at {url}" in refusal(tmp_path, "--etcd-servers", url)


def test_bad_settings_are_one_line(tmp_path):
    assert "not an etcd URL" in refusal(tmp_path, "--etcd-servers", "ftp://127.0.0.1")
    (tmp_path / "tokens").write_text("secret-token,only-a-user\n")
    line = refusal(tmp_path, "--token-auth-file", tmp_path / "tokens")
    assert "line 1" in line
    assert "secret-token" not in line


def test_health_and_version_are_open_to_all(server):
    nobody = server.api.with_token(None)
    for path in ("/livez", "/readyz", "/healthz", "/readyz/etcd"):
        assert nobody.get(path).body == b"ok"
    assert b"[+]etcd ok" in nobody.get("/readyz?verbose").body
    assert nobody.get("/version").ok()["minor"] == "34"


def test_who_gets_in(server, tmp_path):
    def holder_of(credentials, *groups):
        pair = credentials.issue_user("bearer", groups)
        (tmp_path / "pair.pem").write_bytes(pair.cert_pem + pair.key_pem)
        tls = ssl.create_default_context(cafile=server.ca_file)
        tls.load_cert_chain(tmp_path / "pair.pem")
        return Api(server.url, tls)

    assert holder_of(server.credentials, "system:masters").get(MAPS).status == 200
    assert holder_of(server.credentials, "others").get(MAPS).status == 403
    assert server.api.with_token(USER_TOKEN).get(MAPS).status == 403
    assert server.api.with_token("wrong").get(MAPS).status == 401
    claims = {"X-Remote-User": "admin", "X-Remote-Group": "system:masters"}
    assert server.api.with_token(None).get(MAPS, headers=claims).status == 403
    foreign = type(server.credentials).load(tmp_path / "foreign", [])
    with pytest.raises((OSError, HTTPException)):
        holder_of(foreign, "system:masters").get(MAPS)


def test_sigterm_ends_watches_in_good_order_and_finishes_requests(start_server):
    server = start_server()
    body = b'{"metadata":{"name":"late"}}'
    plain = socket.create_connection(("127.0.0.1", server.port), DEADLINE)
    with (
        server.api.tls.wrap_socket(plain, server_hostname="127.0.0.1") as slow,
        server.api.watch(MAPS) as events,
    ):
        head = f"POST {MAPS} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.api.token}\r\n"
        slow.sendall(f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert b" 100 " in slow.recv(1000)
        server.process.send_signal(signal.SIGTERM)
        assert list(events) == []
        slow.sendall(body)
        assert b" 201 " in slow.recv(1000)
    assert server.process.wait(DEADLINE) == 0
    assert "Traceback" not in server.output


def test_kill_9_loses_no_acknowledged_write(start_server):
    server = start_server()
    acknowledged = {}

    def write(writer):
        with suppress(OSError, HTTPException):
            for number in itertools.count():
                made = server.api.post(MAPS, config_map(f"w{writer}-{number}")).ok()["metadata"]
                acknowledged[made["name"]] = made["resourceVersion"]

    with ThreadPoolExecutor(8) as pool:
        writers = pool.map(write, range(8))
        eventually(lambda: len(acknowledged) > 300)
        server.kill()
        list(writers)
    items = server.start().api.get(MAPS).ok()["items"]
    stored = {item["metadata"]["name"]: item["metadata"]["resourceVersion"] for item in items}
    assert acknowledged.items() <= stored.items()


def test_replicas_agree_at_once_and_lose_no_update(start_server, start_etcd, etcd_prefix):
    flags = start_etcd(tls=True).flags(etcd_prefix)
    first = start_server(*flags)
    apis = [first.api, start_server(*flags, data_dir=first.data_dir).api]
    apis[0].create(widget_crd("example.com")).ok()
    collection = "/apis/example.com/v1/namespaces/default/widgets"
    counter = apis[1].post(collection, widget("example.com", "counter", n=0)).ok()

    def increment(api):
        while True:
            reply = api.edit(
                f"{collection}/counter", lambda obj: obj["spec"].update(n=obj["spec"]["n"] + 1)
            )
            if reply.status != 409:
                return reply.ok()["metadata"]["resourceVersion"]

    def label(number):
        patch = {"metadata": {"labels": {f"l{number}": ""}}}
        return (
            apis[number % 2]
            .patch(f"{collection}/counter", patch)
            .ok()["metadata"]["resourceVersion"]
        )

    with ThreadPoolExecutor(8) as pool:
        versions = [*pool.map(increment, apis * 30), *pool.map(label, range(40))]
    for api in apis:
        final = api.get(f"{collection}/counter").ok()
        assert (final["spec"]["n"], len(final["metadata"]["labels"])) == (60, 40)
        with api.watch(
            collection, resourceVersion=counter["metadata"]["resourceVersion"]
        ) as events:
            seen = [next(events)["object"]["metadata"]["resourceVersion"] for _ in versions]
        assert seen == sorted(versions, key=int)


def test_readiness_follows_etcd_and_liveness_does_not(start_server, start_etcd, etcd_prefix):
    etcd = start_etcd()
    api = start_server(*etcd.flags(etcd_prefix)).api
    etcd.kill()
    assert (api.get("/readyz").status, api.get("/livez").status) == (500, 200)
    etcd.start()
    eventually(lambda: api.get("/readyz").status == 200)
