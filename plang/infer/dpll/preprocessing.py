"""Fewer variables for the same weighted count, as in pmc (Lagniez and Marquis 2014)."""

from __future__ import annotations

import numpy as np

from plang.arrays import Bools, Ints, Unsigned, lengths
from plang.budget import Budget
from plang.graph.dependencies import strong_components
from plang.graph.factor_graph import FactorGraph
from plang.infer.circuit import CircuitBuilder
from plang.infer.dpll import cdcl
from plang.infer.dpll.cdcl import (
    NONE,
    SATISFIABLE,
    SECONDS_PER_STEP,
    STEPS,
    TRAIL,
    UNSATISFIABLE,
    Solver,
)
from plang.infer.dpll.cnf import FALSE, TRUE, Cnf, implications
from plang.infer.dpll.encoding import encode, literals_of_states
from plang.infer.dpll.gates import with_inputs_first, without_unread
from plang.infer.plan import Question
from plang.kernel import inlined_kernel

_BACKBONE_STEPS = 40_000_000


def preprocessed(cnf: Cnf, circuit: CircuitBuilder, budget: Budget) -> Cnf | None:
    """Without clauses of fewer than two literals. None if it has no model."""
    if (new := _backbone(cnf, 0, budget)) is None:
        return None
    # Gates come first, since all that follows would disguise them.
    cnf = with_inputs_first(without_unread(cnf.substituted(new, circuit)))
    smaller = _with_fewer_literals(cnf, circuit, budget)
    return smaller and without_unread(smaller)


def possible_states(graph: FactorGraph, question: Question, budget: Budget) -> Bools:
    """Per state: false where no world is found to have it. Each variable keeps at least one."""
    cnf = encode(graph, question, CircuitBuilder(graph, question))
    if (new := _backbone(cnf, _BACKBONE_STEPS, budget)) is None:
        return np.ones(len(graph.state_owner), dtype=np.bool_)
    return new[literals_of_states(graph)] != FALSE


def _with_fewer_literals(cnf: Cnf, circuit: CircuitBuilder, budget: Budget) -> Cnf | None:
    """Without those that always hold, and with one for each set of equivalent ones."""
    steps = _BACKBONE_STEPS
    while True:
        if (new := _backbone(cnf, steps, budget)) is None:
            return None
        cnf, steps = cnf.substituted(new, circuit), 0
        component = strong_components(implications(cnf))
        if (component[::2] == component[1::2]).any():
            return None
        _, first, component = np.unique(component, return_index=True, return_inverse=True)
        if len(first) == len(component):
            return cnf
        cnf = cnf.substituted(first[component], circuit)


def _backbone(cnf: Cnf, most_steps: int, budget: Budget) -> Ints | None:
    """The map of literals that settles those that are found to hold in every model."""
    (start, literals), solver = cnf.clauses, cdcl.new_solver(cnf)
    if (lengths(start) == 0).any():
        return None
    units = literals[start[:-1][lengths(start) == 1]]
    variables = np.zeros(cnf.variable_count, dtype=np.uint32)
    wanted = np.zeros(len(variables), dtype=np.int64)
    run = _settle.for_steps(5 * len(literals) + min(most_steps, len(variables) * len(literals)))
    is_possible = run(solver, units, variables, wanted, most_steps)
    budget.spend(SECONDS_PER_STEP * solver.state[STEPS])
    truth = solver.truth[:-2]
    new = np.select([truth > 0, truth < 0], [TRUE, FALSE], np.arange(len(truth)))
    return new if is_possible else None


@inlined_kernel
def _settle(solver: Solver, units: Ints, variables: Unsigned, held: Ints, most: int) -> bool:
    """Try to refute each literal that all the models so far have, and assign it if that fails."""
    cdcl.watch_all(solver)
    for unit in units:
        if solver.truth[unit] < 0:
            return False
        if not solver.truth[unit]:
            cdcl.assign(solver, unit, 0)
    if cdcl.propagate(solver, 0) != NONE:
        return False
    if not most:
        return True
    count = 0
    for variable in range(len(variables)):
        variables[count] = variable
        count += not solver.truth[2 * variable]
    variables = variables[:count]
    outcome = cdcl.solve(solver, variables, NONE, most)
    if outcome != SATISFIABLE:
        return outcome != UNSATISFIABLE
    for variable in variables:
        held[variable] = solver.phase[variable]
    for variable in variables:
        if solver.state[STEPS] > most or not cdcl.can_learn(solver):
            break
        if held[variable] == NONE or solver.truth[2 * variable]:
            continue
        length = solver.state[TRAIL]
        cdcl.decide(solver, held[variable] ^ 1)
        outcome = cdcl.solve(solver, variables, cdcl.propagate(solver, 0), most)
        for other in variables[: len(variables) * (outcome == SATISFIABLE)]:
            truth = solver.truth[2 * other]
            if held[other] != (2 * other + (truth < 0) if truth else solver.phase[other]):
                held[other] = NONE
        cdcl.undo(solver, length, 0)
        solver.state[STEPS] += 2 * len(variables)
        if outcome == UNSATISFIABLE:
            cdcl.assign(solver, held[variable], 0)
            cdcl.propagate(solver, 0)
    return True
