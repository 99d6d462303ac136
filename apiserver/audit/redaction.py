"""Keeps credentials out of whatever is written down about a request."""

import re
from typing import Any
from urllib.parse import unquote_plus

from aiohttp import web

from apiplane.api.request import Request
from apiplane.transport.http.requests import as_text

REDACTED = "[redacted]"
_is_credential = re.compile(r"token|secret|passw|credential|auth|key|signature|jwt", re.I).search


def request_uri(http: web.BaseRequest) -> str:
    """No parameter of the API is a credential, but clients put them there by mistake."""
    path, query = http.rel_url.raw_path, http.rel_url.raw_query_string
    if not query:
        return as_text(path)
    return as_text(f"{path}?{'&'.join(map(_parameter, query.split('&')))}")


def _parameter(text: str) -> str:
    name = text.partition("=")[0]
    return f"{name}={REDACTED}" if _is_credential(unquote_plus(name)) else text


def carries_tokens(request: Request) -> bool:
    return request.resource == "tokenreviews" or request.subresource == "token"


def carries_secrets(request: Request) -> bool:
    return request.resource == "secrets" and not request.group


def without_tokens(value: Any) -> Any:
    if type(value) is dict:
        return {
            key: REDACTED if key.lower() == "token" else without_tokens(item)
            for key, item in value.items()
        }
    return list(map(without_tokens, value)) if type(value) is list else value
