"""Medians and ratios as Markdown. `results[row][server]` holds the Figures of every run."""

import math
from statistics import median

from benchmarks.measure import SERVERS, Figures


def ratio_of(by_server):
    theirs, ours = (median(run.per_second for run in by_server[server]) for server in SERVERS)
    return ours / theirs


def markdown(results):
    lines = [
        "Each pair is kube-apiserver / apiplane.",
        "",
        "| Work | Requests a second | Ratio | Range | Goal | p99 ms | CPU µs a request | Peak MB |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for row, by_server in results.items():
        runs = [by_server[server] for server in SERVERS]
        theirs, ours = (Figures(*map(median, zip(*each, strict=True))) for each in runs)
        ratios = [our.per_second / their.per_second for their, our in zip(*runs, strict=True)]
        cells = [
            row.name,
            _pair(theirs.per_second, ours.per_second),
            f"**{ratio_of(by_server):.1f}x**",
            f"{min(ratios):.1f} to {max(ratios):.1f}",
            f"{row.goal:g}x",
            _pair(theirs.p99_ms, ours.p99_ms),
            _pair(theirs.cpu_us, ours.cpu_us),
            _pair(theirs.peak_mb, ours.peak_mb),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    theirs, ours = (
        median(run.start_seconds for by_server in results.values() for run in by_server[server])
        for server in SERVERS
    )
    return "\n".join([*lines, "", f"Start to ready: {theirs:.2f} / {ours:.2f} s."])


def _pair(*numbers):
    if math.isnan(numbers[0]):
        return ""
    return " / ".join(f"{number:,.0f}" if number >= 10 else f"{number:.1f}" for number in numbers)
