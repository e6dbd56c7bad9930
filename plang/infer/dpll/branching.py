"""Scores that make the search branch along a tree decomposition (Korhonen and Järvisalo 2021).

The nearer a variable is to the centre of the tree, the sooner it is decided, so that the formula
falls into halves. Where the tree is wide for its size, it counts for less than the conflicts do.
"""

from __future__ import annotations

import math

import numpy as np

from plang.arrays import Floats, Ints, lengths, owners
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.dependencies import take_links
from plang.infer.dpll.cnf import Cnf
from plang.infer.ordering import Elimination, Hypergraph, best_elimination

_WEIGHT, _MOST_WEIGHT = 100.0, 1e7
_NARROW, _WIDEST, _MOST_STEPS = 100, 250, 1e10
_PER_PAIR = 0.5


def decomposition(cnf: Cnf, budget: Budget, effort: float = 0) -> Elimination | None:
    """None if it is too wide to matter. Without `effort` it is min-fill's.

    Very long clauses are left out, since they soon hold, and each would be a clique.
    """
    count, sizes = cnf.variable_count, lengths(cnf.clauses.start)
    start, literals = take_links(cnf.clauses, (sizes <= _NARROW).nonzero()[0])
    pairs = float(lengths(start) @ lengths(start))
    if pairs * pairs / max(count, 1) > _MOST_STEPS:  # each edge costs min-fill a degree
        return None
    graph = Hypergraph(np.full(count, 2), start, literals >> 1)
    limit = 2.0 ** min(max(count / 4, _NARROW), _WIDEST)
    try:
        return best_elimination(graph, budget, limit=limit, effort=effort)
    except OutOfReach:
        return None


def ranks(cnf: Cnf, tree: Elimination | None) -> Floats:
    """Per variable. Its clauses of two count here, since the search does not list them."""
    count, (start, literals) = cnf.variable_count, cnf.clauses
    in_pairs = literals[(lengths(start) == 2)[owners(start)]] >> 1
    rank = _PER_PAIR * np.bincount(in_pairs, minlength=count).astype(np.float64)
    if tree is None:
        return rank
    depth, sparseness = _depths(tree), min(count / max(tree.width, 1), 50)
    weight = min(_WEIGHT * max(math.exp(sparseness) / max(count, 1), 1), _MOST_WEIGHT)
    return rank + weight * (1 - depth / depth.max(initial=1))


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
