"""Top-down compilation, against a list of all worlds."""

from random import Random

import pytest
from oracles import graphs as oracle

from plang.graph.factor_graph import FactorGraph
from plang.infer.dpll import compiling
from plang.infer.junction import zeros
from plang.infer.plan import Operation
from plang.infer.searches import finished

CHECKS = oracle.check_marginals, oracle.check_derivatives, oracle.check_draws


def compile_dpll(*arguments):
    return finished(compiling(*arguments))


@pytest.mark.parametrize("check", CHECKS)
def test_on_random_graphs(check, tier):
    rng = Random(check.__name__ + tier)
    for _ in range(60):
        check(compile_dpll, oracle.random_graph(rng, cycles=False, blocks=9), rng)


def test_a_tree_without_the_states_that_no_world_has(monkeypatch):
    monkeypatch.setattr(zeros, "_WIDE", 0)
    rng = Random(0)
    for _ in range(100):
        graph = oracle.random_graph(rng, gates=False)
        graph = graph.with_values(graph.values.round(0 if rng.random() < 0.5 else 1))
        graph = FactorGraph(graph.state_start, undirected(graph), graph.gates, graph.values)
        oracle.check_marginals(once(zeros.compile_with_zeros), graph, rng)
        oracle.check_marginals(once(compile_dpll), graph, rng)


def undirected(graph):
    return graph.tables._replace(conditional=graph.tables.conditional & False)


def once(engine):
    return lambda graph, asking, budget: engine(
        graph, asking._replace(needs=Operation.ONCE), budget
    )
