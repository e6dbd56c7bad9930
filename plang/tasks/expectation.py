"""The expected sum of a number over the true instances of a goal."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from plang.formats.display import displayed
from plang.theory.job import Job


@displayed
class Expectation(NamedTuple):
    expectation: float
    method: str
    standard_error: float | None  # an upper bound; None where the expectation is exact

    @property
    def exact(self) -> bool:
        return self.standard_error is None

    def __float__(self) -> float:
        return self.expectation

    def json(self) -> dict[str, Any]:
        found = {"expectation": self.expectation, "method": self.method, "exact": self.exact}
        return found if self.exact else found | {"standard_error": self.standard_error}

    def text(self) -> str:
        if self.standard_error is None:
            return f"{self.expectation:.8g}"
        return f"{self.expectation:.4g} +- {1.96 * self.standard_error:.2g}"


def expect(job: Job, number: str, goal: str) -> Expectation:
    terms = job.theory.amounts(number, goal)
    amounts = np.array([amount for amount, _ in terms])
    solution = job.solve([handle for _, handle in terms])
    error = None
    if solution.sampled is not None:  # errors add up at most, however they are correlated
        error = float(abs(amounts[solution.sampled]) @ solution.estimate.standard_errors)
    total = math.fsum((amounts * solution.probabilities).tolist())
    return Expectation(total, solution.method, error)
