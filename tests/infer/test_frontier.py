"""The frontier engine, against the worlds of small graphs and other calculations on larger ones."""

import math
import re
from itertools import islice
from random import Random

import numpy as np
import pytest
from oracles import graphs as oracle

import plang
from plang.arrays import ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.factor_graph import FactorGraph
from plang.infer import engines, planner
from plang.infer.enumeration import Enumeration
from plang.infer.frontier import compile_frontier, rows
from plang.infer.frontier.annealing import anneal
from plang.infer.frontier.cost_model import CostModel
from plang.infer.frontier.pieces import Pieces
from plang.infer.frontier.race import Attempt
from plang.infer.frontier.schedule import JoinTree, by_elimination, causal
from plang.infer.plan import Numbers, Question
from workloads.families import FAMILIES
from workloads.shapes import SHAPES

CHECKS = ["marginals", "derivatives", "draws", "best", "joint"]
SEEDS = 80


def swept(costs, schedule):
    attempt = Attempt(costs, schedule, Budget())
    while not (plan := attempt.advance()):
        pass
    return plan


def haphazard(rng):
    """An engine that joins parts in any order, and does not always guess where it should."""

    def engine(graph, question, budget):
        pieces = Pieces(graph, question)
        guessed = {cycle for cycle in pieces.tangled if rng.random() < 0.6}
        schedule = JoinTree([[index] for index in range(len(pieces.all))], [])
        pool = list(range(len(pieces.all)))
        while len(pool) > 1:
            rng.shuffle(pool)
            pool.append(schedule.join(pool.pop(), pool.pop()))
        return swept(CostModel(pieces, guessed), schedule)

    return engine


def tangle(rng, coins, gates, rules, reads=(0, 1, 1, 1, 1, 2), outlook=True):
    """Coins, gates that read each other at random, and one last gate that looks at them."""
    true = [4 * v + 2 for v in range(coins + gates)]
    bodies = {coins + gate: [] for gate in range(gates)}
    guards = {gate: rng.sample(true[:coins], rng.random() < 0.3) for gate in bodies}
    for rule in range(rules):
        head = coins + rng.randrange(gates)
        coin = [true[rule % coins] + (rng.random() < 0.2)] * (rng.random() < 0.9)
        bodies[head].append(coin + guards[head] + rng.choices(true[coins:], k=rng.choice(reads)))
    if outlook:
        bodies[coins + gates] = [[literal] for literal in rng.sample(true[coins:], 2)]
    chances = [rng.uniform(0.1, 0.9) for _ in range(coins)]
    tables = [([v], [1 - p, p], True) for v, p in enumerate(chances)]
    return FactorGraph.of([2] * (coins + len(bodies)), tables, bodies)


def assert_like_enumeration(plan, graph, question, likelihood):
    numbers = Numbers(graph.values[None], likelihood)
    wanted = Enumeration(graph, question, Budget()).marginals(numbers, Budget())
    for got, expected in zip(plan.marginals(numbers, Budget()), wanted, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("check", CHECKS)
def test_agrees_with_the_worlds(check, tier):
    for seed in range(20):
        rng = Random(seed)
        getattr(oracle, f"check_{check}")(compile_frontier, oracle.random_graph(rng), rng)


@pytest.mark.parametrize("check", CHECKS)
def test_any_schedule_is_right(check):
    for seed in range(SEEDS):
        rng = Random(seed)
        graph = oracle.random_graph(rng) if seed % 2 else tangle(rng, 4, 3, 9)
        getattr(oracle, f"check_{check}")(haphazard(rng), graph, rng)


def test_dense_cycles_with_values_ruled_out():
    for seed in range(3 * SEEDS):
        rng = Random(seed)
        graph = tangle(rng, 9, rng.randint(3, 5), 14)
        last = graph.variable_count - 1
        asked = ints([last]) if seed % 3 == 0 else ints(rng.sample(range(9, last), seed % 4))
        observed = oracle.some_variables(rng, graph, 2)
        likelihood = oracle.random_numbers(rng, graph, observed).likelihood
        question = Question(
            asked, observed, ruled_out=graph.states_of(observed)[likelihood[0] == 0]
        )
        plan = haphazard(rng)(graph, question, Budget())
        assert_like_enumeration(plan, graph, question, likelihood)


@pytest.mark.parametrize("asked", [[30], range(21, 30)], ids=["one output", "all"])
def test_every_kind_of_schedule_on_many_rows(asked):
    graph = tangle(Random(5), 21, 9, 30, reads=(0, 1, 1, 1, 1, 1, 1, 2))
    question = Question(ints(asked))
    pieces = Pieces(graph, question)
    costs = CostModel(pieces, pieces.tangled)
    schedules = [*islice(by_elimination(pieces), 3), causal(pieces, False), causal(pieces, True)]
    for schedule in [*schedules, anneal(costs, schedules[1], seed=0)]:
        assert_like_enumeration(swept(costs, schedule), graph, question, np.ones((1, 0)))


@pytest.mark.parametrize("count", [0, 1, 70, 4200])
def test_distinct_rows(count, tier):
    rng = np.random.default_rng(count)
    table = (rng.random((300, 70)) < 0.5)[rng.integers(300, size=count)]
    chosen = rng.random(count) < 0.99
    columns = tuple(map(rows.as_rows, table.T))
    _, numbers, size, columns = rows.distinct(columns, count, rows.as_rows(chosen))
    merged = np.array([rows.as_flags(column, size) for column in columns]).T
    assert size == len(np.unique(table[chosen], axis=0))
    np.testing.assert_array_equal(merged[numbers], table[chosen])


def test_a_complete_graph_is_connected_as_gilbert_says():
    size, p = 9, 0.3
    connected = [None, 1.0]
    for n in range(2, size + 1):
        apart = [
            math.comb(n - 1, k - 1) * connected[k] * (1 - p) ** (k * (n - k)) for k in range(1, n)
        ]
        connected.append(1 - sum(apart))
    answers = plang.parse(f"""
        node(X) :- between(1, {size}, X).
        {p}::link(X, Y) :- node(X), node(Y), X < Y.
        reached(1).
        reached(Y) :- reached(X), (link(X, Y) ; link(Y, X)).
        split :- node(X), \\+reached(X).
    """).query("split", method="exact")
    assert answers.method == "frontier"
    assert answers["split"] == pytest.approx(1 - connected[size], rel=1e-10)


def spread_by_subsets(sources, links, p):
    """Each person's chance. A set is the ones reached if it reaches itself, and nobody else."""
    size = len(sources)
    friends = [sum(1 << b for a, b in links if a == person) for person in range(size)]

    def sealed(reached, others):
        """The chance that none of the others is a source or is reached from `reached`."""
        return math.prod(
            (1 - sources[v]) * (1 - p) ** (friends[v] & reached).bit_count()
            for v in range(size)
            if others >> v & 1
        )

    whole, chances = [], np.zeros(size)
    for people in range(1 << size):
        part, partly = people, 0.0
        while part:
            part = (part - 1) & people
            partly += whole[part] * sealed(part, people ^ part)
        whole.append(1 - partly)
        chances += (people >> np.arange(size) & 1) * whole[people] * sealed(people, ~people)
    return chances


def test_a_village_agrees_with_a_sum_over_subsets():
    size = 10
    text = FAMILIES["village"](size, 0)
    sources = [float(p) for p in re.findall(r"([\d.]+)::smokes\(p", text)]
    links = [(int(a), int(b)) for a, b in re.findall(r"friend\(p(\d+),p(\d+)", text)]
    answers = plang.parse(text).query(method="exact")
    got = [answers[f"smokes(p{person})"] for person in range(size)]
    np.testing.assert_allclose(got, spread_by_subsets(sources, links, 0.2), rtol=1e-9)


def test_a_long_cycle_keeps_a_tiny_probability():
    size, p = 400, 0.1
    true = [4 * v + 2 for v in range(2 * size)]
    rules = {size + v: [[true[v], true[size + (v - 1) % size]]] for v in range(size)}
    rules[size].append([])
    graph = FactorGraph.of([2] * (2 * size), [([v], [1 - p, p], True) for v in range(size)], rules)
    plan = compile_frontier(graph, Question(ints([size + 5]), ints([2 * size - 1])), Budget())
    log_z, got = plan.marginals(Numbers(graph.values[None], np.array([[0.0, 1.0]])), Budget())
    assert log_z[0] == pytest.approx((size - 1) * math.log(p))
    np.testing.assert_array_equal(got[0].round(12), [0, 1])


@pytest.mark.parametrize("shape", ["streets", "broadcast", "terminals", "routers", "percolation"])
def test_shapes_agree_with_enumeration(shape, monkeypatch):
    text = SHAPES[shape](3, 0)
    wanted = plang.parse(text).query(method="enumerate")
    only = planner.Engine(engines.frontier, planner.EVERY, engines.always)
    monkeypatch.setattr("plang.infer.solver.ENGINES", [only])
    got = plang.parse(text).query(method="exact")
    assert got.method == "frontier"
    assert dict(got) == pytest.approx(dict(wanted), rel=1e-10)


def test_refuses_what_cannot_fit():
    with pytest.raises(OutOfReach, match="by frontiers"):
        plang.parse(FAMILIES["smokers"](200, 0)).query(method="exact")
