"""The command line of every extension server."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from apiplane.api.apiservice import MAX_CERTIFICATE_SECONDS, READY, Address
from apiplane.client import Client, Kubeconfig, load_kubeconfig
from apiplane.client.wellknown import SUBRESOURCE_ROUTES
from apiplane.process import run_until_stopped
from apiplane.sdk.objects import AGENT
from apiplane.sdk.program import ACTION, ADDRESS_OPTIONS, CONNECTION_OPTIONS, command
from apiplane.sdk.registration import name_of, unregister
from apiplane.sdk.routes import Routes, route_specs
from apiplane.sdk.server import Server

_STANDARD = (
    ACTION,
    *CONNECTION_OPTIONS,
    click.Option(["--transport"], type=click.Choice(["http", "grpc"]), default="http"),
    *ADDRESS_OPTIONS,
    click.Option(
        ["--certificate-seconds"],
        type=click.IntRange(3, MAX_CERTIFICATE_SECONDS),
        default=MAX_CERTIFICATE_SECONDS,
        help="How long each serving certificate lasts.",
    ),
)


def _standard(
    server: Server, /, action: str, kubeconfig: Path | None, context: str | None, **settings: Any
) -> None:
    """Serve this extension's kinds through an apiplane server, or take them out of it.

    A stopped extension stays registered. An unregistered one keeps its stored objects.
    """
    config = load_kubeconfig(kubeconfig, context)
    if action == "unregister":
        asyncio.run(_unregister(config, server))
    else:
        run_until_stopped(lambda: _serving(server, config, settings), click.echo)


def extension_command(build: Callable[..., Server]) -> click.Command:
    """Decorates a function that makes a Server from `click` options of its own.

    The command has those and the standard ones. Redeclare one of these to change its default.
    """
    own = click.command(name="extension")(build)
    standard = {parameter.name: parameter for parameter in _STANDARD}
    parameters = standard | {parameter.name: parameter for parameter in own.params}

    def run(**given: Any) -> None:
        server = build(**{name: given[name] for name in inspect.signature(build).parameters})
        _standard(server, **{name: given[name] for name in standard if name})

    return command(run, list(parameters.values()), own.help or _standard.__doc__)


async def _unregister(config: Kubeconfig, server: Server) -> None:
    async with Client(config, agent=AGENT) as client:
        routes = Routes(client, server.extended)
        removers = {
            **dict.fromkeys(routes.specs, routes.remove),
            **dict.fromkeys(map(name_of, server.catalog().published), partial(unregister, client)),
        }
        for name, remove in removers.items():
            was_there = await remove(name)
            click.echo(f"{name} {'is unregistered' if was_there else 'was not registered'}")


@asynccontextmanager
async def _serving(
    server: Server, config: Kubeconfig, settings: dict[str, Any]
) -> AsyncIterator[str]:
    async with (
        Client(config, agent=AGENT) as client,
        server.serving(client, **settings) as address,
    ):
        yield _announcement(server, address)


def _announcement(server: Server, address: Address) -> str:
    names = [f"{resource.plural}.{resource.group}" for resource in server.catalog()]
    listed = ", ".join(dict.fromkeys((*names, *route_specs(server.extended))))
    example = names[0] if names else SUBRESOURCE_ROUTES.plural
    return f"{listed}: {READY} {address}\n\n  kubectl get {example}\n"
