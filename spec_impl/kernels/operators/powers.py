"""pow, square, reciprocal and rsqrt, and their gradients."""

import math
import sys
from collections.abc import Callable, Sequence

import torch

from spec_impl.kernels.dtypes import COMPLEXES, FLOATS, INTEGERS, NUMBERS, arithmetic_dtype
from spec_impl.kernels.elementary import exponential, logarithm
from spec_impl.kernels.elementary.evaluation import Scaled, in_float64, settled, times_slope, within_one_ulp
from spec_impl.kernels.elementary.pairs import (
    Number,
    Pair,
    clamped,
    high,
    like,
    nearest,
    select,
    square_root,
)
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.unrounded import Unrounded, has_scalar_beside_halves, is_integer
from spec_impl.kernels.operators.complex_arithmetic import (
    complex_product,
    complex_reciprocal,
    complex_reciprocal_gradient,
    complex_square_gradient,
)
from spec_impl.kernels.trace.control import Variable, while_loop
from spec_impl.kernels.trace.convert import convert, narrowed, widened
from spec_impl.kernels.trace.floats import absolute, is_finite, is_zero, negate, sign_bit, split_exponent, with_sign
from spec_impl.kernels.trace.primitives import any_lane, fma, sqrt, trunc, usually, where
from spec_impl.kernels.trace.unbounded import evaluate
from spec_impl.kernels.trace.value import Complex, SameKind, Value


def _log(base: Number) -> Number:
    """The logarithm of a magnitude, which may be 0, ∞ or NaN."""
    a = high(base)
    return select((a > 0) & (a < math.inf), logarithm.log(base), like(base, where(a == 0, -math.inf, a)))


def _power(base: Number, y: Number) -> Scaled[Number]:
    return _exp_of_product(_log(base), y)


def _exp_of_product(log: Number, y: Number) -> Scaled[Number]:
    """exp(log·y). It is 1 if either factor is 0, even beside an infinity or a NaN."""
    return exponential.exp(select((high(log) != 0) & (high(y) != 0), log * y, 0))


def _parity(y: Value) -> tuple[Value, Value]:
    """Whether y is an odd integer, and whether it is an even one. An infinity counts as even."""
    if not y.dtype.is_floating_point:
        return y & 1 != 0, y & 1 == 0
    y = convert(y, arithmetic_dtype(y.dtype))
    is_whole, half = trunc(y) == y, y * 0.5
    is_odd = is_whole & (trunc(half) != half)
    return is_odd, is_whole & ~is_odd


def _is_finite_and_negative(x: Value) -> Value:
    return sign_bit(x) & is_finite(x) & ~is_zero(x)


def _slope_in_base(base: Number, y: Number) -> Scaled[Number]:
    power = _power(base, y - 1)  # a pair holds y − 1 exactly, and float64 holds it closely enough for the other dtypes
    if isinstance(y, Value):
        return Scaled(power.number * clamped(y, -(2.0**128), 2.0**128), power.power)
    significand, exponent = split_exponent(clamped(y.high, -sys.float_info.max, sys.float_info.max))
    return Scaled(power.number * significand, power.power + exponent)


def pow_grad_x(x: Value, y: Value, dout: Value) -> Value:
    is_odd, is_even = _parity(y)
    size = times_slope(_slope_in_base, absolute(x), y, dout)
    gradient = where(sign_bit(x) & is_even, negate(size), size)
    gradient = where(_is_finite_and_negative(x) & ~(is_odd | is_even), math.nan, gradient)
    return where(convert(y, torch.bool), gradient, 0)


def _slope_in_exponent(base: Number, y: Number) -> Scaled[Number]:
    log = _log(base)
    power, factor = _exp_of_product(log, y), nearest(log)  # as one float, since it may be infinite
    return Scaled(like(y, nearest(power.number) * factor), power.power)


def pow_grad_y(x: Value, y: Value, dout: Value) -> Value:
    base, exponent = (convert(operand, arithmetic_dtype(operand.dtype)) for operand in (x, y))
    is_flat = ((base == 0) & (exponent >= 0)) | ((base == math.inf) & (exponent < 0))
    return where(is_flat, 0, where(base < 0, math.nan, times_slope(_slope_in_exponent, absolute(x), y, dout)))


def _has_unrounded_operand(operands: Sequence[object], dtype: torch.dtype) -> bool:
    exponent = operands[1]
    if not dtype.is_floating_point:
        return False
    if isinstance(exponent, int) and not -(2**63) <= exponent < 2**63 and exponent % 2:
        raise OverflowError(f"pow: the odd exponent {exponent} does not fit in int64")
    return is_integer(exponent) or isinstance(exponent, float) or has_scalar_beside_halves(operands, dtype)


def _with_exact_exponent(function: Callable[..., Value], dtype: torch.dtype, x: Value, y: Value, *dout: Value) -> Value:
    """An exponent that is an integer, by its dtype or by its value, is not rounded: its last digit decides the sign."""
    wide = arithmetic_dtype(dtype)
    base, *upstream = (convert(operand, wide) for operand in (x, *dout))
    if y.dtype == torch.float64:
        is_whole = (trunc(y) == y) & (absolute(y) <= 2.0**64)
        y = where(is_whole, y, convert(convert(y, wide), y.dtype))
    elif y.dtype not in INTEGERS:
        y = convert(y, wide)
    return narrowed(lambda: function(base, y, *upstream), x.trace, dtype)


@elementwise(
    INTEGERS + FLOATS,
    gradients=(pow_grad_x, pow_grad_y),
    unrounded=Unrounded(_has_unrounded_operand, _with_exact_exponent),
)
def pow(x: Value, y: Value) -> Value:
    """x to the power y, within 1 ULP, and exact where the dtype holds the result. The special cases are those of C.

    An integer exponent of a float is never rounded. A power of integers wraps, and is 0 for a negative exponent unless
    x is 1 or −1. The gradient for x is `dout·y·x^(y − 1)`, and 0 where y is 0. That for y is `dout·x^y·ln x`, which is
    NaN for a negative x, and 0 where x is 0 and y ≥ 0.
    """
    if not x.dtype.is_floating_point:
        return _integer_power(x, y)
    is_square = y.bits == y.constant(2).bits  # the commonest exponent
    return usually(is_square, lambda: square(x), lambda: where(is_square, square(x), _float_power(x, y)))


def _float_power(x: Value, y: Value) -> Value:
    is_odd, is_even = _parity(y)
    size = within_one_ulp(_power, absolute(x), y)
    result = where(is_odd, with_sign(size, x), size)
    return where(_is_finite_and_negative(x) & ~(is_odd | is_even), math.nan, result)


def _integer_power(x: Value, y: Value) -> Value:
    """By repeated squaring, for as long as any lane has bits of its exponent left."""
    result, base, exponent = Variable(x.constant(1)), Variable(x), Variable(where(y < 0, y & 1, y))
    with while_loop(x.trace, lambda: any_lane(exponent.value != 0)):
        result.value = where(exponent.value & 1 != 0, result.value * base.value, result.value)
        base.value *= base.value
        exponent.value >>= 1
    return where((y < 0) & (x != 1) & (x != -1), 0, result.value) if x.dtype.is_signed else result.value


def square_grad(x: SameKind, dout: SameKind) -> SameKind:
    return complex_square_gradient(x, dout) if isinstance(x, Complex) else _real_square_gradient(x, dout)


@in_float64
def _real_square_gradient(x: Value, dout: Value) -> Value:
    # Doubling the smaller factor is exact, and overflows only if the product does.
    return where(absolute(x) < absolute(dout), x * 2 * dout, dout * 2 * x)


@elementwise(NUMBERS, gradients=(square_grad,))
def square(x: SameKind) -> SameKind:
    """x·x, as `multiply` gives it. Integers wrap. The gradient is `dout·conj(2x)`."""
    return complex_product(x, x) if isinstance(x, Complex) else widened(Value.__mul__)(x, x)


def reciprocal_grad(x: SameKind, dout: SameKind) -> SameKind:
    return complex_reciprocal_gradient(x, dout) if isinstance(x, Complex) else _real_reciprocal_gradient(x, dout)


def _real_reciprocal_gradient(x: Value, dout: Value) -> Value:
    return evaluate(lambda x, dout: [-dout / (x * x)], x, dout)[0]


@elementwise(FLOATS + COMPLEXES, gradients=(reciprocal_grad,))
def reciprocal(x: SameKind) -> SameKind:
    """1 / x, as `divide` gives it. The gradient is `−dout / conj(x²)`."""
    return complex_reciprocal(x) if isinstance(x, Complex) else widened(Value.__truediv__)(x.constant(1), x)


def _rsqrt(x: Number) -> Number | Scaled[Number]:
    if isinstance(x, Value):
        return 1 / sqrt(x)
    is_tiny = x.high < 2.0**-900  # the remainder of its square root would underflow
    root = square_root(Pair(where(is_tiny, x.high * 2.0**200, x.high)))
    return Scaled(1 / root, where(is_tiny, x.high.bits.constant(100), 0))


def _float32_rsqrt(x: Value) -> Value:
    """float32's own root and quotient, mended by a step of Newton's method. That leaves an error below 2^−44."""
    guess = 1 / sqrt(x)
    root = x * guess
    error = fma(-fma(x, guess, -root), guess, fma(-root, guess, 1))  # 1 − x·guess²
    return settled(_rsqrt, x, *(fma(guess * 0.5, error + margin, guess) for margin in (-(2.0**-42), 2.0**-42)))


def rsqrt_grad(x: Value, dout: Value) -> Value:
    return evaluate(lambda x, dout: [dout.times(-0.5) / abs(x.sqrt() * x)], x, dout)[0]


@elementwise(FLOATS, gradients=(rsqrt_grad,))
def rsqrt(x: Value) -> Value:
    """1 / sqrt(x), correctly rounded, or within 1 ULP in float64. It is ±∞ at ±0, and NaN below.

    The gradient is `−dout / (2·x·sqrt(x))`.
    """
    result = _float32_rsqrt(x) if x.dtype == torch.float32 else within_one_ulp(_rsqrt, x)
    result = where(x.bits == x.constant(math.inf).bits, 0, result)
    return where(is_zero(x), with_sign(x.constant(math.inf), x), where(sign_bit(x), math.nan, result))
