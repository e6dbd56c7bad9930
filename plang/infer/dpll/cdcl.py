"""A SAT solver with clause learning, that works on top of a search's own decisions.

It never jumps back past the level at which it was called, and decides only the variables that it is
given. Those of its latest conflicts come first, as in VMTF (Ryan 2004).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Indices, Ints, Signs, Unsigned, lengths, owners, starts
from plang.graph.dependencies import take_links
from plang.infer.dpll.cnf import Cnf, implications

UNSATISFIABLE, SATISFIABLE, UNKNOWN = range(3)
NONE = -1
SECONDS_PER_STEP = 2.5e-9
TRAIL, LEVEL, STEPS, _HEAD, _END, _LEARNED, _SCRATCH, _RECENT, _STAMP, CONFLICTS = range(10)

# A clause in the arena. Its first two literals are watched, each in a list of its own.
_SIZE, _GLUE, _NEXT, _LITERALS = 0, 1, 2, 4
_PAIR = _LITERALS + 2
LEARNED_ROOM, _LASTING_GLUE = 1 << 18, 3
_CONFLICTS_PER_RESTART, _CONFLICTS_PER_DECAY = 100, 128


class Solver(NamedTuple):
    """The arena starts with the head of each literal's watches, and two clauses of scratch."""

    truth: Signs  # per literal
    level: Indices  # per variable
    reason: Indices  # a clause; or a negative number for a clause of two, `~` of its other literal
    phase: Indices  # the literal to try first
    activity: Floats
    scope: Ints  # the stamp of the latest scope that it is in
    seen: Bools
    trail: Indices
    marks: Indices  # per level: where its part of the trail begins
    implied_start: Ints  # per literal, and one past the last
    implied: Indices
    arena: Indices
    learning: Indices  # the clause in hand
    recent: Indices  # a ring of the variables of conflicts
    state: Ints


def new_solver(cnf: Cnf, room: int = LEARNED_ROOM) -> Solver:
    """It lacks the clauses of fewer than two literals. Its last variable is always false."""
    count, implied = cnf.variable_count + 1, implications(cnf)
    start, literals = take_links(cnf.clauses, (lengths(cnf.clauses.start) > 2).nonzero()[0])
    place = 2 * count + 2 * _PAIR + starts(lengths(start) + _LITERALS)
    arena = np.zeros(place[-1] + room + len(literals) + 8 * count, dtype=np.int32)
    arena[place[:-1]] = lengths(start)
    arena[(place + _LITERALS - start)[owners(start)] + np.arange(len(literals))] = literals
    arena[[2 * count, 2 * count + _PAIR]] = 2
    state, truth = np.zeros(10, dtype=np.int64), np.zeros(2 * count, dtype=np.int8)
    state[[_END, _LEARNED, _SCRATCH]], truth[-2:] = (place[-1], place[-1], 2 * count), (-1, 1)
    level, reason, trail, marks, learning = np.zeros((5, count + 2), dtype=np.int32)
    return Solver(
        truth,
        level,
        reason,
        np.arange(1, 2 * count, 2, dtype=np.int32),
        np.zeros(count),
        np.zeros(count, dtype=np.int64),
        np.zeros(count, dtype=np.bool_),
        trail,
        marks,
        np.append(implied.start, implied.start[[-1, -1]]),
        implied.target.astype(np.int32),
        arena,
        learning,
        np.zeros(2 * count, dtype=np.int32),
        state,
    )


def watch_all(solver: Solver) -> None:
    arena, clause = solver.arena, solver.state[_SCRATCH] + 2 * _PAIR
    for literal in range(len(solver.truth)):
        arena[literal] = NONE
    while clause < solver.state[_END]:
        _watch(arena, clause, 0)
        _watch(arena, clause, 1)
        clause += _LITERALS + arena[clause + _SIZE]


def _watch(arena: Indices, clause: int, side: int) -> None:
    literal = arena[clause + _LITERALS + side]
    arena[clause + _NEXT + side], arena[literal] = arena[literal], 2 * clause + side


def assign(solver: Solver, literal: int, reason: int) -> None:
    solver.truth[literal], solver.truth[literal ^ 1] = 1, -1
    solver.level[literal >> 1], solver.reason[literal >> 1] = solver.state[LEVEL], reason
    solver.trail[solver.state[TRAIL]] = literal
    solver.state[TRAIL] += 1


def decide(solver: Solver, literal: int) -> None:
    solver.state[LEVEL] += 1
    solver.marks[solver.state[LEVEL]] = solver.state[TRAIL]
    assign(solver, literal, 0)


def undo(solver: Solver, length: int, level: int) -> None:
    """Back to this length of the trail."""
    for place in range(length, solver.state[TRAIL]):
        solver.truth[solver.trail[place]] = solver.truth[solver.trail[place] ^ 1] = 0
    solver.state[TRAIL] = solver.state[_HEAD] = length
    solver.state[LEVEL] = level


def propagate(solver: Solver, stamp: int) -> int:
    """A clause that fails, or NONE. Only variables in a scope as late as `stamp` get values."""
    truth, arena, state, scope = solver.truth, solver.arena, solver.state, solver.scope
    conflict, steps = NONE, 0
    while state[_HEAD] < state[TRAIL] and conflict == NONE:
        literal = int(solver.trail[state[_HEAD]])
        state[_HEAD] += 1
        first, end = solver.implied_start[literal], solver.implied_start[literal + 1]
        steps += 4 + (end - first) // 2
        for other in solver.implied[first:end]:
            if truth[other] == 0 and scope[other >> 1] >= stamp:
                assign(solver, other, ~(literal ^ 1))
            elif truth[other] < 0:
                conflict = state[_SCRATCH]
                arena[conflict + _LITERALS], arena[conflict + _LITERALS + 1] = literal ^ 1, other
        link = literal ^ 1
        while arena[link] != NONE and conflict == NONE:
            clause, side = arena[link] >> 1, arena[link] & 1
            other, steps = arena[clause + _LITERALS + 1 - side], steps + 2
            place, end = clause + _PAIR, clause + _LITERALS + arena[clause + _SIZE]
            if truth[other] <= 0:
                while place < end and truth[arena[place]] < 0:
                    place += 1
                if place < end:
                    arena[link] = arena[clause + _NEXT + side]
                    arena[clause + _LITERALS + side], arena[place] = arena[place], literal ^ 1
                    _watch(arena, clause, side)
                    continue
                if truth[other] < 0:
                    conflict = clause
                elif scope[other >> 1] >= stamp:
                    assign(solver, other, clause)
            link = clause + _NEXT + side
    state[STEPS] += steps
    return conflict


def open_scope(solver: Solver, variables: Unsigned) -> int:
    """Give them a new stamp. They stay in each earlier scope too."""
    solver.state[_STAMP] += 1
    for variable in variables:
        solver.scope[variable] = solver.state[_STAMP]
    return int(solver.state[_STAMP])


def solve(solver: Solver, variables: Unsigned, conflict: int, most_steps: int) -> int:
    """Whether these variables have values that fit, given the `conflict` that `propagate` has just
    found, if any. Those become their phases, and the trail is left as it was."""
    state, truth, recent = solver.state, solver.truth, solver.recent
    length, base, outcome = state[TRAIL], state[LEVEL], UNKNOWN
    stamp = open_scope(solver, variables)
    first_recent = focus = state[_RECENT]
    place = conflicts = 0
    while conflict != NONE or state[STEPS] < most_steps or not conflicts:
        if conflict != NONE:
            is_final = state[LEVEL] == base
            if state[LEVEL]:
                _learn(solver, conflict, base)
            conflicts += 1
            focus, place = state[_RECENT], 0
            if is_final or not can_learn(solver):
                outcome = UNSATISFIABLE if is_final else UNKNOWN
                break
        elif (
            conflicts % _CONFLICTS_PER_RESTART == _CONFLICTS_PER_RESTART - 1 and state[LEVEL] > base
        ):
            undo(solver, solver.marks[base + 1], base)
            conflicts += 1
        else:
            variable = np.int32(NONE)
            while variable == NONE and focus > max(first_recent, state[_RECENT] - len(recent)):
                focus -= 1
                own = recent[focus % len(recent)]
                variable = own if not truth[2 * own] and solver.scope[own] == stamp else variable
            while variable == NONE and place < len(variables):
                variable = variable if truth[2 * variables[place]] else variables[place]
                place += 1
            if variable == NONE:
                outcome = SATISFIABLE
                break
            decide(solver, solver.phase[variable])
        conflict = propagate(solver, stamp)
    _keep_phases(solver, length)
    undo(solver, length, base)
    return outcome


def can_learn(solver: Solver) -> bool:
    """If not, it needs a larger arena."""
    return bool(solver.state[_END] + _LITERALS + len(solver.learning) <= len(solver.arena))


def _keep_phases(solver: Solver, first: int) -> None:
    for literal in solver.trail[first : solver.state[TRAIL]]:
        solver.phase[literal >> 1] = literal


def _learn(solver: Solver, conflict: int, base: int) -> None:
    """Add the clause of the first unique implication point. Above `base`, jump back and use it."""
    learning, level, state, arena = solver.learning, solver.level, solver.state, solver.arena
    size = _minimised(solver, _resolved(solver, conflict))
    if size == 1:
        learning[1], size = len(solver.truth) - 2, 2
    levels = np.uint64(0)
    for place in range(1, size):
        levels |= np.uint64(1) << np.uint64(level[learning[place] >> 1] & 63)
        if level[learning[place] >> 1] > level[learning[1] >> 1]:
            learning[1], learning[place] = learning[place], learning[1]
    clause = state[_END]
    state[_END] += _LITERALS + size
    arena[clause + _SIZE], arena[clause + _GLUE] = size, 1
    while levels:
        arena[clause + _GLUE] += 1
        levels &= levels - np.uint64(1)
    for place in range(size):
        arena[clause + _LITERALS + place] = learning[place]
    _watch(arena, clause, 0)
    _watch(arena, clause, 1)
    if state[LEVEL] > base:
        back = max(base, level[learning[1] >> 1])
        _keep_phases(solver, solver.marks[back + 1])
        undo(solver, solver.marks[back + 1], back)
        assign(solver, learning[0], clause)
    if not can_learn(solver):
        _forget(solver)
    state[CONFLICTS] += 1
    for variable in range(0 if state[CONFLICTS] % _CONFLICTS_PER_DECAY else len(solver.activity)):
        solver.activity[variable] /= 2


def _reason(solver: Solver, variable: int) -> tuple[int, int]:
    """Where the literals of the clause that implied it are, perhaps with its own."""
    arena, clause = solver.arena, solver.reason[variable]
    if clause < 0:
        place = solver.state[_SCRATCH] + _PAIR
        arena[place] = ~clause
        return place, place + 1
    return clause + _LITERALS, clause + _LITERALS + arena[clause + _SIZE]


def _resolved(solver: Solver, conflict: int) -> int:
    """Put the clause in `learning`, with the variables of its lower levels seen; give its size."""
    arena, seen, state = solver.arena, solver.seen, solver.state
    first, end = conflict + _LITERALS, conflict + _LITERALS + arena[conflict + _SIZE]
    size, waiting, place, resolved = 1, 0, state[TRAIL], NONE
    while True:
        for literal in arena[first:end]:
            variable = literal >> 1
            if variable != resolved and not seen[variable] and solver.level[variable]:
                seen[variable] = True
                solver.activity[variable] += 1
                solver.recent[state[_RECENT] % len(solver.recent)] = variable
                state[_RECENT] += 1
                if solver.level[variable] == state[LEVEL]:
                    waiting += 1
                else:
                    solver.learning[size], size = literal, size + 1
        state[STEPS] += 8 + 2 * (end - first)
        place -= 1
        while not seen[solver.trail[place] >> 1]:
            place -= 1
        resolved, waiting = solver.trail[place] >> 1, waiting - 1
        seen[resolved] = False
        if not waiting:
            solver.learning[0] = solver.trail[place] ^ 1
            return size
        first, end = _reason(solver, resolved)


def _minimised(solver: Solver, size: int) -> int:
    """Drop the literals that the others imply in one step, and give the new size."""
    learning, kept = solver.learning, 1
    for place in range(1, size):
        variable = learning[place] >> 1
        is_needed = solver.reason[variable] == 0
        first, end = (0, 0) if is_needed else _reason(solver, variable)
        for literal in solver.arena[first:end]:
            is_needed |= not solver.seen[literal >> 1] and solver.level[literal >> 1] > 0
        if is_needed:
            learning[kept], learning[place] = learning[place], learning[kept]
            kept += 1
    for place in range(1, size):
        solver.seen[learning[place] >> 1] = False
    return kept


def _forget(solver: Solver) -> None:
    """Keep the learned clauses that are reasons, and as far as half the room goes, the good."""
    arena, state = solver.arena, solver.state
    clause = end = state[_LEARNED]
    half = (clause + len(arena)) // 2
    while clause < state[_END]:
        length, user = _LITERALS + arena[clause + _SIZE], NONE
        for literal in arena[clause + _LITERALS : clause + _PAIR]:
            if solver.truth[literal] > 0 and solver.reason[literal >> 1] == clause:
                user = literal >> 1
        is_good = arena[clause + _GLUE] <= _LASTING_GLUE * (2 if clause > half else 1)
        if user != NONE or (is_good and end < half):
            for place in range(length):
                arena[end + place] = arena[clause + place]
            if user != NONE:
                solver.reason[user] = end
            end += length
        clause += length
    state[_END] = end
    state[STEPS] += len(arena)
    watch_all(solver)
