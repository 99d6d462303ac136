"""The command line of every extension server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import click

from apiplane.api.apiservice import MAX_CERTIFICATE_SECONDS, Address
from apiplane.api.errors import ApiError, SetupError
from apiplane.client import Client, Kubeconfig, load_kubeconfig
from apiplane.logs import configure_logging
from apiplane.process import run_until_stopped
from apiplane.sdk.registration import name_of, unregister
from apiplane.sdk.server import Server

_AGENT = "apiplane-extension"


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("action", type=click.Choice(["serve", "unregister"]), default="serve")
@click.option(
    "--kubeconfig",
    type=click.Path(dir_okay=False, path_type=Path),
    help="An admin's. By default KUBECONFIG, or ~/.kube/config.",
)
@click.option("--context", help="The kubeconfig's context to use.")
@click.option("--transport", type=click.Choice(["http", "grpc"]), default="http")
@click.option("--bind-address", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="0 picks one.")
@click.option(
    "--advertise-address",
    help="The host name or IP address that the main server calls. By default the bind address.",
)
@click.option(
    "--certificate-seconds",
    type=click.IntRange(3, MAX_CERTIFICATE_SECONDS),
    default=MAX_CERTIFICATE_SECONDS,
    help="How long each serving certificate lasts.",
)
@click.pass_obj
def command(
    server: Server, /, action: str, kubeconfig: Path | None, context: str | None, **settings: Any
) -> None:
    """Serve this extension's kinds through an apiplane server, or take them out of it.

    A stopped extension stays registered. An unregistered one keeps its stored objects.
    """
    configure_logging()
    try:
        config = load_kubeconfig(kubeconfig, context)
        if action == "unregister":
            names = [name_of(entry) for entry in server.service().catalog.published]
            asyncio.run(_unregister(config, names))
        else:
            run_until_stopped(lambda: _serving(server, config, settings), click.echo)
    except (SetupError, ApiError) as error:
        raise click.ClickException(" ".join(str(error).splitlines())) from error


async def _unregister(config: Kubeconfig, names: list[str]) -> None:
    async with Client(config, agent=_AGENT) as client:
        for name in names:
            was_there = await unregister(client, name)
            click.echo(f"{name} {'is unregistered' if was_there else 'was not registered'}")


@asynccontextmanager
async def _serving(
    server: Server, config: Kubeconfig, settings: dict[str, Any]
) -> AsyncIterator[str]:
    async with (
        Client(config, agent=_AGENT) as client,
        server.serving(client, **settings) as address,
    ):
        yield _announcement(server, address)


def _announcement(server: Server, address: Address) -> str:
    names = [f"{resource.plural}.{resource.group}" for resource in server.service().catalog]
    return f"{', '.join(names)}: available, served from {address}\n\n  kubectl get {names[0]}\n"
