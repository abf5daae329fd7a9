"""float64 arithmetic with no limit on the exponent, so that a textbook formula holds over the whole range."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import torch

from spec_impl.kernels.trace import primitives
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import absolute, is_zero, power_of_two, split_exponent, times_power_of_two
from spec_impl.kernels.trace.primitives import larger, usually_several, where
from spec_impl.kernels.trace.value import Value

EXPONENT_OF_ZERO = -(2**50)  # below every other, so that a sum is aligned to its other term
_LONGEST_SHIFT = 600  # a term this far below the other cannot change their sum
_SAFE = 2.0**96  # eight factors between this and its reciprocal stay normal, even after some cancellation


@dataclass(frozen=True)
class Unbounded:
    """significand·2^exponent. Each operation rounds as float64 does. With no exponent, it is a plain float.

    Only a sum brings the significand back near 1, so a long product must be `normalised` on the way.
    """

    significand: Value
    exponent: Value | None = None

    @staticmethod
    def of(x: Value) -> Unbounded:
        """A float32 needs no exponent, since float64 has room for its products."""
        return Unbounded.split(x) if x.dtype == torch.float64 else Unbounded(convert(x, torch.float64))

    @staticmethod
    def split(x: Value, exponent: Value | int = 0) -> Unbounded:
        significand, own = split_exponent(x)
        return Unbounded(significand, where(is_zero(x), EXPONENT_OF_ZERO, own + exponent))

    @property
    def dtype(self) -> torch.dtype:
        return self.significand.dtype

    @property
    def parts(self) -> tuple[Value, Value]:
        """The significand and the exponent, which a plain float gets now."""
        if self.exponent is None:
            return Unbounded.split(convert(self.significand, torch.float64)).parts
        return self.significand, self.exponent

    def normalised(self) -> Unbounded:
        return Unbounded.split(*self.parts)

    def rounded(self, dtype: torch.dtype) -> Value:
        if self.exponent is None:
            return convert(self.significand, dtype)
        return convert(times_power_of_two(self.significand, self.exponent), dtype)

    def times(self, factor: Value | float) -> Unbounded:
        return Unbounded(self.significand * factor, self.exponent)

    def sqrt(self) -> Unbounded:
        if self.exponent is None:
            return Unbounded(primitives.sqrt(self.significand))
        doubled = where((self.exponent & 1) == 1, self.significand * 2, self.significand)
        return Unbounded(primitives.sqrt(doubled), self.exponent >> 1)

    def chosen(self, condition: Value, other: Unbounded) -> Unbounded:
        """This where the condition holds, and the other elsewhere."""
        significand = where(condition, self.significand, other.significand)
        if self.exponent is None or other.exponent is None:
            return Unbounded(significand)
        return Unbounded(significand, where(condition, self.exponent, other.exponent))

    def __abs__(self) -> Unbounded:
        return Unbounded(absolute(self.significand), self.exponent)

    def __neg__(self) -> Unbounded:
        return Unbounded(-self.significand, self.exponent)

    def __add__(self, other: Unbounded) -> Unbounded:
        if self.exponent is None and other.exponent is None:
            return Unbounded(self.significand + other.significand)
        terms = self.parts, other.parts
        common = larger(*(exponent for _, exponent in terms))
        left, right = (
            significand * power_of_two(larger(exponent - common, -_LONGEST_SHIFT), torch.float64)
            for significand, exponent in terms
        )
        return Unbounded.split(left + right, common)

    def __sub__(self, other: Unbounded) -> Unbounded:
        return self + -other

    def __mul__(self, other: Unbounded) -> Unbounded:
        if self.exponent is None and other.exponent is None:
            return Unbounded(self.significand * other.significand)
        (left, own), (right, others) = self.parts, other.parts
        return Unbounded(left * right, own + others)

    def __truediv__(self, other: Unbounded) -> Unbounded:
        if self.exponent is None and other.exponent is None:
            return Unbounded(self.significand / other.significand)
        (left, own), (right, others) = self.parts, other.parts
        return Unbounded(left / right, own - others)


def evaluate(formula: Callable[..., Sequence[Unbounded]], *operands: Value) -> list[Value]:
    """The formula's results in the operands' dtype, with no overflow or underflow on the way.

    The formula is at most a product or quotient of eight of its operands. Plain float64 has room for that if they are
    float32, or of a safe size, and then gives the same bits. So exponents are carried only where some lane needs them.
    """
    dtype = operands[0].dtype

    def results(number_of: Callable[[Value], Unbounded]) -> list[Value]:
        return [result.rounded(dtype) for result in formula(*map(number_of, operands))]

    if dtype != torch.float64:
        return results(Unbounded.of)
    is_safe = reduce(Value.__and__, map(_is_safe, operands))
    return usually_several(is_safe, lambda: results(Unbounded), lambda: results(Unbounded.split))


def _is_safe(x: Value) -> Value:
    size = absolute(x)
    return (size <= _SAFE) & ((size >= 1 / _SAFE) | (size == 0))
