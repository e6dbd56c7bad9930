"""Greedy elimination: always take the variable whose neighbours lack the fewest edges.

That number, the *fill*, is kept up to date edge by edge, so a run is near-linear where the width
is small, even around a variable with a million neighbours.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, ints, lengths, owners, take_rows
from plang.graph.factor_graph import FactorGraph
from plang.kernel import in_place_kernel

_HARMLESS_BITS = 6.0  # a variable between two others goes early if its clique is this small
_OUT_OF_ROOM, _TOO_COSTLY, _DONE = 0, 1, 2


class Hypergraph(NamedTuple):
    """Variables, and scopes: sets of distinct variables that are all neighbours of each other."""

    sizes: Ints  # per variable: its number of states
    scope_start: Ints  # per scope, and one past the last
    scope: Ints

    @classmethod
    def of(cls, graph: FactorGraph) -> Hypergraph:
        return cls(graph.sizes, graph.tables.scope_start, graph.tables.scope)


class Elimination(NamedTuple):
    """Step `i` removes `order[i]` and joins the neighbours that it still has, its *separator*.
    The variable and its separator are the step's *clique*."""

    order: Ints
    separator_start: Ints  # per step, and one past the last
    separator: Ints  # variables, in no order
    entries: Floats  # per step: the number of joint states of its clique

    @property
    def cost(self) -> float:
        return float(self.entries.sum())

    @property
    def width(self) -> int:
        return int(lengths(self.separator_start).max(initial=0))

    def positions(self) -> Ints:
        """Per variable: its step."""
        position = np.empty_like(self.order)
        position[self.order] = np.arange(len(position))
        return position

    def parents(self) -> Ints:
        """The elimination tree. Per step: the first step of its separator, or `len(order)`."""
        return self.first_steps(self.separator_start, self.separator)

    def first_steps(self, start: Ints, variables: Ints) -> Ints:
        """Per row of a ragged array: the first step that removes one of it, or `len(order)`."""
        first = np.full(len(start) - 1, len(self.order))
        filled = start[1:] > start[:-1]
        first[filled] = np.minimum.reduceat(self.positions()[variables], start[:-1][filled])
        return first


class Preference(NamedTuple):
    """Per variable. The lowest rank goes first, and within it the least `bias + scale * fill`."""

    rank: Ints
    weight: Floats  # whole numbers; a missing edge counts as the product of its ends' weights
    scale: Floats
    bias: Floats


class _Graph(NamedTuple):
    """What is left. Links `2e` and `2e + 1` are an edge's two directions. The links out of `v`
    form a ring that begins at the dummy link `v`."""

    target: Ints  # per link
    after: Ints  # per link
    before: Ints  # per link
    edges: Ints  # a hash set of pairs of variables; zero is an empty slot
    degree: Ints  # per variable, as are the next three
    around: Floats  # the total weight of its neighbours
    bits: Floats  # log2 of the joint states of its clique
    fill: Floats


class _Queue(NamedTuple):
    """A binary heap of variables, and a stack of those whose keys are out of date."""

    heap: Ints
    place: Ints  # per variable: its index in `heap`
    key: Floats  # per variable
    stale: Ints  # its first item is its height
    is_stale: Ints  # per variable; stays set once it is eliminated


def eliminate(
    graph: Hypergraph, preference: Preference, bound: float, to_come: float = 0
) -> tuple[Elimination | None, int]:
    """The greedy elimination, unless its cost passes `bound`, and how many of its first steps
    were harmless: no order does much better by putting them off. Further calls will take
    `to_come` steps."""
    count, arity = len(graph.sizes), lengths(graph.scope_start)
    widths = np.bincount(owners(graph.scope_start), np.log2(graph.sizes)[graph.scope])
    if bound < math.inf and widths.max(initial=0) > math.log2(bound) + 1:  # joining it is cubic
        return None, 0
    pairs = int(arity @ arity) // 2
    room = min(2 * pairs + 16, count * count // 2 + 1)
    while True:
        steps = (count + room) ** 2 / 10  # on the high side: a large graph needs numba anyway
        run = _eliminate.for_steps(math.inf if _eliminate.compiles_for(to_come) else steps)
        links = 2 * (count + room)
        target, after, before = np.empty((3, links), dtype=np.int64)
        edges = np.zeros(2 << room.bit_length(), dtype=np.int64)
        degree, heap, place, stale, is_stale, start = np.zeros((6, count + 1), dtype=np.int64)
        around, bits, fill, key, entries = np.zeros((5, count))
        order, separator = np.empty(count, dtype=np.int64), np.empty(room, dtype=np.int64)
        found = Elimination(order, start, separator, entries)
        left = _Graph(target, after, before, edges, degree, around, bits, fill)
        queue = _Queue(heap, place, key, stale, is_stale)
        outcome, harmless = run(graph, preference, bound, left, queue, found)
        if outcome == _DONE:
            return found._replace(separator=separator[: start[count]]), harmless
        if outcome == _TOO_COSTLY:
            return None, harmless
        room *= 4


@in_place_kernel
def _eliminate(
    graph: Hypergraph,
    preference: Preference,
    bound: float,
    left: _Graph,
    queue: _Queue,
    found: Elimination,
) -> tuple[int, int]:
    count = len(graph.sizes)
    link, waiting, harmless, cost = 2 * count, 0, 0, 0.0
    for v in range(count):
        left.after[v] = left.before[v] = v
        left.bits[v] = math.log2(graph.sizes[v])
    for s in range(len(graph.scope_start) - 1):
        first, last = graph.scope_start[s], graph.scope_start[s + 1]
        link = _join_all(graph, preference.weight, left, queue, graph.scope, first, last, link)
        if link < 0:
            return _OUT_OF_ROOM, harmless
    for v in range(count):
        queue.heap[v] = queue.place[v] = v
        queue.is_stale[v] = 0
        waiting += 1
        _requeue(preference, left, queue, v, waiting)
    queue.stale[0] = 0
    for step in range(count):
        v = found.order[step] = queue.heap[0]
        harmless += harmless == step and _is_harmless(left, v)
        first = last = found.separator_start[step]
        out, entries = left.after[v], float(graph.sizes[v])
        while out != v:
            found.separator[last] = left.target[out]
            entries *= graph.sizes[left.target[out]]
            out, last = left.after[out], last + 1
        found.separator_start[step + 1], found.entries[step] = last, entries
        cost += entries
        if cost > bound:
            return _TOO_COSTLY, harmless
        queue.is_stale[v] = 1
        if left.fill[v] > 0:
            weight = preference.weight
            link = _join_all(graph, weight, left, queue, found.separator, first, last, link)
            if link < 0:
                return _OUT_OF_ROOM, harmless
        _remove(graph, preference.weight, left, queue, v)
        waiting -= 1
        queue.place[queue.heap[waiting]] = 0
        _requeue(preference, left, queue, queue.heap[waiting], waiting)
        for i in range(queue.stale[0]):
            queue.is_stale[queue.stale[i + 1]] = 0
            _requeue(preference, left, queue, queue.stale[i + 1], waiting)
        queue.stale[0] = 0
    return _DONE, harmless


def _is_harmless(left: _Graph, v: int) -> bool:
    return left.fill[v] == 0 or (left.degree[v] == 2 and left.bits[v] <= _HARMLESS_BITS)


def _slot(edges: Ints, a: int, b: int) -> tuple[int, int]:
    """Where the edge between `a` and `b` is or would be, and its name."""
    low, high = min(a, b), max(a, b)
    name, mixed = (high << 31) + low, low * 2654435761 + high * 2246822519
    slot = (mixed ^ (mixed >> 17)) & (len(edges) - 1)
    while edges[slot] != 0 and edges[slot] != name:
        slot = (slot + 1) & (len(edges) - 1)
    return slot, name


def _join_all(
    graph: Hypergraph,
    weight: Floats,
    left: _Graph,
    queue: _Queue,
    members: Ints,
    first: int,
    last: int,
    link: int,
) -> int:
    """Make `members[first:last]` a clique. Gives the next free link, or -1 if there is none."""
    for i in range(first, last):
        for j in range(first, i):
            a, b = members[i], members[j]
            slot, name = _slot(left.edges, a, b)
            if left.edges[slot] != 0:
                continue
            if link == len(left.target):
                return -1
            left.edges[slot] = name
            shared = _close_triangles(weight, left, queue, a, b)
            for _ in range(2):
                left.fill[a] += weight[b] * (left.around[a] - shared)
                left.around[a] += weight[b]
                left.bits[a] += math.log2(graph.sizes[b])
                left.degree[a] += 1
                left.target[link], left.before[link], left.after[link] = b, a, left.after[a]
                left.before[left.after[a]] = link
                left.after[a] = link
                a, b, link = b, a, link + 1
    return link


def _close_triangles(weight: Floats, left: _Graph, queue: _Queue, a: int, b: int) -> float:
    """Tell the common neighbours of `a` and `b` of the new edge. Gives their total weight."""
    if left.degree[a] > left.degree[b]:
        a, b = b, a
    out, shared = left.after[a], 0.0
    while out != a:
        c = left.target[out]
        if left.edges[_slot(left.edges, b, c)[0]] != 0:
            left.fill[c] -= weight[a] * weight[b]
            shared += weight[c]
            _mark_stale(queue, c)
        out = left.after[out]
    return shared


def _remove(graph: Hypergraph, weight: Floats, left: _Graph, queue: _Queue, v: int) -> None:
    """Take out a variable whose neighbours are a clique."""
    out = left.after[v]
    while out != v:
        a, back = left.target[out], out ^ 1
        left.after[left.before[back]] = left.after[back]
        left.before[left.after[back]] = left.before[back]
        left.around[a] -= weight[v]
        left.fill[a] -= weight[v] * (left.around[a] - left.around[v] + weight[a])
        left.bits[a] -= math.log2(graph.sizes[v])
        left.degree[a] -= 1
        _mark_stale(queue, a)
        out = left.after[out]


def _mark_stale(queue: _Queue, v: int) -> None:
    if not queue.is_stale[v]:
        queue.is_stale[v] = 1
        queue.stale[0] += 1
        queue.stale[queue.stale[0]] = v


def _requeue(preference: Preference, left: _Graph, queue: _Queue, v: int, waiting: int) -> None:
    """Work out the key of `v`, and move it to its place among the heap's first `waiting`."""
    heap, at = queue.heap, queue.place[v]
    if _is_harmless(left, v):
        queue.key[v] = -1 / (1 + left.fill[v])
    else:
        queue.key[v] = preference.bias[v] + preference.scale[v] * (left.fill[v] + left.bits[v] / 64)
    while True:
        other = (at - 1) >> 1
        if at == 0 or not _precedes(preference.rank, queue.key, v, heap[other]):
            other = 2 * at + 1
            if other + 1 < waiting:
                other += _precedes(preference.rank, queue.key, heap[other + 1], heap[other])
            if other >= waiting or not _precedes(preference.rank, queue.key, heap[other], v):
                break
        heap[at] = heap[other]
        queue.place[heap[at]] = at
        at = other
    heap[at], queue.place[v] = v, at


def _precedes(rank: Ints, key: Floats, a: int, b: int) -> bool:
    return key[a] < key[b] if rank[a] == rank[b] else rank[a] < rank[b]


def order_rooted_among(elimination: Elimination, variables: Ints) -> Ints:
    """An order with no new cliques, in which the costliest of `variables` to reach goes last."""
    order, parents = elimination.order, elimination.parents()
    steps = elimination.positions()[variables]
    path = [steps[sums_to_root(parents, elimination.entries)[steps].argmax()]]
    while parents[path[-1]] < len(order):
        path.append(parents[path[-1]])
    # Coming down the path, a variable can go once no clique further down has it.
    start, members = take_rows(elimination.separator_start, ints(path))
    lowest_clique = np.full(len(order), len(path))
    lowest_clique[order[path]] = np.arange(len(path))
    np.minimum.at(lowest_clique, elimination.separator[members], owners(start))
    lowest_clique[order[path[0]]] = -1
    return order[np.argsort(-lowest_clique[order], kind="stable")]


def sums_to_root(parents: Ints, weights: Floats) -> Floats:
    """Per node: its weight and its ancestors'. A root's parent is `len(parents)`."""
    top = len(parents)
    jump, total = np.append(parents, top), np.append(weights, 0.0)
    while (jump != top).any():
        total, jump = total + total[jump], jump[jump]
    return total[:top]


def make_tour(parent: Ints, tour: Ints, span: Ints) -> None:
    """Put a tree's nodes in `tour`, each right after those below it. `span` is scratch.

    A parent has a higher number than its children, and the root is `len(parent)`.
    """
    root = len(parent)
    for node in range(root + 1):
        span[node] = 1
    for node in range(root):
        span[parent[node]] += span[node]
    tour[root], span[root] = root, 0
    # Once a node is placed, its span says where its next child's part of the tour begins.
    for node in range(root - 1, -1, -1):
        begin = span[parent[node]]
        span[parent[node]] += span[node]
        tour[begin + span[node] - 1], span[node] = node, begin
