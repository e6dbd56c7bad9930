"""A search for the likeliest proofs of a goal.

Each atom gets the cost of its cheapest tree of rules, by Knuth's (1977) generalisation of
Dijkstra's algorithm. A proof is completed greedily by those costs, and each rule that it passed
over starts another (Lawler 1972). The order is exact where subproofs share no assumption.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from heapq import heapify, heappop, heappush
from itertools import count
from typing import NamedTuple

from plang.ground.program import NONE
from plang.theory.rules import GroundRule

_MOST_RULES_WEIGHED = 300_000
_RULE_COST = 1e-9  # so that a shorter proof wins a tie, and no cycle is free


class Derivation(NamedTuple):
    """One rule for each atom that the goal needs; no atom needs itself."""

    rule: dict[int, GroundRule]
    entries: frozenset[int]  # the probabilities that it assumes
    denied: frozenset[int]  # the negated handles that it assumes


class Search:
    """`chance_of_entry` and `chance_of_denial` estimate how likely each assumption is."""

    def __init__(
        self,
        rules: Mapping[int, list[GroundRule]],
        chance_of_entry: Callable[[int], float],
        chance_of_denial: Mapping[int, float],
    ) -> None:
        self._rules = rules
        self._chance_of_entry = chance_of_entry
        self._costs = {handle: cost_of(chance) for handle, chance in chance_of_denial.items()}
        self._work_left = _MOST_RULES_WEIGHED + sum(map(len, rules.values()))
        self.is_exhausted = False  # whether every proof has been given
        self._settle_costs()

    def derivations(self, goal: int) -> Iterator[Derivation]:
        """Those with different assumptions, roughly from the likeliest."""
        tick, seen = count(), set()
        frontier: list[tuple[float, int, list[GroundRule], int, list[GroundRule]]] = [
            (0.0, 0, [], 0, [])
        ]
        while frontier and self._work_left > 0:
            estimate, _, earlier, kept, change = heappop(frontier)
            taken, passed_over, found = self._complete(goal, earlier[:kept] + change)
            if found:
                estimate = sum(map(self._entry_cost, found.entries))
                estimate += sum(self._costs[handle] for handle in found.denied)
            for regret, place, rule in passed_over:
                heappush(frontier, (estimate + regret, next(tick), taken, place, [rule]))
            if found and found[1:] not in seen:
                seen.add(found[1:])
                yield found
        self.is_exhausted = not frontier

    def _entry_cost(self, entry: int) -> float:
        return 0.0 if entry == NONE else cost_of(self._chance_of_entry(entry))

    def _settle_costs(self) -> None:
        rules = [rule for own in self._rules.values() for rule in own]
        missing = [len({part for part in rule.body if not part & 1}) for rule in rules]
        users = defaultdict(list)
        for place, rule in enumerate(rules):
            for part in set(rule.body):
                users[part].append(place)
        ready = [(self._estimate(r), r.head) for r, n in zip(rules, missing, strict=True) if not n]
        heapify(ready)
        while ready:
            cost, head = heappop(ready)
            if head not in self._costs:
                self._costs[head] = cost
                for place in users[head]:
                    missing[place] -= 1
                    if not missing[place]:
                        heappush(ready, (self._estimate(rules[place]), rules[place].head))

    def _estimate(self, rule: GroundRule, paid: frozenset[int] | set[int] = frozenset()) -> float:
        parts = (self._costs.get(part, math.inf) for part in rule.body if part not in paid)
        return _RULE_COST + self._entry_cost(rule.entry) + sum(parts)

    def _complete(
        self, goal: int, taken: list[GroundRule]
    ) -> tuple[list[GroundRule], list[tuple[float, int, GroundRule]], Derivation | None]:
        """Prove depth first, starting with these rules. Gives all the rules taken, the others
        that could have been with their extra cost and place, and the proof if it was finished."""
        chosen: dict[int, GroundRule] = {}
        claims: dict[int, int] = {}
        passed_over: list[tuple[float, int, GroundRule]] = []
        path: set[int] = set()
        needed, pending = {goal}, [goal]
        while pending:
            handle = pending.pop()
            if handle < 0:
                path.remove(~handle)
            elif not handle & 1 and handle not in chosen:
                path.add(handle)
                self._work_left -= 1
                if len(chosen) == len(taken):
                    options = self._options(handle, path, claims, needed)
                    if not options:
                        return taken, passed_over, None
                    least, best = options[0]
                    passed_over += [(cost - least, len(taken), rule) for cost, rule in options[1:]]
                    taken.append(best)
                rule = chosen[handle] = taken[len(chosen)]
                claims.update(rule.claims)
                needed.update(rule.body)
                pending += (~handle, *reversed(rule.body))
        entries = frozenset(rule.entry for rule in taken) - {NONE}
        return (
            taken,
            passed_over,
            Derivation(chosen, entries, frozenset(h for h in needed if h & 1)),
        )

    def _options(
        self, handle: int, path: set[int], claims: dict[int, int], needed: set[int]
    ) -> list[tuple[float, GroundRule]]:
        self._work_left -= len(self._rules[handle])
        options = [
            (self._estimate(rule, needed), rule)
            for rule in self._rules[handle]
            if path.isdisjoint(rule.body) and all(claims.get(k, v) == v for k, v in rule.claims)
        ]
        return sorted((option for option in options if option[0] < math.inf), key=lambda o: o[0])


def cost_of(chance: float) -> float:
    return max(0.0, -math.log(chance)) if chance > 0 else math.inf
