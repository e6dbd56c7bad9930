"""The layout of programs. Each expected text follows from the rules in docs/editors.md."""

import random
import re
from pathlib import Path

import pytest

from plang.errors import PlangError, Source
from plang.syntax import Operators, formatter, parse, show
from plang.syntax.formatter import page
from plang.syntax.reader import clause_spans
from plang.syntax.tree import read_tree

ROOT = Path(__file__).parents[2]
GOAL = "a_goal_with_a_rather_long_name(With, Several, Arguments)"
LAYOUTS = {
    "0.3::a;.70::b:-c,\\+d;e.": "0.3 :: a; .70 :: b :- c, \\+ d ; e.",
    "?::go. t(_)::'A b'( 1e-4 ,0xff,0' ,\"s , t\" ) .": (
        "? :: go.    t(_) :: 'A b'(1e-4, 0xff, 0' , \"s , t\")."
    ),
    "p([ H | T ],K-V,1/6):-X=-1,Y is((X)) +2*(H+ 1).": (
        "p([H|T], K-V, 1/6) :- X = -1, Y is ((X)) + 2*(H + 1)."
    ),
    "query(sky=sun|a,not(b)).": "query(sky=sun | a, not(b)).",
    "a:-\\+(b,c),X= - (1),Y= -(1),Z= + .": "a :- \\+ (b, c), X = - (1), Y = -(1), Z = + .",
    "pay(D,avg<S>)<-s(D,S)&t.": "pay(D, avg<S>) <- s(D, S) & t.",
    ":-op(700,xfx,likes).\n(a)likes(b).": ":- op(700, xfx, likes).\n(a) likes (b).",
    "\n\n  a.\n\n\n\n\n\tb:-\nc,\n\t\td\n.\n\n": "a.\n\n\nb :-\n    c,\n    d.",
    "0.1::a;\n  0.2::b:-\nc.": "0.1 :: a;\n0.2 :: b :-\n    c.",
    "a:-\n(b\n-> c,\nd\n;e\n).": "a :-\n    (   b\n    ->  c,\n        d\n    ;   e\n    ).",
    "a:-X is 1 +\n2,\nf(X,\nY),\ng([\n1\n]).": (
        "a :-\n    X is 1 +\n        2,\n    f(X,\n      Y),\n    g([\n        1\n    ])."
    ),
    f"a:-{GOAL},{GOAL}.": f"a :-\n    {GOAL},\n    {GOAL}.",
    "a(1). a(2).\nlong(3). a(4).": "a(1).       a(2).\nlong(3).    a(4).",
    "#!/bin/plang  a,b\n  % one  \na. % two\n   % more\nlong:- % three\n% four\nb/*5*/,c.": (
        "#!/bin/plang  a,b\n% one\na.         % two\n           % more\nlong :-    % three\n"
        "    % four\n    b /*5*/, c."
    ),
    "/* a,b.\n   c */\np('x  \n y').": "/* a,b.\n   c */\np('x  \n y').",
    ":-cpt(a,[b],[[t,0.9],[f,0.1]]).": ":- cpt(a, [b], [[t, 0.9], [f, 0.1]]).",
    ":-joint([s(_),w],[[晴れ,t,.5],[grey,f,1/4], % why\n[é,\nt,0.25]]).": (
        ":- joint([s(_), w],\n"
        "         [[晴れ, t, .5],\n"
        "          [grey, f, 1/4],    % why\n"
        "          [é,    t, 0.25]])."
    ),
    "m([\n[1,20],\n[300,4]\n]).": "m([\n    [1,   20],\n    [300, 4]\n]).",
}


def formatted(text):
    return formatter.formatted(Source("a.pl", text))


@pytest.mark.parametrize("text", LAYOUTS)
def test_layout(text):
    expected = LAYOUTS[text] + "\n"
    assert formatted(text) == expected
    assert formatted(expected) == expected


def test_a_text_without_clauses():
    assert [formatted(text) for text in ("", " \n\n", "% a")] == ["", "", "% a\n"]


@pytest.mark.parametrize(
    "wrong",
    ["p(- (1), 'a b').", "p(-(1), 'ab'). % c", "p(-(1),\n'a b'). %\nc", "p(- (1), 'a b'). % c"],
)
def test_a_layout_that_reads_differently_is_refused(wrong, monkeypatch):
    monkeypatch.setattr(formatter, "lay_out", lambda _: wrong)
    with pytest.raises(PlangError, match="would not read the same"):
        formatted("p(-(1),'a b'). % c")


def test_lark_reads_a_shape_of_clause_once(monkeypatch):
    read = []
    monkeypatch.setattr(
        formatter.tokens, "read_tree", lambda *args: read.append(args) or read_tree(*args)
    )
    text = "".join(f"0.5::e({n},'a,b').\n1/{n + 1}::p(n{n}):-q({n}).\n" for n in range(300))
    assert formatted(text).endswith("0.5 :: e(299, 'a,b').\n1/300 :: p(n299) :- q(299).\n")
    assert len(read) == 1


ATOMS = ["a", "é", "X", "_", "1", "0.50", "-2", "0'a", "0' ", "'q , r'", '"s"', "[]", "+", "mod"]
INFIX = [",", ",", ";", "->", "=", "is", "+", "-", "*", "/", ":", "<", "=..", "likes", "|", "^"]
GAPS = [*[""] * 14, *[" "] * 10, "\n", "\n\t", "\n\n\n", " % c{} \n", "/* c{} */", "\n/* c{}\n */"]


def random_term(rng, depth):
    """As a list of tokens."""

    def several():
        return [t for _ in range(rng.randint(1, 3)) for t in (",", *part())][1:]

    def part():
        return random_term(rng, depth - 1)

    match rng.randrange(9) if depth else 0:
        case 0 | 1:
            return [rng.choice(ATOMS)]
        case 2:
            return [rng.choice(["f(", "-(", "a_name_that_makes_the_line_wide("]), *several(), ")"]
        case 3:
            return ["[", *several(), *rng.choice([(), ("|", "T")]), "]"]
        case 4:
            opener, closer = rng.choice(["()", "()", "{}"])
            return [opener, *part(), closer]
        case 5:
            return [rng.choice(["\\+", "-", "not "]), *part()]
    operator = rng.choice(INFIX)
    return [*part(), f" {operator} " if operator.isalpha() else operator, *part()]


def random_clause(rng):
    match rng.randrange(6):
        case 0:
            rows = (f", [ {v} , 0.5 ]" for v in ("a", "bb", "1")[: rng.randint(1, 3)])
            return f":- cpt( c , [ v(_) ] , [ {' '.join(rows)[1:]} ] ) .".split()
        case 1:
            return ["0.5", "::", "a", ";", "1/4", "::", "b", "."]
        case 2 | 3:
            return [*rng.choice([(), ("0.5", "::")]), "p(", *random_term(rng, 2), ")", "."]
    return ["h", ":-", *random_term(rng, 3), "."]


def random_program(rng):
    """Clauses with comments and white space anywhere, other than those that cannot be read."""
    text = ":- op(700, xfx, likes).\n"
    for _ in range(8):
        gaps = rng.choice([GAPS, ["", "", " "]])
        clause = "".join(t + rng.choice(gaps).format(rng.random()) for t in random_clause(rng))
        errors = []
        parse(Source("", longer := text + clause + rng.choice(" \n")), errors=errors)
        text = text if errors else longer
    return text


def terms_of(text):
    """By the full reader, which has no part in the formatter's own check."""
    operators = Operators()
    operators.define(700, "xfx", "likes")
    return [show(read_tree(span, operators).term) for span in clause_spans(Source("", text))]


def check_laws(text):
    once = formatted(text)
    comments = re.compile(r"% c\S*|/\* c[^*]*\*/").findall
    assert terms_of(once) == terms_of(text)
    assert comments(once) == comments(text)
    assert formatted(once) == once


@pytest.mark.parametrize("seed", range(4))
def test_random_programs_keep_their_terms_and_comments_and_are_stable(seed):
    rng = random.Random(seed)
    for _ in range(15):
        check_laws(random_program(rng))


def test_plain_facts_are_laid_out_as_other_clauses_are(monkeypatch):
    text = "0.5::p(a ,-1,[b,'c , d'],\"e,f\",g(1.5e-3,_)).\nq(0'a,0',,x).\n1 ::  r('',é).\n"
    quickly = formatted(text)
    monkeypatch.setattr(page, "_PLAIN_FACT", lambda _: None)
    assert formatted(text) == quickly


def test_the_examples_and_libraries():
    paths = [*ROOT.glob("examples/*.pl"), *ROOT.glob("stdlib/[a-d]*.pl")]
    for path in paths:
        check_laws(path.read_text(encoding="utf-8"))
    assert paths
