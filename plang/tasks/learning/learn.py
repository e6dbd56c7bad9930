"""The task: from a model and data to the model that fits them best."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from plang.arrays import Floats, ragged
from plang.errors import OutOfReach, PlangError
from plang.formats.display import Block, Grid, displayed
from plang.graph.factor_graph import FactorGraph
from plang.tasks.learning.examples import Examples, impossible_examples, pooled_weights
from plang.tasks.learning.fitting import (
    Objective,
    Point,
    expectation_maximisation,
    gradient_ascent,
    log_likelihood,
    off_the_saddle,
)
from plang.tasks.learning.likelihood import Likelihood
from plang.tasks.learning.network import LearnableNetwork
from plang.tasks.learning.parameters import Learnable
from plang.theory.columns import Seen
from plang.theory.grounded import GroundedNetwork, GroundedProgram
from plang.theory.job import Job
from plang.theory.options import NUMBER
from plang.theory.program import as_program
from plang.theory.theory import Theory

if TYPE_CHECKING:
    from plang.tasks.learning.markov import LearnableMarkov
    from plang.theory.program import ProgramTheory

_DEVIATION = 2.0  # of the prior on a weight under pseudo-likelihood, as in Alchemy
MOST_ITERATIONS = 10_000
_FIGURES = "log_likelihood", "examples", "left_out", "iterations", "converged", "is_pseudo"
_SEARCHED_DIGITS = 6  # counting is exact, but a search stops short of the maximum


@displayed
class Fit:
    """The learned numbers, and how they were reached."""

    def __init__(
        self, theory: Theory, named: Callable[[], list[tuple[str, float]]], notes: list[str]
    ) -> None:
        self.theory, self._named = theory, named
        self.notes = notes  # what the user should know about the data or the search
        self.log_likelihood = 0.0  # of the examples that were used
        self.examples = self.left_out = self.iterations = 0
        self.converged = False
        self.is_pseudo = False  # whether that figure is the pseudo-likelihood

    @cached_property
    def named(self) -> list[tuple[str, float]]:
        return self._named()

    @property
    def parameters(self) -> list[float]:
        return [number for _, number in self.named]

    def ended(self, iterations: int, converged: bool) -> Fit:
        self.iterations, self.converged = iterations, converged
        if not converged:
            self.notes.append(
                f"learning was stopped before it converged, at iteration {iterations:,}"
            )
        return self

    def source(self, suffix: str = "") -> str:
        """The learned program, or the network in the format that has this suffix."""
        return self.theory.source(suffix)

    def description(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_FIGURES, "named", "notes")}

    @classmethod
    def described(cls, theory: Theory, description: dict[str, Any]) -> Fit:
        fit = cls(theory, list, [])
        vars(fit).update(description)
        return fit

    def json(self) -> dict[str, Any]:
        keys = "parameters", *_FIGURES
        return {key: getattr(self, key) for key in keys} | {"names": [n for n, _ in self.named]}

    def blocks(self) -> list[Block]:
        rows = [[name, f"{number:.6g}"] for name, number in self.named]
        return [Grid([["parameter", "learned"], *rows], has_titles=True), self.text(), *self.notes]

    def text(self) -> str:
        counts = f"examples: {self.examples:,}; iterations: {self.iterations:,}"
        return f"{'pseudo-' * self.is_pseudo}log-likelihood: {self.log_likelihood:.10g}; {counts}"


def learn(
    job: Job,
    data: Sequence[Any],
    prior: float | None = None,
    skip_impossible: bool = False,
    iterations: int | None = None,
    queries: Sequence[str] = (),
    deviation: float | None = None,
) -> Fit:
    """The caller's evidence holds in each example. A program's own is for its queries."""
    if prior is not None and not (isinstance(prior, NUMBER) and 0 <= prior < math.inf):
        raise PlangError(f"the prior count must be a number from 0 up, not {prior}")
    if iterations is not None and not (isinstance(iterations, int) and iterations > 0):
        raise PlangError(f"the number of iterations must be 1 or more, not {iterations}")
    if deviation is not None and not (isinstance(deviation, NUMBER) and deviation > 0):
        raise PlangError(f"the prior's deviation must be a number above 0, not {deviation}")
    if (theory := as_program(job.theory)) and theory.text.markov:
        if prior or skip_impossible or job.added:
            hint = "use `--deviation` for its prior, and put evidence in the `.db` files"
            raise PlangError(
                "Markov logic takes no prior count and no further evidence, and skips no example",
                help=hint,
            )
        return _learn_markov(job, theory, data, queries, deviation or _DEVIATION, iterations)
    examples = Examples(job.theory, job.budget)
    for part in data:
        examples.read(part)
    if not examples.counts:
        raise PlangError("the data has no example in which anything is observed")
    asked = job.queries(queries).handles if queries else None
    problem = job.problem([], job.added, for_rows=True, unknown="anything")
    grounded = job.grounded()
    model = grounded.case(partial(_of_program, job, problem.graph), _of_network)
    rng = np.random.default_rng(job.strategy.seed or 0)
    parameters = model.parameters(rng)
    start, handles = ragged(list(examples.counts))
    seen = Seen(start, grounded.literals(handles))
    weights = np.array(list(examples.counts.values()), dtype=np.float64)
    weights = pooled_weights(problem, parameters, seen, weights)

    counted, is_counted = np.zeros(len(parameters.initial)), np.zeros(len(weights), dtype=np.bool_)
    if not job.added:
        counted, is_counted = model.counts(seen, weights) or (counted, is_counted)
    open_examples = ((weights != 0) & ~is_counted).nonzero()[0]
    extra = counted + (model.default_prior if prior is None else prior)
    try:
        if queries:
            raise OutOfReach(
                "`-q` asks for pseudo-likelihood, which is not exact, and is for soft formulas"
            )
        likelihood = Likelihood(
            job, problem, parameters, seen.rows(open_examples), weights[open_examples]
        )
    except OutOfReach:
        if job.strategy.method == "exact" or job.budget.is_late or not len(parameters.soft):
            raise
        from plang.tasks.learning.pseudo import of_examples

        pseudo = of_examples(job, examples, problem, parameters, seen, asked)
        fit = _fitted(job, model, Objective(pseudo, extra, deviation or _DEVIATION), iterations)
        fit.examples, fit.notes = sum(examples.counts.values()), examples.notes + fit.notes
        return fit
    objective = Objective(likelihood, extra, deviation or math.inf)

    point = objective.at(parameters.initial)
    impossible = open_examples[point.measure.impossible]
    left_out = int(weights[impossible].sum())
    if left_out:
        if not skip_impossible or left_out == weights.sum():
            raise impossible_examples(job, examples, impossible, left_out, skip_impossible)
        likelihood.weights[point.measure.impossible] = 0
        point = objective.at(parameters.initial)
        examples.notes.append(f"impossible examples that were left out: {left_out:,}")

    point, steps, converged = _search(job, objective, point, counted, iterations)
    most, begun = (iterations or MOST_ITERATIONS) - steps, parameters.initial
    if converged and (start_again := off_the_saddle(objective, point, rng)) is not None:
        with suppress(OutOfReach):
            other, more, settled = _search(job, objective, start_again, counted, most, quiet=True)
            if other.is_clearly_above(point):
                point, steps, converged = other, steps + more, settled
                begun = start_again.shares
    evidence = objective.extra + np.abs(point.measure.telling)
    uninformed = (parameters.totals(evidence) == 0) & (point.shares == begun)
    shares = point.shares if steps <= 1 else parameters.rounded(point.shares, _SEARCHED_DIGITS)
    shares = np.where(uninformed, parameters.resting, shares)
    fit = Fit(model.learned_theory(shares), partial(model.named, shares), examples.notes)
    fit.log_likelihood = point.measure.log_likelihood + log_likelihood(counted, point.shares)
    units = np.array([grounded.log_unit(handles) for handles in examples.counts])
    fit.log_likelihood += float(
        units @ [*examples.counts.values()] - (units * weights)[impossible].sum()
    )
    fit.examples, fit.left_out = int(weights.sum()) - left_out, left_out
    return fit.ended(steps, converged)


def _learn_markov(
    job: Job,
    theory: ProgramTheory,
    data: Sequence[Any],
    queries: Sequence[str],
    deviation: float,
    most: int | None,
) -> Fit:
    from plang.tasks.learning.markov import LearnableMarkov
    from plang.tasks.learning.pseudo import PseudoLikelihood

    model = LearnableMarkov(job, theory, data, queries)
    pseudo = PseudoLikelihood(model.parameters(), [model.changes(*world) for world in model.worlds])
    fit = _fitted(
        job, model, Objective(pseudo, np.zeros_like(pseudo.parameters.initial), deviation), most
    )
    fit.examples = sum(times for _, times in model.worlds)
    return fit


def _fitted(
    job: Job, model: Learnable | LearnableMarkov, objective: Objective, most: int | None
) -> Fit:
    """By the pseudo-likelihood, which has one maximum."""
    start = objective.at(objective.likelihood.parameters.resting)
    point, steps, converged = _search(job, objective, start, np.zeros_like(start.shares), most)
    fit = Fit(model.learned_theory(point.shares), partial(model.named, point.shares), [])
    fit.log_likelihood, fit.is_pseudo = point.measure.log_likelihood, True
    return fit.ended(steps, converged)


def _of_network(grounded: GroundedNetwork) -> Learnable:
    return LearnableNetwork(grounded.network)


def _of_program(job: Job, graph: FactorGraph, grounded: GroundedProgram) -> Learnable:
    from plang.tasks.learning.program import LearnableProgram

    return LearnableProgram(job, grounded, graph)


def _search(
    job: Job,
    objective: Objective,
    point: Point,
    counted: Floats,
    most: int | None,
    quiet: bool = False,
) -> tuple[Point, int, bool]:
    """The best point within the limits, the number of steps, and whether the search converged."""
    improve = gradient_ascent if objective.likelihood.has_potentials else expectation_maximisation
    most, steps, start = most or MOST_ITERATIONS, 0, point
    try:
        for steps, point in enumerate(islice(improve(objective, start), most), 1):
            total = point.measure.log_likelihood + log_likelihood(counted, point.shares)
            for report in [job.budget.progress] + [job.budget.log] * (not quiet):
                report(f"iteration {steps:,}: log-likelihood {total:.10g}")
            job.budget.check("learning")
    except OutOfReach:
        if not steps:
            raise
        return point, steps, False
    return point, steps, steps < most
