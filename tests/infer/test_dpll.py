"""Top-down compilation, against a list of all worlds."""

import math
from itertools import combinations, product
from operator import and_, or_, xor
from random import Random

import pytest
from oracles import graphs as oracle

import plang
from plang.errors import ImpossibleEvidence
from plang.graph.factor_graph import FactorGraph
from plang.infer import planner
from plang.infer.dpll import compiling, engine, preprocessing
from plang.infer.junction import zeros
from plang.infer.plan import Operation
from plang.infer.searches import finished

CHECKS = oracle.check_marginals, oracle.check_derivatives, oracle.check_draws


def compile_dpll(*arguments):
    return finished(compiling(*arguments))


@pytest.mark.parametrize("check", CHECKS)
def test_on_random_graphs(check, tier):
    rng = Random(check.__name__ + tier)
    for _ in range(60):
        check(compile_dpll, oracle.random_graph(rng, cycles=False, blocks=9), rng)


def test_a_tree_without_the_states_that_no_world_has(monkeypatch):
    monkeypatch.setattr(zeros, "_WIDE", 0)
    rng = Random(0)
    for _ in range(100):
        graph = oracle.random_graph(rng, gates=False)
        graph = graph.with_values(graph.values.round(0 if rng.random() < 0.5 else 1))
        graph = FactorGraph(graph.state_start, undirected(graph), graph.gates, graph.values)
        oracle.check_marginals(once(zeros.compile_with_zeros), graph, rng)
        oracle.check_marginals(once(compile_dpll), graph, rng)


def undirected(graph):
    return graph.tables._replace(conditional=graph.tables.conditional & False)


def once(engine):
    return lambda graph, asking, budget: engine(
        graph, asking._replace(needs=Operation.ONCE), budget
    )


RESTARTING = {"_FIRST_SLICE": 50, "_FIRST_TREE": 1e-6, "_TREE_GROWTH": 2, "_FAR_NARROWER": 0}
FUNCTIONS = {
    2: [and_, or_, xor],
    3: [lambda a, b, c: b if a else c, lambda a, b, c: a + b + c > 1, lambda a, b, c: a & b & c],
}


def random_circuit(rng):
    """A CNF's text, and its weighted count by a list of the values of its inputs."""
    inputs, gates, clauses = rng.randint(3, 7), [], []
    for output in range(inputs, inputs + rng.randint(3, 30)):
        parts = [(v, rng.random() < 0.3) for v in rng.sample(range(output), rng.choice([2, 2, 3]))]
        gates.append((function := rng.choice(FUNCTIONS[len(parts)]), parts))
        clauses += prime_clauses(function, parts, output)
    count = inputs + len(gates)
    constraints = [
        [(v, rng.random() < 0.5) for v in rng.sample(range(count), rng.choice([1, 2, 2, 3, 4]))]
        for _ in range(rng.randint(1, 4))
    ]
    weights = {
        v: (rng.randint(1, 9), rng.randint(1, 9))
        for v in range(count)
        if rng.random() < (0.7 if v < inputs else 0.05)
    }
    total = 0
    for world in map(list, product((0, 1), repeat=inputs)):
        for function, parts in gates:
            world.append(int(function(*(world[v] ^ denied for v, denied in parts))))
        if all(any(world[v] ^ denied for v, denied in clause) for clause in constraints):
            total += math.prod(pair[world[v]] for v, pair in weights.items())
    name = rng.sample(range(1, count + 1), count) if rng.random() < 0.5 else range(1, count + 1)
    lines = [f"p cnf {count} {len(clauses + constraints)}"]
    for clause in clauses + constraints:
        lines.append(" ".join(str(-name[v] if denied else name[v]) for v, denied in clause) + " 0")
    for v, (false, true) in weights.items():
        lines += [f"c p weight {name[v]} {true} 0", f"c p weight -{name[v]} {false} 0"]
    return "\n".join(lines), total


def prime_clauses(function, parts, output):
    """One for each least set of values of the parts that settles the output."""
    settled = {}
    for cube in sorted(product((0, 1, None), repeat=len(parts)), key=lambda c: -c.count(None)):
        worlds = product(*((0, 1) if value is None else (value,) for value in cube))
        values, own = {function(*w) for w in worlds}, {p for p in enumerate(cube) if None not in p}
        if len(values) == 1 and not any(other <= own for other in settled):
            settled[frozenset(own)] = values.pop()
    return [
        [*((parts[at][0], parts[at][1] ^ value) for at, value in cube), (output, not truth)]
        for cube, truth in settled.items()
    ]


@pytest.mark.parametrize("restarts", [False, True])
def test_gates_that_nothing_reads_are_dropped(restarts, tier, monkeypatch):
    monkeypatch.setattr(planner, "_cheapest", lambda _, *given, **__: compile_dpll(*given[:3]))
    if restarts:
        monkeypatch.setattr(preprocessing, "_BACKBONE_STEPS", 0)
        for name, value in RESTARTING.items():
            monkeypatch.setattr(engine, name, value)
    rng = Random(f"{restarts}{tier}")
    for _ in range(25 if tier == "plain" else 100):
        text, count = random_circuit(rng)
        model = plang.parse(text, "circuit.cnf")
        if count:
            assert model.run().log_partition == pytest.approx(math.log(count), abs=1e-9), text
        else:
            with pytest.raises(ImpossibleEvidence):
                model.run()


def test_a_very_long_clause_makes_no_clique():
    """One of 1,500 inputs holds, and at most one of the first 40."""
    clauses = [range(1, 1501), *((-a, -b) for a, b in combinations(range(1, 41), 2))]
    lines = [f"p cnf 1500 {len(clauses)}", *(" ".join(map(str, [*c, 0])) for c in clauses)]
    answers = plang.parse("\n".join(lines), "wide.cnf").run()
    assert answers.log_partition == pytest.approx(math.log(41 * 2**1460 - 1))


def test_a_gradient_among_many_constraints():
    """Eight queens, of which the first square's has the weight p and its absence 1 - p."""
    squares = list(product(range(8), repeat=2))
    clauses = [range(8 * row + 1, 8 * row + 9) for row in range(8)] + [
        (-8 * a - b - 1, -8 * c - d - 1)
        for (a, b), (c, d) in combinations(squares, 2)
        if a == c or b == d or abs(a - c) == abs(b - d)
    ]
    lines = [f"p cnf 64 {len(clauses)}", *(" ".join(map(str, [*c, 0])) for c in clauses)]
    found = plang.parse("\n".join(lines), "queens.cnf").gradient({"x1": 0.2}, "x1")
    total = 4 * 0.2 + 88 * 0.8  # 4 of the 92 solutions have a queen in that corner
    assert found.derivatives.item() == pytest.approx(4 * 88 / total**2)
