"""How a result shows itself: as sentences and tables, which become plain text or HTML."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from plang.formats.layout import aligned

Result = TypeVar("Result")

MOST_ROWS = 500  # of one table in HTML
_CELL = "text-align:left;white-space:pre-wrap;vertical-align:top;padding:.15em .7em"


class Grid(NamedTuple):
    """Rows of cells. An empty row parts two groups of rows."""

    rows: Sequence[Sequence[str]]
    has_titles: bool = False  # whether those are the first row
    indent: str = "  "  # in plain text
    shares: Sequence[float | None] = ()  # by row, from 0 to 1: in HTML, a bar at its end


class Code(NamedTuple):
    """Text whose own layout matters."""

    text: str


Block: TypeAlias = str | Grid | Code  # a string is a sentence, or an empty line


def plain(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Grid):
            lines += aligned(block.rows, block.indent)
        else:
            lines.append(block if isinstance(block, str) else block.text)
    return "\n".join(lines)


def html(blocks: Iterable[Block]) -> str:
    from html import escape

    parts = []
    for block in blocks:
        if isinstance(block, Grid):
            parts.append(_table(block))
        elif isinstance(block, Code):
            parts.append(f"<pre>{escape(block.text)}</pre>")
        elif block:
            parts.append(f'<p style="margin:.5em 0">{escape(block)}</p>')
    # Jupyter would otherwise typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(grid: Grid) -> str:
    from html import escape

    lines = []
    for number, row in enumerate(grid.rows[:MOST_ROWS]):
        tag = "th" if grid.has_titles and not number else "td"
        cells = [f'<{tag} style="{_CELL}">{escape(cell)}</{tag}>' for cell in row]
        if grid.shares and (share := grid.shares[number]) is not None:
            cells.append(
                '<td style="width:10em"><div style="background:#8883;height:.9em"><div '
                f'style="background:#2a9d8f;height:100%;width:{share:.1%}"></div></div></td>'
            )
        lines += [f"<tr>{''.join(cells)}</tr>"] * bool(row)
    more = len(grid.rows) - MOST_ROWS
    rest = f"<p>... and {more:,} more rows</p>" * (more > 0)
    return f'<table style="margin:.4em 0 .8em">{"".join(lines)}</table>{rest}'


def displayed(kind: type[Result]) -> type[Result]:
    """Makes a result's `repr` its `text()`, and its display in a notebook its `blocks()`.

    Either method stands in for the other. This is no base class, as a named tuple cannot have one.
    """

    def as_text(result: Any) -> str:
        return (hasattr(result, "text") and result.text()) or plain(blocks_of(result))

    def as_html(result: Any) -> str:
        return html(blocks_of(result))

    setattr(kind, "__repr__", as_text)  # noqa: B010
    setattr(kind, "_repr_html_", as_html)  # noqa: B010
    return kind


def blocks_of(result: Any) -> list[Block]:
    return result.blocks() if hasattr(result, "blocks") else [Code(result.text())]
