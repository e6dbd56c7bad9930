"""Bounded variable elimination (Eén and Biere 2005), of the variables that others define.

Resolution keeps just the models of the other variables. That keeps the weighted count if the
variable has no weights, and its own clauses allow it at most one value.
"""

from __future__ import annotations

from collections import Counter
from itertools import chain, pairwise, product
from typing import TypeAlias

import numpy as np

from plang.arrays import ragged
from plang.budget import Budget
from plang.graph.dependencies import Links
from plang.infer.circuit import ONE
from plang.infer.dpll.cnf import Cnf

Clause: TypeAlias = frozenset[int]

_MOST_PAIRS = 64
_DEEPEST_CASES = 2
_SECONDS_PER_LITERAL, _SECONDS_PER_PAIR = 4e-7, 2e-6


def without_defined(cnf: Cnf, only_unused: bool, budget: Budget) -> Cnf:
    """A variable is unused if it leaves no resolvent, like a gate that nothing reads."""
    (start, literals), is_kept = cnf.clauses, np.ones(cnf.variable_count, dtype=np.bool_)
    is_plain = (cnf.weight == ONE).reshape(-1, 2).all(axis=1)
    pairs = np.bincount(literals, minlength=len(cnf.weight)).reshape(-1, 2).prod(axis=1)
    pending = dict.fromkeys((is_plain & (pairs <= _MOST_PAIRS)).nonzero()[0][::-1].tolist())
    if not pending:
        return cnf
    budget.spend(_SECONDS_PER_LITERAL * len(literals))
    flat, having = literals.tolist(), [set[Clause]() for _ in cnf.weight]
    clauses = dict.fromkeys(frozenset(flat[a:b]) for a, b in pairwise(start.tolist()))
    for clause in clauses:
        for literal in clause:
            having[literal].add(clause)
    while pending:
        del pending[variable := next(iter(pending))]
        true, false = having[2 * variable : 2 * variable + 2]
        if not 0 < len(true) * len(false) <= _MOST_PAIRS:
            continue
        budget.spend(_SECONDS_PER_PAIR * len(true) * len(false))
        most = 0 if only_unused else len(true) + len(false)
        if (resolvents := _resolvents(variable, true, false, most)) is None:
            continue
        is_kept[variable] = False
        for clause in [*true, *false]:
            del clauses[clause]
            for literal in clause:
                having[literal].remove(clause)
                pending |= {literal >> 1: None} if is_plain[literal >> 1] else {}
        for clause in sorted(resolvents, key=len):
            if not any(other <= clause for literal in clause for other in having[literal]):
                clauses[clause] = None
                for literal in clause:
                    having[literal].add(clause)
    return cnf._replace(clauses=Links(*ragged(list(map(sorted, clauses))))).within(is_kept)


def _resolvents(
    variable: int, true: set[Clause], false: set[Clause], most: int
) -> set[Clause] | None:
    """None unless it is defined, and they are at most so many."""
    own = {2 * variable, 2 * variable + 1}
    ones, others = [clause - own for clause in true], [clause - own for clause in false]
    negated = [{literal ^ 1 for literal in clause} for clause in others]
    pairs = product(ones, zip(others, negated, strict=True))
    found = {one | other for one, (other, opposite) in pairs if opposite.isdisjoint(one)}
    return found if len(found) <= most and _is_refuted(ones + others, _DEEPEST_CASES) else None


def _is_refuted(clauses: list[Clause], depth: int) -> bool:
    """By unit propagation, in cases that are nested this deep."""
    while units := {literal for clause in clauses if len(clause) == 1 for literal in clause}:
        denied = {literal ^ 1 for literal in units}
        clauses = [clause - denied for clause in clauses if units.isdisjoint(clause)]
        if units & denied or not all(clauses):
            return True
    if not (depth and clauses and all(clauses)):
        return not all(clauses)
    ((literal, _),) = Counter(chain.from_iterable(clauses)).most_common(1)
    return all(_is_refuted([*clauses, frozenset([literal ^ n])], depth - 1) for n in (0, 1))
