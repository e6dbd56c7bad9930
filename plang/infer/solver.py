"""The probabilities of literals: exact where that fits, and sampled where it does not."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from plang.arrays import Floats, Ints, take_rows
from plang.budget import Budget, clock
from plang.errors import ImpossibleEvidence, OutOfReach, Untrustworthy
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem, condition
from plang.graph.simplify import ALWAYS
from plang.infer.adapters import methods_of
from plang.infer.plan import Numbers, Operation, Question
from plang.infer.planner import ENGINES, ENUMERATION, plan_parts

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from plang.infer.sampling import Sampling
    from plang.infer.sampling.counted import Counted

Result = TypeVar("Result")

SAMPLING = "sample", "gibbs"  # the methods that estimate
METHODS = "auto", "exact", "enumerate", *SAMPLING, "rejection"
USUAL_DRAWS = 10_000  # where only a fixed number will do

_AUTO_EXACT = 40.0  # seconds of work that `auto` allows an exact method
CONDITIONING, _CONDITIONING_PER_STATE = 3e-4, 1e-7  # seconds


class Strategy(NamedTuple):
    """How to answer. All but `method` matter only to sampling."""

    method: str = "auto"
    seed: int | None = None
    precision: float = 0.005
    relative: bool = False
    executor: Executor | None = None
    draws: int | None = None  # exactly so many, whatever the precision
    partial: bool = False  # whether to list the answers that cannot be trusted, and not to raise

    @property
    def exact(self) -> Strategy:
        """For an answer that an estimate would spoil."""
        return Strategy("enumerate" if self.method == "enumerate" else "exact")

    def sampling(self) -> Sampling:
        from plang.infer.sampling import Sampling

        method = self.method if self.method in ("gibbs", "rejection") else "sample"
        return Sampling(
            method, self.seed, self.precision, self.relative, self.executor, partial=self.partial
        )


class Solution(NamedTuple):
    """Where the evidence is impossible, `log_z` is -inf and nothing else has a meaning."""

    probabilities: Floats  # per asked literal
    log_z: float | None  # None where it was not estimated
    method: str = ""  # each engine and sampler that was used
    sampled: Ints | None = None  # the positions of the answers that are estimates
    estimate: Any = None  # the sampler's `Estimate` of those
    untrusted: dict[int, str] = {}  # noqa: RUF012 - by position: why the probability is NaN
    seconds: float = 0.0  # the work that the exact answers took
    estimate_log_z: Callable[[], tuple[float, float] | None] | None = (
        None  # with its standard error
    )
    bounds: dict[int, tuple[float, float]] = {}  # noqa: RUF012 - by position: certain ones


def exact_or_else(
    exact: Callable[[Budget], Result | None],
    approximate: Callable[[], Result],
    strategy: Strategy,
    budget: Budget,
) -> Result:
    """The one fallback. Under `auto` the exact way gets an allowance, and half of a time limit."""
    found = None
    if strategy.method == "auto":
        if budget.deadline < math.inf:
            budget = budget._replace(deadline=(clock() + budget.deadline) / 2)
        found = budget.attempt(exact, min(_AUTO_EXACT, budget.room / 2))
    elif strategy.method not in SAMPLING:
        found = exact(budget)
    return approximate() if found is None else found


def solve(problem: Problem, strategy: Strategy, budget: Budget) -> Solution:
    """Answer one problem, using its evidence to make it small."""
    if strategy.draws:
        return _by_draws(problem, strategy, budget)
    work = CONDITIONING + _CONDITIONING_PER_STATE * len(problem.likelihood)
    budget.spend(work)
    reduced = condition(problem)
    if reduced is None:
        return Solution(np.zeros(len(problem.asked)), -math.inf)
    size = f"{reduced.graph.variable_count:,} variables, {len(reduced.graph.values):,} entries"
    budget.log(f"evidence: {size} left")
    parts = _Parts(reduced, strategy, work)
    if not reduced.graph.variable_count:
        return parts.solution()
    return exact_or_else(parts.answer, partial(parts.estimate, budget), strategy, budget)


def _by_draws(problem: Problem, strategy: Strategy, budget: Budget) -> Solution:
    from plang.infer.sampling.counted import count_draws

    assert strategy.draws
    try:
        counted = count_draws(problem, strategy.draws, strategy.sampling(), budget)
    except ImpossibleEvidence:
        return Solution(np.zeros(len(problem.asked)), -math.inf)
    if not (counted.kept or strategy.partial):
        raise Untrustworthy(counted.trouble, help="raise `--draws`, or leave it out")
    return solution_of(counted, len(problem.asked))


def solution_of(counted: Counted, asked: int) -> Solution:
    """For the first so many literals that the draws have counted."""
    if not counted.kept:
        reasons = dict.fromkeys(range(asked), counted.trouble)
        return Solution(np.full(asked, math.nan), None, counted.method, untrusted=reasons)
    found = counted.estimate().only(np.arange(counted.first.shape[1]) < asked)
    solution = Solution(found.probabilities, None, found.method, np.arange(asked), found)
    return solution._replace(estimate_log_z=counted.log_partition)


def question_of(problem: Problem, needs: Operation = Operation.MARGINALS) -> Question:
    """What a plan for this one problem is asked."""
    ruled_out = (problem.likelihood == 0).nonzero()[0]
    return Question(problem.asked_variables, problem.observed, ruled_out=ruled_out, needs=needs)


def numbers_of(problem: Problem, observed: Ints) -> Numbers:
    """The problem as one row, for a plan that observes these variables."""
    graph = problem.graph
    return Numbers(graph.values[None], problem.likelihood[graph.states_of(observed)][None])


class Reader:
    """Reads the probabilities of literals off the marginals of their variables."""

    def __init__(self, graph: FactorGraph, variables: Ints, literals: Ints) -> None:
        column = graph.places_among(variables)
        self._columns = column[literals >> 1]
        # A negation is the sum of the other states: one minus this one would lose precision.
        self._negated = (literals & 1).nonzero()[0]
        own = literals[self._negated]
        self._other_start, siblings = take_rows(graph.state_start, graph.variables_of(own))
        self._others = column[siblings]
        self._counts = siblings != (own >> 1).repeat(np.diff(self._other_start))

    def __call__(self, marginals: Floats) -> Floats:
        """By [row, literal], from marginals by [row, state]."""
        found = marginals.take(self._columns, axis=1)
        if len(self._negated):
            others = marginals[:, self._others] * self._counts
            found[:, self._negated] = np.add.reduceat(others, self._other_start[:-1], axis=1)
        return np.minimum(found, 1.0, out=found)


class _Parts:
    """A problem whose independent parts are answered apart, where the whole is too hard."""

    def __init__(self, problem: Problem, strategy: Strategy, seconds: float) -> None:
        self._problem, self._strategy, self._seconds = problem, strategy, seconds
        self._probabilities = (problem.asked == ALWAYS) * 1.0
        self._log_z = problem.log_scale
        self._method = ""
        self._unanswered = np.ones(problem.graph.variable_count, dtype=np.bool_)

    def answer(self, budget: Budget) -> Solution | None:
        """Answer each part that is within reach. Under `auto`, None says that some are not."""
        problem, budget = self._problem, budget.within(math.inf)
        graph, start, question = problem.graph, budget.spent, question_of(problem, Operation.ONCE)
        own = (problem.asked >= 0).nonzero()[0]
        literals, numbers = problem.asked[own], numbers_of(problem, question.observed)
        read = Reader(graph, question.asked, literals)
        question = question._replace(unread=_unread(graph, literals))
        rows = ENUMERATION if self._strategy.method == "enumerate" else ENGINES
        for keep, plan in plan_parts(graph, question, self._unanswered.copy(), budget, rows):
            try:
                if isinstance(plan, OutOfReach):
                    raise plan
                log_z, marginals = plan.marginals(numbers, budget)
            except OutOfReach:
                if self._strategy.method != "auto":
                    raise
                continue
            budget.spend(plan.seconds)
            budget.log(f"{plan.method}: {keep[question.asked].sum():,} variables answered")
            self._probabilities[own] += read(marginals)[0]
            self._log_z += float(log_z[0])
            self._method = methods_of([self._method, plan.method])
            self._unanswered &= ~keep
            if self._log_z == -math.inf:
                return self.solution()
        self._seconds += budget.spent - start
        return None if self._unanswered.any() else self.solution()

    def solution(self) -> Solution:
        method = self._method or "propagation"
        return Solution(self._probabilities, self._log_z, method, seconds=self._seconds)

    def estimate(self, budget: Budget) -> Solution:
        """Sample whatever has no answer yet."""
        from plang.infer.sampling import estimate_by_parts

        strategy, graph, asked = self._strategy, self._problem.graph, self._problem.asked
        positions = (asked >= 0).nonzero()[0]
        positions = positions[self._unanswered[graph.variables_of(asked[positions])]]
        part = self._problem._replace(asked=asked[positions]).within(self._unanswered)
        trusted, found, refusals, log_partition = estimate_by_parts(
            part, strategy.sampling(), budget
        )
        untrusted: dict[int, str] = {}
        for own, refusal in refusals:
            # Where the evidence may yet be impossible, not even an exact answer has a meaning.
            spoilt = positions[own] if refusal.is_possible else np.arange(len(self._probabilities))
            if not strategy.partial:
                raise refusal.error
            untrusted |= dict.fromkeys(spoilt.tolist(), refusal.error.diagnostic.message)
        self._probabilities[list(untrusted)] = math.nan

        @cache
        def with_exact_parts() -> tuple[float, float] | None:
            return (self._log_z + rest.value, rest.error) if (rest := log_partition()) else None

        solution = self.solution()._replace(
            log_z=None, untrusted=untrusted, estimate_log_z=with_exact_parts
        )
        if found is None:
            return solution
        sampled = positions[trusted]
        if strategy.method == "auto" and strategy.partial:
            from plang.infer.rare import refined

            part = part._replace(asked=part.asked[trusted])
            found, bounds = refined(part, found, log_partition, strategy.sampling(), budget)
            solution = solution._replace(bounds={int(sampled[at]): b for at, b in bounds.items()})
        self._probabilities[sampled] = found.probabilities
        log_z = None if found.log_evidence is None else self._log_z + found.log_evidence
        method = methods_of([self._method, found.method])
        return solution._replace(log_z=log_z, method=method, sampled=sampled, estimate=found)


def _unread(graph: FactorGraph, literals: Ints) -> Ints:
    """The states of the asked gates that `Reader` does not need."""
    plain = literals[graph.gates.is_gate[graph.variables_of(literals)]]
    if not len(plain):
        return plain
    is_read = np.zeros(len(graph.state_owner), dtype=np.bool_)
    other = 2 * graph.state_start[graph.variables_of(plain)] + 1 - (plain >> 1)
    is_read[plain >> 1] = is_read[other[plain & 1 == 1]] = True
    return other[~is_read[other]]
