"""Minimal proofs, their number and the importance of causes, against a list of all worlds."""

import math
from itertools import combinations, product
from random import Random

import pytest

import plang
from plang.errors import OutOfReach
from plang.tasks.logic import why


class Tree:
    """Rules without negation, with cycles, over facts and disjunctions."""

    def __init__(self, rng):
        self.choices = [
            {f"e{n}{side}": rng.randint(1, 30) / 100 for side in "abc"[: rng.choice([1, 1, 1, 3])]}
            for n in range(rng.randint(3, 6))
        ]
        self.chance = {name: p for own in self.choices for name, p in own.items()}
        self.rules, known = [], list(self.chance)
        for gate in range(count := rng.randint(2, 7)):
            later = [f"g{rng.randrange(count)}"] * (rng.random() < 0.2)
            for _ in range(rng.randint(1, 3)):
                self.rules.append((f"g{gate}", rng.sample(known + later, rng.randint(1, 3))))
            known += [f"g{gate}"] * 2
        self.goal = known[-1]
        facts = ["; ".join(f"{p}::{name}" for name, p in own.items()) for own in self.choices]
        rules = [f"{head} :- {', '.join(body)}" for head, body in self.rules]
        self.model = plang.parse("".join(f"{clause}.\n" for clause in facts + rules))

    def worlds(self):
        """Each set of causes, its probability, and whether the goal holds."""
        sides = [[*own.items(), (None, 1 - sum(own.values()))] for own in self.choices]
        for picks in product(*sides):
            true = set(causes := frozenset(name for name, _ in picks) - {None})
            for _ in self.rules:
                true |= {head for head, body in self.rules if true.issuperset(body)}
            yield causes, math.prod(p for _, p in picks), self.goal in true

    def cut_sets(self):
        enough = {causes for causes, _, holds in self.worlds() if holds}
        return {own for own in enough if not any(own - {cause} in enough for cause in own)}


def causes_of(proof):
    return frozenset(step.goal for step in proof.steps if step.probability is not None)


@pytest.mark.parametrize("compiled", [False, True])
def test_the_proofs_are_the_cut_sets(compiled, monkeypatch, tier):
    if compiled:
        monkeypatch.setattr(why.MinimalProofs, "is_exhausted", False)
    for seed in range(60):
        tree = Tree(Random(seed))
        found, wanted = tree.model.why(tree.goal, proofs=500), tree.cut_sets()
        assert found.proof_count == len(found.proofs) == len(wanted)
        assert set(map(causes_of, found.proofs)) == wanted
        best = sorted((math.prod(map(tree.chance.get, own)) for own in wanted), reverse=True)
        first = tree.model.why(tree.goal, proofs=2).proofs
        assert [proof.probability for proof in first] == pytest.approx(best[:2])


def test_importance():
    for seed in range(40):
        tree = Tree(Random(seed))
        found, worlds = tree.model.why(tree.goal), list(tree.worlds())
        for cause, own in found.importance.items():
            never, always = (
                sum(p * holds for causes, p, holds in worlds if (cause in causes) == side)
                / (tree.chance[cause] if side else 1 - tree.chance[cause])
                for side in (False, True)
            )
            p = found.probability
            wanted = 1 - never / p, always - never, always / p, p / never if never else math.inf
            assert own == pytest.approx(wanted, abs=1e-9)
        assert set().union(*tree.cut_sets()) <= found.importance.keys()


def test_importance_keeps_its_digits_and_heeds_the_evidence():
    model = plang.parse("0.5::a. 1e-14::b. top :- a ; b. 0.8::seen :- a. 0.2::seen :- \\+a.")
    assert model.why("top").importance["a"].risk_reduction_worth == pytest.approx(0.5e14)
    found = model.why("top", evidence="seen")
    assert found.importance["a"].risk_achievement_worth == pytest.approx(1 / 0.8)
    assert model.why("a").json()["importance"]["a"]["risk_reduction_worth"] is None


def test_proofs_are_counted_without_being_listed():
    text = "P::part(I, J) :- between(1, 40, I), between(1, 5, J), P is J / 10. ok(I) :- part(I, _)."
    every = " all(0). all(I) :- I > 0, ok(I), J is I - 1, all(J)."
    found = plang.parse(text + every).why("all(40)", proofs=1)
    assert found.proof_count == 5**40
    assert found.proven_likeliest
    assert found.proofs[0].probability == pytest.approx(0.5**40, abs=0)


def test_a_count_with_negation_is_only_a_bound():
    found = plang.parse("0.5::p(X) :- between(1, 99, X). top :- p(X), \\+ p(1).").why("top")
    assert (found.proof_count, found.most_proofs) == (None, 99)
    assert "of at most 99" in found.text()


def test_why_beyond_exact_reach(monkeypatch):
    def refuse(*_):
        raise OutOfReach("as the test says")

    chances = {f"e{n}": n * 1e-5 for n in range(1, 7)}
    text = "".join(f"{p}::{name}." + " " for name, p in chances.items())
    model = plang.parse(text + "".join(f"top :- {a}, {b}. " for a, b in combinations(chances, 2)))
    monkeypatch.setattr(why._Explaining, "exactly", refuse)
    found = model.why("top", seed=0)
    total = sum(a * b for a, b in combinations(chances.values(), 2))
    assert not found.exact
    assert found.bounds == pytest.approx((total, total), rel=1e-3, abs=0)
    assert (found.proof_count, causes_of(found.proofs[0])) == (15, {"e5", "e6"})
    for name, p in chances.items():
        others = sum(chances.values()) - p
        assert found.importance[name].fussell_vesely == pytest.approx(p * others / total, rel=0.05)
        assert found.gradients[name] == pytest.approx(others, rel=0.05)
