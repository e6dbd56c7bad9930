"""A random variable under one distribution, made exact by cutting its line where it is compared.

Each new cut splits one interval with a coin, whose probability is conditional on that interval.
So earlier literals keep their meaning, and a model can be asked about new thresholds later. A side
that is too rare for a float is several coins that all land its way.

A measured value is an interval too, so narrow that the density is constant on it. Observing it
conditions as the density does, and dividing by its width gives the density of the evidence.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from plang.ground.continuous.distributions import Distribution, Tails, log_complement
from plang.ground.program import FALSE, TRUE
from plang.ground.recorder import Recorder

DEEPEST = 2400.0  # the coins of one cut hold a probability down to exp(-DEEPEST)

_DEEPEST_COIN = 300.0
_LOG_NEGLIGIBLE = -70 * math.log(2)  # a measured value's width, beside a distribution's scale
_LOG_ROUNDING = -50 * math.log(2)  # and beside the value itself
_NARROW = 1e-3  # an interval with less of its tail's mass is integrated, not subtracted
_LEVEL = 0.02  # if its log density varies by less than this


class Cut(NamedTuple):
    """The line up to a value: just before it, or just after."""

    value: float
    after: bool


class FarTail(NamedTuple):
    """A side of a cut that is rarer than its coins make it, by the factor exp(-shortfall)."""

    literal: int
    shortfall: float


class _Coin(NamedTuple):
    outcome: int  # the rarer one; the other is the outcome before it
    cut: Cut
    means_before: bool


class Discretisation:
    """`scale` is the least of those of the variable's distributions."""

    def __init__(
        self, distribution: Distribution, scale: float, origin: int, recorder: Recorder
    ) -> None:
        self.distribution = distribution
        self.far_tails: list[FarTail] = []
        self._scale = scale
        self._origin = origin
        self._recorder = recorder
        self._cuts = [Cut(distribution.low, False), Cut(distribution.high, True)]
        self._below = [FALSE, TRUE]  # per cut: where the variable lies before it
        self._coins: list[_Coin] = []

    def between(self, start: Cut, end: Cut) -> int:
        sides = [self.before(start) ^ 1, self.before(end)]
        return FALSE if end <= start or sides[0] == sides[1] ^ 1 else self._recorder.all_of(sides)

    def before(self, cut: Cut) -> int:
        if self.distribution.counts and math.isfinite(
            cut.value
        ):  # one name for each gap between integers
            last = math.floor(cut.value) if cut.after else math.ceil(cut.value) - 1
            cut = Cut(last, True)
        at = bisect_left(self._cuts, cut)
        if at in (0, len(self._cuts)) or self._cuts[at] == cut:
            return self._below[min(at, len(self._cuts) - 1)]
        left, right = self.log_mass(self._cuts[at - 1], cut), self.log_mass(cut, self._cuts[at])
        lower, upper = self._below[at - 1 : at + 1]
        if min(left, right) > -math.inf:
            first = self._toss(cut, left - right)
            literal = self._recorder.any_of([lower, self._recorder.all_of([upper, first])])
        else:
            literal = upper if left > -math.inf else lower
        self._cuts.insert(at, cut)
        self._below.insert(at, literal)
        return literal

    def intervals(self) -> list[tuple[Cut, Cut]]:
        """Those between neighbouring cuts that have any probability."""
        return [ends for ends in pairwise(self._cuts) if self.log_mass(*ends) > -math.inf]

    def log_width(self, value: float) -> float:
        """Of the interval that stands for a value. All grids of one variable agree on it."""
        if self.distribution.counts:
            return 0.0
        beside_value = _LOG_ROUNDING + math.log(abs(value)) if value else math.inf
        return min(_LOG_NEGLIGIBLE + math.log(self._scale), beside_value)

    def log_density(self, value: float) -> float:
        """A value at which the density has no bound gets no interval, and is never measured."""
        distribution = self.distribution
        if not (math.isfinite(value) and distribution.low <= value <= distribution.high) or (
            distribution.counts and value % 1
        ):
            return -math.inf
        density = distribution.log_density(value)
        return density if density < math.inf else -math.inf

    def is_unbounded_at(self, value: float) -> bool:
        distribution = self.distribution
        is_end = math.isfinite(value) and value in (distribution.low, distribution.high)
        return is_end and distribution.log_density(value) == math.inf

    def outcomes_at(self, value: float) -> Iterator[tuple[int, int]]:
        """Per coin: the outcome that it has where the variable has this value, and the other."""
        for outcome, cut, means_before in self._coins:
            is_rare = (Cut(value, False) < cut) == means_before
            yield (outcome, outcome - 1) if is_rare else (outcome - 1, outcome)

    def _toss(self, cut: Cut, log_odds: float) -> int:
        """A literal for the side before a cut, with these odds."""
        recorder, depth = self._recorder, abs(log_odds) + math.log1p(math.exp(-abs(log_odds)))
        held = min(depth, DEEPEST)
        count, literals = math.ceil(held / _DEEPEST_COIN), []
        for _ in range(count):
            odds = -math.expm1(-held / count), math.exp(-held / count)
            outcome = recorder.choice(odds, self._origin) + 1
            self._coins.append(_Coin(outcome, cut, log_odds < 0))
            literals.append(recorder.outcome(outcome, self._origin))
        rare = recorder.all_of(literals)
        if depth > held:
            self.far_tails.append(FarTail(rare, depth - held))
        return rare if log_odds < 0 else rare ^ 1

    def log_mass(self, start: Cut, end: Cut) -> float:
        distribution, (a, _), (b, _) = self.distribution, start, end
        if a == b or (distribution.counts and a + start.after == b):
            return self.log_density(b) + self.log_width(b)
        (below_a, above_a), (below_b, above_b) = self._tails(start), self._tails(end)
        whole, excess = (below_b, below_a) if below_b < above_a else (above_a, above_b)
        if whole == -math.inf:
            return whole
        if whole - excess < _NARROW and not distribution.counts:
            left, middle, right = map(distribution.log_density, (a, a + (b - a) / 2, b))
            if abs(left - middle) + abs(right - middle) < _LEVEL:  # Simpson's rule
                mean = (math.exp(left - middle) + 4 + math.exp(right - middle)) / 6
                return math.log(b - a) + middle + math.log(mean)
        return whole + log_complement(excess - whole)

    def _tails(self, cut: Cut) -> Tails:
        if cut.value <= self.distribution.low and not (self.distribution.counts and cut.after):
            return -math.inf, 0
        return (
            (0, -math.inf)
            if cut.value >= self.distribution.high
            else self.distribution.log_tails(cut.value)
        )
