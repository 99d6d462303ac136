"""Who may do what, and how much: RBAC, admission, quotas, priorities, devices."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {}
