"""Numbers that never round: ratios of integers, with IEEE 754's signed zeros, infinities and NaNs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

# An irrational root keeps this many bits and a sticky one, which is enough to round it once to any format.
_ROOT_BITS = 128


class Real:
    """The number ±top/bottom. Infinity is 1/0 and NaN is 0/0, so most special cases follow from the arithmetic.

    The ratio is not reduced: operands are short, and a gcd would cost more than the operation.
    """

    __slots__ = ("bottom", "negative", "top")

    def __init__(self, top: int, bottom: int = 1, negative: bool = False) -> None:
        self.top, self.bottom, self.negative = top, bottom, negative

    @staticmethod
    def of(value: Real | float | Fraction) -> Real:
        if isinstance(value, Real):
            return value
        if isinstance(value, int):
            return Real(abs(value), 1, value < 0)
        if isinstance(value, float) and not (math.isfinite(value) and value):
            return Real(int(math.isinf(value)), int(value == 0), math.copysign(1, value) < 0)
        top, bottom = value.as_integer_ratio()
        return Real(abs(top), bottom, top < 0)

    @property
    def is_nan(self) -> bool:
        return not self.bottom and not self.top

    @property
    def is_infinite(self) -> bool:
        return not self.bottom and bool(self.top)

    @property
    def is_finite(self) -> bool:
        return bool(self.bottom)

    @property
    def is_zero(self) -> bool:
        return not self.top and bool(self.bottom)

    @property
    def parts(self) -> tuple[Real]:
        return (self,)

    def with_sign(self, negative: bool) -> Real:
        return Real(self.top, self.bottom, negative)

    def conjugate(self) -> Real:
        return self

    def floor(self) -> Real:
        if self.bottom <= 1:
            return self
        whole, rest = divmod(self.top, self.bottom)
        return Real(whole + bool(rest and self.negative), 1, self.negative)

    def sqrt(self) -> Real:
        if self.negative and self.top:
            return NAN
        if not (self.top and self.bottom):
            return self
        # A rational root, such as 3/5, stays exact where it is short enough to be cheap, and to be read.
        product = self.top * self.bottom
        fours = ((product & -product).bit_length() - 1) // 2
        if (rest := product >> 2 * fours).bit_length() <= 256 and (root := math.isqrt(rest)) ** 2 == rest:
            return Real(root << fours, self.bottom)
        shift = max(0, _ROOT_BITS - (self.top.bit_length() - self.bottom.bit_length()) // 2)
        square, rest = divmod(self.top << 2 * shift, self.bottom)
        root = math.isqrt(square)
        inexact = bool(rest) or root * root != square
        return Real(2 * root + inexact, 2 << shift)

    def over_root(self, square: Real) -> Real:
        """This over √square, with the one inexact step last, so that the result rounds correctly."""
        return (self * self / square).sqrt().with_sign(self.negative)

    def __neg__(self) -> Real:
        return Real(self.top, self.bottom, not self.negative)

    def __abs__(self) -> Real:
        return Real(self.top, self.bottom)

    def __mul__(self, other: Real | int) -> Real:
        other = other if isinstance(other, Real) else Real.of(other)
        return Real(self.top * other.top, self.bottom * other.bottom, self.negative != other.negative)

    def __truediv__(self, other: Real | int) -> Real:
        other = other if isinstance(other, Real) else Real.of(other)
        return Real(self.top * other.bottom, self.bottom * other.top, self.negative != other.negative)

    def __add__(self, other: Real | int) -> Real:
        other = other if isinstance(other, Real) else Real.of(other)
        if not (self.bottom and other.bottom):
            if self.is_finite or other.is_finite:
                return other if self.is_finite else self
            return self if self == other else NAN
        bottom = math.lcm(self.bottom, other.bottom)
        left, right = self.top * (bottom // self.bottom), other.top * (bottom // other.bottom)
        top = (-left if self.negative else left) + (-right if other.negative else right)
        return Real(abs(top), bottom, top < 0 or (self.negative and other.negative))

    def __sub__(self, other: Real | int) -> Real:
        return self + -Real.of(other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (Real, int)) and self._order(other) == 0

    def __lt__(self, other: Real | int) -> bool:
        return self._order(other) == -1

    def __gt__(self, other: Real | int) -> bool:
        return self._order(other) == 1

    def __le__(self, other: Real | int) -> bool:
        return self._order(other) in (-1, 0)

    def __ge__(self, other: Real | int) -> bool:
        return self._order(other) in (0, 1)

    def __int__(self) -> int:
        whole = self.top // self.bottom
        return -whole if self.negative else whole

    def __float__(self) -> float:
        magnitude = self.top / self.bottom if self.bottom else math.inf if self.top else math.nan
        return math.copysign(magnitude, -1 if self.negative else 1)

    def __repr__(self) -> str:
        magnitude = Fraction(self.top, self.bottom) if self.bottom else "inf" if self.top else "nan"
        return f"{'-' * self.negative}{magnitude}"

    def _order(self, other: Real | int) -> int | None:
        """−1, 0 or 1 as this is less than, equal to or greater than `other`, and None beside a NaN."""
        other = other if isinstance(other, Real) else Real.of(other)
        if not (self.bottom and other.bottom):
            if self.is_nan or other.is_nan:
                return None
            if self.bottom == other.bottom:
                return other.negative - self.negative
        left, right = self.top * other.bottom, other.top * self.bottom
        difference = (-left if self.negative else left) - (-right if other.negative else right)
        return (difference > 0) - (difference < 0)


ZERO, ONE, INFINITY, NAN = Real(0), Real(1), Real(1, 0), Real(0, 0)


def power_of_two(exponent: int) -> Real:
    return Real(1 << exponent) if exponent >= 0 else Real(1, 1 << -exponent)


@dataclass(slots=True)  # never changed, but a frozen one takes longer to make than to use
class Complex:
    real: Real
    imag: Real

    @property
    def parts(self) -> tuple[Real, Real]:
        return self.real, self.imag

    @property
    def norm(self) -> Real:
        """The square of the modulus, which unlike the modulus is rational."""
        return self.real * self.real + self.imag * self.imag

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def __abs__(self) -> Real:
        return self.norm.sqrt()

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __sub__(self, other: Complex) -> Complex:
        return self + -other

    def __mul__(self, other: Complex) -> Complex:
        return Complex(self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real)


Exact = Real | Complex
