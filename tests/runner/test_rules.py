"""Placement, variables and what is supported."""

import pytest

from aggregator.servers.runner.environment import expand, expand_all
from aggregator.servers.runner.placement import Room
from aggregator.servers.runner.sources import ConfigError
from aggregator.servers.runner.support import unsupported

NODE = {
    "metadata": {"name": "here", "labels": {"disk": "ssd", "cores": "8"}},
    "status": {"allocatable": {"cpu": "2", "pods": "3"}},
}


def asking(cpu, name="c", **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **more}


def pod(cpu="0", phase="Running", **spec):
    return {"spec": {"containers": [asking(cpu)], **spec}, "status": {"phase": phase}}


def affinity(key, operator, *values, kind="matchExpressions"):
    terms = [{kind: [{"key": key, "operator": operator, "values": list(values)}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return pod(affinity={"nodeAffinity": required})


@pytest.mark.parametrize(
    ("candidate", "residents", "objection"),
    [
        (pod("2"), [], None),
        (pod("1"), [pod("1001m")], "Insufficient cpu"),
        (pod("1"), [pod("2", "Succeeded")], None),
        (pod(), [pod("3")], None),
        (pod(), [pod()] * 3, "Insufficient pods"),
        (pod("2", initContainers=[asking("2", "i")]), [], None),
        (pod("1", initContainers=[asking("3", "i")]), [], "Insufficient cpu"),
        (pod("2", initContainers=[asking("1", "s", restartPolicy="Always")]), [], "Insufficient"),
        (pod(nodeSelector={"disk": "ssd"}), [], None),
        (pod(nodeSelector={"disk": "tape"}), [], "nodeSelector"),
        (affinity("cores", "Gt", "4"), [], None),
        (affinity("disk", "NotIn", "ssd"), [], "affinity"),
        (affinity("metadata.name", "In", "here", kind="matchFields"), [], None),
    ],
)
def test_what_fits(candidate, residents, objection):
    found = ", ".join(Room(NODE, residents).objections(candidate))
    assert objection in found if objection else not found


def test_taints_and_cordons_must_be_tolerated():
    taint = {"key": "k", "value": "v", "effect": "NoSchedule"}
    room = Room(NODE | {"spec": {"taints": [taint], "unschedulable": True}}, [])
    tolerations = ([], [taint], [taint | {"value": "other"}], [{"operator": "Exists"}])
    assert [len([*room.objections(pod(tolerations=each))]) for each in tolerations] == [2, 1, 2, 0]


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(A)", "1-1"),
        ("$$(A) $$$(A) $$", "$(A) $1 $"),
        ("$(missing) $A $() $", "$(missing) $A $() $"),
        ("$(B)", "$(A)"),
        ("$(A $$", "$(A $"),
        ("$(echo $(A))", "$(echo $(A))"),
    ],
)
def test_references_expand_once(text, expanded):
    assert expand(text, {"A": "1", "B": "$(A)"}) == expanded


def test_expansion_is_bounded():
    with pytest.raises(ConfigError, match="expand to over"):
        expand_all(["$(A)"] * 10_000, {"A": "x" * 10_000})


def test_all_that_is_unsupported_is_named():
    container = {"name": "c", "securityContext": {"privileged": True}}
    volumes = [{"name": "h", "hostPath": {"path": "/"}}, {"name": "e", "emptyDir": {}}]
    spec = {"hostPID": True, "hostNetwork": True, "volumes": volumes, "containers": [container]}
    assert unsupported(spec, shares_network=True) == (
        "the runner does not support hostPID, hostPath (volume h), "
        "securityContext.privileged (container c)"
    )
    assert "hostNetwork" in unsupported(spec, shares_network=False)
