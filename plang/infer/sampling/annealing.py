"""Simulated annealing: likely worlds, where the likeliest is out of reach.

The chains are those of sampling, started by WalkSAT and cooled far below the posterior. Scouts join
them only at the end, since heat would melt the narrow modes that they find.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from plang.arrays import Floats, Ints, ints, lengths
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.dependencies import is_cyclic
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem
from plang.infer.sampling import starts
from plang.infer.sampling.collapse import Limits
from plang.infer.sampling.gibbs import Gibbs
from plang.infer.sampling.lanes import Values
from plang.infer.sampling.metropolis import Metropolis
from plang.infer.sampling.potentials import with_evidence
from plang.infer.sampling.tabled import Tabled
from plang.infer.sampling.walk import NO_COUNTS, Heat, Walk

_POWER = 16.0  # of the weights, at which the heaviest term of a sum is nearly all of it
_LIMITS = Limits(tie=5.0 * _POWER, table=1 << 10, block=1 << 8)
_LEVELS = 40
_USUAL_FIELD = 2.5  # the spread of the log weight that its neighbours give a state
_SECONDS, _MOST_SWEEPS = 3.0, 20_000
_FIRST_SECONDS = 0.1
_LEAST_GAIN = 1e-4  # of what the best world loses against the peaks of all tables
_MANY_TABLES = 50_000
_MOST_EFFORT = 1 << 12


def likely_worlds(problem: Problem, seed: int | None, budget: Budget) -> Ints:
    """Values by [world, asked variable], the heaviest world first."""
    graph, asked = with_evidence(problem), problem.asked_variables
    rng, walk = np.random.default_rng(seed), _sharp_walk(graph, asked, budget)
    world = _start(walk, rng, budget)
    most = min(min(_SECONDS, budget.room / 4) / walk.seconds, _MOST_SWEEPS) / _LEVELS
    sweeps = max(1, int(min(most / 3, _FIRST_SECONDS / walk.seconds / _LEVELS)))  # at each level
    powers = np.geomspace(0.5 / _POWER, 4, _LEVELS).tolist()
    heats = [Heat.at(power ** (1 / 3))._replace(power=power) for power in powers]

    def cooled(run: tuple[int, np.random.Generator]) -> tuple[Values, Floats]:
        trial = world.copy()
        for heat in heats:
            budget.check("annealing")
            walk.advance(trial, walk.level(heat), *run, NO_COUNTS)
        soft, broken = walk.score(trial)
        return trial, np.where(broken == 0, soft, -np.inf)

    weights, paces = walk.score(world)[0], [sweeps, 2 * sweeps]
    while paces:  # ever more slowly, until that gains next to nothing
        for trial, own in budget.map(cooled, list(zip(paces, rng.spawn(2), strict=False))):
            world[:, own > weights] = trial[:, own > weights]
            before, weights = weights.max(), np.maximum(own, weights)
        most, sweeps = most - sum(paces), 2 * paces[-1]
        gains = weights.max() - before > _LEAST_GAIN * abs(before)
        paces = [sweeps] if gains and most >= sweeps else []
    level, sweeps = walk.level(heats[-1]), sweeps // 2
    worlds = [world]
    is_vast = walk.tables.table_count > _MANY_TABLES  # then growing worlds at a venture is slow
    if starts.is_worthwhile(walk) and (walk.causes.dominant.any() or not is_vast):
        with suppress(OutOfReach):
            worlds += starts.scout(walk, [world], 1, rng, budget)[0]
    for world in worlds:
        walk.advance(world, level, sweeps, rng, NO_COUNTS)
        walk.advance(world, level, 1, rng, walk.slots.new_counts())
    world = np.hstack(worlds)
    weights = walk.score(world)[0]
    return ints(walk.values(world, asked).T[(-weights).argsort(kind="stable")])


def _sharp_walk(graph: FactorGraph, asked: Ints, budget: Budget) -> Walk:
    literals, power = 2 * graph.states_of(asked), _POWER / _stiffness(graph)
    if is_cyclic(graph):
        return Metropolis(_sharpened(graph, power), literals)
    tabled = Tabled.of(graph, literals, budget, conjoining=True)
    wide = tabled.conjunctions._replace(logs=power * tabled.conjunctions.logs)
    return Gibbs(
        tabled._replace(graph=_sharpened(tabled.graph, power), conjunctions=wide), _LIMITS, budget
    )


def _stiffness(graph: FactorGraph) -> float:
    """How many times hotter than usual the tables between variables must be, to melt."""
    tables, is_possible = graph.tables, graph.values > 0
    first, arity = tables.value_start[:-1], lengths(tables.scope_start)
    logs = np.log(np.where(is_possible, graph.values, 1))
    count = np.add.reduceat(ints(is_possible), first).clip(1)
    mean, square = (np.add.reduceat(own, first) / count for own in (logs, logs**2))
    variance = (square - mean**2).clip(0) * (arity > 1)
    fields = np.bincount(tables.scope, variance.repeat(arity), graph.variable_count)
    return max(1.0, float(np.sqrt(np.median(fields))) / _USUAL_FIELD)


def _sharpened(graph: FactorGraph, power: float) -> FactorGraph:
    tables = graph.tables
    peaks = np.maximum.reduceat(graph.values, tables.value_start[:-1]).clip(1e-300)
    powers = (graph.values / peaks.repeat(lengths(tables.value_start))) ** power
    potentials = tables._replace(conditional=np.zeros_like(tables.conditional))
    values = np.where(graph.values > 0, powers.clip(1e-300), 0)
    return FactorGraph(graph.state_start, potentials, graph.gates, values)


def _start(walk: Walk, rng: np.random.Generator, budget: Budget) -> Values:
    world, effort = starts.dispersed(walk, rng), 1
    while not starts.search(walk, world, effort, rng, budget):
        budget.spend(effort * (starts.SWEEPS_PER_EFFORT * walk.seconds + walk.repair_seconds))
        effort *= 2
        if effort > _MOST_EFFORT:
            raise OutOfReach("the search found no world that satisfies the evidence")
    return world
