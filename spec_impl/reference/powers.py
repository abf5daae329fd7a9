"""RFC 19: pow, square, reciprocal and rsqrt."""

import builtins

from spec_impl import exact
from spec_impl.formats import ONE, ZERO, Complex, Exact, FloatFormat, IntFormat, Real, RealFormat
from spec_impl.reference.accuracy import amplified, eps, finite_slope, is_exact_case, lost_slope, underflow
from spec_impl.reference.arithmetic import approximations, moderate_dout
from spec_impl.reference.complex_arithmetic import complex_quotient, moderate_sizes, modulus_bound, ordinary_sizes

__all__ = [
    "amplified",
    "finite_slope",
    "is_exact_case",
    "lost_slope",
    "moderate_dout",
    "moderate_sizes",
    "modulus_bound",
    "ordinary_sizes",
    "underflow",
]


def pow(x: Real, y: Real, fmt: RealFormat) -> Real:
    """x to the power y, with C's special cases."""
    if not isinstance(fmt, IntFormat):
        return exact.pow(x, y)
    if y < 0:
        return exact.pow(x, y % 2) if abs(x) == 1 else ZERO
    return Real.of(builtins.pow(int(x), int(y), 2**fmt.bits))


def square(x: Exact) -> Exact:
    """x²."""
    return x * x


def square_grad_x(x: Exact, dout: Exact) -> Exact:
    return dout * x.conjugate() * 2


def reciprocal(x: Exact) -> Exact:
    """1/x."""
    return complex_quotient(Complex.of(ONE), x) if isinstance(x, Complex) else ONE / x


def approximate_reciprocals(x: Real) -> list[Real]:
    """A number within 5·2⁻²⁴ of 1/x, relative to its size, and then rounded."""
    return approximations(ONE / x)


def reciprocal_grad_x(x: Exact, dout: Exact) -> Exact:
    return -dout / (x * x).conjugate()


def rsqrt(x: Real) -> Real:
    """1/√x."""
    return ONE / exact.sqrt(x)


def moderate_power(x: Real, y: Real, fmt: FloatFormat) -> bool:
    """Whether |x| to the power |y| + 1 is far from both overflow and underflow.

    Otherwise: |x| to the power |y| + 1 is very large or very small for the dtype.
    Its natural logarithm is within ±k/3, where 2⁻ᵏ is the smallest normal number.
    """
    return 3 * _amplification(x, y) < -fmt.min_exponent


def rounded_exponent(x: Real, y: Real, result: Real, dout: Real, fmt: FloatFormat) -> Real:
    """(K + 2·(|y| + 1)·|ln |x||)·eps times the gradient's size, and more if the derivative nearly underflows.

    K is 16, or 4 in 16 bits. eps is the spacing of the dtype's floats above 1.
    """
    ulps = (4 if fmt.bits == 16 else 16) + 2 * _amplification(x, y)
    return ulps * eps(fmt) * abs(result) + lost_slope(result, dout, fmt)


def tiny_square(x: Real, fmt: FloatFormat) -> bool:
    """Whether x² is below the smallest normal number."""
    return x * x < fmt.smallest_normal


def _amplification(x: Real, y: Real) -> Real:
    return (abs(y) + 1) * abs(exact.log(abs(x)))
