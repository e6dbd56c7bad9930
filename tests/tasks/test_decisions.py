"""mpe, map, expect, gradient, decide and plan, against brute force over random programs."""

import itertools
import math
from random import Random

import numpy as np
import pytest
from oracles.stories import (
    Story,
    best_utility,
    literal,
    model_of,
    posterior,
    random_diagram,
    random_story,
    utility_of,
)

import plang
from plang.errors import ImpossibleEvidence, PlangError


@pytest.mark.parametrize("seed", range(25))
def test_mpe_and_map(seed):
    story, rng = random_story(seed)
    asked, seen, truth = rng.sample(story.atoms, 2), rng.choice(story.atoms), rng.random() < 0.5
    if not posterior(story.worlds(), [], seen, truth):
        return
    model = story.model(f"evidence({literal((seen, truth))}).", *(f"query({a})." for a in asked))
    for found, atoms in ((model.map(), asked), (model.mpe(), story.below([*asked, seen]))):
        assert set(found.assignment) == set(atoms)
        table = posterior(story.worlds(), found.assignment, seen, truth)
        assert found.exact
        assert found.probability == pytest.approx(max(table.values()))
        assert table[tuple(found.assignment.values())] == pytest.approx(found.probability)


def test_mpe_of_a_wide_disjunction():
    model = plang.parse("P::cause(I) :- between(1, 80, I), P is I / 200. effect :- cause(_).")
    found = model.mpe(evidence={"effect": True})
    assert {name for name, holds in found.assignment.items() if holds} == {"effect", "cause(80)"}
    none = math.prod(1 - i / 200 for i in range(1, 81))
    assert found.exact
    assert found.probability == pytest.approx(none * 0.4 / 0.6 / (1 - none))


def test_a_search_is_marked_as_not_proven():
    model = plang.parse("0.4::a. 0.7::b. 0.6::c :- a. 0.45::c :- b. query(c).")
    found = model.mpe(method="sample", seed=1)
    assert found.assignment == {"a": False, "b": True, "c": False}
    assert found.probability == pytest.approx(0.6 * 0.7 * 0.55)
    assert not found.exact
    assert "not proven" in found.text()


def test_a_search_sums_out_what_is_hidden():
    """The heaviest world has `a`, but the many worlds without it weigh more together."""
    text = "0.3::a. 0.5::h(I) :- between(1, 4, I), \\+a. 0.1::e :- h(_). 0.1::e. query(a)."
    found = plang.parse(text).map(evidence={"e": False}, method="sample", seed=0)
    assert found.assignment == {"a": False}
    assert found.probability == pytest.approx(0.7 * 0.95**4 / (0.3 + 0.7 * 0.95**4))


def test_a_search_through_recursion():
    model = plang.parse("0.3::a. 0.2::b. 0.9::a :- b. 0.6::b :- a. evidence(a). query(b).")
    found = model.mpe(method="sample", seed=0)
    both, alone = 0.3 * (1 - 0.8 * 0.4) + 0.7 * 0.2 * 0.9, 0.3 * 0.8 * 0.4
    assert found.assignment == {"a": True, "b": True}
    assert found.probability == pytest.approx(both / (both + alone))


NETWORK = """
network n {}
variable Die { type discrete [3] {1, 2, 6}; }
variable Win { type discrete [2] {yes, no}; }
probability (Die) { table 0.4, 0.35, 0.25; }
probability (Win | Die) { (1) 0.5, 0.5; (2) 0.1, 0.9; (6) 0.9, 0.1; }
"""


def test_tasks_on_a_network(tmp_path):
    (path := tmp_path / "die.bif").write_text(NETWORK)
    model = plang.load(path)
    assert model.mpe().text().splitlines()[:2] == ["Die=2", "Win=no"]
    assert model.mpe().probability == pytest.approx(0.35 * 0.9)
    assert model.map("Die").text().splitlines()[0] == "Die=1"
    assert model.map("Die=1").assignment == {"Die=1": False}
    assert model.map("Die", evidence={"Win": "yes"}).probability == pytest.approx(0.225 / 0.46)
    assert model.expect("N", "Die=N").expectation == pytest.approx(0.4 + 0.7 + 1.5)
    slope = model.gradient({"Die=6": 0.25}, "Win=yes").derivatives[0, 0]
    assert slope == pytest.approx(0.9 - (0.4 * 0.5 + 0.35 * 0.1) / 0.75)
    (stakes := tmp_path / "bet.pl").write_text(
        "?::bet. paid :- bet, 'Win'(yes). utility(paid, 10). utility(bet, -4)."
    )
    assert plang.load(path, stakes).decide().utility == pytest.approx(0.6)


def test_expectation():
    model = plang.parse("0.5::sold(a, 10). 0.25::sold(b, 4). evidence(sold(a, 10) ; sold(b, 4)).")
    assert model.expect("N", "sold(_, N)").expectation == pytest.approx((5 + 1) / 0.625)
    assert model.expect("N * N", "sold(b, N)").expectation == pytest.approx(4 / 0.625)
    assert model.expect("1", "sold(_, _)").expectation == pytest.approx(0.75 / 0.625)
    for number in ("M", "X"):
        with pytest.raises(PlangError, match=r"does not occur|not a finite number"):
            model.expect(number, "sold(X, N)")


@pytest.mark.parametrize("seed", range(10))
def test_gradient(seed):
    def answers(p, q, r):
        story = Story(Random(seed))
        story.add(["p"], [p])
        story.add(["q", "r"], [q, r])
        story.grow(3)
        story.add(["e"], [0.3])
        story.add(["e"], [0.6], [(story.atoms[-2], True)])
        worlds, asked = story.worlds(), story.atoms[3:5]
        return story, asked, [posterior(worlds, [a], "e", True).get((True,), 0) for a in asked]

    batch = np.array([[0.3, 0.2, 0.5], [0.0, 0.6, 0.0], [1.0, 0.0, 0.1]])
    story, asked, _ = answers(0.5, 0.3, 0.3)
    found = story.model().gradient(dict(zip("pqr", batch.T, strict=True)), *asked, evidence="e")
    for row, point in enumerate(batch):
        np.testing.assert_allclose(found.probabilities[row], answers(*point)[2], atol=1e-12)
        for column, step in enumerate(1e-6 * np.eye(3)):
            moved = np.subtract(answers(*point + step)[2], answers(*point - step)[2])
            np.testing.assert_allclose(found.derivatives[row, :, column], moved / 2e-6, atol=1e-6)


def test_gradient_of_a_softmax():
    model = plang.parse("0.5::d(I,0); 0.5::d(I,1) :- between(1,2,I). same :- d(1,X), d(2,X).")
    found = model.gradient({"d(1,_)": [[0.2, 0.8]], "d(2,_)": [0.9, 0.1]}, "same")
    assert found.parameters == ["d(1,0)", "d(1,1)", "d(2,0)", "d(2,1)"]
    np.testing.assert_allclose(found.probabilities, [[0.26]])
    np.testing.assert_allclose(found.derivatives[0, 0], np.array([0.9, 0.1, 0.2, 0.8]) - 0.26)


@pytest.mark.parametrize("sight", [0, 1, 2])
@pytest.mark.parametrize("seed", range(12))
def test_decide(seed, sight):
    story, seen, stakes = random_diagram(seed, sight)
    given = story.atoms[0] if seed % 2 else None
    advice = model_of(story, seen, stakes).decide(evidence=given, all=True)
    assert advice.exact
    assert advice.utility == pytest.approx(best_utility(story, seen, stakes, given))

    class Advised:
        def __getitem__(self, key):
            first, context = key
            shown = ",".join(map(literal, zip(seen[first], context, strict=True)))
            for head in (first, first + "x"):
                if advice.decisions.get(head) or advice.policy.get(head, {}).get(shown):
                    return head
            return None

    assert utility_of(story, seen, stakes, Advised(), given) == pytest.approx(advice.utility)
    if not sight:
        for taken, _, utility in advice.ranking:
            strategy = {(d, ()): next((t for t in taken if t.startswith(d)), None) for d in seen}
            assert utility == pytest.approx(utility_of(story, seen, stakes, strategy, given))
        assert advice.ranking[0].utility == pytest.approx(advice.utility)


@pytest.mark.parametrize("seed", range(8))
def test_value_of_information(seed):
    story, seen, stakes = random_diagram(seed, 0)
    atom = story.atoms[0]
    advice = model_of(story, seen, stakes).decide(value_of=[atom])
    informed = best_utility(story, {decision: [atom] for decision in seen}, stakes)
    assert advice.information[atom] == pytest.approx(informed - advice.utility, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rival", [False, True])
def test_many_decisions_behind_one_utility(seed, rival):
    rng = np.random.default_rng(seed)
    reach, costs = rng.uniform(0.05, 0.4, (12, 4)).round(2), rng.uniform(1, 2.5, 12).round(2)
    lines = [f"?::d({i}). utility(d({i}), -{cost})." for i, cost in enumerate(costs)]
    lines += [f"{p}::won({j}) :- d({i})." for (i, j), p in np.ndenumerate(reach)]
    lines += ["utility(won(_), 6).", "both :- d(0), d(1). utility(both, 3)." * rival]
    advice = plang.parse("\n".join(lines)).decide()
    every = np.array(list(itertools.product([0, 1], repeat=12)))
    worth = 6 * (1 - (1 - every[:, :, None] * reach).prod(axis=1)).sum(axis=1) - every @ costs
    worth += 3 * rival * every[:, 0] * every[:, 1]
    assert advice.method == ("variable elimination" if rival else "branch and bound")
    assert advice.utility == pytest.approx(worth.max())


def test_independent_decisions_are_not_multiplied():
    advice = plang.parse(
        "n(I) :- between(1, 200, I). ?::d(I) :- n(I). 0.5::w(I) :- d(I). "
        "utility(w(I), I) :- n(I). utility(d(I), -50) :- n(I)."
    ).decide()
    assert advice.exact
    assert advice.utility == pytest.approx(sum(i / 2 - 50 for i in range(101, 201)))
    assert not advice.decisions["d(100)"]  # a tie is no reason to act


def test_a_tangle_of_decisions_is_searched_and_marked():
    advice = plang.parse(
        "n(I) :- between(1, 40, I). ?::d(I) :- n(I). 0.5::off :- n(I), \\+d(I). "
        "utility(off, -1e13). utility(d(I), 100) :- n(I)."
    ).decide()
    assert not advice.exact
    assert all(advice.decisions.values())


def test_a_decision_whose_clause_does_not_apply_is_not_made():
    advice = plang.parse("?::play. ?::bet(a); ?::bet(b) :- play. utility(bet(_), -1).").decide(
        all=True
    )
    assert advice.decisions == {"play": False, "bet(a)": False, "bet(b)": False}
    assert [option.decisions for option in advice.ranking][:1] == [[]]
    assert len(advice.ranking) == 3


@pytest.mark.parametrize("discount", [0.0, 0.9, 0.999])
@pytest.mark.parametrize("seed", range(5))
def test_plan(seed, discount):
    story, fluents, acts = Story(Random(seed)), ["f", "g", "h"], ["go", "stay", "wait"]
    story.atoms += fluents
    story.add(acts, None)
    story.grow(2)
    causes = list(story.atoms)
    for fluent in fluents * 2:
        body = [(cause, story.rng.random() < 0.7) for cause in story.rng.sample(causes, 2)]
        story.add([f"next({fluent})"], [story.rng.choice([0.4, 0.8, 1.0])], body)
    stakes = {atom: story.rng.randint(-10, 10) for atom in story.atoms}
    found = story.model(
        *(f"fluent({fluent})." for fluent in fluents),
        *(f"utility({atom}, {amount})." for atom, amount in stakes.items()),
    ).plan(discount)

    def worth(state, act):
        total = 0
        for true, odds in story.worlds(
            lambda *_: act, filter(None, state[1:-1].split(","))
        ).items():
            following = f"[{','.join(f for f in fluents if f'next({f})' in true)}]"
            total += odds * (sum(map(stakes.get, true)) + discount * found.values[following])
        return total

    assert len(found.values) == 8
    for state, value in found.values.items():  # Bellman's equation has one solution
        assert max(worth(state, act) for act in acts) == pytest.approx(value, abs=1e-7)
        assert worth(state, *found.policy[state]) == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        ("decide", "?::d.", "nothing is at stake"),
        ("decide", "?::d. utility(d, lots).", "not a finite number"),
        (
            "decide",
            "?::d. a :- d. evidence(a). utility(d, 1).",
            "evidence depends on this decision",
        ),
        ("decide", "?::d. utility(d, 1e308).", "cannot be larger"),
        ("decide", "?::d. 1 :~ d. utility(d, 1).", "soft formula depends"),
        (
            "decide",
            "?::d. a :- d. :- sees(d, [a]). utility(d, 1).",
            "depends on the decision itself",
        ),
        ("decide", "?::d. 0.5::a. :- sees(a, [d]). utility(d, 1).", "not a decision"),
        ("decide", "?::d. 0.5::a. :- sees(d, a). utility(d, 1).", "not a list"),
        ("plan", "?::d. utility(d, 1).", "no state"),
        ("plan", "fluent(a). 0.5::a. next(a). utility(a, 1).", "cannot have facts or rules"),
        ("map", "0.5::a.", "nothing is queried"),
        ("map", "0.5::a. 0.5::b. query(a | b).", "condition of its own"),
        ("mpe", "0.5::a.", "nothing to explain"),
    ],
)
def test_mistakes(task, text, message):
    with pytest.raises(PlangError, match=message):
        getattr(plang.parse(text), task)()


@pytest.mark.parametrize("task", ["mpe", "map", "decide"])
def test_impossible_evidence(task):
    text = "0.5::a. 0.5::b. x :- a, b. x :- \\+a, \\+b. y :- a, \\+b. y :- b, \\+a. query(a)."
    with pytest.raises(ImpossibleEvidence):
        getattr(plang.parse(text + " ?::d. utility(d, 1)."), task)(evidence=["x", "y"])


PUMP = """fluent(w). fluent(z). 0.5::next(z). ?::r. 0.8::next(w) :- w. next(w) :- r.
utility(w, 10). utility(r, -15). utility(z, -{})."""


@pytest.mark.parametrize("cost", ["1", "1e6", "1e9", "1e10"])
def test_an_unrelated_cost_changes_no_plan(cost):
    """A working pump is worth 10 / (1 - 0.8 * 0.999), which is more than a repair costs."""
    found = plang.parse(PUMP.format(cost)).plan(0.999).policy
    assert found == {"[]": ["r"], "[z]": ["r"], "[w]": [], "[w,z]": []}


def test_a_plan_that_rounding_would_choose_is_refused():
    with pytest.raises(plang.OutOfReach, match="rounding would choose"):
        plang.parse(PUMP.format("1e15")).plan(0.999)


@pytest.mark.parametrize("p", [1e-3, 1e-5, 1e-6, 1e-7, 1e-9])
def test_a_slow_gain_is_taken_or_the_plan_is_refused(p):
    text = f"fluent(w). ?::r. next(w) :- w. {p}::next(w) :- r. utility(w, 1). utility(r, -0.1)."
    try:
        found = plang.parse(text).plan(g := 1 - p)
    except plang.OutOfReach:
        assert p < 1e-5
    else:
        assert found.policy["[]"] == ["r"]
        wanted = (g * p / (1 - g) - 0.1) / (1 - g * (1 - p))
        assert found.values == pytest.approx({"[]": wanted, "[w]": 1 / (1 - g)}, rel=1e-6)


def test_mpe_shows_nothing_of_how_an_open_predicate_picks():
    text = "t(1). t(2). :- open_predicate(o(one(t))). 0.9::seen :- o(1). 0.2::seen. evidence(seen)."
    found = plang.parse(text).mpe()
    assert found.assignment == {"o(1)": True, "seen": True}
    assert found.probability == pytest.approx(0.92 / (0.92 + 0.2))
