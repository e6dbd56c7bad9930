"""The exhaustive search, with its recursion held in frames.

The solver's phases are always a model of the components that wait. The first branch follows them,
and the second is tested before it is entered. So no component is ever unsatisfiable, which is what
makes it sound to keep learned clauses and cached components together (Lagniez and Marquis 2017).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Indices, Ints
from plang.infer.circuit import ONE, ZERO
from plang.infer.dpll.cdcl import (
    LEVEL,
    NONE,
    STEPS,
    TRAIL,
    UNKNOWN,
    UNSATISFIABLE,
    Solver,
    can_learn,
    decide,
    open_scope,
    propagate,
    solve,
    undo,
)
from plang.infer.dpll.components import (
    CHECK,
    CLAUSES,
    END,
    HASH,
    VARIABLES,
    Components,
    arrange,
    find_parts,
)
from plang.kernel import inlined_kernel

# A frame: its component, the next and the end of those that its branch leaves, its decision, how
# far it is, the nodes of its first branch and of the present one so far, and its variables' stamp.
OWN, NEXT, LAST, DECISION, STAGE, FIRST, PRODUCT, SCOPE = range(8)
NEW, IN_FIRST, UNSPLIT, UNTESTED, IN_SECOND = range(5)
NODES, TERMS, CACHED, RESULT = range(4)  # the places of `Trace.state`


class Trace(NamedTuple):
    weight: Indices  # per literal: a node of the circuit
    total: Indices  # per variable: the sum of its weights
    rank: Floats  # per variable: its score for branching, before its uses and its conflicts
    frames: Ints  # one for each level
    waiting: Ints  # a stack of components
    cache: Ints  # rows of a hash, its check, and a node; open addressing
    products: Indices  # rows of two nodes and their product; the latest of each hash
    terms: Indices  # of the circuit: a row of targets, and two of factors
    state: Ints


@inlined_kernel
def advance(solver: Solver, components: Components, trace: Trace, most_steps: int) -> None:
    """Go on until the steps, the terms or the cache are used up, or there is a result."""
    frames, state = trace.frames, trace.state
    while solver.state[STEPS] < most_steps and state[RESULT] == NONE:
        if not (has_room(trace) and can_learn(solver) and can_split(solver, components, trace)):
            return
        frame, conflict = frames[solver.state[LEVEL]], NONE
        if frame[STAGE] == UNSPLIT or frame[STAGE] == NEW:
            conflict = propagate(solver, frame[SCOPE])
            if conflict == NONE:
                _split(solver, components, trace, frame)
            frame[STAGE] += 1
        if frame[STAGE] == UNTESTED:
            variables = components.opened[: _open_waiting(components, trace, frame)]
            outcome = solve(solver, variables, conflict, most_steps)
            if outcome == UNSATISFIABLE:
                frame[PRODUCT], frame[LAST] = ZERO, frame[NEXT]
            frame[STAGE] += outcome != UNKNOWN
        elif frame[NEXT] < frame[LAST]:
            _enter(solver, components, trace, frame)
        elif solver.state[LEVEL] == 0:
            state[RESULT] = frame[PRODUCT]
        else:
            _leave_branch(solver, trace, frame)


def has_room(trace: Trace) -> bool:
    is_full = 3 * trace.state[CACHED] > 2 * len(trace.cache)
    return not is_full and trace.state[TERMS] + len(trace.weight) + 8 < trace.terms.shape[1]


def can_split(solver: Solver, components: Components, trace: Trace) -> bool:
    """If not, it needs a larger stack."""
    top = trace.waiting[trace.frames[solver.state[LEVEL], LAST] - 1, END]
    return bool(top + trace.waiting[0, END] <= len(components.stack))


def _open_waiting(components: Components, trace: Trace, frame: Ints) -> int:
    """List the variables of the frame's components in `opened`, and give their count."""
    count = 0
    for own in trace.waiting[frame[NEXT] : frame[LAST]]:
        for variable in components.stack[own[VARIABLES] : own[CLAUSES]]:
            components.opened[count], count = variable, count + 1
    return count


def _enter(solver: Solver, components: Components, trace: Trace, parent: Ints) -> None:
    """Decide the best variable of the next component: VSADS (Sang, Beame and Kautz 2005)."""
    own, best, chosen = trace.waiting[parent[NEXT]], -1.0, 0
    variables = components.stack[own[VARIABLES] : own[CLAUSES]]
    for variable in variables:
        score = trace.rank[variable] + components.uses[variable] + solver.activity[variable]
        if score > best:
            best, chosen = score, variable
    decide(solver, solver.phase[chosen])
    frame = trace.frames[solver.state[LEVEL]]
    frame[SCOPE] = open_scope(solver, variables)
    frame[OWN], frame[DECISION], frame[STAGE] = parent[NEXT], solver.phase[chosen], NEW
    frame[NEXT] = frame[LAST] = parent[LAST]


def _leave_branch(solver: Solver, trace: Trace, frame: Ints) -> None:
    level = solver.state[LEVEL]
    parent = trace.frames[level - 1]
    undo(solver, solver.marks[level], level - 1)
    if frame[STAGE] == IN_FIRST:
        frame[FIRST], frame[STAGE] = frame[PRODUCT], UNSPLIT
        frame[NEXT] = frame[LAST] = parent[LAST]
        decide(solver, frame[DECISION] ^ 1)
        return
    node = frame[FIRST]
    if frame[PRODUCT] != ZERO:
        node = _new_node(trace, frame[FIRST], ONE)
        _add_term(trace, node, frame[PRODUCT], ONE)
    own = trace.waiting[frame[OWN]]
    row = trace.cache[slot_of(trace.cache, own[HASH], own[CHECK])]
    row[0], row[1], row[2] = own[HASH], own[CHECK], node
    trace.state[CACHED] += 1
    parent[PRODUCT] = _product(trace, parent[PRODUCT], node)
    parent[NEXT] += 1


def _split(solver: Solver, components: Components, trace: Trace, frame: Ints) -> None:
    """Multiply all that the branch settles, and let the new components wait."""
    whole, parts = trace.waiting[frame[OWN]], components.parts
    product, first = ONE, solver.marks[solver.state[LEVEL]]
    for literal in solver.trail[first : solver.state[TRAIL]]:
        product = _product(trace, product, trace.weight[literal])
    count, variables, clauses, steps = find_parts(components, solver.truth, whole)
    solver.state[STEPS] += steps + 20
    for part in parts[:count]:
        if part[CLAUSES] == 1:
            node = trace.total[part[VARIABLES]]
        else:
            node = trace.cache[slot_of(trace.cache, part[HASH], part[CHECK]), 2]
        if node != ZERO:
            product, part[VARIABLES], part[CLAUSES] = _product(trace, product, node), NONE, NONE
            continue
        new, place = trace.waiting[frame[LAST]], trace.waiting[frame[LAST] - 1, END]
        new[VARIABLES], new[CLAUSES] = place, place + part[CLAUSES]
        new[END], new[HASH], new[CHECK] = new[CLAUSES] + part[END], part[HASH], part[CHECK]
        part[VARIABLES], part[CLAUSES] = new[VARIABLES], new[CLAUSES]
        frame[LAST] += 1
    if frame[NEXT] < frame[LAST]:
        arrange(components, variables, clauses)
    frame[PRODUCT] = product


def slot_of(cache: Ints, key: int, check: int) -> int:
    """Where a component is, or else where it belongs."""
    slot = key & (len(cache) - 1)
    while cache[slot, 2] != ZERO and (cache[slot, 0] != key or cache[slot, 1] != check):
        slot = (slot + 1) & (len(cache) - 1)
    return slot


def _product(trace: Trace, left: int, right: int) -> int:
    if left == ONE or right == ONE:
        return left + right - ONE
    row = trace.products[(np.int64(left) * 40_503 + right) & (len(trace.products) - 1)]
    if row[0] != left or row[1] != right:
        row[0], row[1], row[2] = left, right, _new_node(trace, left, right)
    return int(row[2])


def _new_node(trace: Trace, left: int, right: int) -> int:
    trace.state[NODES] += 1
    _add_term(trace, trace.state[NODES] - 1, left, right)
    return int(trace.state[NODES] - 1)


def _add_term(trace: Trace, node: int, left: int, right: int) -> None:
    place = trace.state[TERMS]
    trace.terms[0, place], trace.terms[1, place], trace.terms[2, place] = node, left, right
    trace.state[TERMS] += 1


@inlined_kernel
def refill(old: Ints, new: Ints) -> None:
    for row in old:
        if row[2] != ZERO:
            slot = slot_of(new, row[0], row[1])
            new[slot, 0], new[slot, 1], new[slot, 2] = row[0], row[1], row[2]
