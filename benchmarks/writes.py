"""Rows that write."""

import secrets
import sys
from functools import partial
from pathlib import Path

import yaml

from apiplane.schema import protobuf
from benchmarks import objects, wrk
from benchmarks.work import Work, expect, expect_names, items
from benchmarks.wrk import KEY, NUMBER, Request
from tests.support.api import APPLY_PATCH, MERGE_PATCH
from tests.support.processes import Service
from tests.support.servers import USER_TOKEN, environment
from tests.support.waiting import eventually

_RBAC = "rbac.authorization.k8s.io"


def create(target):
    def check(sent, _):
        expect_names("the objects created", items(target), range(sent))

    return Work(Request("POST", target.collection, target.manifest), check)


def create_from_yaml(target):
    work, body = create(target), yaml.safe_dump(target.manifest).encode()
    return work._replace(request=Request("POST", target.collection, body, "application/yaml"))


def create_from_protobuf(target):
    """The server makes up the names, since a number would change the lengths in the message."""
    meta = {"generateName": "object-", "labels": {"app": "checkout"}}
    body = protobuf.encode(target.manifest | {"metadata": meta})
    request = Request("POST", target.collection, body, "application/vnd.kubernetes.protobuf")
    return Work(request, lambda sent, _: expect("the objects created", len(items(target)), sent))


def create_as_user(target):
    """One binding grants it, among many for others."""
    head = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": f"{target.group}-{NUMBER}"}}
    rule = {"apiGroups": [target.group], "resources": ["*"], "verbs": ["create"]}
    role = target.api.create(
        head | {"kind": "ClusterRole", "metadata": {"name": target.group}, "rules": [rule]}
    ).ok()
    binding = head | {
        "kind": "ClusterRoleBinding",
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "User", "name": f"user-{NUMBER}"}],
    }
    others = Request("POST", target.api.collection(binding), binding)
    wrk.send(target.api, others, range(target.crowd), target.connections)
    own = {"kind": "RoleBinding", "metadata": {"name": "own"}}
    target.api.create(binding | own | {"subjects": [{"kind": "User", "name": "alice"}]}).ok()
    user = target.api.with_token(USER_TOKEN)
    eventually(lambda: user.post(target.collection, {}).status != 403)
    work = create(target)
    return work._replace(
        request=partial(wrk.send, user, work.request, connections=target.connections)
    )


def create_past_webhook(target):
    folder = target.server.log.parent
    program = [sys.executable, Path(__file__).with_name("webhook.py")]
    webhook = Service(
        [*program, f"--kubeconfig={target.server.kubeconfig}"],
        folder / f"webhook-{secrets.token_hex(4)}.log",
        env=environment(GROUP=target.group),
    )
    target.stack.callback(webhook.launch().kill)
    probe = objects.widget(target.group) | {"metadata": {"name": "probe"}}
    eventually(lambda: "annotations" in target.api.create(probe, dryRun="All").ok()["metadata"])

    def check(sent, _):
        marked = [each for each in items(target) if "annotations" in each["metadata"]]
        expect_names("the objects that the webhook marked", marked, range(sent))

    return create(target)._replace(check=check)


def update(target):
    """Each writer puts back an object of its own, at the version that its last reply had."""
    path = f"{target.collection}/object-{KEY}"
    writers = min(target.connections, target.stored)
    return Work(partial(wrk.increment, target.api, path, writers), _changed(target))


def increment(target):
    """All writers read one object, add one and put it back. Only successes count."""
    path = f"{target.collection}/object-0"

    def check(sent, _):
        spec = target.api.get(path).ok()["spec"]
        expect("the counter", spec["replicas"] - 1, sent)

    return Work(partial(wrk.increment, target.api, path, target.connections), check)


def merge_patch(target):
    return _patch(target, "", {"spec": {"revision": f"r{NUMBER}"}}, MERGE_PATCH)


def apply(target):
    manifest = objects.widget(target.group, KEY)
    manifest["spec"]["revision"] = f"r{NUMBER}"
    return _patch(target, "?fieldManager=benchmark&force=true", manifest, APPLY_PATCH)


def delete(target):
    def check(sent, _):
        expect_names("the objects left", items(target), range(sent, target.stored))

    return Work(Request("DELETE", f"{target.collection}/object-{NUMBER}"), check)


def _patch(target, query, body, content_type):
    path = f"{target.collection}/object-{KEY}{query}"
    return Work(Request("PATCH", path, body, content_type), _changed(target))


def _changed(target):
    def check(sent, _):
        # Every write changes the spec, and so counts once in its object's generation.
        changes = sum(item["metadata"]["generation"] - 1 for item in items(target))
        expect("the number of changes", changes, sent)

    return check
