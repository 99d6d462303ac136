"""Rows through the proxy. kube-apiserver has no gRPC, so it always reaches the backend by HTTP."""

import time
from pathlib import Path

import uvloop

from benchmarks import objects, reads, writes, wrk
from benchmarks.watches import session_of
from benchmarks.work import Work, expect
from benchmarks.wrk import Outcome, Request
from tests.support.extensions import Extension
from tests.support.kubectl import Kubectl
from tests.support.processes import free_port
from tests.support.servers import Reference
from tests.support.waiting import eventually

_BACKEND = Path(__file__).with_name("backend.py")
_STORED = 100


def _behind_proxy(target, transport, stored=0):
    """The target, moved to a kind of the backend."""
    server, flags = target.server, ()
    folder = server.log.parent / target.group
    folder.mkdir()
    if isinstance(server, Reference):
        transport, flags = "http", (f"--service={target.api.namespace}/b", f"--port={free_port()}")
    backend = Extension(folder, server, transport, *flags, program=_BACKEND)
    target.stack.callback(backend.remove)
    if flags:
        printed = backend.run("manifests", *flags, "--advertise-address=127.0.0.1").stdout
        Kubectl(server.kubeconfig, folder)("apply", "--filename=-", stdin=printed)
    backend.start()
    manifest = objects.widget(backend.group)
    collection = eventually(lambda: target.api.collection(manifest))
    if stored:
        wrk.send(target.api, Request("POST", collection, manifest), range(stored), 8)
    return target._replace(collection=collection, manifest=manifest, stored=stored)


def get(transport):
    def work(target):
        target = _behind_proxy(target, transport, _STORED)
        request, check, _ = reads.get(target)
        return Work(lambda n: wrk.send(target.api, request, n, target.connections, _STORED), check)

    return work


def create(transport):
    return lambda target: writes.create(_behind_proxy(target, transport))


def _stream(target, read):
    """One unit is a megabyte."""
    path = f"{_behind_proxy(target, 'http', stored=1).collection}/object-0"

    async def run(megabytes):
        async with session_of(target.api) as session:
            start = time.monotonic()
            expect("the bytes read", await read(session, path, megabytes), megabytes * 1_000_000)
            return Outcome(megabytes, time.monotonic() - start)

    return Work(lambda numbers: uvloop.run(run(len(numbers))))


def logs(target):
    async def read(session, path, megabytes):
        async with session.get(f"{path}/log", params={"tailLines": megabytes}) as response:
            return sum([len(chunk) async for chunk in response.content.iter_any()])

    return _stream(target, read)


def execute(target):
    async def read(session, path, megabytes):
        query = {"command": megabytes, "stdout": "true"}
        protocols = ["v5.channel.k8s.io"]
        async with session.ws_connect(f"{path}/exec", params=query, protocols=protocols) as socket:
            return sum([len(frame.data) - 1 async for frame in socket if frame.data[0] == 1])

    return _stream(target, read)
