"""Paragraphs and tables, as text within 80 columns or as HTML. Names are escaped."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from plang.formats import display
from plang.formats.layout import LINE, aligned

_INDENT = "    "
_GLUE = "\0"  # a space at which no line breaks


class Line(NamedTuple):
    """Words, each of which is kept on one line where it fits."""

    words: Sequence[str]
    kind: Literal["title", "step", "item"] = "item"


class Grid(NamedTuple):
    """Its first row is the head."""

    rows: list[list[str]]


Block = Line | Grid


def prose(text: str, kind: Literal["title", "step", "item"] = "item") -> Line:
    return Line(text.split(" "), kind)


def number(value: float) -> str:
    return f"{value:.6g}"


def fits(grid: Grid) -> bool:
    """Without folding a cell."""
    widths = [max(map(len, column)) for column in zip(*grid.rows, strict=True)]
    return len(_INDENT) + sum(widths) + 2 * (len(widths) - 1) <= LINE


def as_text(blocks: Sequence[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Grid):
            lines += _grid_lines(Grid([list(map(printable, row)) for row in block.rows]))
            continue
        indent = "  " * (block.kind == "item")
        own = _wrapped(block.words, indent)
        lines += own if indent else ["", *own]
        if block.kind == "title":
            lines.append("-" * max(map(len, own)))
    return "\n".join(lines).lstrip("\n")


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _wrapped(words: Sequence[str], indent: str) -> list[str]:
    more = indent + _INDENT
    short = LINE - len(more)
    glued = [w.replace(" ", _GLUE) if len(w) <= short else w for w in map(printable, words)]
    lines = textwrap.wrap(
        " ".join(glued), LINE, initial_indent=indent, subsequent_indent=more, break_on_hyphens=False
    )
    return [line.replace(_GLUE, " ") for line in lines]


def _grid_lines(grid: Grid) -> Iterator[str]:
    """Where the head is too wide, its longest names give way to marks, with a key above. Columns
    that still do not fit follow below."""
    head, *body = grid.rows
    head, marks = list(head), 0
    for at in sorted(range(len(head)), key=lambda at: -len(head[at])):
        widest = max((len(row[at]) for row in body), default=0)
        if len(head[at]) > max(widest, 8) and not fits(Grid([head, *body])):
            marks += 1
            yield from _wrapped([f"[{marks}]", "is", head[at]], _INDENT)
            head[at] = f"[{marks}]"
    rows = [
        [cell if len(cell) < 68 else cell[:64] + "..." for cell in row] for row in [head, *body]
    ]
    start = 0
    while start < len(head):
        end = start + 1
        while end < len(head) and fits(Grid([row[start : end + 1] for row in rows])):
            end += 1
        yield from [f"{_INDENT}continued:"] * bool(start)
        yield from aligned([row[start:end] for row in rows], _INDENT)
        start = end


def as_html(blocks: Sequence[Block]) -> str:
    return display.html(
        " ".join(block.words) if isinstance(block, Line) else display.Grid(block.rows, True)
        for block in blocks
    )
