"""A program's continuous and counting variables, as a diagram needs them."""

from __future__ import annotations

from typing import NamedTuple

from plang.ground.clauses.database import DISTRIBUTED
from plang.ground.grounder import Grounder
from plang.syntax import show
from plang.syntax.program import Clause, Facts
from plang.syntax.terms import Term, indicator, is_ground
from plang.syntax.unify import arguments, substitute, unify


class Continuous(NamedTuple):
    name: Term
    distributions: tuple[str, ...]
    conditions: list[int]  # the handles of its clauses' bodies
    outcomes: list[int]  # of the coins that cut it into intervals


def continuous_variables(grounder: Grounder, whole: bool) -> list[Continuous]:
    """Those that have been compared so far; for the `whole` model, all with a ground name too."""
    if (variables := grounder.random_variables) is None:
        return []
    outcomes: dict[Term, list[int]] = {name: [] for name in _named(grounder)} if whole else {}
    for (name, _), grid in list(variables.grids().items()):
        outcomes.setdefault(name, []).extend(o for pair in grid.outcomes_at(0.0) for o in pair)
    found = []
    for name, own in outcomes.items():
        distributions, conditions = [], []
        for _, (head, distribution), written, span in variables.clauses(name):
            bound = unify(head, name) or {}
            body = substitute(written or "true", bound)
            for instance, handle in grounder.instances(body, span):
                solved = substitute(substitute(distribution, bound), unify(body, instance) or {})
                distributions.append(show(solved))
                conditions.append(handle)
        found.append(Continuous(name, tuple(dict.fromkeys(distributions)), conditions, own))
    return found


def _named(grounder: Grounder) -> list[Term]:
    names: list[Term] = []
    for each in grounder.statements:
        if isinstance(each, Facts) and (each.name, each.arity) == DISTRIBUTED:
            names += [name for name, _ in each.rows]
        elif isinstance(each, Clause) and indicator(each.heads[0].atom) == DISTRIBUTED:
            names.append(arguments(each.heads[0].atom)[0])
    return [name for name in names if is_ground(name)]
