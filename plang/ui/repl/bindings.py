"""Answers that hold by logic alone, which a terminal shows as Prolog does and not as bars."""

from __future__ import annotations

from plang.errors import PlangError
from plang.ground.program import FALSE, TRUE
from plang.syntax import parse_goal, show
from plang.syntax.terms import Term, variables
from plang.syntax.unify import substitute, unify
from plang.theory.formulas import Queries
from plang.theory.program import as_program
from plang.theory.theory import Theory


def certain_answers(theory: Theory, queries: Queries) -> dict[str, str]:
    """By an answer's name: its bindings, `true` or `false`.

    It goes by the formula and not by the number, since 1 - 1e-20 is 1 as a float.
    """
    if not (program := as_program(theory)):
        return {}
    found = {}
    ends = [*(start for start, _, _ in queries.sources[1:]), len(queries.names)]
    for (start, query, _), end in zip(queries.sources, ends, strict=False):
        for position in range(start, end):
            name, handle = queries.names[position], queries.handles[position]
            if position in queries.conditions:
                continue
            if handle == TRUE:
                found[name] = _bindings(query, name) if variables(query) else "true"
            elif handle == FALSE and end == start + 1 and name == program.show(query):
                found[name] = "false"
    return found


def _bindings(query: Term, name: str) -> str:
    """Or the answer as it is, where the query names none of its variables."""
    try:
        values = unify(parse_goal(name), query)
    except PlangError:
        return name
    asked = [own for own in variables(query) if not own.name.startswith("_")]
    pairs = [(own.name, show(substitute(own, values))) for own in asked] if values else []
    return ", ".join(f"{own} = {value}" for own, value in pairs if own != value) or name
