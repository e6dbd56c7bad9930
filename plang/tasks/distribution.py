"""The distribution of a number given the evidence: its mean, its quantiles and a histogram."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from plang.errors import PlangError
from plang.formats.display import Block, Grid, displayed, plain
from plang.formats.layout import figure, first_few
from plang.ground.continuous.thresholds import first_float
from plang.syntax.terms import is_ground
from plang.tasks.logic.joint import Column, Family, Value, columns, differences, families
from plang.theory.job import Job
from plang.theory.program import as_program

_LEVELS = 0.025, 0.25, 0.5, 0.75, 0.975
_BINS, _MOST_VALUES = 16, 24  # about so many bars, unless whole values can have one each
_UNSHOWN = 0.001  # of the probability at each end, which shares one bar
_BAR_CELLS = 40
_FAR = 100  # deviations from zero


class _Part(Protocol):
    counts: bool  # whether its values are whole

    def share(self, value: float, above: bool = False) -> float: ...

    def moments(self) -> tuple[float, float]: ...


class _Point:
    def __init__(self, value: float) -> None:
        self.value, self.counts = value, value.is_integer()

    def share(self, value: float, above: bool = False) -> float:
        return float((self.value <= value) != above)

    def moments(self) -> tuple[float, float]:
        return self.value, 0.0


class Bin(NamedTuple):
    """The values above `low`, up to and with `high`."""

    label: str
    low: float
    high: float
    probability: float


@displayed
class Distribution:
    """Of a number, in the worlds where it has a value. `defined` is the probability of those."""

    def __init__(
        self, name: str, parts: list[tuple[float, _Part, float]], how: str, exact: bool
    ) -> None:
        """Each part comes between its probability and the standard error of that."""
        self.name, self._how, self.exact = name, how, exact
        self.defined = min(math.fsum(p for p, _, _ in parts), 1.0)
        self._parts = [(p / self.defined, part) for p, part, _ in parts if p]
        weights = np.array([p for p, _ in self._parts])
        means, variances = np.array([part.moments() for _, part in self._parts]).T
        self.mean = float(means[0] + weights @ (means - means[0]))
        self.deviation = math.sqrt(weights @ (variances + (means - self.mean) ** 2))
        self.mean *= abs(self.mean) > 1e-12 * self.deviation  # below that it is rounding
        # Errors add up at most, however they are correlated.
        errors = [error * abs(part.moments()[0] - self.mean) for _, part, error in parts if error]
        self.standard_error = None if exact else sum(errors) / self.defined
        self.quantiles = {level: self.quantile(level) for level in _LEVELS}
        self.bins = self._bins()

    def __float__(self) -> float:
        return self.mean

    def cdf(self, value: float) -> float:
        """The probability that it is at most this value."""
        if math.isinf(value):
            return float(value > 0)
        return min(math.fsum(p * part.share(value) for p, part in self._parts), 1.0)

    def quantile(self, level: float) -> float:
        """The least value at which `cdf` reaches a level."""
        if not 0 < level < 1:
            raise PlangError(f"a quantile's level must be between 0 and 1, not {level}")
        found = first_float(lambda value: self.cdf(value) >= level * (1 - 1e-14))
        return found if abs(found) > 1e-12 * self.deviation else 0.0

    def _bins(self) -> list[Bin]:
        points = sorted({part.value for _, part in self._parts if isinstance(part, _Point)})
        if 0 < len(points) <= _MOST_VALUES:
            edges = [-math.inf, *points]
            return [self._bin(f"{high:.12g}", low, high) for low, high in pairwise(edges)]
        low, high = self.quantile(_UNSHOWN), self.quantile(1 - _UNSHOWN)
        if not self.deviation:
            return [Bin(f"{high:.12g}", -math.inf, high, 1.0)]
        counts = all(part.counts for _, part in self._parts)
        step = _round((high - low or self.deviation) / _BINS)
        step = 1 if counts and high - low < _MOST_VALUES else step
        first = math.floor(low / step) - (counts and not low % step)
        edges = [step * n for n in range(first, math.ceil(high / step) + 1)]
        bins = [self._bin(f"up to {edges[0]:.12g}", -math.inf, edges[0])]
        for start, end in pairwise(edges):
            label = f"{start + counts:.12g} to " * (not counts or step > 1) + f"{end:.12g}"
            bins.append(self._bin(label, start, end))
        bins.append(self._bin(f"over {edges[-1]:.12g}", edges[-1], math.inf))
        return bins[bins[0].probability < 1e-12 : len(bins) - (bins[-1].probability < 1e-12)]

    def _bin(self, label: str, low: float, high: float) -> Bin:
        return Bin(label, low, high, max(self.cdf(high) - self.cdf(low), 0.0))

    def blocks(self, bars: bool = False) -> list[Block]:
        offset = abs(self.mean) / self.deviation if self.deviation else math.inf
        more = int(math.log10(min(offset, 1e9) + 1)) if offset > _FAR else 0  # to show the spread
        mean, digits = f"{self.mean + 0.0:.{8 + min(more, 7)}g}", 6 if self.exact else 3
        if self.standard_error is not None:
            mean = f"{self.mean:.{4 + more}g} +- {1.96 * self.standard_error:.2g}"
        quantiles = (f"{value:.{digits + more}g}" for value in self.quantiles.values())
        low, _, median, _, high = quantiles
        summary = [["mean", mean], ["standard deviation", f"{self.deviation:.{digits}g}"]]
        summary += [["median", median], ["middle 95%", f"{low} to {high}"]]
        top = max(own.probability for own in self.bins)
        shares = [own.probability / top for own in self.bins]
        rows = [
            [own.label, f"{own.probability:.4f}", *["█" * round(_BAR_CELLS * share)] * bars]
            for own, share in zip(self.bins, shares, strict=True)
        ]
        blocks: list[Block] = [f"{self.name}: {self._how}"]
        if self.defined < 1 - 1e-9:
            blocks.append(f"It has a value with probability {figure(self.defined)}. If it has one:")
        return [*blocks, Grid(summary), "", Grid(rows, shares=shares)]

    def text(self) -> str:
        return plain(self.blocks(bars=True))

    def json(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("mean", "deviation", "defined", "exact")}
        found |= {"quantiles": self.quantiles, "bins": [own._asdict() for own in self.bins]}
        return found if self.exact else found | {"standard_error": self.standard_error}


def _round(least: float) -> float:
    """The next of 1, 2, 5, 10 and so on."""
    unit: float = 10 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)


def distribution(job: Job, variable: str) -> Distribution:
    parts = _parts(job, variable)
    solution = job.solve([handle for _, handle in parts])
    if not solution.probabilities.any():
        where = "that agrees with the evidence" if solution.sampled is None else "that was drawn"
        raise PlangError(f"`{variable}` has a value in no world {where}")
    errors = np.zeros(len(parts))
    if solution.sampled is not None:
        errors[solution.sampled] = solution.estimate.standard_errors
    how = "exact" if solution.sampled is None else f"estimated by {solution.method}"
    how += f", given {first_few(job.evidence(), 4)}" if job.observations else ""
    each = zip(solution.probabilities.tolist(), [p for p, _ in parts], errors.tolist(), strict=True)
    return Distribution(variable, list(each), how, solution.sampled is None)


def _columns(job: Job, family: Family) -> list[Column]:
    """A table would show a lone instance as true or false."""
    name, (only, *others) = family
    if others or only.name == name:
        return columns(job, family)
    return [Column(name, [Value(differences([name, only.name])[1], only.name, (only.handle,))])]


def _parts(job: Job, variable: str) -> Sequence[tuple[_Part, int]]:
    """They exclude each other, and each comes with its handle."""
    program = as_program(job.theory)
    if program and (term := program.read(variable)) in (program.grounder.random_variables or ()):
        if not is_ground(term):
            raise PlangError(f"`{variable}` stands for several variables", help="name one of them")
        return program.grounder.pieces(term)
    hint = "name a `~` variable, or one whose values are numbers; `table` shows any other"
    found = [column for family in families(job, variable) for column in _columns(job, family)]
    if len(found) != 1:
        raise PlangError(f"`{variable}` can have several values at once", help=hint)
    parts = []
    for label, _, handles in found[0].values:
        if label == "none" and handles[0] & 1:
            continue
        try:
            value = float(label)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise PlangError(f"the value `{label}` of `{variable}` is not a number", help=hint)
        parts.append((_Point(value), handles[0]))
    return parts
