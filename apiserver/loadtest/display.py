"""Progress and results for a person at a terminal."""

import asyncio
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column, Table

from apiserver.loadtest.report import PERCENTILES, Report
from apiserver.loadtest.run import Run

HEADINGS = ("", "count", "a second", *(f"{name} ms" for name in PERCENTILES))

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


def request_rows(report: Report) -> Iterator[list[str]]:
    """Under HEADINGS."""
    for verb, requests in report.requests.items():
        latencies = (f"{ms:,.1f}" for ms in requests.latency_ms.values())
        yield [verb, f"{requests.count:,}", f"{requests.per_second:,.0f}", *latencies]


def totals(report: Report) -> dict[str, str]:
    return {
        "Throughput": f"{report.writes_per_second:,.0f} writes a second "
        f"({report.writes:,} in {report.seconds:.1f} s, writers: {report.settings.writers})",
        "Conflicts": f"{report.conflict_rate:.1%} of counter updates ({report.conflicts:,})",
        "Retried": f"{report.throttled:,} throttled, {report.failed:,} failed or unanswered",
        "Events": f"{report.events:,} (watchers: {report.settings.watchers})",
    }


def verdicts(report: Report) -> Iterator[tuple[str, str]]:
    """Sentences, each with its colour."""
    if report.generator_cpu >= _SATURATED:
        yield "The load test itself kept a core busy, so the server may be able to do more.", ""
    for problem in report.problems:
        yield f"FAILED: {problem}", "red"
    if report.passed:
        watched = ", and each watcher saw every event once and in order"
        yield f"PASSED: no write was lost{watched if report.settings.watchers else ''}", "green"


def show_report(report: Report) -> None:
    console = Console(highlight=False, markup=False)
    table = Table(
        "", *(Column(text, justify="right") for text in HEADINGS[1:]), box=None, pad_edge=False
    )
    for row in request_rows(report):
        table.add_row(*row)
    console.print(table)
    lines = (f"{name:<12}{text}" for name, text in totals(report).items())
    console.print("", *lines, "", sep="\n", soft_wrap=True)
    for sentence, colour in verdicts(report):
        console.print(sentence, style=colour, soft_wrap=True)
