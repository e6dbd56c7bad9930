"""The factor graph: the one form that every engine reads.

Variables have finite domains. The *states* of all variables are numbered in one sequence, and a
*literal* is `2 * state` ("the variable is in this state") or `2 * state + 1` ("it is not").
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints, lengths, owners, ragged, starts, take_rows


class Tables(NamedTuple):
    """Table `t` has one axis for each of the distinct variables in its scope; the last is fastest.

    A conditional table defines the last variable of its scope, and each of its rows sums to 1.
    Any other table is a potential, which matters whether or not anything is asked about it.
    """

    scope_start: Ints  # per table, and one past the last
    scope: Ints  # variables; at least one per table
    value_start: Ints  # per table, and one past the last: its place in `FactorGraph.values`
    conditional: Bools  # per table


class Gates(NamedTuple):
    """A gate is a variable with the states false and true: true when one of its rules holds.

    A rule is a conjunction of literals. Gates may depend on each other in cycles, and then take
    their least model. Within a cycle, a gate is mentioned only as `2 * (its true state)`.
    """

    is_gate: Bools  # per variable
    rule_start: Ints  # per variable, and one past the last; only gates have rules
    body_start: Ints  # per rule, and one past the last
    body: Ints  # literals


class FactorGraph:
    """A world gives each variable a state. Its weight is the product of the tables' entries, or
    zero where a gate differs from what its rules derive.

    Each variable is a gate, or is defined by one conditional table, or is free. No cycle passes
    through a conditional table. Nothing is changed after construction.
    """

    def __init__(self, state_start: Ints, tables: Tables, gates: Gates, values: Floats) -> None:
        self.state_start = state_start  # per variable, and one past the last
        self.tables = tables
        self.gates = gates
        self.values = values  # the tables' own entries; a plan can be run on others

    @classmethod
    def of(
        cls,
        sizes: Sequence[int],
        tables: Sequence[tuple[Sequence[int], Floats, bool]],
        rules: Mapping[int, Sequence[Sequence[int]]] | None = None,
    ) -> FactorGraph:
        """From lists: tables as (scope, values, conditional), and the rules of each gate."""
        rules = rules or {}
        entries = [np.asarray(values, dtype=np.float64).ravel() for _, values, _ in tables]
        by_variable = [rules.get(v, ()) for v in range(len(sizes))]
        return cls(
            starts(sizes),
            Tables(
                *ragged([scope for scope, _, _ in tables]),
                starts([len(values) for values in entries]),
                np.array([conditional for _, _, conditional in tables], dtype=np.bool_),
            ),
            Gates(
                np.array([v in rules for v in range(len(sizes))], dtype=np.bool_),
                starts([len(bodies) for bodies in by_variable]),
                *ragged([body for bodies in by_variable for body in bodies]),
            ),
            np.concatenate([np.empty(0), *entries]),
        )

    def with_values(self, values: Floats) -> FactorGraph:
        """The same structure, with other entries in its tables."""
        return FactorGraph(self.state_start, self.tables, self.gates, values)

    @property
    def variable_count(self) -> int:
        return len(self.state_start) - 1

    @cached_property
    def sizes(self) -> Ints:
        """Per variable: its number of states."""
        return lengths(self.state_start)

    @cached_property
    def state_owner(self) -> Ints:
        """Per state: its variable."""
        return owners(self.state_start)

    @cached_property
    def no_evidence(self) -> Floats:
        """A likelihood of 1 for each state."""
        ones = np.ones(len(self.state_owner))
        ones.flags.writeable = False
        return ones

    @cached_property
    def is_normalised(self) -> bool:
        """Whether the worlds' weights sum to 1 by construction: no potential, no free variable."""
        conditional = self.tables.conditional
        return bool(conditional.all() and len(conditional) == (~self.gates.is_gate).sum())

    def literal(self, variable: int, value: int = 1) -> int:
        return 2 * int(self.state_start[variable] + value)

    def variables_of(self, literals: Ints) -> Ints:
        return self.state_owner[literals >> 1]

    def states_of(self, variables: Ints) -> Ints:
        """All states of these variables, variable by variable."""
        return take_rows(self.state_start, ints(variables))[1]

    def places_among(self, variables: Ints) -> Ints:
        """Per state: its place in `states_of(variables)`, or -1."""
        place, states = np.full(self.state_start[-1], -1), self.states_of(variables)
        place[states] = np.arange(len(states))
        return place
