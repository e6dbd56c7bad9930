"""Plain text for reports and messages: columns, figures, lists and formulas."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, zip_longest

MOST_QUOTED = 12
_MOST_LISTED, _CHARACTERS_PER_NAME = 8, 12
_WIDEST = 72


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """A very wide cell pushes only its own row aside."""
    columns = zip_longest(*rows, fillvalue="")
    widths = [max((len(cell) for cell in c if len(cell) <= _WIDEST), default=0) for c in columns]
    return [(indent + "   ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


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
