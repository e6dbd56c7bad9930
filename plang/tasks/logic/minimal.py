"""Minimal proofs: those whose assumptions have no part that would do. They are the cut sets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.ground.program import NONE
from plang.tasks.logic.derivations import Derivation, Search, cost_of
from plang.theory.rules import GroundRule


def _needs(rule: GroundRule) -> set[int]:
    """Its handles, and `~entry`. So an *assumption* is a negated handle or a negative number."""
    return {*rule.body} if rule.entry == NONE else {*rule.body, ~rule.entry}


def _is_assumption(need: int) -> bool:
    return need < 0 or bool(need & 1)


class _Horn:
    """Forward chaining."""

    def __init__(self, rules: Iterable[GroundRule]) -> None:
        self._users = defaultdict[int | None, list[tuple[GroundRule, int]]](list)
        for rule in rules:
            needs = _needs(rule)
            for need in needs or [None]:
                self._users[need].append((rule, max(len(needs), 1)))

    def fired(self, assumptions: Collection[int]) -> dict[int, list[GroundRule]]:
        """By head."""
        found, met, pending = dict[int, list[GroundRule]](), dict[int, int](), [None, *assumptions]
        for known in pending:
            for rule, count in self._users.get(known, ()):
                met[id(rule)] = met.get(id(rule), 0) + 1
                if met[id(rule)] == count:
                    pending += [rule.head] * (rule.head not in found)
                    found.setdefault(rule.head, []).append(rule)
        return found


class MinimalProofs:
    """Of one goal. The chances estimate how likely each assumption is."""

    def __init__(
        self,
        rules: Mapping[int, list[GroundRule]],
        goal: int,
        chance_of_entry: Callable[[int], float],
        chance_of_denial: Mapping[int, float],
    ) -> None:
        self._goal, self._chances = goal, (chance_of_entry, chance_of_denial)
        self._rules = list(chain.from_iterable(rules.values()))
        self._search, self._horn = Search(rules, *self._chances), _Horn(self._rules)

    @property
    def is_exhausted(self) -> bool:
        """Whether `searched` has given them all."""
        return self._search.is_exhausted

    def searched(self, budget: Budget) -> Iterator[Derivation]:
        """Roughly from the likeliest."""
        seen = set()
        for found in self._search.derivations(self._goal):
            if (own := self._shrunk(found, budget)) and own[1:] not in seen:
                seen.add(own[1:])
                yield own

    def compiled(self, budget: Budget) -> tuple[int, Iterator[Derivation]]:
        """Their number, and each by the falling product of its chances. This takes in those that
        a negated goal or the evidence makes impossible."""
        from plang.infer.bdd.cut_sets import CutSets

        graph, literal = self._as_graph()
        sets, costs = CutSets(graph, literal[self._goal], budget), np.zeros(len(graph.state_owner))
        assumed = {own >> 1: need for need, own in literal.items() if _is_assumption(need)}
        costs[list(assumed)] = [cost_of(self._chance(need)) for need in assumed.values()]
        found = (self._within([assumed[state] for state in own]) for own in sets.cheapest(costs))
        return sets.count(), filter(None, found)

    def _chance(self, assumption: int) -> float:
        of_entry, of_denial = self._chances
        return of_entry(~assumption) if assumption < 0 else of_denial[assumption]

    def _within(self, assumptions: Collection[int]) -> Derivation | None:
        fired = self._horn.fired(assumptions)
        return next(Search(fired, *self._chances).derivations(self._goal), None)

    def _shrunk(self, found: Derivation, budget: Budget) -> Derivation | None:
        """What the goal needs through atoms that have only one rule cannot be spared."""
        assumptions = {*found.denied, *(~entry for entry in found.entries)}
        fired, needed, pending = self._horn.fired(assumptions), {self._goal}, [self._goal]
        for handle in pending:
            if len(own := fired.get(handle, [])) == 1:
                pending += (new := _needs(own[0]) - needed)
                needed |= new
        if not (doubtful := assumptions - needed):
            return found
        horn, count = _Horn(chain.from_iterable(fired.values())), len(assumptions)
        for assumption in sorted(doubtful, key=lambda own: (self._chance(own), own)):
            budget.check("shortening a proof")
            if self._goal in horn.fired(assumptions - {assumption}):
                assumptions.remove(assumption)
        return found if len(assumptions) == count else self._within(assumptions)

    def _as_graph(self) -> tuple[FactorGraph, dict[int, int]]:
        """A choice's first value assumes nothing. Also the literal of each need."""
        choices, gates = defaultdict[int, dict[int, None]](dict), {self._goal: None}
        rules = [(rule, _needs(rule)) for rule in self._rules]
        rules = [r for r in rules if all(map(self._chance, filter(_is_assumption, r[1])))]
        for rule, needs in rules:
            for need in (rule.head, *needs):
                key = min(key for key, _ in rule.claims) if need < 0 else need
                (choices[key] if _is_assumption(need) else gates)[need] = None
        sizes, literal, first = [], dict[int, int](), 0
        for own in (*choices.values(), *([gate] for gate in gates)):
            literal |= {need: 2 * state for state, need in enumerate(own, first + 1)}
            sizes.append(len(own) + 1)
            first += sizes[-1]
        variable = {gate: number for number, gate in enumerate(gates, len(choices))}
        bodies: dict[int, list[list[int]]] = {number: [] for number in variable.values()}
        for rule, needs in rules:
            bodies[variable[rule.head]].append([literal[need] for need in sorted(needs)])
        tables = [
            ([v], np.full(size, 1 / size), True) for v, size in enumerate(sizes[: len(choices)])
        ]
        return FactorGraph.of(sizes, tables, bodies), literal
