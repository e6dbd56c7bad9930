"""A likely assignment by local search, and a bound that needs no search."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints
from plang.budget import Budget
from plang.errors import ImpossibleEvidence
from plang.graph.dependencies import is_cyclic
from plang.graph.problem import Problem
from plang.graph.simplify import ALWAYS
from plang.infer.plan import Question
from plang.infer.planner import plan_exact
from plang.infer.solver import Solution, Strategy, numbers_of, solve
from plang.theory.job import Job

_SEARCH_SECONDS, _CLIMBING_SECONDS = 120.0, 10.0  # of work
_SECONDS_PER_RUN = 1e-3  # of a plan, beyond its own work
_TIE = 1e-9  # in logs
_STARTS = 8
_DOUBT = 1e-40


class Found(NamedTuple):
    truth: Bools  # per asked literal
    log_weight: float | None
    log_probability: float | None
    method: str
    log_bound: float

    @property
    def is_proven(self) -> bool:
        return self.log_bound == self.log_weight

    def bounded_by(self, bound: float) -> Found:
        bound, weight = min(bound, self.log_bound), self.log_weight
        return self._replace(log_bound=bound if weight is None or bound > weight + _TIE else weight)


def asks_every_choice(problem: Problem) -> bool:
    """Then nothing is summed out, since the gates follow."""
    choices = (~problem.graph.gates.is_gate).nonzero()[0]
    return bool(np.isin(choices, problem.asked_variables).all())


def ceiling(problem: Problem) -> float:
    """The log weight if each table were at its peak. A row of one that is summed out gives 1."""
    graph, tables = problem.graph, problem.graph.tables
    is_summed = ~graph.gates.is_gate
    is_summed[problem.asked_variables] = False
    child = tables.scope[tables.scope_start[1:] - 1]
    peaks = np.maximum.reduceat(graph.values, tables.value_start[:-1])
    peaks[tables.conditional & is_summed[child]] = 1
    is_summed[child[tables.conditional]] = False
    likelihoods = np.maximum.reduceat(problem.likelihood, graph.state_start[:-1])
    with np.errstate(divide="ignore"):
        logs = np.log(np.concatenate([peaks, likelihoods, graph.sizes[is_summed]]))
    return problem.log_scale + float(logs.sum())


def annealed(job: Job, whole: Problem) -> Found:
    """If every choice is asked, the gates follow from them. Walking those too would freeze them."""
    from plang.infer.sampling.annealing import likely_worlds

    graph, problem, climbed = whole.graph, whole, None
    is_whole = asks_every_choice(whole)
    literals = whole.asked[whole.asked >= 0]
    chosen = literals[~graph.gates.is_gate[graph.variables_of(literals)]]
    if is_whole and 0 < len(chosen) < len(literals) and not is_cyclic(graph):
        problem = whole._replace(asked=chosen)
    try:
        worlds = likely_worlds(problem, job.strategy.seed, job.budget.within(_SEARCH_SECONDS))
    except ImpossibleEvidence:
        raise job.impossible() from None
    if job.strategy.method != "auto" or graph.is_normalised or not is_whole:  # or it has failed
        climbed = job.budget.attempt(partial(_climb, problem, worlds), _CLIMBING_SECONDS)
    values, log_probability = climbed or (worlds[0], None)
    settled = whole.given(2 * (graph.state_start[problem.asked_variables] + values))
    weighed: Solution | None
    if problem is whole:
        weigh = partial(solve, settled._replace(asked=ints()), Strategy("exact"))
        truth, weighed = truth_of(problem, values), job.budget.attempt(weigh, _CLIMBING_SECONDS)
    else:
        weighed = solve(settled, Strategy("exact"), job.budget)
        truth = weighed.probabilities > 0.5
    log_weight, bound = weighed.log_z if weighed else None, ceiling(whole)
    if log_weight is not None and log_probability is not None and log_probability > -math.inf:
        # No other assignment has more than the probability that this one leaves.
        rest = max(-math.expm1(log_probability), 1e-300)
        bound = min(bound, log_weight - log_probability + math.log(rest))
    return Found(truth, log_weight, log_probability, "annealing", bound).bounded_by(bound)


def _climb(problem: Problem, worlds: Ints, budget: Budget) -> tuple[Ints, float]:
    """The best of some values of the asked variables, bettered one variable at a time; and their
    log probability. Annealing maximises over the hidden variables too, and this sums them out.

    If the values are all but certain, one pass shows the odds of every single change (Park and
    Darwiche, 2004).
    """
    graph, asked = problem.graph, problem.asked_variables
    observed, states = np.union1d(problem.observed, asked), graph.states_of(asked)
    plan = plan_exact(graph, Question(asked, observed), budget)

    def weigh(values: Ints | None, others: float = _DOUBT) -> tuple[float, Floats]:
        budget.check("weighing the assignments", plan.seconds)
        doubt = np.ones(len(graph.state_owner))
        if values is not None:
            doubt[states] = others
            doubt[graph.state_start[asked] + values] = 1
        doubted = problem._replace(likelihood=doubt * problem.likelihood)
        log_z, found = plan.marginals(numbers_of(doubted, observed), budget)
        budget.spend(plan.seconds + _SECONDS_PER_RUN)
        return float(log_z[0]), found[0] / doubt[states].clip(_DOUBT)

    log_z = weigh(None)[0]
    tried = [(*weigh(values), values) for values in worlds[:_STARTS]]
    _, odds, values = max(tried, key=lambda trial: trial[0])
    while odds.max() > 1 + 1e-9 and budget.room > 3 * (plan.seconds + _SECONDS_PER_RUN):
        state = states[odds.argmax()]
        variable = graph.state_owner[state]
        values = np.where(asked == variable, state - graph.state_start[variable], values)
        odds = weigh(values)[1]
    # The doubt would let a neighbour that is vastly likelier lend these values its weight.
    return values, min(weigh(values, others=0.0)[0] - log_z, 0.0)


def truth_of(problem: Problem, values: Ints) -> Bools:
    """Per asked literal, given the values of the asked variables."""
    graph, asked = problem.graph, problem.asked
    taken = np.zeros(len(graph.state_owner) + 1, dtype=np.bool_)
    taken[graph.state_start[problem.asked_variables] + values] = True
    taken[ALWAYS >> 1] = True
    return taken[asked >> 1] != (asked & 1).astype(np.bool_)
