"""From the weights of a clause's heads to the probabilities of its outcomes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from plang.errors import PlangError, Span
from plang.ground.arithmetic import CONSTANTS, FUNCTIONS, evaluate, evaluate_float
from plang.ground.limits import sketch
from plang.ground.program import Parameter
from plang.syntax.program import DECISION, is_learnable
from plang.syntax.terms import Real, Struct, Term, Var, variables
from plang.syntax.unify import arguments

if TYPE_CHECKING:
    from fractions import Fraction

_MOST_EXCESS = 1e-3  # a disjunction that exceeds 1 by no more is taken to be rounded
_ROUNDING = 1e-15  # the error of one computed probability
_STRAY = 1e-14  # how far rounding, here or in what wrote the program, may go outside 0 to 1
_CANCELLATION = 1e-3  # a smaller remainder has lost digits in floats
_RATIONAL = {("+", 2), ("-", 2), ("*", 2), ("/", 2), ("-", 1)}


@lru_cache(maxsize=4096)
def distribution(weights: tuple[Term, ...], computed: bool) -> Sequence[float]:
    """The probability of "none of the heads", and then of each head.

    Weights are `computed` if the body gave them values, so that they may be off by rounding.
    """
    if DECISION in weights:
        return _decision(weights)
    if any(map(is_learnable, weights)):
        return _initial(weights, computed)
    shares = [_probability(weight, computed) for weight in weights]
    total = math.fsum(shares)
    if total > 1 + _MOST_EXCESS + _ROUNDING:
        raise PlangError(
            f"the probabilities of this disjunction add up to {total:.10g}, which is more than 1",
            help="at most one head holds; write separate clauses for heads that are independent",
        )
    if total > 1 + _ROUNDING * len(shares):
        return [0.0, *[share / total for share in shares]]
    return [1 - total if total < 1 - _CANCELLATION else _remainder(weights, computed), *shares]


def complement(probability: float) -> float:
    """What a written probability leaves over."""
    if probability < 1 - _CANCELLATION:
        return 1 - probability
    return _remainder([Real(probability)], computed=False)


def parameter(weight: Term, span: Span) -> Parameter:
    """What an instance of `t(Initial, ...)` stands for."""
    initial, *instance = arguments(weight)
    for unbound in (variable for term in instance for variable in variables(term)):
        raise PlangError(f"`{unbound.name}` in `{sketch(weight)}` has no value", span)
    start = None if type(initial) is Var else evaluate_float(initial)
    return Parameter(span, tuple(instance), start)


def _probability(weight: Term, computed: bool = False) -> float:
    if type(weight) is str and weight not in CONSTANTS:
        form = "a probability stands before `::`, as in `0.3::rain` or `P::rain :- chance(P)`"
        raise PlangError(f"`{sketch(weight)}` is not a number", help=form)
    value = evaluate(weight)
    if not -_STRAY <= value <= 1 + _STRAY:
        is_percentage = not computed and type(weight) is int and 1 < weight <= 100
        hint = f"for {weight}%, write `{value / 100:g}`" if is_percentage else None
        raise PlangError(f"the probability `{sketch(weight)}` is not between 0 and 1", help=hint)
    return float(min(max(value, 0), 1))


def _decision(weights: Sequence[Term]) -> list[float]:
    if any(weight != DECISION for weight in weights):
        raise PlangError("a disjunction cannot mix decisions with probabilities")
    return [0.5, 0.5] if len(weights) == 1 else [0.0] + [1 / len(weights)] * len(weights)


def _initial(weights: Sequence[Term], computed: bool) -> list[float]:
    room, *fixed = distribution(tuple(0 if is_learnable(w) else w for w in weights), computed)
    starts = [arguments(weight)[0] for weight in weights if is_learnable(weight)]
    given = [None if type(start) is Var else _probability(start) for start in starts]
    left, *shares = starting_values(given, room, len(weights) == 1)
    pairs = zip(weights, fixed, strict=True)
    return [left, *(shares.pop(0) if is_learnable(weight) else own for weight, own in pairs)]


def starting_values(given: Sequence[float | None], room: float, is_lone: bool) -> list[float]:
    """What is left of `room`, and the share of each learnable head.

    A head starts where it says, or else shares what the others leave. A lone one takes half.
    """
    claimed = math.fsum(start or 0 for start in given)
    scale = room / claimed if claimed > room else 1.0
    left = room - claimed if room - claimed > _ROUNDING * len(given) else 0.0
    each = left / max(given.count(None) + is_lone, 1)
    shares = [each if start is None else start * scale for start in given]
    return [each * is_lone if None in given else left, *shares]


def _remainder(weights: Sequence[Term], computed: bool) -> float:
    """One minus the weights, worked out from their decimal digits."""
    left = 1 - sum(map(_fraction, weights))
    written = not computed and all(map(_is_rational, weights))
    noise = 0 if written and len(weights) == 1 else _ROUNDING * len(weights)
    if written and all(len(repr(weight)) < 17 for weight in weights if type(weight) is Real):
        noise = 0
    return float(left) if left > noise else 0.0


def _is_rational(weight: Term) -> bool:
    if type(weight) is not Struct:
        return type(weight) in (int, Real)
    return (weight.name, len(weight.args)) in _RATIONAL and all(map(_is_rational, weight.args))


def _fraction(weight: Term) -> Fraction:
    from fractions import Fraction

    if type(weight) is Struct and _is_rational(weight):
        return FUNCTIONS[weight.name, len(weight.args)](*map(_fraction, weight.args))
    return Fraction(repr(evaluate(weight)))
