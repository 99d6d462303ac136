"""How apiplane's costs grow with what it holds: `python -m benchmarks.scale`."""

import contextlib
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks import definitions, objects, wrk
from benchmarks.measure import cpu_seconds, memory_bytes, prepare
from benchmarks.work import Row, expect
from benchmarks.wrk import Request
from tests.support.manifests import fresh_name
from tests.support.servers import Server

_CONNECTIONS = 64
_SMALL_NAMESPACE = 100


class Bench:
    def __init__(self, server, stack):
        self.server, self.stack = server, stack
        self.target = prepare(server, Row("scale", None, 0, 0, crowd=500), stack)
        self.api, self.created = self.target.api, 0
        self.small = self._namespace()
        self._fill(self.small, range(_SMALL_NAMESPACE))

    def _namespace(self):
        return self.api.within(self.api.create_namespace(fresh_name())).collection(
            self.target.manifest
        )

    def _fill(self, collection, numbers):
        wrk.send(self.api, Request("POST", collection, self.target.manifest), numbers, _CONNECTIONS)

    def cpu_us(self, count, work):
        before = cpu_seconds(self.server.process.pid)
        work()
        return (cpu_seconds(self.server.process.pid) - before) / count * 1e6

    def grow(self, count):
        numbers = range(self.created, self.created + count)
        self.created += count
        return self.cpu_us(count, lambda: self._fill(self.target.collection, numbers))

    def read_cost(self, path, count):
        return self.cpu_us(count, lambda: wrk.send(self.api, Request("GET", path), range(count), 8))

    def costs(self, state):
        token = self.api.get(self.target.collection, limit=self.created // 2).ok()["metadata"]
        page = f"{self.target.collection}?limit=500&continue={token['continue']}"
        figures = (self.read_cost(page, 1000), self.read_cost(self.small, 3000), self.grow(5000))
        click.echo(f"| {state} | " + " | ".join(f"{each:,.0f}" for each in figures) + " |")

    def add_watchers(self, count):
        """Half watch another namespace, and half one name in the namespace written to."""
        since = self.api.get(self.small, limit=1).ok()["metadata"]["resourceVersion"]
        for number in range(count):
            path = self.small if number % 2 else self.target.collection
            named = {} if number % 2 else {"fieldSelector": f"metadata.name=other-{number}"}
            self.stack.enter_context(self.api.watch(path, resourceVersion=since, **named))

    def worst_delay_ms(self, work):
        """Of small gets, sent one after another while the work goes on."""
        done, delays = threading.Event(), []

        def probe():
            while not done.wait(0.002):
                start = time.monotonic()
                self.api.get(f"{self.small}/object-0").ok()
                delays.append(time.monotonic() - start)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.api.get, "/livez").result()
            probing = pool.submit(probe)
            work()
            done.set()
            probing.result()
        return max(delays) * 1e3


@click.command(context_settings={"show_default": True})
@click.option("--objects", "most", default=100_000, help="How many there are at last.")
@click.option("--watchers", default=5_000)
def main(most, watchers):
    """The server runs the etcd on PATH. The limit on open files must allow for the watchers."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="apiplane-scale-")))
        server = Server(folder)
        stack.callback(server.kill)
        bench = Bench(server.start(), watches := stack.enter_context(contextlib.ExitStack()))
        click.echo(
            "| CPU µs with | A page of 500 | A namespace of 100 | A create |\n|---|--:|--:|--:|"
        )
        for count in (most // 10, most):
            bench.grow(count - bench.created)
            bench.costs(f"{count:,} objects")
        definitions.install_many(bench.target)
        bench.costs("and 500 CRDs")
        bench.add_watchers(watchers)
        bench.costs(f"and {watchers:,} watchers of other things")

        full = Request("GET", bench.target.collection)
        before = memory_bytes(server.process.pid, "VmRSS")
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        listing = bench.worst_delay_ms(lambda: wrk.send(bench.api, full, range(10), 10))
        added = memory_bytes(server.process.pid) - before
        click.echo(f"\nTen full lists at once add {added / 1e6:.0f} MB to {before / 1e6:.0f} MB.")
        crd = objects.deep_crd(f"changed.{bench.target.group}")
        defining = bench.worst_delay_ms(lambda: bench.api.install_crd(crd))
        writing = bench.worst_delay_ms(lambda: bench.grow(most // 5))
        click.echo(
            f"The slowest small get took {listing:.0f} ms during those lists, {defining:.0f} ms "
            f"while a CRD was added, and {writing:.0f} ms among {most // 5:,} creates."
        )
        watches.close()
        start = time.monotonic()
        server.restart()
        seconds = time.monotonic() - start
        meta = bench.api.get(bench.target.collection, limit=1).ok()["metadata"]
        expect("the objects after a restart", meta["remainingItemCount"] + 1, bench.created)
        click.echo(
            f"With {bench.created:,} objects, a restart after kill -9 takes {seconds:.1f} s."
        )


main(prog_name="python -m benchmarks.scale")
