"""The links between a program's nodes, through all the atoms that are not shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from plang.arrays import ints, owners
from plang.graph.dependencies import Links, on_cycle, strong_components
from plang.ground.program import NONE, GroundProgram
from plang.tasks.diagram.parts import Link, LinkKind, Node, joined
from plang.theory.rules import is_visible


class Wiring:
    """`of_atom` has the node of each atom that is shown, and `of_outcome` of each coin that
    stands for a continuous variable."""

    def __init__(
        self,
        ground: GroundProgram,
        nodes: Sequence[Node],
        of_atom: Mapping[int, int],
        of_outcome: Mapping[int, int],
    ) -> None:
        self._ground, self._nodes = ground, nodes
        self._of_atom, self._of_outcome = dict(of_atom), of_outcome
        self._choice = owners(ground.choices.start).tolist()
        self._rules: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
        start, body = ground.rules.body_start.tolist(), ground.rules.body.tolist()
        heads, outcomes = ground.rules.head.tolist(), ground.rules.outcome.tolist()
        for rule, (head, outcome) in enumerate(zip(heads, outcomes, strict=True)):
            self._rules[head].append((outcome, body[start[rule] : start[rule + 1]]))
        self._shown = of_atom

    def _adopt_helpers(self, atom: int, node: int) -> None:
        """Where an atom only renames a library's, what reads that one reads this node."""
        while len(rules := self._rules[atom]) == 1:
            ((outcome, body),) = rules
            if outcome != NONE or len(body) != 1 or body[0] & 1 or body[0] >> 1 in self._of_atom:
                return
            atom = body[0] >> 1
            if not is_visible(self._ground.atoms[atom]):
                return
            self._of_atom[atom] = node

    def links(self) -> set[Link]:
        """A library's chain, as of the days in a Markov model, shows through the atoms that rename
        it. A library's cycle, as in a search for paths, is only its way of working."""
        atoms = self._ground.atoms
        for atom, node in self._shown.items():
            self._adopt_helpers(atom, node)
        adopted = {atoms[atom]: node for atom, node in self._of_atom.items()}
        for atom in list(self._rules):  # calls in different modes have atoms of their own
            if atoms[atom] is not None and atoms[atom] in adopted:
                self._of_atom.setdefault(atom, adopted[atoms[atom]])
        links = self._links()
        pairs = ints([link[:2] for link in links if not link.is_direct]).reshape(-1, 2)
        indirect = Links.between(pairs[:, 0], pairs[:, 1], len(self._nodes))
        cyclic = on_cycle(indirect, strong_components(indirect))
        if not cyclic.any():
            return links
        owned = self._of_atom.items()
        self._of_atom = {a: node for a, node in owned if a in self._shown or not cyclic[node]}
        return self._links()

    def _links(self) -> set[Link]:
        atoms: dict[int, list[int]] = defaultdict(list)
        for atom, node in self._of_atom.items():
            atoms[node].append(atom)
        links: set[Link] = set()
        sharing: dict[int, set[int]] = defaultdict(set)
        for node, own in atoms.items():
            rules = [rule for atom in own for rule in self._rules[atom]]
            causes, direct, choices = self._below(rules)
            links.update(Link(a, node, how, a in direct) for a, how in causes.items() if a != node)
            for choice in choices:
                sharing[choice].add(node)
        soft = [self.read_by([literal]) for literal in self._ground.penalties.broken.tolist()]
        for together in {frozenset(nodes) for nodes in (*sharing.values(), *soft)}:
            links.update(joined(together))
        return links

    def read_by(self, literals: Iterable[int]) -> dict[int, LinkKind]:
        """The nodes that some formulas are about."""
        return self._below([(NONE, list(literals))])[0]

    def _below(
        self, rules: list[tuple[int, list[int]]]
    ) -> tuple[dict[int, LinkKind], set[int], set[int]]:
        """The nearest nodes below some rules; those that are read directly; the choices passed."""
        causes: dict[int, LinkKind] = {}
        direct, choices, seen = set(), set(), set()
        pending = [(rule, 0) for rule in rules]
        while pending:
            (outcome, body), sign = pending.pop()
            if outcome in self._of_outcome:
                causes[self._of_outcome[outcome]] = "cause"
                direct.add(self._of_outcome[outcome])
            elif outcome != NONE:
                choices.add(self._choice[outcome])
            for literal in body:
                atom, negated = divmod(literal ^ sign, 2)
                if (node := self._of_atom.get(atom)) is not None:
                    # A table's rows mention a parent both ways, which is one plain link.
                    denies = (
                        negated and self._nodes[node].is_boolean and causes.get(node) != "cause"
                    )
                    causes[node] = "negation" if denies else "cause"
                    direct |= {node} if atom in self._shown else set()
                elif (atom, negated) not in seen:
                    seen.add((atom, negated))
                    pending += [(rule, negated) for rule in self._rules[atom]]
        return causes, direct, choices
