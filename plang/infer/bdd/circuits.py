"""From diagrams to an arithmetic circuit, in which a node sums over the values of its choice.

A function and its negation get nodes of their own, so that nothing is ever subtracted.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Indices, Ints, ints
from plang.budget import Budget
from plang.infer.bdd.building import Building
from plang.infer.bdd.manager import FALSE, HIGH, LEVEL, LOW, TRUE
from plang.infer.circuit import ONE, ZERO, CircuitBuilder
from plang.infer.circuit.circuit import BYTES_PER_EDGE, BYTES_PER_NODE
from plang.kernel import in_place_kernel

_UNUSED, _WANTED, _NO_MODULE = -1, -2, -1
_SECONDS_PER_TERM = 2e-8


class _Levels(NamedTuple):
    """Per level."""

    first: Ints  # of the levels of its choice
    end: Ints
    weight: Ints  # in the circuit: of its own value
    rest: Ints  # and of the values that have no level
    module: Ints  # the edge that stands in for both of those


def to_circuit(building: Building, circuit: CircuitBuilder, budget: Budget) -> list[int]:
    """The node of each output."""
    levels, nodes = _levels_of(building, circuit), building.manager.nodes
    roots = ints([building.edge_of(literal) for literal in building.formula.outputs])
    number = np.full(2 * building.manager.count, _UNUSED, dtype=np.int32)
    number[roots] = _WANTED
    count, size = _mark.for_steps(5 * len(number))(nodes, levels, number)
    budget.check("the circuit", memory=2 * BYTES_PER_EDGE * size + BYTES_PER_NODE * count)
    budget.spend(_SECONDS_PER_TERM * size)
    terms, number[TRUE], number[FALSE] = np.empty((3, size), dtype=np.int32), ONE, ZERO
    size = _write.for_steps(20 * size + len(number))(
        nodes, levels, number, circuit.node_count, terms
    )
    circuit.layer(count, *terms[:, :size])
    return number[roots].tolist()


def _levels_of(building: Building, circuit: CircuitBuilder) -> _Levels:
    rows = []
    for node, first in building.level.items():
        weights = building.formula.choices.get(node, (ZERO, ZERO))
        values = building.values.get(node, [1])
        others = [weights[value] for value in sorted(set(range(len(weights))) - set(values))]
        rest = others[0] if len(others) == 1 else circuit.sum_of_products((w, ONE) for w in others)
        module = building.edge.get(~node, _NO_MODULE)
        rows += [(first, first + len(values), weights[value], rest, module) for value in values]
    return _Levels(*ints(rows).reshape(-1, 5).T.copy())


def _child(nodes: Indices, edge: int, level: int, side: int) -> int:
    return nodes[edge >> 1, side] ^ (edge & 1) if nodes[edge >> 1, LEVEL] == level else edge


@in_place_kernel
def _mark(nodes: Indices, levels: _Levels, number: Indices) -> tuple[int, int]:
    """Pass `_WANTED` on to all that is needed; give a count of that, and a bound on its terms."""
    count = size = 0
    for top in range(len(number) - 1, FALSE, -1):
        if number[top] == _WANTED:
            own, edge = nodes[top >> 1, LEVEL], top
            for level in range(levels.first[own], levels.end[own]):
                number[_child(nodes, edge, level, HIGH)] = _WANTED
                edge = _child(nodes, edge, level, LOW)
            number[edge] = _WANTED
            if levels.module[own] != _NO_MODULE:
                number[levels.module[own]] = number[levels.module[own] ^ 1] = _WANTED
            count, size = count + 1, size + levels.end[own] - levels.first[own] + 1
    return count, size


@in_place_kernel
def _write(
    nodes: Indices, levels: _Levels, number: Indices, first_node: int, terms: Indices
) -> int:
    """Number the wanted edges, and give the count of their terms."""
    count = size = 0
    for top in range(FALSE + 1, len(number)):
        if number[top] == _WANTED:
            own, edge = nodes[top >> 1, LEVEL], top
            module, end = levels.module[own], levels.end[own]
            for level in range(levels.first[own], end + 1):
                if level < end:
                    weight, child = levels.weight[level], _child(nodes, edge, level, HIGH)
                    edge = _child(nodes, edge, level, LOW)
                else:
                    weight, child = levels.rest[own], edge
                if module != _NO_MODULE:
                    weight = number[module ^ (level == end)]
                if child != FALSE:
                    terms[0, size], terms[1, size], terms[2, size] = count, weight, number[child]
                    size += 1
            number[top], count = first_node + count, count + 1
    return size
