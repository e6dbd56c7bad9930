"""How much searching is allowed before the engine gives way to another."""

from __future__ import annotations

from plang.budget import Budget
from plang.errors import OutOfReach

_FIRST_ALLOWANCE = 1_000
_ALLOWANCE_PER_ANSWER = 300
_ALLOWANCE_PER_LITERAL = 0.5
_CHARGE_FOR_WORK = 0.02  # per step; one of search costs 1
_STEPS_BETWEEN_CHECKS = 2_000
_SECONDS_PER_STEP = 1e-6
_BYTES_PER_STEP = 150
JOB = "compiling a d-tree"


class Effort:
    """Work is counted in steps of about one literal.

    Following a structure that is there mostly takes time in proportion to it. Searching for one
    may take exponential time. So the engine has an allowance, which grows with
    the rules read and the answers found, and from which searching takes far more.
    """

    def __init__(self, budget: Budget) -> None:
        self._steps = 0
        self._budget = budget
        self._allowance = float(_FIRST_ALLOWANCE)
        self._paid = 0  # steps

    def work(self, steps: int) -> None:
        self._steps += steps
        self._allowance -= _CHARGE_FOR_WORK * steps
        if self._allowance < 0:
            raise OutOfReach("the proofs are neither independent nor exclusive")
        if self._steps >= self._paid + _STEPS_BETWEEN_CHECKS:
            self._budget.spend(_SECONDS_PER_STEP * (self._steps - self._paid))
            self._paid = self._steps
            self._budget.check(JOB, memory=_BYTES_PER_STEP * self._steps)

    def search(self, steps: int) -> None:
        self._allowance -= steps
        self.work(steps)

    def read(self, literals: int) -> None:
        self._allowance += _ALLOWANCE_PER_LITERAL * literals

    def reward(self) -> None:
        self._allowance += _ALLOWANCE_PER_ANSWER
