"""divide, trunc_divide and fmod, and their gradients.

On magnitudes, truncating is flooring. So the truncated pair of floats is the floored pair with the signs put back.
"""

import torch

from spec_impl.kernels.dtypes import COMPLEXES, FLOATS, INTEGERS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import upstream_gradient, zero_gradient
from spec_impl.kernels.frontend.unrounded import WIDE
from spec_impl.kernels.operators.complex_arithmetic import complex_divisor_gradient, complex_quotient, conj
from spec_impl.kernels.operators.floor_divide import floor_divide, integer_quotient, remainder, times_quotient
from spec_impl.kernels.trace.convert import convert, widened
from spec_impl.kernels.trace.floats import absolute, negate, split_exponent, times_power_of_two, times_sign, with_sign
from spec_impl.kernels.trace.primitives import trunc
from spec_impl.kernels.trace.value import Complex, SameKind, Value


def divide_grad_x(x: SameKind, y: SameKind, dout: SameKind) -> SameKind:
    return divide(dout, conj(y))


def divide_grad_y(x: SameKind, y: SameKind, dout: SameKind) -> SameKind:
    if isinstance(x, Complex):
        return complex_divisor_gradient(x, y, dout)
    if x.dtype == torch.float64:
        (a, a_exponent), (b, b_exponent), (g, g_exponent) = map(split_exponent, (x, y, dout))
        return times_power_of_two(-(g * a) / (b * b), g_exponent + a_exponent - b_exponent * 2)
    a, b, g = (convert(operand, torch.float64) for operand in (x, y, dout))  # in which both products are exact
    return convert(-(g * a) / (b * b), x.dtype)


@elementwise(FLOATS + COMPLEXES, gradients=(divide_grad_x, divide_grad_y), unrounded=WIDE)
def divide(x: SameKind, y: SameKind) -> SameKind:
    """x / y, rounded once, also where y is a scalar. At least one operand must be a float or complex.

    The gradients are `dout / conj(y)` and `−dout·conj(x / y²)`. Nothing overflows or underflows on the way to them, or
    to a complex quotient.
    """
    return complex_quotient(x, y) if isinstance(x, Complex) else widened(Value.__truediv__)(x, y)


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient, zero_gradient), may_raise=True, unrounded=WIDE)
def trunc_divide(x: Value, y: Value) -> Value:
    """The exact quotient x / y without its fraction, rounded to nearest where the dtype cannot hold it.

    −7 by 2 is −3, and 1.0 by 0.1 is 9. For integers, MIN by −1 wraps and a zero divisor raises ZeroDivisionError. The
    gradients are 0.
    """
    if x.dtype.is_floating_point:
        return with_sign(floor_divide(absolute(x), absolute(y)), times_sign(x, y))
    return integer_quotient(x, y, trunc)


def fmod_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return times_quotient(negate(dout), trunc_divide, fmod, x, y)


@elementwise(INTEGERS + FLOATS, gradients=(upstream_gradient, fmod_grad_y), may_raise=True)
def fmod(x: Value, y: Value) -> Value:
    """x − trunc(x / y)·y, with no rounding at all, however large the quotient. It has the sign of x.

    A zero integer divisor raises ZeroDivisionError. The gradients are `dout` and `−dout·trunc_divide(x, y)`.
    """
    if x.dtype.is_floating_point:
        return with_sign(remainder(absolute(x), absolute(y)), x)
    return x - trunc_divide(x, y) * y
