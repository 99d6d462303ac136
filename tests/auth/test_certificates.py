"""The server's TLS while it runs, and the kubeconfigs that it gives out."""

import base64
import socket
import ssl
from datetime import UTC, datetime, timedelta
from http.client import HTTPException

import pytest
import yaml

from apiplane import pki
from apiplane.client import load_kubeconfig
from apiplane.files import write_private
from apiserver.host.credentials import PROXY_NAME
from tests.aggregation.backends import HttpBackend
from tests.support.identities import holding, whoami
from tests.support.kubectl import Kubectl
from tests.support.manifests import config_map
from tests.support.servers import Server, run_apiplane
from tests.support.waiting import DEADLINE, eventually

NAMESPACES = "/api/v1/namespaces"


def served(server, authority_pem, name="127.0.0.1"):
    """The certificate that a new connection gets, which must be good for this name."""
    tls = ssl.create_default_context(cadata=authority_pem.decode())
    with (
        socket.create_connection(("127.0.0.1", server.port), DEADLINE) as plain,
        tls.wrap_socket(plain, server_hostname=name) as connection,
    ):
        return ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True)).encode()


def printed(server, folder, *flags, **options):
    """The cluster entry of a new kubeconfig, and kubectl with it."""
    done = run_apiplane("kubeconfig", f"--data-dir={server.data_dir}", *flags, **options)
    assert (done.returncode, done.stderr) == (0, "")
    (folder / "printed").write_text(done.stdout)
    return yaml.safe_load(done.stdout)["clusters"][0]["cluster"], Kubectl(
        folder / "printed", folder
    )


def user_of(kubectl, *flags):
    user = kubectl.json("auth", "whoami", *flags)["status"]["userInfo"]
    return user["username"], set(user["groups"]) - {"system:authenticated"}


def test_kubeconfigs(server, tmp_path):
    cluster, kubectl = printed(server, tmp_path)
    assert (cluster["server"], user_of(kubectl)) == (server.url, ("admin", {"system:masters"}))
    assert "tls-server-name" not in cluster

    elsewhere = {"APIPLANE_EXTERNAL_URL": "https://unlisted.example.com"}
    flags = ("--user=zoë: #1", "--group=a,b", "--group=c")
    cluster, kubectl = printed(server, tmp_path, *flags, env=elsewhere)
    assert cluster["server"] == "https://unlisted.example.com"
    assert served(server, server.ca_file.read_bytes(), cluster["tls-server-name"])
    assert user_of(kubectl, f"--server={server.url}") == ("zoë: #1", {"a,b", "c"})


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("kubeconfig --group=a", "needs --user"),
        ("kubeconfig --user=", "cannot hold"),
        ("kubeconfig --server=example.com:6443", "https://"),
        ("kubeconfig --data-dir=nowhere", "no server has run"),
        ("serve --tls-cert-file=junk", "go together"),
        ("serve --tls-cert-file=junk --tls-private-key-file=junk", "junk"),
        ("serve --client-ca-file=junk", "junk"),
        ("serve --oidc-issuer-url=http://127.0.0.1 --oidc-client-id=a", "https://"),
        ("serve --oidc-issuer-url=https://127.0.0.1", "go together"),
        (
            "serve --oidc-issuer-url=https://[::1] --oidc-client-id=a --oidc-signing-algs=HS256",
            "takes RS256",
        ),
    ],
)
def test_mistakes_are_explained(server, tmp_path, arguments, complaint):
    (tmp_path / "junk").write_text("a secret")
    command, *flags = arguments.split()
    usual = [f"--data-dir={server.data_dir}"] if command == "kubeconfig" else ["--secure-port=0"]
    done = run_apiplane(command, *usual, *flags, cwd=tmp_path)
    assert done.returncode in (1, 2)
    assert complaint in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert "a secret" not in done.stderr
    assert not (tmp_path / "nowhere").exists()


def test_a_connection_does_not_outlast_its_certificate(server):
    key = pki.new_key()

    def client(lifetime):
        cert = server.credentials.cluster_ca.sign_client(pki.public_key(key), "bob", [], lifetime)
        return holding(server, pki.KeyPair(cert, key))

    def answered():
        brief = client(timedelta(seconds=2))
        return whoami(brief) and brief

    brief = eventually(answered)
    eventually(lambda: whoami(brief) is None)


def test_names_and_renewal(start_server, start_extension, tmp_path):
    server = start_server("--tls-san=api.example.com,10.1.2.3", "--external-url=https://lb.test:7/")
    own = server.credentials
    assert printed(server, tmp_path)[0]["server"] == "https://lb.test:7"
    over_grpc = start_extension(server, "grpc")
    parrots = f"/apis/{over_grpc.api_version}/parrots"

    with (
        HttpBackend(server) as backend,
        server.api.watch(f"{NAMESPACES}/default/configmaps") as maps,
        server.api.watch(parrots) as birds,
    ):
        backend.register()
        presented = []

        def note_certificate(handler):
            der = handler.connection.getpeercert(binary_form=True)
            presented.append(ssl.DER_cert_to_PEM_cert(der).encode())
            handler.answer(200, {})

        backend.behave = note_certificate
        # Good now, and due in two seconds: only the clock can bring the renewal about.
        soon, serving, proxy = timedelta(seconds=3), own.serving, own.proxy_client
        hosts = pki.hosts_of(serving.cert_pem)
        admin_key = load_kubeconfig(server.kubeconfig).key_pem()
        document = yaml.safe_load(server.kubeconfig.read_text())
        admin = own.cluster_ca.sign_client(pki.public_key(admin_key), "admin", [], soon)
        document["users"][0]["user"]["client-certificate-data"] = base64.b64encode(admin).decode()
        write_private(server.kubeconfig, yaml.safe_dump(document).encode())
        write_private(
            serving.cert_path,
            own.cluster_ca.sign_server(pki.public_key(serving.key_pem), "a", hosts, soon),
        )
        write_private(
            proxy.cert_path,
            own.proxy_ca.sign_client(pki.public_key(proxy.key_pem), PROXY_NAME, [], soon),
        )

        def is_new(cert):
            lasting = pki.renewal_time(cert) > datetime.now(UTC) + timedelta(days=200)
            return lasting and cert not in (serving.cert_pem, proxy.cert_pem)

        for name in ("api.example.com", "10.1.2.3", "lb.test"):
            eventually(lambda name=name: is_new(served(server, own.cluster_ca.cert_pem, name)))
        eventually(lambda: is_new(own.admin_certificate()))
        widgets = f"{backend.root}/widgets"
        eventually(lambda: server.api.get(widgets).status == 200 and is_new(presented[-1]))
        assert user_of(Kubectl(server.kubeconfig, tmp_path))[0] == "admin"
        server.api.create(config_map("later")).ok()
        server.api.create(over_grpc.manifest("later")).ok()
        assert [next(each)["object"]["metadata"]["name"] for each in (maps, birds)] == ["later"] * 2


class Issuer:
    def __init__(self):
        self.authority = pki.Authority.create("theirs", pki.new_key())
        self.pem, self.key = self.authority.cert_pem, pki.new_key()
        self.cert = self.authority.sign_server(pki.public_key(self.key), "a", ["127.0.0.1"])
        self.user = pki.KeyPair(
            self.authority.sign_client(pki.public_key(self.key), "bob"), self.key
        )


def test_the_users_own_certificates(tmp_path, request):
    first, second = Issuer(), Issuer()
    cert, key, clients = (tmp_path / name for name in ("tls.crt", "tls.key", "clients.crt"))
    cert.write_bytes(first.cert.replace(b"\n", b"\r\n"))
    key.write_bytes(first.key)
    clients.write_bytes(b"\xef\xbb\xbf" + first.pem)
    flags = (
        f"--tls-cert-file={cert}",
        f"--tls-private-key-file={key}",
        f"--client-ca-file={clients}",
    )
    server = Server(tmp_path, *flags)
    request.addfinalizer(server.kill)
    server.ca_file = tmp_path / "trusted.crt"
    server.ca_file.write_bytes(first.pem + second.pem)
    server.start()
    kubectl = printed(server, tmp_path)[1]

    def name_of(pair):
        try:
            return whoami(holding(server, pair))["username"]
        except (OSError, HTTPException):
            return None

    assert served(server, first.pem) == first.cert
    assert [name_of(first.user), name_of(second.user)] == ["bob", None]
    assert name_of(pki.KeyPair(first.cert, first.key)) is None
    with server.api.watch(f"{NAMESPACES}/default/configmaps") as events:
        cert.write_bytes(second.cert)
        eventually(lambda: "keeping the present certificates" in server.output)
        assert served(server, first.pem) == first.cert
        key.write_bytes(second.key)
        clients.write_bytes(second.pem)
        eventually(lambda: served(server, second.pem) == second.cert and name_of(second.user))
        assert name_of(first.user) is None
        kubectl("create", "configmap", "later")
        assert next(events)["object"]["metadata"]["name"] == "later"
    assert user_of(Kubectl(server.kubeconfig, tmp_path))[0] == "admin"
    assert first.key.splitlines()[1].decode() not in server.output
