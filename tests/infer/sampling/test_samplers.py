"""Each sampler against world-by-world evaluation, on random graphs."""

from itertools import combinations
from random import Random

import numpy as np
import pytest
from oracles.graphs import joint
from oracles.sampling import assert_covers, coupled, random_question, settle

from plang.arrays import ints
from plang.budget import Budget
from plang.graph.dependencies import Links
from plang.infer.sampling import Sampling, draw_chains, estimate_by_parts, lanes, starts
from plang.infer.sampling.chains import Chains
from plang.infer.sampling.collapse import Limits
from plang.infer.sampling.gibbs import Focused, Gibbs
from plang.infer.sampling.metropolis import Metropolis
from plang.infer.sampling.moves import Clusters
from plang.infer.sampling.potentials import with_evidence, with_potentials
from plang.infer.sampling.tabled import Tabled
from plang.infer.sampling.tempering import Tempered
from plang.infer.sampling.walk import Heat
from plang.infer.sampling.weighting import Weighting
from plang.kernel import forced_tier


@pytest.mark.parametrize("seed", range(40))
def test_weighting(seed):
    problem, truth, z = random_question(seed)
    rng = np.random.default_rng(seed)
    found = settle(Weighting(with_evidence(problem), problem.asked, Sampling(), rng))
    assert_covers(found, truth)
    assert found.log_evidence == pytest.approx(np.log(z), abs=5 / found.effective_size**0.5)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(
    "limits", [Limits(5, 64, 256), Limits(0, 0, 4096)], ids=["collapsed", "blocked"]
)
def test_gibbs(seed, limits):
    problem, truth, _ = random_question(seed, cycles=False)
    walk = Gibbs(Tabled.of(with_evidence(problem), problem.asked, Budget()), limits, Budget())
    assert_covers(settle(Chains(walk, Sampling(), np.random.default_rng(seed))), truth)


@pytest.mark.parametrize("seed", range(8))
def test_tempering(seed):
    problem, truth, _ = random_question(seed, cycles=False)
    tabled = Tabled.of(with_evidence(problem), problem.asked, Budget())
    walk = Tempered(tabled, Limits(0, 0, 0), Budget())
    assert_covers(settle(Chains(walk, Sampling(), np.random.default_rng(seed))), truth)


@pytest.mark.parametrize("seed", range(25))
def test_walk_on_choices(seed):
    problem, truth, _ = random_question(seed)
    walk = Metropolis(with_evidence(problem), problem.asked)
    assert_covers(settle(Chains(walk, Sampling(), np.random.default_rng(seed))), truth)


@pytest.mark.parametrize("method", ["sample", "gibbs"])
@pytest.mark.parametrize("seed", range(100, 106))
def test_the_asked_precision_is_reached(seed, method):
    problem, truth, _ = random_question(seed)
    found = estimate_by_parts(problem, Sampling(method, seed, 0.01), Budget()).estimate
    assert found.precise
    assert 1.96 * found.standard_errors.max() <= 0.01
    assert_covers(found, truth)


@pytest.mark.parametrize("method", ["sample", "gibbs"])
@pytest.mark.parametrize("seed", range(200, 206))
def test_drawn_worlds_have_the_joint_distribution(seed, method):
    problem, _, z = random_question(seed)
    graph, observed = problem.graph, problem.observed
    evidence = observed, problem.likelihood[graph.states_of(observed)]
    variables = np.sort(Random(seed).sample(range(graph.variable_count), 2))
    problem = problem._replace(asked=2 * graph.state_start[variables])
    chains, _ = draw_chains(problem, 3000, Sampling(method, seed), Budget())
    draws = chains.reshape(-1, 2)[:3000]
    table = joint(graph, variables, *evidence) / z
    counts = np.zeros(table.shape)
    np.add.at(counts, tuple(draws.T), 1)
    assert not counts[table == 0].any()
    np.testing.assert_allclose(counts / 3000, table, atol=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_cluster_moves(seed):
    rng = np.random.default_rng(seed)
    graph = coupled(rng, 12, combinations(range(12), 2), 0.6)
    if seed % 2:  # three variables that clusters must leave alone
        graph = with_potentials(graph, Links(ints([0, 3]), ints([0, 1, 2])), rng.random(8))
    table = joint(graph, range(12))
    truth = [table.take(1, axis).sum() / table.sum() for axis in range(12)]
    walk = Clusters(Tabled.of(graph, 4 * np.arange(12) + 2, Budget()), Budget())
    assert_covers(settle(Chains(walk, Sampling(), rng)), truth)


def test_focusing_on_one_end_of_a_long_tube(monkeypatch):
    monkeypatch.setattr("plang.infer.sampling.gibbs._LEAST_TABLES", 0)
    rng, length = np.random.default_rng(0), 150
    rings = [(3 * r + a, 3 * r + b) for r in range(length) for a, b in combinations(range(3), 2)]
    graph = coupled(rng, 3 * length, rings + [(v, v + 3) for v in range(3 * length - 3)], 0.4)
    around, along = np.split(graph.values.reshape(-1, 3, 2, 2), [length])
    message = np.einsum("ab,ac,bc->abc", *around[-1])
    for ring in reversed(range(length - 1)):
        message = np.einsum("ab,ac,bc,ax,by,cz,xyz->abc", *around[ring], *along[ring], message)
        message /= message.sum()
    walk = Focused(Tabled.of(graph, ints([2]), Budget()), Limits(5, 0, 0), Budget())
    assert len(walk._schedule.variable) < 30
    assert_covers(settle(Chains(walk, Sampling(), rng)), message[1].sum())


@pytest.mark.parametrize("seed", range(6))
def test_the_tiers_draw_the_same_chains(seed):
    problem, _, _ = random_question(seed, cycles=seed % 2)
    graph, asked, found = with_evidence(problem), problem.asked, []
    for tier in ("plain", "compiled"):
        with forced_tier(tier):
            rng, walk = np.random.default_rng(0), Metropolis(graph, asked)
            if seed % 2 == 0:
                walk = Gibbs(Tabled.of(graph, asked, Budget()), Limits(0, 0, 16), Budget())
            world, counts = starts.dispersed(walk, rng), walk.slots.new_counts()
            walk.repair(world, 1, rng, Budget())
            walk.advance(world, walk.level(Heat(1, 5)), 2, rng, counts)
            weighting = Weighting(graph, asked, Sampling(), rng)
            found.append((world, counts.sums, weighting.draw(np.arange(2), 1, Budget())))
    for plain, compiled in zip(*found, strict=True):
        np.testing.assert_allclose(plain, compiled, atol=1e-5)


def test_the_vector_exponential_and_logarithm():
    for x in np.linspace(-86, 0, 500, dtype=np.float32):
        assert lanes.exp(x) == pytest.approx(np.exp(float(x)), rel=1e-5, abs=0)
    for x in np.geomspace(1, 1e5, 500, dtype=np.float32):
        assert lanes.log(x) == pytest.approx(np.log(float(x)), abs=2e-6)
    assert lanes.exp(np.float32(-1e30)) == 0
