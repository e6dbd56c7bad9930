"""Reduced ordered binary decision diagrams with complemented edges (Brace, Rudell and Bryant 1990).

A function is an *edge*: twice a node, plus one for its negation. So conjunction is the only
operation. A node comes after its children, and its low edge is never complemented.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Indices, Ints, ints
from plang.kernel import in_place_kernel

TRUE, FALSE = 0, 1
LEVEL, LOW, HIGH, _NEXT = range(4)  # the columns of a node; the last chains its bucket
BYTES_PER_NODE = 28
_BOTTOM = (1 << 31) - 1  # the level of the one terminal node
_TOP, _COUNT, _RESULT = range(3)  # the places of a kernel's state
_UNKNOWN = -1
_FIRST_ROOM = 1 << 10
_FIRST_SLICE, _LONGEST_SLICE = 1 << 6, 1 << 18
_SECONDS_PER_STEP, _CACHED = 5e-8, 2e5  # and the nodes beyond which memory slows it down
_STEPS_PER_NODE = 30  # in the sense of `kernel.py`


class Diagram(NamedTuple):
    """Functions without complemented edges. Per node: TRUE, FALSE, and so on up to a root."""

    level: Ints
    low: Ints
    high: Ints
    edge: Ints  # in the manager


class Manager:
    def __init__(self, levels: int) -> None:
        self.nodes = np.zeros((_FIRST_ROOM, 4), dtype=np.int32)
        self.nodes[0, LEVEL] = _BOTTOM
        self._buckets = np.zeros(_FIRST_ROOM, dtype=np.int32)
        self._cache = np.zeros((_FIRST_ROOM // 2, 4), dtype=np.int32)  # two edges, their result
        self._stack = np.zeros((levels + 2, 4), dtype=np.int64)
        self._state = ints([-1, 1, 0])
        self.steps, self.seconds = 0, 0.0  # pairs of nodes visited, and the work of that

    @property
    def count(self) -> int:
        return int(self._state[_COUNT])

    def level(self, edge: int) -> int:
        return int(self.nodes[edge >> 1, LEVEL])

    def variable(self, level: int) -> int:
        return int(make_node(*self.with_room(1), level, FALSE, TRUE))

    def diagram(self, *roots: int) -> Diagram:
        first = list(dict.fromkeys((TRUE, FALSE, *roots)))
        is_seen, found = np.zeros(2 * self.count, np.bool_), np.empty(2 * self.count, np.int64)
        found[: len(first)], is_seen[first] = first, True
        count = _gather.for_steps(self.count)(self.nodes, is_seen, found, len(first))
        edges = np.sort(found[:count])
        rows = ints(self.nodes[edges >> 1])
        low, high = (edges.searchsorted(rows[:, side] ^ (edges & 1)) for side in (LOW, HIGH))
        return Diagram(rows[:, LEVEL].copy(), low, high, edges)

    def conjoining(self, one: int, other: int) -> Iterator[None]:
        """Pauses between slices of the work. Afterwards the conjunction is the `result`."""
        state, size = self._state, _FIRST_SLICE
        self._stack[0], state[_TOP] = (min(one, other), max(one, other), 0, 0), 0
        while True:
            self.with_room(1)
            run = _conjoin.for_steps(_STEPS_PER_NODE * size // 8)
            steps = run(self.nodes, self._buckets, self._cache, self._stack, state, size)
            self.steps += steps
            self.seconds += steps * _SECONDS_PER_STEP * (1 + len(self.nodes) / _CACHED) ** 0.4
            if state[_TOP] < 0:
                return
            size = min(8 * size, _LONGEST_SLICE)
            yield

    @property
    def result(self) -> int:
        return int(self._state[_RESULT])

    def collect(self, roots: Ints) -> Ints:
        """Drop the nodes that these edges do not need, and give the edges' new numbers."""
        is_live, moved = np.zeros(self.count, np.bool_), np.zeros(self.count, np.int32)
        is_live[roots >> 1] = True
        self._state[_COUNT] = _compact.for_steps(5 * self.count)(self.nodes, is_live, moved)
        self._cache[:] = 0
        self._rehash()
        return 2 * ints(moved[roots >> 1]) + (roots & 1)

    def with_room(self, more: int) -> tuple[Indices, Indices, Ints]:
        """What `make_node` needs, for so many nodes."""
        while self.count + more > len(self.nodes):
            old, self.nodes = self.nodes, np.empty((2 * len(self.nodes), 4), dtype=np.int32)
            self.nodes[: len(old)] = old
            self._buckets = np.empty(len(self.nodes), dtype=np.int32)
            self._cache = np.tile(self._cache, (2, 1))  # so each entry is still where it hashes to
            self._rehash()
        return self.nodes, self._buckets, self._state

    def _rehash(self) -> None:
        self._buckets[:] = 0
        _fill_buckets.for_steps(5 * self.count)(self.nodes, self._buckets, self.count)


def mixed(first: int, second: int, third: int) -> int:
    total = int(first) * 1_000_000_007 + int(second) * 998_244_353 + int(third) * 805_306_457
    return (total >> 14) ^ total


def make_node(
    nodes: Indices, buckets: Indices, state: Ints, level: int, low: int, high: int
) -> int:
    """There must be room for one more."""
    if low == high:
        return low
    return unique_edge(nodes, buckets, state, level, low & ~1, high ^ (low & 1)) + (low & 1)


def unique_edge(
    nodes: Indices, buckets: Indices, state: Ints, level: int, low: int, high: int
) -> int:
    bucket = mixed(level, low, high) & (len(buckets) - 1)
    node = np.int64(buckets[bucket])
    while node and (
        nodes[node, LOW] != low or nodes[node, HIGH] != high or nodes[node, LEVEL] != level
    ):
        node = np.int64(nodes[node, _NEXT])
    if not node:
        node = state[_COUNT]
        state[_COUNT] += 1
        nodes[node, LEVEL], nodes[node, LOW], nodes[node, HIGH] = level, low, high
        nodes[node, _NEXT], buckets[bucket] = buckets[bucket], node
    return int(2 * node)


def _cofactor(nodes: Indices, edge: int, level: int, value: int) -> int:
    if nodes[edge >> 1, LEVEL] != level:
        return edge
    return nodes[edge >> 1, LOW + value] ^ (edge & 1)


def _known(cache: Indices, one: int, other: int) -> int:
    """The conjunction, if it takes no search. `one` is the smaller."""
    if one == TRUE or one == other:  # noqa: SIM109
        return other
    if one == FALSE or one == other ^ 1:
        return FALSE
    slot = mixed(one, other, 0) & (len(cache) - 1)
    return cache[slot, 2] if cache[slot, 0] == one and cache[slot, 1] == other else _UNKNOWN


@in_place_kernel
def _conjoin(
    nodes: Indices, buckets: Indices, cache: Indices, stack: Ints, state: Ints, most: int
) -> int:
    """Shannon expansion, for at most so many steps; gives their number.

    A frame of the stack has two edges, how many of its branches are begun, and the low result.
    """
    top, result, steps = state[_TOP], state[_RESULT], 0
    while top >= 0 and steps < most and state[_COUNT] < len(nodes):
        one, other, begun = stack[top, 0], stack[top, 1], stack[top, 2]
        if begun == 0:
            result = _known(cache, one, other)
            if result != _UNKNOWN:
                top -= 1
                continue
        level = min(nodes[one >> 1, LEVEL], nodes[other >> 1, LEVEL])
        if begun < 2:
            stack[top, 2], stack[top, 3] = begun + 1, result
            one, other = _cofactor(nodes, one, level, begun), _cofactor(nodes, other, level, begun)
            top += 1
            stack[top, 0], stack[top, 1], stack[top, 2] = min(one, other), max(one, other), 0
        else:
            result = make_node(nodes, buckets, state, level, stack[top, 3], result)
            slot = mixed(one, other, 0) & (len(cache) - 1)
            cache[slot, 0], cache[slot, 1], cache[slot, 2] = one, other, result
            top, steps = top - 1, steps + 1
    state[_TOP], state[_RESULT] = top, result
    return steps


@in_place_kernel
def _gather(nodes: Indices, is_seen: Bools, found: Ints, count: int) -> int:
    """Add all that is below the edges found so far, and give the new count."""
    done = 2
    while done < count:
        for side in range(LOW, HIGH + 1):
            edge = nodes[found[done] >> 1, side] ^ (found[done] & 1)
            if not is_seen[edge]:
                is_seen[edge], found[count] = True, edge
                count += 1
        done += 1
    return count


@in_place_kernel
def _compact(nodes: Indices, is_live: Bools, moved: Indices) -> int:
    for node in range(len(is_live) - 1, 0, -1):
        if is_live[node]:
            is_live[nodes[node, LOW] >> 1] = is_live[nodes[node, HIGH] >> 1] = True
    count = 1
    for node in range(1, len(is_live)):
        if is_live[node]:
            moved[node], nodes[count, LEVEL] = count, nodes[node, LEVEL]
            for side in range(LOW, HIGH + 1):
                nodes[count, side] = 2 * moved[nodes[node, side] >> 1] + (nodes[node, side] & 1)
            count += 1
    return count


@in_place_kernel
def _fill_buckets(nodes: Indices, buckets: Indices, count: int) -> None:
    for node in range(1, count):
        bucket = mixed(nodes[node, LEVEL], nodes[node, LOW], nodes[node, HIGH]) & (len(buckets) - 1)
        nodes[node, _NEXT], buckets[bucket] = buckets[bucket], node
