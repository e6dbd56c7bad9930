"""What a picture says of a model. The numbers are worked out by hand."""

import struct
from pathlib import Path

import pytest

import plang
from plang.tasks.diagram import diagram_of
from plang.tasks.diagram.readings import read

EXAMPLES = Path(__file__).parents[2] / "examples"
ARROWS = {"cause": "->", "negation": "-|", "information": "..>", "undirected": "--"}
LAWN = "0.2::rain. 0.5::hose :- \\+rain. wet :- rain. wet :- hose. 0.1::owl. query(rain)."


class Seen:
    def __init__(self, model, *queries, **options):
        model = plang.parse(model) if isinstance(model, str) else plang.load(model)
        with model.job(options, *queries) as job:
            diagram = diagram_of(job, queries)
            readings = read(job, diagram).nodes
        titles = [node.title for node in diagram.nodes]
        forced = {at for at, own in enumerate(readings) if own.mark == "forced"}
        self.notes, self.readings = diagram.notes, dict(zip(titles, readings, strict=True))
        self.kinds = {node.title: node.kind for node in diagram.nodes}
        self.links = {
            f"{titles[link.source]} {ARROWS[link.kind]} {titles[link.target]}"
            for link in diagram.links
            if not link.is_cut(forced)
        }

    def bars(self, title):
        return {bar.name: round(bar.probability, 6) for bar in self.readings[title].bars if bar}


def test_the_whole_model_unless_less_is_asked_for():
    whole = Seen(LAWN)
    assert set(whole.kinds) == {"rain", "hose", "wet", "owl"}
    assert whole.links == {"rain -| hose", "rain -> wet", "hose -> wet"}
    assert whole.bars("wet") == {"true": 0.6, "false": 0.4}
    assert set(Seen(LAWN, "hose").kinds) == {"rain", "hose"}


def test_a_joint_tables_atoms_are_linked():
    links = Seen(EXAMPLES / "dentist.pl").links
    assert links == {"cavity -- toothache", "cavity -- catch", "toothache -- catch"}


def test_a_librarys_helpers_are_folded_away():
    seen = Seen(EXAMPLES / "weather.pl")
    days = {f"weather({day},_) -> weather({day + 1},_)" for day in (1, 2)}
    assert seen.links == days | {f"weather({day},_) -> carries({day},_)" for day in (1, 2)}
    assert seen.bars("weather(2,_)") == pytest.approx({"rain": 0.883, "sun": 0.117}, abs=1e-3)
    forced = Seen(EXAMPLES / "weather.pl", do={"weather(2,sun)": True, "weather(2,rain)": False})
    assert forced.links == {"weather(1,_) -> carries(1,_)"}  # the library's chain goes on unforced
    assert all(link.startswith("link(") for link in Seen(EXAMPLES / "reliability.pl").links)


def test_only_atoms_that_exclude_each_other_share_a_node():
    seen = Seen("0.2::red; 0.5::blue. 0.5::c(a); 0.5::c(b). c(a) :- red. 1/4::d(1); 3/4::d(2).")
    assert seen.bars("red ; blue") == {"red": 0.2, "blue": 0.5, "(none)": 0.3}
    assert seen.bars("d(_)") == {"1": 0.25, "2": 0.75}
    assert seen.bars("c(a)")["true"] == 0.6 and "c(a) -- c(b)" in seen.links
    assert Seen("1/4::d(1); 3/4::d(2).", "d(1)").bars("d(_)") == {"1": 0.25, "2": 0.75}


def test_decisions_and_utilities():
    path = EXAMPLES / "fire_decisions.pl"
    seen = Seen(path)
    assert (seen.kinds["phone"], seen.kinds["utility"]) == ("decision", "utility")
    assert {"report ..> check", "burns -> utility", "phone -| burns"} <= seen.links
    assert not seen.bars("burns") and seen.bars("fire")["true"] == 0.01
    decided = Seen(path, do={"check": True, "phone": False})
    assert decided.readings["utility"].remark == "expected -70"  # -20, and 0.01 of -5000
    dot = plang.load(path).draw().dot
    assert "shape=diamond" in dot and dot.count("penwidth=2") == 2


@pytest.mark.parametrize("text, options", [(LAWN, {"do": ["hose"]}), (f"{LAWN} do(hose).", {})])
def test_an_intervention_cuts_the_links_into_its_node(text, options):
    seen = Seen(text, **options)
    assert seen.links == {"rain -> wet", "hose -> wet"}
    assert (seen.readings["hose"].mark, seen.bars("wet")["true"]) == ("forced", 1)


def test_a_continuous_variable_stands_between_its_causes_and_its_effects():
    text = """0.4::summer. cool :- temp < 24. odd :- summer, temp < 0. wind ~ uniform(0, 9).
        temp ~ normal(24, 3) :- summer. temp ~ normal(24, 5) :- \\+summer."""
    seen = Seen(text)
    assert seen.links == {"summer -> temp", "temp -> cool", "temp -> odd", "summer -> odd"}
    assert seen.kinds["wind"] == "continuous" and seen.bars("cool")["true"] == 0.5
    assert Seen(text, evidence=["temp ~= 20"]).readings["temp"].mark == "observed"


def test_what_cannot_be_listed_or_numbered_is_said():
    seen = Seen("0.5::heads(C). two :- heads(1), heads(2). t(_)::a. b :- a.")
    assert seen.bars("two")["true"] == 0.25 and "heads/1" in seen.notes[0]
    assert (seen.bars("b"), seen.readings["b"].remark) == ({}, "yet to be learned")
    vast = Seen("0.5::a(X) :- between(1, 600, X). query(a(1)).")
    assert set(vast.kinds) == {"a(1)"} and "limit" in vast.notes[0]


def test_a_soft_formula_joins_its_atoms():
    assert Seen("0.5::a. 0.5::b. 0.5::c. 1 :~ a <=> b.").links == {"a -- b"}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.pl")), ids=lambda path: path.stem)
def test_each_example_fits_a_page(path):
    if path.stem == "meningitis":
        with pytest.raises(plang.PlangError, match="no model to draw"):
            plang.load(path).draw()
    else:
        assert max(struct.unpack(">II", plang.load(path).draw().png()[16:24])) < 1400
