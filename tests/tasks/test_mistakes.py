"""Likely mistakes are shown beside the answers, and textbook notation is respelt."""

import json
import re
import subprocess
import sys

import pytest

import plang
from plang.errors import PlangError, Source, did_you_mean
from plang.tasks.check import check_sources, likely_mistakes
from plang.ui.cli import main

RAIN = "0.3::rain. 0.5::hose.\n"
SKY = "0.3::sky(sun); 0.7::sky(cloudy).\n"
CPT = RAIN + ":- cpt(wet, [rain], [[t, 0.9], [f, 0.1]]).\n"
ROADS = "road(paris, lyon). way(X, Y) :- road(X, Y). way(X, Y) :- way(X, Z), road(Z, Y).\n"
EXAM = "evidence(studies => passes). evidence(man(X) => mortal(X)). evidence(man(socrates)).\n"
NETWORK = """network n {}
variable A { type discrete [2] { yes, no }; }
probability (A) { table 0.2, 0.8; }
"""


def before_run(text, *asked):
    return likely_mistakes(plang.parse(text)._theory, asked)


def check(text, open_world=False):
    return list(check_sources([Source("<string>", text)], open_world))


def fixed(diagnostic):
    """The text after the quick fix that an editor makes of a hint."""
    source, start, end = diagnostic.span
    meant = re.match(r"did you mean `(.*?)`\?", diagnostic.help)[1]
    return source.text[:start] + meant + source.text[end:]


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(text, command="run", *words, name="p.pl"):
        (tmp_path / name).write_text(text)
        return main([command, name, *words]), *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("text", "culprit", "words"),
    [
        (RAIN + "evidense(rain).", "evidense", "did you mean `evidence`?"),
        (RAIN + "observe(rain).", "observe", "did you mean `evidence`?"),
        (RAIN + "qeury(rain).", "qeury", "did you mean `query`?"),
        (RAIN + "likelihood(rain, 0.8, 0.2).", "likelihood", "`:- likelihood`"),
        (RAIN + "cpt(a, [rain], [[t, 1], [f, 0]]).", "cpt", "`:- cpt`"),
        (RAIN + "query(rain). :- query(rain).", ":- query(rain).", "declares nothing"),
        (RAIN + "0.7::\\+rain.", "0.7::\\+rain.", "0.3 becomes 0.09"),
        (RAIN + "0.9::w :- rain. 1/10::not w :- rain.", "1/10::not w :- rain.", "becomes 0.81"),
        ("0.7::\\+rain.", "0.7::\\+rain.", "`0.3::rain.`"),
        (RAIN + "0.7::no_rain.", "no_rain", "not the negation of `rain`"),
        (RAIN + "0.7::~rain.", "~rain", "not the negation of `rain`"),
        (RAIN + "rain.", "rain.", "`evidence(rain).`"),
        (SKY + "sky(sun).", "sky(sun).", "`evidence(sky(sun)).`"),
        (CPT + "0.2::wet.", "0.2::wet.", "has a table"),
        (CPT + "wet.", "wet.", "`evidence(wet).`"),
        (CPT + "wet :- hose.", "wet :- hose.", "a parent"),
        (CPT + ":- cpt(wet, [hose], [[t, 0.9], [f, 0.1]]).", "wet", "keep one table"),
        (RAIN + ":- cpt(c(P), [rain], [[t, 1], [f, 0]]). c(ann).", "c(ann).", "has a table"),
        (":- joint([a, b], [[t, t, 0.5], [f, f, 0.5]]). 0.1::b.", "0.1::b.", "has a table"),
        (RAIN + "0.9::wet :- rain | hose.", "|", "a rule's body"),
        (RAIN + "wet :- \\+ (rain | hose).", "|", "a rule's body"),
        (RAIN + "evidence(rain | hose).", "|", "in evidence"),
        (SKY + "query(sky(snu)).", "snu", "did you mean `sun`?"),
        (SKY + "query(sky = snu).", "snu", "did you mean `sun`?"),
        (SKY + 'query(sky("sun")).', '"sun"', "did you mean `sun`?"),
        (SKY + "evidence(sky(snow), false).", "snow", "its values are `sun`, `cloudy`"),
        (SKY + "dark :- sky(clody).", "clody", "did you mean `cloudy`?"),
        (SKY + "2 :~ sky(snu).", "snu", "did you mean `sun`?"),
        (ROADS + "query(way(pairs, _)).", "pairs", "did you mean `paris`?"),
        (SKY + "dark :- sky = cloudy.", "sky = cloudy", "`sky(cloudy)`"),
        (RAIN + "dry :- rain = false.", "rain = false", "`\\+rain`"),
        ("s(a). ill(Person) :- s(Persn), s(Person).", "Persn", "`Person`"),
    ],
)
def test_a_run_and_check_both_find(text, culprit, words):
    (found,) = before_run(text)
    assert (found.severity, found.span.text) == ("warning", culprit)
    assert words in str(found)
    assert str(found) in map(str, check(text))
    if found.help.startswith("did you mean"):
        assert before_run(fixed(found)) == []


@pytest.mark.parametrize(
    "text",
    [
        RAIN + "0.7::\\+rain :- hose.",
        RAIN + "0.2::\\+rain.",
        "0.3::rain; 0.7::\\+rain.",
        "0.3::a. 0.2::a. 0.5::heads(C). heads(c1).",
        CPT + "0.5::\\+wet :- hose.",
        "s(0, a). p(1, V) :- s(0, V). :- cpt(s(T, [a, b]), [p(T, _)], [[a, 0.5, 0.5]]).",
        RAIN + "query(rain | hose). first(X, [X|_]). s --> [a] | [b].",
        "1/2::die(1); 1/2::die(2). query(die(7)).",
        ROADS + "query(way(lyon, paris)). query(way(berlin, _)).",
        "0.5::at(room1). query(at(room2)).",
        "p(jon). p(john). 0.5::ill(jon). query(ill(john)).",
        "0.5::heads(C). query(heads(c1)).",
        "seen(ann). go :- assertz(seen(anne)). query(seen(anne)).",
        "0.5::ill(ann). do(ill(anne)). query(ill(anne)).",
        "sees(ann, bob). joint(knee, leg). given(gift). edge(a, b). queue(a).",
        "0.1::broken(a). 0.7::halt :- broken(Part).",
        ":- style_check(-singleton). s(a). ill(X) :- s(Y).",
        RAIN + "0.7::\\+rain.  % check: ignore",
    ],
)
def test_a_run_raises_no_false_alarm(text):
    assert before_run(text) == []


def test_warnings_go_to_standard_error_alone(shell):
    text = RAIN + "wet :- rain ; hose. evidense(wet). query(rain)."
    status, out, err = shell(text)
    assert (status, out, err.count("warning:")) == (0, "rain:\t0.3\n", 1)
    status, out, err = shell(text, "run", "--json")
    assert (status, "evidense" in err, "evidense" in json.dumps(json.loads(out))) == (
        0,
        True,
        False,
    )
    assert "evidense" in shell(text, "why", "wet")[2]
    status, out, err = shell(text, "check")
    assert (status, out.count("warning:"), err) == (0, 1, "")


@pytest.mark.parametrize(
    "words",
    [["run", "-q", "sky(snu)"], ["run", "-e", "\\+sky=snu"], ["why", "sky(snu)"]],
)
def test_what_the_command_line_asks_is_looked_at(shell, words):
    assert "did you mean `sun`?" in shell(SKY, *words)[2]


def test_a_consulted_file_is_looked_at(shell, tmp_path):
    (tmp_path / "part.pl").write_text(RAIN + "0.7::\\+rain.")
    assert "part.pl:2:1" in shell(":- consult(part). query(rain).")[2]
    assert "part.pl:2:1" in shell(":- consult(part). query(rain).", "check")[1]


def test_only_the_first_warnings_are_shown(shell):
    err = shell("".join(f"p{n}(John).\n" for n in range(9)))[2]
    assert (err.count("warning:"), "`plang check` lists them" in err) == (5, True)


def test_the_work_does_not_grow_with_the_facts_and_hardly_with_the_rules():
    def calls(facts, rules):
        text = "".join(f"0.5::e(n{n}, n{n + 1}).\n" for n in range(facts))
        text += "".join(f"0.5::p{n}(X) :- e(X, n{n}).\n" for n in range(rules))
        theory, events = plang.parse(text + "query(e(n1, n2)).")._theory, []
        likely_mistakes(theory)
        sys.setprofile(lambda _, event, __: events.append(event))
        likely_mistakes(theory)
        sys.setprofile(None)
        return events.count("call")

    assert calls(5000, 5) == calls(1000, 5)
    assert calls(1000, 2400) - calls(1000, 400) <= 2000


def test_a_declaration_at_the_end_of_a_large_file_is_looked_at():
    text = "a0. " + "".join(f"a{n + 1} :- a{n}.\n" for n in range(1000)) + "evidense(a9)."
    assert [found.span.text for found in before_run(text)] == ["evidense"]


def test_a_clean_program_imports_nothing_that_explains_mistakes(tmp_path):
    (tmp_path / "p.pl").write_text("0.2::ache. 0.6::cavity :- ache. query(cavity).")
    script = "import sys, plang.ui.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "p.pl"], capture_output=True)
    modules = set(done.stdout.decode().split())
    assert "plang.tasks.check" in modules
    assert not modules & {"lark", "difflib", "plang.tasks.check.findings", "plang.ground.builtins"}


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("wet :- 0.9::rain.", "0.9::wet :- rain."),
        ("wet :- hose, rain :: 0.9.", "0.9::wet :- hose, rain."),
        ("wet :- 0.9::rain ; 0.8::hose.", "0.9::wet :- rain. 0.8::wet :- hose."),
        ("30%::a.", "0.3::a."),
        ("2.5 % :: a; 70%::b.", "0.025 :: a; 0.7::b."),
        (":- cpt(a, [], [[90%]]).", ":- cpt(a, [], [[0.9]])."),
        ("P(a) = 0.3.", "0.3::a."),
        ("p(a) = 30%.", "0.3::a."),
        ("P(~A) = 0.7", "0.3::a."),
        ("Pr(Sky=Sun | \N{NOT SIGN}Rain, hose) = 1/3.", "1/3::sky(sun) :- \\+rain, hose."),
        ("P(rain, hose) = 0.1.", "belief((rain, hose), 0.1)."),
        ("P(rain | hose)?", "query(rain | hose)."),
        ("query(P(rain)).", "query(rain)."),
        ("a = 0.3.", "0.3::a."),
        ("a :: 0.3.", "0.3::a."),
        ("0.3 a.", "0.3::a."),
        ("0.9::wet | rain.", "0.9::wet :- rain."),
        ("0.9::(wet | rain, hose).", "0.9::wet :- rain, hose."),
        ("0.3::a | 0.7::b.", "0.3::a; 0.7::b."),
        ("0.9::rain -> wet.", "0.9::wet :- rain."),
        ("0.9::rain, hose -> wet.", "0.9::wet :- rain, hose."),
        ("a :: 1/3.", "1/3::a."),
        ("a :: 1/3; b :: 1 - 1/3 :- rain.", "1/3::a; 1 - 1/3::b :- rain."),
    ],
)
def test_textbook_notation_is_respelt(wrong, right):
    with pytest.raises(PlangError) as raised:
        plang.parse(f"{RAIN}{wrong}\nquery(rain).")
    text = fixed(raised.value.diagnostic)
    assert text == f"{RAIN}{right}\nquery(rain)."
    assert [found for found in check(text) if found.severity == "error"] == []


@pytest.mark.parametrize(
    ("text", "query", "words"),
    [
        (RAIN, "P(rain | hose)", "did you mean `rain | hose`?"),
        (RAIN, "rain given hose", "write `|`"),
        (RAIN, "~rain", "write `\\+`"),
        (RAIN, "lenght([], _)", "did you mean `length`?"),
        ("30::rain.", "rain", "write `0.3`"),
        (RAIN + "0.5::wet :- 0.9::rain.", "wet", "`0.9::rain.` as a clause of its own"),
        (RAIN + "wet :- rain, 0.9.", "wet", "`0.9::wet :- rain.`"),
        (RAIN + ":- evidence(rain).", "rain", "no `:-` before it"),
    ],
)
def test_an_error_shows_the_spelling(text, query, words):
    with pytest.raises(PlangError) as raised:
        plang.parse(text).query(query)
    assert words in raised.value.diagnostic.help


def test_a_weight_may_be_data_and_a_comment_may_follow_a_number():
    model = plang.parse("a :- X = 3% three\n, assertz(0.25::b(X)), b(3).")
    assert model.query("a")["a"] == pytest.approx(0.25)


def test_no_hint_repeats_what_was_typed(shell):
    assert did_you_mean("rain", ["rain"]) is None
    status, _, err = shell(NETWORK, "run", "-q", "A=yes A=no", name="n.bif")
    assert (status, "`yes`" in err) == (1, False)
    status, _, err = shell("?::a. w :- a. utility(w, 3). evidence(w).", "decide")
    assert (status, "plang decide" in err) == (1, False)


def test_check_understands_an_open_knowledge_base(shell):
    assert check(EXAM) == check("inf :~ studies => passes.") == []
    assert [f.span.text for f in check(EXAM + "evidence(\\+ pases).")] == ["pases"]
    assert [f.span.text for f in check(EXAM + "evidence(man(a, b)).")] == ["man(a, b)"]
    assert {f.severity for f in check(RAIN + EXAM)} == {"error"}
    assert check(RAIN + EXAM, open_world=True) == []
    assert shell(RAIN + EXAM, "check", "--open")[0] == 0
    assert "`socrates`?" in shell(EXAM, "entails", "mortal(sokrates)", "--open")[2]
    assert "--open" in shell(EXAM, "entails", "passes")[2]


DIE = "; ".join(f"1/6::die({n})" for n in range(1, 7)) + ".\n"
COINS = "0.5::c(N, h); 0.5::c(N, t) :- between(1, 2, N).\n"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        (DIE + "evidence(die\\=6). query(die(1)).", 1 / 5),
        (DIE + "query(die\\=3).", 5 / 6),
        (DIE + "query(die\\==3).", 5 / 6),
        (DIE + "query(die==3).", 1 / 6),
        (DIE + "query(3=die).", 1 / 6),
        (DIE + "query(some(die=3)).", 1 / 6),
        (DIE + "query(die@<3).", 2 / 6),
        (SKY + "dark :- sky\\=sun. query(dark).", 0.7),
        (SKY + "dark :- once(cloudy == sky). query(dark).", 0.7),
        (RAIN + "query(rain\\=true).", 0.7),
        (RAIN + "same :- rain == hose. query(same).", 0.5),
        (COINS + "query(c(1) \\= c(2)).", 0.5),
        (COINS + "won(N) :- c(N) = h. query(won(1)).", 0.5),
        ("0.5::e(1); 0.5::e(5). query(e<2).", 0.5),
        ("n ~ binomial(2, 0.5). query(n \\= 2).", 0.75),
        (DIE + "0.5::e(1); 0.5::e(5). query(e+die<4).", 1 / 6),
        ("0.2::round(1, 0); 0.8::round(1, 9). query(round(1) > 3).", 0.8),
    ],
)
def test_a_comparison_of_a_name_gets_a_spelling_that_works(shell, text, meant):
    (found,) = before_run(text)
    assert "compares two constants" in found.message
    assert list(map(str, check(text))) == [str(found)]
    status, out, err = shell(fixed(found))
    assert (status, float(out.split()[-1]), err) == (0, pytest.approx(meant), "")


@pytest.mark.parametrize("words", [["-q", "some(die=3)"], ["-q", "die(1)", "-e", "die\\=6"]])
def test_a_comparison_on_the_command_line_is_looked_at(shell, words):
    assert "compares two constants" in shell(DIE, "run", *words)[2]


def test_a_sound_comparison_raises_no_alarm():
    text = "query(die=3). query(die=\\=3 | die<4). query(e<3). p(X) :- die(X), X \\= 6, X < pi."
    assert before_run(DIE + text, "\\+die=2") == check(DIE + text) == []


@pytest.mark.parametrize("first", ["0.2 :: quake", "quake :- rain", ":- dynamic(quake/0)"])
@pytest.mark.parametrize(
    "directive",
    ["cpt(a, [rain],\n [[t, 1], [f, 0]])", "use_module(library(lists))", "likelihood(rain, 1, 0)"],
)
def test_a_full_stop_is_missed_before_a_directive(first, directive):
    (found,) = check(f"{RAIN}{first} % why.\n\n:- {directive}.\n")
    assert (found.span.end, found.help) == (len(RAIN + first), "add `.` after it")


def test_a_rule_may_have_its_neck_on_the_next_line():
    assert plang.parse("sees(a, b).\nnear\n:- sees(a, b).").query("near")["near"] == 1


@pytest.mark.parametrize(
    "form",
    [
        "{} -> wet.",
        "{} => 0.8::wet.",
        "wet | {}.",
        "0.5::wet | {}.",
        "P({}) = 0.3.",
        "P({})?",
        "P({}) = 1.5.",
        "P({}) = 0.3 * P(hose).",
        "P({}) * P(hose) = 0.3.",
        "wet :- {}, 0.5.",
        "P(wet | {}) = 1.",
    ],
)
@pytest.mark.parametrize(
    "part", ["rain", "0.9::rain, hose", "rain, 0.9::hose", "0.9::rain ; 0.8::hose", "rain hose"]
)
def test_every_suggested_clause_loads(form, part):
    with pytest.raises(PlangError) as raised:
        plang.parse(RAIN + form.format(part)).query("wet")
    for meant in re.findall(r"`([^`]+\.)`", raised.value.diagnostic.help):
        assert all(
            "nothing defines" in f.message for f in check(RAIN + meant) if f.severity == "error"
        )
        assert "P(" not in meant


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("low :- die<4. query(low).", "die(X), X < 4"),
        ("query(some(die<4)).", "die(X), X < 4"),
        ("p(X) :- die(1), X is die + 1. query(p(_)).", "die(Y), X is Y+1"),
    ],
)
def test_arithmetic_on_a_name_is_respelt(shell, text, meant):
    assert f"`{meant}`" in shell(DIE + text)[2]
    assert f"`{meant}`" in shell(DIE + text, "check")[1]
    assert "`die(X), X < 4`" in shell(DIE, "run", "-q", "some(die<4)")[2]


@pytest.mark.parametrize(
    "line",
    ["dark :- sky = cloudy" + ", rain, hose" * 10 + ".", "dark :- sky = cloudy." + " a." * 30],
)
def test_formatting_keeps_a_warning_silenced(shell, tmp_path, line):
    assert shell(f"{RAIN}{SKY}{line} % check: ignore\nb :- sky = sun.\n", "fmt")[0] == 0
    assert [found.span.text for found in check((tmp_path / "p.pl").read_text())] == ["sky = sun"]
