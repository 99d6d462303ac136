"""PodPresets, as stored objects."""

from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.selectors import validate_label_selector
from apiserver.kinds.cells import PLAIN_COLUMNS
from apiserver.kinds.checks import fields, using
from apiserver.kinds.declared import Declared
from apiserver.kinds.pods.defaults import default_variables, default_volume
from apiserver.kinds.pods.environment import ENV, ENV_FROM
from apiserver.kinds.pods.volumes import check_mounts, check_volumes

ANNOTATION_DOMAIN = "podpreset.admission.kubernetes.io"
ANNOTATION_PREFIX = "podpreset-"

_LONGEST_NAME = 63 - len(ANNOTATION_PREFIX)
_CONTENTS = ("env", "envFrom", "volumes", "volumeMounts")


def _contents(spec: Json, field: str) -> Iterator[Cause]:
    if spec.keys().isdisjoint(_CONTENTS):
        yield causes.required(field, f"must have one of {', '.join(_CONTENTS)}")
    found: list[Cause] = []
    volumes = check_volumes(spec.get("volumes", []), f"{field}.volumes", found)
    yield from found
    if "volumeMounts" in spec:
        yield from check_mounts(spec, volumes, field)


_SPEC = fields(
    {"selector": using(validate_label_selector), "env": ENV, "envFrom": ENV_FROM}, using(_contents)
)


class PodPreset(Declared):
    has_generation = True
    columns = PLAIN_COLUMNS
    rules = fields({"spec": _SPEC})

    def check_name(self, name: str) -> list[str]:
        if len(name) > _LONGEST_NAME:
            return [f"must have at most {_LONGEST_NAME} characters, to fit in an annotation's key"]
        return super().check_name(name)

    def default(self, obj: Json) -> None:
        default_variables(obj["spec"])
        for volume in obj["spec"].get("volumes", ()):
            default_volume(volume)
