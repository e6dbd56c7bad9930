"""The joint or conditional table of some atoms, with the sums behind it."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from itertools import product
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import Floats, ints
from plang.errors import OutOfReach, PlangError
from plang.formats.display import Block, Grid, displayed, plain
from plang.formats.layout import LINE, figure, first_few, in_brief, probability_of
from plang.graph.edit import relevant
from plang.infer.solver import numbers_of, question_of, solve
from plang.tasks.logic.joint import (
    Column,
    Names,
    columns,
    conditional,
    distribution,
    families,
    is_faint,
    literals_of,
    small_figure,
)
from plang.theory.job import Job

_WIDEST_TITLE = 40
_MOST_CELLS_FOR_TERMS, _MOST_TERMS_PER_ROW = 1 << 12, 8


class Row(NamedTuple):
    values: tuple[str, ...]  # per column, the given ones first
    joint: float  # the probability of these values and the evidence
    probability: float | None  # given the evidence and the given values; None where those cannot be
    terms: tuple[float, ...]  # that sum to `joint`, one for each value of the hidden; only if few
    log_joint: float  # these two are -inf if the row is impossible, and NaN if too rare to know
    log_probability: float

    def json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if "log" not in name}


@displayed
class JointTable(NamedTuple):
    given: list[str]
    asked: list[str]
    rows: list[Row]
    evidence: list[str]
    hidden: list[str]
    log_evidence: float

    def json(self) -> dict[str, Any]:
        return {
            "columns": self.given + self.asked,
            "given": self.given,
            "rows": [row.json() for row in self.rows],
            "hidden": self.hidden,
            "log_evidence": self.log_evidence,
        }

    def text(self) -> str:
        """Where the columns' names leave no room for the numbers, letters stand for them."""
        names = self.given + self.asked
        blocks = self.blocks()
        is_wide = max(map(len, plain(blocks[:1]).splitlines())) > LINE
        if is_wide and len(names) <= len(ascii_uppercase):
            letters, count = list(ascii_uppercase[: len(names)]), len(self.given)
            brief = self._replace(given=letters[:count], asked=letters[count:])
            key = [f"{letter} is {name}" for letter, name in zip(letters, names, strict=True)]
            blocks = [*key, "", *brief.blocks()]
        return plain(blocks).rstrip()

    def blocks(self) -> list[Block]:
        names, conditions = self.given + self.asked, self.given + self.evidence
        seen = in_brief(self.evidence)
        has_terms = any(len(row.terms) > 1 for row in self.rows)
        titles = probability_of(names + seen), probability_of(self.asked, self.given + seen)
        if len(titles[0]) > _WIDEST_TITLE:
            titles = "joint", "conditional"
        lines = [[*names, *["sum"] * has_terms, *titles[: 1 + bool(conditions)]]]
        shares: list[float | None] = [None]
        for group in self._groups():
            for row in group:
                cells = [" + ".join(map(figure, row.terms))] * has_terms
                cells.append(small_figure(row.joint, row.log_joint))
                chance = "undefined"
                if row.probability is not None:
                    chance = small_figure(row.probability, row.log_probability)
                lines.append([*row.values, *cells, *[chance] * bool(conditions)])
            known = [row.log_joint for row in group if not math.isnan(row.log_joint)]
            log_total = np.logaddexp.reduce(known)
            total = small_figure(sum(row.joint for row in group), log_total)
            lines += [[*[""] * (len(names) + has_terms - 1), "total", total], []]
            shares += [*(row.probability for row in group), None, None]
        notes = [f"Summed out: {first_few(self.hidden)}."] * bool(self.hidden)
        if self.given:
            notes.append("The last column is the one before it, divided by its total.")
        elif self.evidence:
            z = math.exp(self.log_evidence)
            constant = (
                f"1 / {figure(z)} = {figure(1 / z)}"
                if z > 1e-300
                else f"exp({-self.log_evidence:.6g})"
            )
            notes.append(f"Normalising constant: 1 / {probability_of(seen)} = {constant}.")
        return [Grid(lines, True, "", shares), *notes]

    def _groups(self) -> Iterator[list[Row]]:
        first = self.rows[0].values[: len(self.given)]
        size = sum(row.values[: len(self.given)] == first for row in self.rows)
        return (self.rows[start : start + size] for start in range(0, len(self.rows), size))


def table(job: Job, atoms: Names, given: Names = ()) -> JointTable:
    sides = families(job, given), families(job, atoms)
    conditions, asked = ([c for family in side for c in columns(job, family)] for side in sides)
    if not asked:
        raise PlangError("a table needs at least one atom")
    shown = conditions + asked
    joint = distribution(job, shown)
    posterior, logs, log_z, floor = joint
    prior = job.problem([], [])
    if not prior.graph.is_normalised:
        log_z -= solve(prior, job.strategy.exact, job.budget).log_z or 0.0
    if log_z > math.log(sys.float_info.max):
        message = f"the density of the evidence is exp({log_z:.6g}), which a table cannot show"
        raise OutOfReach(message, help="measure in smaller units, or ask with `plang run`")
    evidence = math.exp(log_z)
    axes = tuple(range(len(conditions), len(shown)))
    joint.check_known(np.logaddexp.reduce(logs, axis=axes))
    shares, log_shares = conditional(posterior, logs, axes)
    is_defined = np.broadcast_to(shares.any(axis=axes, keepdims=True), shares.shape)
    hidden = _hidden(job, shown)
    has_faint = any(is_faint(log) or is_faint(log + log_z) for log in logs.flat)
    terms = None if has_faint else _terms(job, shown, list(hidden))
    rows = []
    for row, values in enumerate(product(*(column.values for column in shown))):
        log = float(logs.flat[row])
        is_known = not -math.inf < log < floor
        rows.append(
            Row(
                tuple(value.label for value in values),
                math.exp(log + log_z) if is_faint(log) else float(posterior.flat[row]) * evidence,
                float(shares.flat[row]) if is_defined.flat[row] else None,
                tuple((terms[row] * evidence).tolist()) if terms else (),
                log + log_z if is_known else math.nan,
                float(log_shares.flat[row]) if is_known else math.nan,
            )
        )
    return JointTable(
        [column.name for column in conditions],
        [column.name for column in asked],
        rows,
        job.evidence(),
        [min(names, key=len) for names in hidden.values() if names],
        log_z,
    )


def _handles(shown: list[Column]) -> list[int]:
    return [handle for column in shown for value in column.values for handle in value.handles]


def _hidden(job: Job, shown: list[Column]) -> dict[int, list[str]]:
    """The other variables that the table depends on, and their names."""
    problem = job.problem(_handles(shown))
    among = relevant(problem.graph, problem.asked_variables, problem.observed)
    among[problem.asked_variables] = among[problem.observed] = False
    hidden: dict[int, list[str]] = {}
    for variable, name in job.grounded().named_variables(among):
        hidden.setdefault(variable, []).extend([name] if name else [])
    return hidden


def _terms(job: Job, shown: list[Column], hidden: list[int]) -> list[Floats] | None:
    """Per row: its probability split by the values of the hidden variables, where those are few."""
    problem = job.problem(_handles(shown))
    graph, kept = problem.graph, ints([*problem.asked_variables, *hidden])
    if not hidden or np.log(graph.sizes[kept]).sum() > math.log(_MOST_CELLS_FOR_TERMS):
        return None
    question = question_of(problem)._replace(asked=ints(), kept=kept)
    cells = job.plan(graph, question).joint(numbers_of(problem, question.observed), job.budget)[1]
    states = (np.argwhere(cells) + graph.state_start[kept])[::-1]
    chances, terms = cells[cells > 0][::-1], []
    grounded = job.grounded()
    for row in product(*(column.values for column in shown)):
        literals = literals_of(grounded, row)
        holds = (states[:, :, None] == literals >> 1).any(axis=1) != literals & 1
        terms.append(chances[holds.all(axis=1)])
    return terms if max(map(len, terms)) <= _MOST_TERMS_PER_ROW else None
