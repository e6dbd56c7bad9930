"""Arithmetic. As in ProbLog, the functions behave as Python's do: `-7 // 2` is -4."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from plang.errors import PlangError, Span, did_you_mean
from plang.ground.limits import GROUND_SIZE, INTEGER_BITS, sketch
from plang.syntax import show
from plang.syntax.terms import Real, Struct, Term, Var

Number: TypeAlias = int | float

_DECIMALS = 15
ROUNDED_FROM = 1e-4  # a smaller result keeps that many significant digits instead


def _too_large() -> PlangError:
    digits = int(INTEGER_BITS * math.log10(2))
    return PlangError(
        f"this makes an integer of more than {digits:,} digits, which is the limit",
        help="if a recursion keeps making it larger, give that recursion a case that ends it",
    )


def _power(base: Number, exponent: Number) -> Number:
    if type(base) is not int or type(exponent) is not int or exponent < 0:
        return math.pow(base, exponent)
    if (abs(base).bit_length() - 1) * exponent > INTEGER_BITS:
        raise _too_large()
    return base**exponent


def _shift_left(number: int, places: int) -> int:
    if number and places > INTEGER_BITS:
        raise _too_large()
    return number << places


_OF_MATH = (
    "exp", "log", "log2", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "gamma", "lgamma", "erf", "erfc", "floor",
)  # fmt: skip

CONSTANTS = {
    "pi": math.pi,
    "e": math.e,
    "epsilon": sys.float_info.epsilon,
    "inf": math.inf,
    "nan": math.nan,
}

FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): operator.truediv,
    ("//", 2): operator.floordiv,
    ("div", 2): operator.floordiv,
    ("mod", 2): operator.mod,
    ("rem", 2): operator.mod,
    ("**", 2): _power,
    ("^", 2): _power,
    ("exp", 2): math.pow,
    ("min", 2): min,
    ("max", 2): max,
    ("gcd", 2): math.gcd,
    ("log", 2): lambda base, number: math.log(number, base),
    ("atan", 2): math.atan2,
    ("atan2", 2): math.atan2,
    ("/\\", 2): operator.and_,
    ("\\/", 2): operator.or_,
    ("xor", 2): operator.xor,
    ("#", 2): operator.xor,
    ("><", 2): operator.xor,
    ("<<", 2): _shift_left,
    (">>", 2): operator.rshift,
    ("+", 1): operator.pos,
    ("-", 1): operator.neg,
    ("\\", 1): operator.invert,
    ("abs", 1): abs,
    ("sign", 1): lambda number: (number > 0) - (number < 0),
    ("integer", 1): int,
    ("float", 1): float,
    ("float_integer_part", 1): int,
    ("float_fractional_part", 1): lambda number: number - int(number),
    ("ceiling", 1): math.ceil,
    ("round", 1): round,
    ("truncate", 1): math.trunc,
    **{(name, 1): getattr(math, name) for name in _OF_MATH},
}

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "=<": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=:=": operator.eq,
    "=\\=": operator.ne,
}


def evaluate(term: Term) -> Number:
    """The value of an arithmetic expression."""
    if type(term) is int:
        return term
    if type(term) is Real:
        return float(term)
    operations = []  # each before its operands, the last operand first
    pending = [term]
    while pending:
        operations.append(term := pending.pop())
        if type(term) is Struct:
            if (term.name, len(term.args)) not in FUNCTIONS:
                raise _not_a_number(term)
            pending += term.args
    values: list[Number] = []
    for term in reversed(operations):
        if type(term) is Struct:
            values[-len(term.args) :] = [_apply(term, values[-len(term.args) :])]
        elif type(term) is int:
            values.append(term)
        elif type(term) is Real:
            values.append(float(term))
        elif type(term) is str and term in CONSTANTS:
            values.append(CONSTANTS[term])
        else:
            raise _not_a_number(term)
    return values[0]


def evaluate_float(term: Term) -> float:
    try:
        return float(evaluate(term))
    except OverflowError:
        raise PlangError(f"`{sketch(term)}` is too large for a float") from None


def result(expression: Term) -> Term:
    """What `is` gives. Where ordinary numbers cancel, as in `0.3 - 0.1 - 0.2`, no noise is left."""
    number = evaluate(expression)
    if type(number) is not int and abs(number) < ROUNDED_FROM and _cancels(expression):
        return Real(round(number, _DECIMALS) + 0.0)
    return as_term(number)


def _cancels(expression: Term) -> bool:
    """Whether an expression with a tiny value is a sum of numbers that are not tiny."""
    if type(expression) is not Struct or expression.name not in ("+", "-", "abs"):
        return False
    return any(abs(evaluate(arg)) >= ROUNDED_FROM or _cancels(arg) for arg in expression.args)


def as_term(number: Number) -> Term:
    """A result as a term. Floats are rounded as ProbLog's are, so `0.3 is 0.1 + 0.2` holds."""
    if type(number) is not int:
        small = abs(number) < ROUNDED_FROM
        return Real(float(f"{number:.{_DECIMALS}g}") if small else round(number, _DECIMALS))
    if number.bit_length() > INTEGER_BITS:
        raise _too_large()
    return number


def _apply(term: Struct, operands: list[Number]) -> Number:
    try:
        value = FUNCTIONS[term.name, len(operands)](*operands)
    except ZeroDivisionError:
        raise PlangError(f"`{sketch(term)}` divides by zero") from None
    except OverflowError:
        raise PlangError(f"`{sketch(term)}` is too large for a float") from None
    except ValueError:
        raise PlangError(f"`{sketch(term)}` is undefined") from None
    except TypeError:
        raise PlangError(f"`{sketch(term)}` needs integers") from None
    if type(value) is int and value.bit_length() > INTEGER_BITS:
        raise _too_large()
    return value


def _not_a_number(term: Term) -> PlangError:
    if type(term) is Var:
        return PlangError(
            f"`{term.name}` has no value yet, so arithmetic cannot use it",
            help="bind it in an earlier goal, or give it a value in the call",
        )
    if type(term) is Struct:
        hint = did_you_mean(term.name, {name for name, _ in FUNCTIONS})
        return PlangError(f"`{sketch(term)}` is not a number or an arithmetic function", help=hint)
    return PlangError(f"`{sketch(term)}` is not a number", help="compare other terms with `=`")


def integers(low: Term, high: Term) -> range:
    first, last = evaluate(low), evaluate(high)
    if last - first > GROUND_SIZE:
        raise PlangError(
            f"there are more than {GROUND_SIZE:,} integers from {sketch(low)} to {sketch(high)}",
            help="every solution of a goal is found before it is used, so give a nearer bound",
        )
    if type(first) is not int or type(last) is not int:
        raise PlangError(f"`between` needs integer bounds, not {sketch(low)} and {sketch(high)}")
    return range(first, last + 1)


def finite_number(expression: Term, role: str, span: Span | None = None) -> float:
    """The value of some arithmetic. `role` says in a message where it stands."""
    try:
        value = evaluate_float(expression)
    except PlangError:
        value = math.nan
    if not math.isfinite(value):
        raise PlangError(f"`{show(expression)}` {role} is not a finite number", span)
    return value
