"""The probabilities of the queries for each row of a table, from one plan."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, distinct, ints
from plang.budget import Budget
from plang.errors import PlangError
from plang.formats.display import Block, Grid, displayed
from plang.formats.tables.delimited import csv_text
from plang.formats.tables.table import Chunk
from plang.graph.edit import relevant
from plang.graph.problem import Problem
from plang.ground.program import TRUE
from plang.infer.plan import Numbers
from plang.infer.planner import plan_exact
from plang.infer.solver import Reader, Strategy, question_of, solve
from plang.tasks.shards import map_shards
from plang.theory.columns import UNOBSERVED, ModelTable, Seen
from plang.theory.formulas import Queries
from plang.theory.job import Job, check_depth

_FIRST_SHOWN = 10  # rows, in a notebook
_MOST_ROWS, _MOST_CELLS = 2048, 1 << 21  # in one shard
_SECONDS_TO_PLAN = 10.0
_SECONDS_PER_ROW = 0.02  # beyond this, planning for each row costs little beside what it can save


@displayed
class Scores(Mapping[str, Any]):
    """The new columns by name, unless they went to a file, and what the rows came to.

    `log_loss` has, for each queried variable with a column of its own, the mean of -log of the
    probability of its true value. An impossible row's probabilities are NaN.
    """

    def __init__(self, notes: list[str]) -> None:
        self.notes = notes  # on the columns that the model does not know
        self.columns: dict[str, Any] = {}
        self.rows = self.impossible = 0
        self.log_loss: dict[str, float] = {}

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def json(self) -> dict[str, Any]:
        def plain(cell: Any) -> Any:
            return None if isinstance(cell, float) and not math.isfinite(cell) else cell

        return {
            "rows": self.rows,
            "impossible": self.impossible,
            "log_loss": {name: plain(loss) for name, loss in self.log_loss.items()},
            "columns": {name: [*map(plain, cells.tolist())] for name, cells in self.items()},
        }

    def blocks(self) -> list[Block]:
        firsts = (cells[:_FIRST_SHOWN].tolist() for cells in self.values())
        rows = [
            [f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row]
            for row in zip(*firsts, strict=True)
        ]
        rows += [["..."]] * (0 < len(rows) < self.rows)
        return [Grid([list(self), *rows], has_titles=True), *self.text().splitlines()]

    def text(self) -> str:
        lines = [f"scored {self.rows:,} rows"]
        if self.impossible:
            lines[0] += f"; impossible under the model: {self.impossible:,}"
        lines += [f"log-loss of {name}: {loss:.6g}" for name, loss in self.log_loss.items()]
        return "\n".join(lines)


class _Answerer:
    """The probabilities of a problem's literals, given each of many rows of further evidence.

    Where no one plan serves all rows quickly, each row's evidence may still make the problem small.
    """

    def __init__(self, problem: Problem, observable: Ints, job: Job) -> None:
        graph, budget, self.floor = (
            problem.graph,
            job.budget,
            job.grounded().log_floor(for_rows=True),
        )
        observed = distinct(np.concatenate([problem.observed, observable]), graph.variable_count)
        keep = relevant(graph, problem.asked_variables, observed)
        self.problem, self.observed = problem, observed
        part = problem.within(keep)
        question = question_of(part)._replace(observed=keep.cumsum()[observed] - 1)
        self.values = part.graph.values[None]
        self.read = Reader(part.graph, question.asked, part.asked)
        plan = budget.attempt(partial(plan_exact, part.graph, question), _SECONDS_TO_PLAN)
        self.plan = plan if plan and plan.seconds <= _SECONDS_PER_ROW else None

    def __call__(self, seen: Seen, budget: Budget) -> Floats:
        """By [row, literal]; NaN in a row that is impossible."""
        graph, states = self.problem.graph, self.problem.graph.states_of(self.observed)
        likelihood = seen.allowed(graph, self.observed) * self.problem.likelihood[states]
        if self.plan:
            log_z, marginals = self.plan.marginals(Numbers(self.values, likelihood), budget)
            check_depth(log_z, self.floor)
            return np.where((log_z > -math.inf)[:, None], self.read(marginals), np.nan)
        found = np.full((len(likelihood), len(self.problem.asked)), np.nan)
        for row, own in enumerate(likelihood):
            whole = self.problem.likelihood.copy()
            whole[states] = own
            solution = solve(self.problem._replace(likelihood=whole), Strategy("exact"), budget)
            if solution.log_z != -math.inf:
                check_depth((solution.log_z or 0) - self.problem.log_scale, self.floor)
                found[row] = solution.probabilities
        return found


class _Shard(NamedTuple):
    answer: _Answerer
    evidence: Ints  # literals by [row, column]
    conditions: dict[int, list[int]]  # the asked literals that are given each further literal

    def scored(self, budget: Budget) -> tuple[Floats, Bools]:
        """The probabilities by [row, asked literal], and which rows are impossible."""
        found = self.answer(Seen.in_matrix(self.evidence), budget)
        impossible = np.isnan(found[:, 0])
        for given, places in self.conditions.items():
            evidence = np.column_stack([self.evidence, np.full(len(found), given)])
            found[:, places] = self.answer(Seen.in_matrix(evidence), budget)[:, places]
        return found, impossible


class Scoring:
    """One pass over a table. `scores` is complete once either kind of output has been taken."""

    def __init__(self, job: Job, data: Any, texts: Sequence[str]) -> None:
        self.job, self.data = job, ModelTable(job.theory, data)
        self.scores = Scores(self.data.notes)
        queries = self._queries(texts)
        columns = [column.handles for column in self.data.columns.values()]
        self._is_truth = self._asked_columns(queries)
        truths = [handle for own in compress(columns, self._is_truth) for handle in own]
        evidence = [handle for own in compress(columns, ~self._is_truth) for handle in own]
        self._query_count = len(queries.names)
        self._truth_place = _lookup(truths, self._query_count + np.arange(len(truths)))
        grounded = job.grounded()
        self._literal = _lookup(evidence, grounded.literals(evidence))
        self._conditions: dict[int, list[int]] = {}
        for place, condition in queries.conditions.items():
            given = int(grounded.literals([condition.handle])[0])
            self._conditions.setdefault(given, []).append(place)

        problem = job.problem(queries.handles + truths, for_rows=True)
        observable = ints([*grounded.literals(evidence), *self._conditions])
        grounded.check_answerable(problem.given(observable))
        self._answer = _Answerer(problem, problem.graph.variables_of(observable), job)
        if (
            job.observations
            and np.isnan(self._answer(Seen(ints([0, 0]), ints()), job.budget)).any()
        ):
            raise job.impossible()
        self.names = self._new_names(queries.names)

    def _queries(self, texts: Sequence[str]) -> Queries:
        """By default, a network's variables that have no column."""
        queries = self.job.queries(texts, also_own=True)
        if not texts and self.job.theory.answers_everything:
            in_table = {h for column in self.data.columns.values() for h in column.handles}
            pairs = zip(queries.names, queries.handles, strict=True)
            absent = {name: handle for name, handle in pairs if handle not in in_table}
            queries = Queries([*absent], [*absent.values()], {})
        if not queries.names:
            raise PlangError("there is nothing to score", help="name a query, as in `-q NAME`")
        return queries

    def _asked_columns(self, queries: Queries) -> Bools:
        """All the constants of a program share two handles, so they are told apart by name."""
        theory, data = self.job.theory, self.data
        queried = {handle >> 1 for handle in queries.handles}
        has_constants = not theory.answers_everything and TRUE in queried
        queried -= {TRUE} if has_constants else set()
        found = [any(h >> 1 in queried for h in column.handles) for column in data.columns.values()]
        if has_constants:
            names = {name.removeprefix("\\+") for name in queries.names}
            for at, place in enumerate(data.columns):
                found[at] |= not names.isdisjoint(theory.atoms_of_column(data.names[place]))
        return np.array(found)

    def _new_names(self, queries: list[str]) -> list[str]:
        """A column for each query and one for the status, none named as an earlier one."""
        taken, names = set(self.data.table.columns), []
        for name, other in [*((name, f"P({name})") for name in queries), ("status", "status_")]:
            name = other if name in taken else name
            while name in taken:
                name += "_"
            taken.add(name)
            names.append(name)
        return names

    def csv(self) -> Iterator[str]:
        """The table with the new columns, piece by piece."""
        yield csv_text([[*self.data.table.columns, *self.names]])
        for chunk, probabilities, status in self._chunks(with_text=True):
            cells = probabilities.astype(object)
            cells[np.isnan(probabilities)] = ""
            rows = zip(chunk.rows, cells.tolist(), status.tolist(), strict=True)
            yield csv_text([[*old, *new, mark] for old, new, mark in rows])

    def collected(self) -> Scores:
        parts = [(probabilities, status) for _, probabilities, status in self._chunks()]
        probabilities = np.concatenate([np.empty((0, self._query_count)), *(p for p, _ in parts)])
        status = np.concatenate([np.empty(0, dtype=np.str_), *(marks for _, marks in parts)])
        self.scores.columns = dict(zip(self.names, [*probabilities.T, status], strict=True))
        return self.scores

    def _chunks(self, with_text: bool = False) -> Iterator[tuple[Chunk, Floats, Any]]:
        waiting: deque[tuple[Chunk, Ints]] = deque()
        budget, scores = self.job.budget, self.scores
        width = len(self._answer.problem.likelihood) + len(self.data.table.columns)

        def shards() -> Iterator[_Shard]:
            size = min(_MOST_ROWS, 1 + _MOST_CELLS // width)
            for chunk, handles in self.data.chunks(size, with_text):
                budget.check("scoring")
                waiting.append((chunk, self._truth_place[handles[:, self._is_truth]]))
                evidence = self._literal[handles[:, ~self._is_truth]]
                yield _Shard(self._answer, evidence, self._conditions)

        losses, counts = np.zeros((2, self._is_truth.sum()))
        executor = self.job.strategy.executor
        for found, impossible in map_shards(_Shard.scored, shards(), executor, budget):
            chunk, truth = waiting.popleft()
            counted = (truth != UNOBSERVED) & ~impossible[:, None]
            with np.errstate(divide="ignore"):
                losses -= np.log(np.take_along_axis(found, truth, axis=1)).sum(0, where=counted)
            counts += counted.sum(axis=0)
            scores.rows += len(found)
            scores.impossible += int(impossible.sum())
            budget.progress(f"scored {scores.rows:,} rows")
            yield chunk, found[:, : self._query_count], np.where(impossible, "impossible", "ok")
        places = ints(list(self.data.columns))[self._is_truth]
        for place, loss, count in zip(places, losses, counts, strict=True):
            if count:
                scores.log_loss[self.data.table.columns[place]] = float(loss / count)


def _lookup(handles: list[int], meanings: Ints) -> Ints:
    """An array that takes these handles to their meanings, and `UNOBSERVED` to itself."""
    table = np.full(max(handles, default=0) + 2, UNOBSERVED)
    table[handles] = meanings
    return table


def with_scores(frame: Any, scores: Scores) -> Any:
    """A pandas, Polars or Arrow table with the new columns. For any other, the scores alone."""
    if hasattr(type(frame), "with_columns"):
        return frame.with_columns(**scores.columns)
    if hasattr(type(frame), "append_column"):
        from pyarrow import array

        for name, cells in scores.items():
            frame = frame.append_column(name, array(cells))
        return frame
    if not hasattr(type(frame), "assign"):
        return scores
    frame = frame.assign(**scores.columns)
    frame.attrs["log_loss"] = scores.log_loss
    return frame
