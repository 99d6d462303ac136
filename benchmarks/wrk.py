"""Sends numbered requests with wrk."""

import json
import math
import signal
import subprocess
import tempfile
import time
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

NUMBER = "@NUMBER@"
"""In a path or body: the number of the request."""
KEY = "@KEY@"
"""That number, modulo the number of stored objects."""
SHARD = "@SHARD@"
"""That number, modulo 10."""
_HANDSHAKE_SECONDS = 0.012


class WrongResult(Exception):
    """A server did not do the work that was timed."""


class Request(NamedTuple):
    method: str
    path: str
    body: object = None
    """Bytes, or a JSON value."""
    content_type: str = "application/json"
    headers: dict | None = None


class Outcome(NamedTuple):
    requests: int
    seconds: float
    received: int = 0
    """Bytes, headers included."""
    refused: int = 0
    broken: int = 0
    p99: float = math.nan


def send(api, request, numbers, connections, stored=0):
    """Send one request for each of a range of numbers. All must succeed."""
    connections = min(connections, len(numbers))
    body = request.body
    if not isinstance(body, bytes):
        body = b"" if body is None else json.dumps(body, separators=(",", ":")).encode()
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(body)
        counts = (numbers.start, len(numbers), connections, stored or 1)
        arguments = (request.method, request.path, file.name, *counts)
        (seconds,), summary = _run(api, request, "load.lua", 1, connections, arguments)
    outcome = Outcome(seconds=seconds, **summary)
    if outcome.refused or outcome.broken or outcome.requests != len(numbers):
        raise WrongResult(f"{request.method} {request.path} failed: {outcome}")
    return outcome


def increment(api, path, connections, numbers):
    """Read, change and write until one write has succeeded for each of the numbers."""
    connections = min(connections, len(numbers))
    start = time.monotonic() + connections * _HANDSHAKE_SECONDS
    arguments = (path, len(numbers), connections, start)
    request = Request("PUT", path)
    times, summary = _run(api, request, "increment.lua", connections, connections, arguments)
    return Outcome(len(numbers), max(times), **summary)


def _run(api, request, script, threads, connections, arguments):
    """The seconds that each thread took, and the script's summary."""
    headers = {
        "Authorization": f"Bearer {api.token}",
        "Content-Type": request.content_type,
        "Accept": "application/json",
        "User-Agent": "benchmark",
        **(request.headers or {}),
    }
    command = [
        *("wrk", f"--threads={threads}", f"--connections={connections}"),
        *("--duration=30m", "--timeout=2m", f"--script={Path(__file__).with_name(script)}"),
        *(f"--header={name}: {value}" for name, value in headers.items()),
        *(api.url, "--", *map(str, arguments)),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        reports = (line.split() for line in wrk.stdout if line.startswith(("finished", "failed")))
        times = [float(seconds) for _, seconds in islice(takewhile(_is_finished, reports), threads)]
        wrk.send_signal(signal.SIGINT)  # it would sleep out its --duration
        summary = wrk.stdout.readlines()
    if len(times) < threads:
        raise WrongResult(f"wrk ended before {request.method} {request.path} had succeeded")
    return times, json.loads(summary[-1])


def _is_finished(report):
    return report[0] == "finished"
