"""`apiplane exec`."""

import asyncio
import sys
from contextlib import ExitStack
from typing import Any

import click

from apiplane.api.tasks import background
from apiserver.cli.objects import addresses_object, locate
from apiserver.cli.terminal import raw_mode, read_stdin, sink, terminal_sizes

_INTERRUPTED = 130


@click.command("exec", short_help="Run a command in an object.")
@addresses_object
@click.option("-i", "--stdin", is_flag=True, help="Pass this program's input to the command.")
@click.option("-t", "--tty", is_flag=True, help="Give the command this terminal. Needs -i.")
@click.option("-c", "--container", help="Which container, if the object has several.")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
def exec_(
    stdin: bool, tty: bool, container: str | None, command: tuple[str, ...], **where: Any
) -> None:
    """Run a command in an object of any kind that can, and exit with its code."""
    if tty and not (stdin and sys.stdin.isatty()):
        click.echo("Running without a terminal: -t needs -i, and input from one.", err=True)
        tty = False
    try:
        code = asyncio.run(_run(where, command, stdin, tty, container))
    except KeyboardInterrupt:
        code = _INTERRUPTED
    # The system keeps only the lowest byte, which would make 256 a success.
    raise SystemExit(code if 0 <= code <= 255 else 255)


async def _run(
    where: dict[str, Any], command: tuple[str, ...], stdin: bool, tty: bool, container: str | None
) -> int:
    from apiplane.client.exec import open_exec

    async with (
        locate("exec", **where) as (client, path),
        open_exec(client, path, command, stdin=stdin, tty=tty, container=container) as session,
    ):
        with ExitStack() as stack:
            feeders = [session.send_input(read_stdin())] if stdin else []
            if tty:
                stack.enter_context(raw_mode())
                feeders.append(session.send_sizes(stack.enter_context(terminal_sizes())))
            async with background(*feeders):
                return await session.receive(sink(sys.stdout), sink(sys.stderr))
