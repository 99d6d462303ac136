"""`apiplane logs`."""

import asyncio
import sys
from typing import Any

import click

from apiserver.cli.objects import addresses_object, locate

_INTERRUPTED = 130


@click.command()
@addresses_object
@click.option("-f", "--follow", is_flag=True, help="Keep printing what is added.")
@click.option("--tail", type=click.IntRange(0), help="Begin this many lines before the end.")
@click.option("-c", "--container", help="Which container, if the object has several.")
def logs(follow: bool, tail: int | None, container: str | None, **where: Any) -> None:
    """Print the logs of an object of any kind that has them."""
    query = {"follow": follow or None, "tailLines": tail, "container": container}
    try:
        asyncio.run(_print(where, query))
    except KeyboardInterrupt:
        raise SystemExit(_INTERRUPTED) from None


async def _print(where: dict[str, Any], query: dict[str, Any]) -> None:
    async with locate("log", **where) as (client, path), client.stream(path, query) as chunks:
        async for chunk in chunks:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
