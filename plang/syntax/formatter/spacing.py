"""What stands between two tokens of a line, and how a table is set in columns."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from plang.syntax.formatter.tokens import Role, Token
from plang.syntax.operators import SYMBOL_CHARACTERS

WIDTH = 100
NECKS = (":-", "<-", "-->")
BRANCHES = (";", "|", "->", "*->")

_COMPARISON = 700  # the priority of `=` and its kin
_TABLES = {"cpt": 3, "joint": 2}  # which argument holds the rows
_MOST_ROWS_IN_A_LINE = 2

_Cell = list[Token]


def width(text: str) -> int:
    """In columns of a terminal."""
    if text.isascii():
        return len(text)
    from prompt_toolkit.utils import get_cwidth

    return get_cwidth(text)


def set_spaces(tokens: list[Token]) -> None:
    in_head = tokens[0].role is not Role.PREFIX and not any(t.text == ":~" for t in tokens)
    tight = {
        token
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if token.role is Role.INFIX and _may_be_tight(token) and not token.spaces + after.spaces
        if Role.COMMENT not in (before.role, after.role)
    }
    for left, right in pairwise(tokens):
        in_head = in_head and not (left.text in NECKS and not left.inside)
        right.spaces = int(_is_spaced(left, right, tight, in_head))


def _may_be_tight(operator: Token) -> bool:
    """`1/6`, `Key-Value` and `query(sky=sun)` are the author's choice."""
    is_argument = operator.inside is not None and not operator.inside.is_group
    return operator.text[0] in SYMBOL_CHARACTERS and operator.priority < _COMPARISON + is_argument


def _is_spaced(left: Token, right: Token, tight: set[Token], in_head: bool) -> bool:
    if Role.COMMENT in (left.role, right.role):
        is_end = right.role in (Role.CLOSE, Role.STOP) or right.text == ","
        return left.role is not Role.OPEN and not is_end
    if right.role is Role.STOP:
        return bool(right.spaces) and left.text[-1] in SYMBOL_CHARACTERS
    if left.role is Role.OPEN or right.role in (Role.CLOSE, Role.SEPARATOR) or right.text == ",":
        return False
    if left.role is Role.SEPARATOR:
        return left.text == ","
    if right.text == ";" and right.role is Role.INFIX:
        return not in_head or right.inside is not None
    if Role.INFIX in (left.role, right.role):
        return left not in tight and right not in tight
    if left.role is Role.PREFIX:  # a free `-` that touched a bracket would take arguments
        is_free = right.text == "(" and left.spaces > 0
        would_merge = right.text[0] in SYMBOL_CHARACTERS and right.text[0] != "."
        return left.priority >= _COMPARISON or is_free or would_merge or right.spaces > 0
    return bool(right.spaces)


def set_tables(tokens: list[Token]) -> None:
    """A `cpt` or a `joint` gets a line for each row. Any rows on lines of their own are aligned."""
    parts: dict[Token, list[_Cell]] = {}  # of each bracket, without its separators
    place = {token: index for index, token in enumerate(tokens)}
    last_cut: dict[Token, int] = {}
    for index, token in enumerate(tokens):
        if token.inside and token.role in (Role.SEPARATOR, Role.CLOSE):
            start = last_cut.get(token.inside, place[token.inside]) + 1
            code = [t for t in tokens[start:index] if t.role is not Role.COMMENT]
            parts.setdefault(token.inside, []).append(code)
            last_cut[token.inside] = index
    declared = set(_declared_tables(tokens, parts))
    for bracket, items in parts.items():
        if bracket.text != "[" or not all(map(_is_list, items)):
            continue
        rows = [tokens[place[item[0]] : place[item[-1]] + 1] for item in items]
        if bracket in declared and not _may_stay_in_a_line(tokens, len(rows)):
            _break_into_rows(tokens, place, bracket, rows)
        if all(row[0].breaks for row in rows[1:]) and len(rows) > 1:
            whole = [row for row in rows if all(map(_continues_line, row[1:]))]
            _align([parts[row[0]] for row in whole if not _has_tail(row)])


def _declared_tables(tokens: list[Token], parts: dict[Token, list[_Cell]]) -> Iterator[Token]:
    for name, bracket in pairwise(tokens) if tokens[0].text == ":-" else ():
        args = parts.get(bracket, [])
        if len(args) == _TABLES.get(name.text) and not name.inside and _is_list(args[-1]):
            yield args[-1][0]


def _is_list(item: _Cell) -> bool:
    return bool(item) and item[0].text == "[" and item[-1].inside is item[0]


def _has_tail(row: list[Token]) -> bool:
    return any(token.text == "|" for token in row)


def _continues_line(token: Token) -> bool:
    return not token.breaks and token.role is not Role.COMMENT and "\n" not in token.text


def _may_stay_in_a_line(tokens: list[Token], rows: int) -> bool:
    is_one_line = not any(token.breaks for token in tokens)
    return rows <= _MOST_ROWS_IN_A_LINE and is_one_line and _width(tokens) <= WIDTH


def _break_into_rows(
    tokens: list[Token], place: dict[Token, int], table: Token, rows: list[list[Token]]
) -> None:
    for row in rows:
        if all(token.role is not Role.COMMENT for token in row):
            for token in row[1:]:
                token.breaks = 0
    for row in rows[1:]:
        row[0].breaks = row[0].breaks or 1
        comma = tokens[place[row[0]] - 1]
        if comma.role is Role.SEPARATOR and tokens[place[comma] - 1].role is not Role.COMMENT:
            comma.breaks = 0
    if not rows[0][0].breaks and tokens[place[table] + 1].role is not Role.COMMENT:
        table.breaks = 1


def _align(rows: list[list[_Cell]]) -> None:
    if len({len(row) for row in rows}) != 1:
        return
    widths = [[_width(cell) for cell in row] for row in rows]
    widest = [max(column) for column in zip(*widths, strict=True)]
    for row, own in zip(rows, widths, strict=True):
        for column, cell in enumerate(row[1:]):
            cell[0].spaces = 1 + widest[column] - own[column]


def _width(tokens: list[Token]) -> int:
    return sum(width(token.text) for token in tokens) + sum(token.spaces for token in tokens[1:])
