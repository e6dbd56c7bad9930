"""Pictures: bars for a terminal or a web page, and graphs through Graphviz. Names are escaped."""

from __future__ import annotations

import os
import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from plang.errors import PlangError

_EIGHTHS = " ▏▎▍▌▋▊▉"
_BAR_CELLS = 24
_MOST_IN_HTML = 500
FORMATS = ("svg", "png", "dot")
PLAIN, ASKED, OBSERVED, FORCED = "#e9eef2", "#bfe5e0", "#ffd9a0", "#dccbf5"

_BAR_POINTS = 70
# Its size is fixed, or Graphviz would spread its two parts over the width of a long title.
_BAR = f'width="{_BAR_POINTS}" height="9" fixedsize="true"'
_BARE = 'border="0" cellspacing="0" cellpadding="0"'
_ROUND = 'style="filled,rounded", color="#8a949c"'


class Bar(NamedTuple):
    name: str
    probability: float
    figure: str  # the number as it is printed
    remark: str = ""


def styled(text: str, code: str) -> str:
    """Text in an ANSI style, unless the user has asked for none."""
    return text if os.environ.get("NO_COLOR") or not text else f"\x1b[{code}m{text}\x1b[0m"


def terminal_bars(bars: Sequence[Bar], caption: str) -> str:
    columns = shutil.get_terminal_size().columns
    names = ["".join(c if c.isprintable() else repr(c)[1:-1] for c in bar.name) for bar in bars]
    widest = min(max(map(_width, names), default=0), columns // 2)
    figures = max((len(bar.figure) for bar in bars), default=0)
    after = figures + max((len(bar.remark) + 2 for bar in bars), default=0)
    cells = max(8, min(_BAR_CELLS, columns - widest - after - 4))
    lines = []
    for name, bar in zip(names, bars, strict=True):
        whole, part = divmod(round(8 * cells * bar.probability), 8)
        filled = "█" * whole + _EIGHTHS[part].strip()
        drawn = styled(filled, "36") + styled("·" * (cells - len(filled)), "2")
        figure = f"{bar.figure:<{figures}}  {styled(bar.remark, '33')}".rstrip()
        lines.append(f"{name}{' ' * (widest - _width(name))}  {drawn}  {figure}")
    return "\n".join([*lines, styled(caption, "2")])


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def html_bars(bars: Sequence[Bar], caption: str) -> str:
    rows = [
        f'<tr><td style="text-align:left"><code>{escape(bar.name)}</code></td>'
        '<td style="width:12em"><div style="background:#8883;height:.9em">'
        f'<div style="background:#2a9d8f;height:100%;width:{bar.probability:.1%}"></div></div></td>'
        f'<td style="text-align:left">{escape(bar.figure)}</td></tr>'
        for bar in bars[:_MOST_IN_HTML]
    ]
    if len(bars) > _MOST_IN_HTML:
        caption = f"the first {_MOST_IN_HTML} of {len(bars):,}; {caption}"
    # Jupyter would otherwise typeset what stands between two dollar signs.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption style="caption-side:bottom;text-align:left">{escape(caption)}</caption>'
        f"{''.join(rows)}</table>"
    )


def label(text: str, longest: int = 60) -> str:
    """Text for an HTML-like label. Graphviz reads backslash escapes even there."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    text = "".join(c if c.isprintable() else " " for c in text)
    return escape(text.replace("\\", "\\\\")) if text.strip() else "&nbsp;"


def card(
    node: str,
    title: str,
    bars: Sequence[Bar],
    colour: str,
    lines: Sequence[str] = (),
    remark: str = "",
    square: bool = False,
) -> str:
    """A title over a bar for each state, or over lines of text. It is round unless `square`."""
    rows = [f'<tr><td colspan="3"><b>{label(title)}</b></td></tr>']
    for bar in bars:
        filled = round(_BAR_POINTS * bar.probability)
        cells = "".join(
            f'<td width="{width}" height="9" fixedsize="true" bgcolor="{fill}"></td>'
            for width, fill in ((filled, "#2a9d8f"), (_BAR_POINTS - filled, "white"))
            if width
        )
        rows.append(
            f'<tr><td align="right">{label(bar.name)}</td>'
            f"<td><table {_BARE} {_BAR}><tr>{cells}</tr></table></td>"
            f'<td align="left">{label(bar.figure)}</td></tr>'
        )
    texts = [*map(label, lines), *([_aside(remark)] if remark else [])]
    rows += [f'<tr><td colspan="3">{text}</td></tr>' for text in texts]
    table = f'<table border="0" cellspacing="0" cellpadding="2">{"".join(rows)}</table>'
    outline = 'style=filled, color="#1d2830", penwidth=2' if square else _ROUND
    return f'{node} [shape=box, margin=0.06, {outline}, fillcolor="{colour}", label=<{table}>]'


def diamond(node: str, title: str, remark: str) -> str:
    text = f"<b>{label(title)}</b><br/>{_aside(remark)}"
    outline = "shape=diamond, fixedsize=true, width=2.7, height=1, style=filled"
    return f'{node} [{outline}, fillcolor="#fdf3c4", label=<{text}>]'


def _aside(text: str) -> str:
    return f'<font color="#555555" point-size="10">{label(text)}</font>'


def shape(node: str, text: str, outline: str, colour: str) -> str:
    return f'{node} [shape={outline}, style=filled, fillcolor="{colour}", label=<{label(text)}>]'


def digraph(statements: Iterable[str], captions: Sequence[str]) -> str:
    wrapped = [line for text in captions for line in textwrap.wrap(text, 80, max_lines=3)] or [""]
    lines = [
        'graph [fontname="Helvetica", fontsize=10, fontcolor="#555555", pad=0.2, nodesep=0.3]',
        'node [fontname="Helvetica", fontsize=11]',
        'edge [color="#66707a", arrowsize=0.7]',
        f"label=<{'<br/>'.join(label(line, 160) for line in wrapped)}>",
        *statements,
    ]
    return "digraph plang {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def render(dot: str, format: str) -> bytes:
    if format == "dot":
        return dot.encode()
    try:
        import pygraphviz
    except ImportError:
        hint = "install plang with its `draw` extra, or write a .dot file"
        raise PlangError(f"drawing {format.upper()} needs pygraphviz", help=hint) from None
    return pygraphviz.AGraph(string=dot).draw(format=format, prog="dot")
