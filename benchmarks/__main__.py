import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click

from apiserver.host import programs
from benchmarks.chart import svg
from benchmarks.measure import SERVERS, measure_fresh
from benchmarks.report import markdown, ratio_of
from benchmarks.rows import ROWS
from benchmarks.work import Skipped
from benchmarks.wrk import WrongResult
from tests.support.processes import installed


@click.command(context_settings={"show_default": True})
@click.option(
    "--etcd",
    type=click.Path(
        exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path
    ),
    help="The etcd program. By default the one on PATH, or else conda-forge's.",
)
@click.option("--runs", type=click.IntRange(1), default=3, help="Runs to take the median of.")
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiplies the numbers of requests and of stored objects.",
)
@click.option("--workers", type=click.IntRange(1), default=1, help="apiplane's.")
@click.option("--chart", type=click.File("w"), help="An SVG file to draw the ratios in.")
@click.argument("names", nargs=-1, type=click.Choice([row.name for row in ROWS]))
def main(etcd, runs, scale, workers, chart, names):
    """Compare apiplane with kube-apiserver on the named rows, or on all."""
    if sys.platform != "linux":
        raise click.ClickException("the benchmark reads memory and CPU time from Linux's /proc")
    if not shutil.which("wrk"):
        raise click.ClickException("wrk is not on PATH: install it, e.g. with `apt install wrk`")
    etcd = etcd or installed(programs.ETCD, programs.find_or_install)
    heading = _heading(etcd, runs, scale)
    click.echo(heading, err=True)
    rows = [row.scaled(scale) for row in ROWS if not names or row.name in names]
    results = {row: {server: [] for server in SERVERS} for row in rows}
    failures = []
    for run in range(1, runs + 1):
        for row in list(results):
            for server in SERVERS:
                try:
                    figures = measure_fresh(server, row, etcd, workers)
                except Skipped as reason:
                    click.echo(f"skipping {row.name}: {reason}", err=True)
                    results.pop(row, None)
                    break
                except WrongResult as error:
                    failures.append(f"{server}, {row.name}: {error}")
                    results.pop(row, None)
                    break
                results[row][server].append(figures)
                click.echo(
                    f"run {run}: {row.name}, {server}: {figures.per_second:,.1f}/s", err=True
                )
    if results:
        click.echo(f"{heading}\n{markdown(results)}")
    if chart:
        chart.write(svg({row: ratio_of(by_server) for row, by_server in results.items()}))
    if failures:
        raise click.ClickException("\n".join(failures))


def _heading(etcd, runs, scale):
    version = re.search(r"\d+\.\d+\.\d+", subprocess.check_output([etcd, "--version"], text=True))[
        0
    ]
    text = f"etcd {version}, {len(os.sched_getaffinity(0))} cores, runs: {runs}, scale: {scale:g}."
    numbers = tuple(map(int, version.split(".")))
    if numbers < (3, 4, 31) or (3, 5) <= numbers < (3, 5, 13):
        text += (
            "\nUNFAIR: kube-apiserver lists from memory only on etcd 3.4.31+ or 3.5.13+. "
            "Pass a newer one with --etcd."
        )
    return text


main(prog_name="python -m benchmarks")
