"""From a graph to a circuit, in slices of work."""

from __future__ import annotations

import math
from collections.abc import Generator
from functools import reduce

import numpy as np

from plang.arrays import Floats, lengths
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.infer.circuit import ONE, ZERO, CircuitBuilder
from plang.infer.dpll import search
from plang.infer.dpll.branching import decomposition, ranks
from plang.infer.dpll.cdcl import (
    CONFLICTS,
    LEARNED_ROOM,
    LEVEL,
    NONE,
    SECONDS_PER_STEP,
    STEPS,
    can_learn,
    new_solver,
    undo,
    watch_all,
)
from plang.infer.dpll.cnf import Cnf
from plang.infer.dpll.components import components_of
from plang.infer.dpll.encoding import encode, size_of
from plang.infer.dpll.preprocessing import preprocessed
from plang.infer.dpll.search import CACHED, IN_FIRST, NODES, RESULT, STAGE, TERMS, UNSPLIT, Trace
from plang.infer.plan import Question
from plang.infer.searches import Outlook, Search
from plang.kernel import in_place_kernel

METHOD, JOB = "decision-DNNF", "compiling a decision-DNNF"
_FIRST_SLICE, _LONGEST_SLICE = 1 << 14, 1 << 24
_TERMS_PER_SLICE, _FIRST_CACHE, _PRODUCTS = 1 << 18, 1 << 10, 1 << 16
_SECONDS_PER_LITERAL, _BYTES_PER_LITERAL = 6e-7, 400
_DELAY_PER_DEFINING = 2e-5  # literal of an unobserved gate: those suit a decision diagram better
_FIRST_TREE, _TREE_GROWTH, _WIDEST_TO_IMPROVE, _FAR_NARROWER = 0.2, 6, 100, 2
_FIRST_ROOM, _ROOM_PER_CONFLICT = 1 << 15, 10
_SECONDS_TO_TABULATE = 2e-5  # per literal, for a junction tree
_SECONDS_PER_ENTRY = 5e-11  # of min-fill's tree, which a junction tree would improve on
_PLAIN_STEPS = 4  # that one of the search comes to in the plain tier
_DEEP, _LEAST_RISE, _FIRST_VERDICT, _WORTH_IF_STUCK = 40, 0.1, 0.1, 0.01
_watch_all = in_place_kernel(watch_all)


def compiling(
    graph: FactorGraph, question: Question, budget: Budget, worth: float = math.inf
) -> Search:
    """Its work cannot be foreseen, so the caller says how much it is `worth`."""
    size, gates = size_of(graph), graph.gates
    defining = np.delete(lengths(gates.body_start[gates.rule_start]), question.observed).sum()
    ahead = _SECONDS_PER_LITERAL * size + _DELAY_PER_DEFINING * defining
    yield Outlook(JOB, "before it began", worth, ahead)
    budget.check(JOB, memory=_BYTES_PER_LITERAL * size)
    budget.spend(_SECONDS_PER_LITERAL * size)
    circuit = CircuitBuilder(graph, question)
    if (cnf := preprocessed(encode(graph, question, circuit), circuit, budget)) is None:
        return circuit.finish(METHOD, [ZERO])
    count = yield from _searching(cnf, circuit, budget, worth)
    return circuit.finish(METHOD, [reduce(circuit.product, map(int, cnf.factors), count)])


def _searching(
    cnf: Cnf, circuit: CircuitBuilder, budget: Budget, worth: float
) -> Generator[Outlook, None, int]:
    """A search that lasts gets a better tree, with a share of the work that it has had."""
    tree = decomposition(cnf, budget)
    run, prospect = _Run(cnf, ranks(cnf, tree), circuit), _Prospect()
    size, next_tree = _FIRST_SLICE, _FIRST_TREE
    to_tabulate = _SECONDS_TO_TABULATE * len(cnf.clauses.target)
    clauses = len(cnf.clauses.start) - 1
    budget.log(f"{METHOD}: {cnf.variable_count:,} variables and {clauses:,} clauses are left")
    while (count := run.advance(size, budget)) == NONE:
        size = min(2 * size, _LONGEST_SLICE)
        if run.work > next_tree and tree and tree.width <= _WIDEST_TO_IMPROVE:
            new = decomposition(cnf, budget.within(run.work / 2), effort=1)
            if new and _FAR_NARROWER * new.cost < tree.cost:
                budget.log(f"{METHOD}: again, along a tree of width {new.width}")
                run.restart(ranks(cnf, tree := new))
            next_tree *= _TREE_GROWTH
        share = prospect.after(run.work, depth := run.depth)
        progress = f"with the first {depth} decisions still to revisit"
        rival = to_tabulate + _SECONDS_PER_ENTRY * tree.cost if tree else math.inf
        yield Outlook(JOB, progress, share * worth, promise=0.5**depth, rival=rival)
    budget.log(f"{METHOD}: {run.cached:,} components, and {circuit.edge_count:,} terms")
    return count


class _Run:
    """The arrays of a search, which grow between its slices."""

    def __init__(self, cnf: Cnf, rank: Floats, circuit: CircuitBuilder) -> None:
        self._solver, self._components = new_solver(cnf, _FIRST_ROOM), components_of(cnf)
        self._circuit = circuit
        _watch_all.for_steps(cnf.clauses.size)(self._solver)
        count = cnf.variable_count
        sums = circuit.layer(count, np.arange(2 * count) >> 1, cnf.weight, np.full(2 * count, ONE))
        self._trace = Trace(
            cnf.weight.astype(np.int32),
            np.arange(sums, sums + count, dtype=np.int32),
            np.zeros(count),
            np.zeros((count + 2, 8), dtype=np.int64),
            np.zeros((2 * count + 2, 5), dtype=np.int64),
            np.zeros((_FIRST_CACHE, 3), dtype=np.int64),
            np.zeros((_PRODUCTS, 3), dtype=np.int32),
            np.empty((3, _TERMS_PER_SLICE + 4 * count), dtype=np.int32),
            np.array([circuit.node_count, 0, 0, NONE]),
        )
        self._trace.waiting[0, :3] = 0, count, count + len(self._components.gate)
        self.restart(rank)

    def restart(self, rank: Floats) -> None:
        """From the root. The cache and the learned clauses hold under any order."""
        if self._solver.state[LEVEL]:
            undo(self._solver, self._solver.marks[1], 0)
        self._trace.rank[:] = rank
        self._trace.frames[0, : STAGE + 1] = 0, 1, 1, NONE, UNSPLIT

    @property
    def work(self) -> float:
        return SECONDS_PER_STEP * int(self._solver.state[STEPS])

    @property
    def cached(self) -> int:
        return int(self._trace.state[CACHED])

    @property
    def depth(self) -> int:
        """How many decisions lie above the first whose first branch is done."""
        is_second = self._trace.frames[1 : self._solver.state[LEVEL] + 1, STAGE] > IN_FIRST
        return int(is_second.argmax()) if is_second.any() else len(is_second)

    def advance(self, steps: int, budget: Budget) -> int:
        """The node of the count, or NONE."""
        solver, components = self._solver, self._components
        trace, circuit = self._trace, self._circuit
        state, before, first = trace.state, self.work, circuit.node_count
        advance = search.advance.for_steps(_PLAIN_STEPS * steps)
        advance(solver, components, trace, int(solver.state[STEPS]) + steps)
        budget.spend(self.work - before)
        target, left, right = trace.terms[:, : state[TERMS]]
        circuit.layer(int(state[NODES]) - first, target - first, left, right)
        state[TERMS] = 0
        held = trace.cache.nbytes + components.stack.nbytes
        budget.check(JOB, memory=circuit.memory + 3 * held)
        if not search.has_room(trace):
            self._trace = trace._replace(cache=np.zeros((2 * len(trace.cache), 3), np.int64))
            search.refill.for_steps(3 * len(trace.cache))(trace.cache, self._trace.cache)
        if not search.can_split(solver, components, trace):
            self._components = components._replace(stack=np.tile(components.stack, 2))
        # Learned clauses slow each branch down, so many are kept only where conflicts abound.
        is_hard = solver.state[CONFLICTS] > max(self.cached, len(solver.arena) / _ROOM_PER_CONFLICT)
        if not can_learn(solver) or (is_hard and len(solver.arena) < LEARNED_ROOM):
            self._solver = solver._replace(arena=np.tile(solver.arena, 2))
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
