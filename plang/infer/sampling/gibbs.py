"""Collapsed, blocked Gibbs sampling on tables, with 64 chains as the lanes of vector code.

The counts are Rao-Blackwellised: they add each variable's conditional distribution, not its draw.
"""

from __future__ import annotations

from copy import copy
from functools import cached_property
from random import Random

import numpy as np

from plang.arrays import Bools, Floats, Ints, distinct, ints, lengths, owners, starts
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.dependencies import connected_components, take_links
from plang.infer.sampling import walksat
from plang.infer.sampling.blocks import Block, choose_blocks, one_of_each
from plang.infer.sampling.causes import Causes, Growth, grow, needles_of
from plang.infer.sampling.collapse import CollapsedModel, CollapsedVariables, Limits, collapse
from plang.infer.sampling.lanes import LANES, Singles, Values, new_stream
from plang.infer.sampling.potentials import Potentials, row_sums
from plang.infer.sampling.schedule import (
    Pairs,
    SweepOrder,
    are_pairs,
    row_count,
    schedule_of,
    sweep_seconds,
)
from plang.infer.sampling.sweep import Counters, Counts, Tilt, new_scratch, sweep, weigh_pairs
from plang.infer.sampling.tabled import Tabled
from plang.infer.sampling.walk import COUPLED, NO_COUNTS, Heat, Slots, score
from plang.infer.sampling.weighting import prior_worlds

_MOST_STATES = 1 << 16
_SECONDS_PER_ITEM = 3e-8  # of a conjunction
_MANY, _FEW = 500, 1 / 16  # variables, and the share of their work that may get more attention
_LEAST_NEED, _MOST_REPEATS = 1 / 300, 32
_AMONG_FEW = Limits(tie=2.0, table=0, block=1 << 4)
_STRONG = 5.0  # the range of log weights of a tie
_PLANNING_SECONDS = 3e-5  # per step of a block
_SHARE = 1 / 16  # of the work of a whole sweep, and so also of the sweeps that are whole
_LEAST_TABLES = 20_000
_LEAST_RINGS, _MOST_RINGS = 3, 40


class Gibbs:
    method = "gibbs"
    least_sweeps = 1
    _sharing = 0  # see `Scratch`

    def __init__(self, tabled: Tabled, limits: Limits, budget: Budget) -> None:
        graph, self._tabled, self._limits = tabled.graph, tabled, limits
        if graph.sizes.max(initial=0) > _MOST_STATES:
            raise OutOfReach(f"Gibbs sampling takes at most {_MOST_STATES:,} values of a variable")
        model = collapse(graph, tabled.home, tabled.conjunctions.scopes.target, limits, budget)
        self._model, self.sizes, self.tables = model, model.sizes, model.core
        self._wide = wide = tabled.conjunctions.renumbered(model.number)
        logs = np.concatenate([model.core.logs, model.collapsed.tables.logs])
        self._pairs, pair_logs = Pairs.of(model, len(logs))
        self._logs = np.concatenate([logs, pair_logs, wide.logs])
        self._counters = Counters.of(wide, len(model.sizes), len(self._logs) - len(wide.logs))
        self.log_scale = model.log_scale + wide.log_scale
        self.graph, self.free = graph, model.variables
        self.originals = (model.number >= 0).nonzero()[0][self.free]
        self.number = np.where(np.isin(model.number, self.free), model.number, -1)
        self._constraints = walksat.constraints_of(model.core, model.sizes)
        self._flips = 2 * len(self._constraints.first_entry) + 100
        self.repair_seconds = LANES * self._flips * walksat.flip_seconds(self._constraints)
        homes = model.number[tabled.asked_home]
        self.slots = Slots.of(model.sizes, model.variables, homes, tabled.holds)
        self._need = np.zeros(len(self.free))
        self._plan(Random(0), budget)

    def _plan(self, rng: Random, budget: Budget) -> None:
        blocks = self._blocks_of(self._model, self._limits, rng, budget)
        self._schedule = self._whole = schedule_of(self._model, blocks, budget)
        self._blocked = sum(map(len, blocks))
        self._varies = self._blocked > len({variable for block in blocks for variable in block})
        self.seconds = sweep_seconds(self._schedule, self._pairs) + _SECONDS_PER_ITEM * len(
            self._wide.value
        )
        self._extra: tuple[SweepOrder, int, float] | None = None  # with its repeats and seconds
        scratch = 4 * LANES * row_count(self._schedule) * budget.threads
        budget.check("Gibbs sampling", memory=scratch)

    def _blocks_of(
        self, model: CollapsedModel, limits: Limits, rng: Random, budget: Budget
    ) -> list[Block]:
        _, items, owner, *_ = self._counters
        return [
            one_of_each(block, items, owner, rng)
            for block in choose_blocks(model, limits, rng, budget)
        ]

    def attend(self, need: Floats, rng: np.random.Generator, budget: Budget) -> float:
        """Where a few variables of many hold the answers up, each sweep starts with some sweeps of
        those alone, in blocks."""
        if len(self.free) < _MANY or not need.any() or self._schedule is not self._whole:
            return 0.0
        model, scopes = self._model, self.tables.scopes
        self._need = need = np.maximum(self._need, need / need.max())
        order = (-need).argsort(kind="stable")
        uses = np.bincount(scopes.target, minlength=len(self.sizes))[self.free[order]] + 1
        chosen = self.free[
            order[(uses.cumsum() <= _FEW * uses.sum()) & (need[order] > _LEAST_NEED)]
        ]
        if not len(chosen):
            return 0.0
        touched = self.tables.take(
            row_sums(scopes.start, np.isin(scopes.target, chosen)).nonzero()[0]
        )
        nobody = CollapsedVariables(ints(), touched.take(ints()), ints())
        near = model._replace(variables=np.sort(chosen), core=touched, collapsed=nobody)
        blocks = self._blocks_of(near, _AMONG_FEW, Random(int(rng.integers(1 << 62))), budget)
        schedule = schedule_of(near._replace(core=model.core), blocks, budget)
        self.seconds -= self._extra[2] if self._extra else 0.0
        each = sweep_seconds(schedule, self._pairs)
        repeats = min(_MOST_REPEATS, int(self.seconds / each))
        self._extra = (schedule, repeats, repeats * each) if repeats else None
        self.seconds += repeats * each
        return _PLANNING_SECONDS * sum(map(len, blocks)) + _SECONDS_PER_ITEM * len(scopes.target)

    @cached_property
    def causes(self) -> Causes:
        return Causes.of(self.tables.scopes, self.tables.ties(), len(self.sizes))

    @cached_property
    def needles(self) -> Ints:
        """A network's quantities have many rare levels, which are no conjunctions."""
        found, graph = needles_of(self.graph), self.graph
        return found[self._tabled.from_rules | (graph.sizes[graph.state_owner[found]] == 2)]

    def uncollapsed(self, budget: Budget) -> Gibbs:
        return Gibbs(self._tabled, Limits(tie=0, table=0, block=0), budget)

    def prior(self, bundles: int, rng: np.random.Generator) -> Values:
        world = np.zeros((len(self.sizes), bundles * LANES), dtype=np.uint16)
        world[self.free] = prior_worlds(self.graph, self.originals, bundles, rng)
        return world

    @cached_property
    def _growth(self) -> Growth:
        return Growth.of(self.tables, self.sizes)

    def suppose(self, world: Values, held: Bools, climbs: Bools, rng: np.random.Generator) -> None:
        if self.tables.table_count:
            grow(self._growth, world, held, climbs, rng)

    def steer(
        self, world: Values, heat: Heat, tilt: Tilt, sweeps: int, rng: np.random.Generator
    ) -> None:
        level = self.level(heat)
        needed = tilt if len(tilt.logs) else None  # a tilt has a kernel of its own to compile
        self._sweep(self._whole, world, level, sweeps, rng, NO_COUNTS, needed)

    def renew(self, world: Values, rng: np.random.Generator, budget: Budget) -> float:
        if not self._varies:
            return 0.0
        self._plan(Random(int(rng.integers(1 << 62))), budget)
        return _PLANNING_SECONDS * self._blocked

    def repair(
        self,
        world: Values,
        effort: int,
        rng: np.random.Generator,
        budget: Budget,
        held: Bools | None = None,
    ) -> None:
        walksat.satisfy(self._constraints, world, held, effort * self._flips, rng, budget)

    def level(self, heat: Heat) -> Singles:
        logs, ruled_out = self._singles
        level = logs * np.float32(heat.power)
        level[ruled_out] = -heat.penalty
        return level

    @cached_property
    def _singles(self) -> tuple[Singles, Ints]:
        ruled_out = np.isneginf(self._logs)
        return np.where(ruled_out, 0, self._logs).astype(np.float32), ruled_out.nonzero()[0]

    def score(self, world: Values) -> tuple[Floats, Floats]:
        others, when_false = self._unpaired
        soft, broken = score(others, self.sizes, world)
        soft += when_false
        for first in range(0, world.shape[1] if len(self._pairs.neighbours.target) else 0, LANES):
            lanes, run = slice(first, first + LANES), weigh_pairs.for_steps(1e11 * self.seconds)
            run(self._pairs, self._logs, np.ascontiguousarray(world[:, lanes]), soft[lanes])
        return (soft + self._wide.log_weights(world) if len(self._wide.logs) else soft), broken

    @cached_property
    def _unpaired(self) -> tuple[Potentials, float]:
        """The other tables, and the log weight that the pairs give where all is false."""
        tables, is_pair = self.tables, are_pairs(self._model)
        return tables.take((~is_pair).nonzero()[0]), tables.logs[
            tables.value_start[:-1][is_pair]
        ].sum()

    def apart_from_ties(self, is_mixed: Bools) -> Bools:
        tables = Potentials.join([self.tables, self._model.collapsed.tables])
        ties = take_links(tables.scopes, (tables.ties() >= _STRONG).nonzero()[0])
        first = ties.target[ties.start[:-1]].repeat(lengths(ties.start))
        cluster = connected_components(first, ties.target, len(self.sizes))
        of_slot = cluster[owners(starts(self.sizes))[self.slots.of_state >= 0]]
        return ~np.isin(of_slot, of_slot[~is_mixed])

    def coupled(self) -> Gibbs | None:
        twin = copy(self)
        twin._sharing = COUPLED.bit_length() - 1
        return twin

    def advance(
        self, world: Values, level: Singles, sweeps: int, rng: np.random.Generator, counts: Counts
    ) -> None:
        if not self._extra:
            self._sweep(self._schedule, world, level, sweeps, rng, counts)
            return
        for _ in range(sweeps):
            self._sweep(self._extra[0], world, level, self._extra[1], rng, NO_COUNTS)
            self._sweep(self._schedule, world, level, 1, rng, counts)

    def _sweep(
        self,
        schedule: SweepOrder,
        world: Values,
        level: Singles,
        sweeps: int,
        rng: np.random.Generator,
        counts: Counts,
        tilt: Tilt | None = None,
    ) -> None:
        """The collapsed ones are drawn only when they are counted."""
        blocks = len(schedule.block_start) - 1 - (0 if len(counts.sums) else schedule.collapsed)
        run = sweep.for_steps(1e11 * self.seconds)
        scratch, failing = (
            new_scratch(schedule, self._sharing),
            np.zeros((len(self._wide.logs), LANES), np.uint16),
        )
        counters = self._counters._replace(failing=failing) if len(failing) else None
        run(
            schedule,
            self._pairs,
            level,
            tilt,
            counters,
            world,
            new_stream(rng),
            scratch,
            counts,
            blocks,
            sweeps,
        )

    def values(self, world: Values, variables: Ints) -> Values:
        tabled, place = self._tabled, self._tabled.shown.searchsorted(variables)
        items = tabled.value.start[place, None] + world[self._model.number[tabled.home[place]]]
        return tabled.value.target[items].astype(np.uint16)


class Focused(Gibbs):
    """In a large model of which little is asked, most sweeps stay near the question.

    Any mixture of sweeps keeps the posterior. Only the inner half of the neighbourhood is watched:
    what lies beyond reaches the answers through that, and shows there as chains that disagree.
    That fails for a mode that few scouts find, so it needs all causes watched, and no needle.
    """

    def __init__(self, tabled: Tabled, limits: Limits, budget: Budget) -> None:
        super().__init__(tabled, limits, budget)
        model = self._model
        homes = model.number[tabled.asked_home]
        rings = _rings(model, homes) if model.core.table_count >= _LEAST_TABLES else []
        inner = np.concatenate([ints(), *rings[: (len(rings) + 1) // 2]])
        is_local = len(rings) >= _LEAST_RINGS and np.isin(self.causes.variables, inner).all()
        if is_local and not len(self.needles) and not len(self._wide.logs):
            near = model._replace(variables=np.sort(np.concatenate(rings)))
            self._schedule = schedule_of(near, [], budget)
            self.seconds = sweep_seconds(self._schedule, self._pairs) + _SHARE * self.seconds
            self.slots = Slots.of(self.sizes, inner, homes, tabled.holds)._replace(of_walked=None)

    def advance(
        self, world: Values, level: Singles, sweeps: int, rng: np.random.Generator, counts: Counts
    ) -> None:
        if self._schedule is self._whole:
            super().advance(world, level, sweeps, rng, counts)
            return
        for _ in range(sweeps):
            if rng.random() < _SHARE:
                self._sweep(self._whole, world, level, 1, rng, NO_COUNTS)
            self._sweep(self._schedule, world, level, 1, rng, counts)


def _rings(model: CollapsedModel, homes: Ints) -> list[Ints]:
    """The variables of the core by their distance from the question, as far as the share goes."""
    scopes, count = model.core.scopes, len(model.sizes)
    tables = scopes.reversed(count)
    unseen = np.zeros(count, dtype=np.bool_)
    unseen[model.variables] = True
    reached = np.concatenate([homes, model.collapsed.tables.scopes.target])
    rings: list[Ints] = []
    room = _SHARE * len(scopes.target)
    while len(rings) < _MOST_RINGS:
        ring = distinct(reached[unseen[reached]], count)
        touched = take_links(tables, ring).target
        room -= len(touched)
        if room < 0:
            break
        rings.append(ring)
        unseen[ring], reached = False, take_links(scopes, touched).target
    return rings
