"""What the commands that address one object as KIND/NAME have in common."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from apiplane.api.errors import NotFound

if TYPE_CHECKING:
    from apiplane.client import Client

Function = TypeVar("Function", bound=Callable[..., None])


def _split(ctx: click.Context, param: click.Parameter, text: str) -> tuple[str, str]:
    kind, _, name = text.partition("/")
    if not kind or not name:
        raise click.BadParameter(f"{text!r} is not a kind and a name, such as parrot/polly")
    return kind, name


_PARAMETERS = (
    click.argument("target", metavar="KIND/NAME", callback=_split),
    click.option("-n", "--namespace", help="By default the context's."),
    click.option(
        "--kubeconfig",
        type=click.Path(dir_okay=False, path_type=Path),
        help="By default KUBECONFIG, or ~/.kube/config.",
    ),
    click.option("--context", help="The kubeconfig's context to use."),
)


def addresses_object(command: Function) -> Function:
    """Adds the parameters of `locate`."""
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command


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
