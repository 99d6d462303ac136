"""Admits a request to open a stream: exec, attach, portforward or proxy.

Its object is the query, in the form of a kind such as PodExecOptions.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from apiplane.api.errors import ApiError, BadRequest
from apiplane.api.objects import Json
from apiplane.api.request import Request, is_true
from apiserver.admission.dynamic.chain import Chain
from apiserver.admission.dynamic.request import CONNECT, AdmissionRequest


def _ports(texts: list[str]) -> list[int]:
    ports = [port for text in texts for port in text.split(",")]
    if not all(port.isascii() and port.isdigit() and len(port) <= 5 for port in ports):
        raise BadRequest("ports must be port numbers")
    return [int(port) for port in ports]


_Fields = Mapping[str, Callable[[list[str]], Any]]
_ATTACH: _Fields = {
    **dict.fromkeys(("stdin", "stdout", "stderr", "tty"), lambda texts: is_true(texts[0])),
    "container": lambda texts: texts[0],
}
CONNECTING: Mapping[str, tuple[str, _Fields]] = {
    "attach": ("AttachOptions", _ATTACH),
    "exec": ("ExecOptions", {**_ATTACH, "command": list}),
    "portforward": ("PortForwardOptions", {"ports": _ports}),
    "proxy": ("ProxyOptions", {}),
}
"""For each subresource, how its kind's name ends, and how each field is read from the query."""
_PROXIED_KINDS = {"nodes": "Node", "services": "Service"}


async def admit_connection(chain: Chain, call: Request) -> None:
    """For a subresource in CONNECTING. What webhooks change goes into `call`."""
    if not chain.configuration.candidates(call.group, call.resource, call.subresource, CONNECT):
        return
    ending, fields = CONNECTING[call.subresource]
    kind = _PROXIED_KINDS.get(call.resource, "Pod") + ending
    options: Json = {"kind": kind, "apiVersion": "v1"}
    for name, read in fields.items():
        texts = [text for key, text in call.parameters if key == name]
        if texts and (value := read(texts)):
            options[name] = value
    if call.subresource == "exec":
        options.setdefault("command", None)
    if call.subresource == "proxy" and call.tail:
        options["path"] = f"/{call.tail}"
    request = AdmissionRequest(call, CONNECT, ("", "v1", kind), options)
    await chain.mutate(request)
    if request.obj and request.obj is not options:
        if request.obj.get("path") != options.get("path"):
            raise ApiError("a webhook may not change the path of a proxied request")
        others = [pair for pair in call.parameters if pair[0] not in fields]
        call.parameters = [*others, *_as_query(request.obj, fields)]
    await chain.validate(request)


def _as_query(options: Json, fields: _Fields) -> Iterator[tuple[str, str]]:
    for name in fields:
        if value := options.get(name):
            for item in value if type(value) is list else [value]:
                yield name, "true" if item is True else str(item)
