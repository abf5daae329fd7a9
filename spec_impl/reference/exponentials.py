"""RFC 18: exponentials and logarithms."""

from spec_impl import exact
from spec_impl.formats import FloatFormat, Real
from spec_impl.reference.accuracy import (
    amplified,
    amplified_slope,
    eps,
    finite_slope,
    is_exact_case,
    lost_slope,
    lost_tail,
    underflow,
)
from spec_impl.reference.arithmetic import moderate_dout

__all__ = [
    "amplified",
    "amplified_slope",
    "finite_slope",
    "is_exact_case",
    "lost_slope",
    "lost_tail",
    "moderate_dout",
    "underflow",
]


def exp(x: Real) -> Real:
    return exact.exp(x)


def exp2(x: Real) -> Real:
    return exact.exp2(x)


def expm1(x: Real) -> Real:
    return exact.expm1(x)


def log(x: Real) -> Real:
    return exact.log(x)


def log1p(x: Real) -> Real:
    return exact.log1p(x)


def log2(x: Real) -> Real:
    return exact.log2(x)


def log10(x: Real) -> Real:
    return exact.log10(x)


def logaddexp(x: Real, y: Real) -> Real:
    if x.is_infinite and x == y:
        return x
    greater, less = (y, x) if x < y else (x, y)
    return greater + exact.log1p(exact.exp(less - greater))


def cancelled_sum(fmt: FloatFormat) -> Real:
    """4·eps, where eps is the spacing of the dtype's floats above 1."""
    return 4 * eps(fmt)


def rounded_difference(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> Real:
    """(32 + |x| + |y|)·eps·|dout|, with 8 for 32 in 16 bits.

    eps is the spacing of the dtype's floats above 1.
    """
    return lost_tail(dout, fmt) + (abs(x) + abs(y)) * eps(fmt) * abs(dout)
