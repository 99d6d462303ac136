"""The health and version endpoints, which anyone may call."""

import asyncio
import platform
import sys
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from apiplane.api.errors import ApiError, NotFound
from apiplane.api.objects import encode
from apiplane.api.request import JSON, Request

Check = Callable[[], Awaitable[None]]
"""Raises ApiError when what it checks is wrong."""

_CHECK_TIMEOUT = 2.0
_VERSION = {
    "major": "1",
    "minor": "34",
    "gitVersion": "v1.34.3+apiplane",
    "gitCommit": "",
    "gitTreeState": "",
    "buildDate": "",
    "goVersion": "",
    "compiler": f"{sys.implementation.name} {platform.python_version()}",
    "platform": f"{sys.platform}/{platform.machine()}",
}


async def _ping() -> None:
    """That this runs shows that the event loop does."""


class Health:
    def __init__(self, etcd: Check, shutdown: Check) -> None:
        # A restart does not bring etcd back, so liveness leaves it out.
        self._checks: Mapping[str, Mapping[str, Check]] = {
            "livez": {"ping": _ping},
            "healthz": {"ping": _ping, "etcd": etcd},
            "readyz": {"ping": _ping, "etcd": etcd, "shutdown": shutdown},
        }

    def serves(self, request: Request) -> bool:
        first = request.path.strip("/").partition("/")[0]
        return request.verb in ("get", "head") and (first in self._checks or first == "version")

    async def respond(self, request: Request) -> web.Response:
        endpoint, _, only = request.path.strip("/").partition("/")
        if endpoint == "version" and not only:
            return web.Response(body=encode(_VERSION), content_type=JSON)
        checks = self._checks.get(endpoint, {})
        if only and only not in checks:
            raise NotFound.path()
        results = {
            name: await _passes(check)
            for name, check in checks.items()
            if only in ("", name) and ("exclude", name) not in request.parameters
        }
        passed = all(results.values())
        if passed and "verbose" not in dict(request.parameters):
            return web.Response(text="ok")
        lines = [f"[+]{name} ok" if ok else f"[-]{name} failed" for name, ok in results.items()]
        lines.append(f"{endpoint} check {'passed' if passed else 'failed'}\n")
        return web.Response(text="\n".join(lines), status=200 if passed else 500)


async def _passes(check: Check) -> bool:
    try:
        async with asyncio.timeout(_CHECK_TIMEOUT):
            await check()
    except (ApiError, TimeoutError):
        return False
    return True
