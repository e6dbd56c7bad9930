"""Laws for what the reference does not cover: extreme numbers, fitting, sampling and other formats.

Each takes a random generator, writes a small model with it, and raises `Wrong` if the law fails.
"""

import math
import sqlite3
from contextlib import closing, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import plang
from oracles.reference import Program
from oracles.terms import read, write
from oracles.trial import Wrong, expect

LAWS = {}  # with the number of seeds that a quick run gives to each


def law(seeds):
    def register(check):
        LAWS[check] = seeds
        return check

    return register


def _probability(rng):
    return rng.randint(1, 9) / 10


def _log_sum(logs):
    return max(logs) + math.log(sum(math.exp(each - max(logs)) for each in logs))


@law(20)
def readings_weigh_by_their_densities(rng):
    """In any unit, however far out they lie, and however often each is stated."""
    unit, spread = 10.0 ** rng.choice([-35, -9, 0, 30]), rng.choice([1, 5, 60])
    priors = [0.2, 0.3, 0.5]
    laws = [(rng.uniform(-spread, spread) * unit, rng.uniform(0.5, 1) * unit) for _ in priors]
    readings = [rng.uniform(-spread, spread) * unit for _ in range(rng.randint(1, 3))]
    lines = ["; ".join(f"{p}::h({at})" for at, p in enumerate(priors)) + "."]
    lines += [f"r(_) ~ normal{own} :- h({at})." for at, own in enumerate(laws)]
    for at, x in enumerate(readings):
        lines += [f"evidence(r({at}) ~= {x})."] + [f"evidence({x} ~= r({at}))."] * rng.randrange(2)

    def log_density(x, mean, deviation):
        return -(((x - mean) / deviation) ** 2) / 2 - math.log(deviation * math.sqrt(math.tau))

    logs = [
        math.log(p) + sum(log_density(x, *own) for x in readings)
        for p, own in zip(priors, laws, strict=True)
    ]
    found, total = plang.parse(text := "\n".join(lines)).query("h(_)"), _log_sum(logs)
    got = [math.log(max(found[f"h({at})"], 1e-300)) for at in range(len(logs))]
    wanted = [max(own - total, math.log(1e-300)) for own in logs]
    expect([found.log_evidence, *got], [total, *wanted], text)


@law(12)
def a_scope_changes_no_answer(rng):
    head = rng.choice(["{}z(X)", "0.4::{}z(X)", "{}z(sum<X>)", "{}z(max<X>)"])
    facts = " ".join(f"{_probability(rng)}::y({v})." for v in rng.sample("1234", 3))
    scope, wanted = rng.choice(["s:", "s(1):", "s:u:"]), {}
    plain = Program(f"{facts} {head.format('')} :- y(X).")
    for weight, _, answers in plain.worlds(lambda world: world.answers(read("z(_)"))):
        for name in map(write, answers):
            wanted[scope + name] = wanted.get(scope + name, 0) + weight
    text = f"{facts} {head.format(scope)} :- y(X)."
    found = plang.parse(text).query(f"{scope}z(_)")
    expect([found.get(name, 0) for name in wanted], list(wanted.values()), text)


@law(20)
def a_slip_is_read_as_meant_or_refused(rng):
    """The spellings of other languages, and a name with a capital."""
    top, bottom = rng.randint(1, 3), rng.randint(4, 5)
    weight = rng.choice([f"{top / bottom}", f"{top}/{bottom}", f"1-{bottom - top}/{bottom}"])
    rest = "0.6::sky(sun); 0.4::sky(rain). 0.2::wet."
    meant = [f"{weight}::wet :- sky(rain).", "evidence(sky(rain))."]
    slips = [
        [f"wet:{weight} :- sky(rain).", f"{weight}:wet :- sky(rain)."],
        ["evidence(Sky=rain).", "evidence(Weather=rain).", "evidence(sky=rain)."],
    ]
    at = rng.randrange(len(meant))
    text = " ".join([rest, *meant[:at], rng.choice(slips[at]), *meant[at + 1 :]])
    with suppress(plang.PlangError):
        expect(plang.parse(text).query("wet")["wet"], 1 - 0.8 * (1 - top / bottom), text)


@law(20)
def a_cnf_counts_its_models(rng):
    """With its weights in any counter's spelling. Only a projection may be refused."""
    numbers, p = range(1, 5), [_probability(rng) for _ in range(4)]
    clauses = [[n * rng.choice([1, -1]) for n in rng.sample(numbers, 2)] for _ in range(3)]
    weights = {
        sign * n: p[n - 1] if sign > 0 else 1 - p[n - 1] for n in numbers for sign in (1, -1)
    }
    spellings = [
        [f"c p weight {literal} {weight:.1f} 0" for literal, weight in weights.items()],
        [f"w {n} {weights[n]}" for n in numbers],
        ["c weights " + " ".join(f"{weight:.1f}" for weight in weights.values())],
    ]
    shown, lines = rng.choice([4, 4, 2]), ["p cnf 4 3", *rng.choice(spellings)]
    listed = " ".join(map(str, numbers[:shown]))
    lines += [f"{rng.choice(['c p show', 'c ind'])} {listed} 0"] * (shown < 4)
    text = "\n".join([*lines, *(f"{one} {two} 0" for one, two in clauses)])
    worlds = product(*((n, -n) for n in numbers))
    models = {world[:shown] for world in worlds if all(set(own) & set(world) for own in clauses)}
    counts = {model: math.prod(map(weights.get, model)) for model in models}
    wanted = sum(count for model, count in counts.items() if 1 in model) / sum(counts.values())
    with suppress(*[plang.PlangError] * (shown < 4)):
        expect(plang.parse(text, "generated.cnf").query("x1")["x1"], wanted, text)


@law(20)
def a_table_is_its_rows(rng):
    """Whatever marks its gaps. It declares nothing, though its name may be refused."""
    name = rng.choice(["r", "r", "evidence", "do"])
    numbers = {"a": 1, "b": rng.randint(2, 9), "c": None}
    rows = list(numbers.items()) if name == "r" else [("a", "true"), ("b", "false")]
    with TemporaryDirectory() as folder:
        if rng.random() < 0.3:
            with closing(sqlite3.connect(Path(folder, "t.db"))) as db, db:
                db.execute(f'create table "{name}" (id, n)')
                db.executemany(f'insert into "{name}" values (?, ?)', rows)
            goal = "sqlite_load('t.db')"
        else:
            gap = rng.choice(["", "-", "--", ".", "NA", "\u2013"])
            lines = ["id,n", *(f"{key},{cell or gap}" for key, cell in rows)]
            Path(folder, "t.csv").write_text("\n".join(lines), encoding="utf-8")
            goal = f"csv_load('t.csv', {name})"
        text = f":- use_module(library(db)). :- {goal}. 0.3::a. 0.6::b. q :- a, b."
        facts = [f"r({key}, {cell or repr('')})" for key, cell in rows if name == "r"]
        with suppress(*[plang.PlangError] * (name != "r")):
            found = plang.parse(text, str(Path(folder, "t.pl"))).query("q", *facts)
            expect(list(found.values()), [0.18] + [1] * len(facts), f"{goal} of {rows}")


@law(20)
def an_open_world_takes_every_constant(rng):
    """What follows from a rule for all constants is what follows from its instances."""
    one, two = rng.sample(["f({0})", "\\+ f({0})", "g({0})", "\\+ g({0})"], 2)
    rule = rng.choice(["{} => {}", "{} ; {}", "{} <=> {}"]).format(one, two)
    fact, question = (rng.choice(["", "\\+ "]) + f"{name}(a)" for name in rng.sample("fg", 2))
    goals = [read(each) for each in (rule.format("a"), fact, question)]
    worlds = Program("0.5::f(a). 0.5::g(a).").worlds(lambda w: [bool(w.answers(g)) for g in goals])
    wanted = all(row != [True, True, False] for _, _, row in worlds)
    text = f"evidence(({rule.format('X')})). evidence({fact})."
    expect(plang.parse(text).entails(question, open=True).entailed, wanted, f"{text} {question}")


@law(10)
def a_score_is_a_query_given_its_row(rng):
    """Even where the query or a column is certain. An impossible row has no score."""
    bodies = {"a": "c", "b": "\\+ c", "y": rng.choice(["true", "fail"]), "z": "true"}
    text = " ".join(["0.3::c.", *(f"{atom} :- {body}." for atom, body in bodies.items())])
    query, *columns = rng.sample(list(bodies), 3)
    rows = list(product([True, False], repeat=2))
    goals = [read(atom) for atom in (query, *columns)]
    worlds = list(Program(text).worlds(lambda w: tuple(bool(w.answers(g)) for g in goals)))
    scores = plang.parse(text).score([dict(zip(columns, row, strict=True)) for row in rows], query)
    for row, found in zip(rows, scores[query], strict=True):
        fitting = [(weight, own[0]) for weight, _, own in worlds if own[1:] == row]
        total = sum(weight for weight, _ in fitting)
        wanted = sum(weight for weight, holds in fitting if holds) / total if total else None
        expect(None if math.isnan(found) else found, wanted, f"{text} {query} | {columns} = {row}")


@law(4)
def a_fit_is_as_good_as_the_truth(rng):
    """For a hidden cause, even from a start that treats its two values alike."""
    start, names = _probability(rng), "xyz"
    rates = [{name: rng.uniform(*ends) for name in names} for ends in [(0.05, 0.2), (0.8, 0.95)]]
    text = "t(0.5)::h. " + " ".join(
        f"t({start})::{name} :- {cause}." for name in names for cause in ("h", "\\+ h")
    )
    rows, truth = [], 0.0
    for values in product([True, False], repeat=len(names)):
        row = dict(zip(names, values, strict=True))
        p = sum(math.prod(r[n] if row[n] else 1 - r[n] for n in names) for r in rates) / 2
        rows += [row] * round(100 * p)
        truth += round(100 * p) * math.log(p)
    if (found := plang.parse(text).learn(rows).log_likelihood) < truth - 1e-3:
        raise Wrong(f"{text}: the fit has {found}, and {rates} have {truth}")


@law(6)
def a_learned_model_keeps_its_rare_outcomes(rng):
    """With a slight prior, that of an outcome which no example has is next to nothing."""
    prior, count, seen = 10.0 ** -rng.randint(9, 18), rng.randint(1, 9), rng.random() < 0.7
    learned = plang.parse("t(_)::a.").learn({"a": [seen] * count}, prior=prior)
    (rare,) = learned.query("\\+ a" if seen else "a").values()
    expect(rare * (count + 2 * prior) / prior, 1, f"{count} times {seen}, with the prior {prior}")


@law(1)
def a_sampler_weighs_a_narrow_mode(rng):
    """A cause sets many bits to a pattern. Their ties are too slight to move its probability."""
    p, size = rng.uniform(0.3, 0.9), rng.randint(36, 44)
    lines = [f"{p}::k.", f"bit(I) :- between(1, {size}, I).", "0.5::x(I) :- bit(I), \\+ k."]
    lines += [f"{rng.choice([0.01, 0.99])}::x({at}) :- k." for at in range(1, size + 1)]
    lines += ["1e-7 :~ x(I) <=> x(J) :- bit(I), bit(J), I < J."]
    model = plang.parse(text := "\n".join(lines))
    found = model.query("k", method="gibbs", seed=rng.randrange(100), precision=0.05)["k"]
    if abs(found - p) > 0.1:
        raise Wrong(f"got {found}, wanted {p}:\n{text}")
