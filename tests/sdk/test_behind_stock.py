"""An SDK server behind a real kube-apiserver, with nothing but the manifests that it prints."""

import json
import ssl

import pytest

from tests.support.api import Api
from tests.support.extensions import Extension
from tests.support.kubectl import Kubectl
from tests.support.processes import free_port
from tests.support.servers import USER_TOKEN, Reference, run_apiplane
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def stock(tmp_path_factory, etcd):
    folder = tmp_path_factory.mktemp("stock")
    reference = Reference(folder, *etcd.flags("/stock"), "--watch-cache=false", as_proxy=True)
    try:
        yield reference.start()
    finally:
        reference.kill()


@pytest.fixture(scope="module")
def kubectl(stock, tmp_path_factory):
    return Kubectl(stock.kubeconfig, tmp_path_factory.mktemp("kubectl"))


@pytest.fixture(scope="module")
def aviary(stock, kubectl, tmp_path_factory):
    """It runs with the rights of its ServiceAccount alone."""
    folder, port = tmp_path_factory.mktemp("aviary"), free_port()
    flags = ("--service=default/aviary", f"--port={port}")
    aviary = Extension(folder, stock, "http", *flags)
    aviary.port = port
    printed = aviary.run("manifests", *flags, "--advertise-address=127.0.0.1")
    assert "PRIVATE KEY" not in printed.stdout
    kubectl("apply", "-f", "-", stdin=printed.stdout)
    own = Kubectl(folder / "kubeconfig", folder)
    own(
        "config",
        "set-credentials",
        "own",
        f"--token={kubectl('create', 'token', 'aviary').strip()}",
    )
    own("config", "set-context", "--current", "--user=own")
    eventually(lambda: own.run("get", "namespace", "default").returncode == 0)
    try:
        aviary.start()
        kubectl("wait", "--for=condition=Available", f"apiservice/v1.{aviary.group}")
        eventually(lambda: kubectl.run("explain", "parrots.spec").returncode == 0)
        yield aviary
    finally:
        aviary.kill()


def test_kubectl_works(stock, aviary, kubectl):
    polly = aviary.manifest("polly", phrase="hello")
    kubectl("apply", "-f", "-", stdin=polly)
    with stock.api.watch(
        stock.api.collection(polly), fieldSelector="metadata.name=polly"
    ) as events:
        assert next(events)["type"] == "ADDED"
        kubectl("patch", "pt", "polly", "-p", '{"spec": {"phrase": "whoami"}}')
        assert next(events)["object"]["spec"]["phrase"] == "whoami"
    assert "whoami" in kubectl("get", "parrots")
    assert json.loads(stock.api.get(polly, "log").body)[0] == "admin"
    assert "What it says." in kubectl("explain", "parrots.spec.phrase")
    kubectl("delete", "parrot", "polly")


def test_objects_need_an_open_namespace(stock, aviary):
    lost = stock.api.within("nowhere").create(aviary.manifest("lost"))
    assert (lost.status, lost.json["details"]["kind"]) == (404, "namespaces")
    stock.api.delete(f"/api/v1/namespaces/{stock.api.create_namespace('closing')}").ok()
    late = stock.api.within("closing").create(aviary.manifest("late"))
    assert (late.status, late.causes) == (403, {("NamespaceTerminating", "metadata.namespace")})


def test_an_exec_needs_the_verb_create(stock, aviary, kubectl):
    cocky = stock.api.create(aviary.manifest("cocky")).ok()
    done = run_apiplane("exec", "--kubeconfig", stock.kubeconfig, "pt/cocky", "--", "exit", "3")
    assert (done.returncode, done.stdout) == (3, "[]")
    kubectl("create", "role", "look", "--verb=get", "--resource=parrots,parrots/exec")
    kubectl("create", "rolebinding", "look", "--role=look", "--user=alice")
    alice, path = stock.api.with_token(USER_TOKEN), stock.api.path(cocky)
    eventually(lambda: alice.get(path).ok())
    refused = alice.get(path, "exec", command="cat", stdout=True)
    assert (refused.status, "cannot create" in refused.json["message"]) == (403, True)


def test_only_the_proxy_can_assert_an_identity(stock, aviary):
    def call(pair):
        tls = ssl.create_default_context(cafile=aviary.folder / "tls/ca.crt")
        tls.check_hostname = False
        if pair:
            tls.load_cert_chain(pair.cert_path, pair.key_path)
        direct = Api(f"https://127.0.0.1:{aviary.port}", tls)
        return direct.get(f"/apis/{aviary.api_version}/parrots", headers={"X-Remote-User": "admin"})

    assert call(stock.credentials.proxy_client).status == 200
    for pair in (None, stock.credentials.serving):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            call(pair)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "use --service"),
        (("manifests",), "needs --service"),
        (("--service=aviary",), "NAMESPACE/NAME"),
        (("--service=a/b", "--transport=grpc"), "only over HTTP"),
        (("--service=a/b", f"--port={free_port()}"), "`manifests` makes one"),
    ],
)
def test_mistakes_are_explained(stock, tmp_path, arguments, complaint):
    done = Extension(tmp_path, stock, "http").run(*arguments)
    assert (done.returncode, complaint in done.stderr) == (1, True), done.stderr
