"""The d-tree engine, against enumeration and against recurrences."""

import math
import pickle
from functools import cache
from random import Random
from unittest import mock

import numpy as np
import pytest
from oracles import graphs as oracle

from plang.arrays import ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.factor_graph import FactorGraph
from plang.infer.dtree import compile_dtree, effort, engine, lineages
from plang.infer.engines import is_lineage
from plang.infer.plan import Numbers, Question


def patiently(*arguments):
    with mock.patch.object(effort, "_FIRST_ALLOWANCE", math.inf):
        return compile_dtree(*arguments)


class Maker:
    """Builds a graph, and speaks of literals."""

    def __init__(self):
        self.sizes, self.tables, self.rules, self.states = [], [], {}, 0

    def _variable(self, size):
        self.sizes.append(size)
        self.states += size
        return [2 * state for state in range(self.states - size, self.states)]

    def choice(self, weights):
        self.tables.append(([len(self.sizes)], np.divide(weights, sum(weights)), True))
        return self._variable(len(weights))

    def coin(self, p):
        return self.choice([1 - p, p])[1]

    def gate(self, rules):
        self.rules[len(self.sizes)] = rules
        return self._variable(2)[1]

    def graph(self):
        return FactorGraph.of(self.sizes, self.tables, self.rules)

    def ask(self, literals, given=(), compile=compile_dtree):
        graph, literals, given = self.graph(), ints(literals), ints(given)
        asked, observed = np.unique(graph.variables_of(literals)), graph.variables_of(given)
        ruled_out = (given >> 1) - 1 + (given & 1)
        states = (literals >> 1) - (literals & 1)
        unread = np.setdiff1d(graph.states_of(asked), states)
        question = Question(asked, observed, ruled_out=ruled_out, unread=unread)
        plan = compile(graph, question, Budget())
        likelihood = 1.0 - np.isin(graph.states_of(observed), ruled_out)
        log_z, got = plan.marginals(Numbers(graph.values[None], likelihood[None]), Budget())
        return log_z[0], got[0][graph.states_of(asked).searchsorted(states)]


def plain_graph(rng):
    return oracle.random_graph(rng, cycles=False, potentials=False, parents=False, blocks=10)


def nearly_exclusive_graph(rng):
    """Families of gates that each tell the pairs of two earlier families apart, but for slips."""
    maker = Maker()
    families = [maker.choice([rng.random() for _ in range(rng.randint(2, 3))]) for _ in range(4)]
    for _ in range(rng.randint(2, 4)):
        first, second = families[-1], rng.choice(families)
        rules = [[] for _ in range(rng.randint(1, 3))]
        for a in first:
            for b in rng.choice([second, rng.choice(families)]):
                for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 1, 1, 1, 2])):
                    rng.choice(rules).append(rng.choice([[a, b]] * 12 + [[a], [a ^ 1, b]]))
        families.append([maker.gate(bodies) for bodies in rules])
    maker.gate([[member] for member in families[-1]])
    return maker.graph()


@pytest.mark.parametrize("make", [plain_graph, nearly_exclusive_graph])
@pytest.mark.parametrize(
    "check", [oracle.check_marginals, oracle.check_derivatives, oracle.check_joint]
)
def test_random_graphs(make, check):
    for seed in range(50):
        rng = Random(seed)
        check(patiently, make(rng), rng)


def test_batches_and_lineages_agree_with_enumeration(monkeypatch, tier):
    monkeypatch.setattr(lineages, "_FEWEST_GATES", 0)
    monkeypatch.setattr(engine, "_BATCH_CHOICES", -100)
    monkeypatch.setattr(lineages, "_ROOM", 200)
    for seed in range(80):
        rng = Random(seed)
        oracle.check_marginals(
            patiently, rng.choice([plain_graph, nearly_exclusive_graph])(rng), rng
        )


def sums(maker, steps, most=math.inf):
    """By value, the literal for a sum with one term from each list of (value, literals)."""
    totals = {0: []}
    for terms in steps:
        rules = {}
        for total, before in totals.items():
            for value, literals in terms(total):
                if total + value <= most:
                    rules.setdefault(total + value, []).append(before + literals)
        totals = {total: [maker.gate(bodies)] for total, bodies in rules.items()}
    return {total: literal for total, (literal,) in totals.items()}


def test_sums_of_dice_and_their_negations():
    maker, faces = Maker(), np.array([1, 2, 3, 4, 5, 1e-9])
    dice = [[(v, [face]) for v, face in enumerate(maker.choice(faces))] for _ in range(20)]
    totals = sums(maker, [lambda _, die=die: die for die in dice])
    wanted = (np.polynomial.Polynomial(faces / faces.sum()) ** 20).coef
    np.testing.assert_allclose(maker.ask([totals[s] for s in range(101)])[1], wanted, rtol=1e-12)
    below_most = maker.gate([[totals[s]] for s in range(100)])
    assert maker.ask([below_most ^ 1], compile=patiently)[1] == pytest.approx(wanted[100], 1e-9, 0)


def test_a_knapsack_that_skips_what_does_not_fit():
    rng, maker, room = Random(1), Maker(), 60
    items = [(rng.randint(1, 25), maker.coin(0.3)) for _ in range(30)]
    steps = [
        lambda load, w=w, take=take: (
            [(0, [take ^ 1]), (w, [take])] if load + w <= room else [(0, [])]
        )
        for w, take in items
    ]
    loads = sums(maker, steps)
    wanted = np.eye(room + 1)[0]
    for weight, _ in items:
        moved = 0.3 * wanted[: room + 1 - weight]
        wanted[: room + 1 - weight] -= moved
        wanted[weight:] += moved
    np.testing.assert_allclose(maker.ask(list(loads.values()))[1], wanted[list(loads)], rtol=1e-10)


def ambiguous_grammar(maker, length, p):
    """S -> S S with probability p, and otherwise a word. A choice is a position and a depth."""
    expand = cache(lambda first, depth: maker.choice([1 - p, p]))

    @cache
    def derives(first, last, depth):
        word, pair = expand(first, depth)
        if last - first == 1:
            return word
        splits = range(first + 1, last)
        return maker.gate(
            [[pair, derives(first, m, depth + 1), derives(m, last, 0)] for m in splits]
        )

    return derives(0, length, 0), expand


def test_the_inside_probability_of_an_ambiguous_sentence():
    maker, n, p = Maker(), 18, 0.3
    sentence, expand = ambiguous_grammar(maker, n, p)
    trees = [math.comb(2 * k, k) // (k + 1) for k in range(n)]
    log_z, (first_is_word,) = maker.ask([expand(0, 1)[0]], given=[sentence])
    assert log_z == pytest.approx(math.log(trees[n - 1] * p ** (n - 1) * (1 - p) ** n))
    assert first_is_word == pytest.approx(trees[n - 2] / trees[n - 1])


def test_a_long_string_does_not_underflow_or_overflow_the_stack():
    maker, length = Maker(), 1500
    states = [[], []]
    for _ in range(length):
        moves = [maker.choice([0.1, 0.2, 0.7]) for _ in states]
        states = [[maker.gate([[move[s], *states[s]] for s in (0, 1)])] for move in moves]
    assert maker.ask([], given=states[0])[0] == pytest.approx(length * math.log(0.3))


def test_a_join_without_a_shared_column_is_factored():
    maker = Maker()
    left, right = ([maker.coin(0.01) for _ in range(40)] for _ in range(2))
    joined = maker.gate([[a, b] for a in left for b in right])
    assert maker.ask([joined])[1] == pytest.approx((1 - 0.99**40) ** 2)


def test_very_many_small_lineages_keep_their_precision():
    maker, rng, count = Maker(), Random(0), 1200
    coins = [maker.choice([1e-20, 1])[1] for _ in range(300)]
    triples = [rng.sample(coins, 3) for _ in range(count)]
    majorities = [maker.gate([[a, b], [b, c], [a, c]]) for a, b, c in triples]
    np.testing.assert_allclose(maker.ask([m ^ 1 for m in majorities])[1], 3e-40, rtol=1e-12)


def test_a_large_fault_tree_of_modules():
    maker, wanted = Maker(), 0.4
    level = [maker.coin(wanted) for _ in range(3**8)]
    while len(level) > 1:
        triples = zip(level[::3], level[1::3], level[2::3], strict=True)
        level = [maker.gate([[a, b], [b, c], [a, c]]) for a, b, c in triples]
        wanted = wanted**2 * (3 - 2 * wanted)
    assert maker.ask(level)[1] == pytest.approx(wanted, 1e-9, 0)


def test_paths_through_a_grid_are_left_to_other_engines():
    maker = Maker()

    @cache
    def path(x, y):
        steps = [(u, v) for u, v in ((x - 1, y), (x, y - 1)) if min(u, v) >= 0]
        return maker.gate([[maker.coin(0.5), path(*step)] for step in steps] or [[]])

    with pytest.raises(OutOfReach, match="neither independent nor exclusive"):
        maker.ask([path(20, 20)])


def test_recursion_is_refused():
    graph = FactorGraph.of([2, 2], [([0], [0.5, 0.5], True)], {1: [[2], [6]]})
    assert not is_lineage(graph)


def test_a_plan_survives_pickling():
    graph = FactorGraph.of([2, 2], [([0], [0.25, 0.75], True)], {1: [[2]]})
    plan = pickle.loads(pickle.dumps(compile_dtree(graph, Question(ints([1])), Budget())))
    numbers = Numbers(graph.values[None], np.empty((1, 0)))
    assert plan.marginals(numbers, Budget())[1].tolist() == [[0.25, 0.75]]
