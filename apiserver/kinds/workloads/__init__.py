"""The kinds that run, scale and protect pods."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {}
