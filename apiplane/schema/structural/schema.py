"""The `Schema` of a kind that OpenAPI v3 describes."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import MAX_CAUSES
from apiplane.api.objects import Json, encode
from apiplane.schema.builtin import OBJECT_META, builtin_schema
from apiplane.schema.node import Node
from apiplane.schema.structural.checker import Checker
from apiplane.schema.structural.embedded import TYPE_FIELDS
from apiplane.schema.structural.faults import (
    NO_FIELD,
    Concern,
    Faults,
    Within,
    explain,
    first_causes,
    ratchet,
)
from apiplane.schema.structural.normalizer import EmbeddedPath, Pass, RootNormalizer
from apiplane.schema.structural.published import complete_tree, publish
from apiplane.schema.tree import build_tree

if TYPE_CHECKING:
    from apiplane.schema.cel import Rules

# Rules are type checked, and their cost estimated, on the promise that none of these occurs.
_BLOCKS_RULES = frozenset(
    f"FieldValue{fault}"
    for fault in ("NotSupported", "Required", "TooLong", "TooMany", "TypeInvalid")
)
_RULES_SKIPPED = causes.invalid(
    NO_FIELD, None, "some validation rules were not checked: correct the other errors first"
)


class StructuralSchema:
    """Takes a schema that is structural, and never changes it."""

    def __init__(self, open_api_v3_schema: Json) -> None:
        self._source = open_api_v3_schema
        self._checker = Checker(open_api_v3_schema)

    @cached_property
    def _declared(self) -> Node:
        return build_tree(self._source)

    @cached_property
    def root(self) -> Node:
        return complete_tree(self._declared, is_root=True)

    @cached_property
    def _normalizer(self) -> RootNormalizer:
        return RootNormalizer(self._declared)

    @cached_property
    def _rules(self) -> "Rules | None":
        if b"x-kubernetes-validations" not in encode(self._source):
            return None
        from apiplane.schema.cel import compile_rules

        return compile_rules(self._declared)

    def normalize(self, obj: Json) -> list[str]:
        if obj.get("metadata") is None:
            obj["metadata"] = {}
        unknown = self._normalizer.fields(obj, Pass())
        if not unknown:
            return unknown
        unknown.sort(
            key=lambda path: (type(path) is EmbeddedPath, not path.startswith(".metadata."), path)
        )
        return [path[1:] for path in unknown]

    def refresh(self, obj: Json) -> None:
        """`normalize` for a stored object. Drops what a newer schema would refuse to decode."""
        self._normalizer.fields(obj, Pass(is_stored=True))

    @cached_property
    def _pruner(self) -> RootNormalizer:
        return RootNormalizer(build_tree(self._source, defaults=False))

    def prune(self, obj: Json) -> None:
        """`normalize` without defaults, for an object converted from another version."""
        self._pruner.fields(obj, Pass())

    def validate(
        self, obj: Json, old: Json | None, subresource: str = "", warnings: list[str] | None = None
    ) -> list[Cause]:
        found: list[Cause] = []
        if faults := self._checker.faults(obj):
            found = first_causes(self._explain(faults, obj, old, subresource))
        if self._rules is None:
            return found
        if len(found) == MAX_CAUSES or any(cause.reason in _BLOCKS_RULES for cause in found):
            return [*found, _RULES_SKIPPED]
        return found + self._rules.validate(obj, old, warnings)

    def _explain(
        self, faults: Faults, obj: Json, old: Json | None, subresource: str
    ) -> Iterator[Cause]:
        held = faults
        if old is not None:
            # An object is converted before it is updated, so its type never ratchets.
            past = {name: value for name, value in old.items() if name not in TYPE_FIELDS}
            held = ratchet(faults, self._declared, obj, past, set())
        if subresource == "status":
            for fault in held:
                if isinstance(fault, Within) and fault.step == "status" and "status" in obj:
                    yield from explain(fault.faults, Concern.VALUE, "status")
        else:
            yield from explain(held, Concern.VALUE)
            yield from explain(faults, Concern.EMBEDDED)
        # Lists are forgiven all together, if any was at fault before.
        if old is None or not any(explain(self._checker.faults(old), Concern.LIST_TYPE)):
            yield from explain(faults, Concern.LIST_TYPE)

    def definitions(self) -> tuple[Json, Mapping[str, Json]]:
        metadata, components = builtin_schema(OBJECT_META).definitions()
        return publish(self._source, is_root=True), {**components, OBJECT_META: metadata}
