"""The same requests leave the same audit events as on kube-apiserver."""

import json

import pytest

from tests.support.api import JSON_PATCH
from tests.support.manifests import config_map
from tests.support.servers import USER_TOKEN, Reference
from tests.support.waiting import eventually

POLICY = """
apiVersion: audit.k8s.io/v1
kind: Policy
omitManagedFields: true
rules:
- {level: None, users: ["system:apiserver"]}
- {level: None, nonResourceURLs: ["/readyz*"]}
- level: Request
  verbs: [create, patch]
  resources: [{resources: [configmaps]}]
  namespaces: [default]
- level: RequestResponse
  resources: [{resources: [configmaps], resourceNames: [a]}]
  omitStages: [RequestReceived]
- {level: None, userGroups: [developers], nonResourceURLs: [/apis]}
- {level: Metadata, resources: [{resources: ["*/status"]}], omitStages: [ResponseComplete]}
- {level: Metadata}
"""
MAPS = "/api/v1/namespaces/default/configmaps"


def send_requests(api):
    """Gives the IDs that it put on them."""
    sent = []

    def call(method, path, body=None, token=api.token, headers=None, **options):
        sent.append(f"call-{len(sent)}")
        headers = {"Audit-ID": sent[-1], **(headers or {})}
        reply = api.with_token(token).request(method, path, body, headers=headers, **options)
        assert reply.headers["Audit-Id"] == sent[-1]
        return reply

    forwarded = {"X-Forwarded-For": "10.0.0.1, junk", "X-Real-Ip": "10.0.0.2"}
    made = call("POST", MAPS, config_map("a", x="y"), headers=forwarded).ok()
    call("POST", MAPS, config_map("a", x="y"))
    call("GET", f"{MAPS}/a")
    call("PUT", f"{MAPS}/a", made)
    call("PATCH", f"{MAPS}/a", [], content_type=JSON_PATCH)
    call("GET", MAPS, fieldSelector="metadata.name=b")
    call("GET", MAPS, watch="true", timeoutSeconds=1)
    call("DELETE", f"{MAPS}/a")
    call("GET", f"{MAPS}/a")
    call("POST", "/api/v1/namespaces", {"metadata": {"name": "audited"}})
    call("GET", "/api/v1/namespaces/audited/status")
    call("GET", "/apis/apps/v1/deployments")
    call("GET", "/version")
    call("GET", "/readyz")
    call("GET", MAPS, token="wrong")
    call("GET", MAPS, token=None)
    call("GET", MAPS, token=USER_TOKEN)
    call("GET", MAPS, token=USER_TOKEN, watch="true")
    call("GET", "/api", token=USER_TOKEN)
    call("GET", "/apis", token=USER_TOKEN)
    call("GET", MAPS, headers={"Impersonate-User": "bob"})
    call("GET", MAPS, headers={"Impersonate-User": "bob"}, token=USER_TOKEN)
    call("GET", "/api/v1")
    return sent


def comparable(value):
    varying = ("uid", "resourceVersion", "creationTimestamp", "message")
    if isinstance(value, str):
        # We name the binding and the role that allowed a request, but not the binding's subject.
        return value.partition(" to Group ")[0]
    if not isinstance(value, dict):
        return value
    return {
        key: "..." if key in varying or key.endswith("Timestamp") else comparable(item)
        for key, item in value.items()
    }


def events_of(server, log):
    ids = send_requests(server.api)

    def complete():
        events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        assert (ids[-1], "ResponseComplete") in [(e["auditID"], e["stage"]) for e in events]
        return events

    events = eventually(complete)
    return {id: [comparable(event) for event in events if event["auditID"] == id] for id in ids}


@pytest.fixture
def flags(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    policy = f"--audit-policy-file={tmp_path}/policy.yaml"
    return lambda name: (policy, f"--audit-log-path={tmp_path / name}")


def test_events_match(start_server, start_etcd, flags, tmp_path):
    etcd_flags = start_etcd().flags("/registry")
    (tmp_path / "reference").mkdir()
    reference = Reference(
        tmp_path / "reference", *etcd_flags, "--watch-cache=false", *flags("theirs")
    )
    try:
        reference.launch()
        ours = events_of(start_server(*flags("ours")), tmp_path / "ours")
        theirs = events_of(reference.wait_until_ready(), tmp_path / "theirs")
    finally:
        reference.kill()
    assert sum(map(len, theirs.values())) > 30
    for id, events in theirs.items():
        assert ours[id] == events
