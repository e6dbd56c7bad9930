"""Whether two groups of atoms are independent in the distribution, given the evidence."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from plang.errors import PlangError
from plang.formats.display import Block, Grid, displayed, plain
from plang.formats.layout import first_few, in_brief, probability_of
from plang.graph.dependencies import moral_parts, parents
from plang.graph.edit import relevant
from plang.tasks.logic.joint import (
    Column,
    Family,
    Joint,
    Names,
    columns,
    conditional,
    distribution,
    families,
    small_figure,
)
from plang.theory.job import Job

TOLERANCE = 1e-10  # relative; the engines' rounding errors are far smaller
_LOG_ROUNDING = 1e-14  # of a log, beside its size


class Comparison(NamedTuple):
    """P(a, b | given) beside P(a | given) and P(b | given), for one joint value of each."""

    a: list[str]
    b: list[str]
    given: list[str]
    joint: float
    of_a: float
    of_b: float
    logs: tuple[float, ...]  # of those three, which may be too small for floats

    def json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "logs"}

    def grid(self, evidence: list[str]) -> Grid:
        a, b, given = self.a, self.b, self.given + in_brief(evidence)
        product = f"{probability_of(a, given)} * {probability_of(b, given)}"
        left, of_a, of_b = map(small_figure, (self.joint, self.of_a, self.of_b), self.logs)
        right = small_figure(self.of_a * self.of_b, sum(self.logs[1:]))
        if left == right and not math.isclose(self.joint, self.of_a * self.of_b, rel_tol=TOLERANCE):
            left, right = f"{self.joint:.13g}", f"{self.of_a * self.of_b:.13g}"
        rows = [
            [probability_of(a + b, given), f"= {left}"],
            [product, f"= {of_a} * {of_b} = {right}"],
        ]
        return Grid(rows)


@displayed
class Independence(NamedTuple):
    """It is true, as a Python value, where they are independent."""

    independent: bool
    a: list[str]
    b: list[str]
    given: list[str]
    evidence: list[str]
    comparison: Comparison | None  # the furthest from independence; None if the structure decides

    def __bool__(self) -> bool:
        return self.independent

    @property
    def counterexample(self) -> Comparison | None:
        return None if self.independent else self.comparison

    def json(self) -> dict[str, Any]:
        example = self.counterexample
        return {"independent": self.independent, "counterexample": example and example.json()}

    def text(self) -> str:
        return plain(self.blocks())

    def blocks(self) -> list[Block]:
        a, b = (f"[{first_few(side)}]" if len(side) > 1 else side[0] for side in (self.a, self.b))
        verdict = f"{a} and {b} are {'' if self.independent else 'not '}independent"
        known = self.given + in_brief(self.evidence)
        verdict += f" given {first_few(known)}." if known else "."
        if self.comparison is None:
            return [verdict, "No influence passes between them, whatever the probabilities are."]
        reason = "The product rule holds for all their values, as in" if self else "For example"
        return [verdict, f"{reason}:", self.comparison.grid(self.evidence)]


def independent(job: Job, a: Names, b: Names, given: Names = ()) -> Independence:
    sides = [families(job, names) for names in (a, b, given)]
    if not (sides[0] and sides[1]):
        raise PlangError("each side needs at least one atom")
    first, second, conditions = ([family.name for family in side] for side in sides)
    evidence = job.evidence()
    if _is_separated(job, sides):
        distribution(job, [])  # impossible evidence is an error all the same
        return Independence(True, first, second, conditions, evidence, None)
    shown = [[column for family in side for column in columns(job, family)] for side in sides]
    table = distribution(job, [column for side in shown for column in side])
    sizes = [math.prod(len(column.values) for column in side) for side in shown]
    holds, comparison = _compare(table, sizes, shown)
    return Independence(holds, first, second, conditions, evidence, comparison)


def _compare(whole: Joint, sizes: list[int], shown: list[list[Column]]) -> tuple[bool, Comparison]:
    """`sizes` counts the joint values of each side, and of what is given."""
    table, rows = whole.chances.reshape(sizes), whole.logs.reshape(sizes)
    tolerance = TOLERANCE - _LOG_ROUNDING * rows[rows > -math.inf].min()
    joint, logs = conditional(table, rows, (0, 1))
    log_a, log_b = np.logaddexp.reduce(logs, axis=1), np.logaddexp.reduce(logs, axis=0)
    log_product = log_a[:, None] + log_b
    differs = ~np.isclose(logs, log_product, rtol=0, atol=tolerance)
    if differs.any():
        larger, smaller = np.maximum(logs, log_product), np.minimum(logs, log_product)
        log_gap = np.full(table.shape, -math.inf)
        log_gap[differs] = larger[differs] + np.log(-np.expm1(smaller[differs] - larger[differs]))
        ranking = log_gap >= log_gap.max() - tolerance
    else:
        ranking = logs > -math.inf
    a, b, c = cell = np.unravel_index(ranking.argmax(), table.shape)
    shown_rows = np.array([rows[cell], rows[a, :, c].max(), rows[:, b, c].max()])
    whole.check_known(shown_rows if differs.any() else rows)
    first, second, given = (_formulas(side, int(at)) for side, at in zip(shown, cell, strict=True))
    numbers = float(joint[cell]), float(joint[a, :, c].sum()), float(joint[:, b, c].sum())
    own_logs = float(logs[cell]), float(log_a[a, c]), float(log_b[b, c])
    return not differs.any(), Comparison(first, second, given, *numbers, own_logs)


def _formulas(side: list[Column], joint_value: int) -> list[str]:
    values = np.unravel_index(joint_value, [len(column.values) for column in side])
    return [column.values[value].formula for column, value in zip(side, values, strict=True)]


def _is_separated(job: Job, sides: list[list[Family]]) -> bool:
    """Whether the known variables cut every chain of factors from one side to the other."""
    handles = [[event.handle for family in side for event in family.events] for side in sides]
    problem = job.problem([handle for own in handles for handle in own])
    a, b, given = map(job.grounded().literals, handles)
    graph, count = problem.graph, problem.graph.variable_count
    matters = relevant(graph, problem.asked_variables, problem.observed)
    unknown = problem.likelihood > 0
    unknown[given >> 1] = False  # of such a state, it is known whether it is taken
    is_open = matters & (np.bincount(graph.state_owner[unknown], minlength=count) > 1)
    part, _ = moral_parts(graph, parents(graph), matters, is_open)
    first, second = (side[is_open[side]] for side in map(graph.variables_of, (a, b)))
    return not np.isin(part[first], part[second]).any()
