"""What a branch leaves of a component: smaller ones, each known by a hash of 128 bits.

A component is its open variables and its long clauses that do not hold yet. Each is a range of two
arrays, and those that it falls into are ranges within those.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Indices, Ints, Signs, lengths, owners, starts
from plang.graph.dependencies import find_leader, take_links
from plang.infer.dpll.cdcl import NONE
from plang.infer.dpll.cnf import Cnf, implications

VARIABLES, VARIABLES_END, CLAUSES, CLAUSES_END, HASH, CHECK = range(6)  # the columns of a component


class Components(NamedTuple):
    variables: Indices
    clauses: Indices
    clause_start: Ints  # per long clause, and one past the last
    literals: Indices
    neighbour_start: Ints  # per variable, and one past the last
    neighbours: Indices  # the lower variables with which it shares a clause of two
    variable_keys: Ints  # [variable, HASH or CHECK]
    clause_keys: Ints
    uses: Indices  # per variable: in how many long clauses of its component it is
    leader: Indices  # per variable: a union-find forest, and then the place of its part
    home: Indices  # per clause: one of its open variables, or NONE
    parts: Ints  # rows like those of components, with sizes in place of ends
    spare: Indices


def components_of(cnf: Cnf) -> Components:
    count, implied = cnf.variable_count, implications(cnf)
    start, literals = take_links(cnf.clauses, (lengths(cnf.clauses.start) > 2).nonzero()[0])
    higher, lower = owners(implied.start) >> 1, implied.target >> 1
    higher, lower = np.divmod(np.unique((higher * count + lower)[higher > lower]), max(count, 1))
    clauses, rng = len(start) - 1, np.random.default_rng(0)
    uses, leader = np.zeros((2, count), dtype=np.int32)
    return Components(
        np.arange(count, dtype=np.int32),
        np.arange(clauses, dtype=np.int32),
        start,
        literals.astype(np.int32),
        starts(np.bincount(higher, minlength=count)),
        lower.astype(np.int32),
        rng.integers(-(1 << 63), 1 << 63, (count, 2)),
        rng.integers(-(1 << 63), 1 << 63, (clauses, 2)),
        uses,
        leader,
        np.zeros(clauses, dtype=np.int32),
        np.zeros((count + 1, 6), dtype=np.int64),
        np.zeros(2 * count + clauses, dtype=np.int32),
    )


def find_parts(own: Components, truth: Signs, whole: Ints) -> tuple[int, int]:
    """Fill `parts`, each with one of its variables at `VARIABLES`. Gives their count and the steps.

    Afterwards `leader` has each open variable's part, and NONE for each other.
    """
    variables = own.variables[whole[VARIABLES] : whole[VARIABLES_END]]
    clauses = own.clauses[whole[CLAUSES] : whole[CLAUSES_END]]
    leader, spare, parts, count = own.leader, own.spare, own.parts, 0
    for variable in variables:
        is_open = truth[2 * variable] == 0
        leader[variable], own.uses[variable], spare[count] = (
            variable if is_open else NONE,
            0,
            variable,
        )
        count += is_open
    opened, (count, steps) = spare[:count], _join(own, truth, spare[:count], clauses)
    roots = spare[len(variables) : 2 * len(variables)]
    for place, variable in enumerate(opened):
        roots[place] = find_leader(leader, variable)
    count = 0
    for place, variable in enumerate(opened):
        if roots[place] == variable:
            for column in range(6):
                parts[count, column] = 0
            parts[count, VARIABLES], leader[variable], count = variable, count, count + 1
    for place, variable in enumerate(opened):
        part = leader[variable] = leader[roots[place]]
        _add(parts, part, VARIABLES_END, own.variable_keys, variable)
    for clause in clauses:
        if own.home[clause] != NONE:
            _add(parts, leader[own.home[clause]], CLAUSES_END, own.clause_keys, clause)
    return count, steps + len(variables) + 2 * len(opened)


def _add(parts: Ints, part: int, column: int, keys: Ints, member: int) -> None:
    parts[part, column] += 1
    parts[part, HASH] ^= keys[member, 0]
    parts[part, CHECK] ^= keys[member, 1]


def _join(own: Components, truth: Signs, opened: Indices, clauses: Indices) -> tuple[int, int]:
    """Unite the variables that a clause still ties. Gives the count of sets, and the steps."""
    leader, count, steps = own.leader, len(opened), 0
    for clause in clauses:
        literals = own.literals[own.clause_start[clause] : own.clause_start[clause + 1]]
        best, root = np.int8(-1), NONE
        for literal in literals:
            best = max(best, truth[literal])
        for literal in literals[: len(literals) * (best == 0)]:
            if truth[literal] == 0:
                own.uses[literal >> 1] += 1
                other = find_leader(leader, literal >> 1)
                count -= root != NONE and root != other
                root = other if root == NONE else root
                leader[other] = root
        own.home[clause], steps = root, steps + 2 + len(literals)
    for variable in opened:
        if count == 1:
            break
        root = find_leader(leader, variable)
        first, end = own.neighbour_start[variable], own.neighbour_start[variable + 1]
        for neighbour in own.neighbours[first:end]:
            if truth[2 * neighbour] == 0 and leader[neighbour] != root:
                other = find_leader(leader, neighbour)
                count -= other != root
                leader[other] = root
        steps += 1 + (end - first) // 2
    return count, steps


def arrange(own: Components, whole: Ints, count: int) -> None:
    """Move the members of each part to its ranges, whose ends are still at their starts.

    The last row of `parts` stands for all that is in no range of its own.
    """
    variables = own.variables[whole[VARIABLES] : whole[VARIABLES_END]]
    clauses = own.clauses[whole[CLAUSES] : whole[CLAUSES_END]]
    for members, is_clause in (variables, False), (clauses, True):
        column, target = (CLAUSES_END, own.clauses) if is_clause else (VARIABLES_END, own.variables)
        for place in range(len(members)):
            own.spare[place] = members[place]
        for member in own.spare[: len(members)]:
            variable = own.home[member] if is_clause else member
            part = count if variable == NONE else own.leader[variable]
            if part == NONE or own.parts[part, VARIABLES] == NONE:
                part = count
            target[own.parts[part, column]] = member
            own.parts[part, column] += 1
