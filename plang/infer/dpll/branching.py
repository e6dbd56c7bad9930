"""Scores that make the search branch along a tree decomposition (Korhonen and Järvisalo 2021).

The nearer a variable is to the centre of the tree, the sooner it is decided, so that the formula
falls into halves. Where the tree is wide for its size, it counts for less than the conflicts do.
"""

from __future__ import annotations

import math

import numpy as np

from plang.arrays import Floats, Ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.infer.dpll.cnf import Cnf
from plang.infer.ordering import Elimination, Hypergraph, best_elimination

_WEIGHT, _MOST_WEIGHT = 100.0, 1e7
_NARROW, _WIDEST = 30, 250
_FAR_WIDER = 2.0**6


def narrowest(forms: list[Cnf], budget: Budget) -> tuple[Cnf, Elimination | None]:
    """The last, unless resolution has made it far wider than an earlier one; with its tree."""
    best, tree = forms[-1], _decomposition(forms[-1], math.inf, budget)
    for cnf in forms[:-1]:
        if tree and (own := _decomposition(cnf, tree.cost / _FAR_WIDER, budget)):
            best, tree = cnf, own
    return best, tree


def _decomposition(cnf: Cnf, most: float, budget: Budget) -> Elimination | None:
    """By min-fill. None if it costs more than `most`, or is too wide to matter."""
    count, (start, literals) = cnf.variable_count, cnf.clauses
    graph = Hypergraph(np.full(count, 2), start, literals >> 1)
    limit = min(2.0 ** min(max(count / 4, _NARROW), _WIDEST), most)
    try:
        return best_elimination(graph, budget, limit=limit, effort=0)
    except OutOfReach:
        return None


def ranks(elimination: Elimination) -> Floats:
    """Per variable."""
    count, depth = len(elimination.order), _depths(elimination)
    sparseness = min(count / max(elimination.width, 1), 50)
    weight = min(_WEIGHT * math.exp(sparseness) / max(count, 1), _MOST_WEIGHT)
    return weight * (1 - depth / depth.max(initial=1))


def _depths(elimination: Elimination) -> Floats:
    """Per variable: how many cliques with new variables lie between it and the centre."""
    order, parent = elimination.order.tolist(), elimination.parents().tolist()
    count, start = len(order), elimination.separator_start.tolist()
    size, neighbours = [1] * (count + 1), [list[int]() for _ in range(count + 1)]
    for step, above in enumerate(parent):
        size[above] += size[step]
        if above < count:
            neighbours[step].append(above)
            neighbours[above].append(step)
    depth, is_seen, pending = np.full(count, -1.0), [False] * count, []
    for centre in (step for step in range(count) if parent[step] == count):
        half = size[centre] / 2
        while below := [s for s in neighbours[centre] if s < centre and size[s] > half]:
            centre = below[0]
        pending.append((centre, 0))
    for step, own in pending:
        is_seen[step] = True
        clique: Ints = np.append(elimination.separator[start[step] : start[step + 1]], order[step])
        depth[new := clique[depth[clique] < 0]] = own
        pending += [
            (other, own + bool(len(new))) for other in neighbours[step] if not is_seen[other]
        ]
    return depth
