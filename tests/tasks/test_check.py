"""`plang check`: each mistake is found at its place, and its innocent look-alikes are not."""

import json

import pytest

import plang
from plang.errors import Source
from plang.tasks.check import check_sources
from plang.ui.cli import main


def check(text):
    return list(check_sources([Source("test.pl", text)]))


@pytest.mark.parametrize(
    ("text", "severity", "culprit", "words"),
    [
        ("rain. wet :- rian.", "error", "rian", "did you mean `rain"),
        ("p(1). q(L) :- findall(X, pp(X), L).", "error", "pp", "`pp"),
        ("p(1, 2). q :- \\+ p(1).", "error", "p(1)", "p/2"),
        ("a. query(a | b).", "error", "b", "`b"),
        (":- cpt(a, [b], [[t, 0.5], [f, 0.5]]).", "error", "b", "`b"),
        ("a. b :- c. query(a).", "warning", "c", "`c`"),
        ("0.5::a; 0.5::b :- c. query(b).", "error", "c", "`c`"),
        ("1.5::a.", "error", "1.5::a.", "1.5"),
        ("0.7::a; 3/5::b.", "error", "0.7::a; 3/5::b.", "1.3"),
        ("0.5::a. evidence(a, maybe).", "error", "maybe", "`true` or `false`"),
        ("p(X) :- X is sqr(2).", "error", "sqr(2)", "sqrt"),
        ("s(a). ill(Person) :- s(Persn), s(Person).", "warning", "Persn", "mean `Person`"),
        ("likes(John, mary).", "warning", "John", "`john` for a constant"),
        ("age(ann, 30). age(bob).", "warning", "age(bob)", "`age/1` and `age/2`"),
        ("0.7::sky(clear).\n0.3::sky(cloudy).", "warning", "0.7::sky(clear).", "join them"),
        ("0.5::c(heads).\n0.5::c(tails).", "warning", "0.5::c(heads).", "join them"),
        ("b. 0.7::s(on) :- b. 0.3::s(off) :- b.", "warning", "0.7::s(on) :- b.", "join them"),
        ("n([], 0). n([_|T], N + 1) :- n(T, N).", "warning", "N + 1", "is N+1"),
        ("f(0). f(N) :- N > 0, f(N - 1).", "warning", "N - 1", "is N-1"),
        ("a. b. 0.9::w :- a, b. 0.8::w :- a.", "warning", "0.8::w :- a.", "add `\\+b`"),
        ("0.5::a. evidense(a).", "warning", "evidense", "not read as evidence"),
        ("a. b. query(a, b).", "warning", "query(a, b)", "query((a, b))"),
    ],
)
def test_mistake(text, severity, culprit, words):
    (found,) = check(text)
    assert (found.severity, found.span.text) == (severity, culprit)
    assert words in str(found)


@pytest.mark.parametrize(
    "text",
    [
        "0.5::heads(Coin). query(heads(X)). first(X, [X|T]).",
        "sum(L, S) :- sum(L, 0, S). sum([], S, S).",
        "0.5::smokes(ann). 0.5::smokes(bob). 0.4::up(1). 0.6::up(2).",
        "0.4::edge(a, bc). 0.6::edge(a, cd). 0.9::edge(bc, cd).",
        "pair(K, V, K-V). d(U + V, U, V).",
        "a. b. 0.9::w :- a. 0.8::w :- b. 0.01::w.",
        "a. b. 0.9::w :- a, b. 0.8::w :- a, \\+ b. 0.1::w :- \\+ a.",
        "0.3334::a; 0.3334::b; 0.3334::c. t(_)::d. ?::e.",
        ":- use_module(library(lists)). p(X) :- member(X, [1]).",
        ":- dynamic seen/1. p :- seen(1).",
        ":- unknown(fail). p :- q.",
        "p :- assertz(q(1)), q(_).",
        "belief(a | b, 0.5). query(a).",
        "fluent(a). 0.5::next(a) :- a.",
        "x ~ normal(0, 1). p :- x < 1. evidence(x ~= 0.3).",
        "p(N) :- M is N + 1, p(M). query(p(0)).",
    ],
)
def test_no_false_alarm(text):
    assert check(text) == []


def test_every_syntax_error_is_reported_and_none_has_an_echo():
    found = check("a b.\nc :- a.\nd(.\n")
    assert [str(diagnostic.span) for diagnostic in found] == ["test.pl:1:3", "test.pl:3:1"]


def test_the_command_fails_only_on_errors(tmp_path, capsys):
    path = tmp_path / "a.pl"
    for text, status, severities in [
        ("a.", 0, []),
        ("a(John).", 0, ["warning"]),
        ("a(", 1, ["error"]),
    ]:
        path.write_text(text)
        assert main(["check", str(path), "--json"]) == status
        found = json.loads(capsys.readouterr().out)["diagnostics"]
        assert [(entry["severity"], entry["line"]) for entry in found] == [
            (s, 1) for s in severities
        ]


def test_a_model_checks_itself():
    assert [found.span.text for found in plang.parse("a(John).").check()] == ["John"]


def test_data_from_the_command_line_counts_as_defined(tmp_path):
    program, table = tmp_path / "a.pl", tmp_path / "edges.csv"
    program.write_text("query(edge(_, _)).")
    table.write_text("source,target\na,b\n")
    assert main(["check", str(program)]) == 1
    assert main(["check", str(program), "--facts", f"edge={table}"]) == 0
