"""Sends numbered requests with wrk."""

import json
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

NUMBER = "@NUMBER@"
"""In a path or body: the number of the request."""
KEY = "@KEY@"
"""That number, modulo the number of stored objects."""
SHARD = "@SHARD@"
"""That number, modulo 10."""
_SCRIPT = Path(__file__).with_name("load.lua")


class WrongResult(Exception):
    """A server did not do the work that was timed."""


class Request(NamedTuple):
    method: str
    path: str
    body: object = None
    content_type: str = "application/json"


class Outcome(NamedTuple):
    requests: int
    seconds: float
    received: int
    """Bytes, headers included."""
    refused: int
    broken: int
    p99: float


def send(api, request, numbers, connections, stored=0):
    """Send one request for each of a range of numbers. All must succeed."""
    connections = min(connections, len(numbers))
    command = [
        "wrk",
        "--threads=1",
        f"--connections={connections}",
        "--duration=30m",
        "--timeout=2m",
        f"--script={_SCRIPT}",
        f"--header=Authorization: Bearer {api.token}",
        f"--header=Content-Type: {request.content_type}",
        "--header=Accept: application/json",
        "--header=User-Agent: benchmark",
        api.url,
        "--",
        request.method,
        request.path,
        "" if request.body is None else json.dumps(request.body, separators=(",", ":")),
        *map(str, (numbers.start, len(numbers), connections, stored or 1)),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        finished = next((line for line in wrk.stdout if line.startswith("finished")), None)
        wrk.send_signal(signal.SIGINT)  # it would sleep out its --duration
        summary = wrk.stdout.readlines()
    if not finished:
        raise WrongResult(f"wrk ended before {request.method} {request.path} was answered")
    outcome = Outcome(seconds=float(finished.split()[1]), **json.loads(summary[-1]))
    if outcome.refused or outcome.broken or outcome.requests != len(numbers):
        raise WrongResult(f"{request.method} {request.path} failed: {outcome}")
    return outcome
