"""A fixed number of draws: how many there are, what they earn, and how they are shown."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest

import plang
from plang.infer.sampling.counted import Tally
from plang.ui.cli import main

LAWN = """0.2::rain. :- cpt(wet, [rain], [[t, 0.9], [f, 0.1]]). query(rain)."""
RAIN_IF_WET = 0.18 / (0.18 + 0.08)


@pytest.mark.parametrize("count", [1, 7, 65, 1000])
def test_there_are_exactly_so_many_worlds(count):
    answers = plang.parse(LAWN).query(draws=count, seed=1)
    assert (answers.estimates[0].draws, answers.exact) == (count, False)
    assert answers["rain"] * count == pytest.approx(round(answers["rain"] * count))


@pytest.mark.parametrize("count", [1, 2, 5, 20, 100])
def test_the_interval_covers_however_few_draws_count(count):
    hits = np.arange(count + 1.0)
    sums = np.column_stack([hits, np.full(count + 1, count)])
    means, reach = (each[:, 0] for each in Tally(sums, sums).estimates())
    for p in np.linspace(0.001, 0.999, 200):
        chances = [math.comb(count, k) * p**k * (1 - p) ** (count - k) for k in range(count + 1)]
        assert np.dot(chances, abs(means - p) <= reach) >= 0.945


def test_the_interval_covers_where_heavy_worlds_are_rare():
    rng = np.random.default_rng(0)
    for count, rare, light in [(10, 0.1, 0.1), (100, 0.01, 0.01), (1000, 0.002, 0.001)]:
        heavy = rng.binomial(count, rare, 4000)
        sums = [np.column_stack([heavy, heavy + (count - heavy) * light**n]) for n in (1, 2)]
        means, reach = Tally(*sums).estimates()
        assert (abs(means - rare / (rare + (1 - rare) * light)) <= reach).mean() >= 0.95


@pytest.mark.parametrize("method", ["sample", "rejection"])
def test_the_draws_that_are_shown_are_those_that_are_counted(method):
    model, options = plang.parse(LAWN), {"evidence": "wet", "method": method, "seed": 3}
    steps = model.steps(draws=200, first=200, **options)
    (run,) = steps.runs
    pairs = list(zip(run.worlds, run.weights, strict=True))
    for world, weight in pairs:
        if method == "rejection":
            assert weight == (world["wet"] == "true")
        else:
            assert weight == pytest.approx(0.9 if world["rain"] == "true" else 0.1)
    by_hand = sum(weight for world, weight in pairs if world["rain"] == "true") / sum(run.weights)
    assert len(pairs) == 200
    assert steps.answers["rain"] == pytest.approx(by_hand)
    assert model.query(draws=200, **options)["rain"] == pytest.approx(by_hand)
    assert abs(by_hand - RAIN_IF_WET) < 3 * steps.answers.standard_errors["rain"]
    assert run.curves[0].estimates[-1] == pytest.approx(by_hand)
    assert run.curves[0].exact == pytest.approx(RAIN_IF_WET)
    assert steps.answers.log_evidence == pytest.approx(math.log(0.26), abs=0.4)
    assert max(map(len, steps.text().splitlines())) <= 80


def test_a_program_too_wide_for_tables_is_sampled_on_its_choices():
    model = plang.parse("0.02::c(N) :- between(1, 30, N). x :- c(_). evidence(x). query(c(1)).")
    steps = model.steps(draws=3000, method="rejection", seed=0)
    assert list(steps.runs[0].worlds[0]) == ["c(1)", "x"]
    assert steps.answers["c(1)"] == pytest.approx(0.02 / (1 - 0.98**30), abs=0.02)


def test_no_accepted_draw_gives_no_number():
    model = plang.parse("1e-9::a. 0.5::b. query(b). query(b | a).")
    with pytest.raises(plang.PlangError, match="no world agrees") as caught:
        model.query(draws=50, method="rejection", seed=0)
    assert list(caught.value.answers) == ["b"]
    with pytest.raises(plang.ImpossibleEvidence):
        plang.parse("0.5::a. b :- a. query(a).").query(evidence=["b", "\\+a"], draws=50)


def test_other_commands_take_the_draws_or_refuse_them():
    model = plang.parse("0.5::n(1); 0.5::n(3).")
    assert float(model.expect("N", "n(N)", draws=1, seed=0)) in (1, 3)
    assert len(model.sample("n(1)", draws=5)) == 5
    for options in ({"method": "exact"}, {"precision": 0.1}, {"draws": 0}):
        with pytest.raises(plang.PlangError, match="draws"):
            model.query("n(1)", **{"draws": 5} | options)
    with pytest.raises(plang.PlangError, match="draws"):
        model.mpe("n(1)", draws=5)


def test_the_plot_is_a_file_in_which_names_are_text(tmp_path, capsys):
    (program := tmp_path / "a.pl").write_text("0.3::'<a&>'. query('<a&>').", encoding="utf-8")
    assert main(["run", str(program), "--draws", "100", "--plot", str(tmp_path / "a.svg")]) == 0
    assert capsys.readouterr().out.count("\n") == 1
    assert "P('<a&>')" in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert main(["run", str(program), "--plot", str(program)]) == 1


@pytest.mark.parametrize("method", ["sample", "rejection"])
@pytest.mark.parametrize(
    ("text", "log_odds"),
    [(f"0.5::a. {w} :~ a. {w - 1} :~ \\+a.", 1) for w in (300, 700.5, 745.5, 1000)]
    + [
        (
            f"0.5::a. t ~ normal(0, 1) :- a. t ~ normal(0.02, 1) :- \\+a. evidence(t ~= {x}).",
            0.0002 - 0.02 * x,
        )
        for x in (10, 21, 37.3, 37.4)
    ],
)
def test_extreme_weights_give_a_true_interval_or_none(text, log_odds, method):
    try:
        answers = plang.parse(text).query("a", draws=10_000, method=method, seed=1)
    except plang.Untrustworthy:
        return
    assert abs(answers["a"] - 1 / (1 + math.exp(-log_odds))) <= 3 * answers.standard_errors["a"]
