"""Continuous and counting variables, against closed forms and plain sums."""

import math
from statistics import NormalDist

import pytest

import plang

SEASONS = "0.4::summer. t ~ normal(24,3) :- summer. t ~ normal(8,5) :- \\+summer."
SUMMER, WINTER = NormalDist(24, 3), NormalDist(8, 5)


def poisson(mean, counts):
    return sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in counts)


def binomial(n, p, counts):
    return sum(math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in counts)


@pytest.mark.parametrize(
    ("law", "query", "wanted"),
    [
        ("normal(1,2)", "x < 2", NormalDist(1, 2).cdf(2)),
        ("normal(0,1)", "x > 20", math.erfc(20 / math.sqrt(2)) / 2),
        ("normal(0,1)", "(x > 1, x < 1 + 2**(-40))", NormalDist().pdf(1) * 2**-40),
        ("normal(20,3)", "70 < x * 1.8 + 32", 1 - NormalDist(20, 3).cdf(38 / 1.8)),
        ("uniform(2,6)", "(x >= 3, x =< 9)", 0.75),
        ("uniform(2,6)", "x < 2", 0),
        ("exponential(2)", "x > 50", math.exp(-100)),
        ("exponential(2)", "x < 1e-9", -math.expm1(-2e-9)),
        ("gamma(2,3)", "x > 6", 3 * math.exp(-2)),
        ("beta(2,3)", "x < 0.3", binomial(4, 0.3, range(2, 5))),
        ("beta(0.5,0.5)", "x > 0.75", 1 / 3),
        ("poisson(3)", "x =< 2.5", poisson(3, range(3))),
        ("poisson(3)", "x >= 40", poisson(3, range(40, 200))),
        ("poisson(1000)", "x < 990", poisson(1000, range(990))),
        ("poisson(1e9)", "x > 1e9", 0.5 - 2 / 3 / math.sqrt(math.tau * 1e9)),  # Ramanujan
        ("binomial(10000000000,0.5)", "x ~= 5000000000", 1 / math.sqrt(math.pi * 5e9)),
        ("binomial(10000000001,0.5)", "x > 5000000000", 0.5),
        ("poisson(3)", "x ~= 0", math.exp(-3)),
        ("poisson(3)", "x =\\= 2", 1 - poisson(3, [2])),
        ("poisson(3)", "x =:= 2.5", 0),
        ("binomial(10,0.3)", "x > 9", 0.3**10),
        ("binomial(200,0.3)", "x < 50", binomial(200, 0.3, range(50))),
        ("binomial(4,1)", "x ~= 4", 1),
    ],
)
def test_probability(law, query, wanted):
    (answer,) = plang.parse(f"x ~ {law}.").query(query).values()
    assert answer == pytest.approx(wanted, rel=1e-8, abs=0)


def test_a_reused_model_takes_new_thresholds_and_measurements():
    model = plang.parse(SEASONS)

    def below(x):
        return 0.4 * SUMMER.cdf(x) + 0.6 * WINTER.cdf(x)

    for low, high in (10, 22), (15, 30), (12, 15), (-3, 11):
        (answer,) = model.query(f"(t > {low}, t < {high})").values()
        assert answer == pytest.approx(below(high) - below(low))
    answers = model.query("summer", "t < 17", "t < 18", "t =< 17.6", evidence={"t ~= 17.6": True})
    density = 0.4 * SUMMER.pdf(17.6) + 0.6 * WINTER.pdf(17.6)
    assert list(answers.values()) == pytest.approx([0.4 * SUMMER.pdf(17.6) / density, 0, 1, 1])
    assert answers.log_evidence == pytest.approx(math.log(density))
    assert model.query("t < 17.6")["t<17.6"] == pytest.approx(below(17.6))
    (given,) = model.query("summer | t ~= 17.6").values()
    assert given == pytest.approx(answers["summer"])


def test_many_measurements():
    readings = [k / 10 - 2 for k in range(60)]
    text = "0.3::high. x(_) ~ normal(1,2) :- high. x(_) ~ normal(0.9,2) :- \\+high."
    text += "".join(f" evidence(x({k}) ~= {x:.1f})." for k, x in enumerate(readings))
    high, low = (math.prod(map(NormalDist(mean, 2).pdf, readings)) for mean in (1, 0.9))
    answers = plang.parse(text).query("high")
    assert answers["high"] == pytest.approx(0.3 * high / (0.3 * high + 0.7 * low))
    assert answers.log_evidence == pytest.approx(math.log(0.3 * high + 0.7 * low))


def test_a_measurement_stated_twice_counts_once():
    answers = plang.parse("x ~ uniform(0,4). evidence(x ~= 1).").query(evidence={"x ~= 1": True})
    assert answers.log_evidence == pytest.approx(math.log(1 / 4))


def log_bell(x, mean=0.0, deviation=1.0):
    return -(((x - mean) / deviation) ** 2) / 2 - math.log(deviation * math.sqrt(math.tau))


def log_tail(z):
    """By the asymptotic series, which has ten digits from 30 deviations on."""
    return log_bell(z) + math.log((1 - z**-2 + 3 * z**-4 - 15 * z**-6) / z)


@pytest.mark.parametrize("deviation", [1, 0.1, 0.01, 1e-4])
@pytest.mark.parametrize("unit", [1, 1e-35, 1e35])
def test_an_outlier_in_any_units(deviation, unit):
    hot, cold, spread, seen = 3 * 2**40 * unit, -3 * 2**40 * unit, deviation * 2**40 * unit, 0
    answers = plang.parse(
        f"""0.3::hot. t ~ normal({hot}, {spread}) :- hot. t ~ normal({cold}, {spread}) :- \\+hot.
            evidence(t ~= {seen}). evidence(t ~= {seen}.0)."""
    ).query("hot", "t > 0", "t >= 0", f"t < {spread}")
    assert list(answers.values()) == pytest.approx([0.3, 0, 1, 1], rel=1e-6)
    assert answers.log_evidence == pytest.approx(log_bell(seen, hot, spread), rel=1e-10)


@pytest.mark.parametrize("deviation", [0.5, 0.1, 1e-3])
def test_readings_whose_ratios_cancel(deviation):
    model = plang.parse(
        f"""0.3::a. r(_) ~ normal(0, {deviation}) :- a. r(_) ~ normal(20, {deviation}) :- \\+a.
            b :- a. b :- fail. evidence(r(1) ~= 1)."""
    )
    assert model.query("a")["a"] == 1
    assert model.query("a", evidence="r(2) ~= 19")["a"] == pytest.approx(0.3, rel=1e-6)
    assert list(model.query("a | r(2) ~= 19, r(3) ~= 10").values()) == pytest.approx([0.3])
    assert model.mpe(evidence="r(2) ~= 19").probability == pytest.approx(0.7)
    denied = model.query("a", evidence={"b": False})
    assert denied.log_evidence == pytest.approx(math.log(0.7) + log_bell(1, 20, deviation))
    with pytest.raises(plang.PlangError, match="impossible"):
        model.query("a", evidence="r(1) ~= 2")


@pytest.mark.parametrize("z", [30, 40, 100, 400])
def test_a_far_tail_as_evidence(z):
    shift = 1 / z
    model = plang.parse(f"0.5::a. x ~ normal({shift}, 1) :- a. x ~ normal(0, 1).")
    near, far = log_tail(z - shift), log_tail(z)
    answers = model.query("a", evidence=f"x > {z}")
    assert answers["a"] == pytest.approx(1 / (1 + math.exp(far - near)), rel=1e-8)
    assert answers.log_evidence == pytest.approx(near + math.log((1 + math.exp(far - near)) / 2))
    (further,) = model.query(f"x > {z + 0.01} | x > {z}, \\+a").values()
    assert further == pytest.approx(math.exp(log_tail(z + 0.01) - far), rel=1e-8)
    assert list(model.query(f"x > {z + 20}").values()) == [0]


def test_the_limit_of_far_tails():
    model = plang.parse("0.5::a. x ~ normal(1, 1) :- a. x ~ normal(0, 1).")
    answers = model.query("a", evidence=["x > 1e5", "a"])
    assert answers.log_evidence == pytest.approx(log_tail(1e5 - 1) + math.log(0.5), rel=1e-12)
    with pytest.raises(plang.PlangError, match="rarer than"):
        model.query("a", evidence="x > 1e5")


@pytest.mark.parametrize(
    ("law", "seen", "wanted"),
    [
        ("exponential(2)", "x > 5000", -10000),
        ("gamma(2,1)", "x > 900", math.log(901) - 900),
        ("beta(500,1)", "x < 0.01", 500 * math.log(0.01)),
        ("poisson(5000)", "x ~= 1", math.log(5000) - 5000),
        ("binomial(2000,0.1)", "x > 1999", 2000 * math.log(0.1)),
        ("normal(0,1)", "2 * x ~= 1", log_bell(1, 0, 2)),
    ],
)
def test_log_evidence(law, seen, wanted):
    answers = plang.parse(f"x ~ {law}. evidence({seen}).").query()
    assert answers.log_evidence == pytest.approx(wanted, rel=1e-10)


def test_likelihoods_whose_product_is_beyond_a_float():
    text = "1e-200::a. 0.5::c. b :- a, c. d :- a. d :- b." + " :- likelihood(a, 1e-200, 1)." * 3
    answers = plang.parse(text).query("c", evidence="b")
    assert answers.log_evidence == pytest.approx(4 * math.log(1e-200) + math.log(0.5))
    answers = plang.parse(text + " :- likelihood(d, 1e200, 1)." * 4).query("a")
    assert answers["a"] == pytest.approx(0.5)


@pytest.mark.parametrize("operator", ["<", "=<", ">", ">=", "=:=", "=\\="])
@pytest.mark.parametrize(
    "sides", [("V/10", 0.7), ("V*0.1", 0.3), (0.4, "1 - V*0.1"), ("V*0.3 - V*0.1", "V*0.2")]
)
def test_a_comparison_holds_as_it_does_on_a_number(operator, sides):
    goal = f"{sides[0]} {operator} {sides[1]}"
    plain = plang.parse(f"p(V) :- between(0, 10, V), {goal}.").query("p(_)")
    values = [k for k in range(11) if f"p({k})" in plain]
    model = plang.parse(f"n ~ binomial(10, 0.4). p :- {goal.replace('V', 'n')}.")
    assert model.query("p")["p"] == pytest.approx(binomial(10, 0.4, values))
    if goal.count("V") == 1 and operator in ("<", "=<", ">", ">="):
        model = plang.parse(f"x ~ normal(5, 3). p :- {goal.replace('V', 'x')}.")
        for k in (3, 6, 7):
            assert model.query("p", evidence=f"x ~= {k}")["p"] == (k in values)


def test_a_repeated_distribution_waits_its_turn():
    text = "0.5::a. 0.5::b. x ~ uniform(0,1) :- a. x ~ uniform(1,2) :- b. x ~ uniform(0,1)."
    assert plang.parse(text).query("x > 1")["x>1"] == pytest.approx(0.25)


def test_a_clause_with_a_weight():
    model = plang.parse("0.25::(x ~ uniform(0,1)). x ~ uniform(1,2).")
    assert model.query("x > 1")["x>1"] == pytest.approx(0.75)


def test_the_first_solution_of_one_clause_holds():
    text = "0.5::a. 0.5::b. m(0) :- a. m(5) :- b. m(0). x ~ uniform(M, M + 1) :- m(M)."
    assert plang.parse(text).query("x > 1")["x>1"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    "emission",
    ["y(T) ~ normal(S, 1) :- s(T, S).", "y(T) ~ normal(0, 1) :- s(T, 0). y(_) ~ normal(1, 1)."],
)
def test_a_distribution_does_not_list_the_proofs_of_its_body(emission):
    text = """0.5::s(0, 0); 0.5::s(0, 1).
              0.5::s(T, 0); 0.5::s(T, 1) :- T > 0, U is T - 1, s(U, _). """
    answers = plang.parse(text + emission).query("s(60, 1)", evidence="y(60) ~= 1")
    assert answers["s(60,1)"] == pytest.approx(1 / (1 + math.exp(-0.5)))


def test_the_values_of_a_binomial():
    answers = plang.parse("n ~ binomial(2,0.3). f(M) :- n ~= N, M is 2*N.").query("f(_)")
    assert dict(answers) == pytest.approx({"f(0)": 0.49, "f(2)": 0.42, "f(4)": 0.09})


def test_the_first_clause_that_applies_holds():
    text = "0.2::a. 0.5::b. x ~ uniform(0,1) :- a. x ~ uniform(1,2) :- b."
    assert list(plang.parse(text).query("x < 1", "x > 1").values()) == pytest.approx([0.2, 0.4])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ normal(0,1). a :- x < y.", "cannot be compared"),
        ("a :- x * x < 1.", "not linear"),
        ("a :- x ~= 1.", "probability 0"),
        ("a :- _ is x + 1.", "cannot be listed"),
        ("y ~ normal(x,1). a :- y < 1.", "must be numbers"),
        ("y ~ normal(0,-1). a :- y < 1.", "out of range"),
        ("y ~ nromal(0,1). a :- y < 1.", "did you mean `normal`"),
        ("a :- z ~= 1.", "nothing gives `z`"),
    ],
)
def test_what_cannot_be_expressed(text, words):
    with pytest.raises(plang.PlangError, match=words):
        plang.parse(f"x ~ normal(0,1). {text}").query("a")


def test_a_comparison_rounds_as_it_does_on_a_number():
    """Floats below 3 are 2^-51 apart, so `3 - x` rounds to 3 for each x up to 2^-52."""
    assert 3 - 2.0**-52 >= 3 > 3 - 2.0**-51
    found = plang.parse("x ~ uniform(0, 4).").query("3 - x >= 3")
    assert list(found.values()) == pytest.approx([2.0**-52 / 4], rel=1e-9, abs=0)
    near = math.nextafter(1, 0)
    assert near * 2 < 2 and not 3 - near > 2
    model = plang.parse(f"x ~ normal(2, 0.5). evidence(x ~= {near!r}).")
    assert list(model.query("x * 2 < 2", "3 - x > 2").values()) == [1, 0]
