"""An estimate against the number of draws, which runs on a logarithmic axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from plang.tasks.steps.sheet import as_text, printable, prose

_ROWS, _COLUMNS = 11, 64
_WIDE, _HIGH, _LEFT, _TOP, _PANEL = 540, 170, 60, 34, 254  # pixels


class Curve(NamedTuple):
    query: str
    draws: list[int]  # rising, from the first count at which a draw had weight
    estimates: list[float]
    half_widths: list[float]  # of the 95% intervals
    exact: float | None  # where that is quick to find


def _span(curve: Curve) -> tuple[float, float]:
    """Round limits that hold every estimate, the exact answer and the later intervals."""
    estimates, reach = np.array(curve.estimates), np.array(curve.half_widths)
    late = np.array(curve.draws) >= curve.draws[-1] / 10
    held = [*estimates, *(estimates - reach)[late], *(estimates + reach)[late]]
    held += [] if curve.exact is None else [curve.exact]
    low, high = max(min(held), 0), min(max(held), 1)
    unit = 10 ** math.floor(math.log10(max(high - low, 1e-12) * 0.999))
    return unit * math.floor(low / unit), min(unit * math.ceil(high / unit), 1)


def _across(count: float, curve: Curve) -> float:
    return math.log(count) / math.log(curve.draws[-1]) if curve.draws[-1] > 1 else 1


def _ticks(curve: Curve) -> list[int]:
    last = curve.draws[-1]
    powers = [10**n for n in range(0, len(str(last)), 1 + len(str(last)) // 8)]
    return [*(n for n in powers if _across(n, curve) < 0.84), last]


def terminal_plot(curve: Curve) -> str:
    low, high = _span(curve)

    def row(value: float) -> int:
        return round((_ROWS - 1) * (high - min(max(value, low), high)) / (high - low))

    cells = [[" "] * _COLUMNS for _ in range(_ROWS)]
    places = [round((_COLUMNS - 1) * _across(count, curve)) for count in curve.draws]
    for column in range(places[0], _COLUMNS):
        at = int(np.searchsorted(places, column, side="right")) - 1
        estimate, reach = curve.estimates[at], curve.half_widths[at]
        for line in range(row(estimate + reach), row(estimate - reach) + 1):
            cells[line][column] = "."
        cells[row(estimate)][column] = "*"
    key = "* estimate   . 95% interval"
    if curve.exact is not None:
        cells[row(curve.exact)] = [cell if cell == "*" else "-" for cell in cells[row(curve.exact)]]
        key += f"   - exact, {curve.exact:.4g}"
    labels = {0: high, _ROWS // 2: (low + high) / 2, _ROWS - 1: low}
    lines = [
        f"{format(labels[at], '.4g') if at in labels else '':>9} |{''.join(own)}".rstrip()
        for at, own in enumerate(cells)
    ]
    axis, marks = ["-"] * _COLUMNS, ""
    for count in _ticks(curve):
        axis[column := round((_COLUMNS - 1) * _across(count, curve))] = "+"
        label = f"{count:,}"
        marks = (marks + " ").ljust(
            11 + min(column - len(label) // 2, _COLUMNS - len(label))
        ) + label
    title = as_text([prose(f"P({curve.query}) against the number of draws", "step")])
    return "\n".join([title, *lines, f"{'':10}+{''.join(axis)}", marks, f"{'':11}{key}"])


def svg_plot(curves: Sequence[Curve]) -> str:
    """One panel for each curve."""
    width, height = _LEFT + _WIDE + 40, _PANEL * len(curves)
    panels = [
        f'<g transform="translate({_LEFT},{_TOP + _PANEL * at})">{_panel(curve)}</g>'
        for at, curve in enumerate(curves)
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="12" fill="#333" role="img"><title>Estimates against the number of draws</title>'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(panels)}</svg>\n'
    )


def _panel(curve: Curve) -> str:
    low, high = _span(curve)

    def up(value: float) -> float:
        return round(_HIGH * (high - min(max(value, low), high)) / (high - low), 1)

    def points(sign: int) -> list[str]:
        each = zip(curve.draws, curve.estimates, curve.half_widths, strict=True)
        return [f"{_WIDE * _across(n, curve):.1f},{up(p + sign * reach)}" for n, p, reach in each]

    def text(x: float, y: float, anchor: str, words: str) -> str:
        words = escape(printable(words))
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'

    name = curve.query if len(curve.query) <= 48 else curve.query[:47] + "…"
    result = f"P({name}) = {curve.estimates[-1]:.4g} ± {curve.half_widths[-1]:.2g}"
    parts = [
        f'<polygon points="{" ".join(points(1) + points(-1)[::-1])}" fill="#d5ece9"/>',
        f'<rect width="{_WIDE}" height="{_HIGH}" fill="none" stroke="#8a949c"/>',
        f'<g font-weight="bold">{text(0, -12, "start", result)}</g>',
        text(_WIDE / 2, _HIGH + 35, "middle", "draws; the band is the 95% interval"),
        *(text(-6, up(p) + 4, "end", f"{p:.4g}") for p in (low, (low + high) / 2, high)),
    ]
    for count in _ticks(curve):
        x = _WIDE * _across(count, curve)
        parts.append(f'<path d="M{x:.1f} {_HIGH}v4" stroke="#8a949c"/>')
        parts.append(text(x, _HIGH + 17, "middle", f"{count:,}"))
    if curve.exact is not None:
        line = f"M0 {up(curve.exact)}h{_WIDE}"
        parts.append(f'<path d="{line}" stroke="#b45309" stroke-dasharray="5 4"/>')
        label = text(_WIDE, -12, "end", f"exact: {curve.exact:.4g}")
        parts.append(f'<g fill="#b45309">{label}</g>')
    line = " ".join(points(0))
    parts.append(f'<polyline points="{line}" fill="none" stroke="#1d7a6f" stroke-width="2"/>')
    parts.append(f'<circle cx="{_WIDE}" cy="{up(curve.estimates[-1])}" r="3" fill="#1d7a6f"/>')
    return "".join(parts)
