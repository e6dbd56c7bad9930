"""A session's clauses as they were written, found by what they say."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from plang.errors import Source, Span
from plang.formats.networks.files import is_dimacs_file, is_markov_file
from plang.syntax import show_clause
from plang.syntax.program import FACTS, HIDDEN, Clause, Directive, Facts, Head, SoftFormula
from plang.syntax.program import Statement as AnyStatement
from plang.syntax.reader import clause_spans
from plang.syntax.terms import Indicator, Real, Term, compound, indicator, make_list
from plang.syntax.unify import Arguments, all_ground, arguments, canonical

Statement = Clause | SoftFormula | Directive

VALUED = {("~", 2), ("utility", 2)}  # their second argument plays the part of a weight
_TABLE = re.compile(r":-\s*(?:cpt|joint|open_predicate)\b")


class Written(NamedTuple):
    """One clause of a text, and what it comes to: for a table, many statements.

    A row of a network or of a data file is in no program's text, and has no span.
    """

    statements: list[Statement]
    span: Span | None
    line: str | None = None  # of a file of Markov logic

    @property
    def text(self) -> str:
        return self.span.text.strip() if self.span else self.line or show_clause(self.statements[0])

    @property
    def heads(self) -> list[Head]:
        return [head for own in self.statements if type(own) is Clause for head in own.heads]

    @property
    def defined(self) -> set[Indicator | None]:
        return {indicator(head.atom) for head in self.heads}

    @property
    def fact(self) -> Head | None:
        """Its head, if that is all there is to it."""
        first, *others = self.statements
        if others or type(first) is not Clause or first.body != "true" or len(first.heads) > 1:
            return None
        return None if first.heads[0].negated or first.from_cpt else first.heads[0]

    def brief(self) -> str:
        """On a part of one line, for a message."""
        text = " ".join(self.text.split())
        return text if len(text) <= 60 else f"{text[:57]}..."

    def shape(self, weighted: bool) -> frozenset[Term]:
        """Equal for two that differ only in layout and variables' names, or else in weights too."""
        return frozenset(_shape(statement, weighted) for statement in self.statements)


def subject_of(atom: Term) -> Term:
    """`x ~ normal(0, 1)` is about `x`, whatever its distribution, and `utility(a, 5)` about `a`,
    whatever it pays. Any other atom is about itself."""
    key = indicator(atom)
    return compound(key[0], arguments(atom)[0]) if key and key in VALUED else atom


def _shape(statement: Statement, weighted: bool) -> Term:
    parts: list[Term]
    if isinstance(statement, Directive):
        parts = [":-", statement.goal]
    elif isinstance(statement, SoftFormula):
        parts = [":~", statement.formula, statement.body, *[statement.weight] * weighted]
    else:
        parts = [
            compound("head", int(head.negated), head.atom if weighted else subject_of(head.atom))
            for head in statement.heads
        ]
        parts += [statement.body]
        parts += ["none" if h.weight is None else h.weight for h in statement.heads] * weighted
    return make_list(canonical(parts)[0])


def written(
    program: Iterable[AnyStatement],
    wanted: Callable[[Indicator | None], bool] = lambda _: True,
    atoms: Sequence[Term] = (),
) -> list[Written]:
    """The clauses that define a wanted predicate. None stands for those that define none.

    Given ground `atoms`, it passes over the plain facts of others, which may be millions.
    """
    rows = {*map(arguments, atoms)} if all_ground(atoms) else set()
    spans_of = cache(lambda source: list(clause_spans(source)))
    found: dict[object, Written] = {}
    for statement in _statements(program, wanted, rows):
        source, span = statement.span.source, None
        if is_markov_file(source.name):
            start = source.text.rfind("\n", 0, statement.span.start) + 1
            line = source.text[start : (source.text.find("\n", start) + 1) or None].strip()
            found.setdefault((source, start), Written([], None, line)).statements.append(statement)
            continue
        if source.name != FACTS and not is_dimacs_file(source.name):
            spans = spans_of(source)
            span = spans[bisect(spans, statement.span.start, key=lambda own: own.start) - 1]
            if type(statement) is Clause and span.text[:2] == ":-" and not _TABLE.match(span.text):
                span = None  # the directive has read it from a file
        if span or _is_visible(statement):
            found.setdefault(span or len(found), Written([], span)).statements.append(statement)
    return list(found.values())


def _statements(
    program: Iterable[AnyStatement],
    wanted: Callable[[Indicator | None], bool],
    rows: set[Arguments],
) -> Iterator[Statement]:
    for own in program:
        if isinstance(own, Facts):
            for row, args in enumerate(own.rows if wanted((own.name, own.arity)) else ()):
                if not rows or args in rows:
                    weight = Real(own.weights[row]) if own.weights else None
                    yield Clause((Head(compound(own.name, *args), weight),), "true", own.span(row))
        elif isinstance(own, Clause):
            if any(wanted(indicator(head.atom)) for head in own.heads):
                yield own
        elif wanted(None):
            yield own


def operator_directives(sources: Iterable[Source]) -> list[Written]:
    """The reader carries these out itself, so they are not among a program's statements."""
    spans = [span for source in sources if "op(" in source.text for span in clause_spans(source)]
    return [
        Written([Directive("".join(span.text.split()), span)], span)
        for span in spans
        if re.match(r":-\s*op\(", span.text)
    ]


def _is_visible(statement: Statement) -> bool:
    heads = statement.heads if isinstance(statement, Clause) else ()
    return not any((indicator(head.atom) or ("",))[0].startswith(HIDDEN) for head in heads)


def named(text: str) -> Callable[[Indicator | None], bool]:
    """Wants the predicates that `name` or `name/2` names."""
    name, _, arity = text.rpartition("/") if re.search(r"/\s*[0-9]+$", text) else (text, "", "")
    name = name.strip().strip("'")
    return lambda key: bool(key and key[0] == name and arity.strip() in ("", str(key[1])))
