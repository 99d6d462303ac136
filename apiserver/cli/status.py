"""`apiplane status`."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from apiplane.api.errors import NotFound, SetupError
from apiplane.api.objects import Json
from apiserver.cli.flags.connection import connection_flags

_FINALIZER_ADVICE = (
    "A finalizer is removed by the controller that added it. If that is gone for good:\n"
    "  kubectl patch RESOURCE/NAME -n NAMESPACE --type merge "
    """-p '{"metadata":{"finalizers":null}}'"""
)


@click.command(short_help="Show what is running, and what is stuck.")
@connection_flags
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def status(kubeconfig: Path | None, context: str | None, as_json: bool) -> None:
    """Show etcd's members, the replicas, the extensions, and what holds up deletions.

    The exit status is 1 if a member of etcd or an extension has a problem.
    """
    report = asyncio.run(_fetch(kubeconfig, context))
    click.echo(json.dumps(report, indent=2) if as_json else "\n\n".join(_sections(report)))
    if any(each["problem"] for each in (*report["etcd"], *report["extensions"])):
        raise SystemExit(1)


async def _fetch(kubeconfig: Path | None, context: str | None) -> Json:
    from apiplane.client import Client, load_kubeconfig

    async with Client(load_kubeconfig(kubeconfig, context)) as client:
        try:
            return await client.request("GET", "/debug/status")
        except NotFound:
            server = client.config.cluster.server
            raise SetupError(f"{server} is no apiplane server: check --kubeconfig") from None


def _sections(report: Json) -> Iterator[str]:
    yield _section("etcd", [[each["endpoint"], _member(each)] for each in report["etcd"]])
    replicas = [
        [each["identity"], each["problem"] or f"up since {each['started']}"]
        for each in report["replicas"]
    ]
    yield _section("Replicas", replicas)
    yield _section("Extensions", [_extension(each) for each in report["extensions"]])
    deletions = [_deletion(each) for each in report["deletions"]]
    yield _section("Deletions that wait", deletions)
    if unlisted := report["deletionCount"] - len(deletions):
        yield f"{unlisted} newer ones are not shown."
    if any("the finalizer " in row[-1] for row in deletions):
        yield _FINALIZER_ADVICE


def _member(member: Json) -> str:
    if "version" not in member:
        return f"UNREACHABLE: {member['problem']}"
    role = "leader" if member["leader"] else "follower"
    state = f"FAILING: {member['problem']}" if member["problem"] else "healthy"
    return f"{state}, {role}, version {member['version']}, {member['bytes'] / 1e6:.1f} MB"


def _extension(entry: Json) -> list[str]:
    state = f"UNAVAILABLE: {entry['problem']}" if entry["problem"] else "available"
    return [entry["name"], entry["address"], state]


def _deletion(entry: Json) -> list[str]:
    place = f" -n {entry['namespace']}" if entry["namespace"] else ""
    obstacles = "; ".join(entry["waitsFor"]) or "the server to finish"
    return [
        f"{entry['resource']}/{entry['name']}{place}",
        entry["since"],
        f"waits for: {obstacles}",
    ]


def _section(title: str, rows: Sequence[Sequence[str]]) -> str:
    # Names and messages come from other users, and must not steer the admin's terminal.
    cells = [[text if text.isprintable() else ascii(text) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n  ".join((title, *(lines or ["none"])))
