"""Wide soft formulas, which a sweep follows by counting their literals that fail.

As tables, "X has some advisor" would be a chain of deterministic links, which no single change can
move. Each such formula, or its negation, is one conjunction of literals that are no gates.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints, lengths, owners, starts, take_rows
from plang.graph.dependencies import Links, take_links
from plang.graph.factor_graph import FactorGraph
from plang.infer.sampling.lanes import Values
from plang.infer.sampling.potentials import row_sums, with_only

_FEWEST_LITERALS, _MOST_LITERALS = 7, 60_000
_MOST_LAYERS = 6
_MOST_GROWTH = 20  # literals of all conjunctions, for each that the rules have
# A conjunction has no gate by which scouts could aim at it. So it must not be able to hide a mode:
# all those of one variable may together reward it by only this much, in log weight.
_MOST_REWARD = 6.0


class Conjunctions(NamedTuple):
    """An *item* says that its variable has a value, or has any other."""

    scopes: Links  # from each conjunction to the distinct variables of its items
    value: Ints  # per item
    negated: Bools  # per item
    logs: Floats  # per conjunction: the log weight of a world gains this where it holds
    log_scale: float = 0.0  # and this in any case

    def log_weights(self, world: Values) -> Floats:
        """Per lane."""
        holds = (world[self.scopes.target] == self.value[:, None]) != self.negated[:, None]
        return self.logs @ np.logical_and.reduceat(holds, self.scopes.start[:-1])

    def renumbered(self, number: Ints) -> Conjunctions:
        return self._replace(scopes=Links(self.scopes.start, number[self.scopes.target]))


NO_CONJUNCTIONS = Conjunctions(Links(ints([0]), ints()), ints(), np.zeros(0, np.bool_), np.zeros(0))


def split_off(graph: FactorGraph) -> tuple[FactorGraph, Conjunctions]:
    """The same distribution, with the potentials on some gates as conjunctions."""
    tables, first = graph.tables, graph.tables.scope[graph.tables.scope_start[:-1]]
    is_unary = (lengths(tables.scope_start) == 1) & graph.gates.is_gate[first]
    is_soft = np.minimum.reduceat(graph.values, tables.value_start[:-1]) > 0
    table, side = (
        (is_unary & is_soft).nonzero()[0].repeat(2),
        np.tile([0, 1], (is_unary & is_soft).sum()),
    )
    literals = _conjuncts(graph, 2 * (graph.state_start[first[table]] + side))
    holding, failing = (
        np.log(graph.values[tables.value_start[table] + s]) for s in (side, 1 - side)
    )
    owner, variable = owners(literals.start), graph.variables_of(literals.target)
    pairs = np.sort(owner * graph.variable_count + variable)
    fits = (lengths(literals.start) >= _FEWEST_LITERALS) & (
        lengths(literals.start) <= _MOST_LITERALS
    )
    fits[pairs[1:][np.diff(pairs) == 0] // graph.variable_count] = False
    reward = np.bincount(
        variable, ((holding - failing).clip(0) * fits)[owner], graph.variable_count
    )
    fits &= row_sums(literals.start, reward[variable] > _MOST_REWARD) == 0
    if not fits.any():
        return graph, NO_CONJUNCTIONS
    start, items = take_links(literals, fits.nonzero()[0])
    variable, keep = graph.variables_of(items), np.ones_like(is_soft)
    keep[table[fits]] = False
    value, logs = (items >> 1) - graph.state_start[variable], (holding - failing)[fits]
    found = Conjunctions(Links(start, variable), value, items & 1 == 1, logs, failing[fits].sum())
    return with_only(graph, keep), found


def _conjuncts(graph: FactorGraph, roots: Ints) -> Links:
    """From each literal to those of no gate whose conjunction it is; to none, if it is not one."""
    gates, count = graph.gates, len(roots)
    body_start = gates.body_start[gates.rule_start]
    is_and = lengths(gates.rule_start) == 1
    is_or = row_sums(gates.rule_start, lengths(gates.body_start) != 1) == 0
    owner, literal, is_sound = np.arange(count), roots, np.ones(count, dtype=np.bool_)
    for _ in range(_MOST_LAYERS):
        variable = graph.variables_of(literal)
        is_true, is_gate = (
            (literal >> 1) - graph.state_start[variable] != literal & 1,
            gates.is_gate[variable],
        )
        is_sound[owner[is_gate & ~np.where(is_true, is_and[variable], is_or[variable])]] = False
        opens, stays = is_gate & is_sound[owner], ~is_gate & is_sound[owner]
        if lengths(body_start)[variable[opens]].sum() > _MOST_GROWTH * len(gates.body):
            break
        start, places = take_rows(body_start, variable[opens])
        inner = gates.body[places] ^ ~is_true[opens][owners(start)]
        literal = np.concatenate([literal[stays], inner])
        owner = np.concatenate([owner[stays], owner[opens][owners(start)]])
    is_sound[owner[gates.is_gate[graph.variables_of(literal)]]] = False
    kept = np.unique((owner * 2 * len(graph.state_owner) + literal)[is_sound[owner]])
    owner, literal = np.divmod(kept, 2 * len(graph.state_owner))
    return Links(starts(np.bincount(owner, minlength=count)), literal)
