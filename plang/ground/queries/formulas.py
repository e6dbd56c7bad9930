"""Grounding the formulas that are asked or observed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import repeat

from plang.errors import Span
from plang.ground.clauses.facts import Packed, picker, unpack
from plang.ground.clauses.lowering import bindable
from plang.ground.queries.asking import answers, holds
from plang.ground.slg.engine import Engine
from plang.syntax.goals import AND, CONNECTIVES, IF, IFF, IMPLIES, NOT, OR, SOFT_IF, operands
from plang.syntax.terms import Struct, Term, Var, chain, indicator, is_ground, struct, variables
from plang.syntax.unify import arguments, is_flat, rename, substitute, variables_in

_CONDITIONALS = {IF, SOFT_IF}
_SOME = {("some", 1), ("some", 2)}


def connective(term: Term) -> tuple[str, int] | None:
    """What a formula is made with; None for a goal. An if-then-else is a goal."""
    name = indicator(term)
    if name in OR and any(indicator(part) in _CONDITIONALS for part in operands(term, OR)):
        return None
    return name if name in CONNECTIVES and name not in _CONDITIONALS else None


def instances(engine: Engine, formula: Term, span: Span | None) -> list[tuple[Term, int]]:
    if is_ground(formula):
        return [(formula, literal(engine, formula, span))]
    if _is_closed(engine, formula):
        return [(formula, holds(engine, rename(formula), span))]
    formula = rename(formula)  # it may be an earlier answer, whose variables the tables use
    unknowns = variables(formula)
    if engine.setting.open_world:
        terms = [term for (term,) in engine.open_world.instances((formula,))]
    elif is_goal(formula):
        return _answers_to_goal(engine, formula, unknowns, span)
    else:
        terms = instantiate(formula, unknowns, answers(engine, domain(formula, ()), unknowns, span))
    # Without any instance it is still a goal: `\\+ p(_)` then says that there is none.
    return [(term, literal(engine, term, span)) for term in terms or [formula]]


def _is_closed(engine: Engine, formula: Term) -> bool:
    """Whether all its variables are inside `some`, and so it has no instances but itself."""
    names = {indicator(atom) for atom in operands(formula, CONNECTIVES) if not is_ground(atom)}
    return names <= _SOME and not any(map(engine.database.defines, _SOME & names))


def is_goal(formula: Term) -> bool:
    """Whether calling a formula gives values to its variables. If not, it stands for instances."""
    if connective(formula) not in OR:
        return connective(formula) in (None, *AND)
    unknowns = set(variables(formula))
    return all(unknowns <= set(bindable(branch)) for branch in operands(formula, OR))


def _answers_to_goal(
    engine: Engine, goal: Term, unknowns: list[Var], span: Span | None
) -> list[tuple[Term, int]]:
    rows = answers(engine, goal, unknowns, span)
    found = list(zip(instantiate(goal, unknowns, rows), rows.values(), strict=True))
    if all(is_ground(term) for term, _ in found):
        return found
    if engine.shortcuts.rechecks(goal):  # an answer with variables may cover a ground one
        found = [
            (term, holds(engine, term, span) if is_ground(term) else own) for term, own in found
        ]
    return [(term if is_ground(term) else _with_shared_named(term), own) for term, own in found]


def _with_shared_named(answer: Term) -> Term:
    """`p(_, _)` and `p(_1, _1)` are two answers, and must not print alike."""
    parts = [answer]
    for part in parts:
        parts += arguments(part) if not is_ground(part) else ()
    uses = Counter(part for part in parts if type(part) is Var)
    shared = [variable for variable in variables(answer) if uses[variable] > 1]
    names = {variable: f"_{number}" for number, variable in enumerate(shared, 1)}
    return substitute(answer, {variable: Var(names.get(variable, "_")) for variable in uses})


def literal(engine: Engine, formula: Term, span: Span | None) -> int:
    """Where a formula holds. One that still has variables holds where it succeeds as a goal."""
    name, recorder = connective(formula), engine.recorder
    if name is None or not is_ground(formula) or not engine.shortcuts.enabled:
        return holds(engine, formula, span)
    if name in AND or name in OR:
        parts = [
            literal(engine, part, span) for part in operands(formula, AND if name in AND else OR)
        ]
        return recorder.all_of(parts) if name in AND else recorder.any_of(parts)
    first, *rest = [literal(engine, part, span) for part in arguments(formula)]
    if name == IFF:
        return recorder.same(first, rest[0])
    return (first if name in NOT else recorder.all_of([first, rest[0] ^ 1])) ^ 1


def domain(formula: Term, bound: Collection[Var]) -> Term:
    """A goal whose solutions are the instances of a formula that are worth listing.

    In any other instance, too few of its atoms can hold for them to make a difference.
    """
    atoms = [atom for atom in _atoms(formula) if not set(variables(atom)).issubset(bound)]
    if not atoms:
        return "true"
    ways = []
    for needed in _differences(formula, atoms)[1]:
        for atom in atoms:  # a variable that is left ranges over the next atom that has it
            if not set(variables(atom)).issubset([*bound, *variables_in(needed)]):
                needed = [*needed, atom]
        ways.append(chain(needed, ","))
    return chain(list(dict.fromkeys(ways)), ";")


def _atoms(formula: Term) -> list[Term]:
    if connective(formula) is None:
        return [formula]
    return [atom for part in arguments(formula) for atom in _atoms(part)]


def _differences(formula: Term, atoms: Collection[Term]) -> tuple[bool, list[list[Term]]]:
    """The formula's value if none of these atoms holds, and the sets of them that can change it."""
    name = connective(formula)
    if name is None:
        return False, [[formula]] if formula in atoms else []
    (left, firsts), *rest = [_differences(part, atoms) for part in arguments(formula)]
    if name in NOT:
        return not left, firsts
    right, seconds = rest[0]
    if name == IFF:
        return left == right, firsts + seconds
    left ^= name == IMPLIES
    decisive = name not in AND  # the value with which one side settles the whole
    if not firsts or not seconds:
        return (left, firsts) if firsts else (right, seconds)
    if left == right == decisive:
        return decisive, [first + second for first in firsts for second in seconds]
    if decisive in (left, right):
        return decisive, firsts if left == decisive else seconds
    return not decisive, firsts + seconds


def instantiate(term: Term, unknowns: Sequence[Var], rows: Collection[Packed]) -> list[Term]:
    """The instance of a term for each packed row of values of its variables."""
    if type(term) is Struct and len(unknowns) > 1 and term.args == tuple(unknowns):
        return list(map(struct, repeat(term.name), rows))
    if type(term) is Struct and is_flat(term.args):
        return list(map(struct, repeat(term.name), map(unpack, map(filler(term, unknowns), rows))))
    return [substitute(term, dict(zip(unknowns, unpack(row), strict=True))) for row in rows]


def filler(term: Term, unknowns: Sequence[Var]) -> Callable[[Packed], Packed]:
    """A function from packed values of the unknowns to the packed arguments of a flat term."""
    args = arguments(term)
    pick = picker([[*unknowns, *args].index(arg) for arg in args])
    if len(unknowns) > 1 and all(arg in unknowns for arg in args):
        return pick
    return lambda values: pick(unpack(values) + args)
