"""Array types, and ragged arrays: row `i` of one is `items[start[i]:start[i + 1]]`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# One integer type for every index, so that a kernel is compiled once.
Ints: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Bools: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]  # where memory or the cache is short
Unsigned: TypeAlias = np.ndarray[Any, np.dtype[np.uint32]]  # which numba need not wrap around
Signs: TypeAlias = np.ndarray[Any, np.dtype[np.int8]]
Words: TypeAlias = np.ndarray[Any, np.dtype[np.uint64]]


def ints(items: ArrayLike = ()) -> Ints:
    return np.asarray(items, dtype=np.int64)


def starts(lengths: ArrayLike) -> Ints:
    """Where rows of these lengths start, and one past the last."""
    sizes = ints(lengths)
    start = np.zeros(len(sizes) + 1, dtype=np.int64)
    sizes.cumsum(out=start[1:])
    return start


def lengths(start: Ints) -> Ints:
    return start[1:] - start[:-1]


def owners(start: Ints) -> Ints:
    """The row of each item."""
    return np.arange(len(start) - 1).repeat(lengths(start))


def ragged(rows: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
    """The starts and the items of some lists."""
    return starts([len(row) for row in rows]), np.fromiter(chain.from_iterable(rows), np.int64)


def take_rows(start: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The starts of a ragged array of just these rows, and where its items were."""
    sizes = start[rows + 1] - start[rows]
    taken = starts(sizes)
    return taken, np.arange(taken[-1]) + (start[rows] - taken[:-1]).repeat(sizes)


def group_by(keys: Ints, count: int) -> tuple[Ints, Ints]:
    """A ragged array whose row `k` lists, in order, the positions where `keys` is `k`."""
    return starts(np.bincount(keys, minlength=count)), keys.argsort(kind="stable")


def distinct(items: Ints, count: int) -> Ints:
    """The sorted distinct values among `items`, which lie in `range(count)`."""
    seen = np.zeros(count, dtype=np.bool_)
    seen[items] = True
    return seen.nonzero()[0]
