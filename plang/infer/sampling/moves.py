"""Moves that cross between modes, each made before a sweep of Gibbs sampling when fully cold."""

from __future__ import annotations

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, Words, distinct, ints, lengths
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.dependencies import find_leader, take_links
from plang.infer.sampling.blocks import choose_blocks
from plang.infer.sampling.causes import FIRM
from plang.infer.sampling.collapse import CollapsedVariables, Limits
from plang.infer.sampling.gibbs import Gibbs
from plang.infer.sampling.lanes import (
    LANES,
    Singles,
    Values,
    lane_kernel,
    new_stream,
    random_fraction,
    reserve,
)
from plang.infer.sampling.potentials import Potentials, row_sums
from plang.infer.sampling.schedule import (
    SweepOrder,
    regrowth_of,
    row_count,
    schedule_of,
    sweep_seconds,
)
from plang.infer.sampling.sweep import Counts, Scratch, add_terms, log_total, new_scratch, redraw
from plang.infer.sampling.tabled import Tabled
from plang.infer.sampling.walk import NO_COUNTS, score

_MOST_WORK = 6  # times that of a sweep, for planning all jumps
_MOST_CAUSES = 2000
_MOST_RINGS = 200
_MOST_LEFT_OUT = 16.0  # the sum of the weak tables' squared ranges: a variance of about 2
_BLOCKS = Limits(tie=1e-12, table=0, block=1 << 14)
_CALL_SECONDS, _SECONDS_PER_ITEM = 6e-5, 4e-8
_KEEP_PAIRS = Limits(tie=math.inf, table=1, block=0)  # no table grows
_SECONDS = 6e-7  # per coupling or variable, for one bundle


class Jumps(Gibbs):
    """A cause takes another value, and its effects are drawn one by one to suit it.

    The normalisers on the way, against those of retracing the old values, decide whether the jump
    is made: configurational-bias Monte Carlo (Siepmann and Frenkel, 1992).
    """

    method = "gibbs with jumps"

    def __init__(self, tabled: Tabled, limits: Limits, budget: Budget) -> None:
        super().__init__(tabled, limits, budget)
        blocks = list(self._blocks(budget))
        if not blocks:
            raise OutOfReach("no variable has many effects")
        self._jumps = regrowth_of(self._model, blocks)
        self._longest = max(map(len, blocks))
        self.seconds += 2 * sweep_seconds(self._jumps)

    def _blocks(self, budget: Budget) -> Iterator[Ints]:
        """Each cause with its neighbours, and then with all that firm tables tie to those."""
        scopes, count = self.tables.scopes, len(self.sizes)
        uses = scopes.reversed(count)
        ties, room = self.tables.ties(), _MOST_WORK * len(scopes.target)
        for cause in self.causes.variables[:_MOST_CAUSES]:
            budget.check("preparing to sample")
            unseen = np.ones(count, dtype=np.bool_)
            rings, unseen[cause] = [ints([cause])], False
            while len(rings[-1]) and len(rings) < _MOST_RINGS:
                tables = take_links(uses, rings[-1]).target
                least = FIRM if len(rings) > 1 else min(FIRM, ties[tables].max() / 10)
                reached = take_links(scopes, tables[ties[tables] >= least]).target
                rings.append(distinct(reached[unseen[reached]], count))
                unseen[rings[-1]] = False
            near, far = np.concatenate(rings[:2]), np.concatenate(rings)
            for block in [near, far] if len(far) > len(near) else [near]:
                work = len(take_links(uses, block).target)
                if work <= room and (block is near or 2 * work <= room):
                    room -= work
                    yield block

    def advance(
        self, world: Values, level: Singles, sweeps: int, rng: np.random.Generator, counts: Counts
    ) -> None:
        jump, scratch = (
            _jump.for_steps(1e11 * self.seconds),
            new_scratch(self._jumps, self._sharing),
        )
        old, gain = np.empty((self._longest, LANES), np.uint16), np.empty(LANES)
        for _ in range(sweeps):
            jump(self._jumps, level, world, new_stream(rng), scratch, old, gain)
            super().advance(world, level, 1, rng, counts)


@lane_kernel
def _jump(
    jumps: SweepOrder,
    logs: Singles,
    world: Values,
    stream: Words,
    scratch: Scratch,
    old: Values,
    gain: Floats,
) -> None:
    """The first step of a block is its cause, which is offered any of its values alike."""
    rows, lanes = scratch.rows, len(gain)
    for block in range(len(jumps.block_start) - 1):
        first, end = jumps.block_start[block], jumps.block_start[block + 1]
        for lane in range(lanes):
            gain[lane] = 0.0
        for step in range(first, end):
            for lane in range(lanes):
                old[step - first, lane] = world[jumps.variable[step], lane]
        for step in range(first + 1, end):
            add_terms(jumps, step, logs, world, scratch)
            log_total(jumps, step, rows, -1.0, gain)

        cause, row, key = jumps.variable[first], jumps.first_row[first], reserve(stream, 2 * lanes)
        add_terms(jumps, first, logs, world, scratch)
        for lane in range(lanes):
            value = min(
                int(random_fraction(key, lane) * jumps.sizes[cause]), jumps.sizes[cause] - 1
            )
            gain[lane] += float(rows[row + value, lane]) - float(rows[row + old[0, lane], lane])
            world[cause, lane] = value
        for step in range(first + 1, end):
            add_terms(jumps, step, logs, world, scratch)
            log_total(jumps, step, rows, 1.0, gain)
            redraw(
                scratch, jumps.entries[step], reserve(stream, lanes), world, jumps.variable[step]
            )

        for lane in range(lanes):
            if gain[lane] < math.log(random_fraction(key, lanes + lane)):
                for step in range(first, end):
                    world[jumps.variable[step], lane] = old[step - first, lane]


class Surrogate(Gibbs):
    """Blocks are drawn without the weakest tables, which would make them too wide, and accepted
    by the change in those: a surrogate transition (Liu, 2001, 9.4.3)."""

    method = "gibbs with surrogate blocks"

    def __init__(self, tabled: Tabled, limits: Limits, budget: Budget) -> None:
        super().__init__(tabled, limits, budget)
        ties = self.tables.ties()
        order = ties.argsort(kind="stable")
        beyond = order[(ties[order] ** 2).cumsum() > _MOST_LEFT_OUT]
        is_weak = (ties > 0) & (ties < ties[beyond].min(initial=FIRM) / 2)
        self._weak, strong = (self.tables.take(part.nonzero()[0]) for part in (is_weak, ~is_weak))
        if not is_weak.any() or not strong.ties().any():
            raise OutOfReach("the tables are not some weak and some strong")
        nobody = CollapsedVariables(ints(), strong.take(ints()), ints())
        model = self._model._replace(variables=ints(), core=strong, collapsed=nobody)
        blocks = choose_blocks(model, _BLOCKS, Random(0), budget)
        # Either order alike, which makes the move reversible.
        self._orders = [schedule_of(model, order, budget) for order in (blocks, blocks[::-1])]
        self._strong = strong.logs.clip(-1e30).astype(np.float32)
        scratch = 4 * LANES * row_count(self._orders[0]) * budget.threads
        budget.check("Gibbs sampling", memory=scratch)
        scoring = _CALL_SECONDS + 2 * _SECONDS_PER_ITEM * len(self._weak.scopes.target)
        self.seconds += sweep_seconds(self._orders[0]) + scoring

    def advance(
        self, world: Values, level: Singles, sweeps: int, rng: np.random.Generator, counts: Counts
    ) -> None:
        for _ in range(sweeps):
            offer = world.copy()
            self._sweep(self._orders[rng.integers(2)], offer, self._strong, 1, rng, NO_COUNTS)
            before, after = (score(self._weak, self.sizes, own)[0] for own in (world, offer))
            np.copyto(world, offer, where=after - before > -rng.exponential(size=LANES))
            super().advance(world, level, 1, rng, counts)


class Couplings(NamedTuple):
    first: Ints  # per coupling: a variable
    second: Ints
    opposes: Bools  # per coupling: whether it is satisfied by different values
    binds: Floats  # per coupling: the chance
    field: Floats  # per variable: the log odds for true, apart from the couplings
    pinned: Bools  # per variable: whether it must stay, because other tables weigh it


def couplings_of(tables: Potentials, sizes: Ints) -> Couplings:
    start, scope = tables.scopes
    simple = (row_sums(start, sizes[scope] != 2) == 0) & np.isfinite(tables.depth())
    singles, pairs = (tables.take((simple & (lengths(start) == n)).nonzero()[0]) for n in (1, 2))
    first, second = pairs.scopes.target.reshape(-1, 2).T.copy()
    neither, only_second, only_first, both = pairs.logs.reshape(-1, 4).T
    strength = (neither + both - only_first - only_second) / 2
    pulls = only_first - neither + strength, only_second - neither + strength
    field = np.bincount(
        np.concatenate([first, second, singles.scopes.target]),
        np.concatenate([*pulls, singles.logs[1::2] - singles.logs[::2]]),
        len(sizes),
    ).astype(np.float64)
    pinned = sizes != 2
    pinned[scope[(~simple | (lengths(start) > 2)).repeat(lengths(start))]] = True
    return Couplings(first, second, strength < 0, -np.expm1(-abs(strength)), field, pinned)


class Clusters(Gibbs):
    """Each satisfied coupling of two Boolean variables binds them by chance, and each cluster so
    made is turned over by its fields alone (Swendsen and Wang, 1987)."""

    method = "gibbs with cluster moves"

    def __init__(self, tabled: Tabled, budget: Budget) -> None:
        super().__init__(tabled, _KEEP_PAIRS, budget)
        self._couplings = first, second, *_, pinned = couplings_of(self.tables, self.sizes)
        if 2 * (~pinned[first] & ~pinned[second]).sum() <= (self.tables.ties() > 0).sum():
            raise OutOfReach("too few tables are couplings")
        self.seconds += _SECONDS * (len(first) + len(pinned))

    def advance(
        self, world: Values, level: Singles, sweeps: int, rng: np.random.Generator, counts: Counts
    ) -> None:
        flip, count = _flip_clusters.for_steps(1e11 * self.seconds), len(self.sizes)
        for _ in range(sweeps):
            flip(
                self._couplings, world, new_stream(rng), np.empty(count, np.int64), np.empty(count)
            )
            super().advance(world, level, 1, rng, counts)


@lane_kernel
def _flip_clusters(
    couplings: Couplings, world: Values, stream: Words, leader: Ints, gain: Floats
) -> None:
    """`gain` is, per leader, the log odds for turning its cluster over."""
    for lane in range(world.shape[1]):
        for variable in range(len(leader)):
            leader[variable], gain[variable] = variable, 0.0
        key = reserve(stream, len(couplings.first))
        for pair in range(len(couplings.first)):
            first, second = couplings.first[pair], couplings.second[pair]
            satisfied = (world[first, lane] != world[second, lane]) == couplings.opposes[pair]
            if satisfied & (random_fraction(key, pair) < couplings.binds[pair]):
                first, second = find_leader(leader, first), find_leader(leader, second)
                leader[max(first, second)] = min(first, second)
        for variable in range(len(leader)):
            own = -couplings.field[variable] if world[variable, lane] else couplings.field[variable]
            leader[variable] = leader[leader[variable]]
            gain[leader[variable]] += -math.inf if couplings.pinned[variable] else own
        key = reserve(stream, len(leader))
        for variable in range(len(leader)):
            if leader[variable] == variable:
                chance = random_fraction(key, variable)
                gain[variable] -= math.log(chance / (1 - chance))
            world[variable, lane] ^= np.uint16(gain[leader[variable]] > 0)
