"""The minimal sets of values that make a monotone formula hold: its cut sets (Rauzy 1993).

They are kept as a zero-suppressed diagram (Minato 1993), so they can be counted and ranked without
being listed. There TRUE is the family of just the empty set, and FALSE the empty family.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import Any

import numpy as np

from plang.arrays import Floats, Indices, Ints, ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.factor_graph import FactorGraph
from plang.infer.bdd.building import Building
from plang.infer.bdd.engine import SECONDS_PER_LITERAL, race
from plang.infer.bdd.formulas import Conjunctions, Formula
from plang.infer.bdd.manager import (
    BYTES_PER_NODE,
    FALSE,
    HIGH,
    LEVEL,
    LOW,
    TRUE,
    Diagram,
    Manager,
    mixed,
    unique_edge,
)
from plang.infer.bdd.orders import orders
from plang.infer.circuit import CircuitBuilder
from plang.infer.plan import Question
from plang.kernel import in_place_kernel

JOB = "counting the proofs"
_FIRST_SLICE, _LONGEST_SLICE = 1 << 8, 1 << 20
_SECONDS_PER_STEP, _SECONDS_PER_NODE = 5e-8, 6e-7
_UNKNOWN = -1


class CutSets:
    """The graph has independent choices, and gates without negation that never test a first value.
    A set has at most one state of each choice."""

    def __init__(self, graph: FactorGraph, literal: int, budget: Budget) -> None:
        building = _built(graph, literal, budget)
        self._state = {  # by level
            level: int(graph.state_start[node]) + value
            for node, first in building.level.items()
            if node in building.formula.choices
            for level, value in enumerate(building.values.get(node, [1]), first)
        }
        modules, is_flipped = _modules(building)
        roots = ints([building.edge_of(building.formula.outputs[0]), *modules.values()])
        diagram = building.manager.diagram(*roots.tolist())
        manager, families = _families(building, diagram, is_flipped, budget)
        self._root, *inner = manager.collect(families[diagram.edge.searchsorted(roots)]).tolist()
        self._module = dict(zip(modules, inner, strict=True))  # by level
        budget.check(JOB, _SECONDS_PER_NODE * manager.count)
        self._nodes: list[list[int]] = manager.nodes[: manager.count, :3].tolist()

    def count(self) -> int:
        counts = [1, 0]  # by edge
        for level, low, high in self._nodes[1:]:
            counts += counts[low] + counts[high] * counts[self._module.get(level, TRUE)], 0
        return counts[self._root]

    def cheapest(self, costs: Floats) -> Iterator[list[int]]:
        """The states of each set, by the rising sum of their costs."""
        own = {level: float(costs[state]) for level, state in self._state.items()}
        least = [0.0, math.inf]  # by edge

        def if_taken(level: int, high: int) -> float:
            return least[high] + (own[level] if level in own else least[self._module[level]])

        for level, low, high in self._nodes[1:]:
            least += min(least[low], if_taken(level, high)), math.inf
        # A set in the making has two linked lists: its states, and the families still to pick from.
        tick = count(0, -1)
        waiting: list[tuple[float, int, Any, Any]] = [(least[self._root], 1, (), (self._root, ()))]
        while waiting and waiting[0][0] < math.inf:
            cost, _, taken, pending = heappop(waiting)
            while pending:
                edge, pending = pending
                if edge != TRUE:
                    level, low, high = self._nodes[edge >> 1]
                    more = (self._state[level], taken) if level in own else taken
                    rest = self._module.get(level, TRUE), (high, pending)
                    ways = (least[low], taken, (low, pending)), (if_taken(level, high), more, rest)
                    (_, taken, pending), other = sorted(ways, key=lambda way: way[0])
                    heappush(waiting, (cost + other[0] - least[edge], next(tick), *other[1:]))
            states = []
            while taken:
                state, taken = taken
                states.append(state)
            yield states


def _built(graph: FactorGraph, literal: int, budget: Budget) -> Building:
    budget.check(JOB, SECONDS_PER_LITERAL * len(graph.gates.body))
    source, start = Conjunctions(graph, CircuitBuilder(graph, Question())), budget.spent
    formula = Formula(source, [source.conjunction(source.literals(ints([literal])))])
    racing = race((Building(formula, order) for order in orders(formula)), budget)
    try:
        while budget.spent - start < next(racing).worth:
            pass
    except StopIteration as end:
        winner: Building = end.value
        return winner
    raise OutOfReach(f"{JOB} takes too much time")


def _modules(building: Building) -> tuple[dict[int, int], Ints]:
    """By level: a module's edge, negated if that makes it monotone. Per level: whether it was."""
    nodes, is_flipped = building.manager.nodes, np.zeros(building.levels + 1, dtype=np.int64)
    modules = {}
    for node in (~key for key in building.edge if key < 0):  # in the order of their making
        edge, level = building.edge[~node], building.level[node]
        while edge > FALSE:  # to its value where nothing is assumed
            edge = int(nodes[edge >> 1, LOW + is_flipped[nodes[edge >> 1, LEVEL]]]) ^ (edge & 1)
        is_flipped[level], modules[level] = edge == TRUE, building.edge[~node] ^ (edge == TRUE)
    return modules, is_flipped


def _families(
    building: Building, diagram: Diagram, is_flipped: Ints, budget: Budget
) -> tuple[Manager, Ints]:
    """Per node of the diagram: its minimal sets."""
    level, end = diagram.level.clip(max=building.levels), np.arange(1, building.levels + 2)
    for node, values in building.values.items():
        end[building.level[node] :][: len(values)] = building.level[node] + len(values)
    low, high = np.where(is_flipped[level], (diagram.high, diagram.low), diagram[1:3])
    diagram, without = diagram._replace(low=low, high=high), low
    while (is_within := level[without] < end[level] * (level < building.levels)).any():
        without = np.where(is_within, low[without], without)
    manager, families = Manager(0), np.arange(len(level))
    stack, place = np.zeros((building.levels + 2, 4), dtype=np.int64), ints([2, -1, 0])
    cache, size = np.zeros((0, 3), dtype=np.int32), _FIRST_SLICE
    while place[0] < len(level):
        tables = manager.with_room(size + 1)
        budget.check(JOB, memory=3 * BYTES_PER_NODE * len(manager.nodes))
        if len(cache) < len(manager.nodes):
            cache = np.zeros((len(manager.nodes), 3), dtype=np.int32)
        _minimise.for_steps(5 * size)(
            *tables, cache, stack, place, diagram, without, families, size
        )
        budget.spend(_SECONDS_PER_STEP * size)
        size = min(4 * size, _LONGEST_SLICE)
    return manager, families


def _family(nodes: Indices, buckets: Indices, state: Ints, level: int, low: int, high: int) -> int:
    return low if high == FALSE else unique_edge(nodes, buckets, state, level, low, high)


def _known(cache: Indices, family: int, function: int) -> int:
    """The sets of a family that do not make a monotone function hold, if that takes no search."""
    if function == TRUE or family == FALSE:
        return FALSE
    if function == FALSE or family == TRUE:
        return family
    row = cache[mixed(family, function, 0) & (len(cache) - 1)]
    return row[2] if row[0] == family and row[1] == function else _UNKNOWN


@in_place_kernel
def _minimise(
    nodes: Indices,
    buckets: Indices,
    state: Ints,
    cache: Indices,
    stack: Ints,
    place: Ints,
    diagram: Diagram,
    without: Ints,
    families: Ints,
    steps: int,
) -> None:
    """A node has the sets of its low side, and with its own value, those of its high side that do
    not suffice `without` any value of its choice.

    A frame has a family, a function, how many of its branches are begun, and the low result.
    """
    node, top, result = place[0], place[1], place[2]
    while steps and node < len(families):
        if top < 0:
            top = 0
            stack[0, 0], stack[0, 1], stack[0, 2] = families[diagram.high[node]], without[node], 0
        family, function, begun = stack[top, 0], stack[top, 1], stack[top, 2]
        level, steps = nodes[family >> 1, LEVEL], steps - 1
        if begun == 0:
            while family > FALSE and diagram.level[function] < level:
                function = stack[top, 1] = diagram.low[function]
            result = _known(cache, family, function)
        if begun == 2:
            result = _family(nodes, buckets, state, level, stack[top, 3], result)
            row = cache[mixed(family, function, 0) & (len(cache) - 1)]
            row[0], row[1], row[2] = family, function, result
        elif begun == 1 or result == _UNKNOWN:
            if diagram.level[function] == level:
                function = diagram.high[function] if begun else diagram.low[function]
            stack[top, 2], stack[top, 3], top = begun + 1, result, top + 1
            stack[top, 0] = nodes[family >> 1, HIGH if begun else LOW]
            stack[top, 1], stack[top, 2] = function, 0
            continue
        top -= 1
        if top < 0:
            low = families[diagram.low[node]]
            families[node] = _family(nodes, buckets, state, diagram.level[node], low, result)
            node += 1
    place[0], place[1], place[2] = node, top, result
