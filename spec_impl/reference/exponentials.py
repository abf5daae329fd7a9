"""RFC 18: exponentials and logarithms."""

from spec_impl import exact
from spec_impl.formats import Complex, Exact, FloatFormat, Real
from spec_impl.reference.accuracy import (
    amplified,
    amplified_slope,
    eps,
    finite_slope,
    is_exact_case,
    lost_slope,
    lost_tail,
    steep_slope,
    underflow,
)
from spec_impl.reference.arithmetic import moderate_dout
from spec_impl.reference.complex_arithmetic import (
    complex_exp,
    complex_log,
    logarithm_bound,
    moderate_exp,
    moderate_sizes,
    modulus_bound,
    ordinary_exp,
    ordinary_x,
)

__all__ = [
    "amplified",
    "amplified_slope",
    "finite_slope",
    "is_exact_case",
    "logarithm_bound",
    "lost_slope",
    "lost_tail",
    "moderate_dout",
    "moderate_exp",
    "moderate_sizes",
    "modulus_bound",
    "ordinary_exp",
    "ordinary_x",
    "steep_slope",
    "underflow",
]


def exp(x: Exact) -> Exact:
    """eˣ."""
    return complex_exp(x) if isinstance(x, Complex) else exact.exp(x)


def exp_grad_x(x: Exact, dout: Exact) -> Exact:
    return dout * exp(x).conjugate()


def exp2(x: Real) -> Real:
    """2ˣ."""
    return exact.exp2(x)


def expm1(x: Real) -> Real:
    """eˣ − 1, which keeps the digits of a small x."""
    return exact.expm1(x)


def log(x: Exact) -> Exact:
    """The natural logarithm of x."""
    return complex_log(x) if isinstance(x, Complex) else exact.log(x)


def log_grad_x(x: Exact, dout: Exact) -> Exact:
    if isinstance(x, Complex):
        return Complex.of(dout) / x.conjugate()
    return exact.nan if x < 0 else dout / abs(x)


def log1p(x: Real) -> Real:
    """log(1 + x), which keeps the digits of a small x."""
    return exact.log1p(x)


def log2(x: Real) -> Real:
    """The logarithm of x to base 2."""
    return exact.log2(x)


def log10(x: Real) -> Real:
    """The logarithm of x to base 10."""
    return exact.log10(x)


def logaddexp(x: Real, y: Real) -> Real:
    """log(eˣ + eʸ)."""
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
