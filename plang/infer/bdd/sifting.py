"""A better order for some diagrams, by moving each level to its best place (Rudell 1993).

It works on a copy in which no edge skips a level, so that a swap touches only two levels.
"""

from __future__ import annotations

import numpy as np

from plang.arrays import Ints
from plang.budget import Budget
from plang.infer.bdd.manager import Diagram, Manager, mixed
from plang.kernel import in_place_kernel

_SECONDS_PER_NODE = 6e-8  # and level
_MOST_GROWTH = 1.15  # of the size, before a level turns back


def sifted(manager: Manager, edges: list[int], count: int, budget: Budget) -> tuple[Ints, float]:
    """The new place of each of the `count` levels, and the share of the size that is left.

    It looks at as many of the functions as the budget allows.
    """
    diagram = manager.diagram(*edges)
    while len(edges) > 1 and _SECONDS_PER_NODE * count * len(diagram.level) > budget.room:
        diagram = manager.diagram(*(edges := edges[::2]))
    budget.spend(_SECONDS_PER_NODE * count * len(diagram.level))
    layers = _Layers(diagram, diagram.edge.searchsorted(edges), count)
    before = sum(layers.sizes)
    for level in np.argsort(layers.sizes, kind="stable")[::-1].tolist():
        place = layers.order.index(level)
        best = sum(layers.sizes), place
        for end in sorted((0, count - 1), key=lambda end: abs(end - place)):
            turn = best[1]
            while place != end:
                place = layers.move(place, end)
                best = min(best, (size := sum(layers.sizes), place))
                if size > _MOST_GROWTH * best[0] and abs(end - place) < abs(end - turn):
                    break
        while place != best[1]:
            place = layers.move(place, best[1])
    return np.argsort(layers.order), sum(layers.sizes) / max(before, 1)


class _Layers:
    """A layer has a row for each distinct function: the rows of its cofactors in the next one."""

    def __init__(self, diagram: Diagram, roots: Ints, count: int) -> None:
        self.order, self._rows, nodes = list(range(count)), list[Ints](), np.unique(roots)
        for level in self.order:
            is_here = diagram.level[nodes] == level
            sides = [np.where(is_here, side[nodes], nodes) for side in (diagram.low, diagram.high)]
            nodes, rows = np.unique(np.column_stack(sides).ravel(), return_inverse=True)
            self._rows.append(rows.reshape(-1, 2))
        self.sizes = [_size(rows) for rows in self._rows]

    def move(self, place: int, goal: int) -> int:
        """One place towards the goal."""
        top = place - (goal < place)
        upper, lower = self._rows[top : top + 2]
        new, slots = np.empty((2 * len(upper), 2), np.int64), np.full(5 * len(upper) + 1, -1)
        count = _swap.for_steps(10 * len(upper))(upper, lower, new, slots)
        self._rows[top + 1] = new[:count]
        self.sizes[top : top + 2] = _size(upper), _size(new[:count])
        self.order[top : top + 2] = self.order[top + 1], self.order[top]
        return top + (goal > place)


def _size(rows: Ints) -> int:
    """The nodes of a reduced diagram."""
    return int(np.count_nonzero(rows[:, 0] != rows[:, 1]))


@in_place_kernel
def _swap(upper: Ints, lower: Ints, new: Ints, slots: Ints) -> int:
    """`upper` comes to point into `new`, whose number of rows is the result."""
    count = 0
    for row in range(len(upper)):
        if_low, if_high = upper[row, 0], upper[row, 1]
        for side in range(2):
            low, high = lower[if_low, side], lower[if_high, side]
            slot = mixed(low, high, 0) % len(slots)
            while slots[slot] >= 0 and (new[slots[slot], 0] != low or new[slots[slot], 1] != high):
                slot = slot + 1 if slot + 1 < len(slots) else 0
            if slots[slot] < 0:
                slots[slot], new[count, 0], new[count, 1] = count, low, high
                count += 1
            upper[row, side] = slots[slot]
    return count
