"""`apiplane completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands and flags.

    \b
    bash, zsh:  eval "$(apiplane completion bash)"
    fish:       apiplane completion fish | source
    """
    click.echo(
        _SHELLS[shell](ctx.find_root().command, {}, "apiplane", "_APIPLANE_COMPLETE").source()
    )
