"""A problem without cycles as cost functions and hard clauses, in plain Python values."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plang.arrays import lengths
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem
from plang.infer.sampling.potentials import with_evidence


class Network(NamedTuple):
    """A world's log weight is `log_scale` less its costs. The graph's variables come first."""

    sizes: list[int]
    tables: list[tuple[list[int], bytes]]  # a scope, and float64 costs
    clauses: list[dict[int, int]]  # the values, by Boolean variable, that may not go together
    log_scale: float
    largest: float  # the sum of the tables' largest finite costs
    size: int  # about the number of costs that are not 0


def network_of(problem: Problem) -> Network:
    """Without the problem's own scale."""
    graph = with_evidence(problem)
    tables, sizes, first = graph.tables, graph.sizes.tolist(), graph.tables.value_start[:-1]
    with np.errstate(divide="ignore"):
        logs = np.log(graph.values)
    peaks = np.nan_to_num(np.maximum.reduceat(logs, first), neginf=0.0)
    costs = peaks.repeat(lengths(tables.value_start)) - logs
    largest = float(np.maximum.reduceat(np.nan_to_num(costs, posinf=0.0), first).sum())
    ranges = zip(pairwise(tables.scope_start), pairwise(tables.value_start), strict=True)
    own = [(tables.scope[a:b].tolist(), costs[c:d].tobytes()) for (a, b), (c, d) in ranges]
    size = int(np.count_nonzero(costs)) + 4 * len(graph.gates.body)
    network = Network(sizes, own, [], float(peaks.sum()), largest, size)
    _add_gates(graph, network)
    return network


def _add_gates(graph: FactorGraph, network: Network) -> None:
    """A condition is a Boolean variable with one of its values."""
    gates, tests = graph.gates, dict[int, int]()

    def new_variable() -> int:
        network.sizes.append(2)
        return len(network.sizes) - 1

    def condition(literal: int) -> tuple[int, int]:
        variable = int(graph.state_owner[state := literal >> 1])
        value, size = state - int(graph.state_start[variable]), network.sizes[variable]
        if size == 2:
            return variable, value ^ (literal & 1)
        if state not in tests:
            tests[state] = new_variable()
            costs = np.where((np.arange(size) == value)[:, None] != [False, True], np.inf, 0)
            network.tables.append(([variable, tests[state]], costs.tobytes()))
        return tests[state], 1 - (literal & 1)

    def forbid(*conditions: tuple[int, int]) -> None:
        if len(clause := dict(conditions)) == len(set(conditions)):
            network.clauses.append(clause)

    def define(variable: int, value: int, parts: list[tuple[int, int]]) -> tuple[int, int]:
        forbid((variable, 1 - value), *parts)
        for other, own in parts:
            forbid((variable, value), (other, 1 - own))
        return variable, value

    body = list(map(condition, gates.body.tolist()))
    rules = [body[start:end] for start, end in pairwise(gates.body_start.tolist())]
    for gate in gates.is_gate.nonzero()[0].tolist():
        own = rules[gates.rule_start[gate] : gates.rule_start[gate + 1]]
        if len(own) == 1:
            define(gate, 1, own[0])
        else:
            names = [rule[0] if len(rule) == 1 else define(new_variable(), 1, rule) for rule in own]
            define(gate, 0, [(variable, 1 - value) for variable, value in names])
