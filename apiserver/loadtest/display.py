"""Progress and results for a person at a terminal."""

import asyncio

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column, Table

from apiserver.loadtest.report import PERCENTILES, Report
from apiserver.loadtest.run import Run

_REFRESH_SECONDS = 0.5
_LOG_SECONDS = 5
_SATURATED = 0.9


async def show_progress(run: Run) -> None:
    """Until cancelled, on standard error: a bar on a terminal, and else a line now and then."""
    console = Console(stderr=True, highlight=False)
    columns = ("{task.description}", BarColumn(15), TextColumn("{task.fields[figures]}"))
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        auto_refresh=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task(run.phase, total=run.settings.duration, figures="")
    stats, writes, seconds = run.writers.stats, 0, 0.0
    with bar:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS if console.is_terminal else _LOG_SECONDS)
            rate = (stats.writes - writes) / ((run.seconds - seconds) or 1)
            writes, seconds = stats.writes, run.seconds
            figures = (
                f"{seconds:.0f} s  {rate:,.0f} writes/s  {stats.conflict_rate:.0%} conflicts  "
                f"{run.events:,} events"
            )
            bar.update(
                task, description=run.phase, completed=seconds, figures=figures, refresh=True
            )
            if not console.is_terminal:
                console.print(f"{run.phase}: {figures}")


def show_report(report: Report) -> None:
    console = Console(highlight=False, markup=False)
    headings = ("count", "a second", *(f"{name} ms" for name in PERCENTILES))
    table = Table(
        "", *(Column(text, justify="right") for text in headings), box=None, pad_edge=False
    )
    for verb, requests in report.requests.items():
        latencies = (f"{ms:,.1f}" for ms in requests.latency_ms.values())
        table.add_row(verb, f"{requests.count:,}", f"{requests.per_second:,.0f}", *latencies)
    console.print(table)
    lines = [
        "",
        f"Throughput  {report.writes_per_second:,.0f} writes a second "
        f"({report.writes:,} in {report.seconds:.1f} s, writers: {report.settings.writers})",
        f"Conflicts   {report.conflict_rate:.1%} of counter updates ({report.conflicts:,})",
        f"Retried     {report.throttled:,} throttled, {report.failed:,} failed or unanswered",
        f"Events      {report.events:,} (watchers: {report.settings.watchers})",
        "",
    ]
    if report.generator_cpu >= _SATURATED:
        lines.append("The load test itself kept a core busy, so the server may be able to do more.")
    console.print("\n".join(lines), soft_wrap=True)
    for problem in report.problems:
        console.print(f"FAILED: {problem}", style="red", soft_wrap=True)
    if report.passed:
        watched = ", and each watcher saw every event once and in order"
        verdict = f"PASSED: no write was lost{watched if report.settings.watchers else ''}"
        console.print(verdict, style="green", soft_wrap=True)
