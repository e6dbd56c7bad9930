"""Clauses, comments and blank lines, and the columns that neighbouring lines share."""

from __future__ import annotations

import re
from itertools import groupby, zip_longest

from plang.errors import Source, Span
from plang.syntax.formatter.clause import Line, column_of, lines_of, trimmed
from plang.syntax.formatter.spacing import WIDTH, width
from plang.syntax.formatter.tokens import Tokenizer
from plang.syntax.quick import COMMENT, DECIMAL, EXCUSE, SIMPLY_QUOTED
from plang.syntax.reader import clause_spans

_GUTTER = 4  # before a comment, and between clauses
_MOST_BLANK_LINES = 2

_COMMENTS = re.compile(rf"\A#!.*+|{COMMENT}").finditer
_QUOTED = rf"(?<!\w){SIMPLY_QUOTED}|\"[^\"\\\n]*+\""
_ARGUMENTS = rf"(?:{DECIMAL}|\w++|[()\[\]]| *+, *+(?:-(?=[0-9]))?|{_QUOTED})++"
_PLAIN_FACT = re.compile(rf"(?:({DECIMAL}) *+:: *+)?([a-z]\w*+\({_ARGUMENTS})\.").fullmatch
_COMMAS = re.compile(rf"({_QUOTED})| *, *").sub


def lay_out(source: Source) -> str:
    page, end = _Page(source), 0
    for clause in clause_spans(source):
        page.add_clause(clause, page.add_comments(end, clause.start))
        end = clause.end
    page.add_comments(end, len(source.text))
    return "".join(f"{line}\n" for line in _in_columns(page.lines))


class _Page:
    def __init__(self, source: Source) -> None:
        self.source, self.tokenizer = source, Tokenizer()
        self.lines: list[Line] = []
        self.has_room = False  # whether another clause may join the last line

    def add_comments(self, start: int, end: int) -> int:
        """Those between two clauses. Gives the number of line breaks after the last."""
        text = self.source.text
        if end == start + 1:
            return int(text[start] == "\n")
        for match in _COMMENTS(text, start, end):
            self._add_comment(match[0], match.start(), text.count("\n", start, match.start()))
            start = match.end()
        return text.count("\n", start, end)

    def _add_comment(self, text: str, start: int, breaks: int) -> None:
        comment, column = trimmed(text), column_of(self.source, start)
        last = self.lines[-1] if self.lines else None
        if last and not breaks:
            if last.comment:
                last.comment += f" {comment}"
            elif "\n" in comment or not last.cells[-1].endswith("."):
                last.cells[-1] += f" {comment}"
            else:
                last.comment, last.column = comment, column
        elif last and breaks == 1 and last.column == column and comment[0] == "%":
            self.lines.append(Line([], comment, column))
        else:
            self._add_blank_lines(breaks)
            self.lines.append(Line([" " * column * ("\n" in comment) + comment]))
        self.has_room = False

    def _add_blank_lines(self, breaks: int) -> None:
        if self.lines:
            self.lines += [Line([]) for _ in range(min(breaks - 1, _MOST_BLANK_LINES))]

    def add_clause(self, clause: Span, breaks: int) -> None:
        if fact := _PLAIN_FACT(clause.text):
            lines = [Line([_plain_fact(*fact.groups())])]
        else:
            lines = lines_of(self.tokenizer.tokens(clause), self.source)
        is_short = len(lines) == 1 and "\n" not in lines[0].cells[0]
        if not breaks and is_short and self.has_room:
            self.lines[-1].cells += lines[0].cells
            return
        if breaks > 1:
            self._add_blank_lines(breaks)
        self.lines += lines
        self.has_room = is_short


def _plain_fact(weight: str | None, atom: str) -> str:
    """What `lines_of` would give, many times sooner."""
    if "'" in atom or '"' in atom:
        atom = _COMMAS(lambda match: match[1] or ", ", atom)
    else:
        atom = atom.replace(" ", "").replace(",", ", ")
    return f"{weight} :: {atom}." if weight else f"{atom}."


def _in_columns(lines: list[Line]) -> list[str]:
    """Clauses that share lines stand in columns, and so do the comments of neighbouring lines."""
    lines = [part for line in lines for part in _fitted(line)]
    texts: list[str] = []
    for is_shared, run in groupby(lines, lambda line: len(line.cells) > 1):
        rows = [line.cells for line in run]
        texts += _columns(rows) if is_shared else map("".join, rows)
    for is_commented, places in groupby(range(len(lines)), lambda at: bool(lines[at].comment)):
        if is_commented:
            widths = {at: width(texts[at].rpartition("\n")[2]) for at in places}
            column = max(widths.values()) + _GUTTER
            for at, own in widths.items():
                texts[at] += " " * (column - own) + lines[at].comment
    return texts


def _fitted(line: Line) -> list[Line]:
    """Clauses that are too wide for one line get one each, unless its comment excuses them all."""
    if len(line.cells) < 2 or width(" ".join(line.cells)) <= WIDTH:
        return [line]
    if re.search(EXCUSE, line.comment):
        return [line]
    return [*(Line([cell]) for cell in line.cells[:-1]), Line(line.cells[-1:], line.comment)]


def _columns(rows: list[list[str]]) -> list[str]:
    widest = [max(map(width, column)) for column in zip_longest(*rows, fillvalue="")]
    if sum(widest) + _GUTTER * (len(widest) - 1) > WIDTH:
        return [" ".join(row) for row in rows]
    return [
        "".join(
            cell + " " * (room + _GUTTER - width(cell))
            for cell, room in zip(row[:-1], widest, strict=False)
        )
        + row[-1]
        for row in rows
    ]
