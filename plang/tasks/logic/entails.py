"""Whether a formula holds in every possible world. Of a probability, only a zero matters."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import ints
from plang.budget import Budget
from plang.errors import PlangError
from plang.formats.display import Block, Grid, displayed, plain
from plang.formats.layout import first_few, natural_order, negation
from plang.graph.build import build_plain, potentials
from plang.infer.logic.encoding import Clause, Encoding, Reason, World, find_world
from plang.infer.logic.resolution import refute
from plang.infer.solver import Strategy, solve
from plang.theory.grounded import GroundedNetwork, GroundedProgram
from plang.theory.job import Job
from plang.theory.rules import is_atom, is_visible

_GOAL = -1  # as the subject of a clause; the others are places among the observations
_MOST_ATOMS_SHOWN = 60
_FIRST_TURN_SECONDS = 1.0


class Line(NamedTuple):
    """A line of a refutation: a disjunction, and where it comes from."""

    clause: list[str]
    reason: str
    premises: list[int]  # the numbers, from 1, of the two lines that it resolves


@displayed
class Entailment(NamedTuple):
    """It is true, as a Python value, where the formula is entailed."""

    entailed: bool
    formula: str
    consistent: bool  # whether any world is possible at all
    counter_world: dict[str, bool] | None  # the atoms that matter, in a world where it fails
    refutation: list[Line] | None

    def __bool__(self) -> bool:
        return self.entailed

    def json(self) -> dict[str, Any]:
        lines = [line._asdict() for line in self.refutation] if self.refutation else None
        return self._asdict() | {"refutation": lines}

    def text(self) -> str:
        return plain(self.blocks())

    def blocks(self) -> list[Block]:
        if self.counter_world is not None:
            verdict = f"{self.formula} is not entailed."
            sides = {
                label: [atom for atom, holds in self.counter_world.items() if holds == value]
                for label, value in (("true:", True), ("false:", False))
            }
            rows = [[label, first_few(s, _MOST_ATOMS_SHOWN)] for label, s in sides.items() if s]
            if not rows:
                return [f"{verdict} It holds in no world."]
            return [f"{verdict} It fails in this possible world:", Grid(rows)]
        reason = "it holds in every possible world" if self.consistent else "no world is possible"
        lines: list[Block] = [f"{self.formula} is entailed: {reason}."]
        if self.refutation and len(self.refutation) == 1 and self.consistent:
            lines.append("The certain facts and rules settle it alone: `why` shows how.")
        elif self.refutation:
            rows = [
                [f"{number}.", " ; ".join(line.clause) or "false", line.reason]
                for number, line in enumerate(self.refutation, 1)
            ]
            lines += ["", "Refutation by resolution:", Grid(rows)]
        return lines


def entails(job: Job, formula: str, refutation: bool = False) -> Entailment:
    """A formula with variables stands for all its instances."""
    asked = job.theory.read(formula, "<formula>")
    job = job.covering([asked])
    events = job.theory.events(asked)
    if not events:
        raise PlangError(f"`{formula}` has no instance that can hold", help="name a ground formula")
    name = first_few([event.name for event in events], 3)
    worlds: _Worlds = job.grounded().case(_ProgramWorlds, _Worlds)
    encoding = Encoding(worlds.graph, worlds.is_formula)
    for place, seen in enumerate(job.observations):
        for negated, likelihood in enumerate((seen.if_false, seen.if_true)):
            if not likelihood:
                encoding.require([worlds.literal(seen.handle) ^ negated], place)
    consistent = _search(job, encoding, worlds, [[]]) is not None
    encoding.require([worlds.literal(event.handle) ^ 1 for event in events], _GOAL)
    denials = [[event.handle ^ 1] for event in events]
    if consistent and (world := _search(job, encoding, worlds, denials)):
        return Entailment(False, name, True, worlds.describe(encoding, world), None)
    if not refutation:
        return Entailment(True, name, consistent, None, None)
    find_world(encoding, job.budget)  # so that every loop formula that is needed is there
    lines = []
    for step in refute([clause.literals for clause in encoding.clauses], job.budget):
        premises = [premise + 1 for premise in step.premises]
        if step.given is None:
            reason = "from {} and {}".format(*premises)
        else:
            reason = worlds.reason(encoding.clauses[step.given])
        lines.append(Line([worlds.name(encoding, lit) for lit in step.literals], reason, premises))
    return Entailment(True, name, consistent, None, lines)


def _search(job: Job, encoding: Encoding, worlds: _Worlds, cases: list[list[int]]) -> World | None:
    """A possible world, in which the clauses imply all handles of one of the cases.

    Clause learning is poor at reachability and at counting. The exact engines are good at both,
    and give a weight of zero only where no world is left, so the two take turns.
    """
    hard = [seen for seen in job.observations if seen.is_hard]
    graph, seconds = worlds.possible_graph, _FIRST_TURN_SECONDS

    def is_impossible(budget: Budget) -> bool:
        problem = job.ruling_out(hard)._replace(graph=graph)
        given = (problem.given(job.grounded().literals(case)) for case in cases)
        return all(solve(each, Strategy("exact"), budget).log_z == -math.inf for each in given)

    while job.budget.room > 2 * seconds:
        if searched := job.budget.attempt(lambda turn: [find_world(encoding, turn)], seconds):
            return searched[0]
        if impossible := job.budget.attempt(is_impossible, seconds):
            return None
        if impossible is not None:
            break
        seconds *= 4
    return find_world(encoding, job.budget)


class _Worlds:
    """A graph whose possible worlds are the job's, and the words for its parts.

    `possible_graph` is the theory's own, with a zero only where something is impossible. As it
    stands, this serves a network.
    """

    def __init__(self, grounded: GroundedNetwork) -> None:
        self.graph = self.possible_graph = grounded.graph
        self.rules, self._named = grounded.rules(), len(grounded.network.names)

    def literal(self, handle: int) -> int:
        return handle

    def is_formula(self, gate: int) -> bool:
        return True

    def state_name(self, state: int) -> str:
        return self.rules.name(2 * state)

    def describe(self, encoding: Encoding, world: World) -> dict[str, bool]:
        variables = ints(sorted(encoding.variables))
        states = self.graph.states_of(variables[variables < self._named]).tolist()
        return {self.state_name(s): True for s in states if world(encoding.signed(2 * s))}

    def name(self, encoding: Encoding, signed: int) -> str:
        if abs(signed) in encoding.bodies:
            parts = [self.name(encoding, part) for part in encoding.bodies[abs(signed)]]
            name = f"({','.join(parts)})"
        elif abs(signed) > len(self.graph.state_owner):
            name = f"bit({abs(signed)})"
        else:
            return self.literal_name(abs(signed) - 1, signed < 0)
        return name if signed > 0 else negation(name)

    def literal_name(self, state: int, negated: bool) -> str:
        """Not being in one of two states is being in the other."""
        variable = self.graph.state_owner[state]
        if negated and self.graph.sizes[variable] == 2 and not self.graph.gates.is_gate[variable]:
            return self.state_name(state - 1)
        return negation(self.state_name(state)) if negated else self.state_name(state)

    def reason(self, clause: Clause) -> str:
        if clause.reason is Reason.REQUIRED:
            return "the formula, denied" if clause.subject == _GOAL else "evidence"
        subject = self.state_name(int(self.graph.state_start[clause.subject + 1]) - 1)
        return {
            Reason.RULE: f"a rule for {subject}",
            Reason.COMPLETION: f"{subject} needs a rule",
            Reason.LOOP: f"{subject} cannot be its own cause",
            Reason.ONE_STATE: "exactly one alternative holds",
            Reason.ZERO_ENTRY: "anything else has probability 0",
        }[clause.reason]


class _ProgramWorlds(_Worlds):
    """The graph has a gate for every atom, none merged, so that a refutation skips no step."""

    def __init__(self, grounded: GroundedProgram) -> None:
        self._ground, self.rules = grounded.ground, grounded.rules()
        self._built = built = build_plain(self._ground)
        # However heavy a finite weight is, and even if its factor rounds to 0, it forbids nothing.
        weights = self._ground.penalties.weight
        soft = potentials(np.where(np.isinf(weights), weights, 0))
        values = np.concatenate([grounded.graph.values[: built.penalty_start], soft])
        self.graph, self.possible_graph = (
            graph.with_values(values) for graph in (built.graph, grounded.graph)
        )

    def literal(self, handle: int) -> int:
        return int(self._built.literal[handle])

    def literal_name(self, state: int, negated: bool) -> str:
        return negation(self.state_name(state)) if negated else self.state_name(state)

    def _atom(self, variable: int) -> int:
        return variable - len(self._ground.choices.origin)

    def is_formula(self, gate: int) -> bool:
        atom = self._atom(gate)
        return atom >= len(self._ground.atoms) or not is_atom(self._ground.atoms[atom])

    def state_name(self, state: int) -> str:
        atom = self._atom(int(self.graph.state_owner[state]))
        if atom >= len(self._ground.atoms):
            return self.rules.name(
                int(self._ground.penalties.broken[atom - len(self._ground.atoms)])
            )
        if atom >= 0:
            return self.rules.name(2 * atom)
        rules = self._ground.rules
        users = np.isin(rules.outcome, (self._built.outcome_state == state).nonzero()[0])
        if not users.any():
            return f"otherwise({state})"
        head = 2 * int(rules.head[users.argmax()])
        own = self.rules.of(head)
        if len(own) == 1 and not own[0].body:
            return self.rules.name(head)
        return f"fires({self.rules.parameter(next(r for r in own if r.entry == state)).name})"

    def describe(self, encoding: Encoding, world: World) -> dict[str, bool]:
        atoms, found = self._ground.atoms, {}
        for atom in range(1, len(atoms)):
            signed = encoding.signed(self.literal(2 * atom))
            matters = self.graph.state_owner[abs(signed) - 1] in encoding.variables
            if matters and is_visible(atoms[atom]):
                found[self.rules.name(2 * atom)] = world(signed)
        return {name: found[name] for name in sorted(found, key=natural_order)}
