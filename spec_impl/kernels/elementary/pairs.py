"""Double-double arithmetic, and the helpers that let one formula serve both a float64 `Value` and a `Pair`."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import torch

from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import times_sign
from spec_impl.kernels.trace.primitives import fma, larger, smaller, sqrt, where
from spec_impl.kernels.trace.value import Value


class Constant(float):
    """A real number as the nearest float, and what that leaves out. Only a `Pair` looks at the second part."""

    low: float

    def __new__(cls, high: float, low: float) -> Constant:
        constant = super().__new__(cls, high)
        constant.low = low
        return constant

    def times(self, power_of_two: float) -> Constant:
        return Constant(self * power_of_two, self.low * power_of_two)


@dataclass(frozen=True, eq=False)
class Pair:
    """The sum of two float64 values, which has about twice their precision. A `low` of None is known to be zero.

    `low` is a few ULP of `high` at most, unless a sum has cancelled: see `normalised`. An infinite operand or result
    makes `low` a NaN, and a zero may lose its sign. Beside a `Value`, the pair must be the left operand.
    """

    high: Value
    low: Value | None = None

    @staticmethod
    def of(x: Value) -> Pair:
        """A float or an integer, exactly."""
        if x.dtype.is_floating_point or x.dtype.itemsize < 8:
            return Pair(convert(x, torch.float64))
        last_bits = x & (2**32 - 1)
        return add_ordered(*(Pair(convert(part, torch.float64)) for part in (x - last_bits, last_bits)))

    def match(self, other: Pair | Value | float) -> Pair:
        if isinstance(other, Pair):
            return other
        return Pair(self.high.match(other), self.high.constant(other.low) if isinstance(other, Constant) else None)

    def parts(self) -> tuple[Value, Value]:
        return self.high, self.high.constant(0) if self.low is None else self.low

    def normalised(self) -> Pair:
        """The same number, with `high` as its nearest float. `low` must not be the larger part, unless `high` is 0."""
        return self if self.low is None else add_ordered(Pair(self.high), Pair(self.low))

    def __neg__(self) -> Pair:
        return Pair(-self.high, None if self.low is None else -self.low)

    def __add__(self, other: Pair | Value | float) -> Pair:
        other = self.match(other)
        total = self.high + other.high
        share = total - self.high
        error = (self.high - (total - share)) + (other.high - share)
        return Pair(total, _sum(error, self.low, other.low))

    def __radd__(self, other: float) -> Pair:
        return self + other

    def __sub__(self, other: Pair | Value | float) -> Pair:
        return self + -self.match(other)

    def __rsub__(self, other: float) -> Pair:
        return -self + other

    def __mul__(self, other: Pair | Value | float) -> Pair:
        other = self.match(other)
        product = self.high * other.high
        return Pair(product, with_cross_terms(fma(self.high, other.high, -product), self, other))

    def __truediv__(self, other: Pair | Value | float) -> Pair:
        """The divisor's reciprocal must be a normal number, since it stands in for two divisions."""
        other = self.match(other)
        inverse = 1 / other.high
        quotient = self.high * inverse
        remainder = _sum(fma(-quotient, other.high, self.high), self.low)
        if other.low is not None:
            remainder = fma(-quotient, other.low, remainder)
        return Pair(quotient, remainder * inverse)

    def __rtruediv__(self, other: float) -> Pair:
        return self.match(other) / self


Number = TypeVar("Number", Value, Pair)  # for a formula's values, which are all of one precision


def _sum(first: Value, *others: Value | None) -> Value:
    return reduce(Value.__add__, (other for other in others if other is not None), first)


def with_cross_terms(error: Value, x: Pair, y: Pair) -> Value:
    """`error`, plus what the low parts add to x·y."""
    for first, second in ((x, y), (y, x)):
        if first.low is not None:
            error = fma(first.low, second.high, error)
    return error


def high(x: Value | Pair) -> Value:
    """The leading part, which is enough to choose a case."""
    return x.high if isinstance(x, Pair) else x


def nearest(x: Value | Pair) -> Value:
    """The nearest float64."""
    return _sum(x.high, x.low) if isinstance(x, Pair) else x


def like(model: Number, x: Number | Value | float) -> Number:
    """x in the precision of the model."""
    return model.match(x)


def add_ordered(large: Number, small: Number) -> Number:
    """The sum, in half the operations. The first term must be 0, or have at least the exponent of the second."""
    if isinstance(large, Value):
        return large + small
    total = large.high + small.high
    return Pair(total, _sum((large.high - total) + small.high, large.low, small.low))


def multiply_add(x: Number, y: Number | float, z: Number | float) -> Number:
    return fma(x, y, z) if isinstance(x, Value) else x * y + z


def times_exactly(x: Number, factor: Value | float) -> Number:
    """The product with a factor that causes no rounding, such as a power of two."""
    if isinstance(x, Value):
        return x * factor
    return Pair(x.high * factor, None if x.low is None else x.low * factor)


def flipped(x: Number, sign: Value) -> Number:
    """x, negated where the sign bit of `sign` is set."""
    if isinstance(x, Value):
        return times_sign(x, sign)
    return Pair(times_sign(x.high, sign), None if x.low is None else times_sign(x.low, sign))


def magnitude(x: Number) -> Number:
    return flipped(x, high(x))


def select(condition: Value, if_true: Number, if_false: Number | float) -> Number:
    """where(), in either precision."""
    if isinstance(if_true, Value):
        return where(condition, if_true, if_false)
    other = if_true.match(if_false)
    if if_true.low is None and other.low is None:
        return Pair(where(condition, if_true.high, other.high))
    return Pair(*(where(condition, *parts) for parts in zip(if_true.parts(), other.parts(), strict=True)))


def clamped(x: Number, least: float | None = None, most: float | None = None) -> Number:
    """x, or the limit that it lies beyond. A NaN stays."""
    inside = high(x)
    if least is not None:
        inside = larger(inside.constant(least), inside)
    if most is not None:
        inside = smaller(inside.constant(most), inside)
    if isinstance(x, Value):
        return inside
    return Pair(inside, None if x.low is None else where(inside == x.high, x.low, 0))


def square_root(x: Number) -> Number:
    if isinstance(x, Value):
        return sqrt(x)
    root = sqrt(x.high)
    remainder = _sum(fma(-root, root, x.high), x.low)
    return Pair(root, remainder / larger(root * 2, sys.float_info.min))  # not 0 / 0
