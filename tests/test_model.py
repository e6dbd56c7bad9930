"""What a model keeps between calls, and what it refuses. Expected values are worked by hand."""

import math
import pickle

import pytest

import plang
from workloads.families import FAMILIES

LAWN = "0.3::rain. 0.5::hose. 0.9::wet :- rain. 0.7::wet :- hose. evidence(wet). query(rain)."
PICNIC = "0.3::rain. ?::coat. cold :- rain, \\+coat. utility(cold, -100). utility(coat, -20)."
PUMP = "0.8::lasts. fluent(on). next(on) :- on, lasts. utility(on, 1)."


def test_a_pickled_model_gives_the_same_answers():
    items = list(range(3000))
    text = f"0.3::a. long({items}). b :- a, long(_), size(2), root(4, 2.0). query(b)."
    model = plang.parse(text, facts={"size": [2]}, functions={"root": math.sqrt})
    model.query(do={"a": True})
    assert pickle.loads(pickle.dumps(model)).query()["b"] == pytest.approx(0.3)


def test_a_learned_model_and_a_network_can_be_pickled(tmp_path):
    learned = plang.parse("t(_)::a.").learn({"a": [True, False, False, False]})
    copy = pickle.loads(pickle.dumps(learned))
    assert (copy.parameters, copy.fit.source()) == ([0.25], "0.25::a.")
    (tmp_path / "a.uai").write_text("BAYES 1 2 1 1 0 2 0.25 0.75")
    network = pickle.loads(pickle.dumps(plang.load(tmp_path / "a.uai")))
    assert network.query()["0=1"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("text", "ask", "fact", "expected"),
    [
        (LAWN, lambda m, **o: m.mpe(**o).probability, "rain", 0.4365 / 0.8765),
        (LAWN, lambda m, **o: m.map(**o).probability, "rain", 0.8415 / 0.8765),
        (PICNIC, lambda m, **o: m.decide(**o).utility, "rain", -20),
        (PUMP, lambda m, **o: m.plan(0.5, **o).values["[on]"], "lasts", 1 / 0.55),
    ],
)
def test_another_probability_needs_no_new_plan(text, ask, fact, expected):
    model, stages = plang.parse(text), []
    for probability in (0.1, 0.2, 0.3):
        ask(model, set={fact: probability})
    assert ask(model, set={fact: 0.9}, log=stages.append) == pytest.approx(expected)
    assert not [stage for stage in stages if stage.startswith(("ground", "planner"))]


@pytest.mark.parametrize("task", ["mpe", "map", "sample", "decide"])
def test_a_method_that_would_have_no_effect_is_refused(task):
    with pytest.raises(plang.PlangError, match=f"`{task}` cannot use the method `enumerate`"):
        getattr(plang.parse(LAWN), task)(method="enumerate")


def test_why_says_when_its_proofs_may_not_be_the_likeliest():
    text = "0.01::p(X) :- between(1, 99, X). any :- p(_). few :- p(1) ; p(2)."
    assert "may not be the likeliest" in plang.parse(text).why("any", evidence="few").text()
    assert plang.parse(text).why("any").proven_likeliest
    assert plang.parse(text).why("few", proofs=1).proven_likeliest


def test_why_weighs_observations_that_are_very_rare():
    model = plang.parse("1e-120::a. 0.5::b. 0.5::d. c :- a, b. evidence(a). evidence(b ; d).")
    expected = {"a": 1e-120 * 2 / 3, "b;d": 0.5}
    assert model.why("c").influences == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.filterwarnings("error")
def test_why_refuses_a_derivative_that_overflows():
    with pytest.raises(plang.Untrustworthy, match="too large to hold"):
        plang.parse("1e-320::a. 0.5::b. c :- a, b. evidence(a).").why("c")


def test_a_model_keeps_the_files_that_it_consulted_as_they_were(tmp_path):
    network = "variable n { type discrete [2] { y, no }; } probability (n) { table 0.5, 0.5; }"
    files = {"i.pl": "0.3::a.", "t.csv": "name\nann\n", "n.bif": network}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "m.pl").write_text(
        ":- use_module(library(db)). :- consult(i). :- csv_load('t.csv', t). :- consult('n.bif')."
        " 0.1::other. all :- a, t(ann), n(y)."
    )
    model = plang.load(tmp_path / "m.pl")
    for name in files:
        (tmp_path / name).unlink()
    assert model.why("all").probability == pytest.approx(0.15)
    assert model.query("all", do={"other": True})["all"] == pytest.approx(0.15)
    with pytest.raises(plang.PlangError):
        model.query("typo")
    assert model.query("all")["all"] == pytest.approx(0.15)


def test_a_kept_plan_does_not_stand_in_the_way_of_less_memory():
    text = FAMILIES["grid"](17, 0)
    model = plang.parse(text)
    wanted, *_ = (dict(model.run()) for _ in range(3))
    assert dict(model.run(memory="2M", method="exact")) == pytest.approx(wanted)
