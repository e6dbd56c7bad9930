"""The queries' probabilities as a differentiable function of some facts' probabilities."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plang.arrays import Floats, ints
from plang.errors import ImpossibleEvidence, PlangError, wrong_value
from plang.formats.display import Block, Grid, displayed
from plang.infer.plan import Numbers, Operation, Question
from plang.infer.solver import Reader
from plang.theory.formulas import Queries
from plang.theory.job import Job
from plang.theory.probabilities import SetFacts

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_FIRST_SHOWN = 20  # probabilities


@displayed
class Gradient(NamedTuple):
    """The leading axes are those of the batch, if the parameters had any."""

    probabilities: Floats  # [..., query]
    derivatives: Floats  # [..., query, parameter]
    queries: list[str]
    parameters: list[str]

    def blocks(self) -> list[Block]:
        batch = self.probabilities.shape[:-1]
        titles = ["query", "probability", *(f"by {name}" for name in self.parameters)]
        rows = [["row"] * bool(batch) + titles]
        for at in islice(np.ndindex(self.probabilities.shape), _FIRST_SHOWN):
            numbers = (f"{n:.6g}" for n in (self.probabilities[at], *self.derivatives[at]))
            place = [",".join(map(str, at[:-1]))] * bool(batch)
            rows.append([*place, self.queries[at[-1]], *numbers])
        more = self.probabilities.size - _FIRST_SHOWN
        return [Grid(rows, True, ""), *[f"... and {more:,} more"] * (more > 0)]


def gradient(job: Job, parameters: Mapping[str, ArrayLike], queries: Queries) -> Gradient:
    queries.refuse_conditions()
    if not isinstance(parameters, Mapping):
        raise wrong_value("the parameters", "a dict of probabilities, by fact", parameters)
    names, given = _read(job, parameters)
    settings = given.reshape(-1, len(names))
    places = {name: job.theory.weighted_entry(name) for name in names}
    problem = job.problem(queries.handles)
    facts = SetFacts(problem.graph.values, places)
    job.grounded().check_varied(facts.entries, job.budget)
    graph, asked = problem.graph, problem.asked
    observed = np.union1d(problem.observed, problem.asked_variables)
    ruled_out = (problem.likelihood == 0).nonzero()[0]
    question = Question(
        problem.asked_variables, observed, ruled_out=ruled_out, needs=Operation.DERIVATIVES
    )
    states = graph.states_of(observed)
    plan = job.plan(graph, question)
    values, likelihood = facts.values(settings), problem.likelihood[states]
    log_z, marginals = plan.marginals(Numbers(values, likelihood[None]), job.budget)
    for row in np.isneginf(log_z).nonzero()[0]:
        raise ImpossibleEvidence(f"the evidence is impossible under the parameters in row {row}")
    true, false = (Reader(graph, question.asked, side)(marginals) for side in (asked, asked ^ 1))

    def slopes(weights: Floats) -> Floats:
        return facts.slopes(plan.derivatives(Numbers(values, weights), job.budget)[1], settings)

    # dP(q | e) = P(q | e) (d log Z(q, e) - d log Z(e)), and likewise for "not q". The rarer of
    # the two keeps more precision, but one that is impossible has no logarithm.
    by_truth = (true < false) != (np.minimum(true, false) == 0)
    factor, base = np.where(by_truth, true, -false), slopes(likelihood[None])
    derivatives = np.empty((len(values), len(asked), len(names)))
    for query, literal in enumerate(asked):
        if_true, if_false = (problem.given(ints([literal ^ n])).likelihood[states] for n in (0, 1))
        weights = np.where(by_truth[:, query, None], if_true, if_false)
        derivatives[:, query] = factor[:, query, None] * (slopes(weights) - base)
    batch = (*given.shape[:-1], len(asked))
    return Gradient(
        true.reshape(batch), derivatives.reshape(*batch, len(names)), queries.names, names
    )


def _read(job: Job, parameters: Mapping[str, ArrayLike]) -> tuple[list[str], Floats]:
    """The facts' names, and their probabilities by [..., fact]."""
    if not parameters:
        raise PlangError("no parameter was given", help='give one such as {"rain": [0.1, 0.2]}')
    names, columns = [], []
    for key, numbers in parameters.items():
        facts = [event.name for event in job.theory.events(job.theory.read(key, "<parameter>"))]
        try:
            array = np.asarray(numbers, dtype=np.float64)
        except (TypeError, ValueError):
            raise PlangError(f"the probabilities of `{key}` must be an array of numbers") from None
        if len(facts) != 1 and array.shape[-1:] != (len(facts),):
            listed = ", ".join(facts) or "nothing"
            raise PlangError(f"`{key}` needs a last axis with one number for each of: {listed}")
        if not array.size:
            raise PlangError(f"`{key}` has no probabilities")
        if not ((array >= 0) & (array <= 1)).all():
            raise PlangError(f"the probabilities of `{key}` must be from 0 to 1")
        names += facts
        columns += [array] if len(facts) == 1 else list(np.moveaxis(array, -1, 0))
    if len(set(names)) < len(names):
        raise PlangError(f"`{max(names, key=names.count)}` is among the parameters twice")
    try:
        return names, np.stack(np.broadcast_arrays(*columns), axis=-1)
    except ValueError:
        raise PlangError("the parameters' batches differ in size") from None
