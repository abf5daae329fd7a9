"""e^x + e^y − 1 in 256-bit integers, for the rare operands at which it cancels by more digits than a `Pair` has.

These functions take one lane. A fixed-point number is an integer with `_POINT` bits of fraction.
"""

import math

import torch
from llvmlite import ir

from spec_impl.kernels.elementary.coefficients import LOG2_E
from spec_impl.kernels.elementary.pairs import Constant, Pair, nearest, times_exactly
from spec_impl.kernels.trace.control import WORD, Variable, for_range
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import times_power_of_two
from spec_impl.kernels.trace.primitives import floor
from spec_impl.kernels.trace.value import Value

_LONG, _PRODUCT = ir.IntType(256), ir.IntType(512)
_DIGIT, _DIGITS = 31, 8  # a float is converted so many bits at a time
_POINT = _DIGIT * _DIGITS
_TERMS = 50
_UNIT = math.factorial(_TERMS)  # in which every coefficient of the series is an integer, of up to 214 bits
_LN2 = sum(2 ** (2 * _POINT - k) // k for k in range(1, 2 * _POINT)) >> _POINT


def excess_over_one(top: Value, bottom: Value) -> Value:
    """e^top + e^bottom − 1, for float64s at which it is far smaller than |top|, and top ≥ bottom.

    With bottom = −n·ln 2 − u, that is 2^−n·(1 + expm1(−u) + 2^n·expm1(top)), whose terms are all near 1 in size.
    """
    n = convert(floor(bottom * -LOG2_E - 0.01), torch.int64)
    u = _fixed(-bottom) - _long(n) * _constant(n, _LN2)  # which is from 0 to 0.71, though both terms may wrap
    scaled_top = _fixed(times_power_of_two(-top, n))
    excess = _constant(n, _UNIT) - _times(u, _series(u)) - _times(scaled_top, _series(_fixed(-top)))
    unit = Constant(float(_UNIT), float(_UNIT - int(float(_UNIT))))
    return times_power_of_two(nearest(_as_pair(excess) / unit), -n)


def _series(z: Value) -> Value:
    """(1 − e^−z) / z, in units. It is the sum of (−z)^k / (k + 1)!."""
    coefficient, total = Variable(_constant(z, 1)), Variable(_constant(z, 0))
    with for_range(0, z.trace.index(_TERMS)) as step:
        total.value = coefficient.value - _times(z, total.value)
        coefficient.value *= _long(_TERMS - step)
    return total.value


def _times(fixed: Value, integer: Value) -> Value:
    builder = fixed.trace.builder
    product = builder.mul(*(builder.zext(factor.llvm, _PRODUCT) for factor in (fixed, integer)))
    return Value(fixed.trace, builder.trunc(builder.lshr(product, _PRODUCT(_POINT)), _LONG), torch.int64)


def _fixed(x: Value) -> Value:
    """A float that is not negative, modulo 2^8."""
    number = _constant(x, 0)
    for _ in range(_DIGITS + 1):
        digit = floor(x)
        number = number * _constant(x, 2**_DIGIT) + _long(convert(digit, torch.int64))
        x = (x - digit) * 2.0**_DIGIT
    return number


def _as_pair(integer: Value) -> Pair:
    """A signed integer of at most `_POINT` bits."""
    builder = integer.trace.builder
    words = (builder.trunc(builder.ashr(integer.llvm, _LONG(shift)), WORD) for shift in range(_POINT, -1, -_DIGIT))
    sign, *digits = (Value(integer.trace, word, torch.int64).in_one_lane() for word in words)
    number = Pair(convert(sign, torch.float64))
    for digit in digits:
        number = times_exactly(number, 2.0**_DIGIT) + convert(digit & (2**_DIGIT - 1), torch.float64)
    return number


def _long(word: Value) -> Value:
    builder = word.trace.builder
    return Value(word.trace, builder.zext(builder.bitcast(word.llvm, WORD), _LONG), torch.int64)


def _constant(model: Value, number: int) -> Value:
    return Value(model.trace, _LONG(number), torch.int64)
