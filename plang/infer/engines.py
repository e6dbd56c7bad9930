"""The exact engines, each imported only when it is tried, and the graphs that they suit."""

from __future__ import annotations

import numpy as np

from plang.arrays import Bools, lengths, starts
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.dependencies import is_cyclic
from plang.graph.factor_graph import FactorGraph
from plang.infer.enumeration import Enumeration
from plang.infer.plan import Compile, Operation, Plan, Question
from plang.infer.searches import Search

_TINY_STEPS = 10_000  # enumerating this much costs less than importing another engine
_SECONDS_TO_LOAD = 0.4  # numba and a kernel, which other engines may do without
_MANY_FORMULAS, _FEW_CHOICES = 10_000, 42
_FEW_OBSERVATIONS, _FEW_LITERALS, _CONSTRAINTS_PER_VARIABLE = 200, 2000, 0.5
_CONSTRAINED_WORTH, _SMALL_WORTH = 20.0, 0.7  # seconds
_MANY_CONSTRAINTS, _LEAST_LEAD, _LEAD_PER_LITERAL = 400, 1.0, 1e-4
_MOST_GROWTH = 2  # literals that unrolling may add for each that there is


def always(_: FactorGraph) -> bool:
    return True


def has_rules(graph: FactorGraph) -> bool:
    return bool(graph.gates.is_gate.any())


def is_program(graph: FactorGraph) -> bool:
    """Whether it is rules over independent choices."""
    is_plain = graph.is_normalised and len(graph.tables.scope) == len(graph.tables.conditional)
    return is_plain and has_rules(graph)


def is_lineage(graph: FactorGraph) -> bool:
    return is_program(graph) and not is_cyclic(graph)


def is_mostly_logic(graph: FactorGraph) -> bool:
    """Not if it is a mass of soft formulas without recursion, in which no state is ruled out."""
    return bool((~graph.tables.conditional).sum() <= _MANY_FORMULAS) or is_cyclic(graph)


def is_acyclic_logic(graph: FactorGraph) -> bool:
    return is_mostly_logic(graph) and not is_cyclic(graph)


def is_small_cycle(graph: FactorGraph) -> bool:
    """Whether it is recursion over so few choices that a decision diagram is likely to fit."""
    return is_cyclic(graph) and int((~graph.gates.is_gate).sum()) <= _FEW_CHOICES


def is_large_cycle(graph: FactorGraph) -> bool:
    return is_cyclic(graph) and not is_small_cycle(graph)


def has_few_observations(graph: FactorGraph, question: Question) -> bool:
    """Whether it is a program whose evidence may fit in one decision diagram."""
    return is_program(graph) and graph.gates.is_gate[question.observed].sum() <= _FEW_OBSERVATIONS


def is_constrained(graph: FactorGraph, question: Question) -> bool:
    return _worth_of_deciding(graph, question) > 0 and not is_cyclic(graph)


def lead_of_searches(graph: FactorGraph, question: Question) -> float:
    """Many constraints take longer to tabulate than they often take to search."""
    is_many = len(question.ruled_out) > _MANY_CONSTRAINTS and has_rules(graph)
    if not (is_many and _worth_of_deciding(graph, question) == _CONSTRAINED_WORTH):
        return 0.0
    return _LEAST_LEAD + _LEAD_PER_LITERAL * len(graph.gates.body)


def _worth_of_deciding(graph: FactorGraph, question: Question) -> float:
    """Most where so much is ruled out that each decision of a search is likely to settle more."""
    tables, is_gate = graph.tables, graph.gates.is_gate
    has_zero = np.minimum.reduceat(graph.values, tables.value_start[:-1]) == 0
    has_zero &= (lengths(tables.scope_start) > 1) & (question.needs is Operation.ONCE)
    if (~tables.conditional & ~has_zero).sum() > _MANY_FORMULAS:
        return 0.0
    constraints = has_zero.sum() + _is_firm(graph)[graph.state_owner[question.ruled_out]].sum()
    if constraints >= _CONSTRAINTS_PER_VARIABLE * (~is_gate & (graph.sizes > 1)).sum():
        return _CONSTRAINED_WORTH
    return _SMALL_WORTH if has_rules(graph) and len(graph.gates.body) <= _FEW_LITERALS else 0.0


def _is_firm(graph: FactorGraph) -> Bools:
    """Per variable: whether it is a gate with no choice of its own, which could satisfy it."""
    gates, used = graph.gates, graph.variables_of(graph.gates.body)
    is_own = (np.bincount(used, minlength=graph.variable_count) == 1) & ~gates.is_gate
    before = starts(is_own[used])[gates.body_start[gates.rule_start]]
    return gates.is_gate & (lengths(before) == 0)


def enumeration(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    plan = Enumeration(graph, question, budget)
    plan.seconds += _SECONDS_TO_LOAD if plan.steps > _TINY_STEPS else 0.0
    return plan


def dtree(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    from plang.infer.dtree import compile_dtree

    return compile_dtree(graph, question, budget)


def decision_diagram(graph: FactorGraph, question: Question, budget: Budget) -> Search:
    from plang.infer.bdd import compiling

    return compiling(graph, question, budget)


def decision_dnnf(graph: FactorGraph, question: Question, budget: Budget) -> Search:
    from plang.infer.dpll import compiling

    return compiling(graph, question, budget, _worth_of_deciding(graph, question))


def junction_tree(
    graph: FactorGraph, question: Question, budget: Budget, of_tables: Compile | None = None
) -> Plan:
    """Cycles are unrolled, where they are a small part of the graph."""
    from plang.infer.junction import compile_junction_tree

    of_tables = of_tables or compile_junction_tree
    if not has_rules(graph):
        if question.needs is Operation.ONCE and not graph.values.all():
            from plang.infer.junction.zeros import compile_with_zeros

            return compile_with_zeros(graph, question, budget)
        return of_tables(graph, question, budget)
    if is_cyclic(graph):
        from plang.graph.acyclic import without_cycles

        try:
            graph = without_cycles(graph, _MOST_GROWTH * len(graph.gates.body))
        except OutOfReach:
            raise OutOfReach("there is too much recursion for a junction tree") from None
    from plang.infer.junction.gates import compile_with_gates

    return compile_with_gates(graph, question, budget, of_tables)


def frontier(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    from plang.infer.frontier import compile_frontier

    return compile_frontier(graph, question, budget)
