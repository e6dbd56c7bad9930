"""What a branch leaves of a component: smaller ones, each known by a hash of 128 bits.

A component is its open variables and its long clauses that do not hold yet, without the gates that
nothing reads. Each is two ranges of a stack.

A gate's clauses of two tie nothing here: while it is open, so is a long one with the same input.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Ints, Signs, Unsigned, lengths, owners, starts
from plang.graph.dependencies import take_links
from plang.infer.dpll.cdcl import NONE
from plang.infer.dpll.cnf import Cnf, implications
from plang.infer.dpll.gates import gates_of

VARIABLES, CLAUSES, END, HASH, CHECK = range(5)  # the columns of a component
_FIRST_STACK = 8


class Components(NamedTuple):
    stack: Unsigned
    clause_start: Unsigned  # per long clause, and one past the last
    literals: Unsigned
    gate: Unsigned  # per long clause, or a further variable. Each follows those that read its gate
    is_gate: Bools  # per variable
    is_tied_gate: Bools  # by a clause of two
    has_tied_gates: bool
    neighbour_start: Unsigned  # per variable, and one past the last
    neighbours: Unsigned  # those with which it shares a clause of two; the lower, if it is no gate
    variable_keys: Ints  # [variable, HASH or CHECK]
    clause_keys: Ints
    uses: Unsigned  # per variable: its active clauses, plus 1 unless it is a gate; 0 if unread
    leader: Unsigned  # per variable: a union-find forest
    part_of: (
        Unsigned  # per variable; until the parts are listed, room for a clause's open variables
    )
    parts: Ints  # rows like those of components, with sizes in place of ends
    opened: Unsigned  # the variables of the parts
    active: Unsigned  # their clauses
    home: Unsigned  # per active clause: a variable of its part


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
    members = np.append(np.arange(count), np.arange(len(long))).astype(np.uint32)
    uses, leader, part_of, opened, active, home = np.zeros((6, len(members) + 1), dtype=np.uint32)
    uses[count], is_tied_gate = 1, is_gate & (np.bincount(one, minlength=count) > 0)
    return Components(
        np.tile(members, _FIRST_STACK),
        start.astype(np.uint32),
        literals.astype(np.uint32),
        gate[long].astype(np.uint32),
        is_gate,
        is_tied_gate,
        bool(is_tied_gate.any()),
        starts(np.bincount(one, minlength=count)).astype(np.uint32),
        other.astype(np.uint32),
        rng.integers(-(1 << 63), 1 << 63, (count, 2)),
        rng.integers(-(1 << 63), 1 << 63, (len(long), 2)),
        uses,
        leader,
        part_of,
        np.zeros((count + 1, 5), dtype=np.int64),
        opened,
        active,
        home,
    )


def find_parts(own: Components, truth: Signs, whole: Ints) -> tuple[int, int, int, int]:
    """Fill `parts`, each with one of its variables at `VARIABLES`.

    Gives the counts of the parts, of their variables and of their clauses, and the steps.
    """
    leader, uses, opened, count = own.leader, own.uses, own.opened, 0
    for variable in own.stack[whole[VARIABLES] : whole[CLAUSES]]:
        is_open = truth[2 * variable] == 0
        leader[variable], uses[variable] = variable, not (is_open & own.is_gate[variable])
        opened[count] = variable
        count += is_open
    for variable in opened[: count * own.has_tied_gates]:
        if own.is_tied_gate[variable]:
            uses[variable] = _has_open_neighbour(own, truth, variable)
    clauses, joins, steps = _join_by_clauses(own, truth, own.stack[whole[CLAUSES] : whole[END]])
    variables = 0
    for variable in opened[:count]:
        opened[variables] = variable
        variables += uses[variable] != 0
    steps += _join_by_pairs(own, truth, opened[:variables], variables - joins)
    count = _list_parts(own, variables, clauses)
    return count, variables, clauses, steps + whole[CLAUSES] - whole[VARIABLES] + 3 * variables


def _list_parts(own: Components, variables: int, clauses: int) -> int:
    """A set's root is its highest variable, so one pass downwards gives each its part."""
    leader, part_of, parts, count = own.leader, own.part_of, own.parts, 0
    for place in range(variables - 1, -1, -1):
        variable = own.opened[place]
        if leader[variable] == variable:
            parts[count, VARIABLES], part_of[variable] = variable, count
            for column in range(CLAUSES, 5):
                parts[count, column] = 0
            count += 1
        part = part_of[variable] = part_of[leader[variable]]
        _add(parts, part, CLAUSES, own.variable_keys, variable)
    for place in range(clauses):
        _add(parts, part_of[own.home[place]], END, own.clause_keys, own.active[place])
    return count


def _add(parts: Ints, part: int, column: int, keys: Ints, member: int) -> None:
    parts[part, column] += 1
    parts[part, HASH] ^= keys[member, 0]
    parts[part, CHECK] ^= keys[member, 1]


def _has_open_neighbour(own: Components, truth: Signs, variable: int) -> bool:
    place, end = own.neighbour_start[variable], own.neighbour_start[variable + 1]
    while place < end and truth[2 * own.neighbours[place]]:
        place += 1
    return bool(place < end)


def _root(leader: Unsigned, variable: int) -> int:
    """The first two steps take no branch, and are mostly enough."""
    root = leader[leader[variable]]
    while leader[root] != root:
        leader[root] = leader[leader[root]]
        root = leader[root]
    leader[variable] = root
    return root


def _unite(leader: Unsigned, root: int, other: int) -> int:
    leader[min(root, other)] = max(root, other)
    return max(root, other)


def _join_by_clauses(own: Components, truth: Signs, clauses: Unsigned) -> tuple[int, int, int]:
    """List those that still tie variables. Gives their count, the unions and the steps."""
    leader, uses, literals, free = own.leader, own.uses, own.literals, own.part_of
    count = joins = steps = 0
    for clause in clauses:
        if not uses[own.gate[clause]]:
            continue
        best, size = np.int8(-1), np.uint64(0)
        for place in range(own.clause_start[clause], own.clause_start[clause + 1]):
            literal = literals[place]
            best, free[size] = max(best, truth[literal]), literal >> 1
            size += np.uint64(truth[literal] == 0)
            steps += 1
        if best:
            continue
        root = _root(leader, free[size - np.uint64(1)])
        for place in range(size):
            other = _root(leader, free[place])
            uses[free[place]] += 1
            joins += other != root
            root = _unite(leader, root, other)
        own.active[count], own.home[count] = clause, root
        count += 1
    return count, joins, steps + 3 * len(clauses)


def _join_by_pairs(own: Components, truth: Signs, variables: Unsigned, sets: int) -> int:
    """Gives the steps."""
    leader, steps = own.leader, 0
    for variable in variables:
        first, end = own.neighbour_start[variable], own.neighbour_start[variable + 1]
        if sets == 1:
            break
        if first == end:
            continue
        root = _root(leader, variable)
        for place in range(first, end):
            neighbour = own.neighbours[place]
            if (truth[2 * neighbour] == 0) & (leader[neighbour] != root):
                other = _root(leader, neighbour)
                sets -= other != root
                root = _unite(leader, root, other)
        steps += 1 + (end - first) // 2
    return steps


def arrange(own: Components, variables: int, clauses: int) -> None:
    """Put the members of each part at the places that it now has, unless those are NONE."""
    for variable in own.opened[:variables]:
        _push(own, own.part_of[variable], VARIABLES, variable)
    for place in range(clauses):
        _push(own, own.part_of[own.home[place]], CLAUSES, own.active[place])


def _push(own: Components, part: int, column: int, member: int) -> None:
    if own.parts[part, column] != NONE:
        own.stack[own.parts[part, column]] = member
        own.parts[part, column] += 1
