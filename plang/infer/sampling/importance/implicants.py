"""Minimal sets of states that bring an event about, where the other choices are idle.

As a proposal they are Karp and Luby's (1983): force one set, picked by its probability, and draw
the rest. Any sets would leave the estimate unbiased.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from plang.arrays import Bools, Floats, Ints, Words, owners, ragged, starts
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.infer.bitslice import ALL_BITS, GateOrder, Scratch, derive_gates, schedule, scratch_for
from plang.infer.sampling.forward import draw_seconds, has
from plang.infer.sampling.importance.choices import Choices
from plang.infer.sampling.lanes import LANES, lane_kernel

_MOST_SETS, _LEAST_LOG_SHARE = 256, -12.0
_SHRINKING = 0.15  # seconds
_SECONDS_PER_STATE = 1e-9


class Implicants:
    """The heaviest of some sets of entries. The empty set stands for plain draws."""

    def __init__(self, graph: FactorGraph, choices: Choices, sets: list[list[int]]) -> None:
        logs = [np.log(choices.values[own]).sum() for own in sets]
        heaviest = sorted(zip(logs, sets, strict=True), reverse=True)[:_MOST_SETS]
        kept = [own for log, own in heaviest if log > heaviest[0][0] + _LEAST_LOG_SHARE]
        self._start, self._entries = ragged(kept or [[]])
        self._states, self._graph = choices.state[self._entries], graph
        self.seconds_per_word = _SECONDS_PER_STATE * (len(self._states) + 8 * len(kept))

    def log_weights(self, base: Floats) -> Floats:
        logs = np.zeros(len(self._start) - 1)
        np.add.at(logs, owners(self._start), np.log(base[self._entries]))
        return logs

    def force(self, base: Floats, bits: Words, rng: np.random.Generator) -> None:
        """In each world. The gates are left as they were."""
        logs, graph = self.log_weights(base), self._graph
        shares = np.exp(logs - np.logaddexp.reduce(logs))
        picks = rng.choice(len(logs), LANES * bits.shape[1], p=shares / shares.sum())
        own = graph.state_start, graph.state_owner, self._start, self._states
        _force.for_steps(1e7)(*own, picks, bits)

    def counts(self, bits: Words, hits: Words) -> Floats:
        """Per world: how many of the sets hold, if it is a hit."""
        counts = np.zeros(LANES * len(hits))
        _count.for_steps(1e7)(self._start, self._states, bits, hits, counts)
        return counts


def shrunk(
    graph: FactorGraph, choices: Choices, denied: Ints, worlds: Bools, cost: Floats, budget: Budget
) -> set[tuple[int, ...]]:
    """What is left of each hit, by [entry, world], once all that can be is made idle, from the
    entries of the highest cost down."""
    worlds = np.pad(worlds, [(0, 0), (0, -worlds.shape[1] % LANES)], mode="wrap")
    bits = np.zeros((len(graph.state_owner), worlds.shape[1] // LANES), dtype=np.uint64)
    bits[choices.state] = np.packbits(worlds.copy(), axis=1, bitorder="little").view("<u8")
    active = np.setdiff1d(np.arange(len(worlds)), choices.idle)
    active = active[(-cost[active]).argsort(kind="stable")]
    world, place = worlds[active].T.nonzero()
    start, entries = starts(np.bincount(world, minlength=worlds.shape[1])), active[place]
    pairs = choices.state[np.column_stack([entries, choices.idle[choices.table[entries]]])]
    blocks = np.column_stack([start[:-1], start[:-1] + 1, start[1:]])
    is_kept, seconds = np.zeros(len(entries), dtype=np.bool_), draw_seconds(graph, bits.shape[1])
    space = bits, scratch_for(graph, bits.shape[1]), np.empty(bits.shape[1], dtype=np.uint64)
    most = int(min(_SHRINKING, budget.room) / seconds)
    steps = _shrink.for_steps(1e7)(schedule(graph), denied, pairs, blocks, is_kept, *space, most)
    budget.spend(steps * seconds)
    rows = zip(pairwise(start.tolist()), (blocks[:, 0] == blocks[:, 2]).tolist(), strict=True)
    return {tuple(sorted(entries[a:b][is_kept[a:b]].tolist())) for (a, b), done in rows if done}


def mark_hits(bits: Words, denied: Ints, hits: Words) -> None:
    for word in range(len(hits)):
        hits[word] = ALL_BITS
        for state in denied:
            hits[word] &= ~bits[state, word]


def _bit(world: int) -> np.uint64:
    return np.uint64(1) << np.uint64(world % LANES)


def _swap(pairs: Ints, blocks: Ints, world: int, bits: Words) -> None:
    for item in range(blocks[world, 0], min(blocks[world, 1], blocks[world, 2])):
        bits[pairs[item, 0], world // LANES] ^= _bit(world)
        bits[pairs[item, 1], world // LANES] ^= _bit(world)


@lane_kernel
def _shrink(
    plan: GateOrder,
    denied: Ints,
    pairs: Ints,
    blocks: Ints,
    is_kept: Bools,
    bits: Words,
    scratch: Scratch,
    hits: Words,
    most: int,
) -> int:
    """Each world tries to do without a block of its states, which doubles if it can and halves if
    it cannot. A row of `blocks` has its start and its end, and the end of the world's states."""
    for step in range(most):
        is_busy = False
        for world in range(len(blocks)):
            is_busy |= blocks[world, 0] < blocks[world, 2]
            _swap(pairs, blocks, world, bits)
        if not is_busy:
            return step
        derive_gates(plan, bits, scratch)
        mark_hits(bits, denied, hits)
        for world in range(len(blocks)):
            first, end = blocks[world, 0], min(blocks[world, 1], blocks[world, 2])
            if hits[world // LANES] & _bit(world):
                blocks[world, 0], blocks[world, 1] = end, end + 2 * (end - first)
                continue
            _swap(pairs, blocks, world, bits)
            if end == first + 1:
                is_kept[first], blocks[world, 0], blocks[world, 1] = True, end, end + 1
            else:
                blocks[world, 1] = first + (end - first) // 2
    return most


@lane_kernel
def _force(
    state_start: Ints, owner: Ints, start: Ints, states: Ints, picks: Ints, bits: Words
) -> None:
    for world, pick in enumerate(picks):
        for state in states[start[pick] : start[pick + 1]]:
            for other in range(state_start[owner[state]], state_start[owner[state] + 1]):
                bits[other, world // LANES] &= ~_bit(world)
            bits[state, world // LANES] |= _bit(world)


@lane_kernel
def _count(start: Ints, states: Ints, bits: Words, hits: Words, counts: Floats) -> None:
    for own in range(len(start) - 1):
        for word in range(len(hits)):
            holds, item = hits[word], start[own]
            while holds and item < start[own + 1]:
                holds, item = holds & bits[states[item], word], item + 1
            for lane in range(LANES if holds else 0):
                counts[np.uint64(LANES * word + lane)] += has(holds, lane)
