"""Exactly so many draws, and the interval that they earn however few of them count.

The model is sampled as it stands: evidence is not propagated first, so a draw is what a textbook
means by one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints
from plang.budget import Budget
from plang.errors import ImpossibleEvidence
from plang.graph.problem import Problem, condition
from plang.graph.simplify import ALWAYS
from plang.infer.sampling import draw_chains
from plang.infer.sampling.estimates import Z_95, Estimate, LogZ, Sampling
from plang.infer.sampling.forward import draw_seconds, forward_of, new_worlds, unpack
from plang.infer.sampling.lanes import LANES, Values, new_stream
from plang.infer.sampling.potentials import with_evidence
from plang.infer.sampling.weighting import draw_batch

_CELLS_AT_ONCE, _MOST_WORDS = 1 << 22, 256
_POINTS = 80  # at which the running estimate is noted
_LEAST_FOR_LOG_Z = 10  # draws' worth of weight


class Tally(NamedTuple):
    """Sums over draws, whose weights are at most 1. The last column counts every draw, and each
    other one those in which a literal holds."""

    weights: Floats  # [..., literal]
    squares: Floats

    def estimates(self) -> tuple[Floats, Floats]:
        """With the half-widths of their 95% intervals; NaN while no draw has counted.

        Wilson's interval with the continuity correction holds for any number of equal weights.
        Unequal ones may hide heavy worlds that have not come up, as `Estimate.of` allows for.
        """
        kept, squared = self.weights[..., -1:], self.squares[..., -1:]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            means, size = (self.weights[..., :-1] / kept).clip(0, 1), kept**2 / squared
            reach = np.fmax(means - _wilson(means, size), 1 - _wilson(1 - means, size) - means)
            variances = (self.squares[..., :-1] * (1 - 2 * means) + means**2 * squared) / kept**2
            uneven = np.hypot(Z_95 * np.sqrt(variances.clip(0)), 3 / kept)
            reach = np.where(squared < kept * (1 - 1e-9), np.fmax(reach, uneven), reach)
        return means, np.fmin(reach, np.maximum(means, 1 - means))


def _wilson(shares: Floats, size: Floats) -> Floats:
    """The lower end (Newcombe, 1998, method 4)."""
    shares, z2 = (shares - 0.5 / size).clip(0), Z_95**2 / size
    return (shares + z2 / 2 - np.sqrt(z2 * shares * (1 - shares) + z2**2 / 4)) / (1 + z2)


class Counted(NamedTuple):
    """What a run of draws has seen of the asked literals."""

    method: str
    counts: Ints  # rising, up to all draws
    running: Tally  # [count, literal], of the followed literals
    total: Tally
    first: Bools  # [draw, literal]
    first_weights: Floats
    log_scale: float | None  # the true weights are exp(log_scale) times these; None for chains

    @property
    def kept(self) -> float:
        return float(self.total.weights[-1])

    @property
    def trouble(self) -> str:
        """Where no draw has counted."""
        return f"of {self.counts[-1]:,} drawn, no world agrees with the evidence"

    def estimate(self) -> Estimate:
        """Some draw must have counted."""
        means, reach = self.total.estimates()
        size = max(self.kept**2 / max(self.total.squares[-1], 1e-300), 1.0)
        bounds, count = np.where(means == 0, reach, np.nan), int(self.counts[-1])
        found = Estimate(
            means, reach / Z_95, bounds, None, self.method, count, None, size, self.kept
        )
        return found._replace(precise=True, independent=self.log_scale is not None)

    def log_partition(self) -> LogZ | None:
        count, kept = int(self.counts[-1]), self.kept
        if self.log_scale is None or kept < min(_LEAST_FOR_LOG_Z, count):
            return None
        error = math.sqrt(max(self.total.squares[-1] / kept**2 - 1 / count, 0))
        return LogZ(self.log_scale + math.log(kept / count), math.hypot(error, 1 / kept))


class _Source(NamedTuple):
    method: str
    log_scale: float | None
    batches: Iterator[tuple[Bools, Floats]]  # truth by [asked literal, world], and the weights


def count_draws(
    problem: Problem,
    count: int,
    sampling: Sampling,
    budget: Budget,
    first: int = 0,
    followed: int = 0,
) -> Counted:
    """It keeps the `first` draws, and the running sums of the first `followed` literals."""
    problem = problem.pruned()
    make = _forward if sampling.method != "gibbs" and problem.graph.variable_count else _from_chains
    method, log_scale, batches = make(problem, count, sampling, budget)
    counts = np.unique(np.geomspace(1, count, _POINTS).round().astype(np.int64))
    columns = [*range(followed), -1]
    total = np.zeros((2, len(problem.asked) + 1))
    running = np.zeros((2, len(counts), len(columns)))
    worlds, weights, done = [], [], 0
    while done < count:
        budget.check("sampling")
        budget.progress(f"{method}: {done:,} of {count:,} draws")
        truth, weight = next(batches)
        truth, weight = truth[:, : count - done], weight[: count - done]
        if not done or done < first:
            worlds.append(truth.T[: first - done])
            weights.append(weight[: first - done])
        truth, powers = np.vstack([truth, weight >= 0]), np.stack([weight, weight**2])
        if (due := (done < counts) & (counts <= done + len(weight))).any():
            sums = (powers[:, :, None] * truth[columns].T).cumsum(axis=1)
            running[:, due] = total[:, None, columns] + sums[:, counts[due] - done - 1]
        total += np.einsum("pw,lw->pl", powers, truth)
        done += len(weight)
    kept = np.concatenate(worlds), np.concatenate(weights)
    return Counted(method, counts, Tally(*running), Tally(*total), *kept, log_scale)


def _forward(problem: Problem, count: int, sampling: Sampling, budget: Budget) -> _Source:
    """Rejection sampling keeps a world of the prior with the chance that its weight gives."""
    rejects, rng = sampling.method == "rejection", np.random.default_rng(sampling.seed)
    graph = problem.graph if rejects else with_evidence(problem)
    forward, observed = forward_of(graph), problem.observed if rejects else ints()
    likelihoods = [problem.likelihood[graph.states_of(v)] for v in observed[:, None]]
    if forward.log_scale == -math.inf or not all(own.any() for own in likelihoods):
        raise ImpossibleEvidence("the evidence is impossible")
    words = min(
        _MOST_WORDS, -(-count // LANES), _CELLS_AT_ONCE // LANES // graph.variable_count + 1
    )
    worlds, asked = new_worlds(graph, words, new_stream(rng)), problem.asked_variables
    seconds = draw_seconds(graph, words) * count / (LANES * words) + 1e-8 * count

    def batches() -> Iterator[tuple[Bools, Floats]]:
        while True:
            weight = draw_batch(forward, worlds, seconds).copy()
            for own, values in zip(likelihoods, unpack(graph, worlds.bits, observed), strict=True):
                weight *= (own / own.max())[values]
            if rejects:
                weight[:] = rng.random(len(weight)) < weight
            yield _truth(problem, unpack(graph, worlds.bits, asked)), weight

    method = "rejection sampling" if rejects else "likelihood weighting"
    if graph.is_normalised and not len(observed):
        method = "forward sampling"
    log_scale = forward.log_scale + sum(math.log(own.max()) for own in likelihoods)
    return _Source(method, problem.log_scale + log_scale, batches())


def _from_chains(problem: Problem, count: int, sampling: Sampling, budget: Budget) -> _Source:
    """The chains have passed their checks, and are thinned until they are nearly independent."""
    if not problem.graph.variable_count:
        nothing = np.zeros((0, _CELLS_AT_ONCE // (len(problem.asked) + 1) + 1), dtype=np.uint16)
        batch = _truth(problem, nothing), np.ones(nothing.shape[1])
        return _Source("forward sampling", problem.log_scale, repeat(batch))
    if (reduced := condition(problem)) is None:
        raise ImpossibleEvidence("the evidence is impossible")
    budget.check("holding the worlds", memory=40 * count * (len(problem.asked) + 1))
    values, method = np.zeros((0, count), dtype=np.uint16), "propagation"
    if reduced.graph.variable_count:
        chains, report = draw_chains(reduced, count, sampling, budget)
        values, method = np.concatenate(list(chains.swapaxes(0, 1))).T, report.method
    return _Source(method, None, iter([(_truth(reduced, values), np.ones(values.shape[1]))]))


def _truth(problem: Problem, values: Values) -> Bools:
    """By [asked literal, world], from values by [asked variable, world]."""
    graph, is_open = problem.graph, problem.asked >= 0
    truth = (problem.asked == ALWAYS)[:, None].repeat(values.shape[1], axis=1)
    variables = graph.variables_of(literals := problem.asked[is_open])
    wanted = (literals >> 1) - graph.state_start[variables]
    own = values[problem.asked_variables.searchsorted(variables)]
    truth[is_open] = (own == wanted[:, None]) != (literals & 1)[:, None]
    return truth
