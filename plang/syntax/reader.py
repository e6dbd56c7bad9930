"""From a file to its statements.

One pattern cuts the text into clauses. A plain fact goes straight into a row of `Facts`; any other
clause is read as a term, quickly if it can be and by lark if not, and then loses its sugar.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from plang.budget import collector_paused
from plang.errors import PlangError, Source, Span
from plang.files import composed
from plang.syntax.operators import Operators
from plang.syntax.program import Facts, Statement
from plang.syntax.quick import COMMENT, LAYOUT, QUOTED, SIMPLY_QUOTED, QuickReader, Unusual
from plang.syntax.sugar import Desugaring, plain_goal
from plang.syntax.terms import Term, struct
from plang.syntax.tree import check_opening, read_tree

_STOP = r"\.(?=\s|%|/\*|\Z)"
_PROBABILITY = r"0?\.[0-9]{1,99}+|[01](?:\.0++)?|[1-9](?:\.[0-9]++)?[eE]-0?[1-9][0-9]?"
_PLAIN = rf"[\w,. -]++|{SIMPLY_QUOTED}"
_NAME = r"(?!not\b)([a-z]\w*+)"
_ASKED = rf"{_NAME}\(((?:{_PLAIN})++)\)(?:,(?!\))|(?=\)))"  # as in `query(path(a, b))`
_ARGUMENTS = rf"((?:{_PLAIN}|(?<!not)\((?:{_PLAIN})++\))*+)"
_WEIGHT = rf"({_PROBABILITY}) *+:: *+(?!evidence)"
_FACT = rf"(?:{_WEIGHT})?{_NAME}(?:\((?:{_ASKED})?{_ARGUMENTS}\))? *+{_STOP}"
_CHARACTER_CODE = r"(?<=0)(?<!\w0)'(?:\\.|''|.)"
_UP_TO_STOP = rf"(?:[^.'\"%/]++|{_CHARACTER_CODE}|{QUOTED}|{COMMENT}|/(?!\*)|\.\.|(?!{_STOP})\.)*+"
_CLAUSE = rf"{_UP_TO_STOP}(?:\.|/(?s:.*)|.*)"  # or to where an open comment or quote leaves off
_CLAUSES = re.compile(rf"(?:\A#!.*+)?{LAYOUT}({_FACT}|{_CLAUSE})").finditer
_VAST = 20_000  # characters in one clause

_Columns: TypeAlias = tuple[list[tuple[Term, ...]], list[float] | None, list[int]]


def parse(
    source: Source, operators: Operators | None = None, errors: list[PlangError] | None = None
) -> list[Statement]:
    """The statements of a text. Each `:- op(...)` in it changes `operators`.

    If a list of `errors` is given, a faulty clause adds to it and the reading goes on.
    """
    reader = _Reader(source, operators or Operators())
    matches = _CLAUSES(source.text)
    with collector_paused():
        while True:
            try:
                return reader.read(matches)
            except PlangError as error:
                if errors is None:
                    raise
                errors.append(error)


def parse_goal(text: str, name: str = "<query>", operators: Operators | None = None) -> Term:
    """One goal or formula, with or without a full stop."""
    text, operators = composed(text), operators or Operators()
    try:
        term = QuickReader(operators).read(text.rstrip().removesuffix(".") + "\n.")
    except Unusual:
        span = Span(Source(name, text), 0, len(text))
        try:
            term = read_tree(span, operators).term
        except PlangError as error:
            from plang.syntax.notation import in_goal

            raise in_goal(span) or error from None
    return plain_goal(term)


def clause_spans(source: Source) -> Iterator[Span]:
    """Each clause of a text, right or wrong. Only the last can lack its full stop."""
    return (Span(source, *match.span(1)) for match in _CLAUSES(source.text) if match[1])


def clause_around(place: Span) -> Span:
    """The clause in which a place starts; or else the place itself."""
    clauses = _all_clauses(place.source)
    at = bisect_right(clauses, place.start, key=lambda clause: clause.end)
    return clauses[at] if at < len(clauses) and clauses[at].start <= place.start else place


@lru_cache(maxsize=1)
def _all_clauses(source: Source) -> list[Span]:
    return list(clause_spans(source))


class _Reader:
    def __init__(self, source: Source, operators: Operators) -> None:
        self.source = source
        self.operators = operators
        self.quick = QuickReader(operators)
        self.lowering = Desugaring(operators, self.quick.clear)
        self.statements: list[Statement] = []

    def read(self, matches: Iterator[re.Match[str]]) -> list[Statement]:
        """Facts of several predicates may alternate: each has its run, until a rule comes."""
        runs: dict[tuple[str, int], _Columns] = {}
        row_of = self.quick.constants.row
        for match in matches:
            text, weight, name, inner, inner_arguments, arguments = match.groups()
            if name:
                try:
                    row = row_of(arguments) if arguments else ()
                    if inner:
                        row = struct(inner, row_of(inner_arguments)), *row
                except Unusual:
                    pass
                else:
                    run = runs.get((name, len(row)))
                    if run is None or (run[1] is None) != (weight is None):
                        run = runs[name, len(row)] = self._start_run(name, len(row), weight)
                    rows, weights, offsets = run
                    rows.append(row)
                    offsets.append(match.start(1))
                    if weights is not None:
                        weights.append(float(weight))
                    continue
            if text:
                runs.clear()
                span = Span(self.source, match.start(1), match.end())
                try:
                    self._read_clause(text, span)
                except PlangError as error:
                    from plang.syntax.notation import in_clause

                    raise in_clause(span, self.operators) or error from None
        self.lowering.check_tables(self.statements)
        return self.statements

    def _start_run(self, name: str, arity: int, weight: str | None) -> _Columns:
        run: _Columns = [], None if weight is None else [], []
        self.statements.append(Facts(name, arity, run[0], run[1], self.source, run[2]))
        return run

    def _read_clause(self, text: str, span: Span) -> None:
        try:
            term = self.quick.read(text)
        except Unusual:
            if len(text) > _VAST:
                check_opening(span, self.operators)
            term = read_tree(span, self.operators, needs_stop=True).term
        self.statements += self.lowering.statements(term, text, span)
