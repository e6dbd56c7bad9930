"""Elimination orders, which decide what exact inference costs."""

from plang.infer.ordering.greedy import Elimination, Hypergraph, make_tour, order_rooted_among
from plang.infer.ordering.search import best_elimination, elimination_in_order

__all__ = [
    "Elimination",
    "Hypergraph",
    "best_elimination",
    "elimination_in_order",
    "make_tour",
    "order_rooted_among",
]
