"""Choosing a tree for a question, or refusing before any memory is taken.

A tree that does not fit is run once for each case of a few variables, which then have a single
state each. That is Pearl's cutset conditioning.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints, lengths, owners, starts
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.factor_graph import FactorGraph, Tables
from plang.infer.adapters import Translated, Translation
from plang.infer.junction.tree import ENTRY_BYTES, JOB, JunctionTree
from plang.infer.ordering import (
    Elimination,
    Hypergraph,
    best_elimination,
    elimination_in_order,
    order_rooted_among,
)
from plang.infer.plan import Numbers, Operation, Plan, Question

_MOST_ENTRIES = 1e12
_SECONDS_PER_VARIABLE = 5e-6  # of making the tree
_LEAST_SECONDS_PER_ENTRY = 1e-10
_ROOTING_WORK, _ROOTING_WORK_PER_VARIABLE = 1e6, 1e3
_MOST_CASES = 4096


def compile_junction_tree(
    graph: FactorGraph,
    question: Question,
    budget: Budget,
    elimination: Elimination | None = None,
    widest_start: float = math.inf,
) -> Plan:
    """A plan for a graph without gates. A given `elimination` has the maximised and the kept
    variables last."""
    kept = graph.sizes[question.kept].prod(dtype=np.float64)
    budget.check("the joint table", memory=ENTRY_BYTES * kept)
    if elimination is None and (is_live := _live_states(graph, question)) is not None:
        live = restricted(graph, question, is_live)
        plan = compile_junction_tree(live.graph, live.question, budget, None, widest_start)
        return Translated(plan, live, graph, question)
    scopes = Hypergraph.of(graph)
    late = np.concatenate([question.maximised, question.kept])
    if elimination is None:
        ranks = np.bincount(late, minlength=graph.variable_count)
        limit = min(_MOST_ENTRIES, budget.room / _LEAST_SECONDS_PER_ENTRY)
        elimination = best_elimination(scopes, budget, ranks, limit, widest_start=widest_start)
    if elimination.cost > _MOST_ENTRIES:
        raise OutOfReach(f"{JOB} has width {elimination.width} and {elimination.cost:.1e} entries")
    asked = 0 if len(late) else len(question.asked)
    rooting_work = _ROOTING_WORK + _ROOTING_WORK_PER_VARIABLE * graph.variable_count
    if 0 < 4 * asked < graph.variable_count and elimination.cost > rooting_work:
        elimination = elimination_in_order(scopes, order_rooted_among(elimination, question.asked))

    tree = JunctionTree(graph, question, elimination, budget.memory)
    budget.spend(_SECONDS_PER_VARIABLE * graph.variable_count)
    # Conditioning sums over cases, and an impossible one would hide the derivatives at zeros.
    may_condition = asked and question.needs is not Operation.DERIVATIVES
    budget.check(JOB, tree.seconds, 0 if may_condition else tree.memory)
    budget.log(f"{tree.method}: width {elimination.width}, {tree.memory / 2**20:,.0f} MB")
    if tree.memory <= budget.memory:
        return tree
    return Conditioned(graph, question, elimination.order, tree, budget)


class Conditioned(Plan):
    """It serves marginals and draws."""

    method = JunctionTree.method

    def __init__(
        self,
        graph: FactorGraph,
        question: Question,
        order: Ints,
        whole: JunctionTree,
        budget: Budget,
    ) -> None:
        self._graph, self._question, self._tree = graph, question, whole
        self._cut: list[int] = []
        self.seconds, cases = whole.seconds, 1

        def replan(case: FactorGraph) -> Plan:
            elimination = elimination_in_order(Hypergraph.of(case), order)
            self._tree = JunctionTree(case, question, elimination, budget.memory)
            return self._tree

        while self._tree.memory > budget.memory:
            variable = int(order[self._tree.heaviest_step()])
            cases *= int(graph.sizes[variable])
            if cases > _MOST_CASES or variable in self._cut:
                budget.check(JOB, memory=whole.memory)
            self._cut.append(variable)
            self.seconds = cases * next(self._cases(replan)).seconds
            budget.check(JOB, self.seconds)
        budget.log(f"{self.method}: {cases:,} cases of {self._tree.memory / 2**20:,.0f} MB")

    def marginals(self, numbers: Numbers, budget: Budget) -> tuple[Floats, Floats]:
        log_z = np.full(numbers.rows, -math.inf)
        found = np.zeros((numbers.rows, self._graph.sizes[self._question.asked].sum()))
        for case in self._cases():
            own_log_z, own = case.marginals(numbers, budget)
            before, log_z = log_z, np.logaddexp(log_z, own_log_z)
            scale = np.where(log_z > -math.inf, log_z, 0)
            found = (
                found * np.exp(before - scale)[:, None] + own * np.exp(own_log_z - scale)[:, None]
            )
        return log_z, found

    def draw(self, numbers: Numbers, budget: Budget, count: int, rng: np.random.Generator) -> Ints:
        log_z = np.concatenate([case.marginals(numbers, budget)[0] for case in self._cases()])
        counts = rng.multinomial(count, np.exp(log_z - np.logaddexp.reduce(log_z))).tolist()
        shares = zip(self._cases(), counts, strict=True)
        drawn = [case.draw(numbers, budget, share, rng) for case, share in shares if share]
        return rng.permutation(np.concatenate(drawn))

    def _cases(self, replan: Callable[[FactorGraph], Plan] | None = None) -> Iterator[Plan]:
        """All cases have the same structure, so they share one tree."""
        graph, cut = self._graph, ints(self._cut)
        for values in np.ndindex(*graph.sizes[cut]):
            is_live = ~np.isin(graph.state_owner, cut)
            is_live[graph.state_start[cut] + values] = True
            case = restricted(graph, self._question, is_live)
            plan = replan(case.graph) if replan else self._tree
            yield Translated(plan, case, graph, self._question)


def _live_states(graph: FactorGraph, question: Question) -> Bools | None:
    """The states that may have weight, and one of each variable. None if that changes no scope."""
    tables, first = graph.tables, graph.state_start[:-1]
    has_constants = (graph.sizes[tables.scope] == 1).any()
    if not (len(question.ruled_out) or has_constants):
        return None
    is_live = np.ones(graph.state_start[-1], dtype=np.bool_)
    is_live[question.ruled_out] = False
    is_live[first] |= ~np.logical_or.reduceat(is_live, first)
    return is_live


def restricted(graph: FactorGraph, question: Question, is_live: Bools) -> Translation:
    """Variables and tables keep their numbers. Each variable must have a live state.

    One that has only that is in no scope, and so a scope may be empty.
    """
    tables, entries = graph.tables, _live_entries(graph, is_live)
    state_start = starts(is_live)[graph.state_start]
    varies = lengths(state_start)[tables.scope] > 1
    smaller = Tables(
        starts(varies)[tables.scope_start],
        tables.scope[varies],
        starts(entries)[tables.value_start],
        np.zeros_like(tables.conditional),
    )
    new = FactorGraph(state_start, smaller, graph.gates, graph.values[entries])
    rest = question._replace(ruled_out=ints())
    return Translation(new, rest, entries.nonzero()[0], is_live.nonzero()[0])


def _live_entries(graph: FactorGraph, is_live: Bools) -> Bools:
    """Per table entry: whether all of its states are live."""
    tables, table = graph.tables, owners(graph.tables.value_start)
    index, arity = np.arange(len(table)) - tables.value_start[table], lengths(tables.scope_start)
    live, entry = np.ones(len(table), dtype=np.bool_), np.arange(len(table))
    for back in range(1, arity.max(initial=0) + 1):
        entry = entry[live[entry] & (arity[table[entry]] >= back)]
        variable = tables.scope[tables.scope_start[table[entry] + 1] - back]
        index[entry], value = np.divmod(index[entry], graph.sizes[variable])
        live[entry] = is_live[graph.state_start[variable] + value]
    return live
