"""Likelihood weighting, which is plain forward sampling where nothing is observed.

The weights' effective size says nothing of heavy worlds that have not come up yet. But no weight
exceeds 1 here, so the draws are worth at least as many looks at the posterior as the weights sum
to: the number that rejection sampling would have kept. Trust and error bars rest on that sum.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, Words, ints
from plang.budget import Budget
from plang.errors import ImpossibleEvidence
from plang.graph.dependencies import parents, reachable
from plang.graph.edit import subgraph
from plang.graph.factor_graph import FactorGraph
from plang.graph.to_tables.coins import priors
from plang.infer.bitslice import ALL_BITS
from plang.infer.sampling.estimates import SLICE_SECONDS, Estimate, LogZ, Sampling, Sighting
from plang.infer.sampling.forward import (
    Forward,
    Worlds,
    draw,
    draw_seconds,
    forward_of,
    has,
    new_worlds,
    unpack,
)
from plang.infer.sampling.lanes import LANES, Values, lane_kernel, new_stream
from plang.infer.sampling.potentials import with_only

_LEAST_KEPT = 200  # draws' worth of weight, before an estimate is sound
_MOST_WORDS = 64  # per batch
_BATCH_BYTES = 64 << 20
_SHARDS = 8  # per slice, at most


class _Batches(NamedTuple):
    """How to draw and tally batches of worlds."""

    graph: FactorGraph
    forward: Forward
    asked: Ints
    words: int
    seconds: float  # per batch


class Weighting:
    def __init__(
        self,
        graph: FactorGraph,
        asked: Ints,
        sampling: Sampling,
        rng: np.random.Generator,
    ) -> None:
        forward = forward_of(graph)
        if forward.log_scale == -math.inf:
            raise ImpossibleEvidence("the evidence is impossible: no world satisfies it")
        words = int(np.clip(_BATCH_BYTES // (8 * graph.state_start[-1] + 1), 8, _MOST_WORDS))
        lane_loops = len(forward.weights.logs) + 2 * len(asked) + 40
        seconds = draw_seconds(graph, words) + 4e-9 * words * lane_loops
        self._batches = _Batches(graph, forward, asked, words, seconds)
        self._sampling, self._rng = sampling, rng
        self._sums = np.zeros((len(asked) + 1, 2))
        self._draws = 0
        self.estimate: Estimate | None = None
        self.partial: Estimate | None = None
        self.sighting: Sighting | None = None
        self.trouble = "no world has been drawn"
        self.spent = self.sampled = 0.0

    @property
    def has_world(self) -> bool:
        return bool(self._sums[-1, 0] > 0)

    @property
    def outlook(self) -> float:
        return 2 * self.spent

    def advance(self, seconds: float, budget: Budget) -> None:
        each = self._batches.seconds
        left = math.ceil((seconds if self.estimate else max(self.spent, 0.002)) / each)
        while left:
            budget.check("sampling")
            size = max(1, int(SLICE_SECONDS / 2 / each))
            shards = max(1, min(_SHARDS, left, int(4 * SLICE_SECONDS / each)))
            size = min(size, math.ceil(left / shards))
            job = partial(_tally_shard, self._batches, size)
            streams = [new_stream(self._rng) for _ in range(shards)]
            self._sums += sum(self._sampling.map(job, streams, budget))
            self._draws += shards * size * self._batches.words * LANES
            self.spent = self.sampled = self.spent + shards * size * each
            left = max(0, left - shards * size)
            self._judge()

    def _judge(self) -> None:
        (hit, hit_squared), (kept, squared) = self._sums[:-1].T, self._sums[-1]
        if kept < _LEAST_KEPT:
            self.trouble = f"of {self._draws:,} worlds drawn forward, too few fit the evidence"
            return
        means, forward = hit / kept, self._batches.forward
        self.estimate = Estimate.of(
            means,
            (hit_squared * (1 - 2 * means) + means**2 * squared) / kept**2,
            kept,
            log_evidence=forward.log_scale + math.log(kept / self._draws),
            method="likelihood weighting" if forward.weights.table_count else "forward sampling",
            draws=self._draws,
            effective_size=kept**2 / squared,
        )._replace(independent=True)

    def answer_to(self, sighting: Sighting, budget: Budget) -> None:
        """Independent draws miss no mode that their error bars do not allow for."""

    def log_partition(self, budget: Budget) -> LogZ:
        assert self.estimate and self.estimate.log_evidence is not None
        variance = 1 / self.estimate.effective_size - 1 / self._draws
        return LogZ(self.estimate.log_evidence, math.sqrt(max(variance, 0.0)))

    def draw(self, variables: Ints, count: int, budget: Budget) -> Values:
        """By rejection, so the worlds are exact and independent."""
        graph, forward, asked, words, seconds = self._batches
        worlds, found = new_worlds(graph, words, new_stream(self._rng)), []
        while count > 0:
            budget.check("sampling")
            _tally.for_steps(seconds * 1e9)(forward, worlds, asked, np.zeros_like(self._sums), 1)
            kept = self._rng.random(len(worlds.log_weight)) < worlds.log_weight
            if kept.any():
                found.append(unpack(graph, worlds.bits, variables).T[kept])
                count -= len(found[-1])
        return np.concatenate(found)[None]


def prior_worlds(
    graph: FactorGraph, variables: Ints, words: int, rng: np.random.Generator
) -> Values:
    """Values by [variable, world], drawn as if the graph had no potentials."""
    table = priors(graph)[variables]
    if (table >= 0).all() and (graph.sizes[variables] == 2).all():  # coins need no kernel compiled
        tails, heads = (graph.values[graph.tables.value_start[table, None] + n] for n in (0, 1))
        fraction = rng.random((len(variables), LANES * words), dtype=np.float32)
        return (fraction < heads / (tails + heads)).astype(np.uint16)
    needed = reachable(parents(graph), variables)
    child = graph.tables.scope[graph.tables.scope_start[1:] - 1]
    part = subgraph(with_only(graph, graph.tables.conditional & needed[child]), needed)
    worlds = new_worlds(part.graph, words, new_stream(rng))
    draw_batch(forward_of(part.graph), worlds, draw_seconds(part.graph, words))
    return unpack(part.graph, worlds.bits, part.variable[variables])


def draw_batch(forward: Forward, worlds: Worlds, seconds: float) -> Floats:
    """Fill `worlds` anew, and give their weights. `seconds` is the work of all such batches."""
    _tally.for_steps(1e10 * seconds)(forward, worlds, ints(), np.zeros((1, 2)), 1)
    return worlds.log_weight


def _tally_shard(batches: _Batches, count: int, stream: Words) -> Floats:
    sums, worlds = (
        np.zeros((len(batches.asked) + 1, 2)),
        new_worlds(batches.graph, batches.words, stream),
    )
    tally = _tally.for_steps(count * batches.seconds * 1e10)
    tally(batches.forward, worlds, batches.asked, sums, count)
    return sums


@lane_kernel
def _tally(forward: Forward, worlds: Worlds, asked: Ints, sums: Floats, batches: int) -> None:
    """Add up the weights and their squares: where each literal holds, and last of all everywhere.

    The last batch stays in `worlds`, with plain weights in place of their logarithms.
    """
    weight = worlds.log_weight
    for _ in range(batches):
        draw(forward, worlds)
        for world in range(len(weight)):
            log = weight[world]
            weight[world] = 1.0 if log == 0 else 0.0 if log < -700 else math.exp(log)
        for row in range(len(asked) + 1):
            total = squares = 0.0
            for word in range(worlds.bits.shape[1]):
                holds = _holding(worlds, asked, row, word)
                for lane in range(LANES):
                    own = weight[np.uint64(LANES * word + lane)] * has(holds, lane)
                    total += own
                    squares += own * own
            sums[row, 0] += total
            sums[row, 1] += squares


def _holding(worlds: Worlds, asked: Ints, row: int, word: int) -> np.uint64:
    if row == len(asked):
        return ALL_BITS
    bits = worlds.bits[asked[row] >> 1, word]
    return ~bits if asked[row] & 1 else bits
