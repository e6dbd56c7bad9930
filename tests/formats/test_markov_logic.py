"""`.mln` and `.db` files, against a list of all worlds and against sums by hand."""

import math
import pickle
from random import Random

import pytest
from oracles import markov as oracle

import plang
from plang.ui.cli import main


@pytest.fixture
def load(tmp_path):
    def load(model, evidence="", program=""):
        texts = {"m.mln": model, "e.db": evidence, "p.pl": program}
        for name, text in texts.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return plang.load(*(tmp_path / name for name, text in texts.items() if text))

    return load


def plain(answers):
    return {name.replace("'", ""): value for name, value in answers.items()}


def odds(weight):
    return 1 / (1 + math.exp(-weight))


@pytest.mark.parametrize("seed", range(150))
def test_against_a_list_of_all_worlds(seed, load):
    network = oracle.random_network(rng := Random(seed))
    queried = rng.sample(list(oracle.PREDICATES), 2)
    worlds = list(network.worlds(queried))
    if not worlds:
        with pytest.raises(
            plang.PlangError, match=r"hard constraints|second value|without a value"
        ):
            load(*network.texts(rng)).query(*queried)
        return
    model, total = load(*network.texts(rng)), sum(weight for _, weight in worlds)
    answers = model.query(*queried)
    for atom in (atom for atom in oracle.atoms() if atom[0] in queried):
        wanted = sum(weight for true, weight in worlds if atom in true) / total
        assert plain(answers).get(oracle.spelled(atom), 0) == pytest.approx(wanted, abs=1e-12)
    assert answers.log_partition == pytest.approx(math.log(total), abs=1e-9)
    best = model.map(*queried)
    taken = {name for name, holds in plain(best.assignment).items() if holds}
    own = [w for true, w in worlds if {oracle.spelled(a) for a in true if a[0] in queried} == taken]
    assert best.log_weight == pytest.approx(math.log(sum(own)), abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "energy"),
    [
        ("2 P <=> Q", lambda p, q, r: 1.0 * (p != q)),
        ("2 P ^ Q", lambda p, q, r: -2.0 * (p and q)),
        ("2 P ^ Q ^ (R v !P)", lambda p, q, r: -1.0 * (p and q) + (p and not r)),
        ("3 P => Q ^ R", lambda p, q, r: 1.5 * (p and not q) + 1.5 * (p and not r)),
        ("1 P v Q ^ R", lambda p, q, r: 0.5 * (not p) * ((not q) + (not r))),
        ("2 P => Q => R", lambda p, q, r: 1.0 * (not r) * ((not p) + q)),
        ("-1.5e0 !(P ^ Q)", lambda p, q, r: -1.5 * (p and q)),
        ("1 *P v Q", lambda p, q, r: 1.0 * (not q)),
        ("P <=> !Q.", lambda p, q, r: math.inf if p == q else 0),
    ],
)
def test_clauses_share_the_weight_of_their_formula(formula, energy, load):
    found = plain(load(f"P\nQ\nR\n0.3 P\n{formula}").query())
    worlds = [(p, q, r) for p in (0, 1) for q in (0, 1) for r in (0, 1)]
    weights = [math.exp(0.3 * world[0] - energy(*world)) for world in worlds]
    for place, name in enumerate("PQR"):
        wanted = sum(w * world[place] for w, world in zip(weights, worlds, strict=True))
        assert found[name] == pytest.approx(wanted / sum(weights))


@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("1 On(t) => Next(t+1)", [0, 0, 1]),
        ("1 On(t-1) => Next(t)", [0, 0, 1]),
        ("1 On(t) => Next(succ(t))", [0, 0, 1]),
        ("1 On(t) ^ u >= t => Next(u)", [0, 1, 1]),
        ("1 On(t), [u < t OR u = 3] => Next(u)", [1, 0, 1]),
        ("1 On(t) ^ lessThan(u, t) => Next(u)", [1, 0, 0]),
        ("1 FORALL u (On(t) => Next(u))", [1, 1, 1]),
        ("1 !(EXIST t On(t)) v Next(u)", [1, 1, 1]),
        ("1 (EXIST t !On(t) ^ t > u) => Next(u)", [1, 1, 0]),
        ("1 Next(u) v (EXIST t FORALL s t > u ^ (On(s) => s < t))", [0, 0, 1]),
        ("1 On(+t) => Next(1)", [1, 0, 0]),
    ],
)
def test_quantifiers_and_arithmetic(formula, weights, load):
    found = load(f"time = {{1, ..., 3}}\nOn(time)\nNext(time)\n{formula}", "On(2)").query("Next")
    assert [found[f"'Next'({t})"] for t in (1, 2, 3)] == pytest.approx(list(map(odds, weights)))


@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("1 Ill(Boss(x))", [0, 2, 1]),
        ("1 Ill(Boss(Boss(x)))", [0, 0, 2]),
        ("1 Old(x) => Ill(Boss(x))", [0, 1, 0]),
        ("1 Old(Boss(x)) v Ill(x)", [1, 1, 0]),
        ("1 Boss(x) = y => Ill(y)", [0, 2, 1]),
        ("1 Boss(x) != Bo => Ill(x)", [0, 1, 0]),
        ("1 (EXIST y Old(y) ^ Boss(y) = x) => Ill(x)", [0, 1, 0]),
    ],
)
def test_functions(formula, weights, load):
    """Cy has no boss, so an instance that asks for that is left out."""
    evidence = "Old(Ann)\nBo = Boss(Ann)\nBo=Boss(Di)\nCy = Boss(Bo)"
    found = plain(load(f"Old(p)\nIll(p)\np Boss(p)\n{formula}", evidence).query())
    assert [found[f"Ill({name})"] for name in ("Ann", "Bo", "Cy")] == pytest.approx(
        list(map(odds, weights))
    )


OFFICE = "// Colds.\nIll(person)\nAway(person) /* or not */\n1.5 Ill(x) => Away(x)\n"


def test_what_is_queried_is_open_whatever_was_asked_before(load):
    model = load(OFFICE, 'Ill(Ann)\n!Away("di y")\nAway(Bo) // too')
    for _ in range(2):
        assert plain(model.query("Ill"))["Ill(Bo)"] == pytest.approx(0.5)
        assert plain(model.query("Away"))["Away(Ann)"] == pytest.approx(odds(1.5))
        model = pickle.loads(pickle.dumps(model))
    for spelling in 'Ill("di y")', "'Ill'('di y')":
        assert list(model.query(spelling).values()) == pytest.approx([odds(-1.5)])
    assert len(model.query("Ill(x)")) == len(model.query("'Ill'(X)")) == 3
    assert model.query("Ill", "Away(Ann)")["Away(Ann)"] == pytest.approx(odds(1.5))


def test_evidence_with_a_probability(load):
    found = plain(load(OFFICE, "0.8 Ill(Ann)\n?Ill(Bo)\n!Away(Ann)\n!Away(Bo)").query("Ill"))
    assert found == pytest.approx({"Ill(Ann)": odds(math.log(4) - 1.5), "Ill(Bo)": odds(-1.5)})


def test_a_program_beside_it(load):
    model = load(OFFICE, "Ill(Ann)\n!Ill(Bo)", "gap :- 'Away'(_). 0.5::cover :- gap. query(cover).")
    assert model.query()["cover"] == pytest.approx(0.5 * (1 - 0.5 * odds(-1.5)))
    (both,) = model.query("cover, 'Away'('Bo')").values()
    assert both == pytest.approx(0.25)


def test_a_program_states_an_open_predicate(load):
    model = plang.parse(
        ":- open_predicate(ill(person)). :- open_predicate(wears(person, one(colour)))."
        " person(ann). person(bo). colour(red). colour(blue). colour(red). colour(tan)."
        " 1 :~ wears(X, red) :- person(X). 2 :~ ill(ann)."
    )
    found = model.query("ill(_)", "wears(bo, _)")
    shares = [own / (math.e + 2) for own in (1, math.e, 1)]
    assert [found[f"wears(bo,{c})"] for c in ("blue", "red", "tan")] == pytest.approx(shares)
    assert [found["ill(ann)"], found["ill(bo)"]] == pytest.approx([odds(2), 0.5])


@pytest.mark.parametrize(
    ("more", "evidence", "place", "message"),
    [
        ("1 Il(x)", "", "m.mln:5:3", "`Il` is not declared"),
        ("1 Ill(x, y)", "", "m.mln:5:3", "has 1 arguments"),
        ("1 Ill(x).", "", "m.mln:5:1", "a weight and a full stop"),
        ("1 Ill(x) Away(x)", "", "m.mln:5:10", "expected an operator"),
        ("1 Ill(x) ^", "", "m.mln:5:11", "found the end"),
        ("1 Ill(x) v y = z", "", "m.mln:5:1", "no type"),
        ("Old(age)\n1 Ill(x) v Old(x)", "", "m.mln:6:12", "two types"),
        ("1 Ill(boss(x))", "", "m.mln:5:7", "no function `boss`"),
        ("person Boss(person)\n1 Ill(Boss(x, x))", "", "m.mln:6:7", "has 1 arguments"),
        ("age Age(person)\n1 Ill(Age(x))", "", "m.mln:6:3", "gives a `age`"),
        ("person Boss(person)", "A = Boss(C)\nB = Boss(C)", "e.db:2:1", "a second value"),
        ("", "A = Boss(C)", "e.db:1:1", "no function `Boss`"),
        ("log(0.9) Ill(x)", "", "m.mln:5:1", "computed weights"),
        ("EXIST! x Ill(x).", "", "m.mln:5:1", "unique quantifiers"),
        ("1 [Ill(x) ^ Away(x)]", "", "m.mln:5:", "indivisible"),
        ("query(person)", "", "m.mln:5:1", "a meaning of its own"),
        ("Ill(x) => Away(x)", "Ill(Ann)", "m.mln:5:1", "yet to be learned"),
        ("1 " + "(" * 500 + "Ill(x)", "", "m.mln:5:", "brackets deep"),
        ("", "Ill(Ann)\nIll(x)", "e.db:2:1", "is a variable"),
        ("", "Ill(Ann)\n!Ill(Ann)", "e.db:2:1", "contradicts"),
        ("", "Ill(Ann)\nIl(Bo)", "e.db:2:1", "not declared"),
        ("", "Ill(Ann\n", "e.db:1:1", "no ground atom"),
        ("", "1.5 Ill(Ann)", "e.db:1:1", "not between 0 and 1"),
        ("In(person, room!)", "In(Ann, A)\nIn(Ann, B)", "e.db:2:1", "a second value"),
    ],
)
def test_mistakes(more, evidence, place, message, load):
    with pytest.raises(plang.PlangError, match=message) as error:
        load(OFFICE + more, evidence).query("Away")
    assert place in str(error.value)


def test_a_misspelt_constant_in_a_query(load):
    with pytest.raises(plang.PlangError, match="did you mean `Ann`"):
        load(OFFICE, "Ill(Ann)").query("Away(Anne)")


def test_every_command(load, tmp_path, capsys):
    load(OFFICE, "Ill(Ann)\n!Ill(Bo)")
    files = [str(tmp_path / name) for name in ("m.mln", "e.db")]
    commands = {
        "run -q Away(Ann)": "0.81757448",
        "mpe -e !Away(Bo)": "'Away'('Ann'):\ttrue",
        "sample -n 1": "'Away'('Bo')",
        "check": "",
        "export --format pl": "query('Away'('Bo'))",
    }
    for command, wanted in commands.items():
        name, *options = command.split()
        assert main([name, *files, *options]) == 0
        assert wanted in capsys.readouterr().out
    model = plang.load(*files)
    assert model.why("Away(Ann)").probability == pytest.approx(odds(1.5))
    assert "0.817" in model.table("Away(Ann)").text()
    assert model.entails("Ill(Ann) v Away(Bo)").entailed
    assert "Away" in model.draw().dot


@pytest.mark.parametrize("name", ["P3", "C", "Anne"])
def test_an_unknown_constant_is_no_variable(name, load):
    model = load("person = {P1, P2}\nSmokes(person)\nIll(person)\n1 Smokes(x) => Ill(x)")
    with pytest.raises(plang.PlangError, match=f"no `person` is called `{name}`"):
        model.query("Ill", evidence={f"Smokes({name})": True})


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("order", ["W({0},{1})", "W({1},{0})"])
def test_a_forced_value_replaces_the_others(order, stated, load):
    red, green, yellow = (order.format("A", colour) for colour in "RGY")
    text = f"c = {{R, G, Y}}\np = {{A}}\n{order.format('p', 'c!')}\nS(p)\n1 {green} => S(A)"
    found = plain(load(text, green * stated).query(red, green, yellow, "S", do={red: True}))
    assert found == pytest.approx({red: 1, green: 0, yellow: 0, "S(A)": 0.5})


@pytest.mark.parametrize("evidence", ["!Ill(Ann)", "?Ill(Bo)\n!Away(Bo)\n?Away(Ann)"])
def test_a_forced_atom_weighs_in_although_the_evidence_denies_it(evidence, load):
    (found,) = load(OFFICE, evidence).query("Away(Ann)", do={"Ill(Ann)": True}).values()
    assert found == pytest.approx(odds(1.5))


@pytest.mark.parametrize("mark", ["", "*"])
def test_an_atom_outside_its_type_is_in_no_formula(mark, load):
    model = f"t = {{A, B}}\n{mark}P(t)\nQ(t)\n1 P(x) => Q(y)"
    forced = load(model, "P(A)\n!P(B)").query("Q(A)", do={"'P'('Zed')": True})
    stated = load(model, "P(A)\n!P(B)", "'P'('Zed').").query("Q(A)")
    assert [*forced.values(), *stated.values()] == pytest.approx([odds(1)] * 2)


def test_an_open_predicate_is_pure_logic(load):
    found = load(OFFICE, "?Away(Ann)\n!Away(Bo)", "p(_). p(X) :- 'Away'(X).").query("p(X)")
    assert found["p('Ann')"] == 1


@pytest.mark.parametrize("test", ["w = 1.5", "w > 1.2"])
def test_a_decimal_is_a_number_however_it_ends(test, load):
    model = load(f"*P(t, n)\nQ(t)\n1 P(x, w), [{test}] => Q(x)", "P(A, 1.50)\nP(B, 1.5)\nP(C, 0.5)")
    assert plain(model.query("Q")) == pytest.approx({"Q(A)": odds(1), "Q(B)": odds(1), "Q(C)": 0.5})


def test_a_predicate_is_opened_once():
    text = "p(a). q(a). :- open_predicate(s(p)). "
    assert plang.parse(text + ":- open_predicate(s(p)).").query("s(a)")["s(a)"] == 0.5
    with pytest.raises(plang.PlangError, match="already open"):
        plang.parse(text + ":- open_predicate(s(q)).").query("s(a)")
