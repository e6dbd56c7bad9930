"""The distributions of random variables. Densities and tails are logs, so none underflows."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple, TypeAlias

from plang.errors import PlangError, did_you_mean
from plang.ground.arithmetic import evaluate_float
from plang.ground.limits import sketch
from plang.syntax.terms import Indicator, Term, indicator
from plang.syntax.unify import arguments

Tails: TypeAlias = tuple[float, float]  # the logs of P(X <= x) and P(X > x)

_TINY = 1e-300
_HUGE = 1e300  # the log of a much larger factorial overflows
_LARGE = 1000  # from such a count on, logs of factorials lose digits when they cancel
_FAR = 30  # deviations, beyond which `erfc` is about to underflow


class Distribution(NamedTuple):
    """`log_tails` is asked only inside low..high, and one that counts only about integers."""

    low: float
    high: float
    counts: bool
    scale: float  # a length over which the density changes much
    log_density: Callable[[float], float]  # for a counting distribution, of the probability
    log_tails: Callable[[float], Tails]


def log_complement(log_p: float) -> float:
    """The log of one minus a probability."""
    if log_p < -1:
        return math.log1p(-math.exp(log_p))
    return math.log(-math.expm1(log_p)) if log_p < 0 else -math.inf


def signature_of(name: tuple[str, int]) -> str | None:
    """As in `normal(Mean, Deviation)`; None if there is no such family."""
    return _FAMILIES[name][0] if name in _FAMILIES else None


def distribution_of(term: Term) -> Distribution:
    name = indicator(term)
    if name is None or name not in _FAMILIES:
        hint = did_you_mean(name[0], {n for n, _ in _FAMILIES} - {name[0]}) if name else None
        known = ", ".join(signature for signature, _ in _FAMILIES.values())
        raise PlangError(
            f"`{sketch(term)}` is not a distribution", help=hint or f"there are {known}"
        )
    signature, make = _FAMILIES[name]
    try:
        parameters = [evaluate_float(arg) for arg in arguments(term)]
    except PlangError as error:
        raise PlangError(
            f"the parameters of `{sketch(term)}` must be numbers: {error.diagnostic.message}",
            help="a parameter cannot be another random variable; let the body choose among numbers",
        ) from None
    distribution = make(*parameters) if all(map(math.isfinite, parameters)) else None
    if distribution is None:
        raise PlangError(
            f"the parameters of `{sketch(term)}` are out of range", help=f"it is {signature}"
        )
    return distribution


def _normal(mean: float, deviation: float) -> Distribution | None:
    def log_density(x: float) -> float:
        return _log_bell(_distance(x, mean, deviation)) - math.log(deviation)

    def log_tails(x: float) -> Tails:
        z = _distance(x, mean, deviation)
        if z < _FAR:
            outer = math.log(math.erfc(z / math.sqrt(2)) / 2)
        elif (outer := _log_bell(z)) > -math.inf:  # Laplace's fraction for Mills' ratio
            outer += math.log(_fraction((k or 1, z) for k in count()))
        return (outer, log_complement(outer)) if x < mean else (log_complement(outer), outer)

    distribution = Distribution(-math.inf, math.inf, False, deviation, log_density, log_tails)
    return distribution if deviation > 0 else None


def _uniform(low: float, high: float) -> Distribution | None:
    def log_density(_: float) -> float:
        return -_log_length(low, high)

    def log_tails(x: float) -> Tails:
        return _log_length(low, x) + log_density(x), _log_length(x, high) + log_density(x)

    scale = min(high - low, sys.float_info.max)
    return Distribution(low, high, False, scale, log_density, log_tails) if low < high else None


def _exponential(rate: float) -> Distribution | None:
    return _gamma(1, 1 / rate) if rate > 0 and 1 / rate < math.inf else None


def _gamma(shape: float, scale: float) -> Distribution | None:
    def log_density(x: float) -> float:
        if x > 0 and x / scale < _TINY:
            return log_tails(x)[0] + math.log(shape) - math.log(x)
        return _log_poisson(shape - 1, x / scale) - math.log(scale)

    def log_tails(x: float) -> Tails:
        if x / scale < _TINY:  # the ratio underflows, and the series is its first term
            lower = shape * (math.log(x) - math.log(scale)) - math.lgamma(shape + 1)
            return lower, log_complement(lower)
        return _incomplete_gamma(shape, x / scale)

    distribution = Distribution(0, math.inf, False, scale, log_density, log_tails)
    return distribution if 0 < shape < _HUGE and scale > 0 else None


def _beta(a: float, b: float) -> Distribution | None:
    def log_density(x: float) -> float:
        return _log_kernel(x, a - 1, b - 1)

    if min(a, b) <= 0 or max(a, b) >= _HUGE:
        return None
    return Distribution(
        0, 1, False, 1 / (1 + a + b), log_density, lambda x: _incomplete_beta(a, b, x)
    )


def _poisson(mean: float) -> Distribution | None:
    def log_probability(k: float) -> float:
        return _log_poisson(k, mean)

    distribution = Distribution(
        0, math.inf, True, 1, log_probability, lambda k: _incomplete_gamma(k + 1, mean)[::-1]
    )
    return distribution if 0 <= mean < _HUGE else None


def _binomial(n: float, p: float) -> Distribution | None:
    def log_probability(k: float) -> float:
        return _log_kernel(p, k, n - k) - math.log(n + 1)

    distribution = Distribution(
        0, n, True, 1, log_probability, lambda k: _incomplete_beta(k + 1, n - k, p)[::-1]
    )
    return distribution if 0 <= n < _HUGE and n.is_integer() and 0 <= p <= 1 else None


_FAMILIES: dict[Indicator, tuple[str, Callable[..., Distribution | None]]] = {
    ("normal", 2): ("normal(Mean, Deviation)", _normal),
    ("uniform", 2): ("uniform(Low, High)", _uniform),
    ("exponential", 1): ("exponential(Rate)", _exponential),
    ("beta", 2): ("beta(A, B)", _beta),
    ("gamma", 2): ("gamma(Shape, Scale)", _gamma),
    ("poisson", 1): ("poisson(Mean)", _poisson),
    ("binomial", 2): ("binomial(Trials, Probability)", _binomial),
}


def _distance(x: float, y: float, unit: float) -> float:
    """In some unit, even where the difference itself overflows."""
    return abs(x - y) / unit if math.isfinite(x - y) else abs(x / 2 - y / 2) / unit * 2


def _log_length(start: float, end: float) -> float:
    unit = 1 if math.isfinite(end - start) else 2
    return math.log(_distance(start, end, unit)) + math.log(unit)


def _log_power(base: float, exponent: float) -> float:
    if exponent == 0:
        return 0
    return exponent * math.log(base) if base else -math.copysign(math.inf, exponent)


def _log_poisson(k: float, mean: float) -> float:
    """The log of mean^k exp(-mean) / k!, for large k in the saddle-point form of Loader (2000)."""
    if k > 4 * _HUGE:  # far beyond any mean that is allowed
        return -math.inf
    if k < _LARGE or not k / 2 < mean < 2 * k:
        return _log_power(mean, k) - mean - math.lgamma(k + 1) if mean < math.inf else -math.inf
    excess = (mean - k) / k
    stirling = math.log(math.tau * k) / 2 + (1 - 1 / (30 * k * k)) / (12 * k)
    return k * (math.log1p(excess) - excess) - stirling


def _log_kernel(x: float, own: float, rest: float) -> float:
    """The log of the beta density that is proportional to x^own (1 - x)^rest."""
    n = own + rest
    if n < _LARGE or not 0 < x < 1:
        powers = _log_power(x, own) + (rest * math.log1p(-x) if x < 1 else _log_power(0, rest))
        return powers - _log_beta(own + 1, rest + 1)
    parts = _log_poisson(own, n * x) + _log_poisson(rest, n * (1 - x))
    return parts - _log_poisson(n, n) + math.log(n + 1)


def _log_bell(z: float) -> float:
    return -(z * z + math.log(math.tau)) / 2


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _incomplete_gamma(a: float, x: float) -> Tails:
    """The regularised functions, by a series and a continued fraction (DLMF 8.7.1 and 8.9.2)."""
    if x == math.inf:
        return 0, -math.inf
    front = _log_poisson(a, x) + math.log(a)
    if x >= a + 1:
        terms = ((-k * (k - a) if k else 1, x + 2 * k + 1 - a) for k in count())
        upper = front + math.log(_fraction(terms))
        return log_complement(upper), upper
    total = term = 1 / a
    while term > total * 1e-17:
        a += 1
        term *= x / a
        total += term
    lower = front + math.log(total)
    return lower, log_complement(lower)


def _incomplete_beta(a: float, b: float, x: float) -> Tails:
    """The regularised function and its complement, by a continued fraction (DLMF 8.17.22)."""
    front = _log_kernel(x, a, b) + math.log(a / (a + b) * b / (a + b + 1))
    if x <= (a + 1) / (a + b + 2):
        lower = front + math.log(_fraction(_beta_terms(a, b, x)) / a)
        return lower, log_complement(lower)
    upper = front + math.log(_fraction(_beta_terms(b, a, 1 - x)) / b)
    return log_complement(upper), upper


def _beta_terms(a: float, b: float, x: float) -> Iterator[tuple[float, float]]:
    yield 1, 1
    for m in count():
        yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), 1
        yield (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), 1


def _fraction(terms: Iterator[tuple[float, float]]) -> float:
    """a1 / (b1 + a2 / (b2 + ...)), by Lentz's method."""
    numerator, value = next(terms)
    c, d = value, 0.0
    for a, b in terms:
        c, d = (b + a / c) or _TINY, 1 / ((b + a * d) or _TINY)
        value *= c * d
        if abs(c * d - 1) < 1e-15:
            break
    return numerator / value
