"""A finished run as one HTML page, with no script and nothing to fetch."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from html import escape

from apiserver.loadtest.display import HEADINGS, request_rows, totals, verdicts
from apiserver.loadtest.report import Report

_WIDTH, _HEIGHT = 860, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 24, 12, 28
_COLOURS = ("#1f6fd0", "#d97706", "#8b5cf6")
_CHARTED = ("p50", "p90", "p99")
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 860px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1.05rem; margin: 1.8rem 0 .4rem }
h2 span { font-weight: normal; margin-left: 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem 1.5rem .15rem 0; text-align: left }
.figures { width: 100% } .figures tr { border-bottom: 1px solid #8884 }
.figures :is(th, td):not(:first-child) { text-align: right; padding-right: 0 }
.green, .red { padding: .5rem .8rem; border-left: 4px solid #16a34a; background: #16a34a1c }
.red { border-color: #dc2626; background: #dc26261c }
svg { width: 100% } svg text { fill: currentColor; font-size: 12px; opacity: .75 }
svg line { stroke: #8884 } svg path { fill: none; stroke-width: 1.8; stroke-linejoin: round }
"""

Line = Sequence[float | None]
"""A value for each interval, or None for a gap."""


def render(report: Report, server: str, kind: str) -> str:
    ends = [interval.end for interval in report.timeline]
    rates = [interval.writes_per_second for interval in report.timeline]
    latencies = {name: [each.latency_ms.get(name) for each in report.timeline] for name in _CHARTED}
    settings = (
        (f"--{name.replace('_', '-')}", f"{value:.12g}")
        for name, value in asdict(report.settings).items()
        if value is not None
    )
    parts = (
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Load test of {escape(server)}</title><style>{_STYLE}</style>",
        f"<h1>Load test</h1><p>{escape(kind)} objects on {escape(server)}</p>",
        *(f'<p class="{colour}">{escape(text)}</p>' for text, colour in verdicts(report)),
        f"<table>{_rows(totals(report).items())}</table>",
        *_chart("Writes a second", ends, {"acknowledged": rates}),
        *_chart("Latency of writes in ms", ends, latencies),
        '<h2>Requests</h2><table class="figures">',
        f"<tr>{''.join(f'<th>{text}</th>' for text in HEADINGS)}</tr>",
        f"{_rows(request_rows(report))}</table>",
        f"<h2>Settings</h2><table>{_rows(settings)}</table></html>\n",
    )
    return "\n".join(parts)


def _rows(rows: Iterable[Sequence[str]]) -> str:
    return "".join(
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
        for name, *cells in rows
    )


def _chart(title: str, ends: Sequence[float], lines: Mapping[str, Line]) -> Iterator[str]:
    duration = ends[-1] or 1
    heights = _ticks(max(value or 0 for line in lines.values() for value in line) or 1)

    def x(seconds: float) -> str:
        return f"{_LEFT + seconds / duration * (_WIDTH - _LEFT - _RIGHT):.1f}"

    def y(value: float) -> str:
        return f"{_HEIGHT - _BOTTOM - value / heights[-1] * (_HEIGHT - _TOP - _BOTTOM):.1f}"

    colours = dict(zip(lines, _COLOURS, strict=False))
    legend = "".join(f'<span style="color:{colours[name]}">━ {name}</span>' for name in lines)
    yield f"<h2>{title}{legend}</h2>"
    yield f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}, over time">'
    for value in heights:
        yield f'<line x1="{x(0)}" x2="{x(duration)}" y1="{y(value)}" y2="{y(value)}"/>'
        yield f'<text x="{_LEFT - 8}" y="{y(value)}" dy="4" text-anchor="end">{value:,g}</text>'
    for tick in _ticks(duration):
        if tick <= duration:
            yield f'<text x="{x(tick)}" y="{_HEIGHT - 8}" text-anchor="middle">{tick:,g} s</text>'
    for name, line in lines.items():
        steps, start, move = [], 0.0, "M"
        for end, level in zip(ends, line, strict=True):
            if level is not None:
                steps.append(f"{move}{x(start)} {y(level)}H{x(end)}")
            start, move = end, "M" if level is None else "L"
        yield f'<path stroke="{colours[name]}" d="{"".join(steps)}"/>'
    yield "</svg>"


def _ticks(largest: float) -> list[float]:
    """Round numbers from 0 to `largest` or just above."""
    unit = 10 ** math.floor(math.log10(largest / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 6 >= largest)
    return [step * count for count in range(math.ceil(largest / step) + 1)]
