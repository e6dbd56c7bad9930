"""Certain bounds on the probability of an event, from diagrams that are pruned as they are built.

A diagram that outgrows a cap loses its lightest nodes (Ravi and Somenzi 1995), and the probability
of the worlds in which that changes it is added up. In all other worlds every gate is right. A gate
that only helps the event, or only hinders it, is pruned so as to make the event smaller.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Indices, Ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.factor_graph import FactorGraph
from plang.infer.bdd.building import Building
from plang.infer.bdd.circuits import to_circuit
from plang.infer.bdd.engine import SECONDS_PER_LITERAL
from plang.infer.bdd.formulas import NO_CYCLE, Conjunctions, Formula
from plang.infer.bdd.manager import FALSE, TRUE, Diagram, make_node
from plang.infer.bdd.orders import orders
from plang.infer.circuit import CircuitBuilder
from plang.infer.plan import Numbers, Question
from plang.kernel import in_place_kernel

JOB = "bounding a probability"
_FIRST_CAP, _GROWTH = 128, 4
_TIGHT = 1e-3  # of the gap between the bounds, beside the upper one
_NEAR, _FAR_SHARE = 0.5, 0.4
_ROUNDING, _UNDERFLOW = 1e-10, 1e-300
_SECONDS_PER_PRUNING, _SECONDS_PER_NODE = 8e-5, 1.5e-7
_TURN = 0.02


class Bounds(NamedTuple):
    lower: float = 0.0
    upper: float = 1.0
    posterior: Floats | None = None  # per table entry, among the worlds that are known to count

    @property
    def is_tight(self) -> bool:
        return self.upper - self.lower <= _TIGHT * self.upper or self.upper <= 2 * _UNDERFLOW


def bounds_of(graph: FactorGraph, literals: Ints, budget: Budget) -> Bounds:
    """That all the literals hold, in a graph of independent choices and of gates. The cap grows
    for as long as the budget lasts if the bounds are near each other, and else for a part of it."""
    best, work = Bounds(), SECONDS_PER_LITERAL * len(graph.gates.body)
    whole, budget = budget, budget.within(_FAR_SHARE * budget.room)
    if work > budget.room / 2:
        return best
    budget.spend(work)
    source = Conjunctions(graph, circuit := CircuitBuilder(graph, Question()))
    formula = Formula(source, [source.conjunction(source.literals(literals))])
    weights = np.append(np.zeros(circuit.first_entry), graph.values)
    cap, entrants = _FIRST_CAP, list(orders(formula))
    try:
        while True:
            tried = []
            for order in entrants:
                before, building = budget.spent, _Pruning(formula, order, weights, cap)
                own = _bounds(building, graph, budget)
                tried.append((building.lost, budget.spent - before, order))
                heavier = own if own.lower > best.lower else best
                best = heavier._replace(upper=min(own.upper, best.upper))
                if best.is_tight:
                    return best
            _, work, order = min(tried)
            budget = whole if best.lower > _NEAR * best.upper else budget
            budget.check(JOB, _GROWTH * work)
            cap, entrants = _GROWTH * cap, [order]
    except OutOfReach:
        return best


def _bounds(building: _Pruning, graph: FactorGraph, budget: Budget) -> Bounds:
    paid = 0.0
    for _ in building.run():
        if building.seconds > paid + _TURN:
            budget.spend(building.seconds - paid)
            budget.check(JOB, memory=building.memory)
            paid = building.seconds
    budget.spend(building.seconds - paid)
    circuit = CircuitBuilder(graph, Question())
    plan = circuit.finish(JOB, to_circuit(building, circuit, budget._replace(allowance=np.inf)))
    numbers, free = Numbers(graph.values[None], np.ones((1, 0))), Budget()
    log_z, slopes = plan.derivatives(numbers, free)
    looked = graph.values * slopes[0]
    unlooked = 1 - np.add.reduceat(looked, graph.tables.value_start[:-1])
    posterior = looked + graph.values * unlooked.clip(0).repeat(np.diff(graph.tables.value_start))
    kept = float(np.exp(log_z[0]))
    lower = max(kept * (1 - _ROUNDING) - building.doubted * (1 + _ROUNDING), 0.0)
    upper = (kept + building.lost) * (1 + _ROUNDING) + _UNDERFLOW
    is_void = log_z[0] == -np.inf and building.is_whole
    return Bounds(lower, min(upper, 1.0) * (not is_void), posterior if lower else None)


class _Pruning(Building):
    """`lost` is the probability of all that was changed, and `doubted` of what may have gone
    either way. `weights` has the probability of each input of the circuit."""

    def __init__(self, formula: Formula, order: Sequence[int], weights: Floats, cap: int) -> None:
        super().__init__(formula, order)
        self.lost = self.doubted = self._pruning = 0.0
        self.is_whole, self._cap, self._signs = True, cap, _signs(formula)
        self._chances = np.zeros((self.levels + 1, 2))  # [level, value], given those above it
        for node, first in self.level.items():
            left = dict(enumerate(weights[list(formula.choices.get(node, ()))].tolist()))
            for level, value in enumerate(self.values.get(node, [1]) if left else (), first):
                own, rest = left.pop(value), sum(left.values())
                self._chances[level] = np.divide((rest, own), rest + own) if own else (1, 0)

    @property
    def seconds(self) -> float:
        return super().seconds + self._pruning

    def _build(self, node: int) -> Iterator[None]:
        yield from super()._build(node)
        if ~node in self.edge:
            diagram = self.manager.diagram(self.edge[~node])
            self._chances[self.level[node]] = [self._mass(diagram, c)[-1] for c in (TRUE, FALSE)]

    def _mass(self, diagram: Diagram, constant: int) -> Floats:
        """Per node: the probability that it differs from the constant."""
        mass = np.zeros(len(diagram.level))
        mass[constant ^ 1] = 1
        _sum_upwards.for_steps(5 * len(mass))(diagram, self._chances, mass)
        self._pruning += _SECONDS_PER_PRUNING / 2 + _SECONDS_PER_NODE * len(mass)
        return mass

    def _kept(self, edge: int, steps: int) -> int:
        """Not within a cycle, which would then never come to rest."""
        node = self.formula.steps[self.done][0]
        if steps <= self._cap or edge <= FALSE or self.formula.cycle[node] != NO_CYCLE:
            return edge
        diagram = self.manager.diagram(edge)
        if (size := len(diagram.level)) <= self._cap:
            return edge
        signs = [sign for sign in (0, 1) if 2 * node + sign in self._signs]
        options = [(self._mass(diagram, FALSE ^ sign), FALSE ^ sign) for sign in signs]
        mass, constant = min(options, key=lambda option: option[0][-1])
        reach = np.zeros(size)
        _sum_downwards.for_steps(5 * size)(diagram, self._chances, reach)
        is_kept, edges = np.zeros(size, dtype=np.bool_), np.full(size, constant)
        is_kept[(reach * mass)[2:].argpartition(-self._cap + 2)[-self._cap + 2 :] + 2] = True
        edges[:2], mass[:2] = (TRUE, FALSE), 0
        tables = self.manager.with_room(self._cap)
        _rebuild.for_steps(9 * size)(*tables, diagram, self._chances, is_kept, mass, edges)
        self.lost, self.is_whole = self.lost + mass[-1], False
        self.doubted += mass[-1] * (len(signs) == 2)
        return int(edges[-1])


def _signs(formula: Formula) -> set[int]:
    """The literals whose truth can help the outputs to hold."""
    found, pending = set(formula.outputs), list(formula.outputs)
    for literal in pending:
        new = {operand ^ (literal & 1) for operand in formula.operands[literal >> 1]} - found
        found |= new
        pending += new
    return found


def _mixed(diagram: Diagram, chances: Floats, values: Floats, node: int) -> float:
    low, high = chances[diagram.level[node], 0], chances[diagram.level[node], 1]
    return low * values[diagram.low[node]] + high * values[diagram.high[node]]


@in_place_kernel
def _sum_upwards(diagram: Diagram, chances: Floats, mass: Floats) -> None:
    for node in range(2, len(mass)):
        mass[node] = _mixed(diagram, chances, mass, node)


@in_place_kernel
def _sum_downwards(diagram: Diagram, chances: Floats, reach: Floats) -> None:
    reach[-1] = 1
    for node in range(len(reach) - 1, 1, -1):
        reach[diagram.low[node]] += reach[node] * chances[diagram.level[node], 0]
        reach[diagram.high[node]] += reach[node] * chances[diagram.level[node], 1]


@in_place_kernel
def _rebuild(
    nodes: Indices,
    buckets: Indices,
    state: Ints,
    diagram: Diagram,
    chances: Floats,
    is_kept: Bools,
    loss: Floats,
    edges: Ints,
) -> None:
    """`edges` and `loss` come in as they are for a node that is dropped."""
    for node in range(2, len(edges)):
        if is_kept[node]:
            low, high = edges[diagram.low[node]], edges[diagram.high[node]]
            edges[node] = make_node(nodes, buckets, state, diagram.level[node], low, high)
            loss[node] = _mixed(diagram, chances, loss, node)
