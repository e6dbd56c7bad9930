"""Stated probabilities with no model behind them: are they coherent, and what follows?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, Words, ints
from plang.budget import Budget
from plang.errors import OutOfReach, PlangError, Span
from plang.formats.display import Block, Grid, displayed, plain
from plang.formats.layout import figure
from plang.graph.edit import relevant, subgraph
from plang.ground.arithmetic import evaluate_float
from plang.ground.program import TRUE
from plang.ground.slg.open_world import OPEN_WORLD
from plang.infer.bitslice import GateOrder, Scratch, derive_gates, schedule, scratch_for
from plang.infer.logic.coherence import Bets, bounds, dutch_book
from plang.kernel import in_place_kernel
from plang.syntax import show
from plang.syntax.terms import Term
from plang.theory.formulas import Queries
from plang.theory.grounded import GroundedProgram
from plang.theory.job import Job
from plang.theory.program import ProgramTheory, as_program

MOST_ATOMS = 20
_MOST_OUTCOMES_SHOWN = 16


class Belief(NamedTuple):
    name: str
    probability: float
    formula: int
    condition: int


class Bet(NamedTuple):
    """A ticket that pays `stake` if the formula holds, and costs `stake * price`. With a negative
    stake it is sold. If its condition fails, the money goes back."""

    formula: str
    price: float
    stake: float


class Outcome(NamedTuple):
    """Per bet: whether its formula holds, or None where it is called off."""

    results: list[bool | None]
    gains: list[float]


@displayed
class Coherence(NamedTuple):
    coherent: bool
    bounds: dict[str, tuple[float, float] | None]  # None where the condition must be impossible
    bets: list[Bet]  # the Dutch book, where the beliefs are not coherent
    sure_loss: float = 0.0  # the least that it loses, unless all its bets are called off
    outcomes: Sequence[Outcome] = ()  # all that can happen to it, if that is little

    def __bool__(self) -> bool:
        return self.coherent

    def json(self) -> dict[str, Any]:
        found = {"coherent": self.coherent, "bounds": self.bounds}
        book = {"bets": [bet._asdict() for bet in self.bets], "sure_loss": self.sure_loss}
        return found if self.coherent else found | book

    def text(self) -> str:
        return plain(self.blocks())

    def blocks(self) -> list[Block]:
        if self.coherent:
            rows = [[f"P({name})", _range(limits)] for name, limits in self.bounds.items()]
            return ["The beliefs are coherent.", Grid(rows)]
        lines: list[Block] = [
            "The beliefs are not coherent. By them, each of these trades is fair:",
            "",
        ]
        trades = [
            [
                "buy" if stake > 0 else "sell",
                f"a ticket that pays {figure(abs(stake))} if {formula.replace('|', ', given ', 1)}",
                f"for {figure(abs(stake) * price)}",
            ]
            for formula, price, stake in self.bets
        ]
        lines += [Grid(trades), ""]
        if self.outcomes:
            words = {True: "true", False: "false", None: "called off"}
            rows = [[*(bet.formula for bet in self.bets), "net"]]
            for results, gains in self.outcomes:
                cells = [
                    f"{words[r]:<5} {g + 0.0:+.6g}" for r, g in zip(results, gains, strict=True)
                ]
                rows.append([*cells, f"{sum(gains):+.6g}"])
            lines += [Grid(rows, has_titles=True), ""]
        unless = ", unless all are called off" * all("|" in bet.formula for bet in self.bets)
        verdict = f"Together they lose at least {figure(self.sure_loss)} whatever happens{unless}."
        return [*lines, verdict]


def _range(limits: tuple[float, float] | None) -> str:
    if limits is None:
        return "is undefined, because its condition has probability 0"
    low, high = map(figure, limits)
    return f"= {low}" if low == high else f"lies between {low} and {high}"


def beliefs(job: Job, further: Sequence[str]) -> Coherence:
    """The job's theory is an open one. Its evidence is a condition on every query."""
    job = job.covering([job.theory.read(text) for text in further])
    if not (theory := as_program(job.theory)):
        raise PlangError("a network states no beliefs", help="`plang run` gives its probabilities")
    queries = job.queries(further, also_own=True)
    stated = [
        belief
        for (formula, number), span in theory.grounder.each_declared("belief", 2)
        for belief in _instances(theory, formula, _probability(number, span))
    ]
    if not stated:
        raise PlangError("no belief is stated", help="write one such as `belief(a | b, 0.8).`")
    conditions = [_condition(queries, place) for place in range(len(queries.handles))]
    handles = [[b.formula for b in stated], [b.condition for b in stated], queries.handles]
    handles += conditions, _evidence(job)
    grounded = theory.grounded(job.probabilities)
    holds, stands, asked, given, seen = _truth_tables(grounded, handles, job.budget)
    bets = Bets(np.array([belief.probability for belief in stated]), stands, holds & stands)
    if (stakes := dutch_book(bets, job.budget)) is not None:
        return _book(stated, bets, stakes)
    limits = {
        name: bounds(bets, formula, condition & seen.all(axis=0), job.budget)
        for name, formula, condition in zip(queries.names, asked, given, strict=True)
    }
    return Coherence(True, limits, [])


def _probability(number: Term, span: Span) -> float:
    try:
        value = evaluate_float(number)
    except PlangError as error:
        raise PlangError(error.diagnostic.message, span, "a belief ends with a number") from None
    if not 0 <= value <= 1:
        raise PlangError(f"a belief is a probability from 0 to 1, not {show(number)}", span)
    return value


def _instances(theory: ProgramTheory, formula: Term, probability: float) -> list[Belief]:
    found = theory.queries([formula])
    return [
        Belief(name, probability, handle, _condition(found, place))
        for place, (name, handle) in enumerate(zip(found.names, found.handles, strict=True))
    ]


def _condition(queries: Queries, place: int) -> int:
    return queries.conditions[place].handle if place in queries.conditions else TRUE


def _evidence(job: Job) -> list[int]:
    for seen in job.observations:
        if bool(seen.if_true) == bool(seen.if_false):
            raise PlangError("beliefs can be combined only with certain evidence", seen.span)
    return [seen.holding for seen in job.observations]


def _truth_tables(
    grounded: GroundedProgram, groups: list[list[int]], budget: Budget
) -> list[Bools]:
    """For each group of handles: by [handle, world], whether it holds."""
    ground, graph = grounded.ground, grounded.graph
    literals = grounded.literals([handle for group in groups for handle in group])
    keep = relevant(graph, graph.variables_of(literals))
    origins = ground.choices.origin[keep[: len(ground.choices.origin)]]
    for span in (ground.origins[origin] for origin in (*origins, *ground.penalties.origin)):
        if span.source.name != OPEN_WORLD:
            hint = "state it as a belief, as in `belief(a, 0.3).`, or use `plang run`"
            raise PlangError("beliefs cannot be mixed with weights", span, hint)
    if len(origins) > MOST_ATOMS:
        raise OutOfReach(
            f"the beliefs and queries speak of {len(origins)} atoms, and the limit is {MOST_ATOMS}",
            help="put beliefs about unrelated atoms in separate files",
        )
    part = subgraph(graph, keep)
    count, literals = 1 << len(origins), part.literals(literals)
    bits = np.zeros((len(part.graph.state_owner), -(-count // 64)), dtype=np.uint64)
    budget.check("the truth table of the beliefs", memory=8 * count * len(literals))
    worlds = np.arange(64 * bits.shape[1])
    for atom in range(len(origins)):
        bits[2 * atom + 1] = np.packbits(worlds >> atom & 1, bitorder="little").view(np.uint64)
        bits[2 * atom] = ~bits[2 * atom + 1]
    steps = bits.shape[1] * (len(bits) + len(part.graph.gates.body))
    _derive.for_steps(steps)(schedule(part.graph), bits, scratch_for(part.graph, bits.shape[1]))
    table = np.unpackbits(bits[literals >> 1].view(np.uint8), 1, count, "little")
    table ^= (literals[:, None] & 1).astype(np.uint8)
    return np.split(table.view(np.bool_), np.cumsum([len(group) for group in groups[:-1]]))


@in_place_kernel
def _derive(plan: GateOrder, bits: Words, scratch: Scratch) -> None:
    derive_gates(plan, bits, scratch)


def _book(stated: list[Belief], bets: Bets, stakes: Floats) -> Coherence:
    used: Ints = stakes.nonzero()[0]
    own, stakes = bets.some(used), stakes[used]
    book = [
        Bet(stated[i].name, stated[i].probability, s)
        for i, s in zip(used, stakes.tolist(), strict=True)
    ]
    loss = -float(own.total(stakes)[own.stands.any(axis=0)].max())
    return Coherence(False, {}, book, float(f"{loss:.12g}"), _outcomes(own, stakes))


def _outcomes(bets: Bets, stakes: Floats) -> list[Outcome]:
    """One for each way in which the bets can turn out, or none if those are many."""
    codes = bets.stands + bets.wins.astype(np.uint8)
    found: list[Outcome] = []
    left = np.ones(codes.shape[1], dtype=np.bool_)
    while left.any():
        if len(found) == _MOST_OUTCOMES_SHOWN:
            return []
        world = len(left) - 1 - int(left[::-1].argmax())
        results = [(None, False, True)[code] for code in codes[:, world]]
        found.append(Outcome(results, (stakes * bets.gains(ints([world]))[:, 0]).tolist()))
        left &= (codes != codes[:, world, None]).any(axis=0)
    return found
