"""Measures one row on one server. Process figures come from Linux's /proc."""

import contextlib
import os
import re
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import wrk
from benchmarks.work import Target
from tests.support.etcd import Etcd
from tests.support.manifests import fresh_name
from tests.support.servers import Reference, Server, skip_settling

SERVERS = {"kube-apiserver": partial(Reference, as_proxy=True), "apiplane": Server}
_WARM_UP_SHARE = 10
_SEEDING_CONNECTIONS = 64


class Figures(NamedTuple):
    per_second: float
    p99_ms: float
    cpu_us: float
    """The server's own, for one request."""
    peak_mb: float
    start_seconds: float = 0.0


def measure_fresh(server_name, row, etcd_program, workers=1):
    """A new etcd and a new server do a fixed amount of work, so their memory can be compared."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="apiplane-bench-")))
        etcd = Etcd(folder, program=etcd_program)
        stack.callback(etcd.kill)
        flags = [f"--workers={workers}"] if SERVERS[server_name] is Server else []
        server = SERVERS[server_name](folder, *etcd.start().flags("/registry"), *flags)
        stack.callback(server.kill)
        start = time.monotonic()
        server.start()
        start_seconds = time.monotonic() - start
        return measure(server, row)._replace(start_seconds=start_seconds)


def measure(server, row):
    with contextlib.ExitStack() as stack:
        target = prepare(server, row, stack)
        work = row.work(target)
        run = work.request
        if isinstance(run, wrk.Request):
            run = partial(wrk.send, target.api, run, connections=row.connections, stored=row.stored)
        warm_up = range(1 + row.requests // _WARM_UP_SHARE)
        timed = range(warm_up.stop, warm_up.stop + row.requests)
        for numbers in (warm_up, timed):
            work.before(numbers)
            cpu_before = cpu_seconds(server.process.pid)
            outcome = run(numbers)
        figures = Figures(
            per_second=outcome.requests / outcome.seconds,
            p99_ms=outcome.p99 * 1e3,
            cpu_us=(cpu_seconds(server.process.pid) - cpu_before) / outcome.requests * 1e6,
            peak_mb=memory_bytes(server.process.pid) / 1e6,
        )
        work.check(timed.stop, outcome.received / outcome.requests)
        return figures


def prepare(server, row, stack):
    api = server.api.within(server.api.create_namespace(fresh_name()))
    group = f"{api.namespace}.example.com"
    crd, manifest = row.definition(group), row.manifest(group)
    api.install_crd(crd)
    skip_settling(api, crd)
    collection = api.collection(manifest)
    if row.stored:
        seed = wrk.Request("POST", collection, manifest)
        wrk.send(api, seed, range(row.stored), _SEEDING_CONNECTIONS)
    counts = (row.stored, row.connections, row.crowd)
    return Target(server, api, collection, group, manifest, *counts, stack)


def cpu_seconds(pid):
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = after_name[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def memory_bytes(pid, field="VmHWM"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
