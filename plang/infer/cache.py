"""Compile once: plans that are kept for the next piece of evidence."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

import numpy as np

from plang.arrays import Bools
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem
from plang.infer.plan import Numbers, Plan, Question
from plang.infer.planner import plan_exact
from plang.infer.solver import CONDITIONING, Reader, Solution, Strategy, solve

Value = TypeVar("Value")

_MOST_KEPT = 12  # plans of each kind
_SMALL_NETWORK = 0.02  # seconds: a plan this quick gains nothing from using the evidence
_FIRST_ALLOWANCE = 10.0  # seconds, for a plan that is kept from the start
_FEW_ENTRIES = 4096  # a whole network may then be quicker to answer than to make smaller


class _Kept:
    """Marginals of fixed literals, for any values and any evidence on the observable variables."""

    def __init__(self, problem: Problem, observable: Bools, budget: Budget) -> None:
        graph, asked = problem.graph, problem.asked_variables
        self.plan = plan_exact(graph, Question(asked, observable.nonzero()[0]), budget)
        self._read = Reader(graph, asked, problem.asked)
        self._observable = observable[graph.state_owner].nonzero()[0]
        self._unobservable = (~observable[graph.state_owner]).nonzero()[0]

    def serves(self, problem: Problem) -> bool:
        unobservable = self._unobservable
        return not len(unobservable) or bool((problem.likelihood[unobservable] == 1).all())

    def solve(self, problem: Problem, budget: Budget) -> Solution:
        plan, likelihood = self.plan, problem.likelihood[self._observable]
        log_z, found = plan.marginals(Numbers(problem.graph.values[None], likelihood[None]), budget)
        log_z = log_z[0] + problem.log_scale
        return Solution(self._read(found)[0], log_z, plan.method, seconds=plan.seconds)


class _History:
    """What asking for one set of literals has cost, and the plan kept for it."""

    def __init__(self, variable_count: int) -> None:
        self.observed = np.zeros(variable_count, dtype=np.bool_)  # at any time so far
        self.one_shot_seconds: float | None = None  # 0 if that answer was not exact
        self.patience = 1.0  # grows at each failure to keep a plan, so that failing stays cheap
        self.spent = 0.0  # on one-shot answers since then
        self.kept: _Kept | None = None


class PlanCache:
    """For one graph, and for those that tasks make of it. Their values may differ at each call.

    A one-shot plan uses the evidence's values and may be far smaller, so the first answer is a
    one-shot. A kept plan is used from then on, if it is less work than that whole answer was.
    """

    def __init__(self, graph: FactorGraph) -> None:
        self._graph = graph
        self._histories: dict[Hashable, _History] = {}
        self._plans: dict[Hashable, Plan] = {}

    def plan(self, graph: FactorGraph, question: Question, budget: Budget) -> Plan:
        key = (
            self._structure(graph, budget),
            *(field.tobytes() for field in question[:-1]),
            question.needs,
        )
        return _recall(self._plans, key, lambda: plan_exact(graph, question, budget))

    def solve(self, problem: Problem, strategy: Strategy, budget: Budget) -> Solution:
        if strategy.method not in ("auto", "exact"):
            return solve(problem, strategy, budget)
        graph = problem.graph
        key = self._structure(graph, budget), problem.asked.tobytes()
        history = _recall(self._histories, key, lambda: _History(graph.variable_count))
        if history.kept is None or not history.kept.serves(problem):
            history.observed[problem.observed] = True
            history.kept = _keep(problem, history, budget)
        if history.kept:
            return history.kept.solve(problem, budget)
        solution = solve(problem, strategy, budget)
        history.spent += solution.seconds
        history.one_shot_seconds = 0.0 if solution.log_z is None else solution.seconds
        return solution

    def _structure(self, graph: FactorGraph, budget: Budget) -> Hashable:
        """A plan is made to fit the memory, and so serves only the same limit."""
        if graph.gates is self._graph.gates and graph.tables is self._graph.tables:
            return budget.memory
        arrays = graph.state_start, *graph.tables, *graph.gates
        return budget.memory, *(array.tobytes() for array in arrays)


def _recall(memory: dict[Hashable, Value], key: Hashable, make: Callable[[], Value]) -> Value:
    """The value under `key`, made if need be. The one used longest ago makes room."""
    memory[key] = memory.pop(key) if key in memory else make()
    if len(memory) > _MOST_KEPT:
        del memory[next(iter(memory))]
    return memory[key]


def _keep(problem: Problem, history: _History, budget: Budget) -> _Kept | None:
    graph, one_shot = problem.graph, history.one_shot_seconds
    whole_network = not graph.gates.is_gate.any() and len(problem.asked) >= graph.variable_count
    if one_shot is None:
        if not (graph.is_normalised or graph.values.all()):
            return None  # its zeros are constraints, which only a one-shot plan can use
        if whole_network and _evidence_is_on_leaves(problem):
            allowed, worthwhile = _FIRST_ALLOWANCE, _FIRST_ALLOWANCE
        elif whole_network and len(graph.values) <= _FEW_ENTRIES:
            allowed, worthwhile = 10 * CONDITIONING, CONDITIONING
        else:
            return None
    elif history.spent < one_shot * history.patience or not one_shot:
        return None
    else:
        allowed, worthwhile = 2 * one_shot + 0.1, max(one_shot, _SMALL_NETWORK * whole_network)
    observable = np.ones_like(history.observed) if whole_network else history.observed.copy()
    kept = budget.attempt(partial(_Kept, problem, observable), allowed)
    if kept and kept.plan.seconds <= worthwhile:
        return kept
    history.spent, history.patience = 0.0, 4 * history.patience
    return None


def _evidence_is_on_leaves(problem: Problem) -> bool:
    """Then slicing it out of the tables cuts no loop, and a kept plan costs the same."""
    mentions = np.bincount(problem.graph.tables.scope, minlength=problem.graph.variable_count)
    return bool((mentions[problem.observed] <= 1).all())
