"""`apiplane stack`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import click

from apiplane.api.errors import SetupError
from apiplane.api.tasks import background
from apiplane.logs import configure_logging
from apiserver.cli.flags.formats import https_url

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_RENEW_EVERY = 3600
_ready_file = click.option(
    "--ready-file",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="Made once all is in place.",
)


@click.group(short_help="Keep the credentials of docker-compose.yml.")
def stack() -> None:
    """The services of docker-compose.yml that make and renew the others' credentials."""


@stack.command("etcd-certificates")
@click.option("--authority", type=_FOLDER, required=True, help="Holds the authority and its key.")
@click.option("--members", type=_FOLDER, required=True, help="Has a folder for each member's host.")
@click.option("--client", type=_FOLDER, required=True, help="Gets the API servers' certificate.")
@_ready_file
def etcd_certificates(authority: Path, members: Path, client: Path, ready_file: Path) -> None:
    """Keep certificates for etcd's mutual TLS."""
    from apiserver.stack.issuing import issue_for_etcd

    _keep_issuing(lambda: issue_for_etcd(authority, _folders_in(members), client), ready_file)


@stack.command()
@click.option("--data-dir", type=_FOLDER, required=True, help="That of the API servers.")
@click.option("--server", type=https_url, metavar="URL", required=True, help="As services see it.")
@click.option("--users", type=_FOLDER, required=True, help="Has a folder for each service.")
@click.option("--roles", type=_FOLDER, required=True, help="Has the manifests to apply, as *.yaml.")
@_ready_file
def identities(data_dir: Path, server: str, users: Path, roles: Path, ready_file: Path) -> None:
    """Keep a kubeconfig for the user apiplane:NAME in each folder NAME, and apply their roles."""
    from apiserver.host.credentials import Credentials
    from apiserver.stack.issuing import issue_kubeconfig
    from apiserver.stack.roles import apply_roles

    def issue() -> None:
        credentials = Credentials.load(data_dir, [])
        for folder in _folders_in(users):
            issue_kubeconfig(credentials, server, folder)

    async def grant() -> None:
        await apply_roles(Credentials.load(data_dir, []), server, sorted(roles.glob("*.yaml")))

    _keep_issuing(issue, ready_file, grant)


def _folders_in(parent: Path) -> list[Path]:
    return sorted(path for path in parent.iterdir() if path.is_dir())


def _keep_issuing(
    issue: Callable[[], None], ready_file: Path, *first: Callable[[], Awaitable[None]]
) -> None:
    """A renewal that fails ends the process, where it shows, months before anything expires."""
    from apiplane.process import run_until_stopped

    def renew() -> None:
        try:
            issue()
            ready_file.touch()
        except OSError as error:
            raise SetupError(f"cannot keep the certificates: {error}") from error

    async def keep_renewing() -> None:
        while True:
            await asyncio.sleep(_RENEW_EVERY)
            renew()

    @asynccontextmanager
    async def running() -> AsyncIterator[None]:
        for step in first:
            await step()
        renew()
        async with background(keep_renewing()):
            yield

    configure_logging()
    run_until_stopped(running, lambda _: click.echo("The certificates are in place."))
