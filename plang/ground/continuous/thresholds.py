"""The values of a random variable for which a comparison holds, as it does on a number."""

from __future__ import annotations

import math
import struct
import sys
from bisect import bisect_left
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple, TypeAlias

from plang.errors import PlangError
from plang.ground.arithmetic import COMPARISONS, Number, as_term, evaluate, evaluate_float
from plang.ground.continuous.discretisation import Cut
from plang.ground.limits import sketch
from plang.syntax.terms import Real, Struct, Term, compound, indicator
from plang.syntax.unify import arguments

Interval: TypeAlias = tuple[Cut, Cut]

_START, _END = Cut(-math.inf, False), Cut(math.inf, True)
_MIRROR = {"<": ">", "=<": ">=", ">": "<", ">=": "=<"}
_CANCELLED = 1e-9  # a slope that is less of the slopes that it sums is mere rounding


class _Linear(NamedTuple):
    """`slope * variable + offset`."""

    slope: float
    offset: float


class Comparison(NamedTuple):
    left: Term
    right: Term
    variable: Term

    def value(self) -> float:
        """That at which the two sides are equal."""
        if self.is_bare:
            return evaluate(self.right if self.left == self.variable else self.left)
        slope, offset = self.line()
        return evaluate(as_term(-offset / slope))

    def line(self) -> _Linear:
        """The left side less the right."""
        slope, offset = _linear(compound("-", self.left, self.right), self.variable)
        if slope == 0 or math.isnan(offset):
            raise inexpressible(self.left, self.right)
        return _Linear(slope, offset)

    def intervals(self, operator: str, counts: bool, most: float) -> list[Interval]:
        """Where it holds. `most` is the last value of a count that has few enough to try each."""
        is_repeated = sum(_uses(side, self.variable) for side in (self.left, self.right)) > 1
        if is_repeated and most < math.inf:
            runs = groupby(range(int(most) + 1), lambda value: self._holds(operator, value))
            values = [list(run) for holds, run in runs if holds]
            return [(Cut(run[0], False), Cut(run[-1], True)) for run in values]
        rises = self.line().slope > 0
        if operator in _MIRROR:
            operator = operator if rises else _MIRROR[operator]
            cut = self._cut(operator in ("=<", ">"), rises, counts)
            return [(cut, _END) if operator[0] == ">" else (_START, cut)]
        start, end = (self._cut(after, rises, counts) for after in (False, True))
        return [(start, end)] if operator == "=:=" else [(_START, start), (end, _END)]

    @property
    def is_bare(self) -> bool:
        sides = self.left, self.right
        return self.variable in sides and sum(_uses(side, self.variable) for side in sides) == 1

    def _holds(self, operator: str, value: Number) -> bool:
        number = value if type(value) is int else Real(value)
        left, right = (_replaced(side, self.variable, number) for side in (self.left, self.right))
        return COMPARISONS[operator](evaluate(left), evaluate(right))

    def _cut(self, after: bool, rises: bool, counts: bool) -> Cut:
        """Before or after the values at which the sides are equal.

        Rounding keeps a linear expression monotone, but may move the place where it crosses.
        """
        value = self.value()
        if self.is_bare or not abs(value) < (2**53 if counts else math.inf):
            return Cut(value, after)
        operator = ">" if after else ">="
        operator = operator if rises else _MIRROR[operator]
        number: Callable[[int], Number] = int if counts else _float_at
        guess = round(value) if counts else _place_of(value)
        first = first_place(lambda place: self._holds(operator, number(place)), guess)
        return Cut(number(first - after), after)


def inexpressible(left: Term, right: Term) -> PlangError:
    return PlangError(
        f"`{sketch(left)}` cannot be compared with `{sketch(right)}`",
        help="a comparison has one random variable, and otherwise numbers",
    )


def first_place(holds: Callable[[int], bool], guess: int) -> int:
    """The least place from which on a test holds, by doubling steps and then halving them."""
    low, high, step, last = guess - 1, guess, 1, _place_of(sys.float_info.max)
    while low > -last and holds(low):
        low, high, step = max(low - step, -last), low, 2 * step
    while high < last and not holds(high):
        low, high, step = high, min(high + step, last), 2 * step
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def first_float(holds: Callable[[float], bool]) -> float:
    """The least from which on a test holds."""
    last = _place_of(sys.float_info.max)
    places = range(-last, 0), range(last)
    half = places[not holds(-math.ulp(0))]
    return _float_at(half.start + bisect_left(half, True, key=lambda at: holds(_float_at(at))))


def _place_of(value: float) -> int:
    """Among all floats in order, counted from zero."""
    place: int = struct.unpack("q", struct.pack("d", abs(value)))[0]
    return -place if value < 0 else place


def _float_at(place: int) -> float:
    return math.copysign(struct.unpack("d", struct.pack("q", abs(place)))[0], place)


def _uses(term: Term, variable: Term) -> int:
    return 1 if term == variable else sum(_uses(arg, variable) for arg in arguments(term))


def _replaced(term: Term, variable: Term, number: Term) -> Term:
    if term == variable:
        return number
    if type(term) is not Struct:
        return term
    return compound(term.name, *[_replaced(arg, variable, number) for arg in term.args])


def _linear(term: Term, variable: Term) -> _Linear:
    if term == variable:
        return _Linear(1, 0)
    if not _uses(term, variable):
        return _Linear(0, evaluate_float(term))
    name, args = indicator(term), arguments(term)
    if name == ("*", 2) and not _uses(args[0], variable):
        args = args[::-1]
    first, second = _linear(args[0], variable), _linear(args[-1], variable) if args[1:] else None
    if second and name in (("+", 2), ("-", 2)):
        sign = 1 if name == ("+", 2) else -1
        slope = first.slope + sign * second.slope
        slope *= abs(slope) >= _CANCELLED * abs(first.slope)
        return _Linear(slope, first.offset + sign * second.offset)
    factor = None if second is None or _uses(args[1], variable) else second.offset
    if name == ("-", 1):
        return _Linear(-first.slope, -first.offset)
    if name == ("*", 2) and factor is not None:
        return _Linear(first.slope * factor, first.offset * factor)
    if name == ("/", 2) and factor:
        return _Linear(first.slope / factor, first.offset / factor)
    raise PlangError(
        f"`{sketch(term)}` is not linear in the random variable `{sketch(variable)}`",
        help="compare the variable itself with numbers, as in `x > 18, x < 22`",
    )
