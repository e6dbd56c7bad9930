"""What a diagram is made of."""

from __future__ import annotations

from collections.abc import Collection, Container
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

from plang.errors import OutOfReach, PlangError
from plang.syntax.terms import Term

MOST_NODES = 500
_MOST_LINKS = 2500
_LARGEST_CLIQUE = 8  # more nodes than this are joined in a chain

NodeKind = Literal["chance", "continuous", "decision", "utility"]
LinkKind = Literal["cause", "negation", "information", "undirected"]


class Value(NamedTuple):
    name: str
    formula: Term  # holds where the node has this value
    forcing: dict[str, bool]  # the interventions that give it this value


class Node(NamedTuple):
    """In each world, a chance or a decision node has just one of its values. Others have none."""

    title: str  # unique in its diagram
    kind: NodeKind
    values: list[Value]
    asked: bool = False  # by a query without a condition
    details: tuple[str, ...] = ()  # the distributions of a continuous variable

    @property
    def is_boolean(self) -> bool:
        return [value.name for value in self.values] == ["true", "false"]


class Link(NamedTuple):
    source: int
    target: int
    kind: LinkKind
    is_direct: bool = True  # or else the target reads a library's atom that the source renames

    def is_cut(self, forced: Container[int]) -> bool:
        """Whether forcing these nodes removes it."""
        needs_own_causes = self.kind == "undirected" or not self.is_direct
        return self.target in forced or (needs_own_causes and self.source in forced)


class Diagram(NamedTuple):
    """It has formulas and no handles, so it serves under any evidence and any intervention.

    The links that an intervention cuts are still listed.
    """

    nodes: list[Node]
    links: list[Link]
    notes: list[str]  # what is left out, and why


def joined(nodes: Collection[int]) -> list[Link]:
    """For nodes that depend on each other, though none is a cause of another."""
    ordered = sorted(nodes)
    pairs = combinations(ordered, 2) if len(nodes) <= _LARGEST_CLIQUE else pairwise(ordered)
    return [Link(a, b, "undirected") for a, b in pairs]


def check_size(nodes: int, links: int = 0) -> None:
    if nodes > MOST_NODES or links > _MOST_LINKS:
        size = f"{nodes:,} nodes or more" if nodes > MOST_NODES else f"{links:,} links"
        limit = MOST_NODES if nodes > MOST_NODES else _MOST_LINKS
        raise OutOfReach(
            f"the picture would have {size}; the limit is {limit:,}",
            help="ask for less: with -q, only what the queries and the evidence depend on is drawn",
        )


def nothing_to_draw() -> PlangError:
    hint = "add a weighted fact such as `0.3::rain.`, or name an instance with a query"
    return PlangError("there is nothing to draw", help=hint)
