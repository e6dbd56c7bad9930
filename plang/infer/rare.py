"""Small probabilities beyond exact reach: certain bounds, and estimates with a relative error.

An answer is the weight of the worlds that have the query and the evidence, over that of the worlds
that have the evidence. Each of the two is taken on its own, so neither need ever come up by chance.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, ints
from plang.budget import Budget
from plang.errors import ImpossibleEvidence
from plang.graph.problem import Problem, condition
from plang.infer.adapters import methods_of
from plang.infer.engines import is_program
from plang.infer.sampling import Estimate, Sampling, estimate_by_parts
from plang.infer.sampling.estimates import Z_95, LogZ

_RARE, _ROUGH = 1e-3, 0.05  # a probability, and the half-width of its interval beside it
_PRECISE, _ROUGHEST = 0.0025, 0.3  # a standard error and a half-width, beside the estimate
_FEW_QUERIES = 20
SECONDS, _MOST_SECONDS, _LEAST_SECONDS = 6.0, 20.0, 0.5  # for each answer; for all; for each
_BOUNDING = 0.7  # its share of that
_FAR = 5.0  # standard errors


class Weight(NamedTuple):
    """Of the worlds that a problem allows, in logs."""

    estimate: LogZ | None
    lower: float = -math.inf
    upper: float = math.inf
    method: str = ""
    posterior: tuple[Floats, Floats] | None = None  # per table entry, with standard errors


class Ratio(NamedTuple):
    estimate: tuple[float, float] | None  # with its standard error
    bounds: tuple[float, float] | None
    method: str


def refined(
    problem: Problem,
    found: Estimate,
    log_partition: Callable[[], LogZ | None],
    sampling: Sampling,
    budget: Budget,
) -> tuple[Estimate, dict[int, tuple[float, float]]]:
    """With better estimates of the rare answers; and bounds, by position. Under a time limit, the
    other answers get bounds too."""
    means, errors, ceilings = (own.copy() for own in found[:3])
    is_few, is_rare = len(means) <= _FEW_QUERIES, ~np.isnan(ceilings)
    if is_few:
        is_rare |= (means < _RARE) & (Z_95 * errors > _ROUGH * means)
    elif not is_program(problem.graph):
        return found, {}
    is_bounded = is_few and budget.deadline < math.inf and is_program(problem.graph)
    waiting = np.append(is_rare.nonzero()[0], (~is_rare & is_bounded).nonzero()[0]).tolist()
    budget, rng = budget.within(_MOST_SECONDS), np.random.default_rng(sampling.seed)
    bounds, methods = dict[int, tuple[float, float]](), [found.method]

    @cache
    def evidence() -> Weight:
        if not is_program(problem.graph):
            return Weight(log_partition())
        return weight_of(problem._replace(log_scale=0.0), ints(), rng, budget.within(SECONDS))

    for done, place in enumerate(waiting):
        if budget.is_used_up:
            break
        share = budget.within(
            min(max(budget.room / (len(waiting) - done), _LEAST_SECONDS), SECONDS)
        )
        literal, whole = problem.asked[place : place + 1], problem._replace(log_scale=0.0)
        own, guess = None, float(np.fmax(means[place], ceilings[place]))
        if is_rare[place] and _is_choice_under_evidence(whole, literal):
            own = tilted(whole._replace(asked=literal), guess, rng, share.within(share.room / 2))
        if not own or is_bounded:
            weighed = ratio(
                weight_of(whole, literal, rng, share, is_rare[place] and not own), evidence()
            )
            own = own._replace(bounds=weighed.bounds) if own else weighed
        if own.estimate and own.estimate[1] < errors[place]:
            (means[place], errors[place]), ceilings[place] = own.estimate, math.nan
            methods.append(own.method)
        if own.bounds:
            lower, upper = bounds[place] = own.bounds
            means[place], ceilings[place] = np.clip((means[place], ceilings[place]), lower, upper)
    return Estimate(means, errors, ceilings, *found[3:])._replace(
        method=methods_of(methods)
    ), bounds


def _is_choice_under_evidence(problem: Problem, literal: Ints) -> bool:
    graph = problem.graph
    is_weighed = len(problem.observed) > 0 or not is_program(graph)
    return is_weighed and not graph.gates.is_gate[graph.variables_of(literal)].item()


def tilted(
    problem: Problem, guess: float, rng: np.random.Generator, budget: Budget
) -> Ratio | None:
    """A likelihood ratio on the one asked literal multiplies its odds, so that it is often drawn.

    The weight of the evidence is not needed, which is what fails where there is much of it.
    """
    tilt = 0.0
    while 0 < guess < 1 and not budget.is_used_up:
        tilt += math.log((1 - guess) / guess)
        own = problem.weighed(problem.asked, np.array([tilt]), np.zeros(1))
        sampling = Sampling(seed=int(rng.integers(1 << 62)))
        if (found := estimate_by_parts(own, sampling, budget).estimate) is None:
            break
        mean, error, ceiling = (float(each[0]) for each in found[:3])
        if Z_95 * error <= _ROUGH * mean * (1 - mean):
            log_odds = math.log(mean / (1 - mean)) - tilt
            estimate = math.exp(-np.logaddexp(0, -log_odds))
            return Ratio((estimate, estimate * error / mean / (1 - mean)), None, found.method)
        guess = min(np.fmax(mean, ceiling), 1 - error)
    return None


def ratio(part: Weight, whole: Weight) -> Ratio:
    lower = math.exp(part.lower - whole.upper)
    upper = math.exp(min(part.upper - whole.lower, 0.0)) if part.upper > -math.inf else 0.0
    bounds = (lower, upper) if lower or upper < 1 else None
    if part.estimate is None or whole.estimate is None:
        return Ratio(None, bounds, "")
    mean = min(max(math.exp(min(part.estimate.value - whole.estimate.value, 0.0)), lower), upper)
    error = math.hypot(part.estimate.error, whole.estimate.error)
    estimate = (mean, mean * error) if Z_95 * error <= _ROUGHEST else None
    return Ratio(estimate, bounds, part.method)


def weight_of(
    problem: Problem, literals: Ints, rng: np.random.Generator, budget: Budget, samples: bool = True
) -> Weight:
    """Where these literals hold too."""
    reduced = condition(problem._replace(asked=ints()).given(literals))
    if reduced is None or not reduced.graph.variable_count:
        log_z = reduced.log_scale if reduced else -math.inf
        return Weight(LogZ(log_z, 0.0), log_z, log_z, "propagation")
    if is_program(reduced.graph):
        return weight_of_program(reduced, rng, budget, samples)
    sampling = Sampling(seed=int(rng.integers(1 << 62)), partial=True)
    try:
        found = estimate_by_parts(reduced, sampling, budget).log_partition() if samples else None
    except ImpossibleEvidence:
        return Weight(LogZ(-math.inf, 0.0), upper=-math.inf, method="propagation")
    scaled = found and found._replace(value=found.value + reduced.log_scale)
    return Weight(scaled, method="importance sampling")


def weight_of_program(
    problem: Problem,
    rng: np.random.Generator,
    budget: Budget,
    samples: bool = True,
    needs_posterior: bool = False,
) -> Weight:
    """The bounds guide the sampler to causes that it might not meet, and then judge it."""
    from plang.infer.bdd.bounds import bounds_of
    from plang.infer.sampling.importance import JOB, weigh

    graph, likelihood, scale = problem.graph, problem.likelihood, problem.log_scale
    denied = (likelihood == 0).nonzero()[0]
    bounds = bounds_of(graph, 2 * denied + 1, budget.within(_BOUNDING * budget.room))
    # Uncertain evidence weighs a world by between its least and its largest likelihood.
    extremes = [
        pick.reduceat(np.where(likelihood > 0, likelihood, spare), graph.state_start[:-1])
        for pick, spare in ((np.minimum, 1.0), (np.maximum, 0.0))
    ]
    with np.errstate(divide="ignore"):
        lower, upper = (scale + np.log(bounds[:2]) + np.log(extremes).sum(axis=1)).tolist()
    budget.log(f"bounds: from {math.exp(lower):.6g} to {math.exp(upper):.6g}")
    if upper == -math.inf:
        return Weight(LogZ(upper, 0.0), lower, upper, "bounds")
    middle = LogZ((lower + upper) / 2, (upper - lower) / 2 / Z_95) if lower > -math.inf else None
    if not samples or (middle and middle.error < _PRECISE and not needs_posterior):
        return Weight(middle, lower, upper, "bounds")
    found = weigh(problem, bounds.posterior, rng, budget)
    if (
        not found
        or max(lower - scale - found.log_z, scale + found.log_z - upper) > _FAR * found.error
    ):
        return Weight(middle, lower, upper, "bounds")
    budget.log(f"{JOB}: {found.draws:,} draws")
    weight = Weight(LogZ(scale + found.log_z, found.error), lower, upper, JOB, found[2:4])
    is_closer = middle and middle.error < found.error
    return weight._replace(estimate=middle, method="bounds") if is_closer else weight
