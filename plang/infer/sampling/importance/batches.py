"""Bit-sliced draws from a mixture of proposals, and the sums of their weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, Words
from plang.budget import Budget
from plang.graph.problem import Problem
from plang.infer.bitslice import GateOrder, Scratch, derive_gates
from plang.infer.sampling.forward import (
    Forward,
    Worlds,
    draw,
    draw_seconds,
    forward_of,
    has,
    new_worlds,
)
from plang.infer.sampling.importance.choices import Choices
from plang.infer.sampling.importance.implicants import Implicants, mark_hits, shrunk
from plang.infer.sampling.lanes import LANES, lane_kernel, new_stream

_WORDS, _BATCH_BYTES = 128, 64 << 20
_SHRUNK_WORLDS, _SHRUNK_CELLS = 512, 2e7
_TARGET, _IMPLICANTS = 0, 1  # the first columns of a world's scores


class Cover(NamedTuple):
    """A mixture of these and the implicants, and the log weight beyond which it draws too few."""

    proposals: Sequence[Floats]
    log_limit: float


class Tally:
    """Sums of weights and of their squares: where each listed state holds, and last everywhere."""

    def __init__(self, states: int) -> None:
        self.sums, self.shift, self.hits, self.draws = np.zeros((states + 1, 2)), -math.inf, 0, 0

    @property
    def log_z(self) -> float:
        return self.shift + math.log(self.sums[-1, 0] / self.draws) if self.hits else -math.inf

    @property
    def effective(self) -> float:
        return float(self.sums[-1, 0] ** 2 / self.sums[-1, 1]) if self.hits else 0.0

    @property
    def error(self) -> float:
        return math.sqrt(1 / self.effective) if self.hits else math.inf


class Sampler:
    """A *hit* is a world that has no denied state."""

    def __init__(self, problem: Problem, rng: np.random.Generator, budget: Budget) -> None:
        graph, self._likelihood = problem.graph, problem.likelihood
        self._graph, self._rng, self._budget = graph, rng, budget
        self._denied, self._forward = (problem.likelihood == 0).nonzero()[0], forward_of(graph)
        self.choices = Choices(graph, self._denied)
        self._implicants = Implicants(graph, self.choices, [])
        self._soft = ((problem.likelihood > 0) & (problem.likelihood != 1)).nonzero()[0]
        self._listed = np.append(self.choices.state[self.choices.unusual], self._soft)
        words = int(np.clip(_BATCH_BYTES // (8 * graph.state_start[-1] + 1), 8, _WORDS))
        self._worlds = new_worlds(graph, words, new_stream(rng))
        self._hits = np.empty(words, dtype=np.uint64)
        self._seconds = 1e-4 + draw_seconds(graph, words)
        self._steps = 1e10 * self._seconds

    def hit_rate(self, chances: Floats, enough: int, seconds: float) -> tuple[int, float]:
        """With the number of hits."""
        hits, draws, end = 0, 0, self._budget.spent + seconds
        while not draws or (hits < enough and self._budget.spent < end):
            hits, draws = hits + len(self._draw(chances)), draws + LANES * len(self._hits)
        return hits, hits / draws

    def find_implicants(self, common: Floats, flat: Floats, seconds: float) -> None:
        """Sets of likely states, in hits of the first; and short sets, in hits of the second."""
        choices, sets = self.choices, set[tuple[int, ...]]()
        for chances, cost in ((common, -choices.values), (flat, choices.values)):
            if (hits := self._some_hits(chances, seconds)).size:
                sets |= shrunk(self._graph, choices, self._denied, hits, cost, self._budget)
        self._implicants = Implicants(self._graph, choices, list(map(list, sets)))

    def tally(
        self,
        target: Floats,
        proposals: Sequence[Floats],
        is_enough: Callable[[Tally], bool],
        seconds: float,
        cover: Cover | None = None,
    ) -> Tally:
        """Batches of each proposal in turn, at least one, weighed for the target.

        The implicants are a proposal too. But with a cover, they belong to that, and the target is
        only what the cover draws too seldom.
        """
        budget, tally, end = self._budget, Tally(len(self._listed)), self._budget.spent + seconds
        every = [target, target, *proposals, *(cover.proposals if cover else ())]
        usual, changes = self._log_chances(np.stack(every))
        usual[_IMPLICANTS] -= np.logaddexp.reduce(self._implicants.log_weights(target))
        drawn = range(_IMPLICANTS + bool(cover), 2 + len(proposals))
        covering = [_IMPLICANTS, *range(drawn.stop, len(every))]
        while not (tally.draws and (is_enough(tally) or budget.spent > end or budget.is_used_up)):
            for column in drawn:
                places = self._draw(every[column], column == _IMPLICANTS)
                tally.hits += len(places)
                tally.draws += LANES * len(self._hits)
                if len(places):
                    scores = self._scores(places, changes) + usual
                    logs = _log_weights(scores, drawn)
                    if cover:
                        excess = _log_weights(scores, covering) - cover.log_limit
                        logs -= np.logaddexp(0, -2 * excess)
                    self._add(tally, places, logs)
        return tally

    def posterior(self, tally: Tally) -> tuple[Floats, Floats]:
        """Per entry, with standard errors."""
        first, usual, unusual = self.choices.first, self.choices.usual, self.choices.unusual
        (hit, squared), (total, squares) = tally.sums[: len(unusual)].T, tally.sums[-1]
        means, errors = np.zeros((2, len(self.choices.values)))
        means[unusual] = own = hit / total
        errors[unusual] = np.sqrt((squared * (1 - 2 * own) + own**2 * squares).clip(0)) / total
        means[usual] = (1 - np.add.reduceat(means, first)).clip(0)
        errors[usual] = np.add.reduceat(errors, first)
        return means, errors

    def _some_hits(self, chances: Floats, seconds: float) -> Bools:
        """By [entry, world]."""
        states, end = self.choices.state, self._budget.spent + seconds
        wanted = int(np.clip(_SHRUNK_CELLS // len(states), LANES, _SHRUNK_WORLDS))
        found = list[Bools]()
        while not found or (wanted and self._budget.spent < end):
            places = self._draw(chances)[:wanted]
            words = self._worlds.bits[np.ix_(states, places // LANES)]
            found.append(words >> (places % LANES).astype(np.uint64) & np.uint64(1) > 0)
            wanted -= len(places)
        return np.hstack(found)

    def _draw(self, chances: Floats, is_forced: bool = False) -> Ints:
        """The places of a new batch's hits."""
        forward, worlds, hits = self._forward, self._worlds, self._hits
        # Where all tables are choices, their entries keep their places.
        forward = forward._replace(chances=forward.chances._replace(logs=chances))
        _draw.for_steps(self._steps)(forward, worlds, self._denied, hits)
        if is_forced:
            self._implicants.force(chances, worlds.bits, self._rng)
            rederive = _rederive.for_steps(self._steps)
            rederive(forward.plan, worlds.bits, worlds.scratch, self._denied, hits)
        self._budget.spend(self._seconds * (1 + is_forced))
        return np.unpackbits(hits.view(np.uint8), bitorder="little").nonzero()[0]

    def _log_chances(self, every: Floats) -> tuple[Floats, Floats]:
        """Per distribution: of the usual world; and by [listed state, distribution], the change."""
        choices, logs = self.choices, np.log(np.where(every > 0, every, 1))
        usual, changes = logs[:, choices.usual], np.zeros((len(self._listed), len(every)))
        changes[: len(choices.unusual)] = (logs - usual[:, choices.table])[:, choices.unusual].T
        changes[len(choices.unusual) :, _TARGET] = np.log(self._likelihood[self._soft])
        return usual.sum(axis=1), changes

    def _scores(self, places: Ints, changes: Floats) -> Floats:
        """By [hit, distribution]."""
        bits, hits, columns = self._worlds.bits, self._hits, changes.shape[1]
        by_lane = np.zeros((len(hits), columns, LANES))
        _score.for_steps(self._steps)(bits, self._listed, changes, hits, by_lane)
        scores = by_lane[places // LANES, :, places % LANES]
        with np.errstate(divide="ignore"):
            scores[:, _IMPLICANTS] += np.log(self._implicants.counts(bits, hits)[places])
        counting = self._implicants.seconds_per_word * min(len(hits), len(places))
        self._budget.spend(2e-8 * columns * len(places) + counting)
        return scores

    def _add(self, tally: Tally, places: Ints, log_weights: Floats) -> None:
        before, tally.shift = tally.shift, max(tally.shift, float(log_weights.max()))
        tally.sums *= np.exp((before - tally.shift) * np.array([1, 2]))
        weights = np.zeros(LANES * len(self._hits))
        weights[places] = np.exp(log_weights - tally.shift)
        tally.sums[-1] += weights.sum(), weights @ weights
        add = _add_up.for_steps(self._steps)
        add(self._worlds.bits, self._listed, self._hits, weights, tally.sums)


def _log_weights(scores: Floats, columns: Sequence[int]) -> Floats:
    """Against an even mixture of these columns."""
    own = scores[:, list(columns)]
    top = np.nan_to_num(own.max(axis=1), neginf=0.0)
    with np.errstate(divide="ignore"):
        return scores[:, _TARGET] - top - np.log(np.exp(own - top[:, None]).mean(axis=1))


@lane_kernel
def _draw(forward: Forward, worlds: Worlds, denied: Ints, hits: Words) -> None:
    draw(forward, worlds)
    mark_hits(worlds.bits, denied, hits)


@lane_kernel
def _rederive(plan: GateOrder, bits: Words, scratch: Scratch, denied: Ints, hits: Words) -> None:
    derive_gates(plan, bits, scratch)
    mark_hits(bits, denied, hits)


@lane_kernel
def _score(bits: Words, listed: Ints, changes: Floats, hits: Words, scores: Floats) -> None:
    """Add, by [word, distribution, lane], the changes for the listed states of each hit."""
    for place, state in enumerate(listed):
        for word in range(len(hits)):
            own = bits[state, word] & hits[word]
            for column in range(changes.shape[1] if own else 0):
                for lane in range(LANES):
                    scores[word, column, lane] += changes[place, column] * has(own, lane)


@lane_kernel
def _add_up(bits: Words, listed: Ints, hits: Words, weights: Floats, sums: Floats) -> None:
    for place, state in enumerate(listed):
        total = squares = 0.0
        for word in range(len(hits)):
            own = bits[state, word] & hits[word]
            for lane in range(LANES if own else 0):
                weight = weights[np.uint64(LANES * word + lane)] * has(own, lane)
                total += weight
                squares += weight * weight
        sums[place, 0] += total
        sums[place, 1] += squares
