"""What a stock kube-apiserver must hold for an extension to work behind it."""

import base64
from collections.abc import Iterator, Sequence

from apiplane.api.apiservice import TRUST_NAMESPACE
from apiplane.api.objects import Json
from apiplane.rest.published import Published
from apiplane.sdk.registration import api_service
from apiplane.sdk.stock import Placement

_RBAC = "rbac.authorization.k8s.io"
_RULES = [
    {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]},
    {
        "apiGroups": ["authorization.k8s.io"],
        "resources": ["subjectaccessreviews"],
        "verbs": ["create"],
    },
]


def manifests(
    published: Sequence[Published], placement: Placement, port: int, host: str | None
) -> Iterator[Json]:
    """With a `host`, the Service leads there. Otherwise to the Pods labelled with its name."""
    place = {"name": placement.name, "namespace": placement.namespace}
    bundle = base64.b64encode(placement.authority_pem()).decode()
    yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": place}
    yield from _rights(place)
    target = (
        {"type": "ExternalName", "externalName": host}
        if host
        else {"selector": {"app.kubernetes.io/name": placement.name}}
    )
    spec = {**target, "ports": [{"name": "https", "port": port}]}
    yield {"apiVersion": "v1", "kind": "Service", "metadata": place, "spec": spec}
    for entry in published:
        registration = api_service(entry)
        registration["spec"] |= {"service": place | {"port": port}, "caBundle": bundle}
        yield registration


def _rights(account: Json) -> Iterator[Json]:
    name = f"apiplane-extension:{account['namespace']}:{account['name']}"
    head = {"apiVersion": f"{_RBAC}/v1"}
    yield head | {"kind": "ClusterRole", "metadata": {"name": name}, "rules": _RULES}
    for kind, role, scope in (
        ("ClusterRole", name, {}),
        ("Role", "extension-apiserver-authentication-reader", {"namespace": TRUST_NAMESPACE}),
    ):
        yield head | {
            "kind": f"{kind}Binding",
            "metadata": {"name": name, **scope},
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", **account}],
        }
