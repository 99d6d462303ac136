"""Probes and lifecycle hooks, and the ports that they name."""

import re

from apiplane.api.causes import Cause
from apiserver.kinds.checks import (
    ANYTHING,
    NON_NEGATIVE,
    PORT_NUMBER,
    POSITIVE,
    REQUIRED,
    Check,
    Rule,
    each,
    exactly_one,
    fields,
    holds,
    named,
    one_of,
    refused,
)

_is_port_name = re.compile(r"(?=.*[a-z])[a-z0-9]++(?:-[a-z0-9]++)*+").fullmatch
_is_header_name = re.compile("[-A-Za-z0-9]+").fullmatch


def port_name(text: str) -> list[str]:
    if len(text) > 15:
        return ["must be no more than 15 characters"]
    if not _is_port_name(text):
        return ["must be lower case letters and digits, with a letter and only single inner '-'"]
    return []


PORT_NAME = named(port_name)


def _port(port: int | str, field: str, found: list[Cause]) -> None:
    (PORT_NAME if isinstance(port, str) else PORT_NUMBER)(port, field, found)


PORT_NUMBER_OR_NAME: Check = _port
_HEADER = holds(lambda header: _is_header_name(header["name"]), "a name is letters, digits and '-'")
_ACTIONS = {
    "exec": fields({"command": REQUIRED}),
    "httpGet": fields(
        {
            "port": PORT_NUMBER_OR_NAME,
            "scheme": one_of("HTTP", "HTTPS"),
            "httpHeaders": each(_HEADER, indexed=False),
        }
    ),
    "tcpSocket": fields({"port": PORT_NUMBER_OR_NAME}),
}
_PROBE_ACTION = exactly_one("handler type", _ACTIONS | {"grpc": fields({"port": PORT_NUMBER})})
_TIMINGS: dict[str, Rule] = {
    "initialDelaySeconds": NON_NEGATIVE,
    "timeoutSeconds": NON_NEGATIVE,
    "periodSeconds": NON_NEGATIVE,
    "successThreshold": NON_NEGATIVE,
    "failureThreshold": NON_NEGATIVE,
    "terminationGracePeriodSeconds": POSITIVE,
}


def _probe(name: str, rule: Check) -> Check:
    return fields(_TIMINGS | {name: rule}, _PROBE_ACTION)


_RESTARTING_PROBE = _probe("successThreshold", holds(lambda count: count == 1, "must be 1"))
# How long a hook may sleep depends on the pod.
_HOOK = exactly_one("handler type", _ACTIONS | {"sleep": ANYTHING})

SUPERVISION: dict[str, Rule] = {
    "lifecycle": fields({"postStart": _HOOK, "preStop": _HOOK}),
    "livenessProbe": _RESTARTING_PROBE,
    "startupProbe": _RESTARTING_PROBE,
    "readinessProbe": _probe(
        "terminationGracePeriodSeconds",
        refused("must not be set for readiness probes"),
    ),
}
"""The fields of a container that runs for as long as its pod."""
