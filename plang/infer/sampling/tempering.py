"""Parallel tempering (Geyer, 1991), for many small regions that each have several modes.

Each chain has warmer replicas, which cross between modes with ease. Neighbours on that ladder trade
worlds by Metropolis' rule, and only the cold one is counted.
"""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from plang.arrays import Bools, Floats
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.infer.sampling.collapse import Limits
from plang.infer.sampling.gibbs import Gibbs
from plang.infer.sampling.lanes import LANES, Singles, Values
from plang.infer.sampling.sweep import Counts, Tilt
from plang.infer.sampling.tabled import Tabled
from plang.infer.sampling.walk import NO_COUNTS, Heat

_RUNGS, _SWEEPS = 12, 4  # of each replica, between two trades
_WIDEST_GAP, _GAP = 0.2, 2.2  # in log power; the second shrinks with the root of the variables
_PENALTY = 12.0  # for a broken constraint, at full power
_MOST_VARIABLES = 3000  # with more, the ladder is too short to warm anything
_SECONDS_PER_RUNG = 1e-4  # apart from the sweeps


class Tempered(Gibbs):
    """A world has its replicas below it, as further rows that nothing else looks at."""

    method = "gibbs with tempering"
    least_sweeps = 2 * _RUNGS  # for a world to pass down the ladder

    def __init__(self, tabled: Tabled, limits: Limits, budget: Budget) -> None:
        super().__init__(tabled, limits, budget)
        if not 0 < len(self.free) <= _MOST_VARIABLES:
            raise OutOfReach("there are too many variables for tempering")
        gap = min(_WIDEST_GAP, _GAP / math.sqrt(len(self.free)))
        powers = np.exp(-gap * np.arange(1, _RUNGS)).tolist()
        self._heats = [Heat(), *(Heat(power, _PENALTY * power) for power in powers)]
        self._levels = [Gibbs.level(self, heat) for heat in self._heats]
        self._rows, self.sizes = len(self.sizes), np.tile(self.sizes, _RUNGS)
        self.seconds = _RUNGS * ((_SWEEPS + 1) * self.seconds + _SECONDS_PER_RUNG)

    def level(self, heat: Heat) -> Singles:
        return self._levels[0] if heat == Heat() else super().level(heat)

    def advance(
        self, world: Values, level: Singles, sweeps: int, rng: np.random.Generator, counts: Counts
    ) -> None:
        replicas = np.split(world, _RUNGS)
        if level is not self._levels[0]:
            super().advance(replicas[0], level, sweeps, rng, counts)
            return
        for _ in range(sweeps):
            for replica, own in zip(replicas, self._levels, strict=True):
                super().advance(replica, own, _SWEEPS, rng, NO_COUNTS)
            self._trade(replicas, rng)
            super().advance(replicas[0], level, 1, rng, counts)

    def _trade(self, replicas: list[Values], rng: np.random.Generator) -> None:
        """The even pairs and then the odd ones, so that a world keeps its direction."""
        scores = np.array([self.score(replica) for replica in replicas])
        pairs = list(pairwise(range(_RUNGS)))
        for cold, warm in pairs[::2] + pairs[1::2]:
            soft, broken = scores[warm] - scores[cold]
            power, penalty = np.subtract(self._heats[cold], self._heats[warm])
            trades = power * soft - penalty * broken + rng.exponential(size=LANES) > 0
            for rows in replicas, scores:
                rows[cold][:, trades], rows[warm][:, trades] = (
                    rows[warm][:, trades],
                    rows[cold][:, trades],
                )

    def steer(
        self, world: Values, heat: Heat, tilt: Tilt, sweeps: int, rng: np.random.Generator
    ) -> None:
        super().steer(world[: self._rows], heat, tilt, sweeps, rng)

    def score(self, world: Values) -> tuple[Floats, Floats]:
        return super().score(world[: self._rows])

    def repair(
        self,
        world: Values,
        effort: int,
        rng: np.random.Generator,
        budget: Budget,
        held: Bools | None = None,
    ) -> None:
        own = None if held is None else held[: self._rows]
        super().repair(world[: self._rows], effort, rng, budget, own)

    def attend(self, need: Floats, rng: np.random.Generator, budget: Budget) -> float:
        return 0.0

    def coupled(self) -> None:
        return None
