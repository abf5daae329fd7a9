"""sinh, cosh, tanh, asinh, acosh and atanh, and their gradients. The formulas of an `a` take |x|."""

import math

import torch

from spec_impl.kernels.dtypes import FLOATS, arithmetic_dtype
from spec_impl.kernels.elementary.evaluation import (
    Scaled,
    correctly_rounded,
    in_float64,
    odd_function,
    times_activation,
    times_slope,
)
from spec_impl.kernels.elementary.exponential import (
    inverse_power,
    logistic_slope,
    minus_one,
    one_plus,
    saturated,
    sinh_and_cosh,
    split_exp,
    split_ratio,
)
from spec_impl.kernels.elementary.logarithm import log1p
from spec_impl.kernels.elementary.pairs import (
    Number,
    add_ordered,
    clamped,
    high,
    multiply_add,
    select,
    square_root,
    times_exactly,
)
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import absolute, is_finite, times_sign, with_sign
from spec_impl.kernels.trace.primitives import fma, sqrt, where
from spec_impl.kernels.trace.value import Value

_HUGE = 2.0**60  # from here on, x² ± 1 is as good as x², which might overflow


def _sinh(a: Number) -> Number | Scaled[Number]:
    """(E + E / (E + 1)) / 2, where E is expm1(a). Nothing cancels near 0."""
    if isinstance(a, Value):
        return sinh_and_cosh(a)[0]
    e, k = split_exp(saturated(a))
    less_one = minus_one(e, k).number
    ratio = times_exactly(less_one / one_plus(e, k).number, inverse_power(a, k))
    return Scaled(add_ordered(less_one, ratio), k - 1)


def _cosh(a: Number) -> Number | Scaled[Number]:
    if isinstance(a, Value):
        return sinh_and_cosh(a)[1]
    e, k = split_exp(saturated(a))
    growth, shrinking = one_plus(e, k).number, inverse_power(a, k)
    return Scaled(add_ordered(growth, times_exactly(1 / growth, shrinking * shrinking)), k - 1)


def sinh_grad(x: Value, dout: Value) -> Value:
    return times_slope(_cosh, absolute(x), dout)


@elementwise(FLOATS, gradients=(sinh_grad,))
def sinh(x: Value) -> Value:
    """The hyperbolic sine, correctly rounded, or within 1 ULP in float64. The gradient is `dout·cosh(x)`."""
    return odd_function(_sinh, x)


def cosh_grad(x: Value, dout: Value) -> Value:
    gradient = times_sign(times_slope(_sinh, absolute(x), dout), x)
    # sinh(x) is x here, and times_slope() would round a product that is subnormal on the way.
    return where(absolute(x) < 2.0**-500, dout * x, gradient) if x.dtype == torch.float64 else gradient


@elementwise(FLOATS, gradients=(cosh_grad,))
def cosh(x: Value) -> Value:
    """The hyperbolic cosine, correctly rounded, or within 1 ULP in float64. The gradient is `dout·sinh(x)`."""
    return correctly_rounded(_cosh, absolute(x))


def _tanh(a: Number) -> Number:
    """E / (E + 2), where E is expm1(2a). Both are divided by the power of 2 in E."""
    doubled = times_exactly(clamped(a, most=20), 2)
    if isinstance(doubled, Value):
        c, r, scale = split_ratio(doubled)
        return fma(c, scale - 1, r * (scale + 1)) / fma(c, scale + 1, r * (scale - 1))
    e, k = split_exp(doubled)
    less_one = minus_one(e, k).number
    return less_one / (less_one + inverse_power(a, k - 1))


def _tanh_slope(x: Number) -> Scaled[Number]:
    quarter = logistic_slope(times_exactly(x, 2))
    return Scaled(quarter.number, quarter.power + 2)


def tanh_grad(x: Value, dout: Value) -> Value:
    return times_activation(_tanh_slope, x, dout)


@elementwise(FLOATS, gradients=(tanh_grad,))
def tanh(x: Value) -> Value:
    """The hyperbolic tangent, correctly rounded, or within 1 ULP in float64.

    The gradient is `dout / cosh(x)²`, also where the result has rounded to ±1.
    """
    return odd_function(_tanh, x)


def _asinh(a: Number) -> Number:
    is_huge = high(a) > _HUGE
    excess = a + a * a / (square_root(multiply_add(a, a, 1)) + 1)  # a + √(a² + 1) − 1
    return log1p(select(is_huge, a, excess), doubled=is_huge)


@in_float64
def asinh_grad(x: Value, dout: Value) -> Value:
    return dout / where(absolute(x) > _HUGE, absolute(x), sqrt(fma(x, x, 1)))


@elementwise(FLOATS, gradients=(asinh_grad,))
def asinh(x: Value) -> Value:
    """The inverse hyperbolic sine, correctly rounded, or within 1 ULP in float64.

    The gradient is `dout / sqrt(x² + 1)`, with no overflow on the way.
    """
    return where(is_finite(x), odd_function(_asinh, x), x)


def _acosh(x: Number) -> Number:
    is_huge, gap = high(x) > _HUGE, x - 1
    excess = add_ordered(square_root(gap * (x + 1)), gap)  # x + √(x² − 1) − 1
    return log1p(select(is_huge, x, excess), doubled=is_huge)


@in_float64
def acosh_grad(x: Value, dout: Value) -> Value:
    return where(x < 1, math.nan, dout / where(x > _HUGE, x, sqrt(fma(x, x, -1))))


@elementwise(FLOATS, gradients=(acosh_grad,))
def acosh(x: Value) -> Value:
    """The inverse hyperbolic cosine, correctly rounded, or within 1 ULP in float64. It is NaN below 1.

    The gradient is `dout / sqrt(x² − 1)`, with no overflow on the way.
    """
    result = where(is_finite(x), correctly_rounded(_acosh, x), x)
    return where(convert(x, arithmetic_dtype(x.dtype)) < 1, math.nan, result)


def _atanh(a: Number) -> Number:
    return times_exactly(log1p(times_exactly(a, 2) / (1 - a)), 0.5)


@in_float64
def atanh_grad(x: Value, dout: Value) -> Value:
    return where(absolute(x) > 1, math.nan, dout / fma(-x, x, 1))


@elementwise(FLOATS, gradients=(atanh_grad,))
def atanh(x: Value) -> Value:
    """The inverse hyperbolic tangent, correctly rounded, or within 1 ULP in float64. It is ±∞ at ±1, and NaN beyond.

    The gradient is `dout / (1 − x²)`.
    """
    a = convert(absolute(x), arithmetic_dtype(x.dtype))
    at_the_end = where(a == 1, with_sign(x.constant(math.inf), x), math.nan)
    return where(a < 1, odd_function(_atanh, x), at_the_end)
