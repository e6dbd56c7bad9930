"""The tokens of a clause as they were written, each with the role that the reader gives it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from plang.errors import Source, Span
from plang.syntax.nodes import Node
from plang.syntax.operators import Operators
from plang.syntax.quick import COMMENT, DECIMAL, QUOTED, SYMBOL
from plang.syntax.reader import parse
from plang.syntax.terms import indicator
from plang.syntax.tree import AGGREGATE, read_tree

_NUMBER = rf"0'(?:\\.|''|[^\\\n])|0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|{DECIMAL}"
_WORD = r"[^\s\x00-/:-@\[-^`{-\x7f]++"  # with the marks that combine with letters
TOKENS = re.compile(
    rf"(?P<comment>{COMMENT})|(?P<constant>{_NUMBER}|{_WORD}|(?:{QUOTED})++)|{SYMBOL}|\S"
).finditer


class Role(Enum):
    OPERAND = auto()
    PREFIX = auto()
    INFIX = auto()
    POSTFIX = auto()
    OPEN = auto()
    CLOSE = auto()
    SEPARATOR = auto()  # a comma between arguments, or the bar of a list
    STOP = auto()
    COMMENT = auto()


_PUNCTUATION = {
    **dict.fromkeys("([{", Role.OPEN),
    **dict.fromkeys(")]}", Role.CLOSE),
    **dict.fromkeys(",|", Role.SEPARATOR),
}


@dataclass(slots=True, eq=False)
class Token:
    """`breaks` and `spaces` stand before it. They start as the author's, and are then changed."""

    text: str
    role: Role
    start: int
    breaks: int
    spaces: int
    priority: int = 0  # of an operator
    inside: Token | None = None  # the innermost open bracket; for a closing one, its partner
    is_group: bool = False  # a bracket around one term, and not around arguments or items


_Pieces = list[tuple[str, Role, int]]  # the operators in one token, as in `:-\+`, with priorities


class Tokenizer:
    """Takes the clauses of one text in order. Lark reads each shape of clause only once."""

    def __init__(self) -> None:
        self.operators = Operators()
        self._shapes: dict[tuple[str, ...], dict[int, _Pieces]] = {}

    def tokens(self, clause: Span) -> list[Token]:
        text = clause.source.text
        matches = list(TOKENS(text, clause.start, clause.end))
        shape = tuple(map(self._shape_of, matches))
        if shape not in self._shapes:
            self._shapes[shape] = self._operators_in(clause, matches)
        pieces = self._shapes[shape]
        tokens: list[Token] = []
        end = clause.start
        for index, match in enumerate(matches):
            start = match.start()
            breaks, spaces = text.count("\n", end, start), int(start > end)
            role = Role.COMMENT if match["comment"] else _PUNCTUATION.get(match[0], Role.OPERAND)
            for name, own_role, priority in pieces.get(index) or [(match[0], role, 0)]:
                tokens.append(Token(name, own_role, start, breaks, spaces, priority))
                breaks = spaces = 0
            end = match.end()
        tokens[-1].role = Role.STOP
        _nest(tokens)
        if tokens[0].role is Role.PREFIX or tokens[0].text in (":-", "(", "':-'"):
            self._obey(clause)
        return tokens

    def _obey(self, directive: Span) -> None:
        if re.search(r"\bop\b", directive.text):
            parse(Source("", directive.text), self.operators)
            self._shapes.clear()

    def _shape_of(self, match: re.Match[str]) -> str:
        """All that the roles depend on. A bracket that touches a name differs from a free one."""
        text = match[0]
        if match.lastgroup and text not in self.operators.by_name:
            return "%" if match["comment"] else "0" if text[0] in ".0123456789" else _kind(text)
        return f" {text}" if text == "(" and match.string[match.start() - 1].isspace() else text

    def _operators_in(self, clause: Span, matches: list[re.Match[str]]) -> dict[int, _Pieces]:
        """By the index of their token."""
        found = dict(self._operators_by_place(clause))
        pieces: dict[int, _Pieces] = {}
        for index, match in enumerate(matches):
            place = match.start()
            while place < match.end() and (piece := found.get(place)):
                pieces.setdefault(index, []).append(piece)
                place += len(piece[0])
            if index in pieces and place < match.end():
                pieces[index].append((match.string[place : match.end()], Role.OPERAND, 0))
        return pieces

    def _operators_by_place(self, clause: Span) -> Iterator[tuple[int, tuple[str, Role, int]]]:
        for node in read_tree(clause, self.operators).walk():
            name, start = node.name.text, node.name.start
            if name == "?" and not node.args:  # it may be the first piece of `?::`
                yield start, (name, Role.OPERAND, 0)
            if name[0] == "-" and isinstance(node.term, int | float):
                yield start, ("-", Role.PREFIX, 0)
            symbol = self.operators.by_name.get(name)
            if not symbol or not node.args or indicator(node.term) == (AGGREGATE, 2):
                continue
            if len(node.args) == 2 and node.args[0].span.start < start and symbol.infix:
                yield start, (name, Role.INFIX, symbol.infix.priority)
            elif node.args[0].span.start < start and symbol.postfix:
                yield start, (name, Role.POSTFIX, symbol.postfix.priority)
            elif symbol.prefix and not _is_call(node):
                yield start, (name, Role.PREFIX, symbol.prefix.priority)


def _is_call(node: Node) -> bool:
    """As `-(1)` is. In `\\+(a)` the brackets belong to the operand."""
    end = node.name.end
    return node.name.source.text[end] == "(" and node.args[0].span.start > end


def _kind(word: str) -> str:
    return "A" if word[0] == "_" or word[0].isupper() else "a"


def _nest(tokens: list[Token]) -> None:
    inside = previous = None
    for token in tokens:
        token.inside = inside
        if token.role is Role.OPEN:
            touches = previous and previous.role is Role.OPERAND and not token.spaces
            is_call = touches and previous and not previous.text.endswith("\\+")
            token.is_group = token.text == "{" or (token.text == "(" and not is_call)
            inside = token
        elif token.role is Role.CLOSE and inside:
            inside = inside.inside
        previous = token
