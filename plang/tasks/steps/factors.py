"""A model as tables over the user's own variables and values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats
from plang.errors import OutOfReach

TRUTH = "true", "false"
MOST_ENTRIES = 1 << 16  # of a table that has to be worked out


class Variable(NamedTuple):
    name: str
    values: Sequence[str]


class Factor(NamedTuple):
    """It has an axis for each variable of `scope`."""

    scope: tuple[int, ...]
    table: Floats

    def spread(self, scope: Sequence[int]) -> Floats:
        """The table with an axis for each variable of a wider scope, for broadcasting."""
        own = self.table.transpose([self.scope.index(v) for v in scope if v in self.scope])
        return np.expand_dims(own, [at for at, v in enumerate(scope) if v not in self.scope])

    def at(self, values: dict[int, int]) -> Factor:
        index = tuple(values.get(v, slice(None)) for v in self.scope)
        return Factor(tuple(v for v in self.scope if v not in values), np.array(self.table[index]))


class Subset(NamedTuple):
    """An event: that a variable has one of some values."""

    variable: int
    holds: Bools  # per value


class Factored:
    """A world weighs the product of all tables.

    `conditionals[v]` defines `v`, which is the last of its scope. A variable without one is free.
    """

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.conditionals: dict[int, Factor] = {}
        self.potentials: list[tuple[str, Factor]] = []  # each with what it stands for
        self.formulas: set[int] = set()  # the variables that are no part of the model itself
        self.events: dict[int, Subset] = {}  # by the handle that is not negated

    def add(self, variable: Variable, parents: Sequence[int], table: Floats) -> int:
        self.variables.append(variable)
        new = len(self.variables) - 1
        self.conditionals[new] = Factor((*parents, new), table)
        return new

    def event(self, handle: int) -> Subset:
        variable, holds = self.events[handle & ~1]
        return Subset(variable, ~holds if handle & 1 else holds)

    def sizes(self, scope: Iterable[int]) -> list[int]:
        return [len(self.variables[v].values) for v in scope]

    def names(self, scope: Iterable[int]) -> list[str]:
        return [self.variables[v].name for v in scope]

    def check_size(self, name: str, scope: Iterable[int]) -> None:
        if (size := math.prod(self.sizes(scope))) > MOST_ENTRIES:
            raise too_large(f"the table of `{name}` has {count_text(size)} rows")

    def needed(self, roots: Iterable[int]) -> list[int]:
        """The variables that matter to these. The tables of the others sum to 1."""
        found: set[int] = set()
        pending = [*roots, *(v for _, factor in self.potentials for v in factor.scope)]
        pending += [v for v in range(len(self.variables)) if v not in self.conditionals]
        while pending:
            if (v := pending.pop()) not in found:
                found.add(v)
                pending += self.conditionals[v].scope if v in self.conditionals else ()
        return sorted(found)


def product(factors: Sequence[Factor], scope: Sequence[int]) -> Factor:
    table = np.ones([1] * len(scope))
    for factor in factors:
        table = table * factor.spread(scope)
    return Factor(tuple(scope), np.array(table))


def count_text(count: int) -> str:
    if count < 10**12:
        return f"{count:,}"
    exponent, rest = divmod(math.log10(count), 1)
    return f"about {10**rest:.1f}e{exponent:.0f}"


def too_large(reason: str, hint: str = "ask about a smaller part") -> OutOfReach:
    return OutOfReach(
        f"the steps would be too long to read: {reason}", help=f"{hint}, or leave out `--steps`"
    )
