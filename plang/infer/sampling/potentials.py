"""Tables of logarithms, and the algebra on many of them at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints, lengths, owners, starts, take_rows
from plang.graph.dependencies import Links, join_links, take_links
from plang.graph.factor_graph import FactorGraph, Tables
from plang.graph.problem import Problem
from plang.kernel import kernel


class Potentials(NamedTuple):
    """Tables laid out as in the factor graph. A world's log weight is the sum of its entries."""

    scopes: Links  # from each table to its variables
    value_start: Ints  # per table, and one past the last
    logs: Floats  # -inf rules a world out

    @classmethod
    def of(cls, graph: FactorGraph) -> Potentials:
        scopes = Links(graph.tables.scope_start, graph.tables.scope)
        return cls(scopes, graph.tables.value_start, logarithm(graph.values))

    @classmethod
    def unary(cls, variables: Ints, sizes: Ints, weights: Floats) -> Potentials:
        scopes = Links(np.arange(len(variables) + 1), variables)
        return cls(scopes, starts(sizes[variables]), logarithm(weights))

    @classmethod
    def join(cls, parts: Sequence[Potentials]) -> Potentials:
        return cls(
            join_links([part.scopes for part in parts]),
            starts(np.concatenate([lengths(part.value_start) for part in parts])),
            np.concatenate([part.logs for part in parts]),
        )

    @property
    def table_count(self) -> int:
        return len(self.value_start) - 1

    def take(self, tables: Ints) -> Potentials:
        value_start, entries = take_rows(self.value_start, tables)
        return Potentials(take_links(self.scopes, tables), value_start, self.logs[entries])

    def renumbered(self, number: Ints) -> Potentials:
        return self._replace(scopes=Links(self.scopes.start, number[self.scopes.target]))

    def highest(self) -> Floats:
        return np.maximum.reduceat(self.logs, self.value_start[:-1])

    def levelled(self) -> Potentials:
        """The same distribution, with 0 as the highest entry of each table that allows any."""
        highest = np.nan_to_num(self.highest(), neginf=0.0)
        return self._replace(logs=self.logs - highest.repeat(lengths(self.value_start)))

    def depth(self) -> Floats:
        """Per levelled table: the range of its entries."""
        return -np.minimum.reduceat(self.logs, self.value_start[:-1])

    def ties(self) -> Floats:
        """Per levelled table: a bound on how strongly it holds its variables together."""
        return np.where(lengths(self.scopes.start) > 1, self.depth(), 0.0)


class Alignment(NamedTuple):
    """Where the entries of some tables lie, seen from the larger tables that they are added to.

    A variable that a table has and its host has not is *outside*; its value must come from a world.
    """

    start: Ints  # per table, and one past the last
    offset: Ints  # per entry of the table's host: the table's own entry, with 0 for all outside
    stride: Ints  # per item of the scopes: its stride if it is outside, or else 0


def with_potentials(graph: FactorGraph, scopes: Links, values: Floats) -> FactorGraph:
    old = graph.tables
    entries = np.concatenate([lengths(old.value_start), entry_counts(scopes, graph.sizes)])
    scopes = join_links([Links(old.scope_start, old.scope), scopes])
    conditional = np.pad(old.conditional, (0, len(entries) - len(old.conditional)))
    tables = Tables(*scopes, starts(entries), conditional)
    return FactorGraph(
        graph.state_start, tables, graph.gates, np.concatenate([graph.values, values])
    )


def with_only(graph: FactorGraph, keep: Bools) -> FactorGraph:
    """The graph with some of its tables."""
    old, kept = graph.tables, keep.nonzero()[0]
    value_start, entries = take_rows(old.value_start, kept)
    scopes = take_links(Links(old.scope_start, old.scope), kept)
    tables = Tables(*scopes, value_start, old.conditional[kept])
    return FactorGraph(graph.state_start, tables, graph.gates, graph.values[entries])


def with_evidence(problem: Problem) -> FactorGraph:
    graph, observed = problem.graph, problem.observed
    likelihood = problem.likelihood[graph.states_of(observed)]
    return with_potentials(graph, Links(np.arange(len(observed) + 1), observed), likelihood)


def logarithm(weights: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(weights)


def row_sums(start: Ints, items: Floats | Ints | Bools) -> Floats:
    return np.bincount(owners(start), items, len(start) - 1).astype(np.float64, copy=False)


def entry_counts(scopes: Links, sizes: Ints) -> Ints:
    """Per scope: its number of joint values, up to 2**40."""
    bits = row_sums(scopes.start, np.log2(sizes[scopes.target]))
    return np.exp2(np.minimum(bits, 40)).round().astype(np.int64)


def unions(group: Ints, variables: Ints, groups: int, variable_count: int) -> Links:
    """From each group to the distinct variables that are paired with it."""
    pairs = np.sort(group * variable_count + variables)
    owner, target = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], variable_count)
    return Links(starts(np.bincount(owner, minlength=groups)), target)


def with_last(scopes: Links, variables: Ints) -> Links:
    """Each scope, followed by one more variable."""
    start = scopes.start + np.arange(len(scopes.start))
    return Links(start, np.insert(scopes.target, scopes.start[1:], variables))


def align(scopes: Links, host: Ints, hosts: Links, sizes: Ints) -> Alignment:
    start = starts(entry_counts(hosts, sizes)[host])
    found = Alignment(start, np.zeros(start[-1], np.int64), np.zeros_like(scopes.target))
    steps = start[-1] + 3 * scopes.size
    _align.for_steps(steps)(scopes, host, hosts, sizes, np.zeros_like(sizes), found)
    return found


def strides_of(scopes: Links, sizes: Ints) -> Ints:
    """Per item of the scopes: how far its variable's next value moves an entry of the table."""
    nothing = Links(ints([0, 0]), ints())
    return align(scopes, np.zeros_like(scopes.start[1:]), nothing, sizes).stride


def add_up(tables: Potentials, host: Ints, hosts: Links, sizes: Ints, world: Ints) -> Potentials:
    """The sum of the tables that each host has, at the world's values for outside variables."""
    start, offset, stride = align(tables.scopes, host, hosts, sizes)
    shift = row_sums(tables.scopes.start, stride * world[tables.scopes.target]).astype(np.int64)
    offset += (tables.value_start[:-1] + shift).repeat(lengths(start))
    value_start = starts(entry_counts(hosts, sizes))
    logs = np.bincount(take_rows(value_start, host)[1], tables.logs[offset], value_start[-1])
    return Potentials(hosts, value_start, logs.astype(np.float64, copy=False))


def sum_out_last(tables: Potentials, sizes: Ints) -> Potentials:
    scope_start, scope = tables.scopes
    width = sizes[scope[scope_start[1:] - 1]]
    rows = lengths(tables.value_start) // width
    rest = Links(scope_start - np.arange(len(scope_start)), np.delete(scope, scope_start[1:] - 1))
    logs = np.logaddexp.reduceat(tables.logs, starts(width.repeat(rows))[:-1])
    return Potentials(rest, starts(rows), logs)


@kernel
def _align(
    scopes: Links, host: Ints, hosts: Links, sizes: Ints, stride_of: Ints, found: Alignment
) -> None:
    for table in range(len(host)):
        stride = 1
        for item in range(scopes.start[table + 1] - 1, scopes.start[table] - 1, -1):
            stride_of[scopes.target[item]] = stride
            stride *= sizes[scopes.target[item]]
        first, filled = found.start[table], 1
        for axis in range(hosts.start[host[table] + 1] - 1, hosts.start[host[table]] - 1, -1):
            variable = hosts.target[axis]
            for entry in range(first + filled, first + filled * sizes[variable]):
                found.offset[entry] = found.offset[entry - filled] + stride_of[variable]
            filled *= sizes[variable]
            stride_of[variable] = 0
        for item in range(scopes.start[table], scopes.start[table + 1]):
            found.stride[item] = stride_of[scopes.target[item]]
            stride_of[scopes.target[item]] = 0
