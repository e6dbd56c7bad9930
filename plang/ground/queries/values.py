"""In a formula that is asked or observed, `die < 4` is `die(X), X < 4`: for some value of `die`."""

from __future__ import annotations

from plang.ground.arithmetic import COMPARISONS, CONSTANTS, FUNCTIONS
from plang.ground.clauses.database import DISTRIBUTED
from plang.ground.slg.engine import Engine
from plang.syntax.terms import Struct, Term, Var, chain, indicator, struct
from plang.syntax.unify import arguments


def with_values(goal: Term, engine: Engine) -> Term:
    """A comparison, after a goal for each name in it whose last argument has been left out."""
    if type(goal) is not Struct or goal.name not in COMPARISONS or len(goal.args) != 2:
        return goal
    database = engine.database
    goals: dict[Term, Struct] = {}

    def replaced(term: Term) -> Term:
        name = indicator(term)
        if name is None or (
            DISTRIBUTED in database.program.own and term in engine.random_variables
        ):
            return term
        if name in FUNCTIONS or term in CONSTANTS:
            return struct(name[0], tuple(map(replaced, arguments(term)))) if name[1] else term
        if not database.defines((name[0], name[1] + 1)):
            return term
        return goals.setdefault(term, struct(name[0], (*arguments(term), Var()))).args[-1]

    comparison = struct(goal.name, tuple(map(replaced, goal.args)))
    return chain([*goals.values(), comparison], ",")
