"""What an author says about a field, in `Annotated`, beyond its type."""

from typing import NamedTuple

from msgspec import Meta

from apiplane.schema.protobuf.structural import NUMBER

COLUMN, SELECTABLE, REPLICAS, SCALE_SELECTOR = "Column", "Selectable", "Replicas", "ScaleSelector"
LIST_KEYS = "x-kubernetes-list-map-keys"


class Heading(NamedTuple):
    name: str
    wide: bool


def Column(name: str, *, wide: bool = False) -> Meta:
    """Shows the field in `kubectl get`; if `wide`, only with `-o wide`."""
    return Meta(extra={COLUMN: Heading(name, wide)})


def Selectable() -> Meta:
    """Lets `--field-selector` name the field."""
    return Meta(extra={SELECTABLE: True})


def Replicas() -> Meta:
    """On one integer under `spec`, and perhaps one under `status`, gives the kind /scale."""
    return Meta(extra={REPLICAS: True})


def ScaleSelector() -> Meta:
    """On a string: the label selector that /scale reports, which autoscalers need."""
    return Meta(extra={SCALE_SELECTOR: True})


def MergeKey(key: str, *more: str) -> Meta:
    """Patches and applies merge this list of structs item by item, matched by these fields.

    A strategic merge patch can match by the first alone.
    """
    return Meta(extra_json_schema={LIST_KEYS: [key, *more]})


def Atomic() -> Meta:
    """Patches and applies replace this struct or map whole, and it has one owner."""
    keywords = {"x-kubernetes-map-type": "atomic", "x-kubernetes-patch-strategy": "replace"}
    return Meta(extra_json_schema=keywords)


def ProtoField(number: int) -> Meta:
    """The field's number, in a kind with `protobuf=True`. Never change or reuse one."""
    return Meta(extra_json_schema={NUMBER: number})
