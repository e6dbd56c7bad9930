"""A program as the grounder sees it: statements in source order, with the sugar gone.

- `<-` is `:-`, `&` is `,` and `not` is `\\+`, except inside the arguments of a goal,
  which may be data.
- `joint` and `cpt` have become clauses.
- `query/1`, `evidence/1,2`, `utility/2`, `belief/2`, `do/1,2` and `fluent/1` are ordinary
  predicates, which the tasks read. A condition is one argument: `query('|'(a, (b, c)))`.
- `temp ~ normal(20, 3)` is an ordinary head, of the predicate `~/2`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from plang.errors import Source, Span
from plang.syntax.terms import Real, Struct, Term, struct

DECISION = "?"  # the weight of a decision
HIDDEN = "$"  # starts the name of a predicate that sugar made up, and that no result should show
STATED = HIDDEN + "stated "  # before a predicate of Markov logic: its atoms that have evidence
LOG_SCALE = HIDDEN + "log_scale"
UNWEIGHABLE = HIDDEN + "unweighable"  # its fact holds why no probability is given, and a way out
FACTS = "<facts>"  # the name of the source of the caller's tables, which is no program's text
TRUTH = dict.fromkeys(("true", "yes", "t", "1", "1.0"), True)  # how users spell it, in lower case
TRUTH |= dict.fromkeys(("false", "no", "f", "0", "0.0"), False)

_ROW = re.compile(r"(?:[^.'\n]|'[^'\n]*'|'|\.(?![\s%]))*+\.?")


def is_learnable(weight: Term | None) -> bool:
    return type(weight) is Struct and weight.name == "t"


class Head(NamedTuple):
    """`weight :: atom`, where the weight is arithmetic, `DECISION`, `t(...)`, or absent."""

    atom: Term  # an atom or a compound term
    weight: Term | None = None
    negated: bool = False
    weight_span: Span | None = None  # given wherever the weight is `t(...)`


class Clause(NamedTuple):
    """`heads :- body`. Several heads are an annotated disjunction, and each has a weight."""

    heads: tuple[Head, ...]
    body: Term  # the atom `true` for a fact
    span: Span
    from_cpt: bool = False  # a row of a `cpt`
    valued: bool = False  # from a table, in which the heads' last argument is a variable's value
    opens: Term | None = None  # from `open_predicate`: the predicate with its types


class Facts(NamedTuple):
    """A run of ground facts of one predicate: short for one `Clause` per row.

    Facts of other predicates may have stood between the rows. Each weight lies in 0..1.
    """

    name: str
    arity: int
    rows: Sequence[tuple[Term, ...]]
    weights: Sequence[float] | None  # per row; None where all are certain
    source: Source
    offsets: Sequence[int]  # per row: where it starts in `source`

    def span(self, row: int) -> Span:
        """From the start of a row to its full stop, or else to the end of its line."""
        start = self.offsets[row]
        found = _ROW.match(self.source.text, start)
        return Span(self.source, start, found.end() if found else start)


class SoftFormula(NamedTuple):
    """`weight :~ formula :- body`."""

    weight: Term
    formula: Term
    body: Term
    span: Span
    weight_span: Span | None = None  # given wherever the weight is `t(...)`


class Directive(NamedTuple):
    """`:- goal`, other than those that the reader itself carries out."""

    goal: Term
    span: Span


def scale_fact(name: str, log_scale: float, span: Span) -> Clause:
    """Says that the reader of the file `name` divided each world's weight by `exp(log_scale)`."""
    return Clause((Head(struct(LOG_SCALE, (name, Real(log_scale)))),), "true", span)


Statement: TypeAlias = Clause | Facts | SoftFormula | Directive
Program: TypeAlias = Sequence[Statement]


def table_statement(
    name: str, arity: int, rows: Sequence[tuple[Term, ...]], span: Span
) -> Statement:
    """Facts that all come from `span`. A table without rows still makes its predicate known."""
    if not rows:
        return Directive(struct("dynamic", (struct("/", (name, arity)),)), span)
    return Facts(name, arity, rows, None, span.source, [span.start] * len(rows))


def table_span(name: str) -> Span:
    """The place of a table that the caller has given."""
    return Span(Source(FACTS, name), 0, len(name))


def source_of(statement: Statement) -> Source:
    return statement.source if isinstance(statement, Facts) else statement.span.source
