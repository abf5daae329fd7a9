"""Logarithms. With x = 2^k·(1 + f), log(x) is k·ln 2 + 2·atanh(f / (2 + f)), and a polynomial gives the atanh.

The callers deal with arguments whose logarithm is not finite.
"""

import sys

import torch

from spec_impl.kernels.dtypes import bits_of
from spec_impl.kernels.elementary.coefficients import LN2, LOG, LOG2_E, LOG10_E, SQRT2
from spec_impl.kernels.elementary.pairs import Number, Pair, add_ordered, high, like, multiply_add, times_exactly
from spec_impl.kernels.trace.primitives import fma, where
from spec_impl.kernels.trace.value import Value

_LEAST = bits_of(SQRT2 / 2, torch.float64)  # 1 + f is from this to twice this
_BIAS, _FRACTION_BITS = 1023, 52


def log(x: Number) -> Number:
    """The logarithm of an x that has no low part. So too for log2 and log10."""
    return _plus_doublings(*_split_log(x))


def log2(x: Number) -> Number:
    rest, k = _split_log(x)
    return fma(rest, LOG2_E, k) if isinstance(rest, Value) else add_ordered(Pair(k), rest * LOG2_E)


def log10(x: Number) -> Number:
    return log(x) * LOG10_E


def log1p(x: Number, doubled: Value | None = None) -> Number:
    """log(1 + x), or log(2·(1 + x)) where `doubled` holds."""
    _, biased = _split(high(x) + 1)
    # 2^−k, by way of a number that is normal for every k
    scale = ((2 * _BIAS + 2 - biased) << _FRACTION_BITS).view(torch.float64) * 0.25
    f = fma(x, scale, scale - 1) if isinstance(x, Value) else times_exactly(x, scale) + (scale - 1)
    k = _unbiased(biased)
    return _plus_doublings(_log1p_near_zero(f), k if doubled is None else where(doubled, k + 1, k))


def _split_log(x: Number) -> tuple[Number, Value]:
    """log(1 + f) and k."""
    if isinstance(x, Value):  # which came from a narrower float, and so is not subnormal
        significand, biased = _split(x)
        return _log1p_near_zero(significand - 1), _unbiased(biased)
    subnormal = x.high < sys.float_info.min
    significand, biased = _split(where(subnormal, x.high * 2.0**54, x.high))
    k = _unbiased(biased)
    return _log1p_near_zero(Pair(significand - 1)), where(subnormal, k - 54, k)


def _split(x: Value) -> tuple[Value, Value]:
    """1 + f, and k plus the exponent's bias, for a normal x."""
    shifted = x.view(torch.uint64) + ((_BIAS << _FRACTION_BITS) - _LEAST)
    return ((shifted & (2**_FRACTION_BITS - 1)) + _LEAST).view(x.dtype), shifted >> _FRACTION_BITS


def _unbiased(biased: Value) -> Value:
    """k as a float. AVX2 has no instruction that converts 64-bit integers."""
    return (biased | bits_of(2.0**52, torch.float64)).view(torch.float64) - (2.0**52 + _BIAS)


def _log1p_near_zero(f: Number) -> Number:
    # Twice f / (2 + f), so that a subnormal f loses no bit
    s = f / (fma(f, 0.5, 1) if isinstance(f, Value) else add_ordered(like(f, 1), times_exactly(f, 0.5)))
    return s * LOG.at(s * s)


def _plus_doublings(rest: Number, k: Value) -> Number:
    return multiply_add(k, LN2, rest) if isinstance(rest, Value) else add_ordered(Pair(k) * LN2, rest)
