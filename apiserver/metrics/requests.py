"""Counts and times requests. Labels name only what is served, whatever paths callers invent."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import NamedTuple

from aiohttp import web

from apiplane.api.histogram import Histogram
from apiplane.api.request import APPLY_PATCH, Request
from apiplane.rest.published import Published
from apiplane.transport.http.exchange import Answer, Exchange

MAX_SERIES = 5000
"""Bounds the labels, however many resources are served."""
_FIRST_SWEEP = 200
_OTHER = "other"
_VERBS = {
    **{verb: verb.upper() for verb in ("get", "list", "watch", "patch", "delete", "post", "put")},
    "head": "GET",
    "create": "POST",
    "update": "PUT",
    "deletecollection": "DELETE",
}
_CONNECTING = ("attach", "exec", "portforward", "proxy")
_PATHS = ("api", "apis", "healthz", "livez", "metrics", "openapi", "readyz", "version")


class Labels(NamedTuple):
    verb: str
    dry_run: str = ""
    group: str = ""
    version: str = ""
    resource: str = ""
    subresource: str = ""
    scope: str = ""
    component: str = ""


class Series:
    __slots__ = ("by_code", "durations", "open_streams")

    def __init__(self) -> None:
        self.by_code: dict[int, int] = {}
        self.durations = Histogram()
        self.open_streams = 0


class RequestCounts:
    def __init__(self, published: Callable[[], Sequence[Published]]) -> None:
        self.series: dict[Labels, Series] = {}
        self._published = published
        self._by_shape: dict[tuple[object, ...], Series] = {}
        """Spares most requests the work of finding their labels."""
        self._sweep_at = _FIRST_SWEEP

    def observe(self, answer: Answer) -> Answer:
        async def counted(http: Exchange, request: Request) -> web.StreamResponse:
            series, streams = self._find(request), request.is_long_running
            series.open_streams += streams
            began = monotonic()
            try:
                return await answer(http, request)
            finally:
                series.durations.add(monotonic() - began)
                series.by_code[http.status] = series.by_code.get(http.status, 0) + 1
                series.open_streams -= streams

        return counted

    def _find(self, request: Request) -> Series:
        shape = (
            request.verb,
            request.group,
            request.version,
            request.resource,
            request.subresource,
            not request.name,
            not request.namespace,
            not request.options.dry_run,
            request.media_type == APPLY_PATCH,
        )
        if series := self._by_shape.get(shape):
            return series
        labels = self._labels(request)
        if labels.component and len(self.series) >= self._sweep_at:
            self._sweep()
        if labels not in self.series and len(self.series) >= MAX_SERIES:
            labels = Labels(labels.verb, resource=_OTHER)
        series = self.series.get(labels) or self.series.setdefault(labels, Series())
        if labels.component:
            self._by_shape[shape] = series
        return series

    def _sweep(self) -> None:
        """Forget the resources that are no longer served."""
        served = {
            (entry.group, entry.version, resource["resource"])
            for entry in self._published()
            for resource in entry.resources
        }
        self.series = {
            at: each
            for at, each in self.series.items()
            if not at.component or (at.group, at.version, at.resource) in served
        }
        self._by_shape.clear()
        self._sweep_at = max(_FIRST_SWEEP, 2 * len(self.series))

    def _labels(self, request: Request) -> Labels:
        verb = _VERBS.get(request.verb, _OTHER)
        if not request.resource:
            first = request.path.strip("/").partition("/")[0]
            return Labels(verb, subresource=f"/{first}" if first in _PATHS else _OTHER)
        if not self._is_served(request):
            return Labels(verb, resource=_OTHER)
        if request.subresource in _CONNECTING:
            verb = "CONNECT"
        elif verb == "PATCH" and request.media_type == APPLY_PATCH:
            verb = "APPLY"
        if request.name or request.verb == "create":
            scope = "resource"
        else:
            scope = "namespace" if request.namespace else "cluster"
        dry_run = "All" if request.options.dry_run else ""
        where = request.group, request.version, request.resource, request.subresource
        return Labels(verb, dry_run, *where, scope, "apiserver")

    def _is_served(self, request: Request) -> bool:
        return any(
            not request.subresource
            or any(each["subresource"] == request.subresource for each in subresources)
            for entry in self._published()
            if entry.group == request.group and entry.version == request.version
            for resource in entry.resources
            if resource["resource"] == request.resource
            for subresources in [resource.get("subresources") or ()]
        )
