"""Rules as one graph of conjunctions, with its modules found (Dutuit and Rauzy 1996).

A *literal* here is twice a node, plus one for its negation. A *module* is a node that alone leads
to all that it depends on. It is as good as one choice, and so takes one level of a diagram.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, starmap

import numpy as np

from plang.arrays import Ints, ragged
from plang.graph.dependencies import Links, on_cycle, strong_components
from plang.graph.factor_graph import FactorGraph
from plang.infer.circuit import CircuitBuilder

Key = Callable[[int], tuple[float, ...]]

NO_CYCLE = -1
_GROUPING_ROUNDS = 3
_MOST_BITS = 1 << 14


class Conjunctions:
    """A node is a choice, a test for one state of a choice, or else the conjunction of its
    operands. Node `v` stands for variable `v` of the graph, and for a gate it is the negation."""

    def __init__(self, graph: FactorGraph, circuit: CircuitBuilder) -> None:
        gates, tables = graph.gates, graph.tables
        self.variable_count = graph.variable_count
        self.operands: list[list[int]] = [[] for _ in range(graph.variable_count)]
        self.tests: dict[int, int] = {}  # by node: a value of the choice that is its operand
        entries = pairwise((circuit.first_entry + tables.value_start).tolist())
        # By node: the nodes of the circuit that weigh its values. One of two values is a literal.
        self.choices = dict(zip(tables.scope.tolist(), starmap(range, entries), strict=True))
        self._of_state = 2 * graph.state_owner + 1
        self._of_state[graph.state_start[:-1] + (graph.sizes > 1) * ~gates.is_gate] -= 1
        for state in (graph.sizes[graph.state_owner] != 2).nonzero()[0].tolist():
            choice = int(graph.state_owner[state])
            self._of_state[state] = test = self.conjunction([2 * choice])
            self.tests[test >> 1] = state - int(graph.state_start[choice])
        body = self.literals(gates.body)
        rules = [self.conjunction(body[a:b]) for a, b in pairwise(gates.body_start.tolist())]
        for gate, (start, end) in enumerate(pairwise(gates.rule_start.tolist())):
            self.operands[gate] = [rule ^ 1 for rule in rules[start:end]]

    def literals(self, literals: Ints) -> list[int]:
        """From those of the graph."""
        return (self._of_state[literals >> 1] ^ (literals & 1)).tolist()

    def conjunction(self, literals: Iterable[int]) -> int:
        self.operands.append(list(literals))
        return 2 * len(self.operands) - 2

    def choice(self, weights: range) -> int:
        self.choices[len(self.operands)] = weights
        return self.conjunction(())


class Formula:
    """What some outputs need, made as simple as it can be without a search."""

    def __init__(self, source: Conjunctions, outputs: Sequence[int]) -> None:
        self.operands, self.choices, self.tests = source.operands, source.choices, source.tests
        self.variable_count = source.variable_count
        self.root = source.conjunction(outputs) >> 1  # which only holds them together
        start, literals = ragged(self.operands)
        component = strong_components(links := Links(start, literals >> 1))
        self.cycle: list[int] = np.where(on_cycle(links, component), component, NO_CYCLE).tolist()
        for _ in range(_GROUPING_ROUNDS):
            self._coalesce()
            if not self._group(self._find_modules()):
                break
        self._coalesce()
        self.modules = self._find_modules()
        nodes = self.upwards()
        self.steps, self.all_users = self.components(nodes), self.users(nodes)
        self.size, self.support = sum(map(len, self.all_users.values())), self._supports()

    @property
    def outputs(self) -> list[int]:
        return self.operands[self.root]

    def _is_plain(self, node: int) -> bool:
        return not (node in self.choices or node in self.tests) and self.cycle[node] == NO_CYCLE

    def upwards(self, key: Key | None = None) -> list[int]:
        """The nodes in use, each after its operands. Those are visited in the order of `key`."""
        return [node for node, is_left in self._walk(key) if is_left]

    def _walk(self, key: Key | None = None) -> Iterator[tuple[int, bool]]:
        """Depth first: each arrival at a node, and once, the departure from it."""
        seen, pending = set(), [self.root]
        while pending:
            node = pending.pop()
            yield (~node, True) if node < 0 else (node, False)
            if node >= 0 and node not in seen:
                seen.add(node)
                below = [literal >> 1 for literal in self.operands[node]]
                pending += (~node, *reversed(sorted(below, key=key) if key else below))

    def users(self, nodes: Iterable[int]) -> dict[int, list[int]]:
        """By node: the nodes that have it as an operand, each with the sign that it has there."""
        users = defaultdict(list)
        for node in nodes:
            for literal in self.operands[node]:
                users[literal >> 1].append(2 * node + (literal & 1))
        return users

    def _coalesce(self) -> None:
        """Skip the nodes of one operand, and merge a conjunction into the only one that has it."""
        nodes, operands = self.upwards(), self.operands
        for node in nodes:
            for place, literal in enumerate(operands[node]):
                if len(own := operands[literal >> 1]) == 1 and self._is_plain(literal >> 1):
                    operands[node][place] = own[0] ^ (literal & 1)
        users = self.users(nodes := self.upwards())

        def is_merged(literal: int) -> bool:
            return (
                not literal & 1 and len(users[literal >> 1]) == 1 and self._is_plain(literal >> 1)
            )

        for node in reversed(nodes[:-1]):
            pending, kept = operands[node], dict[int, None]()
            for literal in pending:
                if is_merged(literal):
                    pending += operands[literal >> 1]
                    operands[literal >> 1] = []
                else:
                    kept[literal] = None
            operands[node] = list(kept)

    def _find_modules(self) -> set[int]:
        """All visits to what lies below a module fall between its first visit and its departure."""
        first, last, left = dict[int, int](), dict[int, int](), dict[int, int]()
        for time, (node, is_left) in enumerate(self._walk()):
            first.setdefault(node, time)
            last[node] = time
            if is_left:
                left[node] = time
        earliest, latest = dict(first), dict(last)
        modules = set()
        for members in self.components(list(left)):
            below = [literal >> 1 for node in members for literal in self.operands[node]]
            soonest = min(map(earliest.__getitem__, below), default=first[members[0]])
            end = max(map(latest.__getitem__, below), default=0)
            if (
                self.cycle[members[0]] == NO_CYCLE
                and first[members[0]] <= soonest
                and end < left[members[0]]
            ):
                modules.add(members[0])
            for node in members:
                earliest[node], latest[node] = min(first[node], soonest), max(last[node], end)
        is_boolean = (n for n in modules if self.operands[n] or len(self.choices.get(n, ())) == 2)
        return set(is_boolean) - {self.root}

    def components(self, upwards: list[int]) -> list[list[int]]:
        """The same nodes, with those of a cycle together, where the last of them was."""
        found: dict[int, list[int]] = {}
        for node in upwards:
            name = ~node if self.cycle[node] == NO_CYCLE else self.cycle[node]
            found[name] = found.pop(name, [])
            found[name].append(node)
        return list(found.values())

    def _supports(self) -> dict[int, int]:
        """By node: about how many levels its diagram may have, if each module takes one."""
        grain, count = 1 + len(self.all_users) // _MOST_BITS, 0
        bits: dict[int, int] = {}
        sizes: dict[int, int] = {}
        for step in self.steps:
            own = 0
            for literal in (literal for node in step for literal in self.operands[node]):
                own |= bits.get(literal >> 1, 0)
            sizes |= dict.fromkeys(step, max(1, grain * own.bit_count()))
            if step[0] in self.modules or step[0] in self.choices:
                own, count = 1 << count // grain, count + 1
            bits |= dict.fromkeys(step, own)
        return sizes

    def _group(self, modules: set[int]) -> bool:
        """Make one module of those that always stand side by side; say whether there were any."""
        users, alike = self.users(self.upwards()), defaultdict(list)
        for module in sorted(modules):
            places = users[module]
            sign = places[0] & 1
            if all(place & 1 == sign and place >> 1 != self.root for place in places):
                alike[tuple(place >> 1 for place in places)].append(2 * module + sign)
        count, gone = len(self.operands), defaultdict(set)
        for nodes, literals in alike.items():
            if len(literals) > 1 and (
                len(nodes) > 1 or len(literals) < len(self.operands[nodes[0]])
            ):
                self.operands.append(literals)
                self.cycle.append(NO_CYCLE)
                for node in nodes:
                    gone[node].update(literals)
                    self.operands[node].append(2 * len(self.operands) - 2)
        for node, literals_gone in gone.items():
            self.operands[node] = [
                each for each in self.operands[node] if each not in literals_gone
            ]
        return len(self.operands) > count
