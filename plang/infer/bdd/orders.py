"""Orders of the choices, on which the size of a diagram depends. None is best on every formula.

Each is that of a depth-first walk, which keeps together what a node needs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from plang.arrays import lengths, owners, ragged
from plang.infer.bdd.formulas import Formula

_FORCE_ROUNDS = 30


def orders(formula: Formula) -> Iterator[list[int]]:
    """Of the choices and the modules."""
    height, size = dict.fromkeys(formula.all_users, 0), dict.fromkeys(formula.all_users, 1.0)
    for step in formula.steps:
        for node in (node for node in step if node not in formula.modules):
            below = [literal >> 1 for literal in formula.operands[node]]
            height[node] = 1 + max(map(height.__getitem__, below), default=0)
            size[node] = 1 + sum(map(size.__getitem__, below))
    uses = {node: len(users) for node, users in formula.all_users.items()}

    def walk(key: Callable[[int], tuple[float, ...]]) -> list[int]:
        return [n for n in formula.upwards(key) if n in formula.modules or n in formula.choices]

    yield walk(lambda node: (-height[node], -uses[node]))
    yield walk(lambda node: (-uses[node], size[node]))
    place = _pulled_together(formula, formula.upwards(lambda node: (size[node],)))
    yield walk(lambda node: (place[node],))


def _pulled_together(formula: Formula, nodes: list[int]) -> dict[int, int]:
    """Places on a line, after each node has been moved, time and again, to the middle of the
    conjunctions that it is in: FORCE (Aloul, Markov and Sakallah 2003)."""
    number = {node: place for place, node in enumerate(nodes)}
    start, members = ragged(
        [[number[node], *(number[lit >> 1] for lit in formula.operands[node])] for node in nodes]
    )
    group, place = owners(start), np.arange(len(nodes))
    weight = (lengths(start) > 1)[group] + 1e-9
    for _ in range(_FORCE_ROUNDS):
        middle = np.bincount(group, place[members]) / lengths(start)
        pull = np.bincount(members, weight * middle[group]) / np.bincount(members, weight)
        place = pull.argsort(kind="stable").argsort()
    return dict(zip(nodes, place.tolist(), strict=True))
