"""Clauses whose literals have weights. A literal is twice a variable, plus one for its negation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Ints, lengths, owners, starts
from plang.graph.dependencies import Links
from plang.infer.circuit import ONE, CircuitBuilder

TRUE, FALSE = -2, -1  # in a map of literals


class Cnf(NamedTuple):
    """It stands for the product of `factors`, times the sum over its models of their weights."""

    clauses: Links  # from each to its literals, of distinct variables
    weight: Ints  # per literal: a node of the circuit
    factors: list[int]

    @property
    def variable_count(self) -> int:
        return len(self.weight) // 2

    @property
    def is_plain(self) -> Bools:
        """Per variable: whether it has no weights."""
        return (self.weight[::2] == ONE) & (self.weight[1::2] == ONE)

    def substituted(self, new: Ints, circuit: CircuitBuilder) -> Cnf:
        """With an equivalent literal or a constant for each literal. The rest is renumbered."""
        moved = (new != np.arange(len(new))) & (self.weight != ONE)
        weight, factors = self.weight.copy(), [*self.factors, *self.weight[moved & (new == TRUE)]]
        weigh(weight, new[moved & (new >= 0)], self.weight[moved & (new >= 0)], circuit)
        clauses = tidied(Links(self.clauses.start, new[self.clauses.target]), len(new))
        return Cnf(clauses, weight, factors).within(new[::2] == np.arange(0, len(new), 2))

    def within(self, keep: Bools) -> Cnf:
        """Without some variables that no clause has."""
        start, literals = self.clauses
        renumbered = 2 * starts(keep)[literals >> 1] + (literals & 1)
        return Cnf(Links(start, renumbered), self.weight[keep.repeat(2)], self.factors)


def weigh(weight: Ints, literals: Ints, nodes: Ints, circuit: CircuitBuilder) -> None:
    """Multiply the weights of some literals, of which any may be repeated."""
    for literal, node in zip(literals.tolist(), nodes.tolist(), strict=True):
        weight[literal] = circuit.product(int(weight[literal]), node)


def tidied(clauses: Links, literal_count: int) -> Links:
    """Sorted, and without constants, repeated literals and the clauses that always hold."""
    clause, literals = owners(clauses.start), clauses.target
    is_needed = np.ones(len(clauses.start) - 1, dtype=np.bool_)
    is_needed[clause[literals == TRUE]] = False
    keys = np.sort((clause * literal_count + literals)[literals >= 0])
    clause, literals = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(literal_count, 1))
    is_needed[clause[1:][(clause[1:] == clause[:-1]) & (literals[1:] == literals[:-1] ^ 1)]] = False
    sizes = np.bincount(clause, minlength=len(is_needed))
    return Links(starts(sizes[is_needed]), literals[is_needed[clause]])


def pairs(first: Ints, second: Ints) -> Links:
    return Links(2 * np.arange(len(first) + 1), np.column_stack([first, second]).ravel())


def implications(cnf: Cnf) -> Links:
    """From each literal to those that it implies by a clause of two, without repeats."""
    start, literals = cnf.clauses
    one, other = (literals[start[:-1][lengths(start) == 2] + side] for side in (0, 1))
    count = len(cnf.weight)
    keys = np.sort(np.append((one ^ 1) * count + other, (other ^ 1) * count + one))
    source, target = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(count, 1))
    return Links(starts(np.bincount(source, minlength=count)), target)
