"""The objects of one run. All that the test needs is in their metadata, so any kind will do."""

import re
import secrets
from pathlib import Path

import msgspec

from apiplane.api.encoding import load_yaml_documents
from apiplane.api.errors import ApiError, SetupError
from apiplane.api.objects import Json, dig, encode
from apiplane.client import Event
from apiplane.files import read_file
from apiserver.loadtest.checks import Series, Step

RUN_LABEL = "loadtest.apiplane.dev/run"
COUNT = "loadtest.apiplane.dev/count"
_PADDING = "loadtest.apiplane.dev/padding"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NAME = re.compile(r"loadtest-\w+-(?:c(?P<counter>\d+)|w(?P<writer>\d+)-(?P<number>\d+))")


class _Metadata(msgspec.Struct):
    namespace: str | None = None
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None


class _Manifest(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: _Metadata | None = None


def read_template(path: Path) -> Json:
    try:
        documents = load_yaml_documents(read_file(path))
        if len(documents) != 1:
            raise SetupError(f"{path} holds {len(documents)} manifests, and a template is one")
        msgspec.convert(documents[0], _Manifest)
    except (ApiError, msgspec.ValidationError) as error:
        raise SetupError(f"{path} is not a manifest: {error}") from error
    return dict(documents[0])


class Objects:
    def __init__(self, template: Json | None, size: int) -> None:
        """Copies of `template`, or ConfigMaps, padded to `size` bytes of JSON."""
        run = secrets.token_hex(4)
        self.selector = f"{RUN_LABEL}={run}"
        self._prefix = f"loadtest-{run}"
        self.end_marker = f"{self._prefix}-end"
        # The rest of the metadata is one object's own. Finalizers would also hold up deletes.
        labels = {**(dig(template, "metadata", "labels") or {}), RUN_LABEL: run}
        annotations = {**(dig(template, "metadata", "annotations") or {}), COUNT: "0"}
        annotations.pop(_LAST_APPLIED, None)
        self._metadata = {"labels": labels, "annotations": annotations}
        data: Json = {}
        self.template = template or {"apiVersion": "v1", "kind": "ConfigMap", "data": data}
        missing = size - len(encode(self.new(self.end_marker)))
        holder, key = (annotations, _PADDING) if template else (data, "padding")
        if (length := missing - len(f'"{key}":""')) > 0:
            holder[key] = secrets.token_hex(length)[:length]

    def new(self, name: str) -> Json:
        return {**self.template, "metadata": {"name": name, **self._metadata}}

    def name(self, step: Step) -> str:
        verb, owner = step.series
        if verb == "increment":
            return f"{self._prefix}-c{owner}"
        return f"{self._prefix}-w{owner}-{step.number}"


def count_of(counter: Json) -> int:
    text = str(dig(counter, "metadata", "annotations", COUNT))
    if not text.isdecimal():
        raise ApiError(f"the server did not keep the annotation {COUNT}")
    return int(text)


def step_of(event: Event) -> Step | None:
    """The write that an event reports, if it is a writer's."""
    match = _NAME.fullmatch(event.object["metadata"]["name"])
    if match and match["counter"] and event.type != "DELETED":
        return Step(Series("increment", int(match["counter"])), count_of(event.object))
    if match and match["writer"] and event.type != "MODIFIED":
        series = Series("create" if event.type == "ADDED" else "delete", int(match["writer"]))
        return Step(series, int(match["number"]))
    return None
