"""The loops of one contraction: `target += left * right` over every axis of the three.

Fastest first, the axes fall into three groups. Along the *run*, each operand is contiguous or
constant, so the loop vectorises. The *block*'s offsets are listed once. The rest are walked block
by block, and shared out among threads. Offsets are unsigned, which spares numba the test for a
negative index.
"""

from __future__ import annotations

import math
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from plang.arrays import Floats, Ints, Words
from plang.infer.junction.contractions import Tensors
from plang.kernel import in_plain_tier

TARGET, LEFT, RIGHT, _EXTENT, _VARIABLE = range(5)  # the columns of `Loops.axes`
_LANES = 1 << 62  # the variable of the axis that a batch's rows lie along
_SHORTEST_RUN, _LONGEST_RUN = 6, 1024
_BLOCK_ENTRIES = 1024
_NEGLIGIBLE = 37.0  # in logs: a term this far below a sum is lost in rounding


class Loops(NamedTuple):
    """Scratch for one thread."""

    axes: Ints  # [axis, column]: each operand's stride, then the extent and the variable
    offsets: Words  # [operand, place in the block]

    @classmethod
    def of(cls, most_axes: int, most_states: int) -> Loops:
        block = max(4 * _BLOCK_ENTRIES + 8, 8 * most_states)
        return cls(np.empty((most_axes + 1, 5), np.int64), np.empty((3, block), np.uint64))


class Contraction(NamedTuple):
    """Each triple is for the target, the left and the right operand."""

    tensor: tuple[int, int, int]
    address: tuple[int, int, int]
    lanes: tuple[int, int, int]  # 1 for an operand that all rows share
    in_logs: bool
    maximises: bool


def _by_einsum(
    memory: Floats, tensors: Tensors, job: Contraction, loops: Loops, part: int, parts: int
) -> None:
    """Sound for sums of products. A maximum keeps to the loops, so that ties fall alike."""
    if job.in_logs or job.maximises:
        return vars(contract)["loops"](memory, tensors, job, loops, part, parts)
    if part:  # the first does it all
        return None
    labels, operands = {_LANES: 0}, list[Any]()
    for tensor, address, lanes in zip(job.tensor, job.address, job.lanes, strict=True):
        scope = tensors.scope[tensors.scope_start[tensor] : tensors.scope_start[tensor + 1]]
        shape = {v: n for v, n in zip(scope, tensors.states[scope], strict=True) if n > 1}
        view = memory[address : address + tensors.size[tensor] * lanes]
        axes = [labels.setdefault(variable, len(labels)) for variable in (*shape, _LANES)]
        operands += view.reshape(*shape.values(), lanes), axes
    target, own, *inputs = operands
    is_read = [label in inputs[1] or label in inputs[3] for label in own]
    found = np.einsum(*inputs, list(compress(own, is_read)))
    target[...] = found[tuple(slice(None) if kept else None for kept in is_read)]
    return None


@in_plain_tier(_by_einsum)
def contract(
    memory: Floats, tensors: Tensors, job: Contraction, loops: Loops, part: int, parts: int
) -> None:
    """Fill one of `parts` disjoint parts of the target."""
    axes, offsets = loops
    count = _list_axes(tensors, job, axes)
    in_run, run = _run(axes, 0 if job.in_logs or job.maximises else count)
    outer = _block_end(axes, in_run, count, run, offsets.shape[1])
    cells, places = _list_offsets(axes, in_run, outer, offsets)
    target_blocks = terms = 1
    for axis in range(outer, count):
        if axes[axis, TARGET]:
            target_blocks *= axes[axis, _EXTENT]
        else:
            terms *= axes[axis, _EXTENT]
    own_run = run if in_run and axes[0, TARGET] else 1
    for block in range(target_blocks * part // parts, target_blocks * (part + 1) // parts):
        for term in range(terms):
            at = _block_addresses(axes, outer, count, job.address, block, term)
            if term == 0:
                _clear(memory, at[TARGET], offsets, cells, own_run, -np.inf if job.in_logs else 0.0)
            if job.in_logs or job.maximises:
                _combine_slowly(memory, at, offsets, places, job)
            elif in_run:
                _add_runs(memory, at, offsets, places, axes, uint64(run))
            else:
                _add_entries(memory, at, offsets, cells, places)


def _list_axes(tensors: Tensors, job: Contraction, axes: Ints) -> int:
    """Fill `axes`, the variable that is eliminated last first, and give their number."""
    count = 0
    for role in range(3):
        stride, tensor = job.lanes[role], job.tensor[role]
        if stride > 1:
            count = _add_axis(axes, count, _LANES, stride, role, 1)
        for axis in range(tensors.scope_start[tensor + 1] - 1, tensors.scope_start[tensor] - 1, -1):
            extent = tensors.states[tensors.scope[axis]]
            if extent > 1:
                count = _add_axis(axes, count, tensors.scope[axis], extent, role, stride)
                stride *= extent
    return count


def _add_axis(axes: Ints, count: int, variable: int, extent: int, role: int, stride: int) -> int:
    at = 0
    while at < count and axes[at, _VARIABLE] > variable:
        at += 1
    if at == count or axes[at, _VARIABLE] != variable:
        for later in range(count, at, -1):
            for column in range(5):
                axes[later, column] = axes[later - 1, column]
        axes[at, TARGET] = axes[at, LEFT] = axes[at, RIGHT] = 0
        axes[at, _EXTENT], axes[at, _VARIABLE] = extent, variable
        count += 1
    axes[at, role] = stride
    return count


def _run(axes: Ints, count: int) -> tuple[int, int]:
    """How many axes the run has, and its length. One too short to vectorise is no run."""
    taken, run = 0, 1
    while taken < count and run < _LONGEST_RUN:
        even = True
        for role in range(3):
            even &= axes[taken, role] == (run if axes[0, role] else 0)
        if not even:
            break
        taken, run = taken + 1, run * axes[taken, _EXTENT]
    return (taken, run) if run >= _SHORTEST_RUN else (0, 1)


def _block_end(axes: Ints, first: int, count: int, run: int, room: int) -> int:
    """The first axis after the block, whose offsets should be few beside all the work."""
    work = 1
    for axis in range(first, count):
        work *= axes[axis, _EXTENT]
    end, places = first, 1
    while end < count and places * axes[end, _EXTENT] <= room:
        if places * run >= _BLOCK_ENTRIES or places * places >= 32 * work:
            break
        end, places = end + 1, places * axes[end, _EXTENT]
    return end


def _list_offsets(axes: Ints, first: int, end: int, offsets: Words) -> tuple[int, int]:
    """The target's own axes go fastest, so the first places are its distinct cells. Gives the
    numbers of cells and of places."""
    offsets[TARGET, 0] = offsets[LEFT, 0] = offsets[RIGHT, 0] = 0
    cells = places = 1
    for own in (True, False):
        cells = places
        for axis in range(first, end):
            if (axes[axis, TARGET] != 0) == own:
                for role in range(3):
                    for place in range(places * (axes[axis, _EXTENT] - 1)):
                        shifted = offsets[role, uint64(place)] + uint64(axes[axis, role])
                        offsets[role, uint64(place + places)] = shifted
                places *= axes[axis, _EXTENT]
    return cells, places


def _block_addresses(
    axes: Ints, first: int, count: int, address: tuple[int, int, int], block: int, term: int
) -> tuple[uint64, uint64, uint64]:
    """`block` counts through the outer axes that the target has, and `term` through the others."""
    target, left, right = address
    for axis in range(first, count):
        if axes[axis, TARGET]:
            block, state = divmod(block, axes[axis, _EXTENT])
        else:
            term, state = divmod(term, axes[axis, _EXTENT])
        target += state * axes[axis, TARGET]
        left += state * axes[axis, LEFT]
        right += state * axes[axis, RIGHT]
    return uint64(target), uint64(left), uint64(right)


def _clear(memory: Floats, at: uint64, offsets: Words, cells: int, run: int, zero: float) -> None:
    if offsets[TARGET, cells - 1] == (cells - 1) * run:  # the cells have no gaps
        cells, run = 1, cells * run
    for cell in range(cells):
        begin = at + offsets[TARGET, cell]
        for i in range(uint64(run)):
            memory[begin + i] = zero


def _add_runs(
    memory: Floats,
    at: tuple[uint64, uint64, uint64],
    offsets: Words,
    places: int,
    axes: Ints,
    run: uint64,
) -> None:
    moves, first_moves, second_moves = axes[0, TARGET], axes[0, LEFT], axes[0, RIGHT]
    both_move = first_moves and second_moves
    for place in range(places):
        target = at[TARGET] + offsets[TARGET, place]
        a, b = at[LEFT] + offsets[LEFT, place], at[RIGHT] + offsets[RIGHT, place]
        if not first_moves:
            a, b = b, a
        constant = memory[b]
        if moves and both_move:
            for i in range(run):
                memory[target + i] += memory[a + i] * memory[b + i]
        elif moves and (first_moves or second_moves):
            for i in range(run):
                memory[target + i] += memory[a + i] * constant
        elif moves:
            constant *= memory[a]
            for i in range(run):
                memory[target + i] += constant
        else:
            memory[target] += _dot(memory, a, b, uint64(1 if both_move else 0), run)


def _dot(memory: Floats, a: uint64, b: uint64, b_stride: uint64, count: uint64) -> float:
    """In four sums, so that an addition need not wait for the one before."""
    one, two, three, four = uint64(1), uint64(2), uint64(3), uint64(4)
    first = second = third = fourth = 0.0
    for _ in range(count // four):
        first += memory[a] * memory[b]
        second += memory[a + one] * memory[b + b_stride]
        third += memory[a + two] * memory[b + two * b_stride]
        fourth += memory[a + three] * memory[b + three * b_stride]
        a, b = a + four, b + four * b_stride
    for i in range(count % four):
        first += memory[a + i] * memory[b + i * b_stride]
    return (first + second) + (third + fourth)


def _add_entries(
    memory: Floats, at: tuple[uint64, uint64, uint64], offsets: Words, cells: int, places: int
) -> None:
    target, left, right = at
    if cells >= 8:
        for place in range(uint64(places)):
            product = memory[left + offsets[LEFT, place]] * memory[right + offsets[RIGHT, place]]
            memory[target + offsets[TARGET, place]] += product
        return
    # With so few cells, each addition in memory would wait for the one before.
    for cell in range(cells):
        total = 0.0
        for place in range(uint64(cell), uint64(places), uint64(cells)):
            total += memory[left + offsets[LEFT, place]] * memory[right + offsets[RIGHT, place]]
        memory[target + offsets[TARGET, cell]] += total


def _combine_slowly(
    memory: Floats, at: tuple[uint64, uint64, uint64], offsets: Words, places: int, job: Contraction
) -> None:
    for place in range(places):
        cell = at[TARGET] + offsets[TARGET, place]
        left = memory[at[LEFT] + offsets[LEFT, place]]
        right = memory[at[RIGHT] + offsets[RIGHT, place]]
        term = left + right if job.in_logs else left * right
        low, high = min(memory[cell], term), max(memory[cell], term)
        if not job.maximises and low > high - _NEGLIGIBLE:
            high += math.log1p(math.exp(low - high))
        memory[cell] = high
