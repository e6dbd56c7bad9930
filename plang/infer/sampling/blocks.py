"""Which variables to redraw together.

Ties join variables into clusters. A cluster that is too wide to draw exactly loses a cutset, whose
values are held while the rest is drawn as one block; the next block holds other variables (Jensen,
Kjærulff and Kong, "Blocking Gibbs sampling in very large probabilistic expert systems", 1995).
"""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from random import Random

import numpy as np

from plang.arrays import Ints, lengths
from plang.budget import Budget
from plang.graph.dependencies import Links, connected_components, take_links
from plang.infer.sampling.collapse import CollapsedModel, Limits
from plang.infer.sampling.potentials import row_sums

# Variables in their order of elimination, each with the later ones that it then touches.
Block = dict[int, list[int]]

_MOST_CUTSETS = 3  # per cluster
_MOST_NEIGHBOURS = 20


def choose_blocks(
    model: CollapsedModel, limits: Limits, rng: Random, budget: Budget
) -> list[Block]:
    """Blocks that between them hold most of the ties whole. Each call gives other ones."""
    ties = take_links(model.core.scopes, (model.core.ties() >= limits.tie).nonzero()[0])
    if not len(ties.target) or not limits.block:
        return []
    first = ties.target[ties.start[:-1]].repeat(lengths(ties.start))
    cluster = connected_components(first, ties.target, len(model.sizes)).tolist()
    clusters = defaultdict(list)
    for tie in _rows(ties):
        clusters[cluster[tie[0]]].append(tie)
    neighbours: dict[int, set[int]] = {variable: set() for variable in ties.target.tolist()}
    near = row_sums(model.core.scopes.start, np.isin(model.core.scopes.target, ties.target)) > 1
    for scope in _rows(take_links(model.core.scopes, near.nonzero()[0])):
        for variable in scope:
            if variable in neighbours:
                neighbours[variable].update(scope)
    planner = _Planner(neighbours, model.sizes.tolist(), limits.block, rng, budget)
    return [block for own in clusters.values() for block in planner.cover(own)]


def one_of_each(block: Block, items: Links, owner: Ints, rng: Random) -> Block:
    """The block without some variables, so that no two have `items` with the same owner."""
    if not len(owner):
        return block
    taken: set[int] = set()
    kept = set()
    for variable in rng.sample(list(block), len(block)):
        own = owner[items.target[items.start[variable] : items.start[variable + 1]]].tolist()
        if taken.isdisjoint(own):
            taken.update(own)
            kept.add(variable)
    return {v: [other for other in rest if other in kept] for v, rest in block.items() if v in kept}


def _rows(links: Links) -> list[list[int]]:
    items = links.target.tolist()
    return [items[start:end] for start, end in pairwise(links.start.tolist())]


class _Planner:
    def __init__(
        self,
        neighbours: dict[int, set[int]],
        sizes: list[int],
        widest: int,
        rng: Random,
        budget: Budget,
    ) -> None:
        self.neighbours, self.sizes, self.widest = neighbours, sizes, widest
        self.rng, self.budget = rng, budget

    def cover(self, ties: list[list[int]]) -> Iterator[Block]:
        """Blocks for one cluster: a few large ones, then one each for some ties that they split."""
        members = {variable for tie in ties for variable in tie}
        wronged: Counter[int] = Counter()
        for _ in range(_MOST_CUTSETS):
            self.budget.check("preparing to sample")
            block = self._block(members, wronged)
            yield block
            ties = [tie for tie in ties if not all(variable in block for variable in tie)]
            if not ties:
                return
            wronged = Counter(variable for tie in ties for variable in tie)
        self.rng.shuffle(ties)
        for tie in ties:
            if members.issuperset(tie):
                members.difference_update(tie)
                yield self._block(set(tie), Counter())

    def _block(self, members: set[int], wronged: Counter[int]) -> Block:
        """Eliminate the cheapest variable; where even that is too dear, cut a neighbour of it.

        The cut falls on a variable with many neighbours, but seldom on a `wronged` one.
        """
        around = {v: (self.neighbours[v] & members) - {v} for v in sorted(members)}
        exposure = {v: self.rng.uniform(1, 2) / (1 + 4 * wronged[v]) for v in around}
        queue = [(self._entries(v, around[v]), exposure[v], v) for v in around]
        heapq.heapify(queue)
        order: dict[int, set[int]] = {}
        while queue:
            entries, _, variable = heapq.heappop(queue)
            if variable not in around or entries != self._entries(variable, around[variable]):
                continue
            if entries <= self.widest or not around[variable]:
                touched = order[variable] = around.pop(variable)
                for other in touched:
                    around[other] |= touched
                    around[other] -= {other, variable}
            else:
                cut = max([variable, *around[variable]], key=lambda v: len(around[v]) * exposure[v])
                touched = around.pop(cut)
                for other in touched:
                    around[other].remove(cut)
            for other in touched:
                heapq.heappush(queue, (self._entries(other, around[other]), exposure[other], other))
        place = {variable: index for index, variable in enumerate(order)}
        return {v: sorted(rest & place.keys(), key=place.__getitem__) for v, rest in order.items()}

    def _entries(self, variable: int, rest: set[int]) -> int:
        if len(rest) > _MOST_NEIGHBOURS:  # far too many, and only the order matters
            return len(rest) << 64
        return self.sizes[variable] * math.prod(map(self.sizes.__getitem__, rest))
