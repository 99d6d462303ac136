"""What Kubernetes' own controller manager and scheduler may do, as they expect to find it.

A row is `VERB...: TARGET...`, and a target is `resource[.group][/subresource][=name]`.
"""

from collections.abc import Iterable, Mapping, Sequence

from apiplane.api.objects import Json

MANAGER = "system:kube-controller-manager"
SCHEDULER = "system:kube-scheduler"
VOLUME_SCHEDULER = "system:volume-scheduler"

_EVENTS = "create patch update: events events.events.k8s.io"

COMPONENTS: Mapping[str, Sequence[str]] = {
    MANAGER: [
        "create: leases.coordination.k8s.io serviceaccounts/token "
        "subjectaccessreviews.authorization.k8s.io tokenreviews.authentication.k8s.io",
        "get update: leases.coordination.k8s.io=kube-controller-manager",
        "get create delete update: secrets",
        "get create update: serviceaccounts",
        "get: configmaps namespaces",
        "list watch: *.*",
        _EVENTS,
    ],
    SCHEDULER: [
        "create: bindings leases.coordination.k8s.io pods/binding "
        "subjectaccessreviews.authorization.k8s.io tokenreviews.authentication.k8s.io",
        "get list watch update: leases.coordination.k8s.io=kube-scheduler",
        "get list watch create delete deletecollection patch update: "
        "leasecandidates.coordination.k8s.io",
        "get list watch: csidrivers.storage.k8s.io csinodes.storage.k8s.io "
        "csistoragecapacities.storage.k8s.io deviceclasses.resource.k8s.io namespaces nodes "
        "persistentvolumeclaims persistentvolumes poddisruptionbudgets.policy replicasets.apps "
        "replicasets.extensions replicationcontrollers resourceslices.resource.k8s.io services "
        "statefulsets.apps volumeattachments.storage.k8s.io",
        "get list watch delete: pods",
        "patch update: pods/status",
        "get list watch patch update: resourceclaims.resource.k8s.io "
        "resourceclaims.resource.k8s.io/status",
        "update: pods/finalizers",
        _EVENTS,
    ],
    VOLUME_SCHEDULER: [
        "get list watch patch update: persistentvolumeclaims persistentvolumes",
        "get list watch: storageclasses.storage.k8s.io",
    ],
}

CONTROLLERS: Mapping[str, Sequence[str]] = {
    "attachdetach-controller": [
        "list watch: persistentvolumeclaims persistentvolumes pods",
        "get list watch: csidrivers.storage.k8s.io csinodes.storage.k8s.io nodes",
        "patch update: nodes/status",
        "get list watch create delete: volumeattachments.storage.k8s.io",
        _EVENTS,
    ],
    "certificate-controller": [
        "get list watch delete: certificatesigningrequests.certificates.k8s.io",
        "update: certificatesigningrequests.certificates.k8s.io/approval "
        "certificatesigningrequests.certificates.k8s.io/status",
        "approve sign: signers.certificates.k8s.io=kubernetes.io/kube-apiserver-client-kubelet",
        "sign: signers.certificates.k8s.io=kubernetes.io/kube-apiserver-client "
        "signers.certificates.k8s.io=kubernetes.io/kubelet-serving "
        "signers.certificates.k8s.io=kubernetes.io/legacy-unknown",
        "create: subjectaccessreviews.authorization.k8s.io",
        _EVENTS,
    ],
    "clusterrole-aggregation-controller": [
        "get list watch escalate patch update: clusterroles.rbac.authorization.k8s.io"
    ],
    "cronjob-controller": [
        "get list watch update: cronjobs.batch",
        "get list watch create delete patch update: jobs.batch",
        "update: cronjobs.batch/finalizers cronjobs.batch/status",
        "list watch delete: pods",
        _EVENTS,
    ],
    "daemon-set-controller": [
        "get list watch: daemonsets.apps daemonsets.extensions",
        "update: daemonsets.apps/finalizers daemonsets.apps/status "
        "daemonsets.extensions/finalizers daemonsets.extensions/status",
        "list watch: nodes",
        "list watch create delete patch: pods",
        "create: pods/binding",
        "get list watch create delete patch update: controllerrevisions.apps",
        _EVENTS,
    ],
    "deployment-controller": [
        "get list watch update: deployments.apps deployments.extensions pods",
        "update: deployments.apps/finalizers deployments.apps/status "
        "deployments.extensions/finalizers deployments.extensions/status",
        "get list watch create delete patch update: replicasets.apps replicasets.extensions",
        _EVENTS,
    ],
    "disruption-controller": [
        "get list watch: deployments.apps deployments.extensions poddisruptionbudgets.policy "
        "replicasets.apps replicasets.extensions replicationcontrollers statefulsets.apps",
        "update: poddisruptionbudgets.policy/status",
        "patch update: pods/status",
        "get: *.*/scale",
        _EVENTS,
    ],
    "endpoint-controller": [
        "get list watch: pods services",
        "get list watch create delete update: endpoints",
        "create: endpoints/restricted",
        _EVENTS,
    ],
    "endpointslice-controller": [
        "get list watch: nodes pods services",
        "update: services/finalizers",
        "get list watch create delete update: endpointslices.discovery.k8s.io",
        _EVENTS,
    ],
    "endpointslicemirroring-controller": [
        "get list watch: endpoints services",
        "update: endpoints/finalizers services/finalizers",
        "get list watch create delete update: endpointslices.discovery.k8s.io",
        _EVENTS,
    ],
    "ephemeral-volume-controller": [
        "get list watch: pods",
        "update: pods/finalizers",
        "get list watch create: persistentvolumeclaims",
        _EVENTS,
    ],
    "expand-controller": [
        "get list watch patch update: persistentvolumes",
        "patch update: persistentvolumeclaims/status",
        "get list watch: persistentvolumeclaims",
        "get: services",
        _EVENTS,
    ],
    "generic-garbage-collector": ["get list watch delete patch update: *.*", _EVENTS],
    "horizontal-pod-autoscaler": [
        "get list watch: *.custom.metrics.k8s.io *.external.metrics.k8s.io "
        "horizontalpodautoscalers.autoscaling",
        "update: horizontalpodautoscalers.autoscaling/status",
        "get update: *.*/scale",
        "list watch: pods pods.metrics.k8s.io",
        _EVENTS,
    ],
    "job-controller": [
        "get list watch patch update: jobs.batch",
        "update: jobs.batch/finalizers jobs.batch/status",
        "list watch create delete patch: pods",
        _EVENTS,
    ],
    "legacy-service-account-token-cleaner": [
        "get: configmaps=kube-apiserver-legacy-service-account-token-tracking",
        "delete patch: secrets",
    ],
    "namespace-controller": [
        "get list watch delete: namespaces",
        "update: namespaces/finalize namespaces/status",
        "get list watch delete deletecollection: *.*",
    ],
    "node-controller": [
        "get list watch delete patch update: nodes",
        "patch update: nodes/status pods/status",
        "get list watch delete: pods",
        _EVENTS,
    ],
    "persistent-volume-binder": [
        "get list watch create delete update: persistentvolumes",
        "update: persistentvolumeclaims/status persistentvolumes/status",
        "get list watch update: persistentvolumeclaims",
        "get list watch create delete: pods",
        "get list watch: storageclasses.storage.k8s.io",
        "list watch: nodes",
        "watch: events",
        "get: services",
        _EVENTS,
    ],
    "pod-garbage-collector": [
        "list watch delete: pods",
        "get list watch: nodes",
        "patch: pods/status",
    ],
    "pv-protection-controller": ["get list watch update: persistentvolumes", _EVENTS],
    "pvc-protection-controller": [
        "get list watch update: persistentvolumeclaims",
        "get list watch: pods",
        _EVENTS,
    ],
    "replicaset-controller": [
        "get list watch update: replicasets.apps replicasets.extensions",
        "update: replicasets.apps/finalizers replicasets.apps/status "
        "replicasets.extensions/finalizers replicasets.extensions/status",
        "list watch create delete patch: pods",
        _EVENTS,
    ],
    "replication-controller": [
        "get list watch update: replicationcontrollers",
        "update: replicationcontrollers/finalizers replicationcontrollers/status",
        "list watch create delete patch: pods",
        _EVENTS,
    ],
    "resource-claim-controller": [
        "get list watch: pods",
        "update: pods/finalizers",
        "get list watch create delete patch update: resourceclaims.resource.k8s.io",
        "patch update: pods/status resourceclaims.resource.k8s.io/status",
        _EVENTS,
    ],
    "resourcequota-controller": ["list watch: *.*", "update: resourcequotas/status", _EVENTS],
    "root-ca-cert-publisher": ["create update: configmaps", _EVENTS],
    "route-controller": ["list watch: nodes", "patch: nodes/status", _EVENTS],
    "selinux-warning-controller": [
        "get list watch: csidrivers.storage.k8s.io persistentvolumeclaims persistentvolumes pods",
        _EVENTS,
    ],
    "service-account-controller": ["create: serviceaccounts", _EVENTS],
    "service-cidrs-controller": [
        "get list watch patch update: servicecidrs.networking.k8s.io",
        "patch update: servicecidrs.networking.k8s.io/finalizers "
        "servicecidrs.networking.k8s.io/status",
        "get list watch: ipaddresses.networking.k8s.io",
        _EVENTS,
    ],
    "service-controller": [
        "get list watch: services",
        "patch update: services/status",
        "list watch: nodes",
        _EVENTS,
    ],
    "statefulset-controller": [
        "get list watch create delete patch update: controllerrevisions.apps pods",
        "get list watch: statefulsets.apps",
        "update: pods/finalizers statefulsets.apps/finalizers statefulsets.apps/status",
        "get list watch create delete update: persistentvolumeclaims",
        _EVENTS,
    ],
    "ttl-after-finished-controller": ["get list watch delete: jobs.batch", _EVENTS],
    "ttl-controller": ["list watch patch update: nodes", _EVENTS],
    "validatingadmissionpolicy-status-controller": [
        "get list watch: validatingadmissionpolicies.admissionregistration.k8s.io",
        "get patch update: validatingadmissionpolicies.admissionregistration.k8s.io/status",
        _EVENTS,
    ],
    "volumeattributesclass-protection-controller": [
        "get list watch: persistentvolumeclaims persistentvolumes",
        "get list watch update: volumeattributesclasses.storage.k8s.io",
        _EVENTS,
    ],
}
"""By the ServiceAccount in kube-system that each acts as."""


def rules_of(rows: Iterable[str]) -> list[Json]:
    rules: list[Json] = []
    for row in rows:
        verbs, targets = row.split(":")
        resources: dict[tuple[str, str], list[str]] = {}
        for target in targets.split():
            path, _, name = target.partition("=")
            qualified, slash, subresource = path.partition("/")
            resource, _, group = qualified.partition(".")
            resources.setdefault((group, name), []).append(resource + slash + subresource)
        for (group, name), listed in resources.items():
            rule = {"verbs": verbs.split(), "apiGroups": [group], "resources": listed}
            rules.append(rule | {"resourceNames": [name]} if name else rule)
    return rules
