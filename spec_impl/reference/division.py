"""RFC 8: divide, trunc_divide and fmod. The truncated pair is RFC 4's floored pair on magnitudes."""

from typing import TypeVar

from spec_impl.formats import Complex, FloatFormat, Real
from spec_impl.reference import floor_divide as floored
from spec_impl.reference.arithmetic import all_moderate, approximations
from spec_impl.reference.complex_arithmetic import complex_quotient, moderate_sizes, modulus_bound, ordinary_sizes
from spec_impl.reference.floor_divide import as_held

__all__ = ["all_moderate", "moderate_sizes", "modulus_bound", "ordinary_sizes"]

_Number = TypeVar("_Number", Real, Complex)


def divide(x: _Number, y: _Number) -> _Number:
    """The quotient x/y."""
    return complex_quotient(x, y) if isinstance(x, Complex) else x / y


def approximate_quotients(x: Real, y: Real) -> list[Real]:
    """A number within 5·2⁻²⁴ of x/y, relative to its size, and then rounded."""
    return approximations(x / y)


def divide_grad_x(y: _Number, dout: _Number) -> _Number:
    return dout / y.conjugate()


def divide_grad_y(x: _Number, y: _Number, dout: _Number) -> _Number:
    return -dout * x.conjugate() / (y * y).conjugate()


def trunc_divide(x: Real, y: Real) -> Real:
    """The exact quotient x/y without its fraction, so it rounds toward zero."""
    return _signed(abs(x / y).floor(), x, y)


def fmod(x: Real, y: Real) -> Real:
    """x − trunc(x/y)·y, which has the sign of x."""
    return floored.remainder(abs(x), abs(y)).with_sign(x.negative)


def fmod_grad_x(dout: Real) -> Real:
    """Also where x is 0, at which `abs` has no slope."""
    return dout


def fmod_grad_y(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> Real:
    return -dout * as_held(trunc_divide(x, y), fmt)


def tiny_quotient(x: Real, y: Real, fmt: FloatFormat) -> bool:
    """Whether |x / y| is below the smallest normal number."""
    return abs(x / y) < fmt.smallest_normal


def small_truncation(x: Real, y: Real, fmt: FloatFormat) -> bool:
    """Whether the dtype can hold trunc(x / y) exactly, and |x / y| < 2²¹ (2⁵⁰ in float64).

    Otherwise: the dtype cannot hold trunc(x / y) exactly, or |x / y| ≥ 2²¹ (2⁵⁰ in float64).
    """
    return floored.small_quotient(abs(x), abs(y), fmt)


def truncation_rounded_inward(x: Real, y: Real, fmt: FloatFormat) -> Real:
    """The exact trunc(x / y) rounded toward zero."""
    return _signed(floored.floor_rounded_down(abs(x), abs(y), fmt), x, y)


def truncation_of_dtype_quotient(x: Real, y: Real, fmt: FloatFormat) -> Real:
    """The integer part of x / y after the division has rounded to the dtype."""
    return _signed(floored.floor_of_dtype_quotient(abs(x), abs(y), fmt), x, y)


def truncation_of_float32_quotient(x: Real, y: Real) -> Real:
    """The integer part of x / y after the division has rounded to float32."""
    return _signed(floored.floor_of_float32_quotient(abs(x), abs(y)), x, y)


# Copies of the RFC from opspec 0.1 name this, where one variant stood for both of the above.
def truncation_of_rounded_quotient(x: Real, y: Real, fmt: FloatFormat) -> list[Real]:
    """The integer part of x / y after the division has rounded to the dtype or, for a 16-bit dtype, to float32."""
    return [_signed(k, x, y) for k in floored.floor_of_rounded_quotient(abs(x), abs(y), fmt)]


def permitted_fmod_slopes(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> list[Real]:
    """−dout·k, where k is trunc(x / y) or any other result that trunc_divide may give.

    That includes the results of its variants. The product is rounded once.
    """
    return floored.permitted_slopes(abs(x), abs(y), _signed(dout, x, y), fmt)


def _signed(value: Real, x: Real, y: Real) -> Real:
    """The value, negated where x / y is negative."""
    return -value if x.negative != y.negative else value
