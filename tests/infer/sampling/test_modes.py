"""Modes that differ in many variables at once. The answers are the closed forms of the models."""

from functools import partial
from itertools import combinations
from random import Random

import numpy as np
import pytest
from oracles.graphs import joint, random_graph
from oracles.sampling import assert_covers, coupled, question_of, random_question, settle

import plang
from plang.budget import Budget
from plang.graph.dependencies import Links
from plang.infer.sampling import Sampling, causes, race, starts
from plang.infer.sampling.causes import with_wide_bodies_named
from plang.infer.sampling.chains import Chains
from plang.infer.sampling.collapse import Limits
from plang.infer.sampling.diagnostics import of_literals
from plang.infer.sampling.gibbs import Gibbs
from plang.infer.sampling.metropolis import Metropolis
from plang.infer.sampling.moves import Jumps, Surrogate
from plang.infer.sampling.potentials import with_evidence, with_potentials
from plang.infer.sampling.tabled import Tabled
from plang.infer.sampling.tempering import Tempered
from plang.infer.sampling.walk import Heat
from plang.infer.sampling.weighing import Weighing
from workloads import hidden_modes

UNCOLLAPSED = Limits(0, 0, 0)


def weighed_graph(known):
    return question_of(known.program)


def gibbs(known):
    return Gibbs(Tabled.of(*weighed_graph(known), Budget()), Limits(5, 1024, 0), Budget())


def chains(walk, rounds=4):
    sampler = Chains(walk, Sampling(), np.random.default_rng(0))
    for _ in range(rounds):
        sampler.advance(0.0, Budget())
    return sampler


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (hidden_modes.likely_cause, "sample"),
        (hidden_modes.rare_cause, "gibbs"),
        (hidden_modes.hard_cause, "sample"),
        (hidden_modes.one_formula, "gibbs"),
        (partial(hidden_modes.inline_conjunction, 80), "sample"),
    ],
)
def test_a_narrow_mode_gets_its_weight(make, method):
    program, answers = make()
    found = plang.parse(program).query(method=method, seed=0, precision=0.02)
    assert dict(found) == pytest.approx(answers, abs=0.03)


@pytest.mark.parametrize(
    "known",
    [
        hidden_modes.unasked_cause(), hidden_modes.one_value_of_many(200),
        hidden_modes.two_levels(),
        hidden_modes.soft_cause(), hidden_modes.cause_of_couplings(), hidden_modes.nearly_all(),
        hidden_modes.lasting_regime(), hidden_modes.cause_of_parities(30),
    ],
    ids=lambda known: next(iter(known.answers)),
)  # fmt: skip
def test_plain_chains_give_no_estimate_from_one_mode(known):
    assert chains(gibbs(known)).estimate is None


def test_nor_do_chains_on_choices():
    walk = Metropolis(*weighed_graph(hidden_modes.recursive_soft_cause()))
    assert chains(walk, rounds=2).estimate is None


def needle_walk(known, kind):
    graph, asked = weighed_graph(known)
    graph = with_wide_bodies_named(graph)
    if kind is Metropolis:
        return Metropolis(graph, asked)
    return Gibbs(Tabled.of(graph, asked, Budget()), Limits(5, 1024, 0), Budget())


def chains_in_the_needle(walk):
    """`c(1)` stays true there, and is true one time in twenty elsewhere."""
    rng = np.random.default_rng(0)
    world, counts = starts.dispersed(walk, rng), walk.slots.new_counts()
    assert starts.search(walk, world, 1, rng, Budget())
    starts.try_needles(walk, world, 1, rng, Budget())
    assert starts.satisfied(walk, world).all()
    walk.advance(world, walk.level(Heat()), 20, rng, counts)
    return (of_literals(counts.sums, walk.slots.of_literal) > 18).sum()


@pytest.mark.parametrize("kind", [Gibbs, Metropolis])
@pytest.mark.parametrize(
    "known",
    [
        hidden_modes.inline_conjunction(80), hidden_modes.inline_conjunction(1),
        hidden_modes.near_conjunctions(), hidden_modes.failed_disjunctions(40),
    ],
)  # fmt: skip
def test_scouts_start_chains_in_a_needle(known, kind):
    assert chains_in_the_needle(needle_walk(known, kind)) >= 10


def test_a_needle_that_local_search_cannot_reach_is_still_tried(monkeypatch):
    known = hidden_modes.inline_conjunction(80)
    monkeypatch.setattr(starts, "_send_out", lambda *_: None)
    assert chains_in_the_needle(needle_walk(known, Gibbs)) >= 1


@pytest.mark.parametrize("seed", range(20))
def test_naming_bodies_keeps_the_distribution(seed, monkeypatch):
    graph = random_graph(Random(seed))
    rules = np.flatnonzero(np.diff(graph.gates.body_start))
    monkeypatch.setattr(causes, "_wide_rules", lambda _: rules[:3])
    old = range(graph.variable_count)
    assert joint(with_wide_bodies_named(graph), old) == pytest.approx(joint(graph, old))


def test_a_value_that_local_search_cannot_reach_is_still_tried(monkeypatch):
    walk, rng = gibbs(hidden_modes.cause_of_parities(30)), np.random.default_rng(0)
    spare = starts.dispersed(walk, rng)
    spare[cause := walk.causes.variables[0]] = 0
    monkeypatch.setattr(starts, "_send_out", lambda _, world, *__: np.copyto(world, spare))
    (world,), _ = starts.scout(walk, [spare], 1, rng, Budget())
    assert set(world[cause]) == {0, 1}
    assert starts.satisfied(walk, world).all()


def test_a_sampler_answers_to_the_mode_that_another_saw(monkeypatch):
    walk = gibbs(hidden_modes.unasked_cause())
    sighting = chains(walk).sighting
    monkeypatch.setattr(starts, "is_worthwhile", lambda _: False)
    blind = chains(walk)
    assert blind.estimate.probabilities == pytest.approx(0.5, abs=0.01)
    blind.answer_to(sighting, Budget())
    blind.advance(0.0, Budget())
    assert blind.estimate is None


def test_samplers_that_contradict_each_other_give_no_answer(monkeypatch):
    rng, tables = np.random.default_rng(0), ("0.2::a. query(a).", "0.8::a. query(a).")
    walks = [gibbs(hidden_modes.Known(program, {})) for program in tables]
    rivals = [
        race._Entrant(lambda walk=walk: Chains(walk, Sampling(), rng), 0, 1) for walk in walks
    ]
    monkeypatch.setattr(race, "_entrants", lambda *_: rivals)
    with pytest.raises(plang.Untrustworthy, match="contradict"):
        race.Race(None, None, Sampling(precision=1e-6), Budget()).finish()


def hub_question(seed):
    """Variable 0 is tied strongly to ten others, which are tied weakly to each other."""
    rng = np.random.default_rng(seed)
    graph = coupled(rng, 11, combinations(range(1, 11), 2), 0.15)
    spokes = Links(
        2 * np.arange(11), np.column_stack([np.zeros(10, int), np.arange(1, 11)]).ravel()
    )
    rows = rng.dirichlet([0.5, 0.5], size=20)
    rows[seed] = 0, 1
    graph = with_potentials(graph, spokes, rows.ravel())
    table = joint(graph, range(11))
    truth = [table.take(1, axis).sum() / table.sum() for axis in range(11)]
    return Tabled.of(graph, 4 * np.arange(11) + 2, Budget()), truth


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [Jumps, Surrogate, Tempered])
def test_the_moves_between_modes_keep_the_posterior(kind, seed):
    tabled, truth = hub_question(seed)
    walk = kind(tabled, UNCOLLAPSED, Budget())
    assert_covers(settle(Chains(walk, Sampling(), np.random.default_rng(seed))), truth)


@pytest.mark.parametrize("seed", range(8))
def test_weighing_on_random_graphs(seed):
    problem, truth, _ = random_question(seed)
    walk = Metropolis(with_evidence(problem), problem.asked)
    assert_covers(settle(Weighing(walk, Sampling(), np.random.default_rng(seed))), truth)


def test_weighed_modes_give_estimates_and_worlds():
    known = hidden_modes.likely_cause()
    walk = gibbs(known)
    sampler = Weighing(walk, Sampling(), np.random.default_rng(0))
    assert_covers(settle(sampler), known.answers["k"])
    assert not sampler.estimate.independent
    graph, asked = weighed_graph(known)
    worlds = sampler.draw(graph.variables_of(asked), 2000, Budget())
    assert worlds.mean() == pytest.approx(known.answers["k"], abs=0.05)


def test_inlining_frees_the_atoms_of_shared_gates():
    graph, asked = weighed_graph(known := hidden_modes.no_cause_but_parities(12))
    walk = Gibbs(Tabled.of(graph, asked, Budget(), inlining=True), UNCOLLAPSED, Budget())
    assert len(walk.free) == 12
    sampler = Weighing(walk, Sampling(), np.random.default_rng(0))
    assert_covers(settle(sampler), known.answers["fits(1)"])


def test_worlds_and_expectations_come_from_both_modes():
    model = plang.parse(hidden_modes.likely_cause().program)
    assert model.sample(1000, method="gibbs", seed=0)["k"].mean() == pytest.approx(0.9, abs=0.04)
    fitting = model.expect("1", "fits(_)", method="gibbs", seed=0, precision=0.02)
    assert float(fitting) == pytest.approx(40 * (0.9 * 0.99 + 0.1 * 0.5), abs=0.5)


def test_the_likeliest_world_is_in_the_narrow_mode():
    """There it weighs e**28, and no world without the cause weighs more than about 1."""
    found = plang.parse(hidden_modes.soft_cause().program).mpe(method="gibbs", seed=0)
    assert found.assignment["k"]


@pytest.mark.parametrize("seed", range(6))
def test_a_mode_is_not_weighed_without_its_twin(seed):
    known = hidden_modes.cause_of_couplings()
    sampler = Weighing(gibbs(known), Sampling(), np.random.default_rng(seed))
    for _ in range(8):
        sampler.advance(0.0, Budget())
        if sampler.estimate:
            assert_covers(sampler.estimate, list(known.answers.values()))
