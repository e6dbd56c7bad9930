"""Marginal MAP by branch and bound, where no tree fits that sums before it maximises.

A tree that maximises some variables too early can only overrate (Park and Darwiche 2003). So the
search branches on those, best bound first, and the tree is exact once they all have values.
"""

from __future__ import annotations

import math
from heapq import heappop, heappush
from itertools import count

import numpy as np

from plang.arrays import Floats, Ints, ints
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.infer.junction.tree import JunctionTree
from plang.infer.ordering import Elimination, Hypergraph, best_elimination
from plang.infer.plan import Numbers, Plan, Question

_MOST_ENTRIES, _FEW_ENTRIES, _GROWTH = 3e7, 1e5, 4
_BISECTIONS = 4
_BATCH = 32  # nodes that are expanded together
_SECONDS_PER_ROUND, _SECONDS_PER_ROW, _SECONDS_PER_STATE = 5e-4, 2e-5, 3e-8
_TIE = 1e-10  # in logs


class BranchAndBound(Plan):
    """`best` gives what it has when its budget ends. The likeliest is at most `gap` above that."""

    method, gap = "branch and bound", math.inf

    def __init__(self, graph: FactorGraph, question: Question, budget: Budget) -> None:
        self._graph, self._question = graph, question
        elimination = _relaxed(graph, question.maximised, budget)
        self._early = _too_early(elimination, question.maximised)
        self._watched = np.union1d(question.observed, question.maximised)
        own = Question(observed=self._watched, maximised=question.maximised)
        self._tree = JunctionTree(graph, own, elimination, budget.memory)
        self.seconds = self._tree.seconds + _SECONDS_PER_STATE * len(graph.values)
        self._place = graph.places_among(self._watched)

    def best(self, numbers: Numbers, budget: Budget) -> tuple[float, Ints]:
        graph, early, tree = self._graph, self._early, self._tree
        root = np.ones(int(graph.sizes[self._watched].sum()))
        root[self._place[graph.states_of(self._question.observed)]] = numbers.likelihood[0]
        running = budget.with_time_limit(math.inf)._replace(allowance=math.inf)

        def rows(nodes: list[tuple[int, ...]]) -> Numbers:
            return Numbers(numbers.values, np.stack([self._given(root, own) for own in nodes]))

        def completed(node: tuple[int, ...]) -> tuple[float, Ints]:
            maximised = self._question.maximised
            value = np.zeros(graph.variable_count, dtype=np.int64)
            value[maximised] = tree.best(rows([node]), running)[1]
            value[early[: len(node)]] = node
            return tree.best(rows([tuple(value[early].tolist())]), running)

        tick, found = count(), completed(())
        waiting = [(-tree.best(rows([()]), running)[0], 0, tuple[int, ...]())]
        while waiting and -waiting[0][0] > found[0] + _TIE and not budget.is_used_up:
            nodes = [heappop(waiting)[2] for _ in range(min(_BATCH, len(waiting)))]
            found = max(found, completed(max(nodes, key=len)), key=lambda own: own[0])
            nodes = [(*n, v) for n in nodes for v in range(graph.sizes[early[len(n)]])]
            for node, bound in zip(nodes, tree.bounds(rows(nodes), running).tolist(), strict=True):
                if bound > found[0] + _TIE and len(node) == len(early):
                    found = completed(node)
                elif bound > found[0] + _TIE:
                    heappush(waiting, (-bound, next(tick), node))
            budget.spend(_SECONDS_PER_ROUND + (len(nodes) + 4) * (self.seconds + _SECONDS_PER_ROW))
        is_open = waiting and -waiting[0][0] > found[0] + _TIE
        self.gap = -waiting[0][0] - found[0] if is_open else 0.0
        return found

    def _given(self, likelihood: Floats, values: tuple[int, ...]) -> Floats:
        """With these values for the first of the early variables."""
        graph, variables, own = self._graph, self._early[: len(values)], likelihood.copy()
        taken = self._place[graph.state_start[variables] + ints(values)]
        own[self._place[graph.states_of(variables)]] = 0
        own[taken] = likelihood[taken]
        return own


def _relaxed(graph: FactorGraph, maximised: Ints, budget: Budget) -> Elimination:
    """A cheap elimination, with as many maximised variables put last as keeps it cheap."""
    scopes = Hypergraph.of(graph)
    best = best_elimination(scopes, budget, limit=_MOST_ENTRIES)
    limit = max(_FEW_ENTRIES, _GROWTH * best.cost)
    latest = maximised[(-best.positions()[maximised]).argsort()]
    fits, fails = 0, len(latest)
    for _ in range(_BISECTIONS):
        ranks = np.bincount(latest[: (middle := (fits + fails) // 2)], minlength=len(graph.sizes))
        own = budget.quietly().attempt(lambda b: best_elimination(scopes, b, ranks, limit, 0))  # noqa: B023
        best, fits, fails = (own, middle, fails) if own else (best, fits, middle)
    return best


def _too_early(elimination: Elimination, maximised: Ints) -> Ints:
    """The maximised variables that lie below a sum in the tree, the highest first."""
    is_max, parent = np.isin(elimination.order, maximised).tolist(), elimination.parents().tolist()
    is_clean = [True] * (len(parent) + 1)  # whether there are only maxima from here up
    for step in reversed(range(len(parent))):
        is_clean[step] = is_max[step] and is_clean[parent[step]]
    return elimination.order[np.greater(is_max, is_clean[:-1])][::-1]
