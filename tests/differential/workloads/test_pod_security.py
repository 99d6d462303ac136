import copy
import random

import pytest

LABEL = "pod-security.kubernetes.io/"
CONTEXT = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
STRICT = {
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [{"name": "main", "image": "none", "securityContext": CONTEXT}],
}
IN_POD = [
    *({name: True} for name in ("hostNetwork", "hostPID", "hostIPC")),
    {"volumes": [{"name": "v", "hostPath": {"path": "/"}}]},
    {"volumes": [{"name": "v", "nfs": {"server": "nfs", "path": "/"}}]},
    {"volumes": [{"name": "v", "emptyDir": {}}]},
    {"initContainers": [{"name": "init", "image": "none"}]},
    {"securityContext": {}},
]
IN_EITHER_CONTEXT = [
    {"runAsNonRoot": False},
    *({"runAsUser": user} for user in (0, 1)),
    {"seccompProfile": {"type": "Unconfined"}},
    {"appArmorProfile": {"type": "Unconfined"}},
    *({"seLinuxOptions": {"type": kind}} for kind in ("spc_t", "container_engine_t")),
    {"seLinuxOptions": {"user": "u"}},
]
IN_POD_CONTEXT = [
    {"sysctls": [{"name": name, "value": "1"}]}
    for name in ("kernel.msgmax", "net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies")
]
IN_CONTAINER_CONTEXT = [
    {"privileged": True, "allowPrivilegeEscalation": True},
    {"allowPrivilegeEscalation": None},
    {"capabilities": {}},
    *(
        {"capabilities": {"drop": ["ALL"], "add": [c]}}
        for c in ("KILL", "NET_RAW", "NET_BIND_SERVICE")
    ),
]
IN_CONTAINER = [
    {"ports": [{"containerPort": 80, "hostPort": 80}]},
    {"livenessProbe": {"tcpSocket": {"host": "other", "port": 1}}},
]


def specs():
    yield STRICT
    for changes, pick in [
        (IN_POD, lambda spec: spec),
        (IN_EITHER_CONTEXT + IN_POD_CONTEXT, lambda spec: spec["securityContext"]),
        (IN_CONTAINER, lambda spec: spec["containers"][0]),
        (IN_EITHER_CONTEXT + IN_CONTAINER_CONTEXT, lambda s: s["containers"][0]["securityContext"]),
    ]:
        for change in changes:
            pick(spec := copy.deepcopy(STRICT)).update(change)
            yield spec


def pod(spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}


def label(both, eventually, **labels):
    """kube-apiserver reads namespaces from a cache: wait until it acts on the version's name."""
    named = {LABEL + key.replace("_", "-"): value for key, value in labels.items()}
    reply = both.patch(f"/api/v1/namespaces/{both.namespace}", {"metadata": {"labels": named}})
    level, version = next(iter(labels.values())), labels.get("enforce_version", "latest")

    def acted_on():
        answer = both.theirs.create(pod(STRICT | {"hostPID": True}), dryRun="All")
        return f"{level}:{version}" in f"{answer.body}{answer.warnings}"

    eventually(acted_on)
    return reply


@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_each_check_in_each_release(both, eventually, level):
    for version in ("latest", "v1.21", f"v1.{random.Random(level).randrange(22, 34)}"):
        label(both, eventually, enforce=level, enforce_version=version)
        statuses = {both.create(pod(spec), dryRun="All").status for spec in specs()}
        assert statuses == {201, 403}


def test_workloads_and_present_pods_are_warned_about(both, eventually):
    loose = STRICT | {"hostPID": True}
    label(both, eventually, warn="baseline")
    assert both.create(pod(loose)).warnings
    assert label(both, eventually, enforce="restricted").warnings
    template = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "t"}}
    assert both.create(template | {"template": {"spec": loose}}).warnings
    both.patch(pod(loose), {"metadata": {"labels": {"a": "b"}}}).ok()
    swap = [{"op": "replace", "path": "/spec/containers/0/image", "value": "other"}]
    assert both.patch(pod(loose), swap, "application/json-patch+json").status == 403
