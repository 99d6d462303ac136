"""Which CustomResourceDefinitions are accepted, and which fields are blamed in the others."""

import base64
import copy
import random

import pytest

from tests.support.manifests import widget_crd
from tests.support.random_schemas import random_schema, spoil

STRING = {"type": "string"}
POD = {"apiVersion": "v1", "kind": "Pod"}
EMBEDDED = {"type": "object", "x-kubernetes-embedded-resource": True}


def struct(**properties):
    return {"type": "object", "properties": properties}


SCHEMA = struct(
    metadata=struct(name=STRING),
    spec=struct(
        **dict.fromkeys("abcdefghi", STRING),
        ratio={"type": "number"},
        labels={"type": "object", "additionalProperties": STRING},
    ),
)
V1 = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": SCHEMA}}
V2 = V1 | {"name": "v2", "storage": False}
SCALE = {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"}


def webhook(reviews=("v1",), **client):
    settings = {"conversionReviewVersions": list(reviews), "clientConfig": client}
    return {"conversion": {"strategy": "Webhook", "webhook": settings}}


def service(**fields):
    return webhook(service={"namespace": "a", "name": "b", **fields})


def version(**fields):
    return {"versions": [V1 | fields]}


def with_schema(schema, **fields):
    return version(schema={"openAPIV3Schema": schema}, **fields)


def column(**fields):
    declared = {"name": "A", "type": "string", "jsonPath": ".a"} | fields
    return version(additionalPrinterColumns=[declared])


def selectable(*paths):
    return version(selectableFields=[{"jsonPath": path} for path in paths])


def embedded_metadata(**properties):
    return with_schema(struct(spec=EMBEDDED | struct(metadata=struct(**properties))))


def ruled(*rules, **keywords):
    return with_schema(struct(spec=STRING | keywords | {"x-kubernetes-validations": list(rules)}))


SPECS = {
    "names": [
        {},
        *({"group": group} for group in ("", "nodot", "Up.example.com", "other.example.com")),
        *({"scope": scope} for scope in ("", "Cluster", "Global")),
        {"names": None},
        {"preserveUnknownFields": True},
        *(
            {"names": {"kind": "Widget", "plural": "widgets"} | names}
            for names in (
                *({"kind": ""}, {"kind": "1st"}, {"kind": "my-Kind"}, {"listKind": "Widget"}),
                *({"plural": ""}, {"plural": "Widgets"}, {"singular": "a.b"}),
                *({"shortNames": ["a", "B", ""]}, {"categories": ["all", "-"]}),
            )
        ),
    ],
    "versions": [
        *({"versions": each} for each in ([], [V1, V2], [V1, V1], [V2], [V1, V2 | {"name": "V"}])),
        {"versions": [V1, V2 | {"schema": None}]},
        {"versions": [V1, V2 | {"schema": {"openAPIV3Schema": STRING}}]},
        {"versions": [V1, V2 | {"subresources": {"scale": {}}}]},
        *(version(name=name) for name in ("", "1", "v1.0", "stable")),
        *(version(schema=schema) for schema in (None, {})),
        version(served=False),
        version(deprecationWarning="Old."),
        *(
            version(deprecated=True, deprecationWarning=text)
            for text in ("Old.", "", "a" * 257, "é" * 129, "a\nb", "a\u00a0b")
        ),
        *(
            version(subresources={"scale": SCALE | paths})
            for paths in (
                *({}, {"specReplicasPath": ""}, {"specReplicasPath": ".status.n"}),
                *({"statusReplicasPath": "status.n"}, {"labelSelectorPath": ""}),
                *({"labelSelectorPath": ".spec.s"}, {"labelSelectorPath": ".s"}),
            )
        ),
    ],
    "columns": [
        *(column(), column(name=""), column(type=""), column(type="array"), column(format="url")),
        *(column(jsonPath=path) for path in ("", "a", ".", ".a[")),
        *(
            selectable(path)
            for path in (
                *(".spec.a", "", "spec.a", ".spec", ".spec.", ".spec.z", ".spec.ratio"),
                *(".spec['a']", ".spec.labels.any", ".metadata.name", ".metadata.uid"),
            )
        ),
        selectable(".spec.a", ".spec.a"),
        selectable(*(f".spec.{name}" for name in "abcdefghi")),
        {"versions": [*selectable(".spec.a")["versions"], V2]},
        {
            "versions": [
                *selectable(".spec.a")["versions"],
                V2 | {"schema": {"openAPIV3Schema": struct()}},
            ]
        },
    ],
    "conversion": [
        *({"conversion": each} for each in ({}, {"strategy": "X"}, {"strategy": "Webhook"})),
        {"conversion": webhook(url="https://a")["conversion"] | {"strategy": "None"}},
        webhook(),
        webhook(url="https://a", service={"namespace": "a", "name": "b"}),
        webhook(url="https://a", caBundle="Cg=="),
        *(
            webhook(url=url)
            for url in (
                *("https://a:1/b", "", "a", "http://a", "https://", "https://u@a", "https://a?q"),
                *("https://a#f", "https://a:port", "https://[", "https://a b", "HTTPS://a"),
            )
        ),
        *(webhook(each, url="https://a") for each in ([], ["v2"], ["v1", "v1"], ["v1beta1", "!"])),
        *(service(), service(name=""), service(namespace=""), service(port=0), service(port=65536)),
        *(service(path=path) for path in ("", "/", "//", "a", "/a/b/", "/a//b", "/A")),
    ],
    "schemas": [
        *(with_schema(each) for each in ({}, STRING, SCHEMA | {"nullable": True})),
        *(
            with_schema(schema, subresources={"status": {}})
            for schema in (SCHEMA, STRING, SCHEMA | {"not": {}}, SCHEMA | {"minProperties": 0})
        ),
        *(
            with_schema(struct(metadata={"type": "object"} | keywords))
            for keywords in (
                *({"description": "Words."}, {"required": ["name"]}, {"default": {}}),
                *(struct(labels=STRING), struct(name=STRING | {"default": "a"}), EMBEDDED),
            )
        ),
        with_schema(struct(kind=STRING | {"default": "Widget"}, apiVersion={"type": "integer"})),
        *(
            with_schema(struct(spec=EMBEDDED | struct(a=STRING) | {"default": POD | change}))
            for change in (
                *({}, {"kind": 1}, {"kind": ""}, {"z": 1}, {"metadata": {"name": "a"}}),
                *({"metadata": {"name": "/"}}, {"metadata": {"name": 1}}),
            )
        ),
        with_schema(SCHEMA | {"default": {"spec": {}}}),
        with_schema(struct(a=STRING | {"format": "colour"}, b={"type": "integer", "format": "x"})),
        *(embedded_metadata(name=STRING | {"default": name}) for name in ("a", "a/b")),
        embedded_metadata(unknown=STRING | {"default": "a"}),
        embedded_metadata(labels=STRING | {"default": "a"}),
        embedded_metadata(labels={"type": "object", "additionalProperties": {"default": "a"}}),
        embedded_metadata(finalizers={"type": "array", "items": STRING | {"default": "!"}}),
    ],
    "rules": [
        ruled({"rule": "self != ''"}, default="a"),
        ruled({"rule": "self != ''"}, default=""),
        ruled({"rule": "self != oldSelf"}, default="a"),
        ruled({"rule": "oldSelf.hasValue()", "optionalOldSelf": True}, default="a"),
        *(ruled({"rule": rule}) for rule in ("", "self +", "self", "self.a")),
        ruled({"rule": "self +"}, default="a"),
        ruled({"rule": ""}, default="a", maxLength=5),
        ruled({"rule": "true", "reason": "No"}, default="a"),
        ruled({"rule": "true", "fieldPath": ".z"}, default=1),
        ruled({"rule": "self +"}, uniqueItems=True),
        ruled({"rule": "self +"}, pattern="("),
        ruled({"rule": "true", "message": " ", "reason": "No", "fieldPath": ".z"}, pattern="("),
        ruled({"rule": "true", "message": "a\nb", "messageExpression": " "}),
        with_schema(
            struct(
                a=STRING | {"x-kubernetes-validations": [{"rule": "self +"}]},
                b=STRING | {"uniqueItems": True},
            )
        ),
    ],
}


@pytest.mark.parametrize("topic", SPECS)
def test_definitions(both, topic):
    statuses = set()
    for change in SPECS[topic]:
        crd = widget_crd(both.group, SCHEMA)
        crd["spec"] |= change
        statuses.add(both.create(crd, dryRun="All").status)
    assert statuses == {201, 422}


def test_groups_of_the_kubernetes_project_need_approval(both):
    def status(group, approval):
        crd = widget_crd(group)
        crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": approval}
        return both.create(crd, dryRun="All").status

    assert [status(group, "") for group in ("k8s.io", "a.kubernetes.io")] == [422, 422]
    assert status("a.x-k8s.io", "") == 201
    assert {status("a.k8s.io", text) for text in ("yes", "/a", "a:b", "https://")} == {422}
    assert {status("a.k8s.io", text) for text in ("unapproved, a test", "https://a/1")} == {201}


def test_updates(both):
    crd = widget_crd(both.group, SCHEMA)
    both.install_crd(crd)

    def causes(**spec):
        answers = both.patch(crd, {"spec": spec}, dryRun="All")
        return {field for _, field in answers.causes}

    assert causes(names={"shortNames": ["other"]}, versions=[V1, V2]) == set()
    assert causes(scope="Cluster", names={"kind": "Other"}) == {"spec.scope", "spec.names.kind"}
    assert causes(group="a.b", names={"plural": "others"}) == {"spec.group", "spec.names.plural"}
    assert causes(versions=[V2 | {"storage": True}]) == {"status.storedVersions[0]"}
    assert causes(**with_schema(STRING))
    assert causes(**webhook(url="https://a", caBundle=base64.b64encode(b"junk").decode()))
    status = {"status": {"acceptedNames": {"plural": "A"}}}
    assert both.patch(crd, status, subresource="status", dryRun="All").status == 422


@pytest.mark.parametrize("seed", range(1))
def test_random_schemas(both, seed):
    rng = random.Random(seed)
    statuses = set()
    for _ in range(250):
        schema = copy.deepcopy(struct(spec=random_schema(rng)))
        for _ in range(rng.randint(1, 2)):
            spoil(rng, schema)
        statuses.add(both.create(widget_crd(both.group, schema), dryRun="All").status)
    assert statuses == {201, 422}
