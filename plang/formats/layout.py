"""Plain text for reports and messages: columns, figures, lists and formulas."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, zip_longest

MOST_QUOTED = 12
_MOST_LISTED, _CHARACTERS_PER_NAME = 8, 12
_WIDEST = 72
LINE = 80  # columns
_NARROWEST = 6  # of a column that is folded


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Columns that fit a line, if narrower gaps and cells of several lines can make them.

    Otherwise a very wide cell pushes only its own row aside.
    """
    columns = list(zip_longest(*rows, fillvalue=""))
    widths = [max((len(cell) for cell in c if len(cell) <= _WIDEST), default=0) for c in columns]
    lines = [(indent + "   ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
    if max(map(len, lines), default=0) <= LINE:
        return lines
    fitted = _fitted(columns, LINE - len(indent) - 2 * (len(columns) - 1))
    if fitted is None:
        return lines
    return [
        (indent + "  ".join(map(str.ljust, line, fitted))).rstrip()
        for row in rows
        for line in list(zip_longest(*map(_folded, row, fitted), fillvalue="")) or [()]
    ]


def _fitted(columns: Sequence[Sequence[str]], room: int) -> list[int] | None:
    """Widths that sum to at most `room`. The widest columns give way first."""
    widths = [max(map(len, column)) for column in columns]
    least = [
        max(_NARROWEST, *(_margin(cell) + len(p.strip()) for cell in column for p in _pieces(cell)))
        for column in columns
    ]
    for limit in range(room, 0, -1):
        fitted = [min(width, max(limit, low)) for width, low in zip(widths, least, strict=True)]
        if sum(fitted) <= room:
            return fitted
    return None


def _pieces(cell: str) -> list[str]:
    """A cell may be folded after a space or a comma, but not inside a number."""
    return re.split(r"(?<=[ ,])(?! )(?!(?<=\d,)\d{3})", cell.lstrip())


def _margin(cell: str) -> int:
    return len(cell) - len(cell.lstrip())


def _folded(cell: str, width: int) -> list[str]:
    lines = [margin := " " * _margin(cell)]
    for piece in _pieces(cell):
        if len(lines[-1] + piece.rstrip()) > width:
            lines.append(margin)
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def figure(number: float) -> str:
    """Six digits, or as many more as it takes to tell a probability from 1."""
    short = f"{number + 0.0:.6g}"
    return f"{number:.13g}" if short == "1" else short


def first_few(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    """The first few, which are fewer where they are long."""
    most = 1 + bisect(list(accumulate(map(len, names[: most - 1]))), _CHARACTERS_PER_NAME * most)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def quoted(names: Sequence[str]) -> str:
    """The first few, for a message."""
    more = f" and {len(names) - MOST_QUOTED:,} more" if len(names) > MOST_QUOTED else ""
    return ", ".join(f"`{name}`" for name in names[:MOST_QUOTED]) + more


def natural_order(name: str) -> list[str | int]:
    """A sorting key that puts `x2` before `x10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]{1,18})", name))]


def in_brief(evidence: list[str]) -> list[str]:
    return ["evidence"] if len(evidence) > 2 else evidence


def probability_of(events: Sequence[str], given: Sequence[str] = ()) -> str:
    return f"P({first_few(events)}{' | ' if given else ''}{first_few(given)})"


def negation(name: str) -> str:
    """The negation of a formula, as it is written."""
    outline = re.sub(r"'(?:[^'\\]|\\.)*'", "", name)
    while (shorter := re.sub(r"\([^()]*\)|\[[^][]*\]", "", outline)) != outline:
        outline = shorter
    if any(connective in outline for connective in (",", ";", "=>")):
        return f"\\+({name})"
    return name.removeprefix("\\+") if name.startswith("\\+") else f"\\+{name}"


def certain_range(lower: float, upper: float) -> str:
    """Rounded outwards, so that it stays certain."""
    from decimal import ROUND_CEILING, ROUND_FLOOR, Context

    ends = zip((ROUND_FLOOR, ROUND_CEILING), (lower, upper), strict=True)
    low, high = (float(Context(4, way).create_decimal_from_float(end)) for way, end in ends)
    return f"certainly from {low:.4g} to {high:.4g}"
