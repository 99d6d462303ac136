import pytest

from apiplane.api.errors import SetupError
from apiplane.api.request import User
from apiserver.audit.policy import read_policy
from apiserver.auth.attributes import Attributes

OPENING = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"
ALICE = User("alice", ("developers",))
LOG = Attributes("get", "", "pods", "log", "shop", "web")
NODES = Attributes("list", "", "nodes")
VERSION = Attributes("get", path="/version")


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "policy.yaml").write_bytes(text.encode())
        return read_policy(tmp_path / "policy.yaml")

    return read


@pytest.mark.parametrize(
    ("condition", "matched"),
    [
        ("users:", [LOG, NODES, VERSION]),
        ("users: [alice], userGroups: [developers]", [LOG, NODES, VERSION]),
        ("users: [bob]", []),
        ("userGroups: [admins]", []),
        ("verbs: [get]", [LOG, VERSION]),
        ("namespaces: [shop]", [LOG]),
        ("namespaces: ['']", [NODES]),
        ("resources: [{group: ''}]", [LOG, NODES]),
        ("resources: [{group: apps}]", []),
        ("resources: [{resources: [pods]}]", []),
        ("resources: [{resources: [pods/log]}]", [LOG]),
        ("resources: [{resources: ['*/log']}]", [LOG]),
        ("resources: [{resources: ['pods/*', 'nodes/*']}]", [LOG, NODES]),
        ("resources: [{resources: ['*'], resourceNames: [web]}]", [LOG]),
        ("nonResourceURLs: ['/ver*']", [VERSION]),
        ("nonResourceURLs: [/ver]", []),
        ("nonResourceURLs: ['*']", [VERSION]),
    ],
)
def test_conditions(read, condition, matched):
    policy = read(f"{OPENING}rules: [{{level: Request, {condition} }}]")
    levels = {asked: policy.judge(ALICE, asked).level for asked in (LOG, NODES, VERSION)}
    assert levels == {asked: "Request" if asked in matched else "None" for asked in levels}


def test_a_file_from_windows_is_read(read):
    text = f"\ufeff# Ours\n---\n{OPENING}rules:\n- level: Metadata\n---\n".replace("\n", "\r\n")
    assert read(text).judge(ALICE, LOG).level == "Metadata"


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ("[]", "no rules"),
        ("[{level: All}]", r"'All'.*rules\[0\].level"),
        ("[{level: None, user: [bob]}]", "unknown field `user`"),
        ("[{level: None, omitStages: [Start]}]", "'Start'"),
        ("[{level: None, nonResourceURLs: ['/a*/b']}]", "only at its end"),
        ("[{level: None, nonResourceURLs: [/a], namespaces: [a]}]", "cannot go with"),
        ("[{level: None, resources: [{resourceNames: [a]}]}]", "needs resources"),
        ("[{level: None, resources: [{group: apps/v1}]}]", "may not have a version"),
        ("[", "not valid YAML"),
    ],
)
def test_a_faulty_policy_is_refused_with_its_cause(read, rules, complaint):
    with pytest.raises(SetupError, match=f"policy.yaml is not an audit policy: .*{complaint}"):
        read(f"{OPENING}rules: {rules}")
