"""Number formats as records of parameters.

A value is stored as its *rank*: its place in the order of all the format's bit patterns. An integer is its own rank,
less 2^63 in uint64 so that it fits. For a float, +0 is 0, −0 is −1, and each step is one ULP, out through the
infinities to the NaNs. A float with no sign and no zero starts at 0 with its smallest value. So a class of values or a
tolerance is a range of integers. Arrays of ranks have a last axis for the parts: two if complex, otherwise one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from spec_impl.exact import Complex, Real
from spec_impl.exact.complex import Exact
from spec_impl.exact.numbers import power_of_two

Ranks = NDArray[np.int64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]
Rounding = Literal["nearest", "down", "up"]


@dataclass(frozen=True)
class IntFormat:
    name: str
    bits: int
    least: int
    greatest: int
    parts = 1

    @cached_property
    def zero(self) -> int:
        """The rank of 0. Every other value's is that much more than the value."""
        return -(1 << 63) if self.greatest >= 1 << 63 else 0

    @cached_property
    def min_rank(self) -> int:
        return self.least + self.zero

    @cached_property
    def max_rank(self) -> int:
        return self.greatest + self.zero

    @property
    def is_signed(self) -> bool:
        return self.least < 0

    @property
    def part(self) -> IntFormat:
        return self

    @property
    def carrier(self) -> str:
        return self.name

    @property
    def ends(self) -> tuple[int, int]:
        return self.min_rank, self.max_rank

    def decode(self, rank: int) -> Real:
        return Real(abs(rank - self.zero), 1, rank < self.zero)

    def round(self, value: Real, rounding: Rounding = "nearest") -> int:
        """An integer's rank, modulo the format's range. What a division by zero gives has none, and raises."""
        if type(value) is not Real:
            return _even(*roundings(self, value, rounding))
        whole, rest = divmod(-value.top if value.negative else value.top, value.bottom)
        if rest and rounding != "down":
            whole += rounding == "up" or 2 * rest + (whole & 1) > value.bottom
        return (whole - self.least) % (self.greatest - self.least + 1) + self.min_rank

    def negate(self, ranks: Ranks) -> Ranks:
        return self.from_array(self.to_array(-ranks[..., None]))[..., 0]

    def is_nan(self, ranks: Ranks) -> Mask:
        return np.zeros(ranks.shape, bool)

    is_subnormal = is_nan

    def to_array(self, ranks: Ranks) -> NDArray[Any]:
        return (ranks[..., 0] ^ self.zero).astype(self.name)

    def from_array(self, array: NDArray[Any]) -> Ranks:
        # A bool whose byte is neither 0 nor 1 must stay visible.
        return (array.view(np.uint8) if self.name == "bool" else array).astype(np.int64)[..., None] ^ self.zero


@dataclass(frozen=True)
class FloatFormat:
    name: str
    bits: int
    precision: int  # significant bits, the hidden one included
    has_infinity: bool = True
    has_nan: bool = True
    has_zero: bool = True  # and subnormals. Without them, the first exponent is one more binade.
    is_signed: bool = True
    parts = 1
    zero = 0  # the rank of the pattern with no bit set, which is +0 if there is one

    @property
    def part(self) -> FloatFormat:
        return self

    @property
    def carrier(self) -> str:
        """The NumPy dtype in which values travel: their own if NumPy has it, and otherwise their bits."""
        return self.name if self.name == f"float{self.bits}" else f"uint{max(self.bits, 8)}"

    @cached_property
    def min_exponent(self) -> int:
        bias = (1 << (self.bits - self.is_signed - self.precision)) - 1
        return self.has_zero - bias

    @cached_property
    def normal_rank(self) -> int:
        """The number of ranks in a binade. In a format with a zero, it is the rank of the smallest normal."""
        return 1 << (self.precision - 1)

    @cached_property
    def missing_ranks(self) -> int:
        """How many ranks a zero and subnormals would take, if the format lacks them."""
        return 0 if self.has_zero else self.normal_rank

    @cached_property
    def ends(self) -> tuple[int, int]:
        last = (1 << (self.bits - self.is_signed)) - 1
        return ~last if self.is_signed else 0, last

    @cached_property
    def max_rank(self) -> int:
        """The rank of the largest finite value."""
        return self.ends[1] - (self.normal_rank if self.has_infinity else self.has_nan)

    @cached_property
    def min_rank(self) -> int:
        return ~self.max_rank if self.is_signed else 0

    @cached_property
    def overflow_rank(self) -> int:
        """The rank of what overflow gives: infinity, or else NaN, or else the largest value."""
        return min(self.max_rank + 1, self.ends[1])

    @cached_property
    def first_number(self) -> int:
        """The first rank that is not a NaN."""
        return ~self.last_number if self.is_signed else 0

    @cached_property
    def last_number(self) -> int:
        """The last rank that is not a NaN."""
        return self.max_rank + self.has_infinity

    @cached_property
    def quiet_nan(self) -> int:
        return self.last_number + (self.normal_rank // 2 if self.has_infinity else 1)

    @cached_property
    def unit_roundoff(self) -> Real:
        return power_of_two(-self.precision)

    @cached_property
    def smallest_subnormal(self) -> Real:
        return self.decode(1 - self.missing_ranks)

    @cached_property
    def smallest_normal(self) -> Real:
        return power_of_two(self.min_exponent)

    @cached_property
    def largest(self) -> Real:
        return self.decode(self.max_rank)

    def decode(self, rank: int) -> Real:
        negative = rank < 0
        magnitude = ~rank if negative else rank
        if magnitude > self.max_rank:
            return Real(int(magnitude <= self.last_number), 0, negative)
        magnitude += self.missing_ranks
        # Subnormals share the first normal binade's spacing.
        binade = magnitude // self.normal_rank - 1 if magnitude >= self.normal_rank else 0
        significand = magnitude - binade * self.normal_rank
        scale = self.min_exponent + binade - (self.precision - 1)
        if scale >= 0 or not significand:
            return Real(significand << max(scale, 0), 1, negative)
        # In lowest terms, or a product of a thousand ones would have thousands of digits.
        zeros = min((significand & -significand).bit_length() - 1, -scale)
        return Real(significand >> zeros, 1 << -scale - zeros, negative)

    def round(self, value: Real, rounding: Rounding = "nearest") -> int:
        """The rank of `value` rounded once.

        A zero or a negative number that the format lacks gives NaN, and a NaN that it lacks gives +0.
        """
        if type(value) is not Real:
            return _even(*roundings(self, value, rounding))
        top, bottom = value.top, value.bottom
        if not (top or bottom or self.has_nan):
            return 0
        if (value.negative and not self.is_signed) or not (top or self.has_zero):
            return self.quiet_nan
        if top and bottom:
            may_grow = rounding == "nearest" or rounding == ("down" if value.negative else "up")
            magnitude = self._rounded_size(top, bottom, may_grow, rounding == "nearest")
            if magnitude > self.max_rank:
                magnitude = self.overflow_rank if may_grow else self.max_rank
        else:
            magnitude = 0 if bottom else self.overflow_rank if top else self.quiet_nan
        return ~magnitude if value.negative else magnitude

    def overflows(self, value: Real) -> bool:
        """Whether the size of a number rounds to more than the largest value, given exponents without end."""
        if not value.is_finite or value.is_zero:
            return value.is_infinite
        return self._rounded_size(value.top, value.bottom, may_grow=True, to_nearest=True) > self.max_rank

    def _rounded_size(self, top: int, bottom: int, may_grow: bool, to_nearest: bool) -> int:
        """The rank of a positive ratio, which may be far beyond the last."""
        # Find the binade: 2^exponent ≤ |value| < 2^(exponent + 1), or the subnormal one.
        lowest, exponent = self.min_exponent, top.bit_length() - bottom.bit_length()
        if top < bottom << exponent if exponent >= 0 else top << -exponent < bottom:
            exponent -= 1
        if exponent < lowest:
            exponent = lowest

        # Count whole ULPs, and decide from the rest whether to move away from zero.
        if (scale := exponent + 1 - self.precision) >= 0:
            bottom <<= scale
        else:
            top <<= -scale
        significand, rest = divmod(top, bottom)
        if rest and may_grow and (not to_nearest or 2 * rest + (significand & 1) > bottom):
            significand += 1

        # A carry out of the significand lands in the next binade by itself.
        magnitude = (exponent - lowest) * self.normal_rank + significand
        return magnitude if self.has_zero else max(magnitude - self.missing_ranks, 0)

    def nearest(self, value: Real, rounding: Rounding = "nearest") -> Real:
        return self.decode(self.round(value, rounding))

    def negate(self, ranks: Ranks) -> Ranks:
        return ~ranks if self.is_signed else np.full_like(ranks, self.quiet_nan)

    def magnitude(self, ranks: Ranks) -> Ranks:
        """The ranks of the absolute values."""
        return np.maximum(ranks, ~ranks)

    def is_nan(self, ranks: Ranks) -> Mask:
        return self.magnitude(ranks) > self.last_number

    def is_subnormal(self, ranks: Ranks) -> Mask:
        magnitude = self.magnitude(ranks)
        return (magnitude > 0) & (magnitude < self.normal_rank)

    def to_array(self, ranks: Ranks) -> NDArray[Any]:
        if not self.is_signed:
            return ranks[..., 0].astype(self.carrier)
        if self.bits < 8:
            return np.asarray(self._mirror_negatives(ranks[..., 0].astype(np.int8)) % (1 << self.bits), self.carrier)
        return self._mirror_negatives(ranks[..., 0].astype(f"int{self.bits}")).view(self.carrier)

    def from_array(self, array: NDArray[Any]) -> Ranks:
        if not self.is_signed:
            return array.view(self.carrier).astype(np.int64)[..., None]
        if self.bits < 8:  # as ml_dtypes reads a byte, any bit above the size is a sign
            codes = array.view(self.carrier).astype(np.int64)[..., None]
            return np.where(codes > self.ends[1], ~(codes & self.ends[1]), codes)
        return self._mirror_negatives(array.view(f"int{self.bits}")).astype(np.int64, copy=False)[..., None]

    def _mirror_negatives(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """Ranks to bit patterns read as signed integers, and back."""
        # The later steps work in place, since a long array is slow to allocate.
        mirrored = np.asarray(numbers >> (self.bits - 1))
        mirrored &= self.ends[1]
        mirrored ^= numbers
        return mirrored


@dataclass(frozen=True)
class ComplexFormat:
    name: str
    part: FloatFormat
    parts = 2

    @property
    def carrier(self) -> str:
        return self.name

    def to_array(self, ranks: Ranks) -> NDArray[Any]:
        return np.ascontiguousarray(self.part.to_array(ranks[..., None])).view(self.name)[..., 0]

    def from_array(self, array: NDArray[Any]) -> Ranks:
        return self.part.from_array(np.ascontiguousarray(array[..., None]).view(self.part.name))[..., 0]


RealFormat = IntFormat | FloatFormat
Format = RealFormat | ComplexFormat


def roundings(fmt: RealFormat, value: Real, rounding: Rounding = "nearest") -> tuple[int, int]:
    """The least and the greatest rank that `value` may round to. They differ only where no precision tells which."""
    return value.roundings(fmt.round if rounding == "nearest" else partial(fmt.round, rounding=rounding))


def _even(least: int, greatest: int) -> int:
    """Two roundings are left only by what looks like an exact tie, or an exact zero. This treats it as one."""
    return greatest if least % 2 else least


def decode(fmt: Format, ranks: Sequence[int]) -> Exact:
    """The value that has these ranks, one a part."""
    if isinstance(fmt, ComplexFormat):
        return Complex(fmt.part.decode(ranks[0]), fmt.part.decode(ranks[1]))
    return fmt.decode(ranks[0])


def decode_array(fmt: Format, ranks: Ranks) -> NDArray[np.object_]:
    if isinstance(fmt, ComplexFormat):
        parts: list[Any] = decode_array(fmt.part, ranks[..., None]).ravel().tolist()
        return _objects(map(Complex, parts[::2], parts[1::2]), ranks.shape[:-1])
    if fmt.bits <= 16 and ranks.size > 1 << 12:
        return _every_value(fmt)[ranks[..., 0] - fmt.ends[0]]
    distinct, places = np.unique(ranks.ravel(), return_inverse=True)
    return _objects(map(fmt.decode, distinct.tolist()), distinct.shape)[places].reshape(ranks.shape[:-1])


@cache
def _every_value(fmt: RealFormat) -> NDArray[np.object_]:
    first, last = fmt.ends
    return _objects(map(fmt.decode, range(first, last + 1)), (last + 1 - first,))


def _objects(values: Iterable[Exact], shape: tuple[int, ...]) -> NDArray[np.object_]:
    return np.fromiter(values, object).reshape(shape)


def encode(fmt: Format, value: Exact) -> list[int]:
    """The ranks of `value` rounded once, one a part. A real value gains a zero imaginary part if need be."""
    part = fmt.part
    if isinstance(value, Complex):
        return [part.round(value.real)] if fmt.parts == 1 else [part.round(value.real), part.round(value.imag)]
    return [part.round(value)] if fmt.parts == 1 else [part.round(value), part.zero]
