"""Some clauses of one variable, as bit masks of their other literals: their *rests*.

They leave it at most one value if the rests have no model, and at least one if all its resolvents
always hold.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Ints
from plang.graph.dependencies import Links
from plang.infer.dpll.cdcl import NONE

MOST_CLAUSES = 64
_MOST_VARIABLES, _MOST_CASES = 62, 16


class Rests(NamedTuple):
    clauses: Ints  # per rest
    sign: Ints  # per rest: 1 if its clause has the negation of the variable
    masks: Ints  # [rest, sign]
    variables: Ints  # per bit
    bit: Ints  # per variable of the formula
    cases: Ints  # a stack of assignments, as masks


def new_rests(variable_count: int) -> Rests:
    clauses, sign = np.zeros((2, MOST_CLAUSES), dtype=np.int64)
    masks, cases = np.zeros((2, MOST_CLAUSES, 2), dtype=np.int64)
    variables = np.zeros(_MOST_VARIABLES, dtype=np.int64)
    return Rests(clauses, sign, masks, variables, np.full(variable_count, NONE), cases)


def take_rests(rests: Rests, count: int, clauses: Links, variable: int) -> bool:
    """Of the first `count` in `rests.clauses`. False if they have too many variables."""
    bits, fits = 0, True
    for rest in range(count):
        clause = rests.clauses[rest]
        rests.masks[rest, 0] = rests.masks[rest, 1] = 0
        for literal in clauses.target[clauses.start[clause] : clauses.start[clause + 1]]:
            other = literal >> 1
            if other == variable:
                rests.sign[rest] = literal & 1
                continue
            if rests.bit[other] == NONE and bits < _MOST_VARIABLES:
                rests.bit[other], rests.variables[bits] = bits, other
                bits += 1
            if rests.bit[other] == NONE:
                fits = False
                break
            rests.masks[rest, literal & 1] |= 1 << rests.bit[other]
    for other in rests.variables[:bits]:
        rests.bit[other] = NONE
    return fits


def has_resolvent(rests: Rests, one: int, other: int) -> bool:
    """One that does not always hold."""
    masks = rests.masks
    clash = masks[one, 0] & masks[other, 1] | masks[one, 1] & masks[other, 0]
    return bool(rests.sign[one] != rests.sign[other] and not clash)


def are_refuted(rests: Rests, count: int) -> bool:
    """By a DPLL search that gives up after a few cases."""
    cases, height = rests.cases, 1
    cases[0, 0] = cases[0, 1] = 0
    for _ in range(_MOST_CASES):
        height -= 1
        true, false, split = _propagated(rests.masks[:count], cases[height, 0], cases[height, 1])
        if split == 0:
            return False
        if split != NONE:
            cases[height, 0], cases[height, 1] = true | split, false
            cases[height + 1, 0], cases[height + 1, 1] = true, false | split
            height += 2
        if not height:
            return True
    return False


def _propagated(masks: Ints, true: int, false: int) -> tuple[int, int, int]:
    """Also the bit of a variable to decide: 0 for a model, and NONE after a conflict."""
    split, before = 0, NONE
    while true | false != before:
        split, before = 0, true | false
        for rest in range(len(masks)):
            if masks[rest, 0] & true or masks[rest, 1] & false:
                continue
            left = (masks[rest, 0] | masks[rest, 1]) & ~(true | false)
            if not left:
                return true, false, NONE
            if left & (left - 1):
                split = left & split or left  # one that many have
            else:
                true, false = true | left & masks[rest, 0], false | left & masks[rest, 1]
    return true, false, split & -split
