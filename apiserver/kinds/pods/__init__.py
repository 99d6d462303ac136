"""Pods, and the pod templates that workloads carry."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn
from apiserver.kinds.pods.bindings import Binding
from apiserver.kinds.pods.pod import Pod
from apiserver.kinds.pods.presets import PodPreset
from apiserver.kinds.pods.templates import PodTemplate

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    ("v1", "Binding"): Binding,
    ("v1", "Pod"): Pod,
    ("v1", "PodTemplate"): PodTemplate,
    ("settings.k8s.io/v1alpha1", "PodPreset"): PodPreset,
}
