"""Prometheus metrics, under kube-apiserver's names."""

from aiohttp import web

from apiplane.api.request import Request
from apiplane.api.tasks import HEAVY_BYTES, weighed
from apiserver.flow import FlowControl
from apiserver.metrics.requests import RequestCounts
from apiserver.plane import Plane


class Metrics:
    def __init__(self, plane: Plane, flow: FlowControl) -> None:
        self.requests = RequestCounts(plane.published)
        self._plane, self._flow = plane, flow

    def serves(self, request: Request) -> bool:
        return request.path == "/metrics" and request.verb in ("get", "head")

    async def respond(self) -> web.Response:
        from apiserver.metrics import exposition

        families = exposition.gather(self.requests, self._plane, self._flow)
        body = await weighed(HEAVY_BYTES, exposition.render, families)
        return web.Response(body=body, headers={"Content-Type": exposition.CONTENT_TYPE})
