"""Services, and the kinds that route and address traffic."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {}
