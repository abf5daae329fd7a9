"""add, subtract, multiply, sqrt, hypot and nextafter, and their gradients."""

import math

import torch

from spec_impl.kernels.dtypes import COMPLEXES, FLOATS, NUMBERS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import negated_gradient, upstream_gradient, zero_gradient
from spec_impl.kernels.frontend.unrounded import WIDE
from spec_impl.kernels.operators.complex_arithmetic import complex_product, complex_sqrt, complex_sqrt_gradient, conj
from spec_impl.kernels.trace import primitives
from spec_impl.kernels.trace.convert import convert, widened
from spec_impl.kernels.trace.floats import (
    absolute,
    is_infinite,
    is_nan,
    is_zero,
    power_of_two,
    sign_bit,
    split_exponent,
    times_power_of_two,
    with_sign,
)
from spec_impl.kernels.trace.primitives import fma, larger, where
from spec_impl.kernels.trace.value import Complex, SameKind, Value


@elementwise(NUMBERS, gradients=(upstream_gradient, upstream_gradient), unrounded=WIDE)
def add(x: SameKind, y: SameKind) -> SameKind:
    """x + y, rounded once. Integers wrap, and complex numbers add part by part. Both gradients are `dout`."""
    if isinstance(x, Complex):
        return Complex(*map(widened(Value.__add__), x, y))
    return widened(Value.__add__)(x, y)


@elementwise(NUMBERS, gradients=(upstream_gradient, negated_gradient), unrounded=WIDE)
def subtract(x: SameKind, y: SameKind) -> SameKind:
    """x − y, rounded once. Integers wrap, and complex numbers subtract part by part.

    The gradients are `dout` and `−dout`.
    """
    if isinstance(x, Complex):
        return Complex(*map(widened(Value.__sub__), x, y))
    return widened(Value.__sub__)(x, y)


def multiply_grad_x(x: SameKind, y: SameKind, dout: SameKind) -> SameKind:
    return multiply(dout, conj(y))


def multiply_grad_y(x: SameKind, y: SameKind, dout: SameKind) -> SameKind:
    return multiply(dout, conj(x))


@elementwise(NUMBERS, gradients=(multiply_grad_x, multiply_grad_y), unrounded=WIDE)
def multiply(x: SameKind, y: SameKind) -> SameKind:
    """x·y, rounded once. Integers wrap. The gradients are `dout·conj(y)` and `dout·conj(x)`.

    A complex product follows the textbook formula, with no overflow or underflow on the way.
    """
    if isinstance(x, Complex):
        return complex_product(x, y)
    return widened(Value.__mul__)(x, y)


def sqrt_grad(x: SameKind, dout: SameKind) -> SameKind:
    return complex_sqrt_gradient(x, dout) if isinstance(x, Complex) else _real_sqrt_gradient(x, dout)


@widened
def _real_sqrt_gradient(x: Value, dout: Value) -> Value:
    return dout / absolute(primitives.sqrt(x) * 2)  # the slope is +∞ at −0 too


@elementwise(FLOATS + COMPLEXES, gradients=(sqrt_grad,))
def sqrt(x: SameKind) -> SameKind:
    """The square root, rounded once. That of −0 is −0, and that of a negative number is NaN.

    The gradient is `dout / (2·sqrt(x))`. At either zero it is an infinity with the sign of `dout`, or NaN if that is 0.

    A complex root has each part within 4 ULP, and the sign of x's imaginary part, even if that is a zero. Its gradient
    is `dout / conj(2·sqrt(x))`.
    """
    return complex_sqrt(x) if isinstance(x, Complex) else widened(primitives.sqrt)(x)


def hypot_grad_x(x: Value, y: Value, dout: Value) -> Value:
    if x.dtype == torch.float64:
        a, b, e = _scaled_sides(x, y)
        (side, side_exponent), (g, g_exponent) = split_exponent(x), split_exponent(dout)
        slope = times_power_of_two(g * (side / _length(a, b)), g_exponent + side_exponent - e)
    else:
        a, b, g = (convert(operand, torch.float64) for operand in (x, y, dout))
        slope = convert(g * a / _length(a, b), x.dtype)
    return where(is_zero(x) & is_zero(y), 0, slope)


def hypot_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return hypot_grad_x(y, x, dout)


@elementwise(FLOATS, gradients=(hypot_grad_x, hypot_grad_y), unrounded=WIDE)
def hypot(x: Value, y: Value) -> Value:
    """sqrt(x² + y²), with no overflow or underflow on the way. An infinite operand gives +∞, even beside a NaN.

    The result is within 1 ULP, and almost always correctly rounded. The gradients are `dout·x / hypot(x, y)` and
    `dout·y / hypot(x, y)` over the whole finite range, and 0 at the origin.
    """
    if x.dtype == torch.float64:
        a, b, e = _scaled_sides(x, y)
        result = _corrected_length(a, b) * power_of_two(e, x.dtype)
    else:  # float64 holds the square of any narrower float exactly
        result = convert(_length(convert(x, torch.float64), convert(y, torch.float64)), x.dtype)
    return where(is_infinite(x) | is_infinite(y), math.inf, result)


def _scaled_sides(x: Value, y: Value) -> tuple[Value, Value, Value]:
    """The longer and the shorter of |x| and |y|, over 2^e, and e. The first one's square is well within range."""
    x, y = absolute(x), absolute(y)
    longer, e = split_exponent(where(x > y, x, y))
    return longer, where(x > y, y, x) * power_of_two(-e, x.dtype), e


def _length(a: Value, b: Value) -> Value:
    return primitives.sqrt(fma(a, a, b * b))


def _corrected_length(a: Value, b: Value) -> Value:
    """One Newton step from _length(), for a ≥ b. An fma recovers what each square lost, and h² − a² cancels."""
    h = _length(a, b)
    hh, aa = h * h, a * a
    excess = fma(-b, b, hh - aa) + (fma(h, h, -hh) - fma(a, a, -aa))
    return h - excess / larger(h * 2, torch.finfo(h.dtype).tiny)  # not 0 / 0 at the origin


@elementwise(FLOATS, gradients=(upstream_gradient, zero_gradient))
def nextafter(x: Value, y: Value) -> Value:
    """The neighbour of x in the direction of y, in their own dtype, and y if the two are equal.

    A step from zero reaches the smallest subnormal, and one from the largest number ∞. The gradients are `dout` and 0.
    """
    # Among floats of one sign, the bits count up with the magnitude.
    inward = (sign_bit(x) ^ sign_bit(y)) | (x.bits > y.bits)
    step = where(inward, x.bits - 1, x.bits + 1).view(x.dtype)
    from_zero = where(is_zero(y), y, with_sign(x.bits.constant(1).view(x.dtype), y))
    result = where(is_zero(x), from_zero, where(x.bits == y.bits, y, step))
    return where(is_nan(x) | is_nan(y), math.nan, result)
