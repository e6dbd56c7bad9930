"""The lines of an explanation, which form a tree by their depths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from plang.errors import Span
from plang.formats.display import Block, Grid
from plang.formats.layout import figure

_MOST_LINES, _DEEPEST_INDENT = 60, 20


class Step(NamedTuple):
    """A goal. The deeper steps that follow it are the body of its rule, or the reasons why not."""

    depth: int
    goal: str
    probability: float | None = None  # of its fact or rule, or of a negated goal
    source: str | None = None  # file:line
    note: str | None = None


def place(span: Span | None) -> str | None:
    return span and str(span).rpartition(":")[0]


def deeper(steps: Sequence[Step], by: int) -> list[Step]:
    return [step._replace(depth=step.depth + by) for step in steps]


def tree(steps: Sequence[Step]) -> list[Block]:
    rows = [
        [
            "  " * min(depth, _DEEPEST_INDENT) + goal,
            "" if probability is None else figure(probability),
            source or "",
            note or "",
        ]
        for depth, goal, probability, source, note in steps[:_MOST_LINES]
    ]
    used = [any(column) for column in zip(*rows, strict=True)]
    grid = Grid([[cell for cell, keep in zip(row, used, strict=True) if keep] for row in rows])
    more = len(steps) - _MOST_LINES
    return [grid, *[f"  ... and {more:,} more steps, which --json has"] * (more > 0)]
