"""From the tokens of one clause to its lines."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from plang.errors import Source
from plang.syntax.formatter.spacing import BRANCHES, NECKS, WIDTH, set_spaces, set_tables, width
from plang.syntax.formatter.tokens import Role, Token

INDENT = 4
_GOAL = 1000  # an operator of this priority or more stands between goals


@dataclass(slots=True)
class Line:
    """Without cells, it is blank, or it carries on the comment at the end of the line above."""

    cells: list[str]  # the clauses that share the line; the first has the indentation
    comment: str = ""
    column: int = -1  # where the comment was written


class _Margin(NamedTuple):
    """The columns at which lines start within a bracket."""

    content: int
    closer: int
    has_branches: bool = False  # `;` and `->` stand under the bracket


def lines_of(tokens: list[Token], source: Source) -> list[Line]:
    set_spaces(tokens)
    if any(token.text == "[" and token.inside and token.inside.text == "[" for token in tokens):
        set_tables(tokens)
    while True:
        _start_body_on_its_own_line(tokens)
        rows = _rows(tokens)
        lines = _Indenter(rows, source).lines()
        too_wide = [row for row, line in zip(rows, lines, strict=True) if _is_too_wide(line)]
        if not sum(map(_break_up, too_wide)):
            break
    spaced = []
    for row, line in zip(rows, lines, strict=True):
        spaced += [Line([]), line] if row[0].breaks > 1 else [line]
    return spaced


def column_of(source: Source, offset: int) -> int:
    return width(source.text[source.text.rfind("\n", 0, offset) + 1 : offset].expandtabs())


def trimmed(comment: str) -> str:
    return "\n".join(line.rstrip() for line in comment.split("\n"))


def _start_body_on_its_own_line(tokens: list[Token]) -> None:
    """If its goals take several."""
    outer = [t for t in tokens[:-1] if not t.inside and t.role is not Role.COMMENT]
    neck = next((at for at, t in enumerate(outer) if t.text in NECKS and t.role is Role.INFIX), 0)
    body = outer[neck + 1 :]
    if neck and not outer[neck].breaks and any(token.breaks for token in body):
        body[0].breaks = body[0].breaks or 1


def _rows(tokens: list[Token]) -> list[list[Token]]:
    """A full stop joins the line above, unless a comment is in its way."""
    if tokens[-2].role is not Role.COMMENT:
        tokens[-1].breaks = 0
    rows: list[list[Token]] = []
    for token in tokens:
        if token.breaks or not rows:
            rows.append([])
        rows[-1].append(token)
    return rows


def _is_too_wide(line: Line) -> bool:
    return bool(line.cells) and width(line.cells[0]) > WIDTH and "\n" not in line.cells[0]


def _break_up(row: list[Token]) -> bool:
    """After the neck, or else between the goals or the alternatives. False if it has none."""
    for marks in NECKS, (";",), (",", "&"):
        starts = [
            following
            for token, following in pairwise(row[1:])
            if token.text in marks and token.role is Role.INFIX and not token.inside
            if following.role is not Role.COMMENT
        ]
        for token in starts:
            token.breaks = 1
        if starts:
            return True
    return False


class _Indenter:
    def __init__(self, rows: list[list[Token]], source: Source) -> None:
        self.rows, self.source = rows, source
        self.margins: dict[Token, _Margin] = {}
        self.branching = {row[0].inside for row in rows if _is_branch(row[0])}
        self.previous: Token | None = None  # the last one that is no comment
        self.in_head = True

    def lines(self) -> list[Line]:
        lines: list[Line] = []
        leaders, leader = [], self.rows[-1][-1]  # a comment is indented as the code after it
        for row in reversed(self.rows):
            leader = next((token for token in row if token.role is not Role.COMMENT), leader)
            leaders.append(leader)
        for row, leader in zip(self.rows, reversed(leaders), strict=True):
            comment, column = "", -1
            if row[-1].text[0] == "%":
                comment, column = trimmed(row[-1].text), column_of(self.source, row[-1].start)
            if comment and len(row) > 1:
                lines.append(Line([self._code(row[:-1], leader)], comment, column))
            elif comment and lines[-1].column == column and row[0].breaks == 1:
                lines.append(Line([], comment, column))
            else:
                lines.append(Line([self._code(row, leader)]))
        return lines

    def _code(self, row: list[Token], leader: Token) -> str:
        first = row[0]
        indent = self._indentation(first, leader)
        parts, column, pad_to = [" " * indent], indent, 0
        for token in row:
            text = trimmed(token.text) if token.role is Role.COMMENT else token.text
            spaces = 0 if token is first else max(token.spaces, pad_to - column)
            parts.append(" " * spaces + text)
            start, pad_to = column + spaces, 0
            column = width(text.rpartition("\n")[2]) + (0 if "\n" in text else start)
            if token.role is Role.OPEN:
                if token in self.branching and token.is_group:
                    self.margins[token] = _Margin(start + INDENT, start, has_branches=True)
                    pad_to = start + INDENT
                elif _ends(row, token):
                    self.margins[token] = _Margin(indent + INDENT, indent)
                else:
                    self.margins[token] = _Margin(column, start)
            elif token is first and _is_branch(token) and token.inside and token.inside.is_group:
                pad_to = start + INDENT
            if token.role is not Role.COMMENT:
                self.previous = token
                self.in_head &= not (token.text in (*NECKS, "?-", ":~") and not token.inside)
        return "".join(parts)

    def _indentation(self, first: Token, leader: Token) -> int:
        previous = self.previous
        if previous is None:
            return 0
        if first.role is Role.COMMENT and "\n" in first.text:  # its other lines do not move
            return column_of(self.source, first.start)
        margin = self.margins[leader.inside] if leader.inside else _Margin(INDENT, 0)
        if leader.role is Role.CLOSE:
            return margin.closer if leader is first else margin.content
        if margin.has_branches and _is_branch(leader):
            return margin.closer
        operators = [token for token in (previous, leader) if token.role is Role.INFIX]
        if self.in_head and not leader.inside:
            return 0 if any(operator.text == ";" for operator in operators) else INDENT
        splits_a_goal = any(operator.priority < _GOAL for operator in operators)
        return margin.content + INDENT * splits_a_goal


def _is_branch(token: Token) -> bool:
    return token.role is Role.INFIX and token.text in BRANCHES


def _ends(row: list[Token], token: Token) -> bool:
    return token is next(last for last in reversed(row) if last.role is not Role.COMMENT)
