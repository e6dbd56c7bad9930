"""In a formula that is asked or observed, `die < 4` is `die(X), X < 4`: for some value of `die`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import count

from plang.errors import PlangError, Span
from plang.ground.arithmetic import COMPARISONS, CONSTANTS, FUNCTIONS
from plang.ground.clauses.database import DISTRIBUTED, Database
from plang.ground.slg.engine import Engine
from plang.syntax import parse_goal, show
from plang.syntax.reader import clause_around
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


def fresh_names(place: Span) -> Iterator[str]:
    """Names for variables, which the clause at this place does not use."""
    used = set(re.findall(r"\w+", clause_around(place).text))
    names = (f"{letter}{number or ''}" for number in count() for letter in "XYZ")
    return (name for name in names if name not in used)


def respelt(goal: Struct, place: Span, has_values: Callable[[Term], bool]) -> str | None:
    """`die(X), X < 4` for `die < 4`. None if nothing in the goal has values."""
    names = fresh_names(place)
    goals: dict[Term, Struct] = {}

    def replaced(term: Term) -> Term:
        name = indicator(term)
        if name and has_values(term):
            if term not in goals:
                goals[term] = struct(name[0], (*arguments(term), Var(next(names))))
            return goals[term].args[-1]
        if name and name in FUNCTIONS:
            return struct(name[0], tuple(map(replaced, arguments(term))))
        return term

    left, right = (show(replaced(side)) for side in goal.args)
    return ", ".join([*map(show, goals.values()), f"{left} {goal.name} {right}"]) if goals else None


def spelling_hint(goal: Term, place: Span, database: Database) -> str | None:
    """For arithmetic on a name with values, in a place where those are not looked up."""

    def has_values(term: Term) -> bool:
        name, arity = indicator(term) or ("", 0)
        is_built_in = term in CONSTANTS or (name, arity) in FUNCTIONS
        return not is_built_in and database.defines((name, arity + 1))

    if type(goal) is not Struct or goal.name not in (*COMPARISONS, "is") or len(goal.args) != 2:
        return None
    meant = respelt(goal, place, has_values)
    return meant and f"here a name does not stand for its value: write `{meant}`"


def with_spelling(error: PlangError, database: Database) -> PlangError:
    """The error, with that hint if it applies."""
    message, place, _, related, _ = error.diagnostic
    if place is None or "` is not a number" not in message:
        return error
    try:
        hint = spelling_hint(parse_goal(place.text), place, database)
    except PlangError:
        return error
    return type(error)(message, place, hint, related) if hint else error
