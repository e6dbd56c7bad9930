"""Atoms that exclude each other are the values of one variable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from plang.arrays import owners
from plang.graph.dependencies import connected_components
from plang.ground.program import FALSE, NONE, TRUE
from plang.syntax.program import Clause, Facts
from plang.syntax.terms import Indicator, Struct, Term, indicator
from plang.theory.job import Job
from plang.theory.nested import may_hold
from plang.theory.program import ProgramTheory

_ROUNDING = 1e-12  # what a disjunction leaves to none of its heads, where it is meant to leave 0

Family = tuple[str, tuple[Term, ...]]  # a predicate's name, and all arguments but the last


class Variable(NamedTuple):
    """At most one of the atoms holds."""

    atoms: list[Term]
    is_complete: bool = False  # whether one always does


def family_of(atom: Term) -> Family | None:
    return (atom.name, atom.args[:-1]) if type(atom) is Struct else None


def variables_among(job: Job, theory: ProgramTheory, handles: Mapping[Term, int]) -> list[Variable]:
    """Each atom is in one. Candidates differ in the last argument, or else share a disjunction."""
    families: dict[Family, list[Term]] = defaultdict(list)
    for atom, handle in handles.items():
        if (family := family_of(atom)) and handle not in (TRUE, FALSE):
            families[family].append(atom)
    tabled = _tabled(theory)
    candidates = [
        atoms for atoms in (*families.values(), *_alternatives(theory, handles)) if len(atoms) > 1
    ]
    counts = [theory.grounder.some_and_several(handles[a] for a in atoms) for atoms in candidates]
    grounded = theory.grounded(job.probabilities)
    values, found = grounded.graph.values, []
    taken: set[Term] = set()
    for atoms, (some, several) in zip(candidates, counts, strict=True):
        if not taken.isdisjoint(atoms):
            continue
        if indicator(atoms[0]) in tabled and len(set(map(family_of, atoms))) == 1:
            found.append(Variable(atoms, True))
        elif may_hold(grounded.built, grounded.literals([several]), job.budget, values > 0):
            continue
        else:
            lacking = grounded.literals([some ^ 1])
            may_lack = may_hold(grounded.built, lacking, job.budget, values > _ROUNDING)
            found.append(Variable(atoms, not may_lack))
        taken.update(atoms)
    return found + [Variable([atom]) for atom in handles if atom not in taken]


def _tabled(theory: ProgramTheory) -> set[Indicator | None]:
    """The predicates that are a consulted network's variables, which need no proof of that."""
    found: set[Indicator | None] = set()
    others: set[Indicator | None] = set()
    for statement in theory.grounder.statements:
        if isinstance(statement, Facts):
            others.add((statement.name, statement.arity))
        elif isinstance(statement, Clause):
            is_row = statement.valued and not statement.from_cpt and len(statement.heads) > 1
            (found if is_row else others).update(indicator(h.atom) for h in statement.heads)
    return found - others


def _alternatives(theory: ProgramTheory, handles: Mapping[Term, int]) -> list[list[Term]]:
    """The sets of atoms that annotated disjunctions choose among."""
    ground = theory.grounder.snapshot()
    weighted, count = ground.rules.outcome != NONE, len(ground.atoms)
    choice = owners(ground.choices.start)[ground.rules.outcome[weighted]]
    size = count + len(ground.choices.origin)
    part = connected_components(ground.rules.head[weighted], count + choice, size)
    found: dict[int, list[Term]] = defaultdict(list)
    for atom, handle in handles.items():
        if handle not in (TRUE, FALSE):
            found[int(part[handle >> 1])].append(atom)
    return list(found.values())
