"""Exponentials. With x = k·ln 2 + r, exp(x) is 2^k·exp(r), and a polynomial gives exp(r) or expm1(r)."""

import torch

from spec_impl.kernels.dtypes import bits_of, format_of
from spec_impl.kernels.elementary.coefficients import COTH, EXP, EXPM1, FLOAT32_EXPM1, LN2, LOG2_E
from spec_impl.kernels.elementary.evaluation import Scaled, unit_scaled
from spec_impl.kernels.elementary.pairs import (
    Number,
    Pair,
    add_ordered,
    clamped,
    high,
    like,
    magnitude,
    select,
)
from spec_impl.kernels.elementary.polynomials import horner
from spec_impl.kernels.trace.floats import power_of_two
from spec_impl.kernels.trace.primitives import fma, larger, smaller, where
from spec_impl.kernels.trace.value import Value


def saturated(x: Number) -> Number:
    """x, or a limit at which exp(x) and 2^x already overflow or underflow, whatever they are multiplied by."""
    return clamped(x, -_limit(x), _limit(x))


def _limit(x: Value | Pair) -> int:
    """A rough result is not used if it is anywhere near as large or as small as the exponential of this."""
    return 4000 if isinstance(x, Pair) else 600 if x.dtype == torch.float64 else 80


def exp(x: Number) -> Scaled[Number]:
    return exp_of_saturated(saturated(x))


def exp_of_saturated(x: Number) -> Scaled[Number]:
    r, k = _reduced(x)
    return Scaled(_exp_near_zero(r), k)


def exp2(x: Number) -> Scaled[Number]:
    """2^x, for an x that has no low part. It rounds to the exact result for an integer."""
    inside = high(saturated(x))
    shifted = inside + _rounder(inside)
    fraction = like(x, inside - (shifted - _rounder(inside)))
    return Scaled(_exp_near_zero(fraction * LN2), _integer_in(shifted))


def expm1(x: Number) -> Scaled[Number]:
    return minus_one(*split_exp(clamped(x, -50, 600 if isinstance(x, Value) else 720)))


def split_exp(x: Number) -> tuple[Number, Value]:
    """e and k such that exp(x) = (1 + e)·2^k, where 1 + e is within a factor of √2 of 1. x must be `saturated`."""
    r, k = _reduced(x)
    return _expm1_near_zero(r), k


def split_ratio(x: Value) -> tuple[Value, Value, Value]:
    """c, r and 2^k such that exp(x) = 2^k·(c + r) / (c − r). x must be `saturated`.

    The polynomial of c is half as long as that of exp(r), so this suits a function that has to divide anyway.
    """
    r, k = _reduced(x)
    return COTH.at(r * r), r, power_of_two(k, x.dtype)


def sinh_and_cosh(x: Value) -> tuple[Value, Value]:
    """By the addition formulas for k·ln 2 + r. sinh(r) and cosh(r) are the odd and the even terms of exp(r)."""
    r, k = _reduced(saturated(x))
    square, (rising, falling) = r * r, (power_of_two(power, x.dtype) for power in (k - 1, -1 - k))
    odd, even = r * horner(square, EXPM1.quick[::2]), horner(square, (1, *EXPM1.quick[1::2]))
    sinh, cosh = rising - falling, rising + falling
    return fma(sinh, even, cosh * odd), fma(cosh, even, sinh * odd)


def one_plus(e: Number, k: Value) -> Scaled[Number]:
    """exp(x), from its split."""
    return Scaled(add_ordered(like(e, 1), e), k)


def minus_one(e: Number, k: Value) -> Scaled[Number]:
    """exp(x) − 1, from its split. k must be above −1000."""
    return Scaled(add_ordered(1 - like(e, inverse_power(e, k)), e), k)


def inverse_power(model: Value | Pair, k: Value) -> Value:
    """2^−k, for a sum with a number near 1. Where that would underflow, it is another negligible number."""
    return power_of_two(-(k if isinstance(model, Value) else smaller(k, 200)), torch.float64)


def decay(x: Number) -> Scaled[Number]:
    """exp(−|x|)."""
    return exp_of_saturated(-clamped(magnitude(x), most=_limit(x)))


def logistic(x: Number) -> Scaled[Number]:
    """1 / (1 + exp(−x))."""
    if isinstance(x, Value):
        c, r, scale = split_ratio(-saturated(x))
        return unit_scaled((c - r) / fma(c + r, scale, c - r))
    small, negative = decay(x), x.high < 0
    denominator = add_ordered(like(x, 1), small.as_term())
    return Scaled(select(negative, small.number, 1) / denominator, where(negative, small.power, 0))


def logistic_slope(x: Number) -> Scaled[Number]:
    small = decay(x)
    denominator = add_ordered(like(x, 1), small.as_term())
    return Scaled(small.number / (denominator * denominator), small.power)


def plain_exp(x: Value) -> Value:
    """exp(x) for an x that is not above 0, in the arithmetic of its own dtype. It is for the terms of a softmax.

    The error is under 2 ULP, plus less than the rounding of x itself would cause. −∞ gives 0, and a NaN stays.
    """
    layout = format_of(x.dtype)
    # 2^(k + headroom) is normal wherever the result is not 0. At the limit, its bits are those of 0.
    headroom = 64
    rounder = 1.5 * 2**layout.fraction_bits + layout.bias + headroom
    x = larger(x.constant(-(layout.bias + headroom) * LN2), x)
    shifted = fma(x, LOG2_E, rounder)
    rest = fma(shifted - rounder, -LN2, x)
    series = (1, *(EXPM1.precise if x.dtype == torch.float64 else FLOAT32_EXPM1))
    scale = (shifted.bits << layout.fraction_bits).view(x.dtype)
    return horner(rest, [coefficient * 2.0**-headroom for coefficient in series]) * scale


def _reduced(x: Number) -> tuple[Number, Value]:
    """r and k."""
    shifted = fma(high(x), LOG2_E, _rounder(high(x)))
    k = shifted - _rounder(shifted)
    rest = fma(k, -LN2, high(x))  # which is exact
    if isinstance(x, Value):
        return rest, _integer_in(shifted)
    low = k * -LN2.low if x.low is None else fma(k, -LN2.low, x.low)
    return Pair(rest, low), _integer_in(shifted)


def _rounder(x: Value) -> float:
    """A sum with this is rounded to an integer k. Its last bits then hold the exponent field of 2^k."""
    layout = format_of(x.dtype)
    return float(1.5 * 2**layout.fraction_bits + layout.bias)


def _integer_in(shifted: Value) -> Value:
    return shifted.bits - bits_of(_rounder(shifted), shifted.dtype)


def _exp_near_zero(r: Number) -> Number:
    return EXP.at(r) if isinstance(r, Value) else add_ordered(like(r, 1), _expm1_near_zero(r))


def _expm1_near_zero(r: Number) -> Number:
    if isinstance(r, Value):
        return r * EXPM1.at(r)
    # The low part may be many ULP of the high one, so it goes through the derivative and not the polynomial.
    first, rest = r.parts()
    value, error = (EXPM1.at(Pair(first)) * first).parts()
    return Pair(value, error + fma(rest, value, rest))
