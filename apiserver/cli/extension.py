"""`apiplane extension`."""

import asyncio
import sys
from pathlib import Path
from pkgutil import resolve_name

import click

from apiplane.api.errors import SetupError
from apiserver.cli.flags.environment import from_environment
from apiserver.extensions.bundled import BUNDLED
from apiserver.host.programs import BUBBLEWRAP, find_or_install


class _Bundled(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(BUNDLED)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in BUNDLED:
            ctx.fail(f"{cmd_name!r} is not one of {', '.join(sorted(BUNDLED))}")
        # Its --data-dir and --bind-address are not those of the server that may have started it.
        return from_environment(resolve_name(BUNDLED[cmd_name]), f"APIPLANE_{cmd_name}")


@click.group(cls=_Bundled, subcommand_metavar="NAME [ARGS]...")
@click.pass_context
def extension(ctx: click.Context) -> None:
    """Run a bundled extension behind a running server."""
    ctx.default_map = {"runner": {"bwrap": _bubblewrap}}


def _bubblewrap() -> Path | None:
    """Without it the runner still starts, and its Node says what is missing."""
    if sys.platform == "linux":
        try:
            return asyncio.run(find_or_install(BUBBLEWRAP))
        except SetupError as error:
            click.echo(error, err=True)
    return None
