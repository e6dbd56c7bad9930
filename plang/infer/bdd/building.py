"""The diagrams of a formula's nodes under one order, from the choices up.

A cycle is iterated until its diagrams stay the same, which gives its least model in every world
at once (Vlasselaer and others 2016).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterator, Sequence

from plang.arrays import ints
from plang.budget import Budget
from plang.infer.bdd.formulas import NO_CYCLE, Formula
from plang.infer.bdd.manager import BYTES_PER_NODE, FALSE, TRUE, Manager

_LEAST_GARBAGE = 1 << 19  # nodes
_SECONDS_PER_OPERATION = 6e-6
_SHARE_TO_RESTART = 0.8
_LONG_ROUND, _MOST_GROWTH = 0.03, 30


class Building:
    """`order` has the choices and the modules. A choice among many values has a level for each
    value that is tested, and has the first of those values whose level is true."""

    def __init__(self, formula: Formula, order: Sequence[int]) -> None:
        self.formula = formula
        self.done = self._operations = 0  # steps, and conjunctions
        users = formula.all_users
        self._uses = Counter({node: len(own) for node, own in users.items()})
        self.level: dict[int, int] = {}  # by choice, test or module
        self.values: dict[int, list[int]] = {}  # by choice: those that have a level
        self.levels = 0
        for node in order:
            self.level[node] = self.levels
            if len(formula.choices.get(node, (0, 0))) != 2:
                self.values[node] = sorted(formula.tests[user >> 1] for user in users[node])
            self.levels += len(self.values.get(node, [1]))
        self.manager = Manager(self.levels)
        self.edge: dict[int, int] = {}  # by node that is still needed, and by ~module
        self._rounds = [0.0, 0.0]  # the work at the start of the last two
        self._waiting: list[int] = []  # edges that the present step holds
        self._live, self._share = 0, 1.0  # of a conjunction's operands, in one of its present pairs

    @property
    def seconds(self) -> float:
        """Of work so far."""
        calls = self.done + self._operations
        return self.manager.seconds + _SECONDS_PER_OPERATION * calls

    @property
    def memory(self) -> int:
        """Once it has next grown."""
        return 2 * BYTES_PER_NODE * self.manager.count

    @property
    def progress(self) -> tuple[int, int]:
        """Under any order, the same conjunctions come in the same sequence."""
        return self.done, self._operations * self.is_iterating

    @property
    def is_iterating(self) -> bool:
        return self.formula.cycle[self.formula.steps[self.done][0]] != NO_CYCLE

    @property
    def covered(self) -> float:
        """About how many levels the diagram in hand may have. In a cycle that says nothing."""
        node = self.formula.steps[self.done][0]
        return self._share * self.formula.support[node] * (not self.is_iterating)

    @property
    def forecast(self) -> float:
        """The work of the conjunction in hand, if its rounds go on growing as the last has."""
        if self.is_iterating:
            return 0.0
        before, begun = self._rounds[-2:]
        last, left = self.seconds - begun, (len(self._waiting) - 1).bit_length() - 1
        growth = min(last / max(begun - before, _LONG_ROUND), _MOST_GROWTH)
        return last * max(growth, 1) ** min(max(left, 0), 2)

    def reordered(self, budget: Budget) -> Building | None:
        """A new start, if sifting makes the gates in hand so much smaller that it pays."""
        from plang.infer.bdd.sifting import sifted

        gates = [self.edge[node] for node in self.edge if 0 <= node < self.formula.variable_count]
        places, share = sifted(self.manager, gates, self.levels, budget)
        order = sorted(self.level, key=lambda node: places[self.level[node]])
        return Building(self.formula, order) if share < _SHARE_TO_RESTART else None

    def edge_of(self, literal: int) -> int:
        return self.edge[literal >> 1] ^ (literal & 1)

    def run(self) -> Iterator[None]:
        """Pauses often."""
        formula = self.formula
        for step in formula.steps[:-1]:
            if formula.cycle[step[0]] == NO_CYCLE:
                yield from self._build(step[0])
            else:
                yield from self._iterate(step)
            for literal in (literal for node in step for literal in formula.operands[node]):
                self._uses[literal >> 1] -= 1
                if not self._uses[literal >> 1]:
                    del self.edge[literal >> 1]
            self.done += 1
            yield

    def _build(self, node: int) -> Iterator[None]:
        formula, manager, operands = self.formula, self.manager, self.formula.operands[node]
        if node in formula.tests:
            first, values = self.level[operands[0] >> 1], self.values[operands[0] >> 1]
            own = first + values.index(formula.tests[node])
            edges = [manager.variable(level) ^ (level < own) for level in range(first, own + 1)]
        elif node in formula.choices:
            edges = [manager.variable(self.level[node])]
        else:
            edges = list(map(self.edge_of, operands))
        self.edge[node] = yield from self._conjunction(edges)
        if operands and node in formula.modules and self.edge[node] > FALSE:
            self.edge[~node], self.edge[node] = self.edge[node], manager.variable(self.level[node])

    def _iterate(self, members: list[int]) -> Iterator[None]:
        """A gate's node only ever loses worlds, so it needs only its rules that have changed."""
        formula, users = self.formula, self.formula.users(members)
        self.edge |= {node: TRUE if node < formula.variable_count else FALSE for node in members}
        changed = {node: list(formula.operands[node]) for node in members}
        while changed:
            for node in filter(changed.__contains__, members):
                own = [2 * node, *changed.pop(node)]
                literals = own if node < formula.variable_count else formula.operands[node]
                edge = yield from self._conjunction(list(map(self.edge_of, literals)))
                for user in users[node] if edge != self.edge[node] else ():
                    changed.setdefault(user >> 1, []).append(2 * node + (user & 1))
                self.edge[node] = edge
            yield

    def _conjunction(self, edges: list[int]) -> Generator[None, None, int]:
        """In rounds of pairs, each of two that begin near each other, and the deepest first."""
        manager = self.manager
        waiting = self._waiting = sorted(edges, key=manager.level, reverse=True) or [TRUE]
        while len(waiting) > 1:
            self._share = (2 / len(waiting)) ** 0.5  # operands overlap
            self._rounds = [self._rounds[-1], self.seconds]
            for place in range(0, len(waiting) - 1, 2):
                before = manager.steps
                yield from manager.conjoining(waiting[place], waiting[place + 1])
                waiting[place : place + 2] = (
                    self._kept(manager.result, manager.steps - before),
                    TRUE,
                )
                if manager.count > 3 * self._live + _LEAST_GARBAGE:
                    self._collect()
            self._operations += len(waiting) // 2
            del waiting[1::2]
        return waiting.pop()

    def _kept(self, edge: int, steps: int) -> int:
        """What stands for a conjunction that took so many steps."""
        return edge

    def _collect(self) -> None:
        edges = self.manager.collect(ints([*self.edge.values(), *self._waiting])).tolist()
        self._waiting[:] = edges[len(self.edge) :]
        self.edge, self._live = dict(zip(self.edge, edges, strict=False)), self.manager.count
