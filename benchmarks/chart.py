"""Each row's ratio to kube-apiserver, and its goal, as bars on a logarithmic scale."""

import math

_LABELS, _PLOT, _ROW, _TOP = 170, 520, 20, 46
_LEAST, _MOST = 0.25, 64
_MET, _MISSED, _INK = "#2a7ab0", "#d9822b", "#333"


def _x(ratio):
    bounded = min(max(ratio, _LEAST), _MOST)
    return _LABELS + _PLOT * math.log(bounded / _LEAST) / math.log(_MOST / _LEAST)


def svg(ratios):
    """`ratios` is by row."""
    width, height = _LABELS + _PLOT + 50, _TOP + _ROW * len(ratios) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' font-family="sans-serif" font-size="12" fill="{_INK}">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        '<text x="8" y="18" font-weight="bold">Throughput as a multiple of kube-apiserver\'s.'
        " A tick is the goal; orange misses it.</text>",
    ]
    for mark in (0.5, 1, 2, 4, 8, 16, 32):
        parts += [
            f'<path d="M{_x(mark):.0f} {_TOP - 4}V{height - 8}" stroke="#ddd"/>',
            f'<text x="{_x(mark):.0f}" y="{_TOP - 8}" text-anchor="middle">{mark:g}x</text>',
        ]
    for index, (row, ratio) in enumerate(ratios.items()):
        y, (left, right) = _TOP + index * _ROW, sorted((_x(1), _x(ratio)))
        parts += [
            f'<text x="{_LABELS - 8}" y="{y + 13}" text-anchor="end">{row.name}</text>',
            f'<rect x="{left:.0f}" y="{y + 2}" width="{right - left:.0f}" height="14"'
            f' fill="{_MET if ratio >= row.goal else _MISSED}"/>',
            f'<path d="M{_x(row.goal):.0f} {y}v18" stroke="{_INK}" stroke-width="2"/>',
            f'<text x="{max(right, _x(row.goal)) + 6:.0f}" y="{y + 13}">{ratio:.1f}x</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
