"""What the audit log holds, and what it never does."""

import base64
import json
import os
import time

import aiohttp
import pytest

from apiserver.audit.log_file import LogFile, Rotation
from tests.support.manifests import config_map
from tests.support.servers import ADMIN_TOKEN, run_apiplane
from tests.support.waiting import eventually

REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"


def secret(name, value):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": value}


def last_event(server, reply):
    return server.events(reply.headers["Audit-Id"])[-1]


def test_tokens_reach_no_log_and_no_error(watched, admin):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}
    admin.create(account).ok()
    issued = admin.post(admin.path(account, "token"), {"spec": {}})
    token = issued.ok()["status"]["token"]
    reviewed = admin.post(REVIEWS, {"spec": {"token": token}})
    failures = [
        admin.post(REVIEWS, {"spec": {"Token": token}}),
        admin.post(REVIEWS, {"spec": {"token": [token]}}),
        admin.post(REVIEWS, {"spec": token}),
        admin.post(REVIEWS, json.dumps(token)),
        admin.with_token(token).get("/api/v1/secrets"),
        admin.with_token(token + "x").get("/api"),
        admin.get("/nowhere", access_token=token, limit=1),
    ]
    assert last_event(watched, failures[-1])["requestURI"].endswith("token=[redacted]&limit=1")
    assert last_event(watched, reviewed)["responseObject"]["status"]["authenticated"] is True
    assert last_event(watched, issued)["responseObject"]["status"]["token"] == "[redacted]"
    assert all(reply.status >= 400 for reply in failures)
    written = watched.audit_log.read_text() + watched.output
    for text in (written, *(reply.body.decode() for reply in failures)):
        assert token[:30] not in text
        assert ADMIN_TOKEN not in text


def test_a_secret_is_recorded_only_by_a_rule_that_names_secrets(watched, admin):
    hidden = secret("hidden", {"password": "swordfish"})
    created = admin.create(hidden)
    admin.list(hidden).ok()
    admin.apply(hidden).ok()
    admin.patch(hidden, {"data": {"password": "swordfish!"}})
    admin.patch(hidden, [{"op": "swordfish"}], "application/json-patch+json")
    deleted = last_event(watched, admin.delete(hidden))
    assert last_event(watched, created)["objectRef"]["name"] == "hidden"
    assert deleted["responseStatus"]["status"] == "Success"
    for spelling in ("swordfish", base64.b64encode(b"swordfish").decode()):
        assert spelling not in watched.audit_log.read_text() + watched.output

    asked_for = admin.create(secret("asked-for", {"a": "b"})).ok()
    assert last_event(watched, admin.get(asked_for))["responseObject"]["data"] == {"a": "Yg=="}


def test_bodies_in_any_format_are_recorded_as_json(watched, admin):
    path, yaml = admin.collection(config_map("a")), "application/yaml"
    reply = admin.post(path, "metadata:\n  name: a\n", content_type=yaml, headers={"Accept": yaml})
    event = last_event(watched, reply)
    assert event["requestObject"] == {"metadata": {"name": "a"}}
    assert event["responseObject"]["kind"] == "ConfigMap"


def test_a_huge_list_is_left_out_and_marked(watched, admin):
    for name in "abcd":
        admin.create(config_map(name, text="x" * 900_000)).ok()
    event = last_event(watched, admin.list(config_map("")))
    assert "responseObject" not in event
    assert event["annotations"]["audit.k8s.io/truncated"] == "true"


@pytest.mark.parametrize("path", ["/api/v1/pods?limit=x", "/api/v1/pods?fieldSelector=x", "/a//b"])
def test_a_malformed_request_is_recorded(watched, admin, path):
    reply = admin.get(path, headers={"User-Agent": b"\xff\xfe", "X-Forwarded-For": b"::1%\xff"})
    assert last_event(watched, reply)["responseStatus"]["code"] == reply.status == 400


def test_a_watch_is_recorded_when_it_starts_and_when_its_client_leaves(watched, admin):
    with admin.stream(admin.collection(config_map("")), watch="true") as response:
        audit_id = response.headers["Audit-Id"]
        assert watched.audit_log.read_text().count(audit_id) == 2
        response.close()
    assert watched.events(audit_id)[-1]["responseStatus"]["code"] == 200


async def test_proxied_requests_and_exec_are_recorded(watched, admin, start_extension, transport):
    extension = start_extension(watched, transport)
    polly = extension.manifest("polly", phrase="hello")
    event = last_event(watched, admin.create(polly))
    assert (event["objectRef"]["apiGroup"], event["objectRef"]["name"]) == (
        extension.group,
        "polly",
    )
    assert (event["requestObject"], event["responseStatus"]["code"]) == (polly, 201)

    url = f"{admin.url}{admin.path(polly, 'exec')}?command=cat&stdin=1&stdout=1"
    headers = {"Authorization": f"Bearer {admin.token}", "Audit-ID": f"exec-over-{transport}"}
    async with (
        aiohttp.ClientSession(headers=headers) as session,
        session.ws_connect(url, protocols=["v5.channel.k8s.io"], ssl=admin.tls),
    ):
        pass
    received, *later = watched.events(headers["Audit-ID"])
    assert (received["verb"], received["objectRef"]["subresource"]) == ("create", "exec")
    assert "command=cat" in received["requestURI"]
    assert [each["responseStatus"]["code"] for each in later] == [101, 101]

    gauge = f'aggregator_unavailable_apiservice{{name="v1.{extension.group}"}} %d.0'
    assert gauge % 0 in admin.get("/metrics").body.decode()
    extension.kill()
    admin.get(f"/apis/{extension.api_version}/parrots")
    eventually(lambda: gauge % 1 in admin.get("/metrics").body.decode())


def test_without_a_policy_metadata_is_recorded(start_server, tmp_path):
    log = tmp_path / "audit.log"
    log.touch(0o644)
    start_server(f"--audit-log-path={log}").api.post(
        "/api/v1/namespaces/default/configmaps", config_map("a", b="c")
    ).ok()
    (event,) = map(json.loads, log.read_text().splitlines())
    assert (event["level"], event["objectRef"]["name"]) == ("Metadata", "a")
    assert "requestObject" not in event
    assert log.stat().st_mode & 0o777 == 0o600


def test_a_policy_without_a_log_is_refused():
    done = run_apiplane("serve", f"--audit-policy-file={__file__}")
    assert done.returncode == 2
    assert "--audit-policy-file needs --audit-log-path" in done.stderr


def test_rotation_keeps_the_newest_whole_lines_in_private_files(tmp_path):
    (tmp_path / "audit-notes.log").touch()
    log = LogFile(tmp_path / "audit.log", Rotation(max_bytes=7, max_backups=2))
    for number in range(10, 20):
        log.append(b"%d\n" % number)
    log.close()
    *backups, notes, current = sorted(tmp_path.iterdir())
    assert notes.name == "audit-notes.log"
    assert [each.read_text() for each in (*backups, current)] == [
        "14\n15\n",
        "16\n17\n",
        "18\n19\n",
    ]
    assert {each.stat().st_mode & 0o777 for each in (*backups, current)} == {0o600}


def test_old_logs_expire_and_a_removed_one_comes_back(tmp_path):
    old = tmp_path / "audit-2020-01-01T00-00-00.000.log"
    old.touch()
    os.utime(old, (0, time.time() - 3 * 86400))
    log = LogFile(tmp_path / "audit.log", Rotation(max_days=2))
    (tmp_path / "audit.log").unlink()
    log.append(b"event\n")
    log.close()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["event\n"]
