"""Where features meet. Every expected value is worked out by hand, world by world."""

import math
import pickle
import re

import pytest
from oracles.reference import Program
from oracles.terms import read, write

import plang

TWO = "0.5::p(1). 0.5::p(2). "
FIRST = TWO + "first(X) :- (p(X) -> true). r :- first(X), X = 2. "
LISTS = ":- use_module(library(lists)). "
AGGREGATE = LISTS + ":- use_module(library(aggregate)). "
COUNTING = ":- use_module(library(counting)). "
LOOP = "e(a,b). e(b,c). e(c,a). e(a,d). r(X,Y) :- e(X,Y). r(X,Y) :- e(X,Z), r(Z,Y). "
SKY = "0.7::sky(sun); 0.3::sky(rain). 0.9::wet :- sky(rain). "

# The reference interpreter is held to these too.
PROGRAMS = {
    "two calls": (FIRST, {"r": 0.25, "first(2)": 0.5}),
    "var sees the call": (
        "0.1::a. 0.8::b. p(X) :- var(X), a, X = u. p(X) :- nonvar(X), b. free :- p(_).",
        {"free": 0.1, "p(u)": 0.8},
    ),
    "a general answer stays apart": (
        "0.5::a. 0.2::b. q(_) :- a. q(1) :- b. r :- q(X), X == 1.", {"q(1)": 0.6, "r": 0.2},
    ),
    "once": (TWO + "f(X) :- once(p(X)). g :- f(X), X = 2.", {"g": 0.25}),
    "an answer that is certain only later": (
        "0.4::p(1). p(2). p(1). f :- once(p(X)), X = 2.", {"f": 0.6},
    ),
    "the first of a recursion": (LOOP + "f :- once((r(a,Y), Y \\= b, Y \\= d)), Y = c.", {"f": 1}),
    "proofs of a recursion, whichever call came first": (
        LOOP + "f(X,L) :- findall(Y,r(X,Y),L). g :- f(b,_), f(a,[b,d,c,a]).",
        {"g": 1, "f(a,[b,d,c,a])": 1},
    ),
    "partial answers in a recursion": (
        "0.3::c(n). 0.5::c(d). fills(ada,_) :- c(n). fills(_,mon) :- c(d).\n"
        "form(N,D) :- ground(N-D). form(N,D) :- fills(N,D), form(N,D). done :- form(_,_).",
        {"done": 0.15},
    ),
    "only the negation waits, not its branch": (
        TWO + "d(1). f :- (\\+p(X), Y = 1 ; fail), nonvar(Y), d(X).", {"f": 0.5},
    ),
    "a negation waits through an alias in its branch": (
        TWO + "d(1). same(X,X). f :- (X = Y -> \\+p(X) ; fail), d(Y).\n"
        "g :- same(X,_), (same(X,Y), \\+p(X) ; fail), d(Y).",
        {"f": 0.5, "g": 0.5},
    ),
    "an aggregate of the first": (
        AGGREGATE + TWO + "s(S) :- aggregate_all(sum(X), (p(X) -> true), S).",
        {"s(1)": 0.5, "s(2)": 0.25, "s(3)": 0},
    ),
    "an aggregate counts proofs": (
        AGGREGATE + "s(S) :- aggregate_all(sum(X), member(X,[1,1,2]), S).", {"s(4)": 1},
    ),
    "at_least has one proof": (
        COUNTING + TWO + "f(L) :- findall(x, at_least(1,p(_)), L).", {"f([x])": 0.75},
    ),
    "a hard formula cuts a cycle through negation": (
        "0.5::m. 0.3::k. c :- m, \\+c. c :- k. inf :~ \\+m.", {"c": 0.3},
    ),
    "an error in no world": (
        "0.5::c(1); 0.5::c(2). f :- findall(X,c(X),L), length(L,N), 1/N > 0.", {"f": 1},
    ),
    "an error that the caller rules out": (
        TWO + "m(M) :- findall(X,p(X),L), length(L,N), M is 2//N. f :- p(_), m(2).", {"f": 0.5},
    ),
    "a call asserts once": (
        "read :- assertz((0.4::motion)). :- read, read.", {"motion": 0.4},
    ),
    "a value that is set again": (
        "put(V) :- retractall(c(_)), assertz(c(V)). :- put(1). :- put(2). :- put(1).", {"c(1)": 1},
    ),
    "a condition ends at its first solution": (
        "n(1). n(0). f :- once((n(X), Y is 1/X)), Y > 0.", {"f": 1},
    ),
    "a query's changes are its own": (
        ":- dynamic s/0. set :- assertz(s), s. unset :- \\+s.", {"set": 1, "unset": 1},
    ),
    "a recursion that asserts": (
        "l(a). 0.6::retry. ok :- l(X), assertz(l(X)). ok :- retry, ok.", {"ok": 1},
    ),
    "a condition runs once": (
        "c(1). c(2). f :- (retract(c(_)) -> true ; fail), c(2).\n"
        ":- dynamic s/0. g(X) :- (\\+s -> assertz(s), X = new ; X = old).",
        {"f": 1, "g(new)": 1, "g(old)": 0},
    ),
    "a subquery with soft formulas": (
        "0.5::a. 2 :~ a. likely :- subquery(a,P), P > 0.8.", {"likely": 1},
    ),
    "a subquery binds its goal": (
        "0.2::p(1). 0.7::p(2). likely(X) :- subquery(p(X),P), P > 0.5. a :- likely(X), X == 2.",
        {"a": 1},
    ),
    "a variable of another branch": ("u(1). 0.3::d :- u(X) ; u(Y), Y > 1.", {"d": 0.3}),
}  # fmt: skip


@pytest.mark.parametrize(("text", "wanted"), PROGRAMS.values(), ids=PROGRAMS)
def test_in_any_order(text, wanted, grounding_tier):
    for queries in (list(wanted), list(wanted)[::-1], *zip(wanted)):
        answers = plang.parse(text).query(*queries)
        assert dict(answers) == pytest.approx({query: wanted[query] for query in queries})


@pytest.mark.parametrize(("text", "wanted"), PROGRAMS.values(), ids=PROGRAMS)
def test_the_reference(text, wanted):
    for query, p in wanted.items():
        rows = list(Program(text).worlds(lambda world, goal=query: world.answers(read(goal))))
        found = sum(w for w, _, answers in rows if query in map(write, answers))
        assert found / sum(w for w, _, _ in rows) == pytest.approx(p)


ASKED = {
    "two calls with one answer": (
        FIRST, ["first(X)", "first(2)"], {},
        {"first(1)": 0.5, "first(2) as first(X)": 0.25, "first(2)": 0.5},
    ),
    "two calls that agree": (
        FIRST, ["first(X)", "first(1)"], {}, {"first(1)": 0.5, "first(2)": 0.25},
    ),
    "answers that differ in their variables": (
        TWO + "q(X,X) :- p(1). q(_,_) :- p(1), p(2).", ["q(A,B)"], {},
        {"q(_1,_1)": 0.5, "q(_,_)": 0.25},
    ),
    "an answer with variables that covers nothing": (
        TWO + "f(X) :- (p(X) -> true ; true).", ["f(_)"], {},
        {"f(1)": 0.5, "f(2)": 0.25, "f(_)": 0.25},
    ),
    "a soft condition that retracts": (
        "c(1). c(2). q(Y) :- (retract(c(_)) *-> c(Y) ; fail).", ["q(_)"], {}, {"q(2)": 1},
    ),
    "a closure whose steps see the call": (
        "0.5::e(1,2). 0.5::e(1,3). s(X,Y) :- once(e(X,Y)).\n"
        "t(X,Y) :- s(X,Y). t(X,Z) :- t(X,Y), s(Y,Z).",
        ["t(_,3)"], {}, {"t(1,3)": 0.5},
    ),
    "there is none": ("0.6::spare(fan,f1).", ["\\+spare(pump,_)"], {}, {"\\+spare(pump,_)": 1}),
    "the instances of a formula": (
        "0.2::a(1). 0.3::b(2).", ["\\+a(X) => b(X)"], {},
        {"\\+a(1)=>b(1)": 0.2, "\\+a(2)=>b(2)": 0.3},
    ),
    "a scoped aggregate": ("w(4). w(9). s:top(max<W>) :- w(W).", ["s:top(_)"], {}, {"s:top(9)": 1}),
    "a busy loop that records": (
        ":- use_module(library(record)). size(N) :- findall(X,recorded(k,X),L), length(L,N).\n"
        "step(0). step(I) :- I > 0, J is I-1, step(J), recordz(k,I), size(I).",
        ["step(45)"], {}, {"step(45)": 1},
    ),
    "the body of a query sets the scene": (
        ":- dynamic a/0. query(a) :- assertz(a). query(\\+a).", [], {}, {"a": 1, "\\+a": 1},
    ),
    "one asserted choice for query and evidence": (
        ":- dynamic c/0. s :- assertz((0.3::c)), c. t :- s. evidence(t).", ["s"], {}, {"s": 1},
    ),
    "once, over a long chain": (
        "0.5::s(0,a); 0.5::s(0,b). 0.9::s(T,X); 0.1::s(T,Y) :- T > 0, U is T-1, s(U,X), o(X,Y).\n"
        "o(a,b). o(b,a). f(X) :- once(s(60,X)).",
        ["f(_)"], {}, {"f(a)": 0.5, "f(b)": 0.5},
    ),
    "a value in a declaration": (SKY + "evidence(sky=rain). query(wet).", [], {}, {"wet": 0.9}),
    "a value in a soft formula": (
        "0.5::w(rain). 1 :~ w=rain.", ["w(rain)"], {}, {"w(rain)": 1 / (1 + math.exp(-1))},
    ),
    "a value of a count": ("n ~ binomial(2,0.5).", ["n=1"], {}, {"n~=1": 0.5}),
    "a unification that the body binds": (
        "0.5::ok(_). s(ok). query(S=ok) :- s(S).", [], {}, {"ok=ok": 1},
    ),
    "evidence whose body holds in no world": (
        SKY + "0.5::b. evidence(b) :- sky(sun), sky(rain).", ["b"], {}, {"b": 0.5},
    ),
    "setof, with a variable of a negation": (
        AGGREGATE + "k(a). k(b). k(c). p(a,1). q(L) :- setof(K, (k(K), \\+p(K,_)), L).",
        ["q(_)"], {}, {"q([b,c])": 1},
    ),
    "setof in setof": (
        AGGREGATE + "p(b,2). p(a,3). p(a,1). q(L) :- setof(K-S, setof(X,p(K,X),S), L).",
        ["q(_)"], {}, {"q([a-[1,3],b-[2]])": 1},
    ),
    "bagof, group by group": (
        AGGREGATE + "p(b,2). p(a,3). p(a,1). q(K,L) :- once(bagof(X,p(K,X),L)).",
        ["q(_,_)"], {}, {"q(a,[3,1])": 1},
    ),
    "do under set": (
        "0.5::a. 0.0::b. s(sun) :- a. s(rain) :- \\+a. s(fog) :- b.",
        ["s(fog)", "s(rain)"], {"do": ["s(sun)"], "set": {"b": 0.5}},
        {"s(fog)": 0.5, "s(rain)": 0.5},
    ),
    "do rules out a value that another do brings in": (
        "0.5::a. b :- fail. s(sun) :- a. s(rain) :- \\+a. s(fog) :- b.",
        ["s(fog)"], {"do": ["s(sun)", "b"]}, {"s(fog)": 0},
    ),
    "do, with a value": (SKY + "do(sky=sun).", ["wet"], {}, {"wet": 0}),
    "do, of a general fact": (
        "p(_). q :- p(X), X = 1. r :- p(X), X = 2.", ["q", "r"], {"do": {"p(1)": False}},
        {"q": 0, "r": 1},
    ),
    "do keeps the order": (FIRST, ["first(_)"], {"do": ["p(1)"]}, {"first(1)": 1}),
    "do, of one value": (SKY, ["wet"], {"do": ["sky(sun)"]}, {"wet": 0}),
    "do, of a derived value": (
        "0.3::t. v(a) :- t. v(b) :- \\+t. do(v(a)).", ["v(b)"], {}, {"v(b)": 0},
    ),
    "do, where there may be no value": (
        "0.3::v(a); 0.3::v(b).", ["v(b)"], {"do": ["v(a)"]}, {"v(b)": 0.3},
    ),
    "a subquery under set": (
        "0.2::a; 0.8::b. low :- subquery(b,P), P < 0.5.", ["low"], {"set": {"a": 0.9}}, {"low": 1},
    ),
    "a soft formula over either atom": (
        "0.5::a(1). 0.5::b(2). 1 :~ \\+a(X) => b(X).", ["a(1)"], {},
        {"a(1)": 1 / (1 + math.exp(-1))},
    ),
}  # fmt: skip


@pytest.mark.parametrize(("text", "queries", "options", "wanted"), ASKED.values(), ids=ASKED)
def test_asked(text, queries, options, wanted, grounding_tier):
    assert dict(plang.parse(text).query(*queries, **options)) == pytest.approx(wanted)


REFUSED = [
    ("tool(_). 0.7::a :- tool(T).", {}, "`T` has no value"),
    ("tool(_). b. 0.7::a :- tool(T) ; b.", {}, "`T` has no value"),
    ("tool(_). b. 0.7::a :- once((tool(T) ; b)).", {}, "`T` has no value"),
    ("tool(_). b. 0.7::a :- call((b, (fail ; tool(T)))).", {}, "`T` has no value"),
    ("0.5::b. a :- b, _ is 1/0.", {}, "divides by zero"),
    ("0.5::b. c :- _ is 1/0. a :- b, \\+c.", {}, "divides by zero"),
    ("0.5::b. a :- b, c. c :- a. c :- _ is 1/0.", {}, "divides by zero"),
    (SKY + "a. evidence(Sky=rain).", {}, "only gives the logic variable `Sky`"),
    (SKY + "a. evidence(\\+ ski=rain).", {}, "nothing defines `ski/1`"),
    (SKY + "a.", {"do": ["sky(snu)"]}, "is no value"),
    (SKY + "a. do(sky(sun)). do(sky(rain)).", {}, "two values"),
    ("0.5::b. 0.5::a. do(a) :- b.", {}, "uncertain"),
    ("p(_). q(X) :- p(X). a :- q(X), X = 1.", {"do": {"p(1)": False}}, "covers `p(1)`"),
    ("0.5::m. c :- m, \\+c. a :- \\+m. inf :~ (c ; a).", {}, "cycle through negation"),
    ("0::m. c :- m, \\+c. a :- \\+m. inf :~ (c ; a).", {"set": {"m": 0.5}}, "through negation"),
    ("0.0::m(b). a :- \\+c. c :- m(b), \\+a.", {"set": {"m(b)": 0.5}}, "cycle through negation"),
    (SKY + "a. query(a). evidence(wet=maybe).", {}, "true or false"),
    ("0.5::b. c(1). c(2). a :- once((c(X), b, assertz(k(X)))).", {}, "its condition has ended"),
    ("?::d. a :- subquery(d,_).", {}, "depends on this decision"),
    ("0.5::b. a :- subquery(b,_). 1 :~ a.", {}, "depends on the soft formulas"),
    ("0.2::a. a:1/2.", {}, "before `::`"),
    ("0.2::a. a:P :- P = 0.5.", {}, "before `::`"),
    ("w(1). a. b(f(max<W>)) :- w(W).", {}, "an aggregate cannot stand here"),
    ("s(X) :- assertz(t), X = 1. a :- s(_), findall(X,s(X),_).", {}, "cannot run again"),
    (
        "0.5::m(1). 0.5::m(2). m(X) :- m(X). x ~ normal(M,1) :- m(M). a :- x > 0.",
        {},
        "several distributions",
    ),
]


@pytest.mark.parametrize(("text", "options", "words"), REFUSED)
def test_refused(text, options, words, grounding_tier):
    with pytest.raises(plang.PlangError, match=re.escape(words)):
        plang.parse(text).query("a", **options)


def test_a_subquery_follows_each_set():
    model = plang.parse("0.2::a. risky :- subquery(a,P), P > 0.5.")
    changes = [{"a": 0.9}, {}, {"a": 0.9}, {"a": 0.1}]
    assert [model.query("risky", set=each)["risky"] for each in changes] == [1, 0, 1, 0]


def test_a_task_that_varies_what_a_subquery_used_is_refused():
    model = plang.parse("0.2::a. 0.5::b. P::c :- subquery(a,P). d :- b, c.")
    with pytest.raises(plang.PlangError, match="varies"):
        model.gradient({"a": 0.3}, "d")
    assert model.gradient({"b": 0.3}, "d").derivatives[0, 0] == pytest.approx(0.2)
    with pytest.raises(plang.PlangError, match="varies"):
        plang.parse("t(0.2)::a. P::c :- subquery(a,P).").learn({"c": [True, False]})


def test_a_query_keeps_its_name_in_the_likeliest_world():
    found = plang.parse(FIRST).mpe("r", "first(2)", evidence=["p(1)", "p(2)"]).assignment
    assert (found["first(2)"], found["first(2) #2"]) == (True, False)


def test_why_gives_no_derivative_through_a_subquery():
    found = plang.parse("0.5::a. 0.4::c. P::b :- a, c, subquery(a,P).").why("b").gradients
    assert "a" not in found
    assert found["c"] == pytest.approx(0.25)


def test_a_value_of_a_free_atom():
    assert plang.parse("evidence(w=rain).").entails("w(rain)", open=True)
    found = plang.parse("belief(w=rain, 0.3). query(w=rain).").beliefs().bounds
    assert found["w(rain)"] == pytest.approx((0.3, 0.3))


def test_a_decision_sees_a_value():
    text = SKY + "?::d. :- sees(d, [sky=rain]). utility((d, sky=rain), 10). utility(d, -4)."
    assert plang.parse(text).decide().utility == pytest.approx(1.8)


def test_a_model_keeps_its_files_after_a_change_of_folder(tmp_path, monkeypatch):
    for folder, weight in ("here", 0.5), ("there", 0.9):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "facts.pl").write_text(f"{weight}::a.")
    monkeypatch.chdir(tmp_path / "here")
    model = plang.parse(":- consult(facts).")
    monkeypatch.chdir(tmp_path / "there")
    assert pickle.loads(pickle.dumps(model)).query("a")["a"] == model.why("a").probability == 0.5


def test_a_directive_runs_once_for_each_load(capsys):
    model = plang.parse(":- write(hello), assertz((0.4::a)). b :- a.")
    assert model.mpe("b").probability == pytest.approx(0.6)
    assert model.why("b").probability == pytest.approx(0.4)
    assert model.query("b", do={"a": True})["b"] == 1
    assert pickle.loads(pickle.dumps(model)).query("b")["b"] == pytest.approx(0.4)
    assert capsys.readouterr().err == "hello"


def test_a_pickle_answers_as_its_model_does():
    model = plang.parse(":- dynamic s/1. :- assertz(s(1)). add :- assertz(s(2)).")
    model.query("add")
    for each in model, pickle.loads(pickle.dumps(model)):
        assert dict(each.query("s(_)")) == {"s(1)": 1}


def test_a_random_variable_can_be_asserted():
    model = plang.parse("x ~ uniform(0,1). a :- x > 0.5, assertz(y ~ uniform(0,4)), y > 1.")
    assert model.query("a")["a"] == pytest.approx(0.375)


@pytest.mark.parametrize(
    ("formula", "entailed"),
    [
        ("mortal(socrates)", True),
        ("\\+mortal(socrates)", False),
        ("man(plato) => mortal(plato)", True),
        ("mortal(X)", True),
        ("mortal(X) ; god(zeus)", False),
        ("someone", True),
    ],
)
def test_an_open_world_ranges_over_the_constants(formula, entailed):
    text = "evidence(man(X) => mortal(X)). evidence(man(socrates)). someone :- mortal(_)."
    assert plang.parse(text).entails(formula, open=True).entailed == entailed
