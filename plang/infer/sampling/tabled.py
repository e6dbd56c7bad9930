"""A question about a graph without cycles, moved to a graph with tables alone.

A small formula that only weighs the world becomes one table over its atoms. Markov logic has those
by the million, so their truth tables are worked out together, each as the bits of one word.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Ints, Words, distinct, lengths, owners, starts, take_rows
from plang.budget import Budget
from plang.graph.dependencies import Links, take_links
from plang.graph.edit import relevant, subgraph
from plang.graph.factor_graph import FactorGraph
from plang.graph.to_tables import tabulate
from plang.infer.sampling.conjunctions import NO_CONJUNCTIONS, Conjunctions, split_off
from plang.infer.sampling.potentials import (
    entry_counts,
    row_sums,
    strides_of,
    unions,
    with_only,
    with_potentials,
)

_MOST_ENTRIES = 64
_MOST_LITERALS = 12  # in one gate of a formula
_MOST_MENTIONS = 4  # a gate that more rules share is an atom, not a part of a formula
_MOST_INLINED = 4  # literals
_MOST_LAYERS = 4


class Tabled(NamedTuple):
    graph: FactorGraph
    shown: Ints  # the variables of the old graph that are asked about or in a conjunction, sorted
    home: Ints  # per shown variable: the new one that decides it
    value: Links  # from each shown variable to its value in each state of its home
    asked_home: Ints  # per asked literal
    holds: Bools  # per asked literal and state of its home: whether it holds there
    from_rules: bool  # whether the old graph had gates
    conjunctions: Conjunctions = NO_CONJUNCTIONS  # further weights, which only plain sweeps heed

    @classmethod
    def of(
        cls,
        graph: FactorGraph,
        asked: Ints,
        budget: Budget,
        inlining: bool = False,
        conjoining: bool = False,
    ) -> Tabled:
        variable = graph.variables_of(asked)
        shown = distinct(variable, graph.variable_count)
        folded = fold_formulas(graph, shown, inlining)
        folded, wide = split_off(folded) if conjoining else (folded, NO_CONJUNCTIONS)
        visible = distinct(np.append(shown, wide.scopes.target), graph.variable_count)
        part = subgraph(folded, relevant(folded, visible))
        new, home, value = part.graph, part.variable[visible], own_values(graph.sizes[visible])
        member = visible.searchsorted(wide.scopes.target)
        if new.gates.is_gate.any():
            found = tabulate(new, home, budget, alone=distinct(home[member], new.variable_count))
            new, home, value = found.graph, found.home, Links(found.value_start, found.value)
        start, values = take_links(value, member)
        states = (values == wide.value[owners(start)]).nonzero()[0] - start[:-1]
        wide = wide._replace(scopes=Links(wide.scopes.start, home[member]), value=states)
        place = visible.searchsorted(variable)
        holds = holding(graph, asked, take_links(value, place))
        from_rules = bool(graph.gates.is_gate.any())
        return cls(new, visible, home, value, home[place], holds, from_rules, wide)


def holding(graph: FactorGraph, literals: Ints, values: Links) -> Bools:
    """Whether each literal holds at each of some values of its variable."""
    literal = literals[owners(values.start)]
    state = graph.state_start[graph.variables_of(literal)] + values.target
    return (state == literal >> 1) != (literal & 1)


def own_values(sizes: Ints) -> Links:
    """From variables of these sizes to their values."""
    start = starts(sizes)
    return Links(start, np.arange(start[-1]) - start[:-1].repeat(sizes))


class _Layer(NamedTuple):
    """The gates at one depth of all formulas. A gate that is used twice is here twice."""

    rule_start: Ints  # per gate
    body_start: Ints  # per rule
    body: Ints  # literals
    formula: Ints  # per literal
    is_part: Bools  # per literal: whether its gate is in the next layer, and so not an atom


def fold_formulas(graph: FactorGraph, asked: Ints, inlining: bool = False) -> FactorGraph:
    """The same distribution, with potentials moved from gates to their atoms. No cycles allowed.

    All variables stay, but nothing needs the gates of a folded formula any more. With `inlining`,
    a small gate is a part of the formulas that mention it, however many they are.
    """
    tables, gates, count = graph.tables, graph.gates, graph.variable_count
    mentions = np.bincount(graph.variables_of(gates.body), minlength=count)
    weighed = np.bincount(tables.scope, minlength=count)
    literals = lengths(gates.body_start[gates.rule_start])
    plain = row_sums(gates.rule_start, lengths(gates.body_start) == 0) == 0
    plain &= (literals > 0) & (literals <= _MOST_LITERALS)
    plain &= (mentions <= _MOST_MENTIONS) | (inlining & (literals <= _MOST_INLINED))
    plain[asked] = False
    gate = tables.scope[tables.scope_start[:-1]]
    folds = (lengths(tables.scope_start) == 1) & plain[gate] & (mentions[gate] == 0)

    _, scopes = _expand(graph, gate[folds], plain & (weighed == 0))
    folds[folds] = entry_counts(scopes, graph.sizes) <= _MOST_ENTRIES
    if not folds.any():
        return graph
    layers, scopes = _expand(graph, gate[folds], plain & (weighed == 0))
    value_start = starts(entry_counts(scopes, graph.sizes))
    formula = owners(value_start)
    bit = (np.arange(len(formula)) - value_start[formula]).astype(np.uint64)
    holds = (_truth_tables(graph, layers, scopes)[formula] >> bit & 1).astype(np.int64)
    values = graph.values[tables.value_start[:-1][folds][formula] + holds]

    return with_potentials(with_only(graph, ~folds), scopes, values)


def _expand(graph: FactorGraph, roots: Ints, is_part: Bools) -> tuple[list[_Layer], Links]:
    """The layers below these gates, and from each of them to its atoms."""
    layers, gate, formula = [], roots, np.arange(len(roots))
    for depth in range(1, _MOST_LAYERS + 1):
        rule_start, rules = take_rows(graph.gates.rule_start, gate)
        body_start, body = take_links(Links(graph.gates.body_start, graph.gates.body), rules)
        formula, gate = formula[owners(body_start[rule_start])], graph.variables_of(body)
        deeper = is_part[gate] & (depth < _MOST_LAYERS)
        layers.append(_Layer(rule_start, body_start, body, formula, deeper))
        formula, gate = formula[deeper], gate[deeper]
    formula = np.concatenate([layer.formula[~layer.is_part] for layer in layers])
    atoms = np.concatenate([graph.variables_of(layer.body[~layer.is_part]) for layer in layers])
    return layers, unions(formula, atoms, len(roots), graph.variable_count)


def _truth_tables(graph: FactorGraph, layers: list[_Layer], scopes: Links) -> Words:
    keys = owners(scopes.start) * graph.variable_count + scopes.target
    strides = strides_of(scopes, graph.sizes)
    below = np.empty(0, dtype=np.uint64)
    for rule_start, body_start, body, formula, is_part in reversed(layers):
        variable = graph.variables_of(body)
        value = (body >> 1) - graph.state_start[variable]
        atom, word = variable[~is_part], np.empty(len(body), dtype=np.uint64)
        stride = strides[keys.searchsorted(formula[~is_part] * graph.variable_count + atom)]
        word[~is_part] = _column(stride, graph.sizes[atom], value[~is_part])
        word[is_part] = np.where(value[is_part], below, ~below)
        word = np.where(body & 1, ~word, word)
        rules = np.bitwise_and.reduceat(word, body_start[:-1])
        below = np.bitwise_or.reduceat(rules, rule_start[:-1])
    return below


def _column(stride: Ints, size: Ints, value: Ints) -> Words:
    """The entries of a table at which an axis of this stride and size has this value."""
    shape = (_MOST_ENTRIES + 1,) * 3
    code = np.ravel_multi_index((stride, size, value), shape)
    codes = distinct(code, math.prod(shape))
    stride, size, value = (part[:, None] for part in np.unravel_index(codes, shape))
    holds = np.arange(_MOST_ENTRIES) // stride % size == value
    return np.packbits(holds, bitorder="little").view(np.uint64)[codes.searchsorted(code)]
