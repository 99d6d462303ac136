"""The roles and bindings that every server has. Each allows what it does in Kubernetes."""

from collections.abc import Iterator, Mapping, Sequence

from apiplane.api.apiservice import TRUST_NAME, TRUST_NAMESPACE
from apiplane.api.objects import Json
from apiplane.api.request import ANONYMOUS, AUTHENTICATED, MASTERS
from apiserver.auth.rbac import components
from apiserver.auth.rbac.components import MANAGER, SCHEDULER, rules_of
from apiserver.kinds.policy.rbac import GROUP

AUTOUPDATE = "rbac.authorization.kubernetes.io/autoupdate"
"""Set this annotation to "false" on a default to keep the server from repairing it."""

_READ = "get list watch"
_WRITE = "create delete deletecollection patch update"
_ALL = "create delete deletecollection get list patch update watch"
_HEALTH = "/healthz /livez /readyz"
_INTO_PODS = "pods/attach pods/exec pods/portforward pods/proxy services/proxy"
_WORKLOADS = "daemonsets deployments deployments/scale replicasets replicasets/scale"
_WORKLOAD_STATUS = "daemonsets/status deployments/status replicasets/status"
_NETWORKING = "ingresses networkpolicies"
_TRUST_READER = f"{TRUST_NAME}-reader"


def _may(verbs: str, resources_by_group: Mapping[str, str]) -> list[Json]:
    return [
        {"verbs": verbs.split(), "apiGroups": [group], "resources": sorted(resources.split())}
        for group, resources in resources_by_group.items()
    ]


def _may_get(urls: str) -> list[Json]:
    return [{"verbs": ["get"], "nonResourceURLs": sorted(urls.split())}]


def _with_status(resources: str) -> str:
    return " ".join(f"{resource} {resource}/status" for resource in resources.split())


_VIEW = _may(
    _READ,
    {
        "": "bindings configmaps endpoints events limitranges pods/log serviceaccounts "
        "replicationcontrollers/scale "
        + _with_status("namespaces persistentvolumeclaims pods replicationcontrollers")
        + " "
        + _with_status("resourcequotas services"),
        "apps": f"{_WORKLOADS} {_WORKLOAD_STATUS} controllerrevisions "
        "statefulsets statefulsets/scale statefulsets/status",
        "autoscaling": _with_status("horizontalpodautoscalers"),
        "batch": _with_status("cronjobs jobs"),
        "discovery.k8s.io": "endpointslices",
        "extensions": f"{_WORKLOADS} {_WORKLOAD_STATUS} {_NETWORKING} "
        "ingresses/status replicationcontrollers/scale",
        "networking.k8s.io": f"{_NETWORKING} ingresses/status",
        "policy": _with_status("poddisruptionbudgets"),
        "resource.k8s.io": "resourceclaims resourceclaims/status resourceclaimtemplates",
    },
)
_EDIT = [
    *_may(_ALL, {"": f"{_INTO_PODS} secrets", "coordination.k8s.io": "leases"}),
    *_may("create", {"": "pods/eviction serviceaccounts/token"}),
    *_may("impersonate", {"": "serviceaccounts"}),
    *_may(
        _WRITE,
        {
            "": "configmaps events persistentvolumeclaims pods serviceaccounts services "
            "replicationcontrollers replicationcontrollers/scale",
            "apps": f"{_WORKLOADS} deployments/rollback statefulsets statefulsets/scale",
            "autoscaling": "horizontalpodautoscalers",
            "batch": "cronjobs jobs",
            "extensions": f"{_WORKLOADS} {_NETWORKING} "
            "deployments/rollback replicationcontrollers/scale",
            "networking.k8s.io": _NETWORKING,
            "policy": "poddisruptionbudgets",
            "resource.k8s.io": "resourceclaims resourceclaimtemplates",
        },
    ),
]
_ADMIN = [
    *_may("create", {"authorization.k8s.io": "localsubjectaccessreviews"}),
    *_may(_ALL, {GROUP: "rolebindings roles"}),
]

_AGGREGATED = {"admin": (_ADMIN, ""), "edit": (_EDIT, "admin"), "view": (_VIEW, "edit")}
"""For each, the rules that it starts with and the role that includes it."""

_PLAIN: Mapping[str, tuple[list[Json], Sequence[str]]] = {
    "cluster-admin": (
        [*_may("*", {"*": "*"}), {"verbs": ["*"], "nonResourceURLs": ["*"]}],
        [MASTERS],
    ),
    "system:auth-delegator": (
        _may(
            "create",
            {
                "authentication.k8s.io": "tokenreviews",
                "authorization.k8s.io": "subjectaccessreviews",
            },
        ),
        [],
    ),
    "system:basic-user": (
        _may(
            "create",
            {
                "authorization.k8s.io": "selfsubjectaccessreviews selfsubjectrulesreviews",
                "authentication.k8s.io": "selfsubjectreviews",
            },
        ),
        [AUTHENTICATED],
    ),
    "system:discovery": (
        _may_get(f"{_HEALTH} /version /version/ /api /api/* /apis /apis/* /openapi /openapi/*"),
        [AUTHENTICATED],
    ),
    "system:monitoring": (
        [
            *_may_get(f"{_HEALTH} /healthz/* /livez/* /readyz/* /metrics /metrics/slis"),
            *_may("get", {"": "nodes/metrics"}),
        ],
        ["system:monitoring"],
    ),
    "system:public-info-viewer": (
        _may_get(f"{_HEALTH} /version /version/"),
        [AUTHENTICATED, *ANONYMOUS.groups],
    ),
    "system:service-account-issuer-discovery": (
        _may_get(
            "/.well-known/openid-configuration /.well-known/openid-configuration/ "
            "/openid/v1/jwks /openid/v1/jwks/"
        ),
        ["system:serviceaccounts"],
    ),
}
"""For each, its rules and the groups that it is bound to."""


def _default(kind: str, name: str, labels: Json | None = None, **fields: object) -> Json:
    meta = {
        "name": name,
        "labels": {"kubernetes.io/bootstrapping": "rbac-defaults", **(labels or {})},
        "annotations": {AUTOUPDATE: "true"},
    }
    if not kind.startswith("Cluster"):
        meta["namespace"] = TRUST_NAMESPACE
    return {"kind": kind, "metadata": meta, **fields}


def _part_of(role: str) -> Json:
    return {f"{GROUP}/aggregate-to-{role}": "true"} if role else {}


def default_objects() -> Iterator[Json]:
    for name, (rules, including) in _AGGREGATED.items():
        yield _default("ClusterRole", f"system:aggregate-to-{name}", _part_of(name), rules=rules)
        selecting = {"clusterRoleSelectors": [{"matchLabels": _part_of(name)}]}
        yield _default("ClusterRole", name, _part_of(including), aggregationRule=selecting)
    for name, (rules, groups) in _PLAIN.items():
        yield _default("ClusterRole", name, rules=rules)
        if groups:
            yield _binding("ClusterRole", name, [_subject("Group", group) for group in groups])
    rules = [rule | {"resourceNames": [TRUST_NAME]} for rule in _may(_READ, {"": "configmaps"})]
    yield _default("Role", _TRUST_READER, rules=rules)
    yield from _for_components()


def _for_components() -> Iterator[Json]:
    for name, rows in components.COMPONENTS.items():
        yield _default("ClusterRole", name, rules=rules_of(rows))
        user = SCHEDULER if name == components.VOLUME_SCHEDULER else name
        yield _binding("ClusterRole", name, [_subject("User", user)])
    for account, rows in components.CONTROLLERS.items():
        name = f"system:controller:{account}"
        yield _default("ClusterRole", name, rules=rules_of(rows))
        yield _binding("ClusterRole", name, [_subject("ServiceAccount", account)])
    users = [_subject("User", MANAGER), _subject("User", SCHEDULER)]
    yield _binding(
        "Role", _TRUST_READER, users, "system::extension-apiserver-authentication-reader"
    )


def _subject(kind: str, name: str) -> Json:
    """A ServiceAccount is one of kube-system."""
    place = {"namespace": TRUST_NAMESPACE} if kind == "ServiceAccount" else {"apiGroup": GROUP}
    return {"kind": kind, "name": name, **place}


def _binding(role_kind: str, role: str, subjects: list[Json], name: str = "") -> Json:
    reference = {"apiGroup": GROUP, "kind": role_kind, "name": role}
    return _default(f"{role_kind}Binding", name or role, roleRef=reference, subjects=subjects)
