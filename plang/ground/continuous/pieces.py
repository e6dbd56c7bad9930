"""A distribution between two neighbouring cuts.

Nothing in a program tells two values there apart, so no evidence changes its shape. Any posterior
of a random variable is a mixture of its pieces.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from plang.errors import OutOfReach
from plang.ground.continuous.discretisation import Cut, Discretisation
from plang.ground.continuous.thresholds import first_float, first_place

_TAIL = 1e-18  # a share of a piece that changes no mean
_MOST_VALUES = 1_000_000  # of a count, to add up one by one
_REACH, _FINEST, _AGREEMENT = 3.25, 1 / 256, 1e-9  # of the tanh-sinh rule


class Piece:
    def __init__(self, grid: Discretisation, start: Cut, end: Cut) -> None:
        self.counts = grid.distribution.counts
        self._grid, self._start, self._end = grid, start, end

    @cached_property
    def _log_mass(self) -> float:
        return self._grid.log_mass(self._start, self._end)

    def share(self, value: float, above: bool = False) -> float:
        """The part of it that is at most a value, or else above that."""
        cut = Cut(math.floor(value) if self.counts else value, True)
        if not self._start < cut < self._end:
            return float((cut >= self._end) != above)
        ends = (cut, self._end) if above else (self._start, cut)
        return min(math.exp(self._grid.log_mass(*ends) - self._log_mass), 1.0)

    def quantile(self, share: float, from_above: bool = False) -> float:
        def is_reached(value: float) -> bool:
            return self.share(value, True) <= share if from_above else self.share(value) >= share

        if self._start.value == self._end.value:
            return self._end.value
        return first_place(is_reached, 0) if self.counts else first_float(is_reached)

    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""
        if self._start.value == self._end.value:
            return self._end.value, 0.0
        if not self.counts:
            return self._integrated()
        low, high = int(self.quantile(_TAIL)), int(self.quantile(_TAIL, from_above=True))
        if high - low > _MOST_VALUES:
            raise OutOfReach(
                f"this count is spread over {high - low:,} values, which are too many to add up",
                help="a normal distribution is as good at that size",
            )
        logs = np.array([self._grid.log_density(value) for value in range(low, high + 1)])
        return _moments([*range(low, high + 1)], np.exp(logs - logs.max()).tolist())

    def _integrated(self) -> tuple[float, float]:
        """Of the quantile function, whose only trouble is at its ends, by the tanh-sinh rule."""
        values, weights = [self.quantile(0.5)], [0.25]
        step, before = 0.25, (math.nan, math.nan)
        places = np.arange(step, _REACH, step)
        while step >= _FINEST:
            for place in places.tolist():
                share = 1 / (1 + math.exp(math.pi * math.sinh(place)))
                values += [self.quantile(share), self.quantile(share, from_above=True)]
                weights += [math.cosh(place) * share * (1 - share)] * 2
            mean, variance = _moments(values, weights)
            change = abs(mean - before[0]) + abs(math.sqrt(variance) - before[1])
            if change <= _AGREEMENT * math.sqrt(variance) + 16 * math.ulp(mean):
                return mean, variance
            step, before = step / 2, (mean, math.sqrt(variance))
            places = np.arange(step, _REACH, 2 * step)
        raise OutOfReach("this distribution is too extreme for its mean to be integrated")


def _moments(values: list[float], weights: list[float]) -> tuple[float, float]:
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = np.array(values, dtype=np.float64) - values[0]
        mean = np.average(offsets, weights=weights)
        return float(values[0] + mean), float(np.average((offsets - mean) ** 2, weights=weights))
