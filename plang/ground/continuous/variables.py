"""Continuous and counting variables: what the `~` clauses name, and what was measured."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from plang.errors import PlangError, Span
from plang.ground.arithmetic import (
    CONSTANTS,
    FUNCTIONS,
)
from plang.ground.clauses.database import DISTRIBUTED, Database
from plang.ground.clauses.loading import placed
from plang.ground.clauses.predicates import Rule
from plang.ground.continuous.discretisation import Discretisation, FarTail
from plang.ground.continuous.distributions import Distribution, distribution_of
from plang.syntax.goals import CONNECTIVES, operands
from plang.syntax.terms import Indicator, Term, indicator, is_ground
from plang.syntax.unify import Arguments, unify, unify_all

# Each distribution of a variable, and where it is the one that holds.
Cases = list[tuple[Discretisation, int]]


class Measurement(NamedTuple):
    variable: Term
    value: float
    cases: Cases
    log_slope: float  # of what was measured, as a function of the variable

    def log_unit(self, in_coins: bool = True) -> float:
        """What turns its weight into a density. Coins give it that of a narrow interval."""
        return -self.log_slope - (self.cases[0][0].log_width(self.value) if in_coins else 0)


class _Clause(NamedTuple):
    number: int  # in source order
    args: Arguments
    body: Term | None  # None where it cannot be run by itself: it has a weight or a cut
    span: Span


class RandomVariables:
    """What the `~` clauses of a program name, and the grids that were cut so far."""

    def __init__(self, database: Database) -> None:
        self._recorder = database.recorder
        self._grids: dict[tuple[Term, Term], Discretisation] = {}
        self.measurements: dict[int, list[Measurement]] = {}  # that an observable literal implies
        self.cases: dict[Term, Cases] = {}  # of the variables that `$cases` was asked about
        self.read_clauses(database)

    def read_clauses(self, database: Database) -> None:
        self._heads: dict[Indicator | None, list[_Clause]] = {}  # those with a variable in the name
        self._ground: dict[Term, list[_Clause]] = {}
        for number, (args, body, span) in enumerate(_written(database)):
            others = self._heads.setdefault(indicator(args[0]), [])
            own = self._ground.setdefault(args[0], []) if is_ground(args[0]) else others
            own.append(_Clause(number, args, body, span))

    def clauses(self, variable: Term) -> list[_Clause]:
        """Those whose heads fit a variable, in order."""
        general = [*self._heads.get(indicator(variable), ()), *self._heads.get(None, ())]
        fitting = [each for each in general if unify(each.args[0], variable) is not None]
        return sorted([*self._ground.get(variable, ()), *fitting], key=lambda each: each.number)

    def is_named(self, term: Term) -> bool:
        """Whether a clause has its name as written, and not as a logic variable."""
        return (name := indicator(term)) is not None and name in self._heads

    def __contains__(self, term: Term) -> bool:
        name = indicator(term)
        if name is None or name in self._heads:
            return name is not None
        return None in self._heads and name not in FUNCTIONS and term not in CONSTANTS

    def grids(self) -> Mapping[tuple[Term, Term], Discretisation]:
        """By variable and distribution."""
        return self._grids

    def far_tails(self, but_of: Collection[Discretisation] = ()) -> list[FarTail]:
        grids = (grid for grid in self._grids.values() if grid not in but_of)
        return [tail for grid in grids for tail in grid.far_tails]

    def grids_of(self, variable: Term, distributions: Sequence[Term]) -> list[Discretisation]:
        new = {
            distribution: self._read(variable, distribution)
            for distribution in distributions
            if (variable, distribution) not in self._grids
        }
        scale = min((distribution.scale for distribution, _ in new.values()), default=1)
        for written, (distribution, span) in new.items():
            origin = self._recorder.origin(span)
            self._grids[variable, written] = Discretisation(
                distribution, scale, origin, self._recorder
            )
        return [self._grids[variable, distribution] for distribution in distributions]

    def measurements_in(self, literals: Iterable[int]) -> list[Measurement]:
        """A variable is measured once, however often and in whatever units that is stated."""
        found: dict[Term, Measurement] = {}
        for literal in literals:
            for each in self.measurements.get(literal, ()):
                found.setdefault(each.variable, each)
        return list(found.values())

    def _read(self, variable: Term, distribution: Term) -> tuple[Distribution, Span]:
        span = next(
            c.span
            for c in self.clauses(variable)
            if unify_all(c.args, (variable, distribution), {})
        )
        try:
            return distribution_of(distribution), span
        except PlangError as error:
            raise placed(error, span) from None


def _written(database: Database) -> Iterator[tuple[Arguments, Term | None, Span]]:
    predicate = database.program.own.get(DISTRIBUTED)
    for part in database.causes(predicate).parts if predicate else ():
        if isinstance(part, Rule):
            _, body, span, *_ = part.definition.clause
            is_plain = not (part.definition.weights or "!" in operands(body, CONNECTIVES))
            yield part.args, body if is_plain else None, span
        else:
            for row, args in enumerate(part.rows):
                yield args, "true" if part.weights[row] is None else None, part.span(row)
