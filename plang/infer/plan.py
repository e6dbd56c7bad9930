"""What every exact engine is asked, and what it gives back.

An engine is a function `(graph, question, budget) -> Plan` that raises `OutOfReach` as soon as it
predicts or finds that it cannot keep to the budget. A plan depends on the graph's structure and on
the question, never on numbers, so it serves other evidence, other parameters and batches of both.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, ints
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph


class Operation(Flag):
    """What a plan is needed for."""

    ONCE = auto()  # `marginals`, of one row and one time
    MARGINALS = auto()
    DERIVATIVES = auto()
    DRAW = auto()
    BEST = auto()
    JOINT = auto()


class Question(NamedTuple):
    """No field has repeats, but a variable may be in several fields."""

    asked: Ints = ints()  # for `marginals` and `draw`
    observed: Ints = ints()  # those that `Numbers.likelihood` weighs
    maximised: Ints = ints()  # for `best`; a plan with any serves only `best`
    kept: Ints = ints()  # for `joint`; a plan with any serves only `joint`
    ruled_out: Ints = ints()  # states, of observed variables, whose likelihood will always be 0
    unread: Ints = ints()  # states, of asked gates, whose probability need not be precise
    needs: Operation = Operation.MARGINALS  # where nothing is maximised or kept

    @property
    def operation(self) -> Operation:
        if len(self.maximised):
            return Operation.BEST
        return Operation.JOINT if len(self.kept) else self.needs


class Numbers(NamedTuple):
    """A batch of rows. An array with one row stands for all rows.

    Z, for a row, is the sum over all worlds of the world's weight times its states' likelihoods.
    """

    values: Floats  # [row, table entry], in place of `FactorGraph.values`
    likelihood: Floats  # [row, state in `graph.states_of(question.observed)`]

    @property
    def rows(self) -> int:
        return len(self.likelihood) if len(self.values) == 1 else len(self.values)


class Plan:
    """It has `marginals`, and the other operations that its engine's row in the planner lists.

    Nothing underflows: log Z is -inf only where Z is zero, and that row's results are zero.
    A plan may be run from several threads at once, and can be pickled.
    """

    method: str  # the engine's name, as users see it
    seconds: float  # the predicted work of `marginals` on one row

    def marginals(self, numbers: Numbers, budget: Budget) -> tuple[Floats, Floats]:
        """log Z by row, and probabilities by [row, state in `graph.states_of(question.asked)`]."""
        raise NotImplementedError

    def derivatives(
        self, numbers: Numbers, budget: Budget, row_weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """log Z by row, and its derivatives by [row, table entry], entries of zero included.

        With `row_weights`, the derivatives are one row: the weighted sum of all rows. A plan may
        use the fact that a conditional table's row sums to 1, so only the differences within such
        a row are fixed. Entry times derivative is an expected count that EM can use.
        """
        raise NotImplementedError

    def draw(self, numbers: Numbers, budget: Budget, count: int, rng: np.random.Generator) -> Ints:
        """Independent worlds for one row with Z > 0: values by [draw, asked variable]."""
        raise NotImplementedError

    def best(self, numbers: Numbers, budget: Budget) -> tuple[float, Ints]:
        """For one row: the log of the largest share of Z that one joint value of the maximised
        variables has (not divided by Z), and that value."""
        raise NotImplementedError

    def joint(self, numbers: Numbers, budget: Budget) -> tuple[float, Floats]:
        """For one row: log Z, and the distribution with one axis for each kept variable."""
        raise NotImplementedError


Compile = Callable[[FactorGraph, Question, Budget], Plan]
