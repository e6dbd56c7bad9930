"""The total weight of a walk's worlds, by annealed importance sampling (Neal, 2001).

Annealing starts from a *sketch*, in which the variables are independent and have the chains'
marginals. That may miss a mode, and then gives too little. So the chains' own worlds are also
annealed back to the sketch, and a number is given only if the two ways agree.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, owners, starts, take_rows
from plang.budget import Budget
from plang.infer.sampling.estimates import LogZ
from plang.infer.sampling.lanes import LANES, Values
from plang.infer.sampling.sweep import Tilt
from plang.infer.sampling.walk import Heat, Walk

_STEP_SECONDS = 1e-4  # apart from the sweep and the scoring
_FIRST_STEPS = 4
_LEAST_EVENNESS = 0.3  # the effective share of the draws
_EVEN_VARIANCE = 1.5  # of log weights that are about so even
_MOST_GROWTH = 20.0  # of the steps, in one round
_FAR = 3.0  # standard errors between the two ways


class Sketches(NamedTuple):
    variables: Ints  # the walk's free ones
    start: Ints  # per variable, and one past the last: rows
    logs: Floats  # by [row, mode]: the log probability of a state

    @classmethod
    def of(cls, walk: Walk, marginals: Floats, floor: float) -> Sketches:
        """From probabilities by [slot, mode], which the first state of each variable lacks."""
        start, states = take_rows(starts(walk.sizes), walk.free)
        chances = np.pad(marginals, [(0, 1), (0, 0)])[walk.slots.of_state[states]]
        chances[start[:-1]] = 0
        chances[start[:-1]] = 1 - np.add.reduceat(chances, start[:-1])
        chances = chances.clip(0) + floor
        totals = np.add.reduceat(chances, start[:-1])
        return cls(walk.free, start, np.log(chances / totals[owners(start)]))

    def draw(self, world: Values, mode: Ints, rng: np.random.Generator) -> None:
        """Set the free variables of each lane from the sketch of its mode."""
        owner = owners(self.start)
        below = np.exp(self.logs[:, mode]).cumsum(axis=0) - owner[:, None]
        passed = below < rng.random((len(self.variables), len(mode)))[owner]
        passed[self.start[1:] - 1] = False
        world[self.variables] = np.add.reduceat(passed, self.start[:-1], dtype=np.uint16)

    def log_density(self, world: Values, mode: Ints | int) -> Floats:
        """Per lane."""
        return self.logs[self.start[:-1, None] + world[self.variables], mode].sum(axis=0)


def step_seconds(walk: Walk) -> float:
    return 3 * walk.seconds + _STEP_SECONDS


def annealed(
    walk: Walk,
    sketches: Sketches,
    mode: Ints,
    world: Values,
    stages: Floats,
    rng: np.random.Generator,
    budget: Budget,
) -> Floats:
    """Take each lane through these stages, from its sketch at 0 to the posterior at 1, or back.

    Gives the lanes' log weights.
    """
    tilt, log_weight = (
        Tilt.of(walk.sizes, sketches.variables, sketches.logs[:, mode]),
        np.zeros(LANES),
    )
    walk.steer(world, Heat(), tilt, 0, rng)
    for before, after in pairwise(Heat.at(p)._replace(power=p) for p in (stages**2).tolist()):
        budget.check("sampling")
        soft, broken = walk.score(world)
        log_weight += (after.power - before.power) * (soft - sketches.log_density(world, mode))
        log_weight -= (after.penalty - before.penalty) * broken
        if after.power == 1:
            log_weight[broken > 0] = -np.inf
        else:
            fading = tilt._replace(logs=tilt.logs * np.float32(1 - after.power))
            walk.steer(world, after, fading, 1, rng)
    return log_weight


def both_ways(
    walk: Walk,
    sketches: Sketches,
    worlds: Sequence[Values],
    rng: np.random.Generator,
    budget: Budget,
) -> LogZ:
    """From one sketch and bundles of posterior worlds, half of which go each way, with ever more
    steps. It ends, or raises `OutOfReach`."""
    steps, mode, half = _FIRST_STEPS, np.zeros(LANES, dtype=np.int64), len(worlds) // 2

    def run(shard: tuple[Values, Floats, np.random.Generator]) -> Floats:
        world, stages, own = shard[0].copy(), *shard[1:]
        if stages[0] == 0:
            sketches.draw(world, mode, own)
        return annealed(walk, sketches, mode, world, stages, own, budget)

    while True:
        seconds = steps * len(worlds) * step_seconds(walk)
        budget.check("annealing", seconds)
        budget.spend(seconds)
        stages = np.linspace(0, 1, steps + 1)
        ways = [stages if place < half else stages[::-1] for place in range(len(worlds))]
        logs = budget.map(run, list(zip(worlds, ways, rng.spawn(len(worlds)), strict=True)))
        forth = np.concatenate(logs[:half])
        (there, evenness), (back, back_evenness) = map(_log_mean, (forth, np.hstack(logs[half:])))
        gap, noise = there.value + back.value, math.hypot(there.error, back.error)
        if min(evenness, back_evenness) >= _LEAST_EVENNESS and abs(gap) <= _FAR * noise + 1e-6:
            error = max(there.error, back.error, abs(gap) / 2)
            return LogZ(there.value - gap / 2 + walk.log_scale, error)
        # The variance of the log weights falls in proportion to the steps.
        variance = np.var(forth, where=np.isfinite(forth)) if evenness else _MOST_GROWTH
        wanted = min(variance / _EVEN_VARIANCE, _MOST_GROWTH)
        steps = int(steps * max(min(wanted, budget.room / seconds), 0.6 * wanted, 2))


def _log_mean(log_weights: Floats) -> tuple[LogZ, float]:
    """With the effective share of the draws."""
    if (top := float(log_weights.max())) == -math.inf:
        return LogZ(top, math.inf), 0.0
    weights = np.exp(log_weights - top)
    mean, error = weights.mean(), weights.std(ddof=1) / math.sqrt(len(weights))
    error = math.hypot(error / mean, 0.5 / len(weights))  # for what is too rare to be drawn
    return LogZ(top + math.log(mean), error), float(mean**2 / (weights**2).mean())
