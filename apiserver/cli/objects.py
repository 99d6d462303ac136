"""What the commands that address one object as KIND/NAME have in common."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from apiplane.api.errors import NotFound
from apiserver.cli.flags.connection import connection_flags
from apiserver.cli.flags.formats import options

if TYPE_CHECKING:
    from apiplane.client import Client


def _split(ctx: click.Context, param: click.Parameter, text: str) -> tuple[str, str]:
    kind, _, name = text.partition("/")
    if not kind or not name:
        raise click.BadParameter(f"{text!r} is not a kind and a name, such as parrot/polly")
    return kind, name


addresses_object = options(
    click.argument("target", metavar="KIND/NAME", callback=_split),
    click.option("-n", "--namespace", help="By default the context's."),
    connection_flags,
)
"""Adds the parameters of `locate`."""


@asynccontextmanager
async def locate(
    subresource: str,
    target: tuple[str, str],
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
) -> AsyncIterator[tuple["Client", str]]:
    """A client, and the path of the object's subresource."""
    from apiplane.client import Client, Collection, find_resource, load_kubeconfig

    kind, name = target
    async with Client(load_kubeconfig(kubeconfig, context)) as client:
        resource = await find_resource(client, kind)
        if subresource not in resource.subresources:
            raise NotFound(f"{resource.plural} in {resource.api_version} have no /{subresource}")
        objects = Collection(client, resource, namespace or client.namespace)
        yield client, objects.path(name, subresource)
