"""What `apiplane stack` gives each service. These need no Docker."""

import shutil
from datetime import timedelta

import pytest
from cryptography import x509

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.client import Client, load_kubeconfig, login
from apiserver.host.key_pairs import keep_authority
from apiserver.stack.issuing import issue_for_etcd, issue_kubeconfig
from apiserver.stack.roles import apply_roles
from tests.support.extensions import APISERVICES
from tests.support.kubectl import Kubectl
from tests.support.servers import ROOT

GROUPS = {"runner": "runner.apiplane.dev", "timeseries": "timeseries.apiplane.dev"}


@pytest.fixture
def folder(tmp_path):
    def make(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return tmp_path / name

    return make


def expiry(pem):
    return x509.load_pem_x509_certificate(pem).not_valid_after_utc


def make_due(authority, folder):
    key = pki.public_key((folder / "client.key").read_bytes())
    (folder / "client.crt").write_bytes(authority.sign_client(key, "old", (), timedelta(0)))


def test_etcds_certificates_are_kept_until_they_are_due(folder):
    authority, member, client = folder("authority"), folder("etcd-1"), folder("client")

    def issue():
        issue_for_etcd(authority, [member], client)
        return {path: path.read_bytes() for path in (*member.iterdir(), *client.iterdir())}

    first = issue()
    assert pki.hosts_of(first[member / "serving.crt"]) == ["etcd-1", "localhost"]
    assert (authority / "etcd-ca.key").read_bytes() not in first.values()
    assert issue() == first
    make_due(keep_authority(authority, "etcd-ca"), member)
    renewed = issue()
    assert {path for path in first if renewed[path] != first[path]} == {member / "client.crt"}
    assert expiry(renewed[member / "client.crt"]) >= expiry(first[member / "client.crt"])


@pytest.mark.parametrize(("subject", "is_ours"), [("apiplane-ca", True), ("company", False)])
def test_only_our_own_authority_is_renewed(tmp_path, monkeypatch, caplog, subject, is_ours):
    with monkeypatch.context() as patch:
        patch.setattr(pki, "AUTHORITY_LIFETIME", timedelta(0))
        old = pki.Authority.create(subject, pki.new_key())
    (tmp_path / "ca.crt").write_bytes(old.cert_pem)
    (tmp_path / "ca.key").write_bytes(old.key_pem)
    kept = keep_authority(tmp_path, "ca")
    assert (expiry(kept.cert_pem) > expiry(old.cert_pem)) == is_ours
    assert kept.has_signed(old.sign_client(pki.public_key(pki.new_key()), "someone"))
    assert "ca.crt" in caplog.text


async def test_a_running_client_takes_up_its_renewed_certificate(server, folder, monkeypatch):
    async def whoami():
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        return (await client.request("POST", path, {}))["status"]["userInfo"]["username"]

    monkeypatch.setattr(login, "_FILE_SECONDS", 0)
    issue_kubeconfig(server.credentials, server.url, own := folder("someone"))
    issue_kubeconfig(server.credentials, server.url, other := folder("renewed"))
    async with Client(load_kubeconfig(own / "kubeconfig")) as client:
        assert await whoami() == "apiplane:someone"
        for name in ("client.crt", "client.key"):
            shutil.copy(other / name, own)
        assert await whoami() == "apiplane:renewed"


async def test_an_extension_may_register_only_its_own_group(start_server, folder):
    server = start_server()
    await apply_roles(server.credentials, server.url, sorted(ROOT.glob("deploy/roles/*.yaml")))
    for name, own in GROUPS.items():
        issue_kubeconfig(server.credentials, server.url, folder(name))
        kubectl = Kubectl(folder(name) / "kubeconfig", folder(name))
        for group in GROUPS.values():
            service = {
                "apiVersion": "apiregistration.k8s.io/v1",
                "kind": "APIService",
                "metadata": {"name": f"v1.{group}"},
                "spec": {
                    "group": group,
                    "version": "v1",
                    "groupPriorityMinimum": 1,
                    "versionPriority": 1,
                },
            }
            applied = kubectl.run("apply", "--server-side", "-f", "-", stdin=service)
            assert ("Forbidden" in applied.stderr) == (group != own)
            if group != own:
                for path in (APISERVICES, f"{APISERVICES}/v1.{group}/certificate"):
                    posted = kubectl.run("create", "--raw", path, "-f", "-", stdin=service)
                    assert "Forbidden" in posted.stderr
        assert server.api.get(f"{APISERVICES}/v1.{own}").status == 200


@pytest.mark.parametrize(
    "text", ["a: [", "kind: Role", "{apiVersion: v1, kind: Nothing, metadata: {name: a}}"]
)
async def test_a_bad_manifest_is_named(server, tmp_path, text):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SetupError, match=r"mine\.yaml: "):
        await apply_roles(server.credentials, server.url, [path])
