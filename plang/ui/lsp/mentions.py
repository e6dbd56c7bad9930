"""Which names in a clause stand for predicates and random variables, as opposed to data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from plang.errors import Span
from plang.ground.arithmetic import COMPARISONS, FUNCTIONS
from plang.syntax import show
from plang.syntax.goals import AND, CONNECTIVES, DECLARED, calls
from plang.syntax.nodes import Node
from plang.syntax.terms import CONS, Indicator, Var, indicator

_COMPARING = {(name, 2) for name in (*COMPARISONS, "is", "~=")}
_ON_CLAUSES = {
    *((name, 1) for name in ("assert", "asserta", "assertz", "retract", "retractall")),
    *(("clause", arity) for arity in (2, 3)),
}
# For a library's predicate: the arguments that it calls, and how many arguments it adds to each.
_LIBRARY_CALLERS: dict[Indicator, dict[int, int]] = {
    **{(name, 2): {1: 0} for name in ("at_least", "at_most", "exactly", "noisy_or", "noisy_and")},
    **{(name, 3): {1: 0} for name in ("aggregate_all", "bagof", "setof", "instances", "noisy_or")},
    **{(name, 3): {0: 2} for name in ("reachable", "connected", "convlist")},
    **{(name, 4): {0: 2} for name in ("within", "distance")},
    **{(name, 1): {0: 0} for name in ("ignore", "none")},
    **{(name, 3): {0: 0} for name in ("state_at", "visits_by")},
    **{("cut", arity): {0: 1} for arity in (1, 2, 3)},
    ("emits_at", 4): {0: 0, 1: 3},
    ("chain", 3): {1: 2, 2: 3},
    ("choose", 3): {1: 1},
    ("choose_weighted", 3): {1: 2},
    ("how_many", 2): {0: 0},
    ("on_fail", 2): {0: 0, 1: 0},
}


class Key(NamedTuple):
    """A predicate, or a variable that `~` defines. The two may share a name."""

    name: str
    arity: int
    is_random: bool = False

    @property
    def indicator(self) -> Indicator:
        return self.name, self.arity

    def __str__(self) -> str:
        return f"{show(self.name)}/{self.arity}"


class Mention(NamedTuple):
    key: Key
    node: Node
    clause: Span
    defines: bool


def mentions_in(tree: Node, clause: Span) -> Iterator[Mention]:
    added = 2 * (indicator(tree.term) == ("-->", 2))
    heads, goals, formulas = _roles(tree)
    for head in heads:
        is_random = indicator(head.term) == ("~", 2)
        node = head.args[0] if is_random else head
        if key := indicator(node.term):
            yield Mention(Key(key[0], key[1] + added, is_random), node, clause, True)
    uses = [*_uses(goals, added), *_uses(formulas), *_valued(formulas)]
    if indicator(tree.term) == (":-", 1):
        for node in tree.walk():
            match node.args:
                case Node(str(name)) as named, Node(int(arity)) if node.name.text == "/":
                    uses.append((Key(name, arity), named))
    yield from (Mention(key, node, clause, False) for key, node in uses)


def conjuncts(body: Node) -> list[Node]:
    goals = []
    while indicator(body.term) in AND:
        goals.append(body.args[0])
        body = body.args[1]
    return [*goals, body]


def _uses(goals: list[Node], added: int = 0) -> Iterator[tuple[Key, Node]]:
    for called, goal in calls(goals, (), lambda node: node.term):
        if called == ("{}", 1):
            yield from _uses([*goal.args])
        elif called[0] not in (CONS, "[]", "{}"):
            yield Key(called[0], called[1] + added), goal
        if added or called[1] != len(goal.args):
            continue
        if called in _COMPARING:
            yield from ((Key(*key, True), node) for key, node in _quantities(goal))
        elif called in _ON_CLAUSES:
            heads, body, _ = _roles(goal.args[0])
            yield from _uses([*heads, *body])
        for place, more in _LIBRARY_CALLERS.get(called, {}).items():
            yield from _uses(_listed_goals(goal.args[place]), more)


def _listed_goals(argument: Node) -> list[Node]:
    """One goal or a list of them, each perhaps as `Strength-Goal` or `Variable^Goal`."""
    items = argument.args if argument.name.text == "[" else (argument,)
    return [i.args[1] if indicator(i.term) in (("-", 2), ("^", 2)) else i for i in items]


def _quantities(comparison: Node) -> Iterator[tuple[Indicator, Node]]:
    """The operands of its arithmetic."""
    parts = list(comparison.args)
    for part in parts:
        key = indicator(part.term)
        if key in FUNCTIONS and part.args:
            parts += part.args
        elif key:
            yield key, part


def _valued(formulas: list[Node]) -> Iterator[tuple[Key, Node]]:
    """In a declaration, `sky=sun` and `die < 4` speak of `sky/1` and `die/1`."""
    for called, goal in calls(formulas, (), lambda node: node.term):
        if called[1] != len(goal.args):
            continue
        if called in _COMPARING:
            yield from ((Key(name, arity + 1), node) for (name, arity), node in _quantities(goal))
        elif called == ("=", 2) and (key := indicator(goal.args[0].term)):
            yield Key(key[0], key[1] + 1), goal.args[0]
            if goal.args[1].term in ("true", "false"):
                yield Key(*key), goal.args[0]


def _roles(clause: Node) -> tuple[list[Node], list[Node], list[Node]]:
    """The atoms that a clause defines, its goals, and the formulas that it declares."""
    heads: list[Node] = []
    goals: list[Node] = []
    formulas: list[Node] = []
    pending = [clause]
    while pending:
        node = pending.pop()
        match indicator(node.term):
            case ((":-" | "<-" | "-->"), 2):
                pending.append(node.args[0])
                goals += conjuncts(node.args[1])
            case ":-", 1:
                for goal in conjuncts(node.args[0]):
                    defined, used = _table_roles(goal)
                    heads += defined
                    goals += used
                    (formulas if indicator(goal.term) == ("likelihood", 3) else goals).append(goal)
            case ":~", 2:
                formulas.append(node.args[1])
            case ";", 2:
                pending += reversed(node.args)
            case ("::", 2) | ("\\+" | "not", 1):
                pending.append(node.args[-1])
            case (("query" | "belief" | "?-"), arity) if arity:
                formulas += node.args
            case key if key in DECLARED:
                formulas.append(node.args[0])
            case key if key not in CONNECTIVES and type(node.term) is not Var:
                heads.append(node)
    return heads, goals, formulas


def _table_roles(goal: Node) -> tuple[list[Node], list[Node]]:
    match indicator(goal.term):
        case "cpt", 3:
            return [goal.args[0]], list(goal.args[1].args)
        case "open_predicate", 1:
            return [goal.args[0]], []
        case "joint", 2:
            return list(goal.args[0].args), []
        case "sees", 2:
            return [], [goal.args[0], *goal.args[1].args]
    return [], []
