"""`apiplane extension`."""

from pkgutil import resolve_name

import click

from apiserver.extensions.bundled import BUNDLED


class _Bundled(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(BUNDLED)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in BUNDLED:
            ctx.fail(f"{cmd_name!r} is not one of {', '.join(sorted(BUNDLED))}")
        command: click.Command = resolve_name(BUNDLED[cmd_name])
        return command


@click.group(cls=_Bundled, subcommand_metavar="NAME [ARGS]...")
def extension() -> None:
    """Run a bundled extension behind a running server."""
