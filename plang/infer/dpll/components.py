"""What a branch leaves of a component: smaller ones, each known by a hash of 128 bits.

A component is its open variables and its long clauses that do not hold yet, without the gates that
nothing reads. Each is two ranges of a stack.

A gate's clauses of two tie nothing here: while it is open, so is a long one with the same input.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Indices, Ints, Signs, lengths, owners, starts
from plang.graph.dependencies import find_leader, take_links
from plang.infer.dpll.cdcl import NONE
from plang.infer.dpll.cnf import Cnf, implications
from plang.infer.dpll.gates import gates_of

VARIABLES, CLAUSES, END, HASH, CHECK = range(5)  # the columns of a component
_UNREAD, _FIRST_STACK = -2, 8


class Components(NamedTuple):
    stack: Indices
    clause_start: Indices  # per long clause, and one past the last
    literals: Indices
    gate: Indices  # per long clause, or a further variable. Each follows those that read its gate
    is_gate: Bools  # per variable
    neighbour_start: Ints  # per variable, and one past the last
    neighbours: Indices  # those with which it shares a clause of two; the lower, if it is no gate
    variable_keys: Ints  # [variable, HASH or CHECK]
    clause_keys: Ints
    uses: Indices  # per variable: in how many long clauses of its component it is
    leader: Indices  # per variable: a union-find forest, and then the place of its part
    parts: Ints  # rows like those of components, with sizes in place of ends
    opened: Indices  # the variables of the parts
    active: Indices  # their clauses
    home: Indices  # per active clause, or opened variable: a variable of its part


def components_of(cnf: Cnf) -> Components:
    count, gate = cnf.variable_count, gates_of(cnf)
    is_gate = np.bincount(gate[gate != NONE], minlength=count) > 0
    constraints = cnf._replace(clauses=take_links(cnf.clauses, (gate == NONE).nonzero()[0]))
    implied = implications(constraints)
    one, other = owners(implied.start) >> 1, implied.target >> 1
    is_listed = (one > other) | is_gate[one]
    one, other = np.divmod(np.unique((one * count + other)[is_listed]), max(count, 1))
    gate[gate == NONE] = count
    long = (lengths(cnf.clauses.start) > 2).nonzero()[0]
    long = long[(-gate[long]).argsort(kind="stable")]
    (start, literals), rng = take_links(cnf.clauses, long), np.random.default_rng(0)
    members = np.append(np.arange(count), np.arange(len(long))).astype(np.int32)
    uses, leader, opened, active, home = np.zeros((5, len(members) + 1), dtype=np.int32)
    return Components(
        np.tile(members, _FIRST_STACK),
        start.astype(np.int32),
        literals.astype(np.int32),
        gate[long].astype(np.int32),
        is_gate,
        starts(np.bincount(one, minlength=count)),
        other.astype(np.int32),
        rng.integers(-(1 << 63), 1 << 63, (count, 2)),
        rng.integers(-(1 << 63), 1 << 63, (len(long), 2)),
        uses,
        leader,
        np.zeros((count + 1, 5), dtype=np.int64),
        opened,
        active,
        home,
    )


def find_parts(own: Components, truth: Signs, whole: Ints) -> tuple[int, int, int, int]:
    """Fill `parts`, each with one of its variables at `VARIABLES`.

    Gives the counts of the parts, of their variables and of their clauses, and the steps.
    """
    leader, opened, parts, count = own.leader, own.opened, own.parts, 0
    for variable in own.stack[whole[VARIABLES] : whole[CLAUSES]]:
        is_open = truth[2 * variable] == 0
        leader[variable], own.uses[variable] = variable if is_open else NONE, 0
        opened[count] = variable
        count += is_open
    for variable in opened[:count]:
        if own.is_gate[variable] and not _has_open_neighbour(own, truth, variable):
            leader[variable] = _UNREAD
    clauses, steps = _join_by_clauses(own, truth, own.stack[whole[CLAUSES] : whole[END]])
    variables = sets = 0
    for variable in opened[:count]:
        opened[variables] = variable
        variables += leader[variable] != _UNREAD
        sets += leader[variable] == variable
    steps += _join_by_pairs(own, truth, opened[:variables], sets)
    roots, count = own.home[clauses : clauses + variables], 0
    for place in range(variables):
        roots[place] = find_leader(leader, opened[place])
    for place in range(variables):
        if roots[place] == opened[place]:
            parts[count, VARIABLES], leader[roots[place]] = roots[place], count
            for column in range(CLAUSES, 5):
                parts[count, column] = 0
            count += 1
    for place in range(variables):
        part = leader[opened[place]] = leader[roots[place]]
        _add(parts, part, CLAUSES, own.variable_keys, opened[place])
    for place in range(clauses):
        _add(parts, leader[own.home[place]], END, own.clause_keys, own.active[place])
    return count, variables, clauses, steps + whole[CLAUSES] - whole[VARIABLES] + 3 * variables


def _add(parts: Ints, part: int, column: int, keys: Ints, member: int) -> None:
    parts[part, column] += 1
    parts[part, HASH] ^= keys[member, 0]
    parts[part, CHECK] ^= keys[member, 1]


def _has_open_neighbour(own: Components, truth: Signs, variable: int) -> bool:
    place, end = own.neighbour_start[variable], own.neighbour_start[variable + 1]
    while place < end and truth[2 * own.neighbours[place]]:
        place += 1
    return bool(place < end)


def _join_by_clauses(own: Components, truth: Signs, clauses: Indices) -> tuple[int, int]:
    """List those that still tie variables, and unite those. Gives their count, and the steps."""
    leader, count, steps = own.leader, 0, len(clauses)
    for clause in clauses:
        if leader[own.gate[clause]] == _UNREAD:
            continue
        literals = own.literals[own.clause_start[clause] : own.clause_start[clause + 1]]
        best, root = np.int8(-1), NONE
        for literal in literals:
            best = max(best, truth[literal])
        for literal in literals[: len(literals) * (best == 0)]:
            if truth[literal] == 0:
                other = literal >> 1
                own.uses[other] += 1
                other = other if leader[other] == _UNREAD else find_leader(leader, other)
                root = other if root == NONE else root
                leader[other] = root
        own.active[count], own.home[count] = clause, root
        count, steps = count + (root != NONE), steps + 2 + len(literals)
    return count, steps


def _join_by_pairs(own: Components, truth: Signs, variables: Indices, sets: int) -> int:
    """Gives the steps."""
    leader, steps = own.leader, 0
    for variable in variables:
        if sets == 1:
            break
        root = find_leader(leader, variable)
        first, end = own.neighbour_start[variable], own.neighbour_start[variable + 1]
        for neighbour in own.neighbours[first:end]:
            if truth[2 * neighbour] == 0 and leader[neighbour] != root:
                other = find_leader(leader, neighbour)
                sets -= other != root
                leader[other] = root
        steps += 1 + (end - first) // 2
    return steps


def arrange(own: Components, variables: int, clauses: int) -> None:
    """Put the members of each part at the places that it now has, unless those are NONE."""
    for variable in own.opened[:variables]:
        _push(own, own.leader[variable], VARIABLES, variable)
    for place in range(clauses):
        _push(own, own.leader[own.home[place]], CLAUSES, own.active[place])


def _push(own: Components, part: int, column: int, member: int) -> None:
    if own.parts[part, column] != NONE:
        own.stack[own.parts[part, column]] = member
        own.parts[part, column] += 1
