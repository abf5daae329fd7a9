"""sin, cos, tan, asin, acos, atan and atan2, and their gradients."""

import math

import torch

from spec_impl.kernels.dtypes import FLOATS
from spec_impl.kernels.elementary.coefficients import ASIN, ATAN, COS, PI, SIN, SQRT2
from spec_impl.kernels.elementary.evaluation import (
    correctly_rounded,
    in_float64,
    odd_function,
    times_slope,
    within_one_ulp,
)
from spec_impl.kernels.elementary.pairs import (
    Number,
    Pair,
    add_ordered,
    clamped,
    flipped,
    high,
    like,
    magnitude,
    multiply_add,
    nearest,
    select,
    square_root,
    times_exactly,
)
from spec_impl.kernels.elementary.reduction import reduced
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.unrounded import WIDE
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import (
    absolute,
    is_infinite,
    is_nan,
    is_zero,
    negate,
    power_of_two,
    sign_bit,
    split_exponent,
    times_power_of_two,
    times_sign,
    with_sign,
)
from spec_impl.kernels.trace.primitives import fma, larger, sqrt, where
from spec_impl.kernels.trace.value import Value


def sine(a: Number) -> Number:
    """sin(a), for an a that is not negative. So too for the other formulas of an `a`."""
    r, parity = reduced(a, step=1)
    return flipped(r, parity) * SIN.at(r * r)


def cosine(a: Number) -> Number:
    r, parity = reduced(a, step=1, offset=0.5)
    return flipped(r, negate(parity)) * SIN.at(r * r)


def _tangent(a: Number) -> Number:
    r, parity = reduced(a, step=0.5)
    square, is_odd = r * r, sign_bit(parity)
    sin_r, cos_r = r * SIN.at(square), COS.at(square)
    return select(is_odd, -cos_r, sin_r) / select(is_odd, sin_r, cos_r)


def sin_grad(x: Value, dout: Value) -> Value:
    return times_slope(cosine, absolute(x), dout)


@elementwise(FLOATS, gradients=(sin_grad,))
def sin(x: Value) -> Value:
    """The sine of an x of any size, correctly rounded, or within 1 ULP in float64. The gradient is `dout·cos(x)`."""
    return odd_function(sine, x)


def cos_grad(x: Value, dout: Value) -> Value:
    return times_sign(times_slope(sine, absolute(x), dout), negate(x))


@elementwise(FLOATS, gradients=(cos_grad,))
def cos(x: Value) -> Value:
    """The cosine of an x of any size, correctly rounded, or within 1 ULP in float64. The gradient is `−dout·sin(x)`."""
    return correctly_rounded(cosine, absolute(x))


def _tangent_slope(a: Number) -> Number:
    cos_a = cosine(a)
    return 1 / (cos_a * cos_a)


def tan_grad(x: Value, dout: Value) -> Value:
    return times_slope(_tangent_slope, absolute(x), dout)


@elementwise(FLOATS, gradients=(tan_grad,))
def tan(x: Value) -> Value:
    """The tangent of an x of any size, correctly rounded, or within 1 ULP in float64.

    The gradient is `dout / cos(x)²`.
    """
    return odd_function(_tangent, x)


def _arc(a: Number) -> tuple[Number, Value]:
    """asin(a) up to a = 1/2, and acos(a) beyond, which is 2·asin(√((1 − a)/2)). The second value says which."""
    is_beyond = high(a) > 0.5
    gap = like(a, fma(high(a), -2, 2))  # which is exact where it is used
    square = select(is_beyond, times_exactly(gap, 0.25), a * a)
    return select(is_beyond, square_root(gap), a) * ASIN.at(square), is_beyond


def _arcsine(a: Number) -> Number:
    arc, is_beyond = _arc(a)
    return select(is_beyond, add_ordered(like(a, PI.times(0.5)), -arc), arc)


def _arccosine(x: Number) -> Number:
    arc, is_beyond = _arc(magnitude(x))
    start = select(is_beyond, select(high(x) < 0, like(x, PI), 0), PI.times(0.5))
    return add_ordered(start, flipped(select(is_beyond, arc, -arc), high(x)))


@in_float64
def asin_grad(x: Value, dout: Value) -> Value:
    return dout / sqrt(fma(-x, x, 1))


@elementwise(FLOATS, gradients=(asin_grad,))
def asin(x: Value) -> Value:
    """The inverse sine, correctly rounded, or within 1 ULP in float64. It is NaN beyond ±1.

    The gradient is `dout / sqrt(1 − x²)`.
    """
    return odd_function(_arcsine, x)


def acos_grad(x: Value, dout: Value) -> Value:
    return negate(asin_grad(x, dout))


@elementwise(FLOATS, gradients=(acos_grad,))
def acos(x: Value) -> Value:
    """The inverse cosine, correctly rounded, or within 1 ULP in float64. It is NaN beyond ±1.

    The gradient is `−dout / sqrt(1 − x²)`.
    """
    return correctly_rounded(_arccosine, x)


def _first_quadrant_angle(rise: Number, run: Number) -> Number:
    """atan(rise / run). One division gives the tangent of its distance from the nearest of 0, π/4 and π/2."""
    is_flat, is_steep = high(rise) < high(run) * (SQRT2 - 1), high(rise) > high(run) * (SQRT2 + 1)
    numerator = select(is_flat, rise, select(is_steep, -run, rise - run))
    t = numerator / select(is_flat, run, select(is_steep, rise, rise + run))
    start = select(is_flat, like(t, 0), select(is_steep, like(t, PI.times(0.5)), PI.times(0.25)))
    series = ATAN.at(t * t)
    return multiply_add(t, series, start) if isinstance(t, Value) else add_ordered(start, t * series)


def _arctangent(a: Number) -> Number:
    return _first_quadrant_angle(clamped(a, most=2.0**100), like(a, 1))


@in_float64
def atan_grad(x: Value, dout: Value) -> Value:
    scale = where(absolute(x) > 2.0**500, x.constant(2.0**-520), 1)  # or x² could overflow
    return dout * scale / fma(x * scale, x * scale, scale * scale) * scale


@elementwise(FLOATS, gradients=(atan_grad,))
def atan(x: Value) -> Value:
    """The inverse tangent, correctly rounded, or within 1 ULP in float64. The gradient is `dout / (1 + x²)`."""
    return odd_function(_arctangent, x)


def angle(rise: Number, run: Number) -> Number:
    """The angle of a point, from 0 to π. Its coordinates are finite and not both 0, and `rise` is not negative."""
    if isinstance(rise, Value):
        acute = _first_quadrant_angle(rise, absolute(run))
    else:
        scale = power_of_two(-split_exponent(larger(rise.high, absolute(run.high)))[1], torch.float64)
        acute = _first_quadrant_angle(Pair(rise.high * scale), Pair(absolute(run.high) * scale))
        # Near underflow the scaling may have rounded, and the angle is as good as the quotient.
        acute = select(acute.high < 2.0**-900, Pair(rise.high / absolute(run.high)), acute)
    return select(sign_bit(high(run)), add_ordered(like(acute, PI), -acute), acute)


def atan2_grad_x(x: Value, y: Value, dout: Value) -> Value:
    if x.dtype == torch.float64:
        e = split_exponent(larger(absolute(x), absolute(y)))[1]
        a, b = (operand * power_of_two(-e, x.dtype) for operand in (x, y))
        (side, side_exponent), (g, g_exponent) = split_exponent(y), split_exponent(dout)
        slope = g * side / nearest(Pair(a) * a + Pair(b) * b)
        gradient = times_power_of_two(slope, side_exponent + g_exponent - e * 2)
    else:
        a, b, g = (convert(operand, torch.float64) for operand in (x, y, dout))
        gradient = convert(g * b / fma(a, a, b * b), x.dtype)
    is_flat = (is_zero(x) & is_zero(y)) | ((is_infinite(x) | is_infinite(y)) & ~(is_nan(x) | is_nan(y)))
    return where(is_flat, 0, gradient)


def atan2_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return atan2_grad_x(y, x, negate(dout))


@elementwise(FLOATS, gradients=(atan2_grad_x, atan2_grad_y), unrounded=WIDE)
def atan2(x: Value, y: Value) -> Value:
    """The angle whose tangent is x / y, from −π to π, within 1 ULP. The signs of x and y, zeros too, give the quadrant.

    The gradients are `dout·y / (x² + y²)` and `−dout·x / (x² + y²)`, and 0 at the origin.
    """
    # Only the direction matters, so an infinity becomes 1 and a finite number beside it 0.
    is_far = is_infinite(x) | is_infinite(y)
    rise, run = (where(is_infinite(side), 1, where(is_far, 0, absolute(side))) for side in (x, y))
    run = with_sign(where(is_zero(x) & is_zero(y), 1, run), y)
    return where(is_nan(x) | is_nan(y), math.nan, with_sign(within_one_ulp(angle, rise, run), x))
