"""A fixed number of draws, in the user's own variables: the first ones, and how the estimate goes.

A small program is sampled as its network of tables, so that evidence weighs a draw by its
conditional probability. On its choices alone, every weight would be 0 or 1.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import ints
from plang.errors import ImpossibleEvidence, OutOfReach, PlangError, Untrustworthy
from plang.files import FilePath, write_whole
from plang.formats.layout import first_few
from plang.formats.networks.files import suffix_of
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem, add_gates, true_literals
from plang.infer.sampling.counted import Counted, count_draws
from plang.infer.solver import Solution, Strategy, solution_of, solve
from plang.tasks.run import Answers, run
from plang.tasks.steps.factors import TRUTH, Factored, Variable
from plang.tasks.steps.plot import Curve, svg_plot, terminal_plot
from plang.tasks.steps.sheet import Block, Grid, as_html, as_text, number, prose
from plang.tasks.steps.tabulate import separately, tabulate
from plang.theory.formulas import Observation, Queries, formula_name
from plang.theory.job import Job

_MOST_COLUMNS, _MOST_CURVES, _MOST_FIRST = 16, 4, 400
_FOR_THE_EXACT = 1.0  # seconds of work, for the line that an estimate should reach
_LEAST_ENTRY = 1e-100

_Columns = list[tuple[Variable, list[int]]]  # each with a literal for each of its values


class Run(NamedTuple):
    """The draws under one body of evidence."""

    method: str
    given: list[str]
    draws: int
    kept: float  # the draws that were accepted, or the weights' sum with the largest possible as 1
    worlds: list[dict[str, str]]  # the first ones
    weights: list[float]  # of those; 0 for one that was rejected
    curves: list[Curve]


class Draws:
    """The `answers`, with a run of draws for each condition among the queries."""

    def __init__(self, answers: Answers, runs: list[Run], blocks: list[list[Block]]) -> None:
        self.answers, self.runs, self._blocks = answers, runs, blocks
        self.probabilities, self.unanswered = answers.probabilities, answers.unanswered

    def svg(self) -> str:
        """The estimates against the number of draws."""
        return svg_plot([curve for own in self.runs for curve in own.curves])

    def save(self, path: FilePath, inputs: Sequence[FilePath] = ()) -> None:
        _check_plot(path)
        if not any(own.curves for own in self.runs):
            raise PlangError("no draw counted, so there is nothing to plot", help="raise `--draws`")
        write_whole(path, self.svg(), inputs)

    def text(self) -> str:
        parts = []
        for own, blocks in zip(self.runs, self._blocks, strict=True):
            parts += [as_text(blocks), *map(terminal_plot, own.curves)]
        return "\n\n".join([*parts, self.answers.text()]).rstrip()

    __repr__ = text

    def _repr_html_(self) -> str:
        blocks = [block for own in self._blocks for block in own]
        return as_html(blocks) + self.svg() + self.answers._repr_html_()

    def json(self) -> dict[str, Any]:
        runs = [own._asdict() | {"curves": [c._asdict() for c in own.curves]} for own in self.runs]
        return self.answers.json() | {"steps": runs}


def check_call(order: Sequence[str], first: int, plot: FilePath | None) -> None:
    if order:
        raise PlangError("sampling eliminates no variables", help="leave out `--order`")
    if not isinstance(first, int | np.integer) or not 0 <= first <= _MOST_FIRST:
        raise PlangError(f"the draws to show must number from 0 to {_MOST_FIRST}, not {first}")
    if plot is not None:
        _check_plot(plot)


def _check_plot(path: FilePath) -> None:
    if suffix_of(path) != ".svg":
        raise PlangError(f"cannot plot into `{path}`", help="name a .svg file")


def estimate(job: Job, queries: Queries) -> Answers:
    return run(job, queries, _Sampler(job, queries, None).solve)


def show_draws(job: Job, queries: Queries, first: int) -> Draws:
    """The estimates are those of `estimate`, for the same seed."""
    if not queries.names:
        raise PlangError("nothing is queried", help="ask with `-q a`, or add `query(a).`")
    sampler = _Sampler(job, queries, first)
    try:
        answers = run(job, queries, sampler.solve)
    except PlangError as error:
        if error.answers is None:
            raise
        answers = error.answers
    return Draws(answers, sampler.runs, sampler.blocks)


class _Sampler:
    def __init__(self, job: Job, queries: Queries, first: int | None) -> None:
        self._job, self._queries, self._first = job, queries, first
        self.runs: list[Run] = []
        self.blocks: list[list[Block]] = []
        self._model: Factored | None = None
        if queries.names:
            with suppress(OutOfReach):
                self._model = model if _is_in_range(model := tabulate(job, queries)) else None

    def solve(self, positions: Sequence[int], seen: Sequence[Observation]) -> Solution:
        job, queries = self._job, self._queries
        handles = [queries.handles[at] for at in positions]
        if self._model is None:
            problem, columns = self._on_choices(positions, seen)
        else:
            problem, columns = self._on_tables(self._model, handles, separately(job, seen))
        is_shown = self._first is not None and bool(handles)
        cells = [literal for _, own in columns[:_MOST_COLUMNS] for literal in own if is_shown]
        followed = min(len(handles), _MOST_CURVES) * is_shown
        whole = problem._replace(asked=ints([*problem.asked, *cells]))
        strategy, first = job.strategy, self._first or 0
        try:
            assert strategy.draws
            counted = count_draws(
                whole, strategy.draws, strategy.sampling(), job.budget, first, followed
            )
        except ImpossibleEvidence:
            raise job.impossible(seen) from None
        except Untrustworthy as error:
            reasons = dict.fromkeys(range(len(handles)), error.diagnostic.message)
            return Solution(np.full(len(handles), math.nan), None, untrusted=reasons)
        if not counted.kept and self._exactly(problem._replace(asked=ints())).log_z == -math.inf:
            raise job.impossible(seen)
        if is_shown:
            names = [queries.names[at] for at in positions]
            self._note(
                counted, columns, names, seen, problem._replace(asked=whole.asked[:followed])
            )
        return solution_of(counted, len(handles))

    def _name(self, seen: Observation) -> str:
        doubt = "" if seen.is_hard else f" at the odds {seen.if_true:g} : {seen.if_false:g}"
        return self._job.theory.describe(seen) + doubt

    def _exactly(self, problem: Problem) -> Solution:
        """NaN, where that is not quick."""
        exact, budget = partial(solve, problem, Strategy("exact")), self._job.budget
        unknown = Solution(np.full(len(problem.asked), math.nan), None)
        return budget.quietly().attempt(exact, _FOR_THE_EXACT) or unknown

    def _on_tables(
        self, model: Factored, handles: list[int], seen: Sequence[Observation]
    ) -> tuple[Problem, _Columns]:
        tables = [(*factor, True) for factor in model.conditionals.values()]
        tables += [(*factor, False) for _, factor in model.potentials if factor.scope]
        graph = FactorGraph.of(model.sizes(range(len(model.variables))), tables)
        constants = [float(f.table) for _, f in model.potentials if not f.scope]
        if not all(constants):
            raise self._job.impossible(seen)
        log_unit = self._job.grounded().log_unit([each.holding for each in seen if each.is_hard])
        problem = Problem(
            graph, ints(), graph.no_evidence, sum(map(math.log, constants)) + log_unit
        )
        events = [model.event(handle) for handle in [*handles, *(each.handle for each in seen)]]
        literals = ints([graph.literal(v, int(holds.argmax())) for v, holds in events])
        for at, (v, holds) in enumerate(events):
            if holds.sum() != 1 and (~holds).sum() == 1:
                literals[at] = graph.literal(v, int(holds.argmin())) ^ 1
            elif holds.sum() != 1:
                bodies = [[graph.literal(v, value)] for value in holds.nonzero()[0].tolist()]
                problem, gate = add_gates(problem, [bodies])
                literals[at] = true_literals(problem.graph, gate)[0]
        if seen:
            weights = np.array([(each.if_true, each.if_false) for each in seen])
            problem = problem.given(literals[len(handles) :], *weights.T)
        named = {event.variable for event in events}
        needed = [v for v in model.needed(named) if model.variables[v].name]
        if len(needed) > _MOST_COLUMNS:
            needed.sort(key=lambda v: v not in named)
        columns = [(model.variables[v], (2 * graph.states_of(ints([v]))).tolist()) for v in needed]
        return problem._replace(asked=literals[: len(handles)]), columns

    def _on_choices(
        self, positions: Sequence[int], seen: Sequence[Observation]
    ) -> tuple[Problem, _Columns]:
        job, queries = self._job, self._queries
        problem = job.problem([queries.handles[at] for at in positions], seen)
        if self._first is None:
            return problem, []
        named = {formula_name(queries, at): queries.handles[at] for at in positions}
        named |= {job.theory.describe(o._replace(if_true=1.0)): o.handle for o in seen}
        pairs = [job.grounded().literals([h, h ^ 1]).tolist() for h in named.values()]
        return problem, [(Variable(n, TRUTH), own) for n, own in zip(named, pairs, strict=True)]

    def _note(
        self,
        counted: Counted,
        columns: _Columns,
        names: list[str],
        seen: Sequence[Observation],
        followed: Problem,
    ) -> None:
        worlds: list[dict[str, str]] = [{} for _ in counted.first]
        start = len(names)
        for (name, values), _ in columns[:_MOST_COLUMNS]:
            for world, truth in zip(worlds, counted.first, strict=True):
                world[name] = values[int(truth[start : start + len(values)].argmax())]
            start += len(values)
        weights = counted.first_weights
        if counted.method == "likelihood weighting":
            weights = weights * math.exp(min(counted.log_scale or 0.0, 700))
        means, reach = counted.running.estimates()
        is_known, exact = counted.running.weights[:, -1] > 0, self._exactly(followed).probabilities
        curves = [
            Curve(
                names[at],
                counted.counts[is_known].tolist(),
                means[is_known, at].tolist(),
                reach[is_known, at].tolist(),
                None if math.isnan(p) else p,
            )
            for at, p in enumerate(exact.tolist() if counted.kept else [])
        ]
        given, count = list(map(self._name, seen)), int(counted.counts[-1])
        own = Run(counted.method, given, count, counted.kept, worlds, weights.tolist(), curves)
        self.runs.append(own)
        self.blocks.append(_described(own, counted, len(columns), len(names)))


def _is_in_range(model: Factored) -> bool:
    """Whether no product of a few of its entries underflows."""
    factors = [*model.conditionals.values(), *(factor for _, factor in model.potentials)]
    return not any(((table > 0) & (table < _LEAST_ENTRY)).any() for _, table in factors)


def _described(run: Run, counted: Counted, columns: int, queries: int) -> list[Block]:
    given = f", given {first_few(run.given)}" if run.given else ""
    draws = f"{run.draws:,} draw{'s' * (run.draws != 1)}"
    blocks: list[Block] = [prose(f"{run.method.capitalize()}: {draws}{given}", "title")]
    last: list[list[str]] = [[] for _ in range(len(run.worlds) + 1)]
    notes = []
    if run.method == "rejection sampling":
        last = [[""], *(["accepted" if weight else "rejected"] for weight in run.weights)]
        notes.append(f"Accepted: {run.kept:,.0f} of {run.draws:,}.")
    elif run.method == "likelihood weighting":
        last = [["weight"], *([number(weight)] for weight in run.weights)]
        size = counted.estimate().effective_size if run.kept else 0
        total = run.kept * math.exp(min(counted.log_scale or 0.0, 700))
        notes.append(f"The weights sum to {number(total)}. Their effective number is {size:,.0f}.")
    elif counted.log_scale is None:
        notes.append("The draws come from many chains in turn, after burn-in and thinning.")
    if run.worlds:
        rows = [["draw", *run.worlds[0]]]
        rows += [[str(n), *world.values()] for n, world in enumerate(run.worlds, 1)]
        blocks.append(Grid([row + end for row, end in zip(rows, last, strict=True)]))
    if columns > _MOST_COLUMNS:
        notes.append(f"{columns - _MOST_COLUMNS:,} more variables are not shown.")
    if queries > _MOST_CURVES:
        notes.append(f"The first {_MOST_CURVES} of {queries:,} queries are plotted.")
    return blocks + list(map(prose, notes))
