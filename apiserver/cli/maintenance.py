"""`apiplane backup`, `restore` and `reclaim`, which work on etcd and need no server."""

import asyncio
import re
import sys
from collections.abc import Coroutine
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

import click

from apiplane.api.errors import SetupError
from apiplane.files import replacing
from apiserver.cli.flags.deployment import deployment, deployment_flags

Result = TypeVar("Result")


def _run(job: Coroutine[Any, Any, Result]) -> Result:
    try:
        return asyncio.run(job)
    except OSError as error:
        raise SetupError(str(error)) from error


@click.command(short_help="Copy every object and the keys to a file.")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@deployment_flags
def backup(file: str, **flags: Any) -> None:
    """Copy every object, as of one moment, and the keys to FILE, or with - to stdout.

    The server may be running. FILE gives full access to the deployment: keep it secret.
    """
    from apiserver.backup import back_up

    if file == "-" and sys.stdout.isatty():
        raise click.UsageError("stdout is a terminal; redirect it, or name a file")
    path = Path(file).resolve()
    if file != "-" and path.exists() and not path.is_file():
        raise click.UsageError(f"{file} is not a regular file; use - and redirect stdout")
    if not path.parent.is_dir():
        raise click.UsageError(f"there is no folder {path.parent}")

    async def write() -> int:
        with nullcontext(sys.stdout.buffer) if file == "-" else replacing(path) as output:
            return await back_up(deployment(flags), output)

    click.echo(f"Backed up {_run(write())} objects.", err=True)


@click.command(short_help="Fill an empty deployment from a backup.")
@click.argument("file", type=click.File("rb"))
@deployment_flags
def restore(file: IO[bytes], **flags: Any) -> None:
    """Fill an empty deployment from the backup in FILE, or with - on stdin.

    Run it before the server's first start. If it is interrupted, run it again.
    """
    from apiserver.backup import restore

    click.echo(f"Restored {_run(restore(deployment(flags), file))} objects.", err=True)


def _stored_path(text: str) -> str:
    if not re.fullmatch(r"[^/]+(/[^/]+){1,3}", text):
        raise ValueError("it must be like core/events or example.com/widgets/NAMESPACE")
    return text


@click.command(short_help="Free space in a full etcd.")
@click.option(
    "--delete",
    "doomed",
    type=_stored_path,
    allow_from_autoenv=False,
    multiple=True,
    metavar="GROUP/PLURAL[/NAMESPACE][/NAME]",
    help="First remove these objects for good, past finalizers and webhooks. "
    "The core group is `core`. May be repeated.",
)
@deployment_flags
def reclaim(doomed: tuple[str, ...], **flags: Any) -> None:
    """Free space in a full etcd: drop old revisions, defragment, and lift the alarm.

    If the objects themselves fill it, remove some with --delete, or restart etcd with a higher
    --quota-backend-bytes.
    """
    from apiplane.storage.etcd import space

    async def run() -> space.Reclaimed:
        (target := deployment(flags)).require_etcd()
        async with target.running_etcd(join=True) as config:
            return await space.reclaim(config, doomed)

    outcome = _run(run())
    if doomed:
        click.echo(f"Deleted {outcome.deleted} objects.")
    before, after = outcome.bytes_before / 1e6, outcome.bytes_after / 1e6
    click.echo(f"etcd took {before:.1f} MB, and now takes {after:.1f} MB.")
    if not outcome.has_room:
        raise SetupError("etcd is still full; use --delete, or raise its --quota-backend-bytes")
