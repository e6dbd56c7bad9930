"""What depends on what: parents, ancestors, cycles and connected parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Indices, Ints, group_by, lengths, owners, starts, take_rows
from plang.graph.factor_graph import FactorGraph
from plang.kernel import kernel


class Links(NamedTuple):
    """A directed graph: node `v` points to `target[start[v]:start[v + 1]]`, repeats allowed."""

    start: Ints
    target: Ints

    @classmethod
    def between(cls, sources: Ints, targets: Ints, count: int) -> Links:
        start, order = group_by(sources, count)
        return cls(start, targets[order])

    @property
    def size(self) -> int:
        return len(self.start) + len(self.target)

    def reversed(self, count: int | None = None) -> Links:
        """`count` is the number of targets, if they are of another kind than the sources."""
        count = len(self.start) - 1 if count is None else count
        return Links.between(self.target, owners(self.start), count)


def take_links(links: Links, rows: Ints) -> Links:
    start, items = take_rows(links.start, rows)
    return Links(start, links.target[items])


def join_links(parts: Sequence[Links]) -> Links:
    start = starts(np.concatenate([lengths(part.start) for part in parts]))
    return Links(start, np.concatenate([part.target for part in parts]))


def parents(graph: FactorGraph) -> Links:
    """From each variable to those that its rules or its conditional table mention."""
    gates, tables = graph.gates, graph.tables
    in_rules = Links(gates.body_start[gates.rule_start], graph.variables_of(gates.body))
    table = owners(tables.scope_start)
    child = tables.scope[tables.scope_start[1:] - 1][table]
    is_parent = tables.conditional[table] & (tables.scope != child)
    if not is_parent.any():
        return in_rules
    return Links.between(
        np.concatenate([owners(in_rules.start), child[is_parent]]),
        np.concatenate([in_rules.target, tables.scope[is_parent]]),
        graph.variable_count,
    )


def reachable(links: Links, roots: Ints) -> Bools:
    """Per node: whether it is a root or a root leads to it."""
    return _reachable.for_steps(links.size)(links, roots)


def strong_components(links: Links) -> Ints:
    """Per node: the number of its strong component. No link leads to a higher number."""
    return _strong_components.for_steps(5 * links.size)(links)


def on_cycle(links: Links, component: Ints) -> Bools:
    """Per node: whether it leads back to itself."""
    source = owners(links.start)
    cyclic = np.zeros(len(component), dtype=np.bool_)
    cyclic[source[component[source] == component[links.target]]] = True
    return cyclic


def connected_components(first: Ints, second: Ints, count: int) -> Ints:
    """Per node: the number, from zero, of its part, where `first[i]` is joined to `second[i]`."""
    return _connected_components.for_steps(4 * len(first) + count)(first, second, count)


@kernel
def _reachable(links: Links, roots: Ints) -> Bools:
    seen = np.zeros(len(links.start) - 1, dtype=np.bool_)
    pending, top = np.empty(len(seen), dtype=np.int64), 0
    for root in roots:
        if not seen[root]:
            seen[root], pending[top] = True, root
            top += 1
    while top:
        top -= 1
        node = pending[top]
        for link in range(links.start[node], links.start[node + 1]):
            target = links.target[link]
            if not seen[target]:
                seen[target], pending[top] = True, target
                top += 1
    return seen


@kernel
def _strong_components(links: Links) -> Ints:
    """Tarjan's algorithm, with its recursion held in `path`."""
    count = len(links.start) - 1
    component, entered = np.full(count, -1), np.full(count, -1)
    lowest, next_link = np.empty(count, dtype=np.int64), links.start.copy()
    path, unplaced = np.empty(count, dtype=np.int64), np.empty(count, dtype=np.int64)
    components = waiting = clock = 0
    for root in range(count):
        depth, path[0] = (0 if entered[root] < 0 else -1), root
        while depth >= 0:
            node = path[depth]
            if entered[node] < 0:
                entered[node] = lowest[node] = clock
                unplaced[waiting] = node
                clock, waiting = clock + 1, waiting + 1
            if next_link[node] < links.start[node + 1]:
                target = links.target[next_link[node]]
                if entered[target] < 0:  # this link is looked at again on the way back
                    depth += 1
                    path[depth] = target
                    continue
                if component[target] < 0:
                    lowest[node] = min(lowest[node], lowest[target])
                next_link[node] += 1
                continue
            depth -= 1
            if lowest[node] == entered[node]:
                while component[node] < 0:
                    waiting -= 1
                    component[unplaced[waiting]] = components
                components += 1
    return component


def find_leader(leader: Ints | Indices | list[int], node: int) -> int:
    """The root of a node in a union-find forest, halving the path to it."""
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = leader[node]
    return node


@kernel
def _connected_components(first: Ints, second: Ints, count: int) -> Ints:
    leader = np.arange(count)
    for pair in range(len(first)):
        a, b = find_leader(leader, first[pair]), find_leader(leader, second[pair])
        leader[max(a, b)] = min(a, b)
    component, components = np.empty(count, dtype=np.int64), 0
    for node in range(count):
        if leader[node] == node:
            component[node] = components
            components += 1
        else:
            component[node] = component[leader[node]]
    return component


def is_cyclic(graph: FactorGraph) -> bool:
    links = parents(graph)
    if (links.target < owners(links.start)).all():  # as where each gate follows what it reads
        return False
    return bool(on_cycle(links, strong_components(links)).any())


def moral_parts(
    graph: FactorGraph, links: Links, matters: Bools, is_open: Bools
) -> tuple[Ints, Ints]:
    """Lauritzen's test for d-separation. Per variable: its connected part of the moral graph, and
    that of its own factor. A cycle of `links` is one factor, and only open variables join any."""
    tables, count = graph.tables, graph.variable_count
    family, child, own = strong_components(links), owners(links.start), matters.nonzero()[0]
    soft = (~tables.conditional).repeat(lengths(tables.scope_start))
    potential = count + owners(tables.scope_start)[soft]
    factor = np.concatenate([family[own], family[child[matters[child]]], potential])
    variable = np.concatenate([own, links.target[matters[child]], tables.scope[soft]])
    joins, nodes = is_open[variable], 2 * count + len(tables.conditional)
    part = connected_components(variable[joins], count + factor[joins], nodes)
    return part[:count], part[count + family]
