"""Branch and bound for the likeliest values, against a list of all worlds."""

import math
from importlib.util import find_spec
from random import Random

import numpy as np
import pytest
from oracles import graphs as oracle

import plang
from plang.arrays import ints
from plang.budget import Budget
from plang.graph.problem import Problem
from plang.infer import engines, wcsp
from plang.infer.junction import branching
from plang.infer.plan import Question
from plang.tasks.likeliest import proving
from plang.tasks.likeliest.searching import ceiling

needs_toulbar2 = pytest.mark.skipif(not find_spec("pytoulbar2"), reason="it has no wheel here")


@pytest.fixture
def unordered(monkeypatch):
    """No maximised variable is put last, so that the search has the most to do."""
    monkeypatch.setattr(branching, "_BISECTIONS", 0)


def test_marginal_map(unordered, tier):
    def engine(*arguments):
        return engines.junction_tree(*arguments, branching.BranchAndBound)

    rng = Random(tier)
    for _ in range(120):
        oracle.check_best(engine, oracle.random_graph(rng, cycles=False, blocks=9), rng)


def test_a_search_that_is_cut_short_has_a_bound(unordered):
    rng, gaps = Random(0), 0
    for _ in range(150):
        graph = oracle.random_graph(rng, gates=False, blocks=8)
        question = Question(maximised=ints(range(0, graph.variable_count, 2)))
        plan = branching.BranchAndBound(graph, question, Budget())
        numbers = oracle.random_numbers(rng, graph, question.observed)
        log_weight, values = plan.best(numbers, Budget().within(-1))
        table = oracle.joint(graph, question.maximised)
        assert math.exp(log_weight) == pytest.approx(table[tuple(values)])
        assert not log_weight + plan.gap < np.log(table.max() + 1e-300) - 1e-9 or not table.any()
        asked = 2 * graph.state_start[question.maximised]
        assert math.exp(ceiling(Problem.prior(graph, asked))) >= table.max() * (1 - 1e-9)
        gaps += plan.gap > 0
    assert gaps > 5


@needs_toulbar2
@pytest.mark.parametrize("style", ["dive", "exhaust"])
def test_toulbar2_on_random_graphs(style):
    rng = Random(style)
    for _ in range(30):
        graph = oracle.random_graph(rng, cycles=False, blocks=8)
        problem = Problem.prior(graph, ints()).given(ints([rng.randrange(2 * sum(graph.sizes))]))
        every = range(graph.variable_count)
        table = oracle.joint(graph, every, every, problem.likelihood)
        with wcsp.Search(wcsp.network_of(problem), style, wcsp.NOTHING, 9, Budget()) as search:
            found = search.result(Budget())
        assert found.is_proven
        oracle.assert_log(found.log_weight, table.max())
        assert not table.any() or table[tuple(found.values[every])] == pytest.approx(table.max())


def spin_glass(path, size, scale):
    """Fully connected. Gives the model, and the log weight of each world."""
    rng = np.random.default_rng(size)
    pairs = [(a, b) for a in range(size) for b in range(a)]
    logs = scale * rng.normal(size=(len(pairs), 2, 2))
    tables = "".join(f"4 {' '.join(map(repr, np.exp(own).ravel().tolist()))}\n" for own in logs)
    scopes = "".join(f"2 {a} {b}\n" for a, b in pairs)
    path.write_text(f"MARKOV\n{size}\n{'2 ' * size}\n{len(pairs)}\n{scopes}{tables}")
    worlds = np.arange(1 << size)
    weights = sum(
        own[worlds >> a & 1, worlds >> b & 1] for own, (a, b) in zip(logs, pairs, strict=True)
    )
    return plang.load(path), weights


@needs_toulbar2
def test_mpe_where_no_tree_fits(tmp_path):
    model, weights = spin_glass(tmp_path / "glass.uai", 18, 1)
    found = model.mpe(memory="1M")
    assert (found.exact, found.method) == (True, "branch and bound")
    assert found.log_weight == found.log_weight_bound == pytest.approx(weights.max())


@needs_toulbar2
def test_mpe_that_is_cut_short_has_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(proving, "_DIVING", 1e-4)
    monkeypatch.setattr(proving, "_BRANCHING", 1e-4)
    monkeypatch.setattr(proving._Attempts, "_plan", lambda _, budget: budget.check("", 1e9))
    model, weights = spin_glass(tmp_path / "glass.uai", 18, 1)
    found = model.mpe(seed=0)
    assert not found.exact
    assert found.log_weight == pytest.approx(weights.max())
    assert found.log_weight_bound > weights.max()
    assert "none is more than" in found.text()


def test_annealing_melts_tables_of_any_scale(tmp_path):
    model, weights = spin_glass(tmp_path / "glass.uai", 18, 100)
    assert model.mpe(method="gibbs", seed=0).log_weight == pytest.approx(weights.max())
