"""Probes and hooks: actions on a running container that succeed or fail."""

import asyncio
import ipaddress
import re
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, closing
from urllib.parse import quote

from aggregator.servers.runner.environment import expand_all
from aggregator.servers.runner.sandbox.containers import Container, pipe
from aggregator.servers.runner.sandbox.session import relay
from aggregator.servers.runner.sandbox.steps import NOWHERE, SandboxError
from aggregator.servers.runner.sources import ADDRESS, ConfigError
from apiplane import Json

_SHOWN_BYTES = 500
_EAGER_TRIES = 10
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([0-9]{3})")


async def verdicts(
    kind: str, container: Container, spec: Json
) -> AsyncIterator[tuple[bool | None, str]]:
    """After each try: True or False if a threshold is reached, and why the try failed."""
    probe = spec[f"{kind}Probe"]
    await asyncio.sleep(probe.get("initialDelaySeconds", 0))
    # A container that needs only a moment should not be unready for a whole period.
    eager = kind == "readiness"
    streak, was_well = 0, None
    while True:
        problem = await act(probe, container, spec, probe["timeoutSeconds"])
        well = not problem
        streak, was_well = (streak + 1 if well == was_well else 1), well
        threshold = probe["successThreshold" if well else "failureThreshold"]
        yield (well if streak >= threshold else None), problem
        eager = eager and not well and streak < _EAGER_TRIES
        await asyncio.sleep(1 if eager else probe["periodSeconds"])


async def act(action: Json, container: Container, spec: Json, timeout: float | None = None) -> str:
    """Why the action failed. Empty if it succeeded."""
    try:
        if "exec" in action:
            words = action["exec"].get("command", [])
            is_probe = timeout is not None
            command = expand_all(words, container.layout.environment) if is_probe else words
            return await _run(command, container, timeout)
        if "sleep" in action:
            return await asyncio.sleep(action["sleep"]["seconds"], "")
        return await _call(action, container, spec, timeout)
    except TimeoutError:
        return f"timed out after {timeout}s"
    except (OSError, ValueError, SandboxError, ConfigError) as error:
        return str(error) or type(error).__name__


async def _run(command: list[str], container: Container, timeout: float | None) -> str:
    said = bytearray()

    async def keep(data: bytes) -> None:
        said.extend(data[: _SHOWN_BYTES - len(said)])

    async with AsyncExitStack() as stack:
        output, theirs = pipe(stack)
        with theirs:
            streams = (NOWHERE, theirs.fileno(), theirs.fileno())
            process = await stack.enter_async_context(container.start(command, streams))
        async with asyncio.timeout(timeout):
            code = await relay(process, {output.fileno(): keep})
    return f"exit code {code} {said.decode(errors='replace')}".strip() if code else ""


async def _call(action: Json, container: Container, spec: Json, timeout: float | None) -> str:
    """The connection is made within the Pod's network, so a host's name cannot be looked up."""
    target = action.get("httpGet") or action["tcpSocket"]
    host, port = target.get("host", "localhost"), target["port"]
    address = ipaddress.ip_address(ADDRESS if host == "localhost" else host)
    if isinstance(port, str):
        named = {each.get("name"): each["containerPort"] for each in spec.get("ports", ())}
        if (port := named.get(port)) is None:
            return f"the container has no port named {target['port']}"
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with await container.sandbox.socket(family) as connection:
        connection.setblocking(False)
        async with asyncio.timeout(timeout):
            await asyncio.get_running_loop().sock_connect(connection, (str(address), port))
            return await _get(target, connection, port) if "httpGet" in action else ""


async def _get(target: Json, connection: socket.socket, port: int) -> str:
    tls = None
    if target.get("scheme") == "HTTPS":
        # As in Kubernetes, a probe does not check whom it is talking to.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    headers = {"Host": f"{ADDRESS}:{port}", "User-Agent": "kube-probe/1.34", "Connection": "close"}
    for header in target.get("httpHeaders", ()):
        headers[header["name"].title()] = " ".join(header.get("value", "").splitlines())
    path = quote(target.get("path", "").removeprefix("/"), safe="/?&=%:@,+;")
    lines = (f"GET /{path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()))
    reader, writer = await asyncio.open_connection(
        sock=connection.dup(), ssl=tls, server_hostname="localhost" if tls else None
    )
    with closing(writer):
        writer.write("\r\n".join((*lines, "", "")).encode())
        answer = _STATUS_LINE.match(await reader.readline())
    if answer is None:
        return "the answer is not HTTP"
    return "" if 200 <= int(answer[1]) < 400 else f"HTTP status {int(answer[1])}"
