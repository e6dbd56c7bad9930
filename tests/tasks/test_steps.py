"""Variable elimination by steps: a textbook's numbers, and the engines' on random models."""

import json
from contextlib import suppress
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pytest
from oracles.generator import generate
from oracles.trial import model_of

import plang
from plang.formats.network import Network, NoisyMax, Table
from plang.model import Model
from plang.theory.network import NetworkTheory
from plang.ui.cli import main

BURGLARY = Path(__file__).parents[2] / "examples" / "burglary.pl"
CALLS = "burglary | calls(john), calls(mary)"


def widest(steps):
    return max(len(line) for line in steps.text().splitlines() if "\t" not in line)


def test_the_alarm_network_has_russell_and_norvigs_numbers():
    steps = plang.load(BURGLARY).steps(CALLS, order=["alarm"])
    assert (steps.parameters, steps.joint_parameters) == (10, 31)
    assert steps.factorisation[2] == "P(alarm | burglary, earthquake)"
    (own,) = steps.derivations
    assert own.order == ["alarm", "earthquake"]
    assert own.factors[3].origin == "P(calls(john)=true | alarm)"
    assert own.factors[-1].table == pytest.approx([0.00059224, 0.0014919], rel=1e-4)
    assert list(steps.probabilities.values()) == pytest.approx([0.284], abs=5e-4)


def test_a_joint_table_and_a_many_valued_variable_keep_their_shape():
    model = plang.parse("""
        :- joint([sky(_), windy],
                 [[clear, t, 0.1], [clear, f, 0.5], [grey, t, 0.3], [grey, f, 0.1]]).
        :- cpt(mood([good, fair, bad]), [sky(_)], [[clear, 0.8, 0.1, 0.1], [grey, 0.4, 0.3, 0.3]]).
    """)
    steps = model.steps("mood(good) | windy")
    assert steps.factorisation == ["P(sky)", "P(windy | sky)", "P(mood | sky)"]
    assert (steps.parameters, steps.joint_parameters) == (1 + 2 + 4, 11)
    assert steps.derivations[0].factors[-1].variables == {"mood": ["good", "fair", "bad"]}
    assert list(steps.probabilities.values()) == pytest.approx([(0.08 + 0.12) / 0.4])


def compared(seed):
    """Whether a generated program has steps. They must then agree with the engines."""
    case = generate(seed)
    seen = dict(case.evidence) | {f"{x} ~= {value}": True for x, value in case.measured}
    options = {"evidence": seen, "do": case.do, "set": case.changed}
    try:
        wanted = (model := model_of(case)).query(*case.queries, **options)
    except plang.PlangError:
        return False
    with suppress(plang.OutOfReach):
        steps = model.steps(*case.queries, **options)
        assert steps.probabilities == pytest.approx(dict(wanted), abs=1e-9), (seed, case.text)
        assert widest(steps) <= 80
        return True
    return False


def test_the_steps_of_generated_programs_reach_the_engines_answers(monkeypatch):
    monkeypatch.setattr("plang.ground.builtins.control._MOST_LISTS", 3000)
    assert sum(map(compared, range(30))) >= 12


def random_network(seed):
    rng, pick = np.random.default_rng(seed), Random(seed)
    sizes, directed, tables = rng.integers(2, 4, 5).tolist(), seed % 3 > 0, []
    for v, size in enumerate(sizes):
        scope = (*pick.sample(range(v), min(v, pick.randint(0, 2))), v)
        if seed % 3 == 2 and len(scope) > 1:
            effects = [rng.dirichlet(np.ones(size), sizes[p]) for p in scope[:-1]]
            for effect in effects:
                effect[0] = np.arange(size) == size - 1
            leak = rng.dirichlet(np.ones(size))
            tables.append(NoisyMax(scope, tuple(effects), leak, (0,) * len(effects)))
        else:
            table = rng.dirichlet(np.ones(size), [sizes[p] for p in scope[:-1]])
            tables.append(Table(scope, table if directed else table * rng.random(table.shape)))
    states = tuple(tuple(map(str, range(size))) for size in sizes)
    return Model(NetworkTheory(Network(tuple("ABCDE"), states, tuple(tables), directed)))


@pytest.mark.parametrize("seed", range(9))
def test_the_steps_of_random_networks_reach_the_engines_answers(seed):
    model = random_network(seed)
    queries = "A", "B=1 ; \\+C=0 | D=1, A=0", "E", "C < 2 | \\+B=0"
    options = {"evidence": ["E=1", "A=0 ; D=0"]} | ({"do": {"B": "1"}} if seed == 4 else {})
    steps = model.steps(*queries, **options)
    assert steps.probabilities == pytest.approx(dict(model.query(*queries, **options)), abs=1e-12)


def test_long_names_fit_and_stay_text():
    names = [f"'<b>a rather long name for a variable, number {n}'" for n in range(4)]
    model = plang.parse("".join(f"0.5::{name}. 0.5::x :- {name}. " for name in names))
    steps = model.steps("x")
    assert steps.probabilities["x"] == pytest.approx(1 - 0.75**4)
    assert widest(steps) <= 80
    assert "<b>" not in steps._repr_html_()


def test_what_would_be_too_long_is_refused():
    pairs = product(range(12), repeat=2)
    text = "".join(f"0.5::e{a}_{b}. x :- e{a}_{b}. " for a, b in pairs)
    with pytest.raises(plang.OutOfReach, match="too long to read"):
        plang.parse(text).steps("x")
    assert plang.parse(text).steps("e0_0").probabilities == {"e0_0": 0.5}


def test_an_impossible_condition_leaves_the_other_answers(capsys):
    assert main(["run", str(BURGLARY), "--steps", "--json", "-q", "alarm | alarm, \\+alarm"]) == 1
    found = json.loads(capsys.readouterr().out)
    assert (len(found["probabilities"]), len(found["unanswered"])) == (4, 1)
    with pytest.raises(plang.ImpossibleEvidence):
        plang.load(BURGLARY).steps(evidence=["alarm", "\\+alarm"])
    with pytest.raises(plang.PlangError, match="no variable `alram`"):
        plang.load(BURGLARY).steps(order=["alram"])
