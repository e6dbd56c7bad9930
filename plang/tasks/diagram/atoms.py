"""Which atoms a program has. Grounding is goal-directed, so that is found out by asking."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from plang.budget import Budget, clock, grounding_within
from plang.errors import PlangError
from plang.ground.clauses.database import DISTRIBUTED
from plang.ground.clauses.loading import library_names, library_predicates
from plang.ground.program import FALSE, TRUE
from plang.syntax.goals import DECLARED
from plang.syntax.program import Clause, Directive, Facts, Statement
from plang.syntax.terms import Indicator, Struct, Term, Var, compound, indicator, is_ground
from plang.syntax.unify import arguments
from plang.theory.program import ProgramTheory
from plang.theory.rules import term_name

_SECONDS_FOR_ONE, _SECONDS_FOR_ALL = 2.0, 6.0
_NO_VARIABLES = {*DECLARED - {("next", 1)}, DISTRIBUTED, (":", 2)}


class Listing:
    """Asks goals that nobody has asked, and that may fail or never end, of a copy of a theory."""

    def __init__(self, theory: ProgramTheory, budget: Budget) -> None:
        self._original, self._budget = theory, budget.quietly()
        self._theory: ProgramTheory | None = None
        self._seconds = min(_SECONDS_FOR_ALL, budget.time_limit / 4)
        self._refused: set[tuple[Indicator | None, int]] = set()

    def instances(self, atom: Term, free: int) -> list[Term] | None:
        """The uncertain ones, with any values for its last arguments. None if there is no list."""
        given = arguments(atom)[: len(arguments(atom)) - free]
        goal = compound(term_name(atom), *given, *(Var() for _ in range(free)))
        if (mode := (indicator(atom), free)) in self._refused or self._seconds <= 0:
            return None
        self._theory = self._theory or self._original.regrounded()
        start = clock()
        try:
            with grounding_within(
                self._budget.with_time_limit(min(_SECONDS_FOR_ONE, self._seconds))
            ):
                found = self._theory.grounder.instances(goal)
        except PlangError:
            self._theory = None
            self._refused.add(mode)
            return None
        finally:
            self._seconds -= clock() - start
        uncertain = [term for term, handle in found if handle not in (TRUE, FALSE)]
        return uncertain if all(map(is_ground, uncertain)) else None

    def everything(self) -> tuple[list[Term], list[Indicator]]:
        """All uncertain atoms of the program's own predicates; and those that have no list."""
        atoms, unlisted = [], []
        names = _uncertain_names(self._original.grounder.statements)
        for name, arity in self._original.grounder.predicates():
            if name in names and (name, arity) not in _NO_VARIABLES:
                found = self.instances(compound(name, *[Var()] * arity), arity)
                atoms += found or []
                unlisted += [(name, arity)] if found is None else []
        return atoms, unlisted


def mentions_in(statements: Sequence[Statement]) -> dict[str, set[str]]:
    """By any name, those of the predicates in whose clauses' bodies it stands."""
    users: dict[str, set[str]] = defaultdict(set)
    for clause in statements:
        if isinstance(clause, Clause):
            for part in subterms(clause.body):
                users[term_name(part)].update(term_name(head.atom) for head in clause.heads)
    return users


def _uncertain_names(statements: Sequence[Statement]) -> set[str]:
    """The predicates that lead to a weight, a distribution or a library, by any mention."""
    users = mentions_in(statements)
    # A goal that is passed in may be any, and `sample_uniform1` needs no `use_module`.
    pending = ["call", "sample_uniform1"]
    for statement in statements:
        if isinstance(statement, Facts):
            pending += [statement.name] if statement.weights is not None else []
            if (statement.name, statement.arity) == DISTRIBUTED:
                pending += [term_name(variable) for variable, _ in statement.rows]
        elif isinstance(statement, Clause):
            heads = [head.atom for head in statement.heads]
            pending += [term_name(h.atom) for h in statement.heads if h.weight is not None]
            pending += [term_name(arguments(h)[0]) for h in heads if indicator(h) == DISTRIBUTED]
        elif isinstance(statement, Directive):
            for part in subterms(statement.goal):
                if indicator(part) == ("library", 1) and arguments(part)[0] in library_names():
                    pending += [name for name, _ in library_predicates(str(arguments(part)[0]))]
    found: set[str] = set()
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += users[name]
    return found


def subterms(term: Term) -> Iterator[Term]:
    pending = [term]
    while pending:
        yield (term := pending.pop())
        pending += term.args if type(term) is Struct else ()
