"""The comparison hides what a server may choose, and nothing more."""

import json
import time
import uuid
from http.client import HTTPMessage

import pytest

from apiplane.api.objects import timestamp
from tests.support.api import Reply
from tests.support.comparison import difference
from tests.support.manifests import config_map


def reply(body, status=200, warning=None):
    headers = HTTPMessage()
    if warning:
        headers["Warning"] = warning
    return Reply(status, headers, json.dumps(body).encode())


def failure(field, message="", reason="Invalid"):
    causes = [{"reason": "FieldValueInvalid", "field": field, "message": message}]
    status = {"kind": "Status", "status": "Failure", "reason": reason, "message": message}
    return reply(status | {"details": {"causes": causes}}, 422)


def generated(suffix, age):
    metadata = {
        "generateName": "a-",
        "name": f"a-{suffix}",
        "uid": str(uuid.uuid4()),
        "resourceVersion": str(age),
        "creationTimestamp": timestamp(time.time() - age),
    }
    return reply({"metadata": metadata, "spec": {"clusterIP": f"10.96.0.{age}"}})


def test_what_servers_choose_is_ignored():
    assert not difference(generated("bcdfg", 1), generated("hjklm", 9))
    assert not difference(failure("spec", "one wording"), failure("spec", "another"))
    assert not difference(reply({"a": [{"b": 1}]}), reply({"a": [{"b": 2}]}), ignore=["a.*.b"])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (reply({}), reply({}, 201)),
        (reply({}), reply({}, warning='299 - "careful"')),
        (reply({}), reply({"a": None})),
        (reply({"a": 1}), reply({"a": True})),
        (reply({"a": [1, 2]}), reply({"a": [2, 1]})),
        (reply({"at": "2001-01-01T00:00:00Z"}), reply({"at": "2002-01-01T00:00:00Z"})),
        (reply({"resourceVersion": "1"}), reply({})),
        (
            reply({"managedFields": [{"manager": "a"}]}),
            reply({"managedFields": [{"manager": "b"}]}),
        ),
        (generated("bcdfg", 1), generated("bcd", 1)),
        (failure("spec.a"), failure("spec.b")),
        (failure("spec"), failure("spec", reason="BadRequest")),
    ],
)
def test_all_else_counts(ours, theirs):
    assert difference(ours, theirs)


def test_each_server_gets_its_own_values_and_a_mismatch_is_shown(both):
    manifest = config_map("a", key="same")
    manifest["metadata"]["resourceVersion"] = both.create(manifest).version
    assert both.update(manifest | {"data": {"key": "new"}}).status == 200
    assert both.update(manifest).status == 409
    both.ours.patch(manifest, {"data": {"key": "ours"}}).ok()
    with pytest.raises(AssertionError, match=r'- +"key": "new"\n\+ +"key": "ours"'):
        both.get(manifest)
