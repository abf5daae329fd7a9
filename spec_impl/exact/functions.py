"""The elementary functions and erf, on exact numbers and Python's. Their special cases are those of C.

Each slope is written so that nothing cancels in it: tanh′ is 1/cosh², and not 1 − tanh².
"""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import wraps
from typing import Any

from flint import arb

from spec_impl.exact.derivatives import Tracked, step
from spec_impl.exact.numbers import HALF, INFINITY, NAN, ONE, PYTHON_REALS, ZERO, Ball, Number, Real

inf, nan = INFINITY, NAN
pi: Real = Ball(arb.pi)
e: Real = Ball(arb.const_e)

_INF = math.inf


def _real(x: object) -> Real:
    if not isinstance(x, (Real, *PYTHON_REALS)):
        raise TypeError(f"the function takes a real number, and not a {type(x).__name__}")
    return Real.of(x)


def _with_slope(slope: Callable[[Real, Real], Real]) -> Callable[[Callable[[Real], Real]], Callable[[Number], Real]]:
    """Lets a function take any kind of number. `slope` is given the argument and the result."""

    def decorate(function: Callable[[Real], Real]) -> Callable[[Number], Real]:
        @wraps(function)
        def on_any_number(x: Number) -> Real:
            if not isinstance(x, Tracked):
                return function(_real(x))
            result = function(x.value)
            return x.then(result, NAN if result.is_nan else slope(x.value, result))

        return on_any_number

    return decorate


def _apply(
    on_balls: Callable[[Any], Any],
    x: Real,
    known: Mapping[float, Real],
    low: int | None = None,
    high: int | None = None,
) -> Real:
    """`known` has the exact results at 0, ±1 and ±∞. Outside `low` and `high` the result is NaN."""
    if type(x) is Real and (not x.top or not x.bottom or x.top == x.bottom):
        magnitude = math.nan if x.is_nan else _INF if x.is_infinite else bool(x.top)
        if (result := known.get(-magnitude if x.negative else magnitude)) is not None:
            return result
    if not x.is_finite or (low is not None and x < low) or (high is not None and x > high):
        return NAN
    return Ball(on_balls, x)


def isnan(x: Number) -> bool:
    return _real(x).is_nan


def isinf(x: Number) -> bool:
    return _real(x).is_infinite


def isfinite(x: Number) -> bool:
    return _real(x).is_finite


def copysign(x: Number, y: Number) -> Real:
    return _real(x).with_sign(_real(y).negative)


def floor(x: Number) -> Real:
    return math.floor(_real(x))


def ceil(x: Number) -> Real:
    return math.ceil(_real(x))


def trunc(x: Number) -> Real:
    return math.trunc(_real(x))


def sqrt(x: Number) -> Real:
    return _real(x).sqrt()


def cbrt(x: Number) -> Real:
    return copysign(abs(_real(x)) ** Fraction(1, 3), x)


def pow(x: Number, y: Number) -> Real:
    return _real(x) ** _real(y)


def hypot(x: Number, y: Number) -> Real:
    x, y = _real(x), _real(y)
    return INFINITY if x.is_infinite or y.is_infinite else (x * x + y * y).sqrt()


@_with_slope(lambda x, y: y)
def exp(x: Real) -> Real:
    return _apply(arb.exp, x, {-_INF: ZERO, 0: ONE, _INF: x})


def exp2(x: Number) -> Real:
    return pow(2, x)


@_with_slope(lambda x, y: exp(x))
def expm1(x: Real) -> Real:
    return _apply(arb.expm1, x, {-_INF: -ONE, 0: x, _INF: x})


@_with_slope(lambda x, y: 1 / abs(x))
def log(x: Real) -> Real:
    return _apply(arb.log, x, {0: -INFINITY, 1: ZERO, _INF: x}, low=0)


@_with_slope(lambda x, y: 1 / (1 + x))
def log1p(x: Real) -> Real:
    return _apply(arb.log1p, x, {-1: -INFINITY, 0: x, _INF: x}, low=-1)


_LOG_2, _LOG_10 = Ball(arb.const_log2), Ball(arb.const_log10)


@_with_slope(lambda x, y: 1 / (abs(x) * _LOG_2))
def log2(x: Real) -> Real:
    return _whole_logarithm(x, 2) or log(x) / _LOG_2


@_with_slope(lambda x, y: 1 / (abs(x) * _LOG_10))
def log10(x: Real) -> Real:
    return _whole_logarithm(x, 10) or log(x) / _LOG_10


def _whole_logarithm(x: Real, base: int) -> Real | None:
    if type(x) is not Real or x.negative or not (x.top and x.bottom):
        return None
    estimate = math.log(x.top, base) - math.log(x.bottom, base)
    exponent = round(estimate)
    is_power = abs(estimate - exponent) < 1e-6 and pow(base, exponent) == x
    return Real.of(exponent) if is_power else None


@_with_slope(lambda x, y: cos(x))
def sin(x: Real) -> Real:
    return _apply(arb.sin, x, {0: x})


@_with_slope(lambda x, y: -sin(x))
def cos(x: Real) -> Real:
    return _apply(arb.cos, x, {0: ONE})


@_with_slope(lambda x, y: 1 + y * y)
def tan(x: Real) -> Real:
    return _apply(arb.tan, x, {0: x})


@_with_slope(lambda x, y: 1 / sqrt(1 - x * x))
def asin(x: Real) -> Real:
    return _apply(arb.asin, x, {0: x}, low=-1, high=1)


@_with_slope(lambda x, y: -1 / sqrt(1 - x * x))
def acos(x: Real) -> Real:
    return _apply(arb.acos, x, {1: ZERO}, low=-1, high=1)


_RIGHT_ANGLE = pi * HALF


@_with_slope(lambda x, y: 1 / (1 + x * x))
def atan(x: Real) -> Real:
    return _apply(arb.atan, x, {-_INF: -_RIGHT_ANGLE, 0: x, _INF: _RIGHT_ANGLE})


def atan2(y: Number, x: Number) -> Real:
    """The angle of the point (x, y), from −π to π."""
    return step(_real(y), _real(x), _angle, lambda y, x, _: x / (x * x + y * y), lambda y, x, _: -y / (x * x + y * y))


def _angle(y: Real, x: Real) -> Real:
    if x.is_nan or y.is_nan:
        return NAN
    slope = ONE if x.is_infinite and y.is_infinite else ZERO if y.is_zero else abs(y / x)
    angle = pi - atan(slope) if x.negative else atan(slope)
    return -angle if y.negative else angle


@_with_slope(lambda x, y: cosh(x))
def sinh(x: Real) -> Real:
    return _apply(arb.sinh, x, {-_INF: x, 0: x, _INF: x})


@_with_slope(lambda x, y: sinh(x))
def cosh(x: Real) -> Real:
    return _apply(arb.cosh, x, {-_INF: INFINITY, 0: ONE, _INF: INFINITY})


@_with_slope(lambda x, y: cosh(x) ** -2)
def tanh(x: Real) -> Real:
    return _apply(arb.tanh, x, {-_INF: -ONE, 0: x, _INF: ONE})


@_with_slope(lambda x, y: 1 / sqrt(x * x + 1))
def asinh(x: Real) -> Real:
    return _apply(arb.asinh, x, {-_INF: x, 0: x, _INF: x})


@_with_slope(lambda x, y: 1 / sqrt(x * x - 1))
def acosh(x: Real) -> Real:
    return _apply(arb.acosh, x, {1: ZERO, _INF: x}, low=1)


@_with_slope(lambda x, y: 1 / (1 - x * x))
def atanh(x: Real) -> Real:
    return _apply(arb.atanh, x, {-1: -INFINITY, 0: x, 1: INFINITY}, low=-1, high=1)


_ERF_SLOPE_AT_ZERO = 2 / sqrt(pi)


@_with_slope(lambda x, y: _ERF_SLOPE_AT_ZERO * exp(-x * x))
def erf(x: Real) -> Real:
    return _apply(arb.erf, x, {-_INF: -ONE, 0: x, _INF: ONE})


@_with_slope(lambda x, y: -_ERF_SLOPE_AT_ZERO * exp(-x * x))
def erfc(x: Real) -> Real:
    """1 − erf(x), without the cancellation."""
    return _apply(arb.erfc, x, {-_INF: Real(2), 0: ONE, _INF: ZERO})
