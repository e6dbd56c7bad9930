"""The decisions and policies of highest expected utility, and the worth of knowing more."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, ints, starts
from plang.errors import OutOfReach, PlangError
from plang.formats.display import Block, Grid, displayed
from plang.graph.dependencies import parents, reachable
from plang.graph.problem import add_repeaters
from plang.tasks.decisions.diagram import Diagram, program_of, read_diagram
from plang.tasks.decisions.evaluator import Colouring, Objective, all_settings, gain
from plang.tasks.decisions.policies import Adviser, Information, Policy, with_policies
from plang.tasks.decisions.search import FEW_ROWS, best_setting
from plang.theory.formulas import Observation
from plang.theory.job import Job

_IF_ANY = "policy", "ranking", "information"  # the keys that are left out when empty
_MOST_RANKED = 1 << 16
_FEW_POLICIES = 16  # more are solved all at once where that is cheap, and not one after another


class Option(NamedTuple):
    """The decisions that are made true, in a context if they see anything, and what that brings."""

    decisions: list[str]
    given: str | None
    utility: float


@displayed
class Advice(NamedTuple):
    """Unless `exact`, this is the best that a search found, and is not proven to be the best."""

    decisions: dict[str, bool]  # those that see nothing
    policy: dict[str, dict[str, bool]]  # the others, each by what it sees
    utility: float
    method: str
    exact: bool
    ranking: list[Option]
    information: dict[str, float]  # the utility that observing a formula first would add

    def json(self) -> dict[str, Any]:
        found = self._asdict() | {"ranking": [option._asdict() for option in self.ranking]}
        return {key: value for key, value in found.items() if value or key not in _IF_ANY}

    def blocks(self) -> list[Block]:
        rows = [[name, "always", str(taken).lower()] for name, taken in self.decisions.items()]
        for name, rule in self.policy.items():
            rows += [[name, given, str(taken).lower()] for given, taken in rule.items()]
        blocks: list[Block] = [f"Expected utility: {self.utility:.8g}"]
        blocks.append(Grid([["decision", "when", "taken"], *rows], has_titles=True))
        if not self.exact:
            blocks.append(f"Found by {self.method}, and not proven to be the best.")
        if gains := [[name, f"{gain:.8g}"] for name, gain in self.information.items()]:
            blocks.append(Grid([["observing first", "adds"], *gains], has_titles=True))
        options = [
            [", ".join(names) or "nothing", given or "always", f"{utility:.8g}"]
            for names, given, utility in self.ranking
        ]
        if options:
            blocks.append(Grid([["option", "when", "utility"], *options], has_titles=True))
        return blocks

    def text(self) -> str:
        lines = [f"{name}:\t{str(taken).lower()}" for name, taken in self.decisions.items()]
        for name, rule in self.policy.items():
            lines += [f"{name}|{given}:\t{str(taken).lower()}" for given, taken in rule.items()]
        lines.append(f"% expected utility: {self.utility:.8g}")
        if not self.exact:
            lines.append(f"% found by {self.method}, and not proven to be the best")
        lines += [
            f"% observing {name} first adds {gain:.8g}" for name, gain in self.information.items()
        ]
        for names, given, utility in self.ranking:
            lines.append(
                f"% {utility:.8g}\t[{','.join(names)}]" + (f" given {given}" if given else "")
            )
        return "\n".join(lines)


def decide(job: Job, ranked: bool = False, observing: Sequence[str] = ()) -> Advice:
    solved = _Solved(job, read_diagram(job))
    decisions, policy = solved.choices()
    gains, exact = {}, solved.exact
    for formula in observing:
        informed = _informed(job, formula)
        terms = np.sum([probability * own.terms for probability, own in informed], axis=0)
        gains[formula] = max(float(gain(terms, solved.terms)), 0.0)
        exact &= all(own.exact for _, own in informed)
    ranking = solved.ranking() if ranked else []
    return Advice(decisions, policy, solved.utility, solved.method, exact, ranking, gains)


class _Solved:
    """A diagram with the best setting of all its switches."""

    def __init__(self, job: Job, diagram: Diagram) -> None:
        self.diagram, decisions = diagram, diagram.decisions
        information = Information(diagram)
        # Terms without utility tell whether each decision's clause applies at all.
        literals = np.append(diagram.rewarded, ints([decision.applies for decision in decisions]))
        utility = np.append(diagram.utility, np.zeros(len(decisions)))
        problem, gates = add_repeaters(diagram.problem, literals)
        self._problem, self._policies = with_policies(problem, decisions, job)
        switches = np.concatenate([ints(), *(policy.switches for policy in self._policies)])
        self._start = starts([len(policy.switches) for policy in self._policies])
        self._objective = objective = Objective(self._problem, switches, gates, utility, job)
        if objective.evaluate(objective.fixed[None])[0][0] == -math.inf:
            raise job.impossible()
        seeing = sum(bool(decision.seen) for decision in decisions)
        if 0 < seeing <= _FEW_POLICIES or (seeing and Colouring(objective).rows > FEW_ROWS):
            for number in information.backwards():
                best = self._adviser.best(self._policies[number], objective.fixed)
                objective.fixed[self._own(number)] = best
        found = best_setting(objective)
        self._setting = objective.completed(found.setting[None])[0]
        self.method, self.exact = found.method, found.exact
        probabilities = objective.evaluate(self._setting[None])[1][0]
        self.terms = probabilities * utility
        self.utility = math.fsum(self.terms.tolist()) + 0.0
        self._applies = probabilities[len(diagram.rewarded) :] > 0

    @cached_property
    def _adviser(self) -> Adviser:
        return Adviser(self._problem, self._policies, self._objective)

    def _own(self, number: int) -> slice:
        return slice(self._start[number], self._start[number + 1])

    def choices(self) -> tuple[dict[str, bool], dict[str, dict[str, bool]]]:
        decisions, policies = {}, {}
        for number, policy in enumerate(self._policies):
            chosen = self._setting[self._own(number)]
            for option, name in enumerate(policy.decision.options):
                taken = ((chosen == option) & self._applies[number]).tolist()
                if name and policy.decision.seen:
                    policies[name] = dict(zip(_contexts(policy), taken, strict=True))
                elif name:
                    decisions[name] = taken[0]
        return decisions, policies

    def ranking(self) -> list[Option]:
        """All joint options of the decisions that see nothing, then each other's in each context.

        Whatever is not being ranked stays at its best.
        """
        plain = [n for n, policy in enumerate(self._policies) if not policy.decision.seen]
        ranked = self._rank_jointly(plain) if plain else []
        for policy in self._policies:
            if policy.decision.seen:
                names = [[name] if name else [] for name in policy.decision.options]
                by_context = self._adviser(policy, self._setting)
                for given, terms in zip(_contexts(policy), by_context, strict=True):
                    ranked += [] if np.isnan(terms).any() else _best_first(names, given, terms)
        return ranked

    def _rank_jointly(self, numbers: list[int]) -> list[Option]:
        options = [self._policies[number].decision.options for number in numbers]
        if math.prod(map(len, options)) > _MOST_RANKED:
            raise OutOfReach(f"there are more than {_MOST_RANKED:,} options to rank")
        (chosen,) = all_settings([len(own) for own in options], _MOST_RANKED)
        settings: Ints = np.tile(self._setting, (len(chosen), 1))
        settings[:, self._start[numbers]] = chosen
        found = self._objective.evaluate(settings)[1]
        applies = found[:, len(self.diagram.rewarded) :][:, numbers] > 0
        # Options that differ only in decisions that do not apply are one and the same.
        rows, names = (applies | (chosen == 0)).all(axis=1).nonzero()[0], []
        for row in rows.tolist():
            made = zip(options, chosen[row], applies[row], strict=True)
            names.append([name for own, option, live in made if live and (name := own[option])])
        return _best_first(names, None, found[rows] * self._objective.utility)


def _best_first(names: list[list[str]], given: str | None, terms: Floats) -> list[Option]:
    utility = terms.sum(axis=1) + 0.0
    order = (-gain(terms, terms[utility.argmax()])).argsort(kind="stable")
    return [Option(names[row], given, float(utility[row])) for row in order.tolist()]


def _contexts(policy: Policy) -> list[str]:
    names = list(policy.decision.seen)
    return [
        ",".join(name if holds else f"\\+{name}" for name, holds in zip(names, row, strict=True))
        for row in policy.contexts.tolist()
    ]


def _informed(job: Job, formula: str) -> list[tuple[float, _Solved]]:
    """For each thing that observing the formula's instances may show: its odds, and what to do."""
    theory = program_of(job)
    events = theory.events(theory.read(formula, "<observe>"))
    grounded = theory.grounded(job.probabilities)
    graph, choices = grounded.graph, grounded.ground.choices.decisions
    literals = grounded.literals([event.handle for event in events])
    if reachable(parents(graph), graph.variables_of(literals))[choices].any():
        hint = "to observe it between two decisions, write `:- sees(...)` and compare"
        raise PlangError(f"`{formula}` depends on a decision, so it cannot come first", help=hint)
    outcomes: list[tuple[float, list[Observation]]] = [(1.0, [])]
    for name, handle in events:
        sides = handle, handle ^ 1
        outcomes = [
            (odds * share, [*seen, Observation(name, side)])
            for odds, seen in outcomes
            for side, share in zip(
                sides, job.solve(sides, job.observations + seen).probabilities, strict=True
            )
            if share
        ]
        if len(outcomes) > FEW_ROWS:
            raise OutOfReach(f"observing `{formula}` has more than {FEW_ROWS:,} outcomes")
    return [(float(odds), _Solved(job, read_diagram(job, also=seen))) for odds, seen in outcomes]
