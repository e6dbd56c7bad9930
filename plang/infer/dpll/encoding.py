"""A factor graph without cycles as weighted clauses (Chavira and Darwiche 2008).

A variable of two states is one variable here, and any other is one for each state. Each further
variable is defined by a conjunction, so that a world has exactly one model.
"""

from __future__ import annotations

import numpy as np

from plang.arrays import Ints, group_by, ints, lengths, owners, starts, take_rows
from plang.graph.dependencies import Links, join_links, take_links
from plang.graph.factor_graph import FactorGraph
from plang.infer.circuit import ONE, CircuitBuilder
from plang.infer.dpll.cnf import Cnf, pairs, tidied, weigh
from plang.infer.plan import Operation, Question


def encode(graph: FactorGraph, question: Question, circuit: CircuitBuilder) -> Cnf:
    """A plan that runs only once may rely on the graph's own numbers: zeros become clauses."""
    encoder, gates, is_once = _Encoder(graph), graph.gates, question.needs is Operation.ONCE
    of_state = encoder.of_state
    denied = of_state[question.ruled_out] ^ 1
    encoder.clauses.append(Links(np.arange(len(denied) + 1), denied))
    rules = encoder.names(Links(gates.body_start, of_state[gates.body >> 1] ^ (gates.body & 1)))
    start, own = take_rows(gates.rule_start, gates.is_gate.nonzero()[0])
    encoder.define(of_state[graph.state_start[:-1][gates.is_gate]], Links(start, rules[own] ^ 1))

    values = graph.values if is_once else 2.0 + np.arange(len(graph.values))
    entries, cubes = _cubes(graph, values)
    cubes, value = Links(cubes.start, of_state[cubes.target]), values[entries]
    encoder.clauses.append(_negated(take_links(cubes, (value == 0).nonzero()[0])))
    is_weighed, is_constant = (value != 0) & (value != 1), lengths(cubes.start) == 0
    weighed = (is_weighed & ~is_constant).nonzero()[0]
    names = encoder.names(take_links(cubes, weighed))
    weight = np.full(2 * encoder.count, ONE)
    weigh(weight, names, circuit.first_entry + entries[weighed], circuit)
    states = graph.states_of(np.union1d(question.asked, question.observed))
    weigh(weight, of_state[states], circuit.first_state + states, circuit)
    factors = circuit.first_entry + entries[is_weighed & is_constant]
    return Cnf(tidied(join_links(encoder.clauses), len(weight)), weight, factors.tolist())


def size_of(graph: FactorGraph) -> int:
    """About the number of literals, at most."""
    tables, many = graph.tables, graph.sizes[graph.sizes > 2]
    in_tables = lengths(tables.value_start) @ lengths(tables.scope_start)
    return int(len(graph.gates.body) + in_tables + many @ many)


def literals_of_states(graph: FactorGraph) -> Ints:
    is_boolean, owner = graph.sizes == 2, graph.state_owner
    first = starts(np.where(is_boolean, 1, graph.sizes))
    value = np.arange(len(owner)) - graph.state_start[owner]
    return 2 * first[owner] + np.where(is_boolean[owner], 1 - value, 2 * value)


class _Encoder:
    def __init__(self, graph: FactorGraph) -> None:
        is_boolean, owner = graph.sizes == 2, graph.state_owner
        self.of_state, self.count = literals_of_states(graph), len(owner) - int(is_boolean.sum())
        start, states = take_rows(graph.state_start, (~is_boolean).nonzero()[0])
        self.clauses = [Links(start, self.of_state[states])]
        start, rivals = take_rows(graph.state_start, owner[states])
        states = states[owners(start)]
        self.clauses.append(
            pairs(*(self.of_state[s[states < rivals]] ^ 1 for s in (states, rivals)))
        )

    def names(self, conjunctions: Links) -> Ints:
        """A literal for each."""
        is_new = lengths(conjunctions.start) != 1
        names = np.append(conjunctions.target, 0)[conjunctions.start[:-1]]
        names[is_new] = 2 * (self.count + np.arange(is_new.sum()))
        self.count += int(is_new.sum())
        self.define(names[is_new], take_links(conjunctions, is_new.nonzero()[0]))
        return names

    def define(self, names: Ints, conjunctions: Links) -> None:
        owner = owners(conjunctions.start)
        start, order = group_by(np.append(owner, np.arange(len(names))), len(names))
        self.clauses.append(Links(start, np.append(conjunctions.target ^ 1, names)[order]))
        self.clauses.append(pairs(names[owner] ^ 1, conjunctions.target))


def _negated(cubes: Links) -> Links:
    return Links(cubes.start, cubes.target ^ 1)


def _cubes(graph: FactorGraph, values: np.ndarray) -> tuple[Ints, Links]:
    """The tables in disjoint pieces of one value each: an entry of each, and the states that
    pick it out. An axis along which a piece does not vary is left out of it."""
    tables = graph.tables
    entry, table = np.arange(len(values)), owners(tables.value_start)
    kind, stride = np.unique(values, return_inverse=True)[1], np.ones_like(entry)
    arity, columns = lengths(tables.scope_start), list[Ints]()
    for back in range(1, arity.max(initial=0) + 1):
        has_axis = arity[table] >= back
        variable = tables.scope[(tables.scope_start[table + 1] - back).clip(0)]
        size = np.where(has_axis, graph.sizes[variable], 1)
        value = (entry - tables.value_start[table]) // stride % size
        line = (entry - value * stride) * (kind.max() + 1) + kind
        _, line, count = np.unique(line, return_inverse=True, return_counts=True)
        is_whole = count[line] == size
        columns.append(np.where(is_whole, -1, graph.state_start[variable] + value))
        kind = np.unique(2 * kind + is_whole, return_inverse=True)[1]
        keep = ~is_whole | (value == 0)
        entry, table, kind, stride, *columns = (
            own[keep] for own in (entry, table, kind, stride * size, *columns)
        )
    states = ints(columns).T.reshape(len(entry), len(columns))
    return entry, Links(starts((states >= 0).sum(axis=1)), states[states >= 0])
