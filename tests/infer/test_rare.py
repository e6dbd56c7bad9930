"""Bounds and importance sampling, against a list of all worlds and against formulas."""

import math
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from oracles import graphs as oracle

import plang
from plang.arrays import ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem
from plang.infer import rare, solver
from plang.infer.bdd import bounds
from plang.infer.sampling.importance import weigh


@pytest.fixture
def out_of_reach(monkeypatch):
    def refuse(*_):
        raise OutOfReach("as the test says")

    monkeypatch.setattr(solver._Parts, "answer", refuse)


def random_event(rng, blocks):
    graph = oracle.random_graph(rng, potentials=False, parents=False, blocks=blocks)
    variable = graph.variable_count - 1
    return graph, variable, rng.randrange(graph.sizes[variable])


def fault_tree(rng):
    """Gates that share their causes, some of which are negated or have three values."""
    sizes, negations = [rng.choice([2, 2, 2, 3]) for _ in range(7)], rng.choice([0, 0.3])
    weights = [np.array([rng.random() ** 3 + 0.01 for _ in range(size)]) for size in sizes]
    tables = [([v], own / own.sum(), True) for v, own in enumerate(weights)]

    def literal():
        v = rng.choice([rng.randrange(7), rng.randrange(len(sizes)), len(sizes) - 1])
        return 2 * (sum(sizes[:v]) + rng.randrange(1, sizes[v])) + (rng.random() < negations)

    rules = {}
    for gate in range(7, 14):
        rules[gate] = [[literal() for _ in range(rng.randint(2, 3))] for _ in range(3)]
        sizes.append(2)
    return FactorGraph.of(sizes, tables, rules)


def test_bounds_hold_however_much_is_pruned(monkeypatch, tier):
    monkeypatch.setattr(bounds, "_FIRST_CAP", 3)
    monkeypatch.setattr(bounds, "_GROWTH", math.inf)
    rng, loose = Random(tier), 0
    for _ in range(80):
        graph, value = fault_tree(rng), rng.randrange(2)
        variable = graph.variable_count - 1
        found = bounds.bounds_of(graph, ints([graph.literal(variable, value)]), Budget().within(9))
        assert found.lower <= min(oracle.joint(graph, [variable])[value], 1) <= found.upper
        loose += not found.is_tight
    assert loose > 30


def test_importance_sampling_on_random_graphs():
    rng, scores = Random(0), []
    for seed in range(25):
        graph, variable, value = random_event(rng, 9)
        graph = graph.with_values(sharpened(graph))
        problem = Problem.prior(graph, ints()).given(ints([graph.literal(variable, value)]))
        found = weigh(problem, None, np.random.default_rng(seed), Budget().within(1))
        if wanted := oracle.joint(graph, [variable])[value]:
            scores.append((found.log_z - math.log(wanted)) / found.error)
        else:
            assert found is None
    assert max(map(abs, scores)) < 4


def sharpened(graph):
    values, start = graph.values**6, graph.tables.value_start
    return values / np.add.reduceat(values, start[:-1]).repeat(np.diff(start))


def test_a_small_answer_is_not_just_never_drawn(out_of_reach):
    text = """:- use_module(library(counting)).
        1e-4::down(I) :- between(1, 30, I). outage :- how_many(down(_), N), N >= 3."""
    answers = plang.parse(text).query("outage", seed=0)
    wanted = sum(math.comb(30, k) * 1e-4**k * (1 - 1e-4) ** (30 - k) for k in range(3, 31))
    lower, upper = answers.bounds["outage"]
    assert lower <= wanted <= upper < 1.01 * lower
    assert answers["outage"] == pytest.approx(wanted, rel=0.01, abs=0)
    assert "certainly from" in answers.text()
    assert answers.json()["bounds"] == answers.bounds


def test_a_needle_outweighs_the_causes_that_flattening_finds(out_of_reach):
    text = """1e-5::down(I) :- between(1, 4, I). 0.5::heads(I) :- between(1, 40, I).
        top :- forall(between(1, 4, I), down(I)). top :- forall(between(1, 40, I), heads(I))."""
    assert plang.parse(text).query("top", seed=0)["top"] == pytest.approx(2**-40, rel=0.02, abs=0)


def test_a_cut_in_a_network_with_cycles_and_evidence(out_of_reach, monkeypatch):
    """A ring parts two of its nodes if each of its halves has a broken link."""
    monkeypatch.setattr(bounds, "bounds_of", lambda *_: bounds.Bounds())
    text = """0.9999::up(I) :- between(0, 19, I). reached(0).
        reached(J) :- reached(I), (up(I), J is (I + 1) mod 20 ; J is (I + 19) mod 20, up(J)).
        0.7::alarm :- \\+ up(3). 0.001::alarm."""
    answers = plang.parse(text).query("\\+reached(10)", evidence="alarm", seed=0)
    half, rest, if_down = 1 - 0.9999**10, 1 - 0.9999**9, 1 - 0.3 * 0.999
    wanted = half * (1e-4 * if_down + 0.9999e-3 * rest) / (1e-4 * if_down + 0.9999e-3)
    (error,) = answers.standard_errors.values()
    assert abs(answers["\\+reached(10)"] - wanted) < 4 * error < 0.05 * wanted


def assert_estimates(text, query, wanted, monkeypatch):
    monkeypatch.setattr(bounds, "bounds_of", lambda *_: bounds.Bounds())
    for seed in range(3):
        answers = plang.parse(text).query(query, seed=seed)
        assert abs(answers[query] - wanted) < 4 * answers.standard_errors[query] < 0.05 * wanted


@pytest.mark.parametrize(("size", "up"), [(12, "0.9"), (20, "0.7")])
def test_each_of_the_equal_cuts_of_a_network_counts(out_of_reach, monkeypatch, size, up):
    """By the size of the first node's component (Gilbert 1959)."""
    text = f"""n(X) :- between(1, {size}, X). {up}::e(X, Y) :- n(X), n(Y), X < Y.
        r(1). r(Y) :- r(X), (e(X, Y) ; e(Y, X)). cut :- \\+r({size}). split :- n(X), \\+r(X)."""
    down, connected = 1 - Fraction(up), {}

    def apart(nodes, free):
        own = range(1, nodes)
        return sum(math.comb(free, k - 1) * connected[k] * down ** (k * (nodes - k)) for k in own)

    for nodes in range(1, size):
        connected[nodes] = 1 - apart(nodes, nodes - 1)
    assert_estimates(text, "cut", float(apart(size, size - 2)), monkeypatch)
    assert_estimates(text, "split", float(apart(size, size - 1)), monkeypatch)


def test_causes_of_very_many_cut_sets_each_count(out_of_reach, monkeypatch):
    text = """:- use_module(library(counting)).
        0.01::down(S, I) :- between(1, 2, S), between(1, 30, I). 1e-5::a. 1e-5::b.
        top :- a, b. top :- between(1, 2, S), how_many(down(S, _), N), N >= 8."""
    each = sum(math.comb(30, k) * 0.01**k * 0.99 ** (30 - k) for k in range(8, 31))
    assert_estimates(text, "top", 2 * each + 1e-10, monkeypatch)


def test_a_rare_state_of_a_network(out_of_reach, tmp_path):
    (path := tmp_path / "rare.bif").write_text("""network n {}
        variable A { type discrete [2] {yes, no}; } variable B { type discrete [2] {yes, no}; }
        probability (A) { table 0.3, 0.7; }
        probability (B | A) { (yes) 4e-9, 0.999999996; (no) 1e-9, 0.999999999; }""")
    found = plang.load(path).query("B=yes", seed=0)["B=yes"]
    assert found == pytest.approx(1.9e-9, rel=0.1, abs=0)


def test_a_rare_cause_under_evidence_too_unlikely_to_weigh(out_of_reach, monkeypatch):
    monkeypatch.setattr(rare, "weight_of", lambda *_: rare.Weight(None))
    text = """1e-9::cause. 0.1::leak(I) :- between(1, 300, I).
        sign(I) :- leak(I). 0.5::sign(I) :- cause, between(1, 3, I).
        evidence(sign(I)) :- between(1, 300, I)."""
    answers = plang.parse(text).query("cause", seed=0)
    odds, (error,) = 1e-9 / (1 - 1e-9) * (0.55 / 0.1) ** 3, answers.standard_errors.values()
    assert abs(answers["cause"] - odds / (1 + odds)) < 4 * error < 0.11 * odds


def test_an_impossible_answer_is_bounded_by_zero(out_of_reach):
    text = "0.5::a. 0.5::b. c :- a ; b. d :- \\+a, \\+b. e :- c, d ; a, \\+c."
    assert plang.parse(text).query("e", seed=0).bounds["e"] == (0, 0)


def test_a_time_limit_brings_bounds(out_of_reach):
    text = "0.3::a. 0.4::b. c :- a ; b."
    assert not plang.parse(text).query("c", seed=0).bounds
    lower, upper = plang.parse(text).query("c", seed=0, time_limit=60).bounds["c"]
    assert lower <= 0.58 <= upper < 0.581


def test_a_ratio_has_the_bounds_of_its_terms():
    part, whole = (rare.Weight(None, *np.log(ends)) for ends in ([0.1, 0.2], [0.4, 0.5]))
    assert rare.ratio(part, whole).bounds == pytest.approx((0.2, 0.5))
