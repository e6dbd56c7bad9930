"""The steps that an operation needs, and where in memory their results go.

An *operand* is `2 * tensor`, or `2 * tensor + 1` for the derivative of Z by that tensor. Every
possible step is listed, and one scan from the end drops those whose results nobody reads and lets
the others share memory.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints
from plang.infer.junction.contractions import NONE, ONE, Contractions
from plang.kernel import in_place_kernel

_MOST_HOLES = 32
_ENDLESS = 1 << 62
_ROOMY_ENTRIES = 1 << 26  # beyond this, fresh memory costs about as much as recomputing


class Steps(NamedTuple):
    """Step `i` sets operand `[i, 0]` to the contraction of operands `[i, 1]` and `[i, 2]`.

    The forward pass comes first, and ends with the root.
    """

    operand: Ints
    address: Ints  # of each of these operands
    growth: Floats  # per step: log2 of the number of terms in each entry of its result
    maximises: Bools  # per step: whether it takes the largest term in place of the sum
    forward: int


class Schedule(NamedTuple):
    """After its steps, the root and the wanted operands lie one after another behind the leaves."""

    steps: Steps
    work: Floats  # per step: its number of multiplications
    wanted_address: Ints
    results_end: int
    memory_end: int


def schedule_of(tree: Contractions, wanted: Ints, is_maximised: Bools, room: int) -> Schedule:
    """Where storing the forward pass takes too much, only checkpoints are stored, and the backward
    pass repeats it stretch by stretch."""
    whole = _schedule(tree, [0, len(tree.sequence)], wanted, is_maximised)
    if whole.memory_end <= min(room, _ROOMY_ENTRIES):
        return whole
    size = tree.tensors.size[tree.sequence]
    stretch = size.cumsum() // np.sqrt(float(size.sum()) * size.max())
    bounds = [0, *(np.diff(stretch).nonzero()[0] + 1), len(size)]
    lean = _schedule(tree, bounds, wanted, is_maximised)
    saving = 1 if whole.memory_end > room else 2
    return lean if saving * lean.memory_end < whole.memory_end else whole


def _schedule(tree: Contractions, bounds: list[int], wanted: Ints, is_maximised: Bools) -> Schedule:
    """`bounds` cut the sequence of products into stretches."""
    operand, work, moment = _possible_steps(tree)
    count = len(tree.sequence)
    stretch = np.searchsorted(bounds, moment, side="right")
    repeated, backward = np.arange(bounds[-2]), np.arange(count, len(moment))
    later = np.concatenate([repeated, backward[np.argsort(-moment[count:], kind="stable")]])
    chosen = np.concatenate([np.arange(count), later[np.argsort(-stretch[later], kind="stable")]])
    operand, work = operand[chosen], work[chosen]

    current = np.full(2 * len(tree.tensors.size), NONE)
    current[: 2 * len(tree.leaf_address) : 2] = tree.leaf_address
    address, holes = np.full(operand.shape, NONE), np.zeros((_MOST_HOLES + 1, 2), dtype=np.int64)
    holes[0] = tree.leaves_end, _ENDLESS
    wanted = np.concatenate([2 * tree.sequence[-1:], wanted])
    placed = np.empty_like(wanted)
    place = _place.for_steps(15 * len(operand))
    results_end, end = place(operand, tree.tensors.size, wanted, placed, current, address, holes)

    live = (address[:, 0] != NONE).nonzero()[0]
    operand, work, target = operand[live], work[live], operand[live, 0] >> 1
    growth = np.log2(work / tree.tensors.size[target])
    maximises = is_maximised[tree.products.eliminated[target]]
    steps = Steps(operand, address[live], growth, maximises, count)
    return Schedule(steps, work, placed[1:], results_end, end)


def _possible_steps(tree: Contractions) -> tuple[Ints, Floats, Ints]:
    """The products, their inputs' derivatives, and the marginals: each step's operands, its work,
    and the place in the sequence of the product that it goes with."""
    products, size = tree.sequence, tree.tensors.size
    left, right = 2 * tree.products.left[products], 2 * tree.products.right[products]
    above = 2 * products + 1
    above[-1] = 2 * ONE
    answer, witness = 2 * np.arange(len(tree.leaf_address), tree.first_product), 2 * tree.witness
    operand = np.empty((3 * len(products) + len(answer), 3), dtype=np.int64)
    operand[:, 0] = np.concatenate([2 * products, left + 1, right + 1, answer])
    operand[:, 1] = np.concatenate([left, above, above, witness])
    operand[:, 2] = np.concatenate([right, right, left, witness + 1])
    work, moment = tree.products.work[products], np.arange(len(products))
    used_at = np.empty(2 * len(size), dtype=np.int64)
    used_at[left] = used_at[right] = moment
    return (
        operand,
        np.concatenate([work, work, work, size[tree.witness]]),
        np.concatenate([moment, moment, moment, used_at[witness]]),
    )


@in_place_kernel
def _place(
    operand: Ints, size: Ints, wanted: Ints, placed: Ints, current: Ints, address: Ints, holes: Ints
) -> tuple[int, int]:
    """Back in time, an operand takes memory at its last use and gives it up where it is set.

    `current` is each operand's address, and `holes` has rows (begin, end) of free memory. Gives
    the ends of the results and of all memory in use.
    """
    for i in range(len(wanted)):
        if current[wanted[i]] == NONE:
            current[wanted[i]] = holes[0, 0]
            holes[0, 0] += size[wanted[i] >> 1]
        placed[i] = current[wanted[i]]
    results_end = end = holes[0, 0]
    hole_count = 1
    for step in range(len(operand) - 1, -1, -1):
        target = operand[step, 0]
        if current[target] == NONE:
            continue
        for role in range(3):
            used = operand[step, role]
            if current[used] == NONE:
                current[used] = _take(holes, hole_count, size[used >> 1])
                end = max(end, current[used] + size[used >> 1])
            address[step, role] = current[used]
        freed = current[target]
        hole_count = _give_back(holes, hole_count, freed, freed + size[target >> 1])
        current[target] = NONE
    return results_end, end


def _take(holes: Ints, count: int, size: int) -> int:
    """From the smallest hole that is large enough."""
    best, least = 0, _ENDLESS
    for hole in range(count):
        if size <= holes[hole, 1] - holes[hole, 0] < least:
            best, least = hole, holes[hole, 1] - holes[hole, 0]
    holes[best, 0] += size
    return holes[best, 0] - size


def _give_back(holes: Ints, count: int, begin: int, end: int) -> int:
    """Add a hole, joined with those that it touches. One too many, and the smallest is lost."""
    kept = smallest = 0
    for hole in range(count):
        low, high = holes[hole, 0], holes[hole, 1]
        if low == end or high == begin:
            begin, end = min(begin, low), max(end, high)
        elif low < high:
            holes[kept, 0], holes[kept, 1] = low, high
            if high - low < holes[smallest, 1] - holes[smallest, 0]:
                smallest = kept
            kept += 1
    slot = smallest if kept == _MOST_HOLES else kept
    holes[slot, 0], holes[slot, 1] = begin, end
    return max(kept, slot + 1)
