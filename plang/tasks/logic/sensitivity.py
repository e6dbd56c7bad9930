"""How the probability of one goal depends on each parameter, observation and assumption."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints, lengths, owners, starts, take_rows
from plang.budget import Budget
from plang.errors import Untrustworthy
from plang.graph.problem import Problem
from plang.infer.plan import Numbers, Operation, Question
from plang.infer.planner import plan_exact
from plang.tasks.logic.derivations import Derivation

_ROUNDING, _NOISE, _ROUGH = 1e-13, 1e-12, 1e-7
_SECONDS_FOR_EXTREMES = 0.1
_NEARLY_IMPOSSIBLE = 1e-100
_MOST_BATCHED_ENTRIES = 1 << 24


class Sensitivity:
    """One plan, run on several rows. The goal is the problem's only asked literal.

    Only with `withdraws` can observations be left out, and that plan may cost far more.
    """

    def __init__(self, problem: Problem, withdraws: bool, budget: Budget) -> None:
        self._problem, self._graph, self._budget = problem, problem.graph, budget
        observed = np.union1d(problem.observed, problem.asked_variables)
        if withdraws:
            question = Question(problem.observed, observed)
        else:
            question = Question(observed=observed, ruled_out=(problem.likelihood == 0).nonzero()[0])
        self._states = self._graph.states_of(observed)
        self.plan = plan_exact(self._graph, question._replace(needs=Operation.DERIVATIVES), budget)
        self.seconds = self.plan.seconds  # for the chance of one more proof
        budget.check("explaining the answer", self.seconds)

    def _numbers(self, likelihoods: Sequence[Floats]) -> Numbers:
        return Numbers(
            self._graph.values[None], np.stack([row[self._states] for row in likelihoods])
        )

    def _with_goal(self, problem: Problem) -> list[Floats]:
        """The likelihoods where the goal holds, and where it fails."""
        return [problem.given(problem.asked ^ negated).likelihood for negated in (0, 1)]

    @cached_property
    def _backward(self) -> tuple[Floats, Floats]:
        """log Z and its derivatives: where the goal holds, where it fails, and in all."""
        rows = [*self._with_goal(self._problem), self._problem.likelihood]
        with np.errstate(over="ignore", invalid="ignore"):
            log_z, derivatives = self.plan.derivatives(self._numbers(rows), self._budget)
        if not np.isfinite(derivatives).all():
            raise Untrustworthy(
                "a derivative is too large to hold, because a probability is below about 1e-308",
                help="`plang run` still gives the probability",
            )
        return log_z, derivatives

    @cached_property
    def row_start(self) -> Ints:
        """Per row of a table in `graph.values`, and one past the last."""
        tables = self._graph.tables
        size = self._graph.sizes[tables.scope[tables.scope_start[1:] - 1]]
        return starts(size.repeat(lengths(tables.value_start) // size))

    def _row_sums(self, entries: Floats) -> Floats:
        """Per entry: the sum over its row."""
        return np.add.reduceat(entries, self.row_start[:-1]).repeat(lengths(self.row_start))

    def slopes(self, entries: Ints, complements: Ints) -> Floats:
        """The goal's derivative by each entry, where its complement makes up the difference, or
        if that is negative, the rest of its row in proportion."""
        log_z, derivatives = self._backward
        holds, fails = np.exp(log_z[:2] - log_z[2])
        # The rarer side keeps the precision, unless it is impossible and so has no derivatives.
        side = int(not holds or 0 < fails < holds)
        scale = -fails if side else holds
        raw = scale * (derivatives[side] - derivatives[2])
        noise = _ROUNDING * abs(scale) * (abs(derivatives[side]) + abs(derivatives[2]))

        row = owners(self.row_start)[entries]
        start, others = take_rows(self.row_start, row)
        own, complement = (column.repeat(lengths(start)) for column in (entries, complements))
        share = np.where(complement < 0, self._graph.values[others] + 1e-300, others == complement)
        share[others == own] = 0
        total, mean, margin = (
            np.bincount(owners(start), share * values, len(entries))
            for values in (1.0, raw[others], noise[others])
        )
        divisor = np.where(total > 0, total, 1)  # an entry that is alone in its row cannot move
        slopes = (raw[entries] - mean / divisor) * (total > 0)
        return np.where(abs(slopes) > noise[entries] + margin / divisor, slopes, 0.0)

    def posterior_of_entries(self) -> Floats:
        """Per entry: the probability, given the evidence, that its row comes out that way."""
        return self._graph.values * self._gains(2).clip(_ROUNDING)

    def _gains(self, row: int) -> Floats:
        """Per entry: the factor by which Z grows if it is made certain."""
        derivatives = self._backward[1][row]
        return derivatives - self._row_sums(self._graph.values * derivatives) + 1

    def is_known(self, entries: Ints) -> Bools:
        """Whether the goal's dependence on each can be told from noise."""
        return np.ones(len(entries), dtype=np.bool_)

    def extremes(self, entries: Ints) -> tuple[Floats, Floats]:
        """The goal's probability, as a multiple of what it is, if each entry of a choice were
        certain, and if it were impossible. NaN where the evidence would then be impossible."""
        start, others = take_rows(self.row_start, owners(self.row_start)[entries])
        share = (self._graph.values[others] + 1e-300) * (others != entries.repeat(lengths(start)))
        share /= np.bincount(owners(start), share, len(entries)).clip(1e-300)[owners(start)]
        gains = self._gains(0).clip(0), self._gains(2)
        rests = [np.bincount(owners(start), share * own[others], len(entries)) for own in gains]
        always, never = (
            np.divide(holds, whole, out=np.full(len(entries), np.nan), where=whole > _NOISE)
            for holds, whole in ([own[entries] for own in gains], rests)
        )
        least = self._least_known(entries)
        for side, is_certain in ((never, False), (always, True)):
            is_rough = side < least
            side[is_rough] = self._in_extreme(entries[is_rough], side[is_rough], is_certain)
        return always, never

    def _least_known(self, entries: Ints) -> Floats:
        """Per entry: the size below which an extreme, being a difference, has lost its digits."""
        return np.full(len(entries), _ROUGH)

    def _changed(self, entry: int, is_certain: bool) -> Floats:
        """The values, with one entry made certain or impossible."""
        values, row = self._graph.values.copy(), self.row_start.searchsorted(entry, "right")
        own = slice(*self.row_start[row - 1 : row + 1])
        values[own] = 0 if is_certain else values[own] + 1e-300 * (values[entry] == 1)
        values[entry] = is_certain
        values[own] /= values[own].sum()
        return values

    def _in_extreme(self, entries: Ints, rough: Floats, is_certain: bool) -> Floats:
        """Each on its own, as far as that is quick."""
        found, log_z = rough * (rough > _NOISE), self._backward[0]
        likelihood = self._numbers([self._with_goal(self._problem)[0], self._problem.likelihood])[1]
        affordable = int(_SECONDS_FOR_EXTREMES / (2 * self.seconds + 3e-4))
        for place, entry in enumerate(entries[:affordable].tolist()):
            numbers = Numbers(self._changed(entry, is_certain)[None], likelihood)
            holds, whole = self.plan.marginals(numbers, self._budget)[0]
            found[place] = math.exp(holds - whole - log_z[0] + log_z[2])
        return found

    def without_each_observation(self) -> Floats:
        """Per observed variable: the goal's probability had it not been observed.

        Dividing a variable's marginal by its likelihood takes that likelihood out. So that this
        works for zeros too, they are raised by an amount that no digit can show. Where
        the evidence or the answer is so rare that one can, each is worked out on its own.
        """
        problem, exact_log_z = self._problem, self._backward[0]
        softened = problem._replace(likelihood=problem.likelihood.clip(_NEARLY_IMPOSSIBLE))
        log_z, marginals = self.plan.marginals(
            self._numbers(self._with_goal(softened)), self._budget
        )
        start, states = take_rows(self._graph.state_start, problem.observed)
        gains = np.add.reduceat(marginals / softened.likelihood[states], start[:-1], axis=1)
        holds, fails = np.exp(log_z - log_z.max())[:, None] * gains
        found = np.where(holds > _NEARLY_IMPOSSIBLE**0.8 * fails, holds / (holds + fails), 0.0)
        is_distorted = not math.isclose(np.logaddexp(*log_z), exact_log_z[2], abs_tol=1e-10)
        doubtful = is_distorted | ((found == 0) & (exact_log_z[0] > -math.inf))
        found[doubtful] = [self._without(variable) for variable in problem.observed[doubtful]]
        return found

    def _without(self, variable: int) -> float:
        self._budget.check("leaving observations out")
        likelihood = np.where(self._graph.state_owner == variable, 1, self._problem.likelihood)
        rows = self._with_goal(self._problem._replace(likelihood=likelihood))
        holds, fails = self.plan.marginals(self._numbers(rows), self._budget)[0]
        return math.exp(holds - np.logaddexp(holds, fails))

    def chances(self, derivations: Sequence[Derivation], denied: Sequence[Ints]) -> Floats:
        """The probability, given the evidence, that all the assumptions of each one hold.
        `denied` has the literals of its negated goals."""
        graph, problem, plan, states = self._graph, self._problem, self.plan, self._states
        tested = graph.variables_of(np.concatenate([ints(), *denied]))
        if len(tested):
            observed = np.union1d(problem.observed, tested)
            question = Question(observed=observed, ruled_out=(problem.likelihood == 0).nonzero()[0])
            plan, states = plan_exact(graph, question, self._budget), graph.states_of(observed)
        log_chances, row = np.zeros(len(derivations)), owners(self.row_start)
        size = max(1, _MOST_BATCHED_ENTRIES // max(1, len(graph.values)))
        for first in range(0, len(derivations), size):
            batch = range(first, min(first + size, len(derivations)))
            values = np.tile(graph.values, (len(batch), 1))
            for place, forced in zip(batch, values, strict=True):
                entries = ints(list(derivations[place].entries))
                log_chances[place] = np.log(forced[entries]).sum()
                forced[take_rows(self.row_start, row[entries])[1]] = 0
                forced[entries] = 1
            likelihood = np.stack(
                [problem.given(denied[place]).likelihood[states] for place in batch]
            )
            log_chances[batch] += plan.marginals(Numbers(values, likelihood), self._budget)[0]
        return np.exp(log_chances - self._backward[0][2]).clip(0, 1)
