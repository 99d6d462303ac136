"""The built-in kinds that are not workloads, from the manifests in `cluster/`."""

import contextlib
import random
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from apiplane.api.objects import clone, decode, encode
from apiplane.schema.builtin import schema_of
from apiserver.kinds import core, network, policy, storage
from tests.support.mutations import mutated, mutations
from tests.support.waiting import eventually

TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
NODE_PORTS = ("nodePort", "healthCheckNodePort")
CHANGES_PER_SAMPLE = 4
KINDS = {**core.KINDS, **network.KINDS, **policy.KINDS, **storage.KINDS}
SAMPLES = {
    f"{manifest['kind']}/{manifest['metadata']['name']}": manifest
    for path in sorted((Path(__file__).parent / "cluster").glob("*.yaml"))
    for manifest in yaml.load_all(path.read_text(), yaml.CSafeLoader)
}
WRITTEN_BY_CONTROLLERS = {"FlowSchema", "ServiceCIDR"}
"""kube-apiserver itself sets the status of these, a moment after they are created."""


def sample(both, title):
    manifest = decode(encode(SAMPLES[title]).replace(b"NAMESPACE", both.namespace.encode()))
    if manifest["kind"] == "Namespace":
        manifest["metadata"]["name"] = f"{both.namespace}-other"
    return manifest


def unsettled(manifest):
    if manifest["kind"] in WRITTEN_BY_CONTROLLERS:
        return ["status", "metadata.managedFields", "metadata.finalizers"]
    return []


@contextlib.contextmanager
def stored(both, manifest):
    try:
        yield both.create(manifest).ok()
    finally:
        both.ours.delete(manifest)
        both.theirs.delete(manifest)


def changes(manifest, *, of_status):
    root = schema_of(manifest["apiVersion"], manifest["kind"]).root
    fields = [name for name in root.properties if name not in ("apiVersion", "kind", "metadata")]
    every = mutations(manifest, *(name for name in fields if (name == "status") == of_status))
    # A dry run on kube-apiserver does not hold node ports to their range.
    return [(path, value) for path, value in every if path[-1] not in NODE_PORTS]


def try_update(both, manifest, subresource=""):
    if not (ignore := unsettled(manifest)):
        manifest["metadata"]["resourceVersion"] = both.get(manifest).version
    return both.update(manifest, subresource, dryRun="All", ignore=ignore)


def test_every_kind_has_a_sample():
    assert {(one["apiVersion"], one["kind"]) for one in SAMPLES.values()} == KINDS.keys()


@pytest.mark.parametrize("title", SAMPLES)
def test_life_of_an_object(both, title):
    manifest = sample(both, title)
    ignore, named = unsettled(manifest), f"metadata.name={manifest['metadata']['name']}"
    both.update(manifest, dryRun="All")
    with stored(both, manifest):
        both.update(manifest, ignore=ignore)
        both.patch(manifest, {"metadata": {"labels": {"new": "label"}}}, ignore=ignore).ok()
        both.apply(manifest, force=True, ignore=ignore)
        if "status" in manifest:
            patch = {"metadata": {"labels": {"by": "status"}}, "status": manifest["status"]}
            both.patch(manifest, patch, subresource="status", ignore=ignore).ok()
        cells = ["rows.*.cells.5"] if manifest["kind"] == "FlowSchema" else []
        options = {"headers": TABLE, "includeObject": "None", "ignore": cells}
        assert len(both.list(manifest, fieldSelector=named, **options).ok()["rows"]) == 1
        both.delete(manifest, ignore=ignore).ok()


@pytest.mark.parametrize("title", SAMPLES)
def test_one_field_changes(both, title):
    manifest, choose = sample(both, title), random.Random(title)

    def some(of_status):
        every = changes(manifest, of_status=of_status)
        chosen = choose.sample(every, min(len(every), CHANGES_PER_SAMPLE))
        return [mutated(manifest, *change) for change in chosen]

    for changed in some(of_status=False):
        both.create(changed, dryRun="All")
    with stored(both, manifest):
        for changed in some(of_status=False):
            try_update(both, changed)
        for changed in some(of_status=True) if "status" in manifest else ():
            try_update(both, changed, "status")


REFUSED = [
    ("ConfigMap/settings", "data", {"logo.png": "twice"}),
    ("ConfigMap/settings", "data", {"..data": ""}),
    ("ConfigMap/settings", "data.colour", "a" * 2**20),
    ("ConfigMap/settings", "metadata.finalizers", ["bare"]),
    ("Secret/opaque", "stringData.big", "a" * 2**20),
    ("Secret/opaque", "type", "kubernetes.io/tls"),
    ("Secret/opaque", "type", "kubernetes.io/basic-auth"),
    ("Secret/opaque", "type", "kubernetes.io/dockercfg"),
    ("Secret/opaque", "type", "kubernetes.io/service-account-token"),
    ("Namespace/aviary", "metadata.name", "a.b"),
    ("Namespace/aviary", "metadata.labels", {"pod-security.kubernetes.io/warn": "lax"}),
    ("Namespace/aviary", "spec.finalizers", ["bare"]),
    ("Event/parrot.1", "involvedObject.namespace", "elsewhere"),
    ("Event/parrot.3", "deprecatedCount", 2),
    ("Node/node-1", "spec.podCIDRs.1", "10.2.0.0/24"),
    ("Node/node-1", "spec.taints.1.effect", "NoSchedule"),
    ("Service/inner", "metadata.name", "1st"),
    ("Service/inner", "spec.ports.1", {"name": "again", "port": 80}),
    ("Service/inner", "spec.clusterIP", "192.0.2.1"),
    ("Service/inner", "spec.clusterIP", "fd00::1"),
    ("Service/inner", "spec.ipFamilyPolicy", "RequireDualStack"),
    ("Service/inner", "spec.externalIPs", ["127.0.0.1", "169.254.0.1", "ff02::1", "1.2.3"]),
    ("Service/headless", "spec.type", "NodePort"),
    ("Service/exposed", "spec.ports.2.nodePort", 30053),
    ("Service/balanced", "spec.loadBalancerSourceRanges", ["192.0.2.0/33"]),
    ("Endpoints/manual", "subsets.0.addresses.0.ip", "0.0.0.0"),
    ("EndpointSlice/manual-1", "endpoints.0.addresses.0", "fd00::1"),
    ("Ingress/front", "spec.rules.0.host", "192.0.2.1"),
    ("Ingress/front", "spec.rules.0.host", "a.*.example.com"),
    ("Ingress/front", "spec.rules.0.http.paths.0.path", "/a//b/.."),
    ("Ingress/legacy", "spec.ingressClassName", "another"),
    ("NetworkPolicy/fence", "spec.ingress.0.from.0.ipBlock.except", ["10.0.0.0/8", "fd00::/64"]),
    ("IPAddress/192.0.2.9", "metadata.name", "192.0.2.09"),
    ("ServiceCIDR/spare", "spec.cidrs", ["10.200.0.1/24"]),
    ("PersistentVolume/host", "spec.hostPath.path", "/"),
    ("PersistentVolume/host", "spec.nfs", {"server": "a", "path": "/"}),
    ("PersistentVolumeClaim/seeds", "spec.dataSourceRef", {"kind": "Other", "name": "origin"}),
    ("Role/keeper:Reader", "rules.0", {"nonResourceURLs": ["/"], "verbs": ["get"]}),
    ("LimitRange/bounds", "spec.limits.0.defaultRequest", {"example.com/perch": "500m"}),
    ("ResourceQuota/scoped", "spec.scopes", ["Terminating", "NotTerminating"]),
    ("ResourceQuota/scoped", "spec.hard", {"services": "1"}),
    ("PriorityClass/urgent", "value", 2_000_000_000),
    ("PriorityClass/urgent", "metadata.name", "system-mine"),
    ("MutatingWebhookConfiguration/changer", "webhooks.0.clientConfig.url", "http://u@a/?q#f"),
    ("MutatingWebhookConfiguration/changer", "webhooks.0.rules.0.resources", ["a/*", "a/b"]),
    ("MutatingWebhookConfiguration/changer", "webhooks.0.rules.0.resources", ["*", "a"]),
    ("ValidatingAdmissionPolicyBinding/few-parrots", "spec.validationActions.1", "Warn"),
    ("PriorityLevelConfiguration/queued", "spec.limited.limitResponse.queuing.handSize", 11),
    ("CertificateSigningRequest/Parrot:1", "spec.signerName", "kubernetes.io/legacy-unknown"),
]
WARNED_OF = [
    ("Service/inner", "spec.externalIPs", ["192.0.2.007"]),
    ("Service/inner", "spec.externalName", "example.com"),
    ("Service/headless", "spec.sessionAffinity", "ClientIP"),
    ("Service/balanced", "spec.loadBalancerSourceRanges", ["192.0.2.1/24"]),
    ("EndpointSlice/manual-1", "endpoints.0.addresses.0", "::ffff:10.1.0.9"),
    ("NetworkPolicy/fence", "spec.ingress.0.from.0.ipBlock", {"cidr": "FD00::/64"}),
    (
        "StorageClass/fast",
        "allowedTopologies.0.matchLabelExpressions.0.key",
        "beta.kubernetes.io/os",
    ),
]


def variant(both, title, path, value):
    steps = [int(step) if step.isdigit() else step for step in path.split(".")]
    return both.create(mutated(sample(both, title), steps, value), dryRun="All")


def test_refused_variants(both):
    for case in REFUSED:
        assert variant(both, *case).status == 422, case[:2]


def test_variants_that_draw_a_warning(both):
    for case in WARNED_OF:
        assert variant(both, *case).warnings, case[:2]


EXPRESSIONS = [
    "object.spec.count > 1",
    "object.spec.enabled",
    "variables.count",
    "variables.unknown == 1",
    "request.dryRun",
    "request.namespace.startsWith('a') && 'g' in request.userInfo.groups",
    "request.unknown == 1",
    "namespaceObject.metadata.labels['team'] == 'birds'",
    "authorizer.group('apps').resource('deployments').check('get').allowed()",
    "quantity(object.spec.size).isGreaterThan(quantity('1Gi'))",
    "'text'",
    "1 +",
    " ",
]


def test_admission_expressions_are_compiled(both):
    places = [
        ("ValidatingAdmissionPolicy/few-parrots", "spec.validations.0.expression"),
        ("ValidatingAdmissionPolicy/few-parrots", "spec.validations.0.messageExpression"),
        ("ValidatingAdmissionPolicy/few-parrots", "spec.auditAnnotations.0.valueExpression"),
        ("ValidatingAdmissionPolicy/few-parrots", "spec.variables.0.expression"),
        ("ValidatingAdmissionPolicy/few-parrots", "spec.matchConditions.0.expression"),
        ("ValidatingWebhookConfiguration/checker", "webhooks.0.matchConditions.0.expression"),
    ]
    outcomes = {variant(both, *place, text).status for place in places for text in EXPRESSIONS}
    assert outcomes == {201, 422}


def test_no_error_shows_a_secret(api):
    secret = clone(SAMPLES["Secret/pull"]) | {"immutable": True}
    api.create(secret).ok()
    secret["stringData"] = {".dockerconfigjson": "{hunter2", "bad key": "hunter2"}
    refusal = api.update(secret)
    assert len(refusal.causes) == 3
    assert b"hunter2" not in refusal.body
    assert b64encode(b"hunter2")[:8] not in refusal.body


SELECTIONS = {
    "Namespace/aviary": ["status.phase=Active"],
    "Secret/pull": ["type=kubernetes.io/dockerconfigjson"],
    "Node/node-1": ["spec.unschedulable=true"],
    "Service/headless": ["spec.type=ClusterIP", "spec.clusterIP=None"],
    "Event/parrot.1": ["involvedObject.kind=Pod", "involvedObject.uid=u1", "source=kubelet"],
    "Event/parrot.2": ["reportingComponent=example.com/keeper", "source=example.com/keeper"],
    "Event/parrot.3": ["regarding.name=parrot", "type=Warning", "reason=Spoke"],
    "ResourceSlice/room-1": ["spec.nodeName=node-1", "spec.driver=perch.example.com"],
    "CertificateSigningRequest/Parrot:1": ["spec.signerName=example.com/keeper"],
}


@pytest.mark.parametrize("title", SELECTIONS)
def test_field_selectors(both, title):
    manifest = sample(both, title)

    def select(selector):
        named = f"metadata.name={manifest['metadata']['name']},{selector}"
        return both.list(manifest, fieldSelector=named)

    with stored(both, manifest):
        for selector in SELECTIONS[title]:
            assert len(select(selector).ok()["items"]) == 1
            assert not select(selector.replace("=", "!=")).ok()["items"]
        assert select("spec.unknown=1").status == 400


def test_an_event_is_one_object_under_both_groups(both):
    modern = sample(both, "Event/parrot.3")
    legacy = {"apiVersion": "v1", "kind": "Event", "metadata": modern["metadata"]}
    both.apply(modern).ok()
    assert both.get(legacy).ok()["message"] == modern["note"]
    assert both.apply(legacy | {"message": "mine"}, fieldManager="rival").status == 409
    both.patch(legacy, {"message": "changed", "count": 2}).ok()
    assert both.get(modern).ok()["note"] == "changed"
    assert both.patch(modern, {"note": "again"}).causes == {("FieldValueInvalid", "message")}
    both.list(modern).ok()
    both.delete(legacy).ok()
    assert both.get(modern).status == 404


def test_a_namespace_waits_for_its_own_finalizers(both):
    manifest = sample(both, "Namespace/aviary")
    both.create(manifest).ok()
    both.patch(manifest, {"spec": {"finalizers": None}}).ok()
    assert both.patch(manifest, {"status": {"phase": "Terminating"}}, subresource="status").causes
    manifest["spec"] = {"finalizers": ["example.com/keeper"]}
    both.update(manifest, "finalize").ok()
    assert both.delete(manifest).ok()["status"]["phase"] == "Terminating"
    both.ours.update(manifest | {"spec": {}, "status": {}}, "finalize").ok()
    assert both.ours.get(manifest).status == 404


@pytest.mark.parametrize(
    ("titles", "marker", "field"),
    [
        (
            ("StorageClass/fast", "PersistentVolumeClaim/bound"),
            "storageclass.kubernetes.io/is-default-class",
            "storageClassName",
        ),
        (
            ("IngressClass/edge", "Ingress/front"),
            "ingressclass.kubernetes.io/is-default-class",
            "ingressClassName",
        ),
    ],
)
def test_default_classes(both, titles, marker, field):
    default, user = (sample(both, title) for title in titles)
    default["metadata"]["annotations"] = {marker: "true"}
    user["spec"].pop(field, None)

    def theirs_is_given():
        return field in both.theirs.create(user, dryRun="All").ok()["spec"]

    with stored(both, default):
        eventually(theirs_is_given)
        assert both.create(user).ok()["spec"][field] == default["metadata"]["name"]
        both.get(default, headers=TABLE, includeObject="None").ok()
    eventually(lambda: both.theirs.delete(user) and not theirs_is_given())


def test_only_a_bound_claim_of_a_willing_class_grows(both):
    claim, willing = sample(both, "PersistentVolumeClaim/seeds"), sample(both, "StorageClass/fast")
    claim["spec"]["storageClassName"] = willing["metadata"]["name"] = both.namespace

    def resize(client, size, **options):
        return client.patch(
            claim, {"spec": {"resources": {"requests": {"storage": size}}}}, **options
        )

    both.create(claim).ok()
    assert resize(both, "2Gi").status == 422
    bound = {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}
    both.patch(claim, bound, subresource="status").ok()
    assert resize(both, "2Gi").status == 403
    with stored(both, willing):
        eventually(lambda: resize(both.theirs, "3Gi", dryRun="All").ok())
        resize(both, "3Gi").ok()
        resize(both, "2Gi").ok()
        assert resize(both, "1Gi").status == 422


def test_a_signing_request_is_decided_only_through_approval(both):
    manifest = sample(both, "CertificateSigningRequest/Parrot:1")

    def decide(subresource, *types):
        conditions = [{"type": name, "status": "True"} for name in types]
        return both.patch(manifest, {"status": {"conditions": conditions}}, subresource=subresource)

    with stored(both, manifest):
        assert decide("status", "Approved").ok()["status"] == {}
        assert decide("approval", "Approved", "Denied").status == 422
        decide("approval", "Approved").ok()
        assert decide("approval", "Denied").status == 422
        decide("status", "Failed").ok()
        both.get(manifest, headers=TABLE, includeObject="None").ok()
