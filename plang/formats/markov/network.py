"""A Markov logic network as its files describe it.

A formula is a term, made of atoms, comparisons, `,`, `;`, `\\+`, `=>`, `<=>` and the quantifiers.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import product
from typing import NamedTuple, TypeAlias

from plang.errors import PlangError, Source, Span, did_you_mean
from plang.syntax.terms import Real, Struct, Term, Var, struct

EXISTS, FOR_ALL = "$exists", "$for all"  # of a variable and a formula
EITHER_SIGN = "$either sign"  # `*P(x)`, which stands for one formula with each sign
CONNECTIVES = {",", ";", "\\+", "=>", "<=>", EXISTS, FOR_ALL, EITHER_SIGN}
TEST = "$test"  # Tuffy's `[...]`: connected comparisons, which count as one literal
FUNCTION = "$value of "  # before a function's name: in its terms, and for the table of its values
COMPARISONS = {"=", "<", "=<", ">", ">=", TEST}

SYMBOL = r"\w[\w'-]*+"
STRING = r'"(?:[^"\\\n]|\\.)*+"'
COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?[0-9]{1,12}\.[0-9]+")

Row: TypeAlias = tuple[Term, ...]


class Declaration(NamedTuple):
    types: tuple[str, ...]
    functional: tuple[int, ...]  # the arguments marked `!`: one value for each of the others'
    is_starred: bool
    span: Span


class Formula(NamedTuple):
    weight: float | None  # infinite for a hard one, and None for one that is yet to be learned
    term: Term
    types: Mapping[Var, str]
    per_constant: tuple[Var, ...]  # those marked `+`
    span: Span  # with the weight


class Evidence(NamedTuple):
    """What one file says of one predicate. An atom that is given as unknown has 0.5."""

    source: Source
    chances: dict[Row, float]
    offsets: dict[Row, int]

    def span(self, row: Row) -> Span:
        start = self.offsets[row]
        return Span(self.source, start, self.source.text.find(")", start) + 1 or start + 1)


class MarkovNetwork(NamedTuple):
    declarations: dict[str, Declaration]
    constants: dict[str, dict[Term, None]]  # by type
    formulas: list[Formula]
    evidence: Sequence[tuple[str, Evidence]] = ()

    def declaration(self, name: str, arity: int, span: Span) -> Declaration:
        if name not in self.declarations:
            hint = f"declare it before the formulas, as in `{name}(person)`"
            hint = did_you_mean(name, self.predicates) or hint
            raise PlangError(f"the predicate `{name}` is not declared", span, hint)
        found = self.declarations[name]
        if len(found.types) != arity:
            message = f"`{name}` has {len(found.types)} arguments, and here it is given {arity}"
            raise PlangError(message, span, None, [("it is declared here", found.span)])
        return found

    def function(self, name: str, arity: int, span: Span) -> Declaration:
        """That of the table of its values, which are its last column."""
        if not (found := self.declarations.get(FUNCTION + name)):
            hint = f"declare it before the formulas, as in `person {name}(person)`"
            raise PlangError(f"there is no function `{name}`", span, hint)
        if (wanted := len(found.types) - 1) != arity:
            message = f"`{name}` has {wanted} arguments, and here it is given {arity}"
            raise PlangError(message, span, None, [("it is declared here", found.span)])
        return found

    @property
    def predicates(self) -> list[str]:
        return [name for name in self.declarations if not name.startswith(FUNCTION)]

    def with_evidence(self, more: Sequence[tuple[str, Evidence]]) -> MarkovNetwork:
        """A type has the constants that any formula or any evidence gives it."""
        found = {kind: dict(constants) for kind, constants in self.constants.items()}
        for name, evidence in more:
            columns = zip(*evidence.chances, strict=True)
            for kind, column in zip(self.declarations[name].types, columns, strict=True):
                found[kind] |= dict.fromkeys(column)
        return self._replace(constants=found, evidence=[*self.evidence, *more])

    def closed(self, queried: Collection[str]) -> frozenset[str]:
        """The predicates whose atoms are false unless the evidence says otherwise."""
        starred = [name for name, each in self.declarations.items() if each.is_starred]
        closed = starred or (name for name, _ in self.evidence if name not in queried)
        return frozenset(closed) | (self.declarations.keys() - self.predicates)

    def mentioned_in(self, text: str) -> set[str]:
        """The predicates that a query names, in this syntax or in a program's."""
        words = re.findall(SYMBOL, re.sub(r"(?<=[\w'])\([^()]*\)", " ", text))
        return self.declarations.keys() & {*words, *(word.rstrip("'") for word in words)}

    def rivals(self, term: Term) -> list[Term]:
        """The atoms that differ from this one only in arguments that are marked `!`."""
        declared = self.declarations.get(name_of(term))
        if not declared or type(term) is not Struct or len(term.args) != len(declared.types):
            return []
        options = [
            self.constants[kind] if place in declared.functional else [term.args[place]]
            for place, kind in enumerate(declared.types)
        ]
        return [atom(term.name, row) for row in product(*options) if row != term.args]

    def every_atom(self, name: str) -> Term:
        return atom(name, [Var() for _ in self.declarations[name].types])


def atom(name: str, arguments: Sequence[Term]) -> Term:
    return struct(name, tuple(arguments)) if arguments else name


def name_of(term: Term) -> str:
    return term.name if type(term) is Struct else str(term)


def constant(text: str) -> Term:
    if text.startswith('"'):
        return re.sub(r"\\(.)", r"\1", text[1:-1])
    if _DECIMAL.fullmatch(text):
        return Real(float(text) + 0.0)
    return int(text) if _INTEGER.fullmatch(text) else text


def spelled(value: Term) -> str:
    """The text of which this is the `constant`."""
    text = str(value)
    if type(value) is Real:
        return format(Decimal(text), "f")
    if re.fullmatch(rf"-?{SYMBOL}", text) and not text[0].islower() and constant(text) == value:
        return text
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def leaves(formula: Term) -> Iterator[Term]:
    """Its atoms and comparisons."""
    if type(formula) is Struct and formula.name in CONNECTIVES:
        for part in formula.args[formula.name in (EXISTS, FOR_ALL) :]:
            yield from leaves(part)
    else:
        yield formula
