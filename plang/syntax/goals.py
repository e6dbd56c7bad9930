"""The connectives, and which parts of a clause are goals as opposed to data."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator
from typing import Any, TypeVar

from plang.syntax.operators import KINDS
from plang.syntax.program import Clause, Directive, SoftFormula
from plang.syntax.terms import CONS, Indicator, Real, Struct, Term, indicator

AND = {(",", 2), ("&", 2)}
OR = {(";", 2), ("|", 2)}
NOT = {("\\+", 1), ("not", 1)}
IMPLIES, IFF = ("=>", 2), ("<=>", 2)
IF, SOFT_IF = ("->", 2), ("*->", 2)

BRANCHING = {*OR, IF, SOFT_IF}
DENYING = {*NOT, IMPLIES, IFF}
CONNECTIVES = {*AND, *BRANCHING, *DENYING}
Part = TypeVar("Part")  # a term, or a node of `tree.py`

DECLARED = frozenset(  # the predicates that tasks read; their first argument is a formula
    {("query", 1), ("evidence", 1), ("evidence", 2), ("utility", 2), ("belief", 2)}
    | {("do", 1), ("do", 2), ("fluent", 1), ("next", 1)}
)

_DIRECTIVES = {("cpt", 3), ("joint", 2), ("likelihood", 3), ("sees", 2), ("open_predicate", 1)}
_DIRECTIVES |= {("use_module", 1), ("consult", 1), ("dynamic", 1), ("csv_load", 2)}
_DIRECTIVES |= {("use_module", 2), ("op", 3), ("style_check", 1), ("set_prolog_flag", 2)}

# For each predicate that calls its arguments: their positions, and how many arguments it adds.
_CALLERS: dict[Indicator, dict[int, int]] = {
    **{connective: dict.fromkeys(range(connective[1]), 0) for connective in CONNECTIVES},
    **{(name, 3): {1: 0} for name in ("findall", "all", "all_or_none", "possible_instances")},
    **{(name, n + 1): {0: n} for name in ("call", "maplist") for n in range(9)},
    **{("foldl", n + 1): {0: n} for n in range(3, 7)},
    **{(name, 3): {0: 1} for name in ("include", "exclude")},
    **{("subquery", n): {0: 0} for n in (2, 3, 5)},
    **{("phrase", n): {0: 2} for n in (2, 3)},
    ("aggregate", 5): {0: 2, 3: 0},
    ("forall", 2): {0: 0, 1: 0},
    ("likelihood", 3): {0: 0},
    ("once", 1): {0: 0},
    ("partition", 4): {0: 1},
    ("possible", 1): {0: 0},
    ("some", 1): {0: 0},
    ("some", 2): {0: 0, 1: 0},
}


def operands(term: Term, operators: Collection[tuple[str, int]]) -> list[Term]:
    """The operands of nested operators, from the left."""
    found = []
    pending = [term]
    while pending:
        term = pending.pop()
        if type(term) is Struct and (term.name, len(term.args)) in operators:
            pending += reversed(term.args)
        else:
            found.append(term)
    return found


def is_directive(goal: Term) -> bool:
    """Whether it belongs after a leading `:-`. `sees(ann, bob)` and `joint(knee, leg)` do not."""
    if type(goal) is not Struct or (goal.name, len(goal.args)) not in _DIRECTIVES:
        return False
    if goal.name == "likelihood":
        return {int, Real}.issuperset(map(type, goal.args[1:]))
    if goal.name == "op":
        return type(goal.args[0]) is int and goal.args[1] in KINDS
    return goal.name not in ("cpt", "joint", "sees") or indicator(goal.args[-1]) == (CONS, 2)


def goals_of(statement: Clause | SoftFormula | Directive) -> list[Term]:
    """The body of a statement, and the formula that it is about."""
    if isinstance(statement, Directive):
        return [statement.goal]
    if isinstance(statement, SoftFormula):
        return [statement.formula, statement.body]
    atoms = [head.atom for head in statement.heads if type(head.atom) is Struct]
    return [*(atom.args[0] for atom in atoms if indicator(atom) in DECLARED), statement.body]


def calls(
    goals: Iterable[Part], redefined: Container[Indicator], term_of: Callable[[Part], Term]
) -> Iterator[tuple[Indicator, Part]]:
    """Each predicate that these goals call, with the call. `redefined` ones call no argument."""
    pending: list[tuple[Any, int]] = [(goal, 0) for goal in goals][::-1]
    while pending:
        part, added = pending.pop()
        called = indicator(term_of(part))
        if called is None or (called[0] in (".", "[]") and added):
            continue
        if added or called not in CONNECTIVES:
            yield (called[0], called[1] + added), part
        if not added and called in _CALLERS and called not in redefined:
            pending += [(part.args[at], more) for at, more in reversed(_CALLERS[called].items())]
