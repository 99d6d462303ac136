"""`apiplane loadtest`"""

import math
from pathlib import Path
from typing import Any

import click

from apiserver.cli.flags.connection import connection_flags

_INTERRUPTED = 130
_FILE = click.Path(dir_okay=False, path_type=Path)


class _Finite(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


_POSITIVE = _Finite(0, min_open=True)


@click.command(
    context_settings={"show_default": True},
    short_help="Load a server, and check that it loses nothing.",
)
@connection_flags
@click.option("-n", "--namespace", help="By default the template's, or else the context's.")
@click.option("--writers", type=click.IntRange(1), default=16, help="Concurrent writers.")
@click.option("--duration", type=_POSITIVE, default=10, help="Seconds to write for.")
@click.option("--watchers", type=click.IntRange(0), default=2, help="Concurrent watchers.")
@click.option("--template", type=_FILE, help="A manifest to copy, in place of a ConfigMap.")
@click.option(
    "--object-size",
    type=click.IntRange(0, 3 << 20),
    default=1500,
    help="Pad smaller objects to this many bytes.",
)
@click.option(
    "--rate", type=_POSITIVE, help="Writes to attempt a second, in all. By default, no limit."
)
@click.option(
    "--contention",
    type=_Finite(0, 1),
    default=0.2,
    help="The share of operations that increment a shared counter.",
)
@click.option("--counters", type=click.IntRange(1), default=8, help="Shared counters.")
@click.option(
    "--max-objects",
    type=click.IntRange(1),
    default=1000,
    help="Objects that the writers keep alive, but at least one each.",
)
@click.option(
    "--request-timeout", type=_POSITIVE, default=30, help="Seconds to wait for an answer."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--report", "page", type=_FILE, metavar="FILE.html", help="Also write a page with charts."
)
def loadtest(
    kubeconfig: Path | None,
    context: str | None,
    namespace: str | None,
    template: Path | None,
    as_json: bool,
    page: Path | None,
    **settings: Any,
) -> None:
    """Load any Kubernetes API server, and check that it loses nothing.

    Writers create objects of their own and fight over shared counters, while watchers follow. The
    exit status is 1 if a write was lost, or if a watcher missed an event or saw one twice or out of
    order. Everything that the test made is removed, also after Ctrl-C.
    """
    import msgspec
    import uvloop

    from apiplane.client import load_kubeconfig
    from apiserver.loadtest.display import show_report
    from apiserver.loadtest.launch import launch
    from apiserver.loadtest.objects import read_template
    from apiserver.loadtest.page import render
    from apiserver.loadtest.settings import Settings

    manifest = read_template(template) if template else None
    config = load_kubeconfig(kubeconfig, context)
    if page:
        _write(page, "", "a")  # a bad path is better found before the run
    report, interrupted = uvloop.run(launch(config, Settings(**settings), manifest, namespace))
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        show_report(report)
    if page:
        kind = manifest["kind"] if manifest else "ConfigMap"
        _write(page, render(report, config.cluster.server, kind), "w")
    if interrupted or not report.passed:
        raise SystemExit(_INTERRUPTED if report.passed else 1)


def _write(path: Path, text: str, mode: str) -> None:
    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from None
