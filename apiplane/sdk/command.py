"""The command line of every extension server."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from apiplane.api.apiservice import MAX_CERTIFICATE_SECONDS, READY, Address
from apiplane.api.errors import SetupError
from apiplane.api.yaml import dump_yaml
from apiplane.client import Client, Kubeconfig, load_kubeconfig
from apiplane.client.wellknown import SUBRESOURCE_ROUTES
from apiplane.process import run_until_stopped
from apiplane.sdk.manifests import manifests
from apiplane.sdk.objects import AGENT
from apiplane.sdk.program import ADDRESS_OPTIONS, CONNECTION_OPTIONS, advertised_host, command
from apiplane.sdk.registration import name_of, unregister
from apiplane.sdk.routes import Routes, route_specs
from apiplane.sdk.server import Server
from apiplane.sdk.stock import Placement

_STANDARD = (
    click.Argument(
        ["action"], type=click.Choice(["serve", "unregister", "manifests"]), default="serve"
    ),
    *CONNECTION_OPTIONS,
    click.Option(["--transport"], type=click.Choice(["http", "grpc"]), default="http"),
    *ADDRESS_OPTIONS,
    click.Option(
        ["--certificate-seconds"],
        type=click.IntRange(3, MAX_CERTIFICATE_SECONDS),
        default=MAX_CERTIFICATE_SECONDS,
        help="How long each serving certificate lasts.",
    ),
    click.Option(
        ["--service"],
        metavar="NAMESPACE/NAME",
        help="Work behind a stock kube-apiserver, which calls through this Service.",
    ),
    click.Option(
        ["--cert-dir"],
        type=click.Path(file_okay=False, path_type=Path),
        default="tls",
        help="With --service, holds tls.crt, tls.key and ca.crt.",
    ),
)
_STOCK_PORT = 8443


def _standard(
    server: Server,
    /,
    action: str,
    kubeconfig: Path | None,
    context: str | None,
    service: str | None,
    cert_dir: Path,
    **settings: Any,
) -> None:
    """Serve this extension's kinds through an apiplane server, or take them out of it.

    A stopped extension stays registered. An unregistered one keeps its stored objects.
    For a stock kube-apiserver, apply what `manifests` prints, and serve with the same --service.
    """
    if service is None:
        if action == "manifests":
            raise SetupError("manifests needs --service NAMESPACE/NAME")
        serving = partial(server.serving, **settings)
    else:
        placement, port = Placement.parse(service, cert_dir), settings["port"] or _STOCK_PORT
        _require_stock_can(server, action, settings["transport"])
        if action == "manifests":
            host = settings["advertise_address"] and advertised_host(settings["advertise_address"])
            documents = manifests(server.catalog().published, placement, port, host)
            click.echo(b"---\n".join(map(dump_yaml, documents)), nl=False)
            return
        where = {"placement": placement, "bind_address": settings["bind_address"], "port": port}
        serving = partial(server.serving_behind_stock, **where)
    config = load_kubeconfig(kubeconfig, context)
    if action == "unregister":
        asyncio.run(_unregister(config, server))
    else:
        run_until_stopped(lambda: _announced(server, config, serving), click.echo)


def _require_stock_can(server: Server, action: str, transport: str) -> None:
    if transport != "http":
        raise SetupError("kube-apiserver calls extensions only over HTTP: pass --transport http")
    if server.extended:
        raise SetupError("kube-apiserver cannot route the subresources that server.extend adds")
    if action == "unregister":
        raise SetupError("with --service, delete what `manifests` prints")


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


async def unregister_all(client: Client, server: Server) -> dict[str, bool]:
    """For each of its routes and APIServices, whether it was there to remove."""
    routes = Routes(client, server.extended)
    removers: dict[str, Callable[[str], Awaitable[bool]]] = {
        **dict.fromkeys(routes.specs, routes.remove),
        **dict.fromkeys(map(name_of, server.catalog().published), partial(unregister, client)),
    }
    return {name: await remove(name) for name, remove in removers.items()}


async def _unregister(config: Kubeconfig, server: Server) -> None:
    async with Client(config, agent=AGENT) as client:
        for name, was_there in (await unregister_all(client, server)).items():
            click.echo(f"{name} {'is unregistered' if was_there else 'was not registered'}")


@asynccontextmanager
async def _announced(
    server: Server,
    config: Kubeconfig,
    serving: Callable[[Client], AbstractAsyncContextManager[Address]],
) -> AsyncIterator[str]:
    async with Client(config, agent=AGENT) as client, serving(client) as address:
        yield _announcement(server, address)


def _announcement(server: Server, address: Address) -> str:
    names = [f"{resource.plural}.{resource.group}" for resource in server.catalog()]
    listed = ", ".join(dict.fromkeys((*names, *route_specs(server.extended))))
    example = names[0] if names else SUBRESOURCE_ROUTES.plural
    return f"{listed}: {READY} {address}\n\n  kubectl get {example}\n"
