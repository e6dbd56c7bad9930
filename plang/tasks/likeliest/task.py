"""What `mpe` and `map` ask for, and what they report."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import distinct, ints, lengths
from plang.errors import PlangError
from plang.formats.display import Block, Grid, displayed
from plang.graph.problem import Problem, add_repeaters, condition, true_literals
from plang.tasks.likeliest.proving import best_truth
from plang.theory.formulas import Queries
from plang.theory.job import Job


@displayed
class Likeliest(NamedTuple):
    """Unless `exact`, this is the best that a search found, and is not proven to be the best."""

    assignment: dict[str, bool]
    log_probability: float | None  # given the evidence; None where that is out of reach
    method: str
    exact: bool
    lists_states: bool  # of a network's variables, so that the false ones go without saying
    log_weight: float | None = None  # of the worlds that have it and the evidence, not normalised
    log_weight_bound: float | None = None  # which no assignment exceeds

    @property
    def probability(self) -> float | None:
        return None if self.log_probability is None else math.exp(self.log_probability)

    def json(self) -> dict[str, Any]:
        weights = "probability", "log_probability", "log_weight", "log_weight_bound"
        return {key: getattr(self, key) for key in ("assignment", *weights, "method", "exact")}

    def text(self) -> str:
        if self.lists_states:
            lines = [name for name, holds in self.assignment.items() if holds]
        else:
            lines = [f"{name}:\t{str(holds).lower()}" for name, holds in self.assignment.items()]
        return "\n".join([*lines, *(f"% {note}" for note in self._notes())])

    def blocks(self) -> list[Block]:
        if self.lists_states:
            rows = [[name] for name, holds in self.assignment.items() if holds]
        else:
            rows = [[name, str(holds).lower()] for name, holds in self.assignment.items()]
        return [Grid(rows), *self._notes()]

    def _notes(self) -> list[str]:
        lines = []
        if self.log_probability is not None:
            figure = (
                f"{self.probability:.8g}" if self.probability else f"e^{self.log_probability:.8g}"
            )
            lines.append(f"probability, given the evidence: {figure}")
        elif self.log_weight is not None:
            lines.append(f"log weight: {self.log_weight:.10g}")
        if not self.exact:
            lines.append(f"found by {self.method}, and not proven to be the likeliest")
            if self.log_weight is not None and self.log_weight_bound is not None:
                gap = self.log_weight_bound - self.log_weight
                lines.append(f"none is more than e^{gap:.4g} times as likely")
        return lines


def most_probable_explanation(job: Job, queries: Queries) -> Likeliest:
    named = job.grounded().atoms_below(ints(job.roots(queries)), queries, job.budget)
    if not named and not queries.names:
        raise PlangError("there is nothing to explain", help="add some evidence, or a query")
    return _likeliest(job, named or dict(zip(*queries[:2], strict=True)))


def maximum_a_posteriori(job: Job, queries: Queries) -> Likeliest:
    queries.refuse_conditions()
    if not queries.names:
        raise PlangError("nothing is queried", help="add `query(...)`, or use `plang mpe`")
    return _likeliest(job, dict(zip(queries.names, queries.handles, strict=True)))


def _likeliest(job: Job, named: dict[str, int]) -> Likeliest:
    whole = job.problem(list(named.values()))
    problem = condition(whole)
    if problem is None:
        raise job.impossible()
    found = best_truth(job, _without_spare_states(problem))
    graph = whole.graph
    lists_states = bool(job.theory.variables()) and (
        len(graph.states_of(whole.asked_variables)) == len(named)
    )
    assignment = dict(zip(named, found.truth.tolist(), strict=True))
    scale, method, exact = job.grounded().log_scale, found.method, found.is_proven
    log_weight = None if found.log_weight is None else float(found.log_weight + scale)
    weights = log_weight, float(found.log_bound + scale)
    return Likeliest(assignment, found.log_probability, method, exact, lists_states, *weights)


def _without_spare_states(problem: Problem) -> Problem:
    """The same, such that the asked literals together tell the state of each of their variables."""
    graph, asked = problem.graph, problem.asked
    states = distinct(asked[asked >= 0] >> 1, len(graph.state_owner))
    named = np.bincount(graph.state_owner[states], minlength=graph.variable_count)
    vague = asked >= 0
    vague[vague] = (lengths(graph.state_start) - named > 1)[graph.variables_of(asked[vague])]
    problem, gates = add_repeaters(problem, asked[vague])
    asked = asked.copy()
    asked[vague] = true_literals(problem.graph, gates)
    return problem._replace(asked=asked)
