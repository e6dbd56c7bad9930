"""The probability of a rare event over independent choices, by adaptive importance sampling.

Flattened probabilities make the event common, and show its causes. The estimate comes from fresh
draws of a mixture of proposals, each draw being weighed against all of them (Veach and Guibas
1995). It is given only once a search for what the mixture seldom draws has come to nothing.

    choices     the distributions that flatten them
    implicants  minimal sets of states that bring the event about, as one proposal
    learning    more proposals, by the cross-entropy method
    batches     draws and weighs worlds
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats
from plang.budget import Budget
from plang.graph.problem import Problem
from plang.infer.sampling.estimates import Z_95
from plang.infer.sampling.importance.batches import Sampler, Tally
from plang.infer.sampling.importance.learning import Learning

JOB = "importance sampling"
_PRECISION, _ROUGHEST = 0.005, 0.25  # half-widths of the 95% interval, beside the estimate
_FEW_EFFECTIVE = 200
_LEARNING = 0.75  # its share of the work


class Weighed(NamedTuple):
    log_z: float
    error: float  # the standard one
    posterior: Floats  # per table entry
    errors: Floats
    draws: int


def weigh(
    problem: Problem, guide: Floats | None, rng: np.random.Generator, budget: Budget
) -> Weighed | None:
    """Without the problem's scale. `guide` is the posterior in some part of the event."""
    sampler = Sampler(problem, rng, budget)
    learning = Learning(sampler, budget.within(_LEARNING * budget.room))

    def error(tally: Tally) -> float:
        """It allows for three of the heaviest draws, none of which may have come yet."""
        return math.hypot(tally.error, 3 * learning.heaviest_draw(tally.log_z) / tally.draws / Z_95)

    if (proposals := learning.proposals(guide)) is None:
        budget.log(f"{JOB}: no proposals were found that cover the event")
        return None
    prior = sampler.choices.tempered(1)
    tally = sampler.tally(prior, proposals, lambda own: Z_95 * error(own) < _PRECISION, math.inf)
    if Z_95 * error(tally) > _ROUGHEST or tally.effective < _FEW_EFFECTIVE:
        budget.log(f"{JOB}: the weights are too uneven")
        return None
    return Weighed(tally.log_z, error(tally), *sampler.posterior(tally), tally.draws)
