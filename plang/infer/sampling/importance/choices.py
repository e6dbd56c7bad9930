"""Distributions over a program's choices. Each has a number for each table entry."""

from __future__ import annotations

import numpy as np

from plang.arrays import Floats, Ints, lengths, owners
from plang.graph.factor_graph import FactorGraph

_COOLING, _FLAT = 0.75, 0.25  # the ratio of two powers; a probability that needs no flattening
_BEYOND_FLAT = [-0.3 * rung for rung in range(1, 16)]
_NEARLY_SURE, _MOST_FORCED = 0.9, 0.98
_RISE, _FALL = 1.0, 4.0  # standard errors by which a rare state must move, to be followed


class Choices:
    """A table's *usual* entry is its heaviest. Its *idle* one does least for the event."""

    def __init__(self, graph: FactorGraph, denied: Ints) -> None:
        self.values, start = graph.values, graph.tables.value_start
        self.first, self.table, self._sizes = start[:-1], owners(start), lengths(start)
        self.state = graph.states_of(graph.tables.scope)
        self._help = _help(graph, denied)[self.state]
        self.usual = np.lexsort((-self.values, self.table))[self.first]
        self.unusual = np.delete(np.arange(len(self.values)), self.usual)
        keys = -self.values, self._help, self.values <= _NEARLY_SURE, self.values == 0, self.table
        self.idle = np.lexsort(keys)[self.first]

    def ladder(self) -> list[float]:
        """Falling powers for `tempered`."""
        powers, least = [1.0], self.values.min(where=self.values > 0, initial=1)
        while least ** powers[-1] < _FLAT:
            powers.append(_COOLING * powers[-1])
        return [*powers, 0.0, *_BEYOND_FLAT * bool(self._help.any())]

    def tempered(self, power: float) -> Floats:
        """Beyond flat, a power favours the states that can only help the event."""
        weights = self.values ** max(power, 0) * np.exp(-min(power, 0) * self._help)
        weights[self.values == 0] = 0
        return weights / self._per_table(weights)

    def forced_by(self, posterior: Floats, base: Floats, looks: float) -> Floats:
        """Per entry: the least chance of forcing it that, with the base for the rest, gives what so
        many looks show to be there."""
        change, noise = posterior - base, np.sqrt(base / looks)
        change = (change - _RISE * noise).clip(0) + (change + _FALL * noise).clip(max=0)
        change[self.usual] = 0
        change[self.usual] = -np.add.reduceat(change, self.first)
        ratios = np.divide(base + change, base, out=np.ones_like(base), where=base > 0).clip(0)
        free = np.minimum.reduceat(ratios, self.first).repeat(self._sizes)
        return (ratios - free) * base

    def proposal(self, forced: Floats, base: Floats) -> Floats:
        forced = forced / (self._per_table(forced) / _MOST_FORCED).clip(1)
        return forced + (1 - self._per_table(forced)) * base

    def _per_table(self, entries: Floats) -> Floats:
        return np.add.reduceat(entries, self.first).repeat(self._sizes)


def _help(graph: FactorGraph, denied: Ints) -> Floats:
    """Per state: 1 if it can only help to avoid the denied states, and -1 if it can only hinder."""
    gates, owner = graph.gates, graph.state_owner
    wanted = set(pending := (2 * denied + 1).tolist())
    for literal in pending:
        if gates.is_gate[gate := owner[literal >> 1]]:
            first, end = gates.body_start[gates.rule_start[gate : gate + 2]]
            is_to_fail = (literal >> 1) - graph.state_start[gate] == literal & 1
            pending += (new := set((gates.body[first:end] ^ is_to_fail).tolist()) - wanted)
            wanted |= new
    sides = np.bincount(pending, minlength=2 * len(owner)).reshape(-1, 2)
    return sides[:, 0] - sides[:, 1] * 1.0
