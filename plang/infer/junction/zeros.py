"""A narrower tree for a network whose tables have zeros, as those of pedigrees do.

The states that no world has are dropped, and then each axis along which a table no longer varies.
That is sound only for the graph's own numbers, and so only for a plan that runs once.
"""

from __future__ import annotations

import numpy as np

from plang.arrays import ints, ragged, starts
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.infer.adapters import Translated, Translation
from plang.infer.junction.compiling import compile_junction_tree, restricted
from plang.infer.ordering.search import TooWide
from plang.infer.plan import Plan, Question

_WIDE = 1e10  # entries, by min-fill
_MOST_LITERALS, _SECONDS_PER_TABLE = 2_000_000, 3e-5


def compile_with_zeros(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    try:
        return compile_junction_tree(graph, question, budget, widest_start=_WIDE)
    except TooWide:
        from plang.infer.dpll.encoding import size_of
        from plang.infer.dpll.preprocessing import possible_states

    if size_of(graph) > _MOST_LITERALS:
        return compile_junction_tree(graph, question, budget)
    live = restricted(graph, question, possible_states(graph, question, budget))
    budget.spend(_SECONDS_PER_TABLE * len(graph.tables.conditional))
    narrow = _without_idle_axes(live)
    plan = compile_junction_tree(narrow.graph, narrow.question, budget)
    return Translated(plan, narrow, graph, question)


def _without_idle_axes(old: Translation) -> Translation:
    graph, tables, scopes, kept = old.graph, old.graph.tables, [], []
    for table in range(len(tables.conditional)):
        scope = tables.scope[tables.scope_start[table] : tables.scope_start[table + 1]].tolist()
        entries = np.arange(*tables.value_start[table : table + 2]).reshape(graph.sizes[scope])
        for axis in reversed(range(len(scope))):
            if (graph.values[entries] == graph.values[entries.take([0], axis)]).all():
                entries = entries.take(0, axis)
                del scope[axis]
        scopes.append(scope)
        kept.append(entries.ravel())
    (scope_start, members), entries = ragged(scopes), np.concatenate(kept)
    value_start = starts(ints(list(map(len, kept))))
    tables = tables._replace(scope_start=scope_start, scope=members, value_start=value_start)
    narrow = FactorGraph(graph.state_start, tables, graph.gates, graph.values[entries])
    return old._replace(graph=narrow, entry=old.entry[entries])
