"""The spec of a PersistentVolumeClaim, which pods and StatefulSets also carry as a template."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.metadata import validate_annotations, validate_labels
from apiplane.api.objects import Json
from apiplane.api.selectors import validate_label_selector
from apiserver.kinds.amounts import POSITIVE_AMOUNT, round_requirements
from apiserver.kinds.checks import (
    REQUIRED,
    each,
    fields,
    forbidden,
    holds,
    named,
    one_of,
    required,
    run,
    unless_empty,
    using,
    when,
)

ACCESS_MODE_ABBREVIATIONS = {
    "ReadWriteOnce": "RWO",
    "ReadOnlyMany": "ROX",
    "ReadWriteMany": "RWX",
    "ReadWriteOncePod": "RWOP",
}
ACCESS_MODES = required(
    each(one_of(*ACCESS_MODE_ABBREVIATIONS), indexed=False),
    when(
        lambda modes: ACCESS_MODE_ABBREVIATIONS.keys() & modes > {"ReadWriteOncePod"},
        forbidden("may not use ReadWriteOncePod with other access modes"),
    ),
)
VOLUME_MODE = one_of("Block", "Filesystem")
CLASS_NAME = unless_empty(named(names.dns_subdomain))


def _storage_request(resources: Json, field: str) -> Iterator[Cause]:
    if (size := resources.get("requests", {}).get("storage")) is None:
        yield causes.required(f"{field}[storage]")
    else:
        yield from run(POSITIVE_AMOUNT, size, f"{field}[storage]")


def _sources_agree(spec: Json) -> bool:
    source, reference = spec.get("dataSource"), spec.get("dataSourceRef")
    if source is None or reference is None:
        return True
    return not reference.get("namespace") and all(
        source.get(name) == reference.get(name) for name in ("apiGroup", "kind", "name")
    )


_DATA_SOURCE = fields(
    {
        "name": REQUIRED,
        "kind": REQUIRED,
        "apiGroup": unless_empty(named(names.dns_subdomain)),
        "namespace": unless_empty(named(names.dns_label)),
    },
    holds(
        lambda source: source.get("apiGroup") or source["kind"] == "PersistentVolumeClaim",
        "must be a PersistentVolumeClaim unless it names an apiGroup",
    ),
)
_SPEC = fields(
    {
        "accessModes": ACCESS_MODES,
        "selector": using(validate_label_selector),
        "resources": using(_storage_request),
        "storageClassName": CLASS_NAME,
        "volumeAttributesClassName": CLASS_NAME,
        "volumeMode": VOLUME_MODE,
        "dataSource": _DATA_SOURCE,
        "dataSourceRef": _DATA_SOURCE,
    },
    holds(_sources_agree, "dataSource must match dataSourceRef"),
)


def check_template_metadata(metadata: Json, field: str) -> Iterator[Cause]:
    """The template of a claim may have only labels and annotations."""
    yield from validate_labels(metadata.get("labels"), f"{field}.labels")
    yield from validate_annotations(metadata.get("annotations"), f"{field}.annotations")
    for name in sorted(metadata.keys() - {"labels", "annotations"}):
        yield causes.forbidden(f"{field}.{'uID' if name == 'uid' else name}", "cannot be set")


def default_claim_spec(spec: Json) -> None:
    spec.setdefault("volumeMode", "Filesystem")
    round_requirements(spec["resources"])


def validate_claim_spec(spec: Json, field: str) -> list[Cause]:
    return run(_SPEC, spec, field)
