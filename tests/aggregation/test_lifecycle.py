"""Starting, stopping, trusting and unregistering an SDK server."""

import contextlib
import http.client
import ssl
import subprocess

import grpc
import pytest
from cryptography import x509

from apiplane import pki
from apiplane.files import load_key_pair
from apiplane.transport.grpc.stubs import extension_pb2 as pb
from apiplane.transport.grpc.stubs.extension_pb2_grpc import ExtensionStub
from tests.aggregation.backends import await_condition
from tests.support.extensions import PARROTS, Extension
from tests.support.processes import free_port
from tests.support.servers import APIPLANE, environment, run_apiplane
from tests.support.waiting import DEADLINE, eventually


class Direct:
    """Calls an extension with no main server in between."""

    def __init__(self, extension):
        annotations = extension.annotations
        self.extension = extension
        self.address = annotations["apiplane.dev/url"].partition("//")[2]
        self.name = annotations["apiplane.dev/server-name"]
        self.authority = extension.server.credentials.extension_ca.cert_pem

    def connect(self, pair):
        tls = ssl.create_default_context(cadata=self.authority.decode())
        tls.set_alpn_protocols(["h2", "http/1.1"])
        if pair:
            load_key_pair(tls, pair.cert_pem + pair.key_pem)
        connection = http.client.HTTPConnection(self.address, timeout=DEADLINE)
        connection.connect()
        connection.sock = tls.wrap_socket(connection.sock, server_hostname=self.name)
        return contextlib.closing(connection)

    def certificate(self):
        with self.connect(self.extension.server.credentials.proxy_client) as connection:
            return x509.load_der_x509_certificate(connection.sock.getpeercert(binary_form=True))

    def is_served(self, pair):
        return self._by_grpc(pair) if self.extension.transport == "grpc" else self._by_http(pair)

    def _by_http(self, pair):
        path = f"/apis/{self.extension.api_version}/parrots"
        with contextlib.suppress(OSError), self.connect(pair) as connection:
            connection.request("GET", path, headers={"X-Remote-User": "admin"})
            return connection.getresponse().status == 200
        return False

    def _by_grpc(self, pair):
        own = (pair.key_pem, pair.cert_pem) if pair else ()
        credentials = grpc.ssl_channel_credentials(self.authority, *own)
        options = [("grpc.ssl_target_name_override", self.name), ("grpc.enable_http_proxy", 0)]
        call = pb.Call(group=self.extension.group, version="v1", resource="parrots")
        with (
            contextlib.suppress(grpc.RpcError),
            grpc.secure_channel(self.address, credentials, options) as channel,
        ):
            return bool(next(ExtensionStub(channel).List(pb.ListRequest(call=call))).envelope)
        return False


def test_the_example_from_start_to_unregistering(server, transport, start_extension, kubectl, api):
    assert len(PARROTS.read_text().splitlines()) < 30
    zoo = start_extension(server, transport, program=PARROTS, group="zoo.example.com")
    kubectl("apply", "-f", PARROTS.with_name("polly.yaml"))
    target = [
        "parrots.zoo.example.com/polly",
        "-n",
        api.namespace,
        "--kubeconfig",
        server.kubeconfig,
    ]
    assert run_apiplane("logs", *target).stdout == "Pieces of eight!\n"
    assert run_apiplane("exec", "-i", *target, "--", "repeat", input="ahoy").stdout == "AHOY"

    assert zoo.run("unregister").stdout == "v1.zoo.example.com is unregistered\n"
    assert api.get("/apis/zoo.example.com/v1").status == 404
    assert zoo.run("unregister").stdout == "v1.zoo.example.com was not registered\n"


def test_only_the_proxy_is_served(extension, server):
    credentials, key = server.credentials, pki.new_key()
    direct = Direct(extension)
    assert direct.is_served(credentials.proxy_client)
    assert not direct.is_served(None)
    assert not direct.is_served(credentials.issue_user("apiplane-proxy", ["system:masters"]))
    other_name = credentials.proxy_ca.sign_client(pki.public_key(key), "someone")
    assert not direct.is_served(pki.KeyPair(other_name, key))


def test_a_neighbour_cannot_stand_in_for_an_extension(server, transport, start_extension):
    """It takes over the port, with a certificate of the same authority for the same host."""
    port = f"--port={free_port()}"
    first = start_extension(server, transport, port)
    first.kill()
    start_extension(server, transport, port)

    def refused_for_its_name():
        assert server.api.get(f"/apis/{first.api_version}/parrots").status == 503
        message = await_condition(server.api, first.group, "False")["message"].lower()
        return "hostname" in message or "peer name" in message

    eventually(refused_for_its_name)


def test_a_dead_extension_keeps_its_discovery_and_its_data(
    server, transport, start_extension, api, kubectl
):
    extension = start_extension(server, transport)
    polly = api.create(extension.manifest("polly")).ok()
    with api.watch(api.collection(polly)) as events:
        next(events)
        extension.kill()
        assert {event["type"] for event in events} <= {"ERROR"}
    assert api.get(polly).status == 503
    assert f"parrots.{extension.group}" in kubectl("api-resources", "-oname").split()
    assert "Parrot" in api.get(f"/openapi/v3/apis/{extension.api_version}").body.decode()

    extension.start()
    assert api.get(polly).ok() == polly


def test_stopping_ends_streams_and_exits_cleanly(server, transport, start_extension, api):
    extension = start_extension(server, transport)
    polly = api.create(extension.manifest("polly")).ok()
    target = [f"pt.{extension.group}/polly", "-n", api.namespace, "--kubeconfig", server.kubeconfig]
    command = [*APIPLANE, "exec", *target, "--", "wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        api.watch(api.collection(polly)) as events,
        subprocess.Popen(command, env=environment(), **pipes) as session,
    ):
        assert session.stdout.readline() == b"waiting\n"
        assert extension.stop() == 0
        assert next(events)["type"] == "ADDED"
        assert {event["type"] for event in events} <= {"ERROR"}
        assert session.wait(DEADLINE) == 1
        assert len(session.stderr.readlines()) == 1
    assert "Traceback" not in extension.output


def test_the_certificate_is_renewed_with_no_break(server, transport, start_extension, api):
    extension = start_extension(server, transport, "--certificate-seconds=4")
    direct = Direct(extension)
    polly = api.create(extension.manifest("polly")).ok()
    with api.watch(api.collection(polly)) as events:
        first = eventually(direct.certificate)
        eventually(lambda: direct.certificate().public_key() != first.public_key())
        api.delete(polly).ok()
        assert [next(events)["type"] for _ in range(2)] == ["ADDED", "DELETED"]


def test_every_replica_follows(etcd, etcd_prefix, start_server, start_extension):
    first = start_server(*etcd.flags(etcd_prefix))
    second = start_server(*etcd.flags(etcd_prefix), data_dir=first.data_dir)
    extension = start_extension(second, "grpc")
    polly = second.api.create(extension.manifest("polly")).ok()
    path = second.api.path(polly)
    eventually(lambda: first.api.get(path).ok())
    first.restart()
    assert first.api.get(path).ok() == polly
    first.api.delete(extension.apiservice).ok()
    eventually(lambda: second.api.get(path).status == 404)


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--kubeconfig=missing", "cannot read missing"),
        ("--bind-address=0.0.0.0", "--advertise-address"),
        ("--advertise-address=no host", "--advertise-address"),
        ("--port={server.port}", "cannot listen"),
    ],
)
def test_a_mistake_gets_one_line_and_registers_nothing(server, tmp_path, flag, complaint):
    extension = Extension(tmp_path, server, "http")
    done = extension.run(flag.format(server=server))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, complaint in line) == (1, True), line
    assert server.api.get(extension.apiservice).status == 404


def test_a_second_copy_leaves_the_first_in_place(extension):
    before = extension.annotations
    assert "another process" in extension.run().stderr
    assert extension.annotations == before


def test_commands_say_what_is_missing(extension, server):
    for *command, complaint in [
        ("exec", f"parrot.{extension.group}/nobody", "true", '"nobody" not found'),
        ("logs", "configmap/any", "have no /log"),
    ]:
        done = run_apiplane(*command, env={"KUBECONFIG": str(server.kubeconfig)})
        (line,) = done.stderr.splitlines()
        assert (done.returncode, complaint in line) == (1, True), line
