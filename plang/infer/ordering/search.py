"""The search for a cheap elimination, for a time in proportion to what using it will take.

Min-fill comes first, and is enough for most graphs. Otherwise its harmless first steps are kept,
and the *core* that they leave is searched: by fronts from one end to the other, which suit
lattices; by min-fill with noise; and by annealing the best so far.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from plang.arrays import Ints, distinct, lengths, owners, starts, take_rows
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.dependencies import Links, connected_components
from plang.infer.ordering.annealing import anneal
from plang.infer.ordering.greedy import Elimination, Hypergraph, Preference, eliminate
from plang.kernel import in_place_kernel

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_SECONDS_PER_ENTRY = 5e-10  # of search that each entry of the best elimination so far justifies
_SECONDS_PER_EDGE = 3e-7  # of greedy elimination
_SECONDS_PER_MEMBER = 7e-9  # of a separator or a scope, in one round of annealing
_STEPS_PER_SECOND = 4e8  # of a compiled kernel
_LONGEST_SEARCH, _LONGEST_ANNEALING = 3.0, 0.5
_FADING = 0.7  # what is left of the effort after a round that gains little
_GREEDY_EXCESS = 2.0**24  # how far over the limit a first attempt may be, and still be finished
_HOPELESS_EXCESS = 2.0**10  # how far over the limit the best greedy order may be, and be annealed
_AFFORDABLE = 2e9  # entries
_FIRST_TRIES = 5
_FIRST_ROUNDS = 50
_HOT, _COLD = 0.4, 0.04
_MOST_NODES = 20_000


class TooWide(Exception):
    """Min-fill costs more than the caller would start from."""


def best_elimination(
    graph: Hypergraph,
    budget: Budget,
    ranks: Ints | None = None,
    limit: float = math.inf,
    effort: float = 1.0,
    widest_start: float = math.inf,
) -> Elimination:
    """A cheap elimination in which no variable goes before one of lower rank.

    Raises `OutOfReach` if none is found that costs at most `limit`. `effort` scales the time
    spent, and at zero only min-fill is tried.
    """
    ranks = np.zeros_like(graph.sizes) if ranks is None else ranks
    limit = max(limit, 1.0)
    best, harmless = eliminate(graph, _min_fill(graph, ranks), limit * _GREEDY_EXCESS)
    budget.spend(_SECONDS_PER_EDGE * (len(best.separator) if best else 4 * len(graph.scope)))
    if (best.cost if best else math.inf) > widest_start:
        raise TooWide
    if effort and (best is None or _is_worth_searching(best, harmless, effort)):
        settled = best.order[:harmless] if best else np.empty(0, dtype=np.int64)
        core, variables = _core(graph, best, harmless) if best else (graph, np.arange(len(ranks)))
        search = _Search(core, ranks[variables], limit, effort, budget)
        if best:
            search.best = elimination_in_order(core, variables.searchsorted(best.order[harmless:]))
        if found := search.run():
            best = elimination_in_order(graph, np.concatenate([settled, variables[found.order]]))
    if best is None or best.cost > limit:
        size = f"{best.cost:.1e}" if best else f"over {limit * _HOPELESS_EXCESS:.0e}"
        raise OutOfReach(f"the best elimination order found needs tables of {size} entries")
    return best


def elimination_in_order(graph: Hypergraph, order: Ints) -> Elimination:
    found, _ = eliminate(graph, _min_fill(graph, order.argsort()), math.inf)
    assert found is not None
    return found


def _min_fill(graph: Hypergraph, ranks: Ints) -> Preference:
    count = len(ranks)
    return Preference(ranks, graph.sizes.astype(np.float64), np.ones(count), np.zeros(count))


def _is_worth_searching(first: Elimination, harmless: int, effort: float) -> bool:
    worth = effort * _SECONDS_PER_ENTRY * first.entries[harmless:].sum()
    return worth > 5e-4 + 2 * _SECONDS_PER_EDGE * len(first.separator)


def _core(graph: Hypergraph, first: Elimination, steps: int) -> tuple[Hypergraph, Ints]:
    """What the first steps of an elimination leave, and the old numbers of its variables."""
    variables = np.sort(first.order[steps:])
    untouched = first.first_steps(graph.scope_start, graph.scope) >= steps
    scope_start, in_scopes = take_rows(graph.scope_start, untouched.nonzero()[0])
    passed_on = first.parents()[:steps] >= steps
    separator_start, in_separators = take_rows(first.separator_start, passed_on.nonzero()[0])
    start = starts(np.concatenate([lengths(scope_start), lengths(separator_start)]))
    members = np.concatenate([graph.scope[in_scopes], first.separator[in_separators]])
    start, items = take_rows(start, (lengths(start) > 1).nonzero()[0])
    scope = variables.searchsorted(members[items])
    return Hypergraph(graph.sizes[variables], start, scope), variables


class _Search:
    """The best elimination of a core so far, and the predicted seconds spent on it."""

    def __init__(
        self, graph: Hypergraph, ranks: Ints, limit: float, effort: float, budget: Budget
    ) -> None:
        self.graph, self.ranks, self.limit, self.effort = graph, ranks, limit, effort
        self.best: Elimination | None = None
        self.budget, self.spent, self.most = budget, 0.0, budget.room / 2
        self.rng = np.random.default_rng(0)

    @property
    def cost(self) -> float:
        return self.best.cost if self.best else math.inf

    @property
    def seconds_left(self) -> float:
        """The further over the limit, the less likely that more time will help."""
        excess = min(max(self.cost / self.limit, 1.0), _HOPELESS_EXCESS)
        worth = min(_SECONDS_PER_ENTRY * self.cost, _LONGEST_SEARCH / excess**0.4)
        return min(self.effort * worth, self.most) - self.spent

    def spend(self, seconds: float) -> None:
        self.spent += seconds
        is_polishing = self.cost < _AFFORDABLE  # which is no reason to try another engine
        (self.budget._replace(pace=None) if is_polishing else self.budget).spend(seconds)

    def run(self) -> Elimination | None:
        greeds, budget = preferences(self.graph, self.ranks, self.rng), self.budget
        self.try_greedily(next(greeds))
        tries, rounds = _FIRST_TRIES, _FIRST_ROUNDS
        while self.seconds_left > 0 and not budget.is_late:
            before = self.cost
            for _ in range(tries):
                if self.seconds_left > 0 and not budget.is_late:
                    self.try_greedily(next(greeds))
            if self.best is None or self.cost > self.limit * _HOPELESS_EXCESS:
                break
            self.try_annealing(self.best, rounds, self.seconds_left)
            if self.cost > 0.9 * before:
                self.effort *= _FADING
            tries, rounds = min(2 * tries, 30), 3 * rounds
        return self.best

    def try_greedily(self, preference: Preference) -> None:
        bound = min(self.cost, self.limit * _HOPELESS_EXCESS)
        self.consider(
            eliminate(self.graph, preference, bound, _STEPS_PER_SECOND * self.seconds_left)[0]
        )

    def try_annealing(self, start: Elimination, rounds: int, seconds: float) -> None:
        seconds_per_round = _SECONDS_PER_MEMBER * (len(start.separator) + len(self.graph.scope))
        rounds = min(rounds, int(min(seconds, _LONGEST_ANNEALING) / seconds_per_round))
        if rounds > 0:
            temperatures = np.append(np.linspace(_HOT, _COLD, rounds), np.zeros(3))
            noise = self.rng.exponential(size=10_007)
            order = anneal(self.graph, self.ranks, start, temperatures, noise)
            self.consider(elimination_in_order(self.graph, order))
            self.spend(rounds * seconds_per_round)

    def consider(self, found: Elimination | None) -> None:
        if found and found.cost < self.cost:
            self.best = found
        edges = len(self.best.separator) if self.best else 4 * len(self.graph.scope)
        self.spend(1e-4 + _SECONDS_PER_EDGE * edges)


def preferences(graph: Hypergraph, ranks: Ints, rng: np.random.Generator) -> Iterator[Preference]:
    """Without end: kinds of greed, the likeliest to win first."""
    count = len(ranks)
    weighted = _min_fill(graph, ranks)
    plain = weighted._replace(weight=np.ones(count))
    scope = count + owners(graph.scope_start)
    links = Links.between(
        np.concatenate([graph.scope, scope]),
        np.concatenate([scope, graph.scope]),
        count + len(graph.scope_start) - 1,
    )

    def far_from(distance: Ints) -> Ints:
        """Per variable: its distance from the one of its component that was farthest."""
        roots = np.argsort(rng.random(count) - distance)
        found, pending = np.full((2, len(links.start) - 1), -1)
        _distances.for_steps(links.size)(links, roots, found, pending)
        return found[:count]

    def front(bias: ArrayLike) -> Preference:
        return plain._replace(bias=np.asarray(bias))

    distance = far_from(far_from(np.zeros_like(ranks)))
    yield front(1e6 * distance)
    yield plain
    yield front(1e6 * far_from(distance))
    yield front(1e6 * np.arange(count))
    yield front(1e6 * np.arange(count, 0, -1))
    while True:
        for greed in (weighted, plain):
            yield greed._replace(scale=1 + rng.random() * rng.random(count))
        distance = far_from(far_from(np.zeros_like(ranks)))
        yield front(4 ** rng.uniform(-1, 3) * distance + rng.random(count))


@in_place_kernel
def _distances(links: Links, roots: Ints, distance: Ints, pending: Ints) -> None:
    """Breadth first, from each root that an earlier one has not reached."""
    done = reached = 0
    for root in roots:
        if distance[root] < 0:
            distance[root], pending[reached] = 0, root
            reached += 1
        while done < reached:
            node = pending[done]
            done += 1
            for link in range(links.start[node], links.start[node + 1]):
                if distance[links.target[link]] < 0:
                    distance[links.target[link]] = distance[node] + 1
                    pending[reached] = links.target[link]
                    reached += 1


def small_minor(first: Ints, second: Ints, count: int) -> Hypergraph:
    """What is left of the edges `first[i]` to `second[i]` when, round after round, each node
    merges with a random neighbour. Every node has two states."""
    rng = np.random.default_rng(0)
    while True:
        pairs = np.sort(np.minimum(first, second) * count + np.maximum(first, second))
        edges = np.column_stack(np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], count))
        edges = edges[edges[:, 0] != edges[:, 1]]
        nodes = distinct(edges.ravel(), count)
        if len(nodes) <= _MOST_NODES:
            scope = nodes.searchsorted(edges.ravel())
            return Hypergraph(np.full(len(nodes), 2), 2 * np.arange(len(edges) + 1), scope)
        shuffled, partner = edges[rng.permutation(len(edges))], np.arange(count)
        partner[shuffled.ravel()] = shuffled[:, ::-1].ravel()
        first, second = connected_components(nodes, partner[nodes], count)[edges.T]
