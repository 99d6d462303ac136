"""Requests and replies in protobuf on both servers."""

from apiplane.api.objects import encode
from apiplane.api.request import JSON, PROTOBUF
from apiplane.schema import protobuf
from tests.schema.populated import normalized
from tests.support.api import Reply
from tests.support.comparison import difference, masked
from tests.support.manifests import config_map, widget, widget_crd

BINARY = {"Accept": PROTOBUF}


def binary(both, method, path, obj=None, accept=PROTOBUF):
    """Sends protobuf and asks for it. Gives our reply, decoded, once both agree."""
    body = protobuf.encode(normalized(obj)) if isinstance(obj, dict) else obj
    replies = []
    for api in (both.ours, both.theirs):
        reply = api.request(method, path, body, headers={"Accept": accept}, content_type=PROTOBUF)
        assert reply.headers["Content-Type"] == PROTOBUF, reply.body
        replies.append(Reply(reply.status, reply.headers, encode(protobuf.decode(reply.body))))
    assert not (diff := difference(*replies)), diff
    return replies[0]


def test_the_life_of_an_object(both):
    obj = config_map("one", a="1") | {"immutable": False, "binaryData": {"b": "AP8="}}
    collection, path = both.ours.collection(obj), both.ours.path(obj)
    assert binary(both, "GET", collection).json["items"] is None
    assert binary(both, "POST", collection, obj).json["immutable"] is False
    assert binary(both, "PUT", path, obj | {"data": {"a": ""}}).json["data"] == {"a": ""}
    assert binary(both, "GET", path).status == 200
    assert len(binary(both, "GET", collection).json["items"]) == 1
    options = {"apiVersion": "v1", "kind": "DeleteOptions"}
    assert binary(both, "DELETE", path, options | {"preconditions": {"uid": ""}}).status == 409
    assert binary(both, "DELETE", path, options | {"dryRun": ["All"]}).status == 200
    assert binary(both, "DELETE", collection, options).json["kind"] == "ConfigMapList"


def test_errors(both):
    obj = config_map("one")
    collection = both.ours.collection(obj)
    secret = obj | {"kind": "Secret"}
    assert binary(both, "GET", f"{collection}/missing").status == 404
    assert binary(both, "POST", collection, config_map("Not A Name")).causes
    for body in (secret, b"", b"{}", b"k8s\0", b"k8s\0\x0a\x7f", protobuf.encode(obj)[:-2]):
        assert binary(both, "POST", collection, body).status == 400


def test_an_envelope_without_a_kind(both):
    nameless = b"k8s\0\x12\x05\x0a\x03\x0a\x01a"
    reply = binary(both, "POST", both.ours.collection(config_map("a")), nameless)
    assert reply.json["metadata"]["name"] == "a"


def test_custom_resources_have_only_their_metadata_in_protobuf(both):
    both.install_crd(widget_crd(both.group))
    obj = widget(both.group, "one")
    both.create(obj)
    collection = both.ours.collection(obj)
    view = f"{PROTOBUF};g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
    assert binary(both, "GET", both.ours.path(obj), accept=view).status == 200
    assert len(binary(both, "GET", collection, accept=f"{view}List").json["items"]) == 1
    assert both.get(obj, headers={"Accept": f"{PROTOBUF},{JSON}"}).status == 200
    assert both.ours.post(collection, b"k8s\0", content_type=PROTOBUF).status == 415


def test_watch(both):
    obj = config_map("one", a="1")
    both.create(obj)

    def frames(api):
        def next_event():
            event = stream.read(int.from_bytes(stream.read(4)))
            # The type is the first field, and the enveloped object is the rest.
            return event[2 : 2 + event[1]], masked(protobuf.decode(event[event.index(b"k8s\0") :]))

        with api.stream(api.collection(obj), watch=True, headers=BINARY) as stream:
            added = next_event()
            api.delete(obj).ok()
            return stream.headers["Content-Type"], added, next_event()

    assert frames(both.ours) == frames(both.theirs)
