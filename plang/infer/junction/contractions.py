"""From an elimination to a binary tree of contractions, whose root is Z.

From here on, a variable is known by its step in the elimination.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, lengths, starts
from plang.graph.factor_graph import FactorGraph
from plang.infer.ordering import Elimination, make_tour
from plang.infer.plan import Question
from plang.kernel import in_place_kernel

ONE = 0  # the tensor with no axes whose entry is 1
NONE = -1
_CANDIDATES = 12  # how many of a bucket's tensors are considered for the next pair


class Tensors(NamedTuple):
    """Tensor `t` has one axis for each variable of its scope, and the last is fastest.

    The *leaves* come first: ONE, the graph's tables, a likelihood for each observed variable, and
    ones for each variable that is in no table. Then comes an answer for each asked variable, and
    then the products, whose scopes are sorted.
    """

    states: Ints  # per variable
    scope_start: Ints  # per tensor, and one past the last
    scope: Ints
    size: Ints  # per tensor: its number of entries


class Products(NamedTuple):
    """Per tensor; meaningful for products. Each leaf but ONE, and each product but the root, is
    an input of one product."""

    left: Ints
    right: Ints
    eliminated: Ints  # the variable that it sums or maximises over, or NONE
    work: Floats  # the joint states of its inputs' variables


class Contractions(NamedTuple):
    tensors: Tensors
    products: Products
    sequence: Ints  # the products, each after its inputs
    witness: Ints  # per asked variable: the tensor that, with its derivative, gives the marginal
    deciding: Ints  # the products that eliminate an asked variable, or lie above one that does
    leaf_address: Ints  # per leaf: its place among ones, table entries and likelihoods, in order
    values_address: int
    likelihood_address: int
    leaves_end: int

    @property
    def first_product(self) -> int:
        return len(self.leaf_address) + len(self.witness)


class _Buckets(NamedTuple):
    """Bucket `v` holds the tensors whose first variable is `v`. The last bucket holds those with
    nothing left to eliminate."""

    parent: Ints  # per bucket but the last: where its result goes
    first: Ints  # per bucket: a tensor
    following: Ints  # per tensor: the next in its bucket
    pool: Ints  # the tensors of the bucket in hand
    tour: Ints  # the buckets, in an order in which few results wait at once
    span: Ints  # per bucket: scratch for making the tour
    is_asked: Bools  # per variable, and last for NONE
    is_deciding: Bools  # per tensor


def contractions_of(
    graph: FactorGraph, question: Question, asked: Ints, elimination: Elimination
) -> Contractions:
    """The kept variables, which are last in `elimination`, stay as the axes of the root."""
    tables, position = graph.tables, elimination.positions()
    states, last = graph.sizes[elimination.order], graph.variable_count - len(question.kept)
    lone = (np.bincount(tables.scope, minlength=len(states)) == 0).nonzero()[0]
    unary = position[np.concatenate([question.observed, lone, asked])]
    first_product = 1 + len(tables.conditional) + len(unary)
    leaves = first_product - len(asked)

    # A bucket of k tensors makes at most max(1, k - 1) products, none wider than its clique.
    room = first_product + leaves + last + 1
    scope_start, size = np.zeros(room + 1, dtype=np.int64), np.ones(room, dtype=np.int64)
    scope_start[1 : first_product + 1] = np.concatenate(
        [tables.scope_start, len(tables.scope) + 1 + np.arange(len(unary))]
    )
    size[1:first_product] = np.concatenate([lengths(tables.value_start), states[unary]])
    given = np.concatenate([position[tables.scope], unary])
    scope = np.empty(len(given) + room * (elimination.width + len(question.kept) + 1), np.int64)
    scope[: len(given)] = given
    tensors = Tensors(states, scope_start, scope, size)

    is_asked, is_deciding = np.zeros(len(states) + 1, np.bool_), np.zeros(room, np.bool_)
    is_asked[position[asked]] = True
    left, right, eliminated, following, pool = np.full((5, room), NONE)
    first, tour, span = np.full((3, last + 1), NONE)
    products = Products(left, right, eliminated, np.zeros(room))
    parent = np.minimum(elimination.parents()[:last], last)
    buckets = _Buckets(parent, first, following, pool, tour, span, is_asked, is_deciding)
    pair = _pair_all.for_steps(40 * room)
    count = pair(tensors, products, buckets, leaves, first_product)

    # Either input of its last product gives a variable's marginal. Best is one whose derivative
    # is needed anyway, and then the smaller.
    deciding = (is_deciding & (eliminated != NONE)).nonzero()[0]
    eliminator = np.empty_like(states)
    eliminator[eliminated[deciding]] = deciding
    one, other = left[eliminator[position[asked]]], right[eliminator[position[asked]]]
    price = np.where(is_deciding, 1.0, 2.0**64) * size
    price[ONE] = np.inf

    ones = int(graph.sizes[lone].max(initial=1))
    address = ones + starts(size[1 : leaves - len(lone)])
    return Contractions(
        Tensors(states, scope_start[: count + 1], scope[: scope_start[count]].copy(), size[:count]),
        Products._make(field[:count] for field in products),
        np.arange(first_product, count),
        np.where(price[one] < price[other], one, other),
        deciding,
        np.concatenate([[0], address[:-1], np.zeros_like(lone)]),
        ones,
        ones + len(graph.values),
        int(address[-1]),
    )


@in_place_kernel
def _pair_all(
    tensors: Tensors, products: Products, buckets: _Buckets, leaves: int, made: int
) -> int:
    """Make the products, numbered from `made`, and give the number of all tensors."""
    last, pool = len(buckets.parent), buckets.pool
    for leaf in range(leaves):
        _file(tensors, buckets, leaf)
    make_tour(buckets.parent, buckets.tour, buckets.span)
    for bucket in buckets.tour:
        held, tensor = 0, buckets.first[bucket]
        while tensor != NONE:
            pool[held], tensor = tensor, buckets.following[tensor]
            held += 1
        if held == 1:
            pool[held] = ONE
            held += 1
        while held > 1:
            _bring_cheapest_pair_to_top(tensors, pool, held)
            held -= 1
            eliminated = bucket if held == 1 and bucket != last else NONE
            _multiply(tensors, products, made, pool[held - 1], pool[held], eliminated)
            below = buckets.is_deciding[pool[held - 1]] | buckets.is_deciding[pool[held]]
            buckets.is_deciding[made] = below | buckets.is_asked[eliminated]
            pool[held - 1] = made
            made += 1
        _file(tensors, buckets, made - 1)
    return made


def _file(tensors: Tensors, buckets: _Buckets, tensor: int) -> None:
    bucket = len(buckets.parent)
    for axis in range(tensors.scope_start[tensor], tensors.scope_start[tensor + 1]):
        bucket = min(bucket, tensors.scope[axis])
    buckets.following[tensor], buckets.first[bucket] = buckets.first[bucket], tensor


def _bring_cheapest_pair_to_top(tensors: Tensors, pool: Ints, held: int) -> None:
    """The smallest tensor, and the partner with which its product is smallest."""
    partner = ONE
    for top in range(held - 1, held - 3, -1):
        best, least = top, np.inf
        for i in range(top, max(held - _CANDIDATES, 0) - 1, -1):
            joint = _joint_states(tensors, pool[i], partner)
            if joint < least:
                best, least = i, joint
        pool[top], pool[best] = pool[best], pool[top]
        partner = pool[top]


def _joint_states(tensors: Tensors, one: int, other: int) -> float:
    joint = float(tensors.size[one])
    for axis in range(tensors.scope_start[other], tensors.scope_start[other + 1]):
        shared = False
        for own in range(tensors.scope_start[one], tensors.scope_start[one + 1]):
            shared |= tensors.scope[own] == tensors.scope[axis]
        if not shared:
            joint *= tensors.states[tensors.scope[axis]]
    return joint


def _multiply(
    tensors: Tensors, products: Products, made: int, left: int, right: int, eliminated: int
) -> None:
    scope = tensors.scope
    begin = end = tensors.scope_start[made]
    for tensor in (left, right):
        for axis in range(tensors.scope_start[tensor], tensors.scope_start[tensor + 1]):
            variable, at = scope[axis], end
            while at > begin and scope[at - 1] > variable:
                at -= 1
            if variable != eliminated and (at == begin or scope[at - 1] != variable):
                for later in range(end, at, -1):
                    scope[later] = scope[later - 1]
                scope[at], end = variable, end + 1
                tensors.size[made] *= tensors.states[variable]
    tensors.scope_start[made + 1] = end
    products.left[made], products.right[made], products.eliminated[made] = left, right, eliminated
    products.work[made] = _joint_states(tensors, left, right)
