"""Who may do what, and how much: RBAC, admission, quotas, priorities, devices."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn
from apiserver.kinds.policy import (
    admission_policies,
    device_claims,
    devices,
    flow_control,
    rbac,
    webhooks,
)
from apiserver.kinds.policy.initializers import InitializerConfiguration
from apiserver.kinds.policy.limits import LimitRange, ResourceQuota
from apiserver.kinds.policy.priorities import PriorityClass
from apiserver.kinds.policy.signing_requests import CertificateSigningRequest

_BY_VERSION: Mapping[str, tuple[type[BuiltIn], ...]] = {
    "v1": (LimitRange, ResourceQuota),
    "admissionregistration.k8s.io/v1": (
        webhooks.MutatingWebhookConfiguration,
        webhooks.ValidatingWebhookConfiguration,
        admission_policies.ValidatingAdmissionPolicy,
        admission_policies.ValidatingAdmissionPolicyBinding,
    ),
    "admissionregistration.k8s.io/v1alpha1": (InitializerConfiguration,),
    "certificates.k8s.io/v1": (CertificateSigningRequest,),
    "flowcontrol.apiserver.k8s.io/v1": (
        flow_control.FlowSchema,
        flow_control.PriorityLevelConfiguration,
    ),
    "rbac.authorization.k8s.io/v1": (
        rbac.ClusterRole,
        rbac.ClusterRoleBinding,
        rbac.Role,
        rbac.RoleBinding,
    ),
    "resource.k8s.io/v1": (
        devices.DeviceClass,
        device_claims.ResourceClaim,
        device_claims.ResourceClaimTemplate,
        devices.ResourceSlice,
    ),
    "scheduling.k8s.io/v1": (PriorityClass,),
}

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    (version, kind.__name__): kind for version, kinds in _BY_VERSION.items() for kind in kinds
}
