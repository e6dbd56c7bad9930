"""Asking for some value, and for a number's distribution. The expected values are closed forms."""

import math
from pathlib import Path
from statistics import NormalDist

import pytest

import plang

FACES = "; ".join(f"1/6::die(D, {n})" for n in range(1, 7))
DICE = f"{FACES} :- (D = a ; D = b). die(X) :- die(a, X)."
HEAT = "0.4::summer. temp ~ normal(24, 3) :- summer. temp ~ normal(8, 5) :- \\+ summer."


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("die < 4", 1 / 2),
        ("die =< 4", 4 / 6),
        ("die * die > 9", 1 / 2),
        ("\\+ die < 2 | die mod 2 =:= 1", 2 / 3),
        ("die(a) + die(b) =:= 7", 1 / 6),
        ("some(die(X), X < 4)", 1 / 2),
        ("some(die(_, 6))", 11 / 36),
        ("some(die(X), die(b, X)) | some(die(_, 1))", 1 / 11),
        ("\\+ some(die(_, X), X > 4)", 4 / 9),
    ],
)
def test_for_some_value(query, wanted):
    asked, written = plang.parse(DICE).query(query), plang.parse(f"{DICE} query({query}).").query()
    assert list(asked.values()) == list(written.values()) == [pytest.approx(wanted)]


def test_a_comparison_is_evidence_too_and_keeps_its_name():
    answers = plang.parse(DICE).query("die < 2", "some(die(X), X < 2)", evidence=["die =< 4"])
    assert dict(answers) == pytest.approx({"die<2": 0.25, "some(die(X),X<2)": 0.25})


def test_a_program_may_have_its_own_some():
    answers = plang.parse("0.5::some(1). 0.2::some(2). p(X) :- some(X).").query("some(_)", "p(2)")
    assert dict(answers) == pytest.approx({"some(1)": 0.5, "some(2)": 0.2, "p(2)": 0.2})


@pytest.mark.parametrize(
    ("written", "mean", "variance"),
    [
        ("normal(1e6, 2)", 1e6, 4),
        ("uniform(-1, 5)", 2, 3),
        ("exponential(4)", 1 / 4, 1 / 16),
        ("gamma(0.3, 2)", 0.6, 1.2),
        ("beta(0.5, 0.5)", 0.5, 1 / 8),
        ("poisson(300)", 300, 300),
        ("binomial(10, 0.3)", 3, 2.1),
    ],
)
def test_each_family_has_its_moments(written, mean, variance):
    found = plang.parse(f"x ~ {written}.").distribution("x")
    assert (found.mean, found.deviation**2) == pytest.approx((mean, variance), rel=1e-8)
    assert sum(own.probability for own in found.bins) == pytest.approx(1)


def test_a_mixture_is_cut_and_weighed_by_the_evidence():
    cases = [(0.4, NormalDist(24, 3)), (0.6, NormalDist(8, 5))]
    total = sum(p * own.cdf(22) for p, own in cases)
    mean = sum(p * (own.mean * own.cdf(22) - own.variance * own.pdf(22)) for p, own in cases)
    model = plang.parse(HEAT)
    model.query("temp > 3")  # an earlier cut changes nothing
    found = model.distribution("temp", evidence="temp < 22")
    assert found.mean == pytest.approx(mean / total, rel=1e-9)
    median = found.quantiles[0.5]
    assert sum(p * own.cdf(median) for p, own in cases) == pytest.approx(total / 2)
    assert model.distribution("temp", do={"summer": True}).mean == pytest.approx(24)
    assert model.distribution("temp", evidence="temp ~= 17.5").quantiles[0.025] == 17.5
    sampled = model.distribution("temp", draws=2000, seed=0)
    assert abs(sampled.mean - 14.4) < 3 * sampled.standard_error


def test_a_far_tail_keeps_its_shape():
    found = plang.parse("x ~ exponential(1).").distribution("x", evidence="x > 5000")
    assert (found.mean, found.deviation) == pytest.approx((5001, 1))


def test_a_variable_may_lack_a_value_or_be_discrete():
    found = plang.parse("0.25::on. x ~ uniform(0, 2) :- on.").distribution("x")
    assert (found.defined, found.mean) == pytest.approx((0.25, 1))
    die = plang.parse(DICE).distribution("die", evidence="die > 2")
    assert (die.mean, die.deviation) == pytest.approx((4.5, math.sqrt(1.25)))
    with pytest.raises(plang.PlangError, match="several values"):
        plang.parse("0.5::n(1). 0.5::n(2).").distribution("n")


def test_a_networks_states_may_be_numbers(tmp_path: Path):
    (path := tmp_path / "n.uai").write_text("BAYES 1 3 1 1 0 3 0.2 0.3 0.5", encoding="utf-8")
    name = (model := plang.load(path)).names()[0]
    answers = model.query(f"{name} < 1", f"{name} > 7", evidence=[f"{name} =< 1"])
    assert list(answers.values()) == pytest.approx([0.4, 0])
    assert model.distribution(name).mean == pytest.approx(1.3)


def test_a_narrow_spread_far_from_zero_shows():
    shown = plang.parse("0.5::w(1000000001); 0.5::w(1000000002).").distribution("w(_)").text()
    assert "1000000001.5" in shown
    assert "1000000001 to 1000000002" in shown


def test_a_pattern_of_random_variables_is_refused():
    with pytest.raises(plang.PlangError, match="several variables"):
        plang.parse("d(1) ~ normal(0, 1).").distribution("d(_)")


@pytest.mark.parametrize(("text", "defined"), [("n(a, 3).", 1), ("0.4::n(a, 3).", 0.4)])
def test_a_variable_with_one_value(text, defined):
    found = plang.parse(text).distribution("n(a, _)")
    assert (found.mean, found.deviation, found.defined) == pytest.approx((3, 0, defined))
