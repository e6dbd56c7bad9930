"""Cycles through negation, unrolled into the rounds of Van Gelder's alternating fixpoint.

A round finds what is surely true, reading `\\+ a` as "`a` was not even possible in the last
round", and then what is possible, reading it as "`a` is not surely true".
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from plang.arrays import Ints, owners, ragged, take_rows
from plang.graph.dependencies import Links, reachable, strong_components
from plang.ground.program import FALSE, NONE, GroundProgram, GroundRules


class Unrolled(NamedTuple):
    """A program without cycles through negation, in which each old atom means "surely true"."""

    program: GroundProgram
    undecided: Ints  # per atom of the cycles: a ground literal, "possible but not surely true"
    some_undecided: int  # a ground literal
    stuck: int  # likewise: some atom is undecided, and further rounds would change nothing


class NegativeCycles:
    """The strong components of a ground program that have a negation inside."""

    def __init__(self, program: GroundProgram) -> None:
        self._program, rules = program, program.rules
        self.atoms = np.empty(0, dtype=np.int64)
        if not (rules.body & 1).any():
            return
        self._rule = owners(rules.body_start)
        head, target = rules.head[self._rule], rules.body >> 1
        is_mentioned = np.bincount(target, minlength=len(program.atoms)) > 0
        if not (is_mentioned[head] & (rules.body & 1 == 1)).any():  # as in most Markov logic
            return
        self._links = Links.between(head, target, len(program.atoms))
        component = strong_components(self._links)
        self._inside = component[head] == component[target]
        is_bad = np.zeros(len(component), dtype=np.bool_)
        is_bad[component[head[self._inside & (rules.body & 1 == 1)]]] = True
        self._on_cycle = is_bad[component]
        self.atoms = self._on_cycle.nonzero()[0]

    @property
    def size(self) -> int:
        """The number of literals that one round copies."""
        return 2 * int(self._on_cycle[self._program.rules.head[self._rule]].sum())

    def dependent_penalties(self) -> Ints:
        """The soft formulas that have no truth value where a cycle is left undecided."""
        dependent = reachable(self._links.reversed(), self.atoms)
        return dependent[self._program.penalties.broken >> 1].nonzero()[0]

    def unroll(self, rounds: int) -> Unrolled:
        """At least two rounds. One more than there are atoms is always enough."""
        rules, count, first = self._program.rules, len(self.atoms), len(self._program.atoms)
        copies = list(first + np.arange((2 * rounds - 1) * count).reshape(-1, count))
        copies.insert(-1, self.atoms)  # sure, possible, sure, possible, ...
        cyclic = self._on_cycle[rules.head]
        parts = [_some_rules(rules, (~cyclic).nonzero()[0])]
        own = _some_rules(rules, cyclic.nonzero()[0])
        inside = self._inside[take_rows(rules.body_start, cyclic.nonzero()[0])[1]]
        position = self._on_cycle.cumsum() - 1
        target, negated = position[own.body[inside] >> 1], own.body[inside] & 1 == 1
        for layer, copy in enumerate(copies):
            body = own.body.copy()
            negation = 2 * copies[layer - 1][target] + 1 if layer else FALSE
            body[inside] = np.where(negated, negation, 2 * copy[target])
            parts.append(own._replace(head=copy[position[own.head]], body=body))

        undecided = first + (2 * rounds - 1) * count + np.arange(count)
        some, moving, stuck = (int(undecided[-1]) + 1 + i for i in range(3))
        sure, sure_before, possible = 2 * copies[-2], 2 * copies[-4], 2 * copies[-1]
        checks = [(int(stuck), [2 * some, 2 * moving + 1])]
        for i, atom in enumerate(undecided.tolist()):
            checks += [(atom, [possible[i], sure[i] + 1]), (some, [2 * atom])]
            checks.append((moving, [sure[i], sure_before[i] + 1]))
        none = np.full(len(checks), NONE)
        heads = np.array([head for head, _ in checks])
        parts.append(GroundRules(heads, none, none, *ragged([body for _, body in checks])))
        atoms = [*self._program.atoms, *[None] * (stuck + 1 - first)]
        program = self._program._replace(atoms=atoms, rules=GroundRules.joined(parts))
        return Unrolled(program, 2 * undecided, 2 * some, 2 * stuck)

    def cycle(self, among: Ints) -> list[tuple[int, int]]:
        """A shortest cycle through some negation among these atoms, or else among all.

        Each step is a rule and the ground literal in its body that leads on.
        """
        rules, members = self._program.rules, set(among.tolist())
        steps: dict[int, list[tuple[int, int]]] = {}
        for place in self._inside.nonzero()[0].tolist():
            rule, literal = int(self._rule[place]), int(rules.body[place])
            if literal >> 1 in members:
                steps.setdefault(int(rules.head[rule]), []).append((rule, literal))
        for start in sorted(members):
            for step in steps.get(start, ()):
                if step[1] & 1 and (path := _path(steps, step, start)):
                    return path[1:] + path[:1]
        return self.cycle(self.atoms)


def _path(
    steps: dict[int, list[tuple[int, int]]], first: tuple[int, int], goal: int
) -> list[tuple[int, int]] | None:
    came_from: dict[int, tuple[tuple[int, int], int | None]] = {first[1] >> 1: (first, None)}
    queue = deque(came_from)
    while queue and goal not in came_from:
        atom = queue.popleft()
        for step in steps.get(atom, ()):
            if step[1] >> 1 not in came_from:
                came_from[step[1] >> 1] = step, atom
                queue.append(step[1] >> 1)
    if goal not in came_from:
        return None
    path = []
    last: int | None = goal
    while last is not None:
        step, last = came_from[last]
        path.append(step)
    return path[::-1]


def _some_rules(rules: GroundRules, which: Ints) -> GroundRules:
    start, places = take_rows(rules.body_start, which)
    head, outcome, origin = (column[which] for column in rules[:3])
    return GroundRules(head, outcome, origin, start, rules.body[places])
