"""A walk on the choices alone, for programs with recursion: the derived atoms follow.

A sweep offers each choice another value, and then some pairs of related choices, since evidence
often lets one change only with another. An offer must pass the choices' priors first, which is
cheap, and then the change in all other weights (Metropolis within Gibbs, with delayed acceptance).

Chains start from *explanations*: a gate is made true by one of its rules, and false by one literal
of each. That heeds no prior, so a long explanation is tried as readily as a short one.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, Words, lengths, starts
from plang.budget import Budget
from plang.graph.dependencies import Links, join_links, parents
from plang.graph.factor_graph import FactorGraph, Gates
from plang.infer.sampling.causes import FIRM, Causes, needles_of
from plang.infer.sampling.lanes import (
    LANES,
    Values,
    lane_kernel,
    new_stream,
    random_below,
    random_fraction,
    reserve,
)
from plang.infer.sampling.potentials import Potentials, with_last
from plang.infer.sampling.sweep import NO_TILT, Counts, Tilt
from plang.infer.sampling.tabled import holding, own_values
from plang.infer.sampling.upkeep import Wiring, World, new_world, reset, settle, wiring_of
from plang.infer.sampling.walk import NO_COUNTS, Heat, Slots, score
from plang.infer.sampling.weighting import prior_worlds

_RULED_OUT = -1e7  # low enough to be final, and high enough to leave digits for the other weights
_KEENNESS = 0.8  # the chance of an offer at most, or a fair coin would just alternate
_FEWEST_PAIRS, _PAIRS_PER_CHOICE = 30, 0.2
_LONGEST_CLIMB, _LONGEST_DESCENT = 4, 30
_OFFER_SECONDS, _CHANGE_SECONDS = 1.2e-8, 4e-8
_STRONG = 5.0  # the range of log weights from which a soft formula needs explaining too


class _Level(NamedTuple):
    prior: Floats  # per state of a choice: its log weight by the tables that have no other variable
    logs: Floats  # the entries of all other tables


class Metropolis:
    method = "gibbs on choices"
    least_sweeps = 1
    repair_seconds = 0.0  # beyond a sweep

    def __init__(self, graph: FactorGraph, asked: Ints) -> None:
        self.graph, self.sizes, self.tables = graph, graph.sizes, Potentials.of(graph).levelled()
        self.log_scale = float(Potentials.of(graph).highest().sum())
        start, scope = self.tables.scopes
        own = (lengths(start) == 1) & ~graph.gates.is_gate[scope[start[:-1]]]
        self._priors, self._rest = (self.tables.take(part.nonzero()[0]) for part in (own, ~own))
        self.free = self.originals = (~graph.gates.is_gate).nonzero()[0]
        self.number = np.arange(len(self.sizes))
        self._wiring = wiring_of(graph, self._rest)
        homes = graph.variables_of(asked)
        holds = holding(graph, asked, own_values(self.sizes[homes]))
        self.slots = Slots.of(self.sizes, np.arange(len(self.sizes)), homes, holds)
        self._offers = _offers(graph, np.random.default_rng(0))
        self.seconds = self._predict(changes=2 * len(self._offers.target))

    def _predict(self, changes: float) -> float:
        offers = len(self._offers.target) + len(self.sizes) / 4
        return 1e-5 + LANES * (_OFFER_SECONDS * offers + _CHANGE_SECONDS * changes)

    @cached_property
    def causes(self) -> Causes:
        """A rule ties the variables of its body to its head."""
        graph, head = self.graph, self._wiring.head
        rules = with_last(Links(graph.gates.body_start, graph.variables_of(graph.gates.body)), head)
        ties = np.concatenate([self._rest.ties(), np.full(len(head), FIRM)])
        return Causes.of(join_links([self._rest.scopes, rules]), ties, len(self.sizes))

    @cached_property
    def needles(self) -> Ints:
        return needles_of(self.graph)

    def uncollapsed(self, budget: Budget) -> Metropolis:
        return self

    def prior(self, bundles: int, rng: np.random.Generator) -> Values:
        return prior_worlds(self.graph, np.arange(len(self.sizes)), bundles, rng)

    def suppose(self, world: Values, held: Bools, climbs: Bools, rng: np.random.Generator) -> None:
        gates, lanes = self._wiring.order, climbs.nonzero()[0]
        if len(gates):  # each of those lanes makes some rule fire
            fired = rng.choice(gates, len(lanes))
            world[fired, lanes], held[fired, lanes] = 1, True
        suppose(self.graph, world, held, rng)
        explain(self.graph, self.tables, world, held | ~climbs & (np.arange(LANES) % 4 == 0), rng)

    def steer(
        self, world: Values, heat: Heat, tilt: Tilt, sweeps: int, rng: np.random.Generator
    ) -> None:
        self._sweep(world, self.level(heat), sweeps, rng, NO_COUNTS, tilt)

    def renew(self, world: Values, rng: np.random.Generator, budget: Budget) -> float:
        """Other pairs, and a count of the work that a sweep takes."""
        self._offers = _offers(self.graph, rng)
        few = world[:, :: LANES // 4].copy()
        self.seconds = self._predict(self._sweep(few, self.level(Heat()), 2, rng, NO_COUNTS) / 8)
        return self.seconds / 4

    def attend(self, need: Floats, rng: np.random.Generator, budget: Budget) -> float:
        return 0.0

    def repair(
        self,
        world: Values,
        effort: int,
        rng: np.random.Generator,
        budget: Budget,
        held: Bools | None = None,
    ) -> None:
        if held is None:  # or it has been explained already
            explain(self.graph, self.tables, world, None, rng)
        self._sweep(world, self.level(Heat()), 0, rng, NO_COUNTS)

    def level(self, heat: Heat) -> _Level:
        graph, priors = self.graph, self._priors
        states, own = graph.states_of(priors.scopes.target), heat.applied(priors.logs)
        logs = np.bincount(states, own.clip(_RULED_OUT), len(graph.state_owner)).astype(np.float64)
        return _Level(logs, heat.applied(self._rest.logs).clip(_RULED_OUT))

    def advance(
        self, world: Values, level: _Level, sweeps: int, rng: np.random.Generator, counts: Counts
    ) -> None:
        self._sweep(world, level, sweeps, rng, counts)

    def score(self, world: Values) -> tuple[Floats, Floats]:
        return score(self.tables, self.sizes, world)

    def coupled(self) -> None:
        """Two chains that take the same offers do not meet."""

    def values(self, world: Values, variables: Ints) -> Values:
        return world[variables]

    def _sweep(
        self,
        world: Values,
        level: _Level,
        sweeps: int,
        rng: np.random.Generator,
        counts: Counts,
        tilt: Tilt = NO_TILT,
    ) -> int:
        """The number of changes made."""
        own, run = new_world(self._wiring), _sweep.for_steps(1e11 * self.seconds)
        run(self._wiring, self._offers, level, tilt, world, own, new_stream(rng), counts, sweeps)
        return int(own.clock[0])


def _offers(graph: FactorGraph, rng: np.random.Generator) -> Links:
    """The choices of each offer. A partner is found by climbing through what reads a choice, now
    and then crossing a table, and climbing down again."""
    is_gate, count = graph.gates.is_gate, graph.variable_count
    choices = (~is_gate & (graph.sizes > 1)).nonzero()[0]
    pairs = int(_FEWEST_PAIRS + _PAIRS_PER_CHOICE * len(choices)) if len(choices) else 0
    down, members = parents(graph), Links(graph.tables.scope_start, graph.tables.scope)
    up, tables = down.reversed(), members.reversed(count)

    def step(links: Links, nodes: Ints) -> Ints:
        """A random target of each node, or -1."""
        ways = lengths(links.start)[nodes]
        link = links.start[nodes] + (rng.random(len(nodes)) * ways).astype(np.int64)
        return np.where(ways > 0, np.append(links.target, -1)[link], -1)

    first = rng.choice(choices, pairs)
    at = first.copy()
    climb = rng.integers(_LONGEST_CLIMB + 1, size=pairs)
    for height in range(_LONGEST_CLIMB):
        at = np.where((climb > height) & ((above := step(up, at)) >= 0), above, at)
    table = step(tables, at)
    at[table >= 0] = step(members, table[table >= 0])
    for _ in range(_LONGEST_DESCENT):
        at = np.where(is_gate[at] & ((below := step(down, at)) >= 0), below, at)
    found = np.column_stack([first, at])[~is_gate[at] & (at != first) & (graph.sizes[at] > 1)]
    sizes = np.repeat([1, 2], [len(choices), len(found)])
    return Links(starts(sizes), np.concatenate([choices, found.ravel()]))


@lane_kernel
def _sweep(
    wiring: Wiring,
    offers: Links,
    level: _Level,
    tilt: Tilt,
    chains: Values,
    world: World,
    stream: Words,
    counts: Counts,
    sweeps: int,
) -> None:
    for lane in range(chains.shape[1]):
        for variable in range(len(chains)):
            world.value[variable] = chains[variable, lane]
        settle(wiring, level.logs, world, 0, reset(wiring, world))
        for _ in range(sweeps):
            for offer in range(len(offers.start) - 1):
                _offer(wiring, offers, offer, level, tilt, lane, world, reserve(stream, 4))
            for variable in range(len(chains) if len(counts.sums) else 0):
                slot = counts.slot[wiring.state_start[variable] + world.value[variable]]
                if slot >= 0:
                    counts.sums[slot, lane] += 1
                    counts.squares[slot] += 1
        for variable in range(len(chains)):
            chains[variable, lane] = world.value[variable]


def _offer(
    wiring: Wiring,
    offers: Links,
    offer: int,
    level: _Level,
    tilt: Tilt,
    lane: int,
    world: World,
    key: np.uint64,
) -> None:
    """Offer one or two choices other values. A change that is refused is made again, backwards."""
    first, count = offers.start[offer], offers.start[offer + 1] - offers.start[offer]
    gain = 0.0
    for place in range(count):
        choice = offers.target[first + place]
        state, old = wiring.state_start[choice], world.value[choice]
        size = wiring.state_start[choice + 1] - state
        new = int(random_fraction(key, place) * (size - 1)) if size > 2 else 0
        world.wanted[choice] = new + (new >= old)
        gain += level.prior[state + world.wanted[choice]] - level.prior[state + old]
        if len(tilt.logs) and tilt.first_row[choice] >= 0:
            row = tilt.first_row[choice]
            gain += float(tilt.logs[row + world.wanted[choice], lane] - tilt.logs[row + old, lane])
    if not _passes(gain, random_fraction(key, 2) / _KEENNESS):
        return
    for _ in range(2):
        for place in range(count):
            world.changing[place] = offers.target[first + place]
        one, last = world.changing[0], world.changing[count - 1]
        before = world.value[one], world.value[last]
        if _passes(settle(wiring, level.logs, world, count, 0), random_fraction(key, 3)):
            return
        world.wanted[one], world.wanted[last] = before


def _passes(gain: float, chance: np.float32) -> bool:
    return bool(chance < (1.0 if gain >= 0 else math.exp(gain)))


def explain(
    graph: FactorGraph,
    tables: Potentials,
    world: Values,
    held: Bools | None,
    rng: np.random.Generator,
) -> None:
    """Set some choices in every other lane, towards what the levelled tables ask of gates."""
    start, scope = tables.scopes
    on_gate = (lengths(start) == 1) & graph.gates.is_gate[scope[start[:-1]]]
    strong = tables.take((on_gate & (tables.depth() >= _STRONG)).nonzero()[0])
    goals = 2 * (graph.state_start[strong.scopes.target] + (strong.logs[1::2] == 0))
    pending = np.empty(len(goals) + len(graph.gates.body), dtype=np.int64)
    run = _explain.for_steps(10 * world.shape[1] * len(pending))
    for lane in range(0, world.shape[1], 2):
        pending[: len(goals)] = rng.permutation(goals)
        decided = np.zeros(len(world), np.bool_) if held is None else held[:, lane].copy()
        layout = graph.gates, graph.state_start, graph.state_owner
        run(*layout, pending, len(goals), decided, world, lane, new_stream(rng))


def suppose(graph: FactorGraph, world: Values, held: Bools, rng: np.random.Generator) -> None:
    """In place of each held gate, hold some choices that explain its value."""
    gates, run = graph.gates, _explain.for_steps(10 * world.shape[1] * len(graph.gates.body))
    pending = np.empty(len(world) + len(gates.body), dtype=np.int64)
    for lane in np.flatnonzero(held[gates.is_gate].any(axis=0)).tolist():
        own = (held[:, lane] & gates.is_gate).nonzero()[0]
        pending[: len(own)] = 2 * (graph.state_start[own] + world[own, lane])
        decided = held[:, lane] & ~gates.is_gate
        layout = gates, graph.state_start, graph.state_owner
        run(*layout, pending, len(own), decided, world, lane, new_stream(rng))
        held[:, lane] = decided & ~gates.is_gate


@lane_kernel
def _explain(
    gates: Gates,
    state_start: Ints,
    state_owner: Ints,
    pending: Ints,
    height: int,
    decided: Bools,
    world: Values,
    lane: int,
    stream: Words,
) -> None:
    """`pending` is a stack of the literals that should hold. The first wish for a variable wins."""
    while height:
        height -= 1
        literal = pending[height]
        variable = state_owner[literal >> 1]
        if decided[variable]:
            continue
        size = state_start[variable + 1] - state_start[variable]
        value = (literal >> 1) - state_start[variable]
        if literal & 1 and size > 1:
            value = (value + 1 + random_below(stream, size - 1)) % size
        decided[variable], world[variable, lane] = True, value
        first, end = gates.rule_start[variable], gates.rule_start[variable + 1]
        if value and end > first:
            rule = first + random_below(stream, end - first)
            for place in range(gates.body_start[rule], gates.body_start[rule + 1]):
                pending[height] = gates.body[place]
                height += 1
            continue
        for rule in range(first, end):
            count = gates.body_start[rule + 1] - gates.body_start[rule]
            if count:
                place = gates.body_start[rule] + random_below(stream, count)
                pending[height] = gates.body[place] ^ 1
                height += 1
