"""A line in the server's log for each request."""

import logging
import time

from aiohttp import web

from apiplane.api.request import Request
from apiplane.transport.http.exchange import Answer, Exchange
from apiserver.audit.redaction import request_uri

log = logging.getLogger(__name__)


def log_requests(answer: Answer) -> Answer:
    async def logged(http: Exchange, request: Request) -> web.StreamResponse:
        began = time.monotonic()
        try:
            return await answer(http, request)
        finally:
            fields = {
                "verb": request.verb,
                "URI": request_uri(http),
                "user": request.user.name,
                "srcIP": http.remote,
                "resp": http.status,
                "seconds": round(time.monotonic() - began, 6),
            }
            log.info("HTTP", extra={"fields": fields})

    return logged
