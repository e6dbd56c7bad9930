"""Worlds drawn from the posterior: exactly where the model allows, and by chains otherwise."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from plang.arrays import Ints, ints
from plang.budget import Budget
from plang.errors import ImpossibleEvidence, PlangError
from plang.formats.display import Grid, html
from plang.formats.tables.delimited import csv_text
from plang.graph.problem import Problem, condition
from plang.graph.simplify import ALWAYS
from plang.infer.plan import Operation
from plang.infer.planner import plan_exact
from plang.infer.solver import exact_or_else, numbers_of, question_of
from plang.theory.formulas import Queries
from plang.theory.job import Job

if TYPE_CHECKING:
    from plang.infer.sampling import Estimate
    from plang.infer.sampling.lanes import Values

_FIRST_SHOWN = 10  # worlds, in a notebook
_CELLS_AT_ONCE = 1 << 21
_SMALL = 200  # variables: up to here a plan is quicker to make than the sampler is to load
_TRUTH = (False, True)

# The asked variables' values by [chain, draw, variable], the method, and any diagnostics.
_Drawn: TypeAlias = "tuple[Values, str, Estimate | None]"


class Column(NamedTuple):
    """A cell holds the label whose place is the number of the query that holds, from 1, or 0."""

    name: str
    labels: Sequence[Any]
    queries: range


class Samples(Sequence[dict[str, Any]]):
    """A sequence of worlds, each giving a truth value to every query, or a state to a variable.

    They are `exact` if they are independent draws from the posterior itself. Otherwise they come
    from thinned Markov chains, of which `diagnostics` tells.
    """

    def __init__(
        self,
        columns: list[Column],
        chains: Values,
        count: int,
        method: str,
        diagnostics: Estimate | None = None,
    ) -> None:
        self._columns = columns
        self._chains = chains[:, : math.ceil(count / len(chains))]
        self._rows = self._chains.reshape(-1, len(columns))[:count]
        self.columns = [column.name for column in columns]
        self.method, self.diagnostics = method, diagnostics
        self.exact = diagnostics is None or diagnostics.independent

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        """A world by its number, or a column as an array by its name."""
        if isinstance(index, str):
            if index not in self.columns:
                raise KeyError(index)
            place = self.columns.index(index)
            return np.array(self._columns[place].labels)[self._rows[:, place]]
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        cells = zip(self._columns, self._rows[index].tolist(), strict=True)
        return {column.name: column.labels[code] for column, code in cells}

    def __repr__(self) -> str:
        return f"Samples({len(self):,} worlds of {len(self.columns):,} columns, {self.method})"

    def _repr_html_(self) -> str:
        first = [
            [str(cell).lower() if isinstance(cell, bool) else str(cell) for cell in world.values()]
            for world in self[:_FIRST_SHOWN]
        ]
        count = f"The first {len(first)} of " * (len(first) < len(self)) + f"{len(self):,}"
        how = "exact draws" if self.exact else "from Markov chains"
        titles = list(dict.fromkeys(self.columns))
        return html([Grid([titles, *first], True), f"{count} worlds; {how}, by {self.method}."])

    @property
    def chains(self) -> dict[str, Ints]:
        """By [chain, draw], as ArviZ takes them: 0 or 1 for a query, or the number of a state."""
        return {name: ints(self._chains[..., place]) for place, name in enumerate(self.columns)}

    def csv(self) -> Iterator[str]:
        """The table, in pieces of whole lines."""
        yield csv_text([self.columns])
        labels = [label for column in self._columns for label in column.labels]
        cells = np.array([str(c).lower() if isinstance(c, bool) else c for c in labels], object)
        first = np.cumsum([0, *(len(column.labels) for column in self._columns)])[:-1]
        size = 1 + _CELLS_AT_ONCE // 8 // len(self.columns)
        for start in range(0, len(self), size):
            yield csv_text(cells[first + self._rows[start : start + size]].tolist())

    def text(self) -> str:
        return "".join(self.csv()).removesuffix("\n")

    def json(self) -> dict[str, Any]:
        return {"samples": list(self), "method": self.method, "exact": self.exact}


def sample(job: Job, queries: Queries, count: int) -> Samples:
    if not isinstance(count, int | np.integer) or count < 1:
        raise PlangError(f"the number of worlds must be a whole number from 1 up, not {count}")
    if not queries.names:
        raise PlangError("there is nothing to sample", help="add a query for each column")
    queries.refuse_conditions()
    job.budget.check("holding the worlds", memory=6 * count * len(queries.names))
    problem = job.problem(queries.handles)
    try:
        reduced = condition(problem)
        if reduced is None:
            raise ImpossibleEvidence("the evidence is impossible")
        values, method, diagnostics = _draw(job, reduced, count)
    except ImpossibleEvidence:
        raise job.impossible() from None
    columns = _columns(job, queries)
    return Samples(columns, _cells(columns, reduced, values), count, method, diagnostics)


def _draw(job: Job, problem: Problem, count: int) -> _Drawn:
    graph, strategy = problem.graph, job.strategy
    if not graph.variable_count:
        return np.zeros((1, count, 0), dtype=np.uint16), "propagation", None
    sampled = partial(_draw_by_sampler, job, problem, count)
    is_forward = graph.is_normalised and not len(problem.observed)
    if strategy.method == "auto" and is_forward and graph.variable_count > _SMALL:
        return sampled()
    return exact_or_else(partial(_draw_exactly, job, problem, count), sampled, strategy, job.budget)


def _draw_by_sampler(job: Job, problem: Problem, count: int) -> _Drawn:
    from plang.infer.sampling import draw_chains

    values, report = draw_chains(problem, count, job.strategy.sampling(), job.budget)
    return values, report.method, report


def _draw_exactly(job: Job, problem: Problem, count: int, allowed: Budget) -> _Drawn:
    graph, budget, question = problem.graph, job.budget, question_of(problem, Operation.DRAW)
    plan = plan_exact(graph, question, allowed)
    numbers = numbers_of(problem, question.observed)
    if plan.marginals(numbers, budget)[0][0] == -math.inf:
        raise ImpossibleEvidence("the evidence is impossible")
    rng = np.random.default_rng(job.strategy.seed)
    size, parts = max(1000, 8 * _CELLS_AT_ONCE // graph.variable_count), []
    for done in range(0, count, size):
        budget.progress(f"{plan.method}: {done:,} of {count:,} worlds")
        parts.append(plan.draw(numbers, budget, min(size, count - done), rng).astype(np.uint16))
    return np.concatenate(parts)[None], plan.method, None


def _columns(job: Job, queries: Queries) -> list[Column]:
    """One for each query, but one for all the states of a network's variable."""
    variables = job.theory.variables().items()
    spelled = {f"{name}={states[0]}": (name, states) for name, states in variables}
    columns: dict[str, Column] = {}
    position = 0
    while position < len(queries.names):
        name, states = spelled.get(queries.names[position], ("", ()))
        end = position + len(states)
        if states and queries.names[position:end] == [f"{name}={state}" for state in states]:
            column = Column(name, states, range(position + 1, end))
        else:
            column = Column(queries.names[position], _TRUTH, range(position, position + 1))
        columns.setdefault(column.name, column)
        position = column.queries.stop
    return list(columns.values())


def _cells(columns: list[Column], problem: Problem, values: Values) -> Values:
    """By [chain, draw, column]: the place of each cell's label."""
    graph, variables = problem.graph, problem.asked_variables
    cells = np.zeros((*values.shape[:2], len(columns)), dtype=np.uint16)
    for place, column in enumerate(columns):
        for code, literal in enumerate(problem.asked[column.queries].tolist(), 1):
            if literal == ALWAYS:
                cells[..., place] = code
            elif literal >= 0:
                variable = graph.state_owner[literal >> 1]
                value = (literal >> 1) - graph.state_start[variable]
                holds = (values[..., variables.searchsorted(variable)] == value) != literal & 1
                cells[..., place][holds] = code
    return cells
