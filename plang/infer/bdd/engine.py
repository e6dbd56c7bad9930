"""What is compiled for a question, and the race between orders."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from itertools import product
from math import prod

import numpy as np

from plang.arrays import ints
from plang.budget import Budget
from plang.graph.dependencies import is_cyclic, parents, reachable
from plang.graph.factor_graph import FactorGraph
from plang.infer.bdd.building import Building
from plang.infer.bdd.circuits import to_circuit
from plang.infer.bdd.formulas import NO_CYCLE, Conjunctions, Formula
from plang.infer.bdd.orders import orders
from plang.infer.circuit import CircuitBuilder
from plang.infer.circuit.quotients import REST, QuotientPlan, Quotients
from plang.infer.plan import Question
from plang.infer.searches import Outlook, Search

METHOD, JOB = "decision diagram", "compiling a decision diagram"
SECONDS_PER_LITERAL = 3e-5  # of finding the modules and the orders
_BYTES_PER_LITERAL = 1000
_TURN, _HEAD_START = 0.01, 0.03  # seconds
_FEW_LEVELS, _FEW_IN_CYCLE, _LEAST_WORTH, _WORTH_OF_ALL = 50, 42, 0.03, 1500
_HOPELESS = 200.0  # seconds
_FIRST_SIFTING, _SIFTING_GAP, _SIFTING = 0.15, 3, 1.5  # seconds; their growth; a share of them
_MOST_SIFTED = 100  # levels
_LEAD = 4  # times the work of each other order, for the one that is furthest


def compiling(graph: FactorGraph, question: Question, budget: Budget) -> Search:
    """A plan for a graph of independent choices and of gates."""
    is_gate, asked = graph.gates.is_gate, question.asked
    observed = question.observed[is_gate[question.observed]]
    tied = asked[reachable(parents(graph), observed)[asked] & ~is_gate[asked]]
    compiled = np.append(asked[is_gate[asked]], tied)
    cells = prod(graph.sizes[question.kept].tolist()) * len(question.kept)
    size = len(graph.gates.body) + cells + 2 * int(graph.sizes[compiled].sum())
    coverage = _FEW_IN_CYCLE / (~is_gate).sum().clip(1) if is_cyclic(graph) else 1.0
    yield Outlook(JOB, "before it began", _worth(coverage), SECONDS_PER_LITERAL * size)
    budget.check(JOB, memory=_BYTES_PER_LITERAL * size)
    budget.spend(SECONDS_PER_LITERAL * size)

    circuit = CircuitBuilder(graph, Question(observed=observed))
    source = Conjunctions(graph, circuit)
    evidence = _evidence(
        source, circuit, graph, observed.tolist(), set(question.ruled_out.tolist())
    )
    if len(question.kept):
        sides = [source.literals(2 * graph.states_of(v)) for v in question.kept[:, None]]
        is_read, cases = np.ones(cells // len(sides), dtype=np.bool_), list(product(*sides))
    else:
        is_read = ~np.isin(states := graph.states_of(compiled), question.unread)
        cases = list(zip(source.literals(2 * states[is_read])))
    outputs = [evidence, *(source.conjunction([*case, evidence]) for case in cases)]
    formula = Formula(source, outputs)
    winner = yield from race((Building(formula, order) for order in orders(formula)), budget)
    z, *nodes = to_circuit(winner, circuit, budget)
    budget.log(f"{METHOD}: {winner.levels:,} levels, and {circuit.edge_count:,} terms")
    quotients = Quotients(np.full(len(is_read), REST), np.full(len(is_read), z))
    quotients.numerator[is_read] = nodes
    return QuotientPlan(graph, question, circuit.finish(METHOD, [z]), quotients, compiled)


def _evidence(
    source: Conjunctions,
    circuit: CircuitBuilder,
    graph: FactorGraph,
    gates: list[int],
    ruled_out: set[int],
) -> int:
    """Each gate is to agree with a new choice that has its likelihood: virtual evidence."""
    parts = []
    for gate in gates:
        false = int(graph.state_start[gate])
        (holds,) = source.literals(ints([2 * false + 2]))
        seen = source.choice(range(circuit.first_state + false, circuit.first_state + false + 2))
        ways = [
            source.conjunction([holds ^ 1 ^ value, seen ^ 1 ^ value]) ^ 1
            for value in (0, 1)
            if false + value not in ruled_out
        ]
        parts.append(source.conjunction(ways) ^ 1)
    return source.conjunction(parts)


def race(entrants: Iterable[Building], budget: Budget) -> Generator[Outlook, None, Building]:
    """The first to finish. The others are made only if the first takes a while.

    Walks find poor orders for a cycle, so there the leader's is sifted now and then.
    """
    waiting = iter(entrants)
    runs, coverage = {(first := next(waiting)): first.run()}, 0.0
    formula, next_sifting = first.formula, _FIRST_SIFTING
    few = _FEW_LEVELS if max(formula.cycle) == NO_CYCLE else _FEW_IN_CYCLE
    while True:
        if first.seconds > _HEAD_START:
            runs |= {entrant: entrant.run() for entrant in waiting}
        leader = max(runs, key=lambda own: own.progress)
        if leader.seconds > next_sifting and leader.is_iterating and leader.levels <= _MOST_SIFTED:
            leader = leader.reordered(budget.within(_SIFTING * next_sifting)) or leader
            runs = {leader: runs.get(leader) or leader.run()}
            next_sifting *= _SIFTING_GAP
        while len(runs) > 1 and sum(own.memory for own in runs) > budget.memory:
            del runs[min(runs, key=lambda own: (own is leader, own.progress))]
        own = min(runs, key=lambda own: own.seconds / (_LEAD if own is leader else 1))
        before, is_over = own.seconds, True
        for _ in runs[own]:
            if own.seconds > before + _TURN:
                is_over = False
                break
        budget.spend(own.seconds - before)
        if is_over:
            return own
        budget.check(JOB, memory=own.memory if len(runs) == 1 else 0)
        coverage = max(coverage, (leader.covered + few) / max(formula.support.values()))
        progress = f"at a gate over {min(coverage, 1):.0%} of the choices"
        worth = _worth(coverage) + SECONDS_PER_LITERAL * formula.size
        if (forecast := leader.forecast) > _HOPELESS:
            progress, worth = (
                f"with about {forecast:.2g} s to go",
                worth * _HOPELESS / forecast / 20,
            )
        yield Outlook(JOB, progress, worth)


def _worth(coverage: float) -> float:
    """A diagram that is large with only this share of its levels will be far too large."""
    return _LEAST_WORTH * _WORTH_OF_ALL ** min(coverage, 1)
