"""From a graph to a circuit, in slices of work."""

from __future__ import annotations

import math
from collections.abc import Generator
from functools import reduce

import numpy as np

from plang.arrays import Ints, lengths
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.infer.circuit import ONE, ZERO, CircuitBuilder
from plang.infer.dpll import search
from plang.infer.dpll.branching import narrowest, ranks
from plang.infer.dpll.cdcl import LEVEL, NONE, STEPS, can_learn, new_solver, watch_all
from plang.infer.dpll.cnf import Cnf
from plang.infer.dpll.components import components_of
from plang.infer.dpll.encoding import encode, size_of
from plang.infer.dpll.preprocessing import SECONDS_PER_STEP, preprocessed
from plang.infer.dpll.search import CACHED, IN_FIRST, NODES, RESULT, STAGE, TERMS, UNSPLIT, Trace
from plang.infer.ordering import Elimination
from plang.infer.plan import Question
from plang.infer.searches import Outlook, Search
from plang.kernel import in_place_kernel

METHOD, JOB = "decision-DNNF", "compiling a decision-DNNF"
_FIRST_SLICE, _LONGEST_SLICE = 1 << 14, 1 << 24
_TERMS_PER_SLICE, _FIRST_CACHE, _PRODUCTS = 1 << 18, 1 << 10, 1 << 16
_SECONDS_PER_LITERAL, _BYTES_PER_LITERAL = 6e-7, 400
_SECONDS_PER_DEFINING = 2e-5  # literal of a gate, which preprocessing tries to eliminate
_DEEP, _LEAST_RISE, _FIRST_VERDICT, _WORTH_IF_STUCK = 40, 0.1, 0.1, 0.01
_watch_all = in_place_kernel(watch_all)


def compiling(
    graph: FactorGraph, question: Question, budget: Budget, worth: float = math.inf
) -> Search:
    """Its work cannot be foreseen, so the caller says how much it is `worth`."""
    size, gates = size_of(graph), graph.gates
    defining = np.delete(lengths(gates.body_start[gates.rule_start]), question.observed).sum()
    ahead = _SECONDS_PER_LITERAL * size + _SECONDS_PER_DEFINING * defining
    yield Outlook(JOB, "before it began", worth, ahead)
    budget.check(JOB, memory=_BYTES_PER_LITERAL * size)
    budget.spend(_SECONDS_PER_LITERAL * size)
    circuit = CircuitBuilder(graph, question)
    forms = preprocessed(encode(graph, question, circuit), circuit, budget)
    if not forms:
        return circuit.finish(METHOD, [ZERO])
    cnf, tree = narrowest(forms, budget)
    count = yield from _searching(cnf, tree, circuit, budget, worth)
    return circuit.finish(METHOD, [reduce(circuit.product, map(int, cnf.factors), count)])


def _searching(
    cnf: Cnf, tree: Elimination | None, circuit: CircuitBuilder, budget: Budget, worth: float
) -> Generator[Outlook, None, int]:
    count, solver, components = cnf.variable_count, new_solver(cnf), components_of(cnf)
    _watch_all.for_steps(cnf.clauses.size)(solver)
    rank = ranks(tree) if tree else np.zeros(count)
    budget.log(f"{METHOD}: {count:,} variables and {len(cnf.clauses.start) - 1:,} clauses are left")
    sums = circuit.layer(count, np.arange(2 * count) >> 1, cnf.weight, np.full(2 * count, ONE))
    trace = Trace(
        cnf.weight.astype(np.int32),
        np.arange(sums, sums + count, dtype=np.int32),
        rank,
        np.zeros((count + 2, 7), dtype=np.int64),
        np.zeros((2 * count + 2, 6), dtype=np.int64),
        np.zeros((_FIRST_CACHE, 3), dtype=np.int64),
        np.zeros((_PRODUCTS, 3), dtype=np.int32),
        np.empty((3, _TERMS_PER_SLICE + 4 * count), dtype=np.int32),
        np.array([circuit.node_count, 0, 0, NONE]),
    )
    trace.waiting[0, :4] = 0, count, 0, len(components.clauses)
    trace.frames[0, : STAGE + 1] = 0, 1, 1, NONE, UNSPLIT
    state, size, prospect = trace.state, _FIRST_SLICE, _Prospect()
    while state[RESULT] == NONE:
        before = int(solver.state[STEPS])
        search.advance.for_steps(size)(solver, components, trace, before + size)
        budget.spend(SECONDS_PER_STEP * (int(solver.state[STEPS]) - before))
        target, left, right = trace.terms[:, : state[TERMS]]
        circuit.layer(
            int(state[NODES]) - circuit.node_count, target - circuit.node_count, left, right
        )
        state[TERMS], size = 0, min(2 * size, _LONGEST_SLICE)
        budget.check(JOB, memory=circuit.memory + 3 * trace.cache.nbytes)
        if not search.has_room(trace):
            old, trace = (
                trace.cache,
                trace._replace(cache=np.zeros((2 * len(trace.cache), 3), np.int64)),
            )
            search.refill.for_steps(3 * len(old))(old, trace.cache)
        if not can_learn(solver):
            solver = solver._replace(arena=np.tile(solver.arena, 2))
        depth = _shallowest_done(trace.frames[1 : solver.state[LEVEL] + 1])
        share = prospect.after(SECONDS_PER_STEP * int(solver.state[STEPS]), depth)
        progress = f"with the first {depth} decisions still to revisit"
        yield Outlook(JOB, progress, share * worth, promise=0.5**depth)
    budget.log(f"{METHOD}: {state[CACHED]:,} components, and {circuit.edge_count:,} terms")
    return int(state[RESULT])


class _Prospect:
    """A search is stuck if it is deep, and has hardly risen since it had done half the work."""

    def __init__(self) -> None:
        self._work, self._depth, self._share = _FIRST_VERDICT / 2, 0, 1.0

    def after(self, work: float, depth: int) -> float:
        """The share of its worth that is left."""
        if work > 2 * self._work:
            is_stuck = depth > _DEEP and abs(depth - self._depth) < _LEAST_RISE * depth
            self._work, self._depth, self._share = work, depth, _WORTH_IF_STUCK if is_stuck else 1
        return self._share


def _shallowest_done(frames: Ints) -> int:
    """How many decisions lie above the first whose first branch is done."""
    is_second = frames[:, STAGE] > IN_FIRST
    return int(is_second.argmax()) if is_second.any() else len(frames)
