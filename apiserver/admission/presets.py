"""A new pod takes the variables and volumes of every PodPreset that selects it, or of none."""

import logging
from collections.abc import Callable
from functools import partial

from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, clone, encode_sorted, timestamp
from apiplane.api.selectors import label_selector
from apiplane.client import Collection
from apiplane.client.session import Connection
from apiplane.rest.behavior import Admission, Write
from apiserver.admission.namespace_rules import NamespaceRules
from apiserver.kinds.pods.annotations import MIRROR
from apiserver.kinds.pods.containers import lasting_containers
from apiserver.kinds.pods.presets import ANNOTATION_DOMAIN, ANNOTATION_PREFIX
from apiserver.kinds.pods.resources import equivalent
from apiserver.local import EVENTS

log = logging.getLogger(__name__)

_EXCLUDE = f"{ANNOTATION_DOMAIN}/exclude"
_KEYS = {"env": ("name",), "volumeMounts": ("mountPath", "name"), "volumes": ("name",)}
"""Two different items of a list conflict if they agree on any of these."""


class _Clash(Exception):
    pass


class PodPresets(Admission):
    def __init__(self, presets: NamespaceRules, client: Callable[[], Connection]) -> None:
        self._presets = presets
        self._client = client

    async def mutate(self, write: Write) -> None:
        request, pod = write.request, write.obj
        presets = self._presets.within(request.namespace)
        if not presets or not pod or write.old or not write.is_for("pods") or request.subresource:
            return
        meta = pod["metadata"]
        annotations = meta.get("annotations", {})
        if annotations.get(_EXCLUDE) == "true" or MIRROR in annotations:
            return
        labels = meta.get("labels", {})
        chosen = [
            one for _, one in presets if label_selector(one["spec"]["selector"]).matches(labels)
        ]
        if not chosen:
            return
        spec, applied = clone(pod["spec"]), {}
        for preset in chosen:
            name, version = preset["metadata"]["name"], preset["metadata"]["resourceVersion"]
            try:
                _inject(spec, preset["spec"])
            except _Clash as clash:
                why = f"no PodPreset was applied, because {name} conflicts on {clash}"
                request.warnings.append(why)
                write.afterwards += (partial(self._report, why),)
                return
            applied[f"{ANNOTATION_DOMAIN}/{ANNOTATION_PREFIX}{name}"] = version
        pod["spec"], meta["annotations"] = spec, annotations | applied

    async def _report(self, why: str, pod: Json) -> None:
        meta, now = pod["metadata"], timestamp()
        about = {name: meta[name] for name in ("namespace", "name", "uid")}
        event = {
            "metadata": {"name": f"podpreset.{meta['uid']}"},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **about},
            "type": "Warning",
            "reason": "PodPresetConflict",
            "message": why,
            "source": {"component": "podpreset"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await Collection(self._client(), EVENTS, meta["namespace"]).create(event)
        except ApiError as error:
            log.warning("could not record a PodPreset's conflict: %s", error)


def _inject(spec: Json, preset: Json) -> None:
    _merge(spec, preset, "volumes", "the pod")
    for container in lasting_containers(spec):
        for field in ("env", "envFrom", "volumeMounts"):
            _merge(container, preset, field, f'the container "{container["name"][:63]}"')


def _merge(holder: Json, preset: Json, field: str, place: str) -> None:
    if field not in preset:
        return
    own, keys = holder.setdefault(field, []), _KEYS.get(field, ())
    present = set(map(encode_sorted, own))
    taken = {(key, item[key]): item for item in own for key in keys}
    for item in preset[field]:
        if encode_sorted(item) in present:
            continue
        rivals = [(key, taken[key, item[key]]) for key in keys if (key, item[key]) in taken]
        for key, rival in rivals:
            if not equivalent(item, rival):
                raise _Clash(f'{field} with the {key} "{item[key][:253]}" in {place}')
        if not rivals:
            own.append(clone(item))
