"""The junction tree for graphs with gates: turn the gates into tables, and translate both ways."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, distinct, ints, lengths, owners, ragged, starts, take_rows
from plang.budget import Budget
from plang.graph.dependencies import parents
from plang.graph.factor_graph import FactorGraph
from plang.graph.to_tables import Tabulation, tabulate
from plang.graph.to_tables.recipe import Underflow, add_by
from plang.infer.junction.compiling import compile_junction_tree
from plang.infer.ordering import Hypergraph, best_elimination, make_tour
from plang.infer.ordering.search import small_minor
from plang.infer.plan import Compile, Numbers, Plan, Question

_LOG_SMALLEST_SAFE = -660.0
_HOPELESS_ENTRIES = 3e10  # before the chains are written, which only add to them
_MANY_FORMULAS = 50_000  # soft ones, which take so long to tabulate that the width is probed first
_HOPELESS_MINOR = 1e13  # entries, by min-fill alone


def compile_with_gates(
    graph: FactorGraph,
    question: Question,
    budget: Budget,
    of_tables: Compile = compile_junction_tree,
) -> Plan:
    """Raises `OutOfReach` on recursion, and on a graph that is too wide."""
    if (~graph.tables.conditional).sum() > _MANY_FORMULAS:
        links = parents(graph)
        minor = small_minor(owners(links.start), links.target, graph.variable_count)
        best_elimination(minor, budget, limit=_HOPELESS_MINOR, effort=0)
    return TabulatedPlan(graph, question, budget, of_tables=of_tables)


class _Homes(NamedTuple):
    """Some old variables and their homes. A *pair* is a variable with a state of its home."""

    homes: Ints  # distinct
    column: Ints  # per variable: the place of its home in `homes`
    pair_start: Ints  # per variable, and one past the last
    value: Ints  # per pair: the variable's value
    old_state: Ints  # per pair, among the states of the variables
    new_state: Ints  # per pair, among the states of `homes`
    old_state_count: int

    @classmethod
    def of(cls, tables: Tabulation, visible_places: Ints, old_sizes: Ints) -> _Homes:
        home = tables.home[visible_places]
        homes = distinct(home, tables.graph.variable_count)
        column = homes.searchsorted(home)
        pair_start, pairs = take_rows(tables.value_start, visible_places)
        value, old_start = tables.value[pairs], starts(old_sizes)
        old_state = old_start[owners(pair_start)] + value
        new_state = take_rows(starts(tables.graph.sizes[homes]), column)[1]
        return cls(homes, column, pair_start, value, old_state, new_state, int(old_start[-1]))

    def values(self, of_homes: Ints) -> Ints:
        """The variables' values, along the last axis, given those of the homes."""
        return self.value[self.pair_start[:-1] + of_homes[..., self.column]]


class TabulatedPlan(Plan):
    def __init__(
        self,
        graph: FactorGraph,
        question: Question,
        budget: Budget,
        merging: bool = True,
        of_tables: Compile = compile_junction_tree,
    ) -> None:
        self._graph, self._question, self._of_tables = graph, question, of_tables
        fields = question.asked, question.observed, question.maximised, question.kept
        visible = distinct(np.concatenate(fields), graph.variable_count)
        self._tables = tables = tabulate(
            graph,
            visible,
            budget,
            ruled_out=question.ruled_out if merging else ints(),
            alone=np.concatenate([question.maximised, question.kept]),
            ordering=partial(_places_in_order, budget),
            merging=merging,
        )
        budget.log(
            f"tabulated {graph.gates.is_gate.sum():,} gates: {tables.graph.variable_count:,}"
            f" variables, {len(tables.graph.values):,} table entries"
        )
        translations = [
            _Homes.of(tables, visible.searchsorted(field), graph.sizes[field]) for field in fields
        ]
        self._asked, self._observed, self._maximised, self._kept = translations
        asked, observed, maximised, kept = (translation.homes for translation in translations)
        if len(maximised):  # a link of a chain, if summed out first, would undo the chain
            maximised = tables.determined_by(maximised)
        self._maximised_homes = maximised.searchsorted(self._maximised.homes)
        self._tree = of_tables(
            tables.graph, Question(asked, observed, maximised, kept, needs=question.needs), budget
        )
        self.method, self.seconds = self._tree.method, self._tree.seconds

    def marginals(self, numbers: Numbers, budget: Budget) -> tuple[Floats, Floats]:
        plan, new, log_scale = self._prepare(numbers, budget)
        log_z, found = plan._tree.marginals(new, budget)
        asked = plan._asked
        shares = found[:, asked.new_state]
        return log_z + log_scale, add_by(asked.old_state, shares, asked.old_state_count)

    def derivatives(
        self, numbers: Numbers, budget: Budget, row_weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        plan, new, log_scale = self._prepare(numbers, budget)
        shared = len(numbers.values) == 1  # then rows can be summed before the chain rule
        log_z, found = plan._tree.derivatives(new, budget, row_weights if shared else None)
        found = plan._tables.pull_back(numbers.values, found)
        if row_weights is not None and not shared:
            found = row_weights[None] @ found
        return log_z + log_scale, found

    def draw(self, numbers: Numbers, budget: Budget, count: int, rng: np.random.Generator) -> Ints:
        plan, new, _ = self._prepare(numbers, budget)
        return plan._asked.values(plan._tree.draw(new, budget, count, rng))

    def best(self, numbers: Numbers, budget: Budget) -> tuple[float, Ints]:
        plan, new, log_scale = self._prepare(numbers, budget)
        log_weight, values = plan._tree.best(new, budget)
        return log_weight + float(log_scale[0]), plan._maximised.values(
            values[plan._maximised_homes]
        )

    def joint(self, numbers: Numbers, budget: Budget) -> tuple[float, Floats]:
        plan, new, log_scale = self._prepare(numbers, budget)
        log_z, found = plan._tree.joint(new, budget)
        shape = self._graph.sizes[self._question.kept]
        budget.check("the joint table", memory=8 * shape.prod(dtype=np.float64))
        kept, grid = plan._kept, np.indices(found.shape, sparse=True)
        table = np.zeros(shape)
        places = zip(kept.pair_start, kept.column, strict=False)
        table[tuple(kept.value[start + grid[column]] for start, column in places)] = found
        return log_z + float(log_scale[0]), table

    def _prepare(self, numbers: Numbers, budget: Budget) -> tuple[TabulatedPlan, Numbers, Floats]:
        """The plan to run, its tree's numbers, and by row the log of what was taken out of Z.

        Where products of these numbers are too small for floats, it is a plan that takes none.
        """
        try:
            return self, *self._translate(numbers)
        except Underflow:
            plan = TabulatedPlan(self._graph, self._question, budget, False, self._of_tables)
            return plan, *plan._translate(numbers)

    def _translate(self, numbers: Numbers) -> tuple[Numbers, Floats]:
        tables, observed = self._tables, self._observed
        usual = np.array_equal(numbers.values, self._graph.values[None])
        values = tables.graph.values[None] if usual else tables.values(numbers.values)
        likelihood = numbers.likelihood[:, observed.old_state]
        start = starts(tables.graph.sizes[observed.homes])
        if len(observed.homes) == len(observed.column):
            weights = add_by(observed.new_state, likelihood, start[-1])
            return Numbers(values, weights), np.zeros(1)
        # Many observations may share a home, so their product is taken in logs and rescaled.
        with np.errstate(divide="ignore"):
            logs = add_by(observed.new_state, np.log(likelihood), start[-1])
        peaks = np.nan_to_num(np.maximum.reduceat(logs, start[:-1], axis=1), neginf=0)
        logs -= peaks.repeat(lengths(start), axis=1)
        shared = (np.bincount(observed.column) > 1).repeat(lengths(start))
        if (shared & (logs < _LOG_SMALLEST_SAFE) & np.isfinite(logs)).any():
            raise Underflow
        return Numbers(values, np.exp(logs)), peaks.sum(axis=1)


def _places_in_order(budget: Budget, sizes: Sequence[int], scopes: Sequence[Sequence[int]]) -> Ints:
    """Per variable: its place in a good elimination that finishes one branch before the next."""
    graph = Hypergraph(ints(sizes), *ragged(scopes))
    elimination = best_elimination(graph, budget, limit=_HOPELESS_ENTRIES)
    tour, span = np.empty((2, len(sizes) + 1), dtype=np.int64)
    make_tour(elimination.parents(), tour, span)
    return tour.argsort()[elimination.positions()]
