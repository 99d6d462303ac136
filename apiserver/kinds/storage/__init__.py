"""Volumes, their claims and classes, and what CSI drivers publish."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {}
