"""The built-in kinds that are not workloads, from the manifests in `cluster/`."""

import random

import pytest

from apiplane.schema.builtin import schema_of
from apiserver.kinds import core, network, policy, storage
from tests.support.api import TABLE
from tests.support.cluster_samples import SAMPLES, sample, stored
from tests.support.mutations import mutated, mutations

CHANGES_PER_SAMPLE = 3
KINDS = {**core.KINDS, **network.KINDS, **policy.KINDS, **storage.KINDS}
UNMUTATED = (
    # A dry run on kube-apiserver does not hold these to their range.
    *("nodePort", "healthCheckNodePort"),
    # It raises the generation for these, although it does not store them.
    *("deprecatedTopology", "requestPolicy"),
)
UNCOMPARED_CELLS = {
    "FlowSchema/keepers": [5],  # From its status.
    "ResourceQuota/budget": [1, 2],
    "ResourceQuota/scoped": [1, 2],
    "IPAddress/192.0.2.9": [2],  # kube-apiserver sends a cell for which it has no column.
}


def unsettled(manifest):
    """One of the servers itself sets the status of these, a moment after they are created."""
    is_unsettled = manifest["kind"] in ("FlowSchema", "ResourceQuota")
    return ["status", "metadata.managedFields"] if is_unsettled else []


def changes(manifest, *, of_status):
    root = schema_of(manifest["apiVersion"], manifest["kind"]).root
    fields = [name for name in root.properties if name not in ("apiVersion", "kind", "metadata")]
    every = mutations(manifest, *(name for name in fields if (name == "status") == of_status))
    # For some kinds, kube-apiserver takes an empty list or map for a change from an absent one.
    return [
        (path, value)
        for path, value in every
        if path[-1] not in UNMUTATED and value not in ([], {})
    ]


def try_update(both, manifest, subresource=""):
    if not (ignore := unsettled(manifest)):
        manifest["metadata"]["resourceVersion"] = both.get(manifest).version
    return both.update(manifest, subresource, dryRun="All", ignore=ignore)


def test_every_kind_has_a_sample():
    shared = {(version, kind) for version, kind in KINDS if not version.endswith("v1alpha1")}
    assert {(one["apiVersion"], one["kind"]) for one in SAMPLES.values()} == shared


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
        cells = [f"rows.*.cells.{index}" for index in UNCOMPARED_CELLS.get(title, ())]
        options = {"headers": TABLE, "includeObject": "None", "ignore": cells}
        assert len(both.list(manifest, fieldSelector=named, **options).ok()["rows"]) == 1
        both.delete(manifest, dryRun="All", ignore=ignore).ok()
        if not ignore and manifest["kind"] != "Namespace":  # Only apiplane empties those.
            both.patch(manifest, {"metadata": {"finalizers": ["example.com/hold"]}}).ok()
            both.delete(manifest).ok()
            both.patch(manifest, {"metadata": {"finalizers": None}}).ok()


def test_names_and_finalizers_of_every_kind(both):
    titles = {(one["apiVersion"], one["kind"]): title for title, one in SAMPLES.items()}
    for title in titles.values():
        manifest = sample(both, title)
        for metadata in (
            {"name": "1.a"},
            {"name": "A:" + "a" * 70},
            {"generateName": "a-"},
            {**manifest["metadata"], "finalizers": ["bare"]},
        ):
            both.create(manifest | {"metadata": metadata}, dryRun="All")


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
    variant(both, *places[0], "authorizer.group('').resource('pods').check('get').allowed()").ok()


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
