"""What of a reply two servers must agree on."""

import difflib
import json
import re
import time

from apiplane.api.objects import dig, parse_timestamp

_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{6})?Z")
_SERVICE_ADDRESS = re.compile(r"10\.96\.\d+\.\d+")
_NODE_PORT_IN_CELL = re.compile(r"(?<=\d:)3\d{4}(?=/(TCP|UDP|SCTP))")
_CHOSEN_BY_SERVER = {"resourceVersion", "continue", "nodePort", "healthCheckNodePort"}
_GENERATED_SUFFIX, _MAX_GENERATED_PREFIX = 5, 58
_RECENT_SECONDS = 24 * 3600


def difference(ours, theirs, ignore=()):
    """A unified diff of two replies, which is empty if they agree."""
    texts = [
        json.dumps(outcome(reply, ignore), indent=2, sort_keys=True).splitlines()
        for reply in (theirs, ours)
    ]
    return "\n".join(difflib.unified_diff(*texts, "kube-apiserver", "apiplane", n=8, lineterm=""))


def outcome(reply, ignore=()):
    """`ignore` has dotted paths into the body, in which `*` is any key or index."""
    summary = {"code": reply.status, "warned": bool(reply.warnings)}
    try:
        body = json.loads(reply.body)
    except ValueError:
        return summary | {"text": reply.body.decode(errors="replace") * (reply.status < 400)}
    if dig(body, "kind") == "Status" and body.get("status") == "Failure":
        causes = sorted(f"{reason} {field}" for reason, field in reply.causes)
        body = {"reason": body.get("reason"), "causes": causes}
    for path in ignore:
        _drop(body, path.split("."))
    return summary | {"body": masked(body)}


def masked(value, key=""):
    """A copy with a placeholder for all that a server is free to choose."""
    if isinstance(value, dict):
        value = _without_ages(_without_generated_name(value))
        return {_masked_text(name): masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return _masked_list(value, key)
    if key in _CHOSEN_BY_SERVER and value:
        return f"<{key}>"
    return _masked_text(value) if isinstance(value, str) else value


def _masked_list(items, key):
    items = [masked(item) for item in items]
    if key == "conditions":
        return [item | {"message": "<message>"} if dig(item, "message") else item for item in items]
    # These are ordered by what was masked: times and generated names.
    if key == "managedFields" or any(dig(item, "metadata", "generateName") for item in items):
        items.sort(key=lambda item: json.dumps(item, sort_keys=True))
    return items


def _masked_text(text):
    # A time far from now came from the request, and must come back the same.
    if (match := _TIME.fullmatch(text)) and _is_recent(text):
        return "<microtime>" if match[1] else "<time>"
    text = _NODE_PORT_IN_CELL.sub("<nodePort>", text)
    return _SERVICE_ADDRESS.sub("<address>", _UID.sub("<uid>", text))


def _is_recent(text):
    try:
        return abs(parse_timestamp(text) - time.time()) < _RECENT_SECONDS
    except ValueError:
        return False


def _without_generated_name(value):
    prefix, name = dig(value, "metadata", "generateName"), dig(value, "metadata", "name")
    if not (prefix and isinstance(prefix, str) and isinstance(name, str)):
        return value
    prefix = prefix[:_MAX_GENERATED_PREFIX]
    if name[:-_GENERATED_SUFFIX] != prefix:
        return value
    return json.loads(json.dumps(value).replace(json.dumps(name), json.dumps(f"{prefix}<suffix>")))


def _without_ages(value):
    if value.get("kind") != "Table" or not value.get("columnDefinitions"):
        return value
    columns = [{**column, "description": "<message>"} for column in value["columnDefinitions"]]
    ages = {
        index
        for index, column in enumerate(columns)
        if column["type"] == "date" or column["name"] in ("Age", "Last Seen", "First Seen")
    }
    rows = [
        row
        | {
            "cells": [
                cell and "<age>" if i in ages else cell for i, cell in enumerate(row["cells"])
            ]
        }
        for row in value["rows"] or ()
    ]
    return value | {"columnDefinitions": columns, "rows": rows or value["rows"]}


def _drop(value, path):
    if isinstance(value, dict | list):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key in reversed(keys):
            if path[0] not in ("*", str(key)):
                continue
            if path[1:]:
                _drop(value[key], path[1:])
            else:
                del value[key]
