import json
import os
import sys

import pytest
import yaml

from apiplane.api.errors import SetupError, Unauthorized
from apiplane.client import Client, Unreachable, load_kubeconfig
from tests.support.servers import ADMIN_TOKEN, USER_TOKEN


def write(path, cluster, user, name="main", **context):
    document = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(document))
    return path


async def who_am_i(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return (await client.request("POST", path, review))["status"]["userInfo"]["username"]


@pytest.fixture
def connect(reference, tmp_path):
    def connect(user, **cluster):
        trust = {"server": reference.url, "certificate-authority": str(reference.ca_file)}
        cluster = trust | {name.replace("_", "-"): value for name, value in cluster.items()}
        return Client(load_kubeconfig(write(tmp_path / "config", cluster, user)))

    return connect


def test_files_in_the_environment_are_merged_and_the_first_wins(tmp_path, monkeypatch):
    first = write(tmp_path / "a" / "config", {"server": "one:1"}, {}, namespace="team")
    shadowed = write(tmp_path / "b" / "config", {"server": "two:2"}, {})
    other = write(tmp_path / "c" / "config", {"server": "three:3"}, {"tokenFile": "t"}, "other")
    paths = [tmp_path / "missing", first, shadowed, other]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
    config = load_kubeconfig()
    assert (config.cluster.server, config.namespace) == ("https://one:1", "team")
    assert load_kubeconfig(context="other").user.token_file == str(tmp_path / "c" / "t")


def test_a_file_as_editors_and_kubectl_save_it(tmp_path):
    path = write(tmp_path / "config", {"server": "https://host/base/"}, {"token": None})
    text = f"# mine\n---\n{path.read_text()}preferences: null\n---\n"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_kubeconfig(path).cluster.server == "https://host/base"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no current-context"),
        ("a: [", "is not a kubeconfig"),
        ("- a", "is not a kubeconfig"),
        ("current-context: x", "no context named 'x'"),
        ("{current-context: x, contexts: [{name: x}]}", "context 'x' is not valid.*cluster"),
    ],
)
def test_a_broken_file_is_explained(tmp_path, text, message):
    (tmp_path / "config").write_text(text)
    with pytest.raises(SetupError, match=message):
        load_kubeconfig(tmp_path / "config")


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"auth-provider": {"name": "oidc"}}, "auth-provider, which is not supported"),
        ({"client-key": "missing.key"}, "cannot read .*missing.key"),
        ({"client-key-data": "abcd"}, "not a matching PEM pair"),
        ({"client-key-data": "a"}, "not base64"),
        ({"token": "a\r\nX-Other: b"}, "line break"),
        ({"exec": {"apiVersion": "v", "command": "./absent", "installHint": "Get it."}}, "Get it"),
        ({"exec": {"apiVersion": "v", "command": "false"}}, "exited with 1"),
        ({"exec": {"apiVersion": "v", "command": "true"}}, "did not print an ExecCredential"),
    ],
)
async def test_unusable_credentials_are_explained(connect, user, message):
    async def attempt():
        async with connect(user) as client:
            await who_am_i(client)

    with pytest.raises(SetupError, match=message):
        await attempt()


async def test_certificate_files_beside_the_kubeconfig(reference, connect, tmp_path):
    pair = reference.credentials.issue_user("bob", [])
    (tmp_path / "bob.crt").write_bytes(pair.cert_pem)
    (tmp_path / "bob.key").write_bytes(pair.key_pem)
    async with connect({"client-certificate": "bob.crt", "client-key": "bob.key"}) as client:
        assert await who_am_i(client) == "bob"


async def test_impersonation(connect):
    async with connect({"token": ADMIN_TOKEN, "as": "carol"}) as client:
        assert await who_am_i(client) == "carol"


async def test_a_token_file_is_read_again_after_a_refusal(connect, tmp_path):
    (tmp_path / "token").write_text("stale\n")
    async with connect({"tokenFile": "token"}) as client:
        with pytest.raises(Unauthorized):
            await who_am_i(client)
        (tmp_path / "token").write_text(f"{USER_TOKEN}\n")
        assert await who_am_i(client) == "alice"


async def test_a_plugin_runs_again_only_when_its_answer_has_expired(connect, tmp_path):
    answer = tmp_path / "answer.json"
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", "import os; print(open(os.environ['ANSWER']).read())"],
        "env": [{"name": "ANSWER", "value": str(answer)}],
    }
    async with connect({"exec": plugin}) as client:
        for token, year, expected in [
            (USER_TOKEN, 2001, "alice"),
            (ADMIN_TOKEN, 2999, "admin"),
            (USER_TOKEN, 2999, "admin"),
        ]:
            status = {"token": token, "expirationTimestamp": f"{year}-01-01T00:00:00Z"}
            answer.write_text(json.dumps({"status": status}))
            assert await who_am_i(client) == expected


async def test_the_server_is_verified_unless_the_kubeconfig_says_otherwise(connect):
    user = {"token": USER_TOKEN}
    for cluster in ({"tls_server_name": "elsewhere.example.com"}, {"certificate_authority": None}):
        async with connect(user, **cluster) as client:
            with pytest.raises(Unreachable, match="certificate verify failed"):
                await who_am_i(client)
    for cluster in (
        {"tls_server_name": "localhost"},
        {"certificate_authority": None, "insecure_skip_tls_verify": True},
    ):
        async with connect(user, **cluster) as client:
            assert await who_am_i(client) == "alice"
