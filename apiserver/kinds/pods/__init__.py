"""Pods, and the pod templates that workloads carry."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {}
