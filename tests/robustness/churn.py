"""`make churn`: does a server that is used for long grow? Figures come from Linux's /proc.

The number of stored objects stays level while every name is new, so whatever grows is a leak.
"""

import asyncio
import itertools
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from apiplane.api.errors import ApiError, NotFound
from apiplane.api.tasks import background
from apiplane.client import ApiResource, Client, Collection, load_kubeconfig
from apiplane.client.wellknown import CONFIGMAPS
from apiserver.local import DEFINITIONS, NAMESPACES
from tests.support.manifests import config_map, widget, widget_crd
from tests.support.servers import Server

_SAMPLES = 120
_TEXT = "x" * 3000
_FINALIZER = "example.com/hold"


class Sample(NamedTuple):
    memory_mb: float
    tasks: float
    descriptors: float
    etcd_file_mb: float


_NOISE = Sample(memory_mb=2, tasks=5, descriptors=5, etcd_file_mb=2)
_GROWTH = 0.03


def growing(samples):
    """The figures whose last quarter is above their second. The first is for warming up."""
    quarter = len(samples) // 4
    early, late = _median(samples[quarter : 2 * quarter]), _median(samples[-quarter:])
    return [
        name
        for name, before, after, noise in zip(Sample._fields, early, late, _NOISE, strict=True)
        if after > before * (1 + _GROWTH) + noise
    ]


def _median(samples):
    return Sample(*map(statistics.median, zip(*samples, strict=True)))


class Churn:
    """Each habit is a loop that cleans up after itself. They take turns at one pace."""

    def __init__(self, client, rate):
        self.operations = self.failures = 0
        self._client = client
        self._maps = Collection(client, CONFIGMAPS, "default")
        self._spacing = 1 / rate
        self._next_turn = 0.0
        self._numbers = itertools.count()

    def habits(self):
        habits = [self._objects] * 10 + [self._owners] * 2 + [self._watches] * 2
        habits += [self._connections, self._tenants]
        return [self._repeat(habit) for habit in habits]

    async def _repeat(self, habit):
        while True:
            try:
                await habit(f"churn-{next(self._numbers)}")
            except ApiError as error:
                self.failures += 1
                click.echo(f"{habit.__name__}: {error}", err=True)

    async def _do(self, verb, *arguments, **options):
        now = time.monotonic()
        self._next_turn = max(self._next_turn + self._spacing, now)
        await asyncio.sleep(self._next_turn - now)
        self.operations += 1
        return await verb(*arguments, **options)

    async def _objects(self, name):
        obj = config_map(name, text=_TEXT)
        obj["metadata"]["labels"] = {"run": name}
        created = await self._do(self._maps.create, obj)
        await self._do(self._maps.update, created | {"data": {"text": _TEXT, "n": "1"}})
        await self._do(self._maps.patch, name, {"data": {name: "2"}})
        await self._do(self._maps.apply, config_map(name, applied="3"), name)
        await self._do(self._maps.get, name)
        await self._do(self._maps.list, labels=f"run={name}")
        await self._do(self._maps.delete, name)

    async def _owners(self, name):
        owner = await self._do(self._maps.create, config_map(name))
        reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": name}
        owned = config_map(f"{name}-owned")
        owned["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
        owned["metadata"]["finalizers"] = [_FINALIZER]
        await self._do(self._maps.create, owned)
        await self._do(self._maps.delete, name, {"propagationPolicy": "Foreground"})
        await self._do(self._maps.patch, f"{name}-owned", {"metadata": {"finalizers": None}})
        await self._until_gone(self._maps, f"{name}-owned")

    async def _watches(self, name):
        async with self._maps.watch(fields=f"metadata.name={name}") as events:
            await self._do(self._maps.create, config_map(name))
            await anext(events)
            async with self._maps.watch():
                for _ in range(3):
                    await self._do(self._maps.get, name)
            await self._do(self._maps.delete, name)

    async def _connections(self, name):
        async with Client(self._client.config, agent=name) as client:
            for path in ("/apis", "/api/v1", "/version", "/openapi/v3"):
                await self._do(client.request, "GET", path)

    async def _tenants(self, name):
        """A namespace and a definition, deleted with objects and a watch still in them."""
        group = f"{name}.example.com"
        namespaces = Collection(self._client, NAMESPACES)
        definitions = Collection(self._client, DEFINITIONS)
        widgets = Collection(
            self._client, ApiResource(f"{group}/v1", "Widget", "widgets", True), name
        )
        await self._do(namespaces.create, {"metadata": {"name": name}})
        await self._do(definitions.create, widget_crd(group))
        async with widgets.watch():
            for number in range(5):
                await self._do(widgets.create, widget(group, f"w{number}", text=_TEXT))
                await self._do(widgets.patch, f"w{number}", {"spec": {"n": 1}})
            await self._do(Collection(self._client, CONFIGMAPS, name).create, config_map(name))
            await self._do(self._client.request, "GET", f"/openapi/v3/apis/{group}/v1")
            await self._do(definitions.delete, f"widgets.{group}")
            await self._do(namespaces.delete, name)
            await self._until_gone(definitions, f"widgets.{group}")
        await self._until_gone(namespaces, name)

    async def _until_gone(self, collection, name):
        try:
            while True:
                await self._do(collection.get, name)
        except NotFound:
            return


async def _sample(server, client):
    async with client.stream("/metrics") as chunks:
        metrics = b"".join([chunk async for chunk in chunks]).decode()

    def metric(name):
        return float(re.search(rf"^{name} (\S+)$", metrics, re.MULTILINE)[1])

    return Sample(
        metric("process_resident_memory_bytes") / 1e6,
        metric("apiplane_tasks"),
        metric("process_open_fds"),
        os.path.getsize(server.data_dir / "etcd/data/member/snap/db") / 1e6,
    )


async def measure(server, seconds, rate, count=_SAMPLES):
    """The samples, and how many habits failed."""
    samples = []
    async with Client(load_kubeconfig(server.kubeconfig)) as client:
        churn, began = Churn(client, rate), time.monotonic()
        async with background(*churn.habits()):
            for number in range(1, count + 1):
                await asyncio.sleep(began + seconds * number / count - time.monotonic())
                samples.append(await _sample(server, client))
                elapsed = time.monotonic() - began
                click.echo(
                    f"{elapsed:6.0f} s {churn.operations:8} operations  {_shown(samples[-1])}"
                )
    return samples, churn.failures


def _shown(sample):
    return "  ".join(f"{name} {value:.1f}" for name, value in sample._asdict().items())


@click.command(context_settings={"show_default": True})
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=60)
@click.option("--rate", type=click.IntRange(1), default=200, help="Operations a second.")
def main(minutes, rate):
    """Churn a new server, and fail if anything about it grows."""
    with tempfile.TemporaryDirectory(prefix="apiplane-churn-") as folder:
        server = Server(Path(folder))
        try:
            samples, failures = asyncio.run(measure(server.start(), minutes * 60, rate))
        finally:
            server.kill()
        crashes = server.output.count("Traceback")
        if crashes:
            click.echo(server.output[-8000:], err=True)
    quarter = len(samples) // 4
    for number in range(4):
        part = samples[number * quarter : (number + 1) * quarter]
        click.echo(f"median of quarter {number + 1}: {_shown(_median(part))}")
    grown = growing(samples)
    click.echo(
        f"{failures} failures, {crashes} tracebacks; growing: {', '.join(grown) or 'nothing'}"
    )
    sys.exit(bool(grown or failures or crashes))


if __name__ == "__main__":
    main()
