"""The quick reader: the terms of `tree.py` without their places, at many times the speed.

It knows only the everyday spellings, and it explains nothing. At anything else it raises `Unusual`,
and lark reads the clause.
"""

from __future__ import annotations

import re
from typing import NamedTuple
from unicodedata import normalize

from plang.syntax import literals, priorities
from plang.syntax.operators import SYMBOL_CHARACTERS, Operators, Symbol
from plang.syntax.priorities import Misplaced, Phrase, apply
from plang.syntax.terms import NIL, String, Term, Var, make_list, struct

EXCUSE = r"%[ \t]*check: ignore"  # silences the warnings of the clauses on its line
COMMENT = r"%.*+|/\*(?s:.*?)\*/"
LAYOUT = rf"\s*+(?:(?:{COMMENT})\s*+)*+"
QUOTED = "|".join(
    rf"{quote}(?:[^{quote}\\]++|\\(?:x[0-9a-fA-F]+|[0-7]+)\\|\\(?s:.))*+{quote}" for quote in "'\""
)
SIMPLY_QUOTED = r"'[^'\\\n]*+'"

DECIMAL = r"(?:[0-9]*+\.)?[0-9]++(?:[eE][-+]?[0-9]++)?"
SYMBOL = r"(?:[-+*\\^<>=~:?@#&$]|/(?!\*)|\.\.)++|;"
_FLAT = r"[a-z]\w*+\((?:[a-z0-9]\w*+(?:, ?|(?=\))))++\)"  # `edge(a, 1)` is taken as one token
_TOKENS = re.compile(
    rf"{LAYOUT}({_FLAT}|{DECIMAL}|(?:\w++|{SYMBOL}|{SIMPLY_QUOTED})\(?|\"[^\"\\]*+\"|/(?s:.*)|\S|\Z)"
).findall
_NUMBER = re.compile(DECIMAL).fullmatch
_ARGUMENTS = re.compile(r"((?:[^,(']++|'[^']*+'|\((?:[^()']++|'[^']*+')*+\))*+|.+),").findall


class Unusual(Exception):
    """This is a job for lark."""


class Constants(dict[str, Term]):
    """Ground terms without operators or lists, by their text."""

    def __missing__(self, text: str) -> Term:
        term: Term
        if text.isidentifier() and text[0].islower() and text.isascii():
            term = text
        elif text.isdigit() and text.isascii() and len(text) <= literals.MOST_DIGITS:
            term = int(text)
        elif text.endswith(")"):
            name, _, arguments = text[:-1].partition("(")
            functor = self[name]
            if type(functor) is not str or name[-1] == " ":
                raise Unusual
            term = struct(functor, self.row(arguments))
        elif (bare := text.strip()) != text:
            term = self[bare]
        else:
            term = _constant(text)
        self[text] = term
        return term

    def row(self, arguments: str) -> tuple[Term, ...]:
        nested = "(" in arguments or "'" in arguments
        texts = _ARGUMENTS(arguments + ",") if nested else arguments.split(",")
        return tuple(map(self.__getitem__, texts))


def _constant(text: str) -> Term:
    if len(text) > 1 and text[0] in "'\"" and text.find(text[0], 1) == len(text) - 1:
        return text[1:-1] if text[0] == "'" else String(text[1:-1])
    if _NUMBER(digits := text.removeprefix("-")):
        try:
            number = literals.number(digits)
        except literals.BadLiteral:
            raise Unusual from None
        return number if text == digits else apply(Symbol("-"), (number,))
    if text[:1].isalpha() and text.replace("_", "a").isalnum() and not literals.is_variable(text):
        return normalize("NFC", text)
    raise Unusual


class _Bracket(NamedTuple):
    mark: str
    functor: Term | Symbol | None = None


class QuickReader(dict[str, Term | Symbol | _Bracket]):
    """Remembers what each token means, so it must be cleared when the operators change."""

    def __init__(self, operators: Operators) -> None:
        self.operators = operators
        self.constants = Constants()

    def __missing__(self, token: str) -> Term | Symbol | _Bracket:
        meaning: Term | Symbol | _Bracket
        if token[-1] == ")" and token != ")":
            meaning = self.constants[token]
        elif token in ("(", ")", "[", "]"):
            meaning = _Bracket(token)
        elif token[-1] == "(":
            meaning = _Bracket("(", self[token[:-1]])  # type: ignore[arg-type]
        elif symbol := self.operators.symbol(token):
            meaning = symbol
        elif literals.is_variable(token):
            meaning = Var(token)
        elif token == "!" or (SYMBOL_CHARACTERS.issuperset(token) and token[-1] != "."):
            meaning = token
        else:
            meaning = self.constants[token]
        self[token] = meaning
        return meaning

    def read(self, clause: str) -> Term:
        """The term of a clause, whose text ends with its full stop."""
        tokens = _TOKENS(clause)
        if tokens.pop() or not tokens or tokens.pop() != ".":  # the last token is the empty end
            raise Unusual
        variables: dict[Var, Var] = {}
        outer: list[tuple[_Bracket, Phrase[Term]]] = []
        phrase: Phrase[Term] = []
        try:
            for item in map(self.__getitem__, tokens):
                if type(item) is Var:
                    fresh = Var(item.name)
                    phrase.append(fresh if item.name == "_" else variables.setdefault(item, fresh))
                elif type(item) is not _Bracket:
                    phrase.append(item)  # type: ignore[arg-type]
                elif item.mark in "([":
                    outer.append((item, phrase))
                    phrase = []
                elif outer and outer[-1][0].mark + item.mark in ("()", "[]"):
                    inner, (opener, phrase) = phrase, outer.pop()
                    _close(opener, inner, phrase)
                else:
                    raise Unusual
            if outer:
                raise Unusual
            return priorities.resolve(phrase, apply)
        except Misplaced:
            raise Unusual from None


def _close(opener: _Bracket, inner: Phrase[Term], phrase: Phrase[Term]) -> None:
    """Add to `phrase` what a pair of brackets around `inner` stands for."""
    functor = opener.functor
    if type(functor) is Symbol:
        if priorities.is_call(functor, phrase):
            functor = functor.name
        else:
            phrase.append(functor)
            functor = None
    if type(functor) is str:
        phrase.append(struct(functor, priorities.arguments(inner, apply)))
    elif functor is not None:
        raise Unusual
    elif opener.mark == "(":
        phrase.append(priorities.resolve(inner, apply))
    else:
        items, tail = priorities.elements(inner, apply)
        phrase.append(make_list(items, NIL if tail is None else tail))
