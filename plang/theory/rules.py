"""A theory's ground rules as a proof uses them, and what their atoms are called.

A network has one rule for each table entry.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, pairwise, product
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Ints, group_by, ints, lengths, owners
from plang.errors import Span
from plang.formats.layout import negation
from plang.formats.network import Network
from plang.graph.build import Built
from plang.graph.dependencies import Links, reachable
from plang.graph.factor_graph import FactorGraph
from plang.graph.networks import effect_name, picks
from plang.ground.program import NONE, TRUE, GroundProgram
from plang.syntax import show
from plang.syntax.goals import CONNECTIVES
from plang.syntax.program import HIDDEN
from plang.syntax.terms import Struct, Term, compound, indicator
from plang.syntax.unify import arguments

_DEEPEST_FORMULA = 4
_PICKS = "sample_uniform1", "pick_weighted", "sample"


class GroundRule(NamedTuple):
    head: int  # a handle
    body: tuple[int, ...]  # handles
    entry: int = NONE  # its probability's place in `graph.values`
    span: Span | None = None
    claims: tuple[tuple[int, int], ...] = ()  # no proof gives one key two different values


class RuleParameter(NamedTuple):
    """A probability in `graph.values`, and the entry that shrinks as it grows, if there is one."""

    name: str
    entry: int
    complement: int = NONE


class Rules(ABC):
    has_clauses = False  # whether they come from a text, whose certain steps they leave out

    @abstractmethod
    def of(self, handle: int) -> list[GroundRule]:
        """The rules for a handle that is not negated."""

    @abstractmethod
    def own_name(self, handle: int) -> str | None:
        """None for a formula. A nameless weighted atom goes by the name of one that needs it."""

    @abstractmethod
    def parameter(self, rule: GroundRule) -> RuleParameter:
        """What the probability of a weighted rule is known as."""

    def term(self, handle: int) -> Term | None:
        """The goal of a clause that a handle stands for, if any."""
        return None

    def name(self, handle: int, depth: int = 0) -> str:
        if handle & 1:
            return negation(self.name(handle ^ 1, depth))
        if name := self.own_name(handle):
            return name
        if depth == _DEEPEST_FORMULA:
            return "..."
        bodies = [self.conjunction(rule.body, depth + 1) for rule in self.of(handle)]
        return f"({';'.join(bodies)})" if len(bodies) > 1 else "".join(bodies) or "false"

    def conjunction(self, handles: tuple[int, ...], depth: int = 0) -> str:
        return ",".join(self.name(handle, depth) for handle in handles) or "true"


class ProgramRules(Rules):
    has_clauses = True

    def __init__(self, ground: GroundProgram, built: Built) -> None:
        self.ground, self._state, self._owner = ground, built.outcome_state, built.graph.state_owner
        self._start, self._order = group_by(self.ground.rules.head, len(self.ground.atoms))

    def of(self, handle: int) -> list[GroundRule]:
        if handle == TRUE:
            return [GroundRule(TRUE, ())]
        places = self._order[self._start[handle >> 1] : self._start[(handle >> 1) + 1]]
        return [self._rule(handle, place) for place in places.tolist()]

    def _rule(self, head: int, place: int) -> GroundRule:
        rules = self.ground.rules
        body = tuple(rules.body[rules.body_start[place] : rules.body_start[place + 1]].tolist())
        span = None if rules.origin[place] == NONE else self.ground.origins[rules.origin[place]]
        claims = tuple((literal >> 1, literal) for literal in body)
        if rules.outcome[place] == NONE:
            return GroundRule(head, body, NONE, span, claims)
        entry = int(self._state[rules.outcome[place]])
        return GroundRule(head, body, entry, span, (*claims, (~int(self._owner[entry]), entry)))

    def own_name(self, handle: int) -> str | None:
        if handle == TRUE:
            return "true"
        term = self.ground.atoms[handle >> 1]
        if term is not None and is_visible(term):
            return show(term)
        if all(rule.entry == NONE for rule in self.of(handle)[:1]):
            return None
        if term is not None:  # made up for a weighted rule, as for a row of a joint table
            return show(compound(term_name(term).removeprefix(HIDDEN), *arguments(term)))
        passed = set()
        while term is None and handle in self._users and handle not in passed:
            passed.add(handle)
            handle = self._users[handle]
            term = self.ground.atoms[handle >> 1]
        return "(a choice)" if term is None else show(term)

    def term(self, handle: int) -> Term | None:
        atom = self.ground.atoms[handle >> 1]
        if atom is None or not is_visible(atom):
            return None
        return compound("\\+", atom) if handle & 1 else atom

    @cached_property
    def _users(self) -> dict[int, int]:
        """By handle: the head of some rule that mentions it."""
        rules = self.ground.rules
        heads = 2 * rules.head.repeat(lengths(rules.body_start))
        return dict(zip(rules.body.tolist(), heads.tolist(), strict=True))

    def parameter(self, rule: GroundRule) -> RuleParameter:
        name = self.name(rule.head) + (f":-{self.conjunction(rule.body)}" if rule.body else "")
        none = self._state[self.ground.choices.start[self._owner[rule.entry]]]
        return RuleParameter(name, rule.entry, int(none))


class NetworkRules(Rules):
    def __init__(self, network: Network, graph: FactorGraph, names: list[str]) -> None:
        self._network, self._graph, self._names = network, graph, names
        self._picks = {v: (node, helpers) for v, node, helpers in picks(network)}

    def of(self, handle: int) -> list[GroundRule]:
        graph, gates = self._graph, self._graph.gates
        variable = int(graph.state_owner[handle >> 1])
        if gates.is_gate[variable]:
            first, last = gates.rule_start[variable : variable + 2]
            bounds = pairwise(gates.body_start[first : last + 1].tolist())
            return [self._rule(handle, tuple(gates.body[a:b].tolist()), NONE) for a, b in bounds]
        if not self._network.directed:
            return []
        if variable in self._picks:
            return self._causes(handle, variable)
        parents = self._network.tables[variable].scope[:-1]
        rows = product(*((2 * graph.states_of(ints([parent]))).tolist() for parent in parents))
        first = int(graph.tables.value_start[variable] - graph.state_start[variable]) + handle // 2
        size = int(graph.sizes[variable])
        return [self._rule(handle, body, first + size * row) for row, body in enumerate(rows)]

    def _causes(self, handle: int, variable: int) -> list[GroundRule]:
        """A noisy-max node is in a state that some cause picks, unless it is in a stronger one."""
        graph, (node, helpers) = self._graph, self._picks[variable]
        denials = tuple(range(graph.literal(variable, 0) + 1, handle, 2))
        own, size = len(denials), len(node.leak)
        if own == size - 1:
            return [self._rule(handle, denials, NONE)]
        *firsts, leak = (graph.tables.value_start[helpers] + own).tolist()
        rules = [
            self._rule(handle, (graph.literal(parent, state), *denials), first + size * state)
            for parent, absent, first in zip(node.scope, node.distinguished, firsts, strict=False)
            for state in range(graph.sizes[parent])
            if state != absent
        ]
        return [*rules, self._rule(handle, denials, leak)]

    def _rule(self, head: int, body: tuple[int, ...], entry: int) -> GroundRule:
        owner = self._graph.state_owner
        claims = tuple((int(owner[state >> 1]), state) for state in body if not state & 1)
        return GroundRule(head, body, entry, None, claims)

    def own_name(self, handle: int) -> str | None:
        if handle >> 1 < len(self._names):
            return self._names[handle >> 1]
        variable = self._graph.state_owner[handle >> 1]
        return None if self._graph.gates.is_gate[variable] else f"effect({handle >> 1})"

    def parameter(self, rule: GroundRule) -> RuleParameter:
        if self._graph.state_owner[rule.head >> 1] in self._picks:
            cause = next((self.name(part) for part in rule.body if not part & 1), None)
            return RuleParameter(effect_name(self.name(rule.head), cause), rule.entry)
        given = f"|{self.conjunction(rule.body)}" if rule.body else ""
        return RuleParameter(self.name(rule.head) + given, rule.entry)


def rules_under(rules: Rules, handles: list[int]) -> dict[int, list[GroundRule]]:
    """The rules of all that these handles depend on, through negation too, by head."""
    found: dict[int, list[GroundRule]] = {}
    pending = handles[::-1]
    while pending:
        if (handle := pending.pop() & ~1) not in found:
            found[handle] = rules.of(handle)
            pending += (part for rule in reversed(found[handle]) for part in reversed(rule.body))
    return found


def is_atom(term: Term | None) -> bool:
    """Whether a ground program's atom stands for more than a formula."""
    return term is not None and indicator(term) not in CONNECTIVES


def is_visible(term: Term | None) -> bool:
    """Whether it is an atom that the user wrote."""
    return is_atom(term) and not is_hidden(term)


def is_hidden(term: Term | None) -> bool:
    """The pick for an `open_predicate` is known by its first argument."""
    while type(term) is Struct and term.name in _PICKS:
        term = term.args[0]
    return term_name(term).startswith(HIDDEN)


def term_name(term: Term | None) -> str:
    return term.name if type(term) is Struct else str(term)


def numbered(names: Iterable[str]) -> Iterator[str]:
    """The names, with ` #2`, ` #3` and so on after those that come again."""
    counts: Counter[str] = Counter()
    for name in names:
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name} #{counts[name]}"


def atoms_below(ground: GroundProgram, handles: Ints) -> Bools:
    """The atoms that these handles and the soft formulas depend on."""
    rules = ground.rules
    links = Links.between(rules.head[owners(rules.body_start)], rules.body >> 1, len(ground.atoms))
    return reachable(links, np.concatenate([handles, ground.penalties.broken]) >> 1)


def visible_atoms(ground: GroundProgram, among: Bools) -> Iterator[tuple[str, int]]:
    """The names and handles of those that the user wrote."""
    for atom, term in compress(enumerate(ground.atoms), among.tolist()):
        if term is not None and is_visible(term):
            yield show(term), 2 * atom


def named_variables(
    ground: GroundProgram, built: Built, among: Bools
) -> Iterator[tuple[int, str | None]]:
    """The variables behind atoms, each with the atom's name if that may be shown."""
    variables = built.graph.variables_of(built.literal[: 2 * len(ground.atoms) : 2])
    for atom in (among[variables] & (variables != variables[0])).nonzero()[0].tolist():
        if (term := ground.atoms[atom]) is not None and is_atom(term):
            yield int(variables[atom]), show(term) if is_visible(term) else None
