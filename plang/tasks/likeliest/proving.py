"""The likeliest assignment with a proof, or else the best that is found and a bound."""

from __future__ import annotations

import math
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from plang.arrays import Ints, ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.problem import Problem
from plang.graph.simplify import ALWAYS
from plang.infer import engines
from plang.infer.plan import Plan
from plang.infer.solver import exact_or_else, numbers_of, question_of
from plang.tasks.likeliest.searching import Found, annealed, asks_every_choice, ceiling, truth_of
from plang.theory.job import Job

if TYPE_CHECKING:
    from plang.infer import wcsp

# Seconds of work.
_QUICK_PLAN, _FAIR_PLAN, _NORMALISING = 0.4, 4.0, 0.4
_DIVING, _BRANCHING = 0.7, 7.0
_WITHOUT_FALLBACK = 10  # times as much, under `exact`


def best_truth(job: Job, problem: Problem) -> Found:
    if not (problem.asked >= 0).any():
        log_z = _log_z(job, job.budget)
        if log_z == -math.inf:
            raise job.impossible()
        return Found(problem.asked == ALWAYS, log_z, 0.0, "propagation", log_z)
    with ExitStack() as running:
        own = _Attempts(job, problem, running)
        return exact_or_else(own.prove, own.approximate, job.strategy, job.budget)


class _Attempts:
    def __init__(self, job: Job, problem: Problem, running: ExitStack) -> None:
        self._job, self._problem, self._running = job, problem, running
        asking = question_of(problem)
        self._question = asking._replace(asked=ints(), maximised=asking.asked)
        self._numbers = numbers_of(problem, asking.observed)
        self._search: wcsp.Search | None = None
        self._unproven: Found | None = None
        self._branching = _BRANCHING * (1 if job.strategy.method == "auto" else _WITHOUT_FALLBACK)
        if job.budget.deadline < math.inf:
            self._branching = math.inf

    def prove(self, budget: Budget) -> Found:
        problem = self._problem
        if asks_every_choice(problem):
            if found := budget.attempt(self._by_elimination, _QUICK_PLAN):
                return found
            from plang.infer import wcsp

            if wcsp.is_offered(problem.graph, budget):
                return self._by_toulbar2(budget)
        try:
            return self._by_elimination(budget)
        except OutOfReach:
            if not asks_every_choice(problem):
                self._unproven = budget.attempt(self._by_branching, self._branching)
            if self._unproven and self._unproven.is_proven:
                return self._unproven
            raise

    def approximate(self) -> Found:
        """toulbar2 goes on meanwhile. Its proof is taken if there is one, whenever it comes."""
        if self._search and self._search.has_proof and (other := self._other()):
            return other
        try:
            own = annealed(self._job, self._problem)
        except OutOfReach:
            if other := self._other():
                return other
            raise
        improved = self._improved(own)
        if (other := self._other()) and other.is_proven:
            return other
        found = [each for each in (other, own, improved) if each]
        best = max(found, key=lambda own: -math.inf if own.log_weight is None else own.log_weight)
        return best.bounded_by(min(each.log_bound for each in found))

    def _improved(self, start: Found) -> Found | None:
        """toulbar2 counts no work in a neighbourhood search, so only a time limit can end one."""
        if not self._search or self._branching < math.inf or self._job.budget.is_late:
            return None
        from plang.infer import wcsp

        graph, asked, budget = self._problem.graph, self._problem.asked, self._job.budget
        values = np.zeros(graph.variable_count, dtype=np.int64)
        held = self._problem.given(asked[asked >= 0] ^ ~start.truth[asked >= 0]).likelihood
        states = held.nonzero()[0]
        values[graph.state_owner[states]] = states - graph.state_start[graph.state_owner[states]]
        known = wcsp.NOTHING._replace(values=values)
        with wcsp.Search(self._network, "improve", known, math.inf, budget) as search:
            if self._search.result(budget).is_proven:
                return None
            found = search.result(budget)
        return self._of_toulbar2(found) if found.log_weight > -math.inf else None

    def _other(self) -> Found | None:
        if self._search and not self._unproven:
            self._unproven = self._of_toulbar2(self._search.result(self._job.budget))
        return self._unproven

    def _plan(self, budget: Budget) -> Plan:
        return self._job.plan(self._problem.graph, self._question, budget)

    def _by_elimination(self, budget: Budget) -> Found:
        plan = self._plan(budget)
        budget.check("finding the likeliest", plan.seconds)
        log_weight, values = plan.best(self._numbers, budget)
        return self._found(values, log_weight, 0.0, plan.method, math.inf)

    def _by_branching(self, budget: Budget) -> Found:
        from plang.infer.junction.branching import BranchAndBound

        made: list[BranchAndBound] = []

        def compile(*arguments: Any) -> Plan:
            made.append(BranchAndBound(*arguments))
            return made[-1]

        plan = engines.junction_tree(self._problem.graph, self._question, budget, compile)
        log_weight, values = plan.best(self._numbers, budget)
        if log_weight == -math.inf and made[-1].gap:
            raise OutOfReach("branch and bound found no assignment")
        return self._found(values, log_weight, made[-1].gap, plan.method, _BRANCHING)

    def _by_toulbar2(self, budget: Budget) -> Found:
        """A long search goes on beside a dive, and then beside the making of a plan. Which of them
        gives the answer depends on counted work alone."""
        from plang.infer import wcsp

        network = self._network = wcsp.network_of(self._problem)
        self._search = wcsp.Search(
            network, "exhaust", wcsp.NOTHING, self._branching, self._job.budget
        )
        self._running.enter_context(self._search)
        with wcsp.Search(network, "dive", wcsp.NOTHING, _DIVING, budget) as dive:
            first = self._search.known = dive.result(budget)
        if first.is_proven and (found := self._of_toulbar2(first)):
            return found
        try:
            plan = self._plan(budget)
        except OutOfReach:
            if self._job.strategy.method != "auto" and (found := self._other()) and found.is_proven:
                return found
            raise
        is_slow = plan.seconds > _FAIR_PLAN and self._branching < math.inf
        if is_slow and (found := self._other()) and found.is_proven:
            return found
        return self._by_elimination(self._job.budget)

    def _of_toulbar2(self, found: wcsp.Found) -> Found | None:
        if found.values is None:
            if found.is_proven:
                raise self._job.impossible()
            return None
        values, gap = found.values[self._question.maximised], found.log_bound - found.log_weight
        return self._found(values, found.log_weight, gap, "branch and bound", _NORMALISING)

    def _found(self, values: Ints, weight: float, gap: float, method: str, work: float) -> Found:
        """The total weight, and so the probability, is worth this much `work` if it is proven."""
        job, problem = self._job, self._problem
        if (weight := weight + problem.log_scale) == -math.inf:
            raise job.impossible()
        log_z = None if gap else job.budget.quietly().attempt(partial(_log_z, job), work)
        log_probability = None if log_z is None else min(weight - log_z, 0.0)
        found = Found(truth_of(problem, values), weight, log_probability, method, weight + gap)
        return found.bounded_by(ceiling(problem)) if gap else found


def _log_z(job: Job, budget: Budget) -> float:
    log_z = job.grounded().cache.solve(job.problem([]), job.strategy.exact, budget).log_z
    assert log_z is not None
    return float(log_z)
