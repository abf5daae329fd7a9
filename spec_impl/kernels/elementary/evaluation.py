"""From a formula to a result or a gradient in the operands' dtype."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce, wraps
from typing import Any, Generic

import torch

from spec_impl.kernels.dtypes import HALVES
from spec_impl.kernels.elementary.pairs import Number, Pair, nearest
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import (
    absolute,
    is_exponent_within,
    is_finite,
    is_zero,
    power_of_two,
    sign_bit,
    split_exponent,
    times_power_of_two,
    times_sign,
)
from spec_impl.kernels.trace.primitives import larger, rarely, usually, where
from spec_impl.kernels.trace.value import Value

Formula = Callable[..., Any]  # from Numbers to a Number or a Scaled one

QUICK_ERROR = 2.0**-37  # bounds the relative error of a quick formula of one float32, until its result saturates
_ROUGH_EXPONENT = 64  # a rough formula saturates only far beyond 2^±64


@dataclass(frozen=True)
class Scaled(Generic[Number]):
    """number·2^power, which may lie far outside the range of float64. A quick formula keeps 2^power normal."""

    number: Number
    power: Value

    def unscaled(self) -> Number:
        """The product, which must not overflow."""
        if isinstance(self.number, Value):
            return self.number * power_of_two(self.power, self.number.dtype)
        return Pair(*(times_power_of_two(part, self.power) for part in self.number.parts()))

    def as_term(self) -> Number:
        """The product, for a sum with a number near 1. It never underflows: one that is negligible only stays so."""
        if isinstance(self.number, Value):
            return self.unscaled()
        factor = power_of_two(larger(self.power, -200), torch.float64)
        return Pair(*(part * factor for part in self.number.parts()))


def unit_scaled(x: Value) -> Scaled[Value]:
    """A quick value that needs no power. The compiler leaves out the product with 1."""
    return Scaled(x, x.bits.constant(0))


def correctly_rounded(formula: Formula, x: Value) -> Value:
    """The formula's value at x, correctly rounded unless x is a float64, where it is within 1 ULP.

    No 16-bit input has a result so near a tie that the quick formula rounds it wrongly. The tests try them all.
    """
    return _rounded_to_float32(formula, x) if x.dtype == torch.float32 else within_one_ulp(formula, x)


def odd_function(formula: Formula, x: Value) -> Value:
    """correctly_rounded(), for an odd function whose formula takes |x|. A zero keeps its sign."""
    return times_sign(correctly_rounded(formula, absolute(x)), x)


def within_one_ulp(formula: Formula, *operands: Value) -> Value:
    if operands[0].dtype != torch.float64:
        return convert(quick_value(formula, *operands), operands[0].dtype)
    return rounded(formula(*map(Pair.of, operands)), torch.float64)


def rounded(x: Pair | Scaled[Pair], dtype: torch.dtype) -> Value:
    to_float64 = nearest if dtype == torch.float64 else _rounded_to_odd
    return convert(times_power_of_two(to_float64(x.number), x.power) if isinstance(x, Scaled) else to_float64(x), dtype)


def times_slope(formula: Formula, *operands_and_dout: Value) -> Value:
    """`dout` times the formula's value. A `Scaled` value may be out of range, so long as the product is not."""
    *operands, dout = operands_and_dout
    if dout.dtype != torch.float64:
        return convert(quick_value(formula, *operands) * convert(dout, torch.float64), dout.dtype)
    slope = formula(*map(Pair.of, operands))
    if not isinstance(slope, Scaled):
        return nearest(slope) * dout
    significand, power = split_exponent(dout)
    return times_power_of_two(nearest(slope.number) * significand, slope.power + power)


def times_activation(formula: Formula, x: Value, dout: Value) -> Value:
    """times_slope(), for a formula that can be rough."""
    return rough_product(formula, x, [dout], lambda: times_slope(formula, x, dout))


def rough_product(formula: Formula, x: Value, factors: Sequence[Value], general: Callable[[], Value]) -> Value:
    """formula(x) times the factors, in float32 if they have 16 bits and that has room. Elsewhere it is general().

    With several factors, the formula must never be much above 1. Then no underflow of their product matters.
    """
    if x.dtype not in HALVES:
        return general()
    value = _plain(formula(convert(x, torch.float32)))
    result = convert(value * reduce(Value.__mul__, (convert(factor, torch.float32) for factor in factors)), x.dtype)
    is_safe = is_exponent_within(value, _ROUGH_EXPONENT) & is_finite(result)
    return usually(is_safe, lambda: result, lambda: where(is_safe, result, general()))


def in_float64(function: Callable[..., Value]) -> Callable[..., Value]:
    """Compute in plain float64, and round to the operands' dtype. This suits a gradient of at most four roundings."""

    @wraps(function)
    def in_own_dtype(*operands: Value) -> Value:
        return convert(function(*(convert(operand, torch.float64) for operand in operands)), operands[0].dtype)

    return in_own_dtype


def quick_value(formula: Formula, *operands: Value) -> Value:
    return _plain(formula(*(convert(operand, torch.float64) for operand in operands)))


def _plain(result: Value | Scaled[Value]) -> Value:
    return result.unscaled() if isinstance(result, Scaled) else result


def _rounded_to_float32(formula: Formula, x: Value) -> Value:
    """The quick value, if everything within its error rounds alike. About 1 input in 6,000 needs the precise one."""
    value = quick_value(formula, x)
    inner, outer = (convert(value * (1 + error), x.dtype) for error in (-QUICK_ERROR, QUICK_ERROR))
    return settled(formula, x, inner, outer)


def settled(formula: Formula, x: Value, inner: Value, outer: Value) -> Value:
    """The correctly rounded value of the formula, from the rounded ends of a range that holds it."""
    return rarely(inner.bits != outer.bits, partial(_precisely_rounded, formula), x, inner)


def _precisely_rounded(formula: Formula, x: Value) -> Value:
    return rounded(formula(Pair.of(x)), x.dtype)


def _rounded_to_odd(x: Pair) -> Value:
    """x if it is a float64, and otherwise its neighbour with an odd last bit. A second rounding sees no false tie."""
    first, rest = x.normalised().parts()
    truncated = where(sign_bit(first) ^ sign_bit(rest), first.bits - 1, first.bits)
    return where(is_zero(rest), first, (truncated | 1).view(first.dtype))
