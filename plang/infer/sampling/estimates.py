"""What a sampler is asked for, and what it reports."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from plang.arrays import Bools, Floats, Ints
from plang.budget import Budget, Item, Result
from plang.graph.factor_graph import FactorGraph
from plang.infer.sampling.lanes import Values

if TYPE_CHECKING:
    from concurrent.futures import Executor

Z_95 = 1.96
_FAR_BEYOND = 7.0  # standard errors, which chance does not reach in a million answers
SLICE_SECONDS = 0.1  # between two looks at the clock and at Ctrl-C
ROUND_SECONDS = 1.0  # between two looks at the estimates, once they are sound


class Sampling(NamedTuple):
    method: str = "sample"  # or "gibbs"; for `counted`, also "rejection"
    seed: int | None = None
    precision: float = 0.005  # the half-width of the 95% interval
    relative: bool = False  # whether that is a share of the probability
    executor: Executor | None = None  # runs the shards, in place of the budget's threads
    least_reach: float = 0.0  # see `Estimate.reach`
    partial: bool = False  # whether some answers may be given without the others

    def tolerance(self, probabilities: Floats) -> Floats:
        return self.precision * (probabilities if self.relative else np.ones_like(probabilities))

    def shortfall(self, estimate: Estimate) -> float:
        """How many times too wide the worst interval is."""
        too_few = math.sqrt(self.least_reach / estimate.reach)
        return float(self._excess(estimate).max(initial=too_few, where=estimate.is_given))

    def lacking(self, estimate: Estimate) -> float:
        """The share of the answers that are not given, or not as precisely as was asked."""
        return float((~(self._excess(estimate) <= 1) | ~estimate.is_given).mean())

    def _excess(self, estimate: Estimate) -> Floats:
        tolerance = np.maximum(self.tolerance(estimate.probabilities), 1e-100)
        return Z_95 * estimate.standard_errors / tolerance

    def map(
        self, job: Callable[[Item], Result], shards: Sequence[Item], budget: Budget
    ) -> list[Result]:
        """Shards carry their own generators, so where they run makes no difference."""
        return list(self.executor.map(job, shards)) if self.executor else budget.map(job, shards)


class Estimate(NamedTuple):
    probabilities: Floats  # per asked literal; in a partial estimate, NaN for some
    standard_errors: Floats
    upper_bounds: Floats  # 95% bounds for the events too rare to have been drawn; NaN for others
    log_evidence: float | None  # log Z, where the sampler gives it
    method: str
    draws: int
    r_hat: float | None  # the worst over all variables; None unless the draws are those of chains
    effective_size: float  # the same
    reach: float  # how many exact draws would have looked at the posterior as thoroughly
    precise: bool = False  # whether the asked precision was reached
    independent: bool = False  # whether it owes nothing to Markov chains

    @classmethod
    def of(
        cls,
        means: Floats,
        variances: Floats,
        reach: float,
        *,
        log_evidence: float | None = None,
        method: str,
        draws: int,
        r_hat: float | None = None,
        effective_size: float,
    ) -> Estimate:
        """From the means and their variances over what amounts to `reach` independent looks.

        So many looks can miss worlds of total probability 3 / `reach`, which widens each interval.
        """
        means, missed = means.clip(0, 1), 3 / reach
        errors = np.sqrt(variances.clip(0) + (missed / Z_95) ** 2)
        bounds = np.where(means * reach < 0.1, means + missed, np.nan)
        return cls(means, errors, bounds, log_evidence, method, draws, r_hat, effective_size, reach)

    @property
    def is_given(self) -> Bools:
        return ~np.isnan(self.probabilities)

    def only(self, kept: Bools) -> Estimate:
        return Estimate._make([*(field[kept] for field in self[:3]), *self[3:]])

    def differs_from(self, other: Estimate) -> Bools:
        noise = np.hypot(self.standard_errors, other.standard_errors)
        return abs(self.probabilities - other.probabilities) > _FAR_BEYOND * noise

    @classmethod
    def joined(cls, parts: Sequence[Estimate]) -> Estimate:
        """Of independent parts, one after another, with the worst of their diagnostics."""
        logs = [part.log_evidence for part in parts if part.log_evidence is not None]
        return cls(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.standard_errors for part in parts]),
            np.concatenate([part.upper_bounds for part in parts]),
            sum(logs) if len(logs) == len(parts) else None,
            ", ".join(dict.fromkeys(part.method for part in parts)),
            min(part.draws for part in parts),
            max((part.r_hat for part in parts if part.r_hat), default=None),
            min(part.effective_size for part in parts),
            min(part.reach for part in parts),
            all(part.precise for part in parts),
            all(part.independent for part in parts),
        )


class LogZ(NamedTuple):
    value: float
    error: float  # the standard one


class Sighting(NamedTuple):
    """Worlds that lie far apart, in which some sampler's chains were stuck."""

    graph: FactorGraph
    variables: Ints  # some of the graph's
    values: Values  # [variable, world]


class Sampler(Protocol):
    """One way to sample, which works in rounds. Times are predicted, never measured, so that the
    same seed always gives the same result."""

    estimate: Estimate | None  # only while the diagnostics are sound
    trouble: str  # otherwise, why they are not
    partial: Estimate | None  # and then the answers that can be given all the same
    sighting: Sighting | None
    spent: float  # seconds in all
    sampled: float  # seconds for the draws behind the estimate

    @property
    def has_world(self) -> bool:
        """Whether it has met a world that satisfies the evidence."""

    @property
    def outlook(self) -> float:
        """While unsound: the seconds spent after the next round, times how hopeless it looks."""

    def advance(self, seconds: float, budget: Budget) -> None:
        """Work for one more round, of about this long if the estimate is sound."""

    def answer_to(self, sighting: Sighting, budget: Budget) -> None:
        """While sound: give up the estimate if it leaves out a mode that another sampler saw."""

    def log_partition(self, budget: Budget) -> LogZ | None:
        """While sound. It may take further work, or raise `OutOfReach`."""

    def draw(self, variables: Ints, count: int, budget: Budget) -> Values:
        """While sound: at least `count` nearly independent worlds, by [chain, draw, variable]."""


def slices(total: int, seconds_each: float) -> list[int]:
    """Split so many units of work into slices that are short enough."""
    size = max(1, math.floor(SLICE_SECONDS / seconds_each))
    return [min(size, total - done) for done in range(0, total, size)]
