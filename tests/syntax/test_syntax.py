"""Reading and writing terms and clauses."""

import random
import re

import pytest

from plang.errors import PlangError, Source, Span
from plang.syntax import Operators, locate, parse, parse_goal, read_source, show, show_clause
from plang.syntax.notation import in_clause
from plang.syntax.operators import STANDARD
from plang.syntax.program import Clause, Facts, Head
from plang.syntax.quick import QuickReader, Unusual
from plang.syntax.reader import clause_spans
from plang.syntax.sugar import Desugaring
from plang.syntax.terms import Real, String, Struct, Var, compound, list_items, make_list, unchain
from plang.syntax.tree import read_tree

OPERATOR_NAMES = [name for _, _, names in STANDARD for name in names.split()]


def whole(text):
    return Span(Source("test.pl", text), 0, len(text))


def read(text):
    return parse(Source("test.pl", text))


def by_lark(text):
    return read_tree(whole(text), Operators()).term


def canonical(term):
    """A spelling that owes nothing to the writer."""
    if type(term) is Struct:
        return f"{term.name}({' '.join(map(canonical, term.args))})"
    return term.name if type(term) is Var else str(term)


def listing(statements):
    lines = []
    for statement in statements:
        if type(statement) is not Facts:
            lines.append(show_clause(statement))
            continue
        for row, args in enumerate(statement.rows):
            weight = Real(statement.weights[row]) if statement.weights else None
            head = Head(compound(statement.name, *args), weight)
            lines.append(show_clause(Clause((head,), "true", statement.span(row))))
    return lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1+2*3-4", "-(+(1 *(2 3)) 4)"),
        ("2*3^2^4", "*(2 ^(3 ^(2 4)))"),
        ("-2**2", "-(**(2 2))"),
        ("2** -1*3", "*(**(2 -1) 3)"),
        ("3-1", "-(3 1)"),
        ("3- -1", "-(3 -1)"),
        ("-(1)", "-(1)"),
        ("-(a,b)", "-(a b)"),
        ("2*(3+4)", "*(2 +(3 4))"),
        ("X is(1+2)*3", "is(X *(+(1 2) 3))"),
        ("X mod(2)", "mod(X 2)"),
        ("X=-1", "=(X -1)"),
        ("X=<-1", "=<(X -1)"),
        ("X=..L", "=..(X L)"),
        ("a:-\\+b", ":-(a \\+(b))"),
        ("a:-\\+(b,c)", ":-(a \\+(,(b c)))"),
        ("\\+\\+a", "\\+(\\+(a))"),
        (".5::\\+a", "::(0.5 \\+(a))"),
        ("?::a;?::b", ";(::(? a) ::(? b))"),
        ("1/6::a;1e-4::b", ";(::(/(1 6) a) ::(0.0001 b))"),
        ("a;b=>c<=>d", "<=>(=>(;(a b) c) d)"),
        ("a,b->c;d", ";(->(,(a b) c) d)"),
        ("f(a:-b,c;d)", "f(:-(a b) ;(c d))"),
        ("f(-,+,<>,mod)", "f(- + <> mod)"),
        ("X=table,table-1=Y", ",(=(X table) =(-(table 1) Y))"),
        ("table;a", ";(table a)"),
        ("\\+div,a", ",(\\+(div) a)"),
        ("X = \\+a", "=(X \\+(a))"),
        ("[a,b|T]", ".(a .(b T))"),
        ("[ ]", "[]"),
        ("{a,b}", "{}(,(a b))"),
        ("f()", "f"),
        ("'a b'(c)", "a b(c)"),
        ("f(0xff,0o17,0b11,0'a,0'.,0''',0'\\n)", "f(255 15 3 97 46 39 10)"),
        ("'it''s\\x41\\\\u00e9\\t\\d'", "it'sAé\t\\d"),
        ("a/* . */:-% .\nb", ":-(a b)"),
        ("été(Été,雨,मौसम)", "été(Été 雨 मौसम)"),
    ],
)
def test_term(text, expected):
    assert canonical(by_lark(text)) == expected
    assert canonical(parse_goal(text)) == expected
    assert [span.text for span in clause_spans(Source("", f"{text}. a."))] == [f"{text}.", "a."]


def test_which_terms_are_the_same():
    assert parse_goal("f('foo', e\u0301)") is parse_goal("f(foo, \u00e9).")
    assert parse_goal('f(1, 1.0, "a")').args == (1, Real(1), String("a"))
    x, same, blank, other, accented = parse_goal("f(X, X, _, _, É)").args
    assert x is same and blank is not other and type(accented) is Var


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <- b & not c, not(d).", ["a :- b, \\+c, \\+d."]),
        ("p(not(a), b & c).", ["p(not(a),b&c)."]),
        ("#!/usr/bin/env plang\na.", ["a."]),
        ("0.2::not a :- b.", ["0.2:: \\+a :- b."]),
        ("query(not(a)).", ["query(\\+a)."]),
        ("query(a ; b | c, d).", ["query((a;b|c,d))."]),
        ("query(a, b | c).", ["query((a,b|c))."]),
        ("belief(a | b, c, 0.8).", ["belief((a|b,c),0.8)."]),
        ("?- a | b, c.", ["query((a|b,c))."]),
        ("-1.5 :~ a & b => c :- d.", ["-1.5 :~ a,b=>c :- d."]),
        ("x ~ normal(0, 1) :- a.", ["x~normal(0,1) :- a."]),
        (":- op(700, xfx, [likes, ===]). a likes b. a===b.", ["likes(a,b).", "'==='(a,b)."]),
        ("p(x). :- op(200, xf, x). p(1 x).", ["p(x).", "p(x(1))."]),
        (":- dynamic a/1, b/2.", [":- 'dynamic'((a/1,b/2))."]),
        ("s --> [a], s, {b}.", ["s(_,_) :- _=[a|_], s(_,_), b, _=_."]),
        (
            "p(G, avg<X>) :- q(G, X).",
            [
                ":- use_module(library(aggregate)).",
                "p(G,Result) :- aggregate(avg,X,[G],q(G,X),([G],Result)).",
            ],
        ),
        (
            ":- cpt(a(X), [b(X)], [[t, 0.9], [f, 1/6]]).",
            ["0.9::a(X) :- b(X).", "1/6::a(X) :- \\+b(X)."],
        ),
        (
            ":- cpt(m([x, y]), [w(_)], [[u, 0.7, 0.3], [v, 0.333, 0.666]]).",
            ["0.7::m(x); 0.3::m(y) :- w(u).", "1/3::m(x); 2/3::m(y) :- w(v)."],
        ),
        (
            ":- joint([a, w(_)], [[t, u, 0.25], [f, v, 0.75]]).",
            [
                "0.25::'$joint'('[a,w(_)]',[t,u]); 0.75::'$joint'('[a,w(_)]',[f,v]).",
                "a :- '$joint'('[a,w(_)]',[t,u]).",
                "w(u) :- '$joint'('[a,w(_)]',[t,u]).",
                "w(v) :- '$joint'('[a,w(_)]',[f,v]).",
            ],
        ),
    ],
)
def test_sugar(text, expected):
    assert listing(read(text)) == expected


def test_operators_carry_over():
    operators = Operators()
    assert parse(Source("", ":- op(700, xfx, likes)."), operators) == []
    assert show(parse_goal("a likes b", operators=operators)) == "likes(a,b)"


def test_facts_come_in_runs_even_when_they_alternate():
    text = "e(a, -1). % one\n0.5 :: n('A, b', 2.5).\ne(f(b), 2).\n.25::n(c, 1e3).\nr :- e. e(c, 3)."
    edges, nodes, _, later = read(text)
    assert (edges.rows, edges.weights) == ([("a", -1), (compound("f", "b"), 2)], None)
    assert (nodes.rows, nodes.weights) == ([("A, b", Real(2.5)), ("c", Real(1000))], [0.5, 0.25])
    assert nodes.span(1).text == ".25::n(c, 1e3)."
    assert edges.span(0).text == "e(a, -1)."
    assert later.rows == [("c", 3)]


def test_learnable_weights_know_their_place():
    text = "t(_)::a; 0.1::b; t(0.3)::c :- t(x).\nt(1) :~ a.\n:- cpt(d, [a], [[t, t(_)], [f, 0.1]])."
    choice, soft, learned, fixed = read(text)
    spans = [head.weight_span for head in (*choice.heads, *learned.heads, *fixed.heads)]
    assert [span and span.start for span in spans] == [0, None, 17, text.rindex("t(_)"), None]
    assert soft.weight_span.text == "t(1)"


def test_locate():
    span = whole("p(X) :- q(a, X), \\+ q(b, Y), r.")
    for sought, found in [("q(b, 1)", "q(b, Y)"), ("r", "r"), ("Y", "Y"), ("s", span.text)]:
        assert locate(span, parse_goal(sought)).text == found


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("a :- b\nc :- d.", "1:6", "does not end with a full stop"),
        ("a.\nquery(a)", "2:8", "does not end with a full stop"),
        ("e(1,2)\n" * 5000 + ")", "1:6", "does not end with a full stop"),
        ("a :- b\n  c.", "1:6", "comma or a full stop"),
        ("a :- b,\nc :- d.", "2:3", "second `:-`"),
        ("a :- b, .", "1:7", "missing after `,`"),
        ("p(a,,b).", "1:5", "missing before `,`"),
        ("p(a, [b).", "1:8", "cannot close `[`"),
        ("p(a.\nq(b).", "1:1", "never closed"),
        ("a).", "1:2", "closes nothing"),
        ("p('a).\nq('b').", "1:3", "quote is never closed"),
        ("a. /* b.\nc.", "1:4", "comment is never closed"),
        ("p(\u2018a\u2019).", "1:3", "write `'`"),
        ("# a note\na.", "1:1", "does not start a comment"),
        ("a :- X <= 1.", "1:8", "write `=<`"),
        ("a :- X != 1.", "1:8", "write `\\=`"),
        ("a :- b and c.", "1:8", "write `,`"),
        ("a :- 1 < X < 3.", "1:12", "without brackets"),
        ("query (a).", "1:7", "no space"),
        ("p(3rd).", "1:4", "starts with a digit"),
        ("a.b.", "1:2", "space after a full stop"),
        ("Rain.", "1:1", "is a variable"),
        ("Likes(a).", "1:1", "is a variable"),
        ("0,5::a.", "1:1", "with a point"),
        ("0.5:a.", "1:1", "before `::`"),
        ("0.5::a; b.", "1:9", "needs a probability"),
        ("a => b.", "1:1", "inf :~"),
        ("0.8::evidence(a).", "1:6", "likelihood"),
        ("1e-400::a.", "1:1", "too small"),
        (f"p({'9' * 5000}).", "1:3", "4,000 digits"),
        (":- op(700, xxx, a).", "1:12", "xfx"),
        (":- cpt(a, [b], [[t, 0.9]]).", "1:8", "row for [f] is missing"),
        (":- cpt(a, [b], [[t, 0.9], [true, 0.9]]).", "1:27", "two rows for [t]"),
        (":- cpt(a, [b], [[t, 0.9], [f]]).", "1:27", "needs 2"),
        (":- cpt(a, [b], [[t, 0.9], [no, 0.1]]).", "1:28", "not a value of `b`"),
        (":- cpt(a, [b], [[t, 0.9], [f, 1.1]]).", "1:31", "not a probability"),
        (":- cpt(a, [b(X, Y, c)], [[t, 0.9], [f, 0.1]]).", "1:12", "`X` is in a parent"),
        (":- cpt(m([x, y]), [], [[0.5, 0.4]]).", "1:24", "add up to 0.9"),
        (":- cpt(a, [w(_)], [[u, 0.9]]).\n0.5::w(u); 0.5::w(v).", "1:12", "no row for `w(v)`"),
        (":- joint([a], [[t, 0.5], [f, 0.6]]).", "1:1", "add up to 1.1"),
    ],
    ids=lambda value: value[:30],
)
def test_error(text, place, words):
    with pytest.raises(PlangError) as raised:
        read(text)
    assert str(raised.value.diagnostic.span) == f"test.pl:{place}"
    assert words in str(raised.value)


def test_reading_can_go_on_after_errors():
    errors = []
    statements = parse(Source("", "a b.\nc.\np('x).\nd :- c.\n"), errors=errors)
    assert [error.diagnostic.span.start for error in errors] == [2, 10]
    assert listing(statements) == ["c.", "d :- c."]


def test_files_as_people_save_them(tmp_path):
    path = tmp_path / "a.pl"
    path.write_bytes("\ufeffé.\r\nb.\rc.".encode())
    assert read_source(path).text == "é.\nb.\nc."
    with pytest.raises(PlangError, match="no such file"):
        read_source(tmp_path / "b.pl")


@pytest.mark.parametrize("reader", [parse_goal, by_lark])
def test_length_and_depth_are_no_limit(reader):
    n = 3000
    numbers = ",".join(map(str, range(n)))
    assert list_items(reader(f"[{numbers}]")) == list(range(n))
    assert len(unchain(reader(numbers), ",")) == n
    for text in ["f(" * n + "a" + ")" * n, "[" * n + "]" * n, "1" + "-1" * n, "\\+ " * n + "\\+a"]:
        assert show(reader(text)) == text


def random_term(rng, depth):
    names = [*OPERATOR_NAMES, "f", "A b", "", "[]", "{}", ".", "?", "!", "/*", "++", "é", "'\n\0"]
    if not depth or rng.random() < 0.2:
        return rng.choice([rng.choice(names), "a", 1, -2, Real(-0.5), Real(1e22), String('"\\')])
    args = [random_term(rng, depth - 1) for _ in range(rng.choice([1, 2, 2, 2, 3]))]
    if rng.random() < 0.1:
        return make_list(args[1:], rng.choice(["[]", args[0]]))
    return compound(rng.choice(names if rng.random() < 0.6 else ["-", "\\+", ",", "^"]), *args)


def test_what_is_written_reads_back(seed=0, count=1500):
    rng = random.Random(seed)
    for _ in range(count):
        term = random_term(rng, 3)
        assert by_lark(show(term)) == term, show(term)


PIECES = [
    *"a b f( p( query( evidence( not not( t(_) X _ 0 1 0.5 1e-3 0x1 0' 'q' 'q'( \"s\" é".split(),  # noqa: SIM905
    *"( ) ) ) [ ] { } , , , | ; . :: :- \\+ - ? < > = * / :~ & ! ' \\ % /* */ -->".split(),  # noqa: SIM905
    *["table", "mod"],
    *[" ", " ", "\n", ". ", "0.5::", "g(a,1)", ":- op(200,xf,b). ", "\u0301", "\u00b2", "\0"],
]
SOUND = [
    "0.5::p(a, 'b c', -1.5).",
    "evidence(p(a,1), true).",
    "0.5::a(X); 1/3::b :- c([X|T]), \\+ d.",
    ":- cpt(m([x,y]), [a,w(_)], [[t,u,0.5,0.5],[f,u,t(_),1/2]]).",
    ":- joint([a,w(_)], [[t,u,0.5],[f,u,0.5]]).",
]


def test_the_quick_ways_agree_with_lark_on_damaged_text(seed=0, count=2500):
    rng = random.Random(seed)
    for _ in range(count):
        tokens = re.findall(r"\w+|.", rng.choice([*SOUND, "a.", "p(a)."]))
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(tokens) + 1)
            tokens[place : place + rng.randint(0, 2)] = rng.choices(PIECES, k=rng.randint(0, 2))
        source = Source("", "".join(tokens))
        assert outcome(parse, source) == outcome(parse_with_lark_alone, source), source.text


def parse_with_lark_alone(source):
    operators = Operators()
    lowering = Desugaring(operators, lambda: None)
    statements = []
    for span in clause_spans(source):
        try:
            term = read_tree(span, operators, needs_stop=True).term
            statements += lowering.statements(term, span.text, span)
        except PlangError as error:
            raise in_clause(span, operators) or error from None
    lowering.check_tables(statements)
    return statements


def outcome(reader, source):
    try:
        return sorted(re.sub(r"^([01])::", r"\1.0::", line) for line in listing(reader(source)))
    except PlangError as error:
        return str(error)


def test_everyday_clauses_take_the_quick_way():
    reader = QuickReader(Operators())
    assert all(type(reader.read(text)) is Struct for text in SOUND)
    with pytest.raises(Unusual):
        reader.read("a b.")
