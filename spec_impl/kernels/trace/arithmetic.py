"""Arithmetic on rows that neither overflows nor underflows on the way.

A kernel is written once, on `Unbounded` numbers, and may be traced twice. In the first attempt they are plain floats.
There an overflow leaves a result that is not finite, and so does an underflow that the kernel checks for. Only such
a row gets the second attempt, in which each number has an exponent of its own.
"""

import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TypeVar

import torch

from spec_impl.kernels.dtypes import format_of
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import absolute
from spec_impl.kernels.trace.primitives import fma, where
from spec_impl.kernels.trace.rows import Fold, Row, State
from spec_impl.kernels.trace.unbounded import EXPONENT_OF_ZERO, Unbounded
from spec_impl.kernels.trace.value import Complex, Value

_Numbers = TypeVar("_Numbers", Row, Unbounded)
_LEAST = 2.0**-960  # which leaves a checked float64 room to be divided by a row's length
_BIAS = 2**60  # of a packed exponent, whose bits are then those of a finite float


class Arithmetic:
    """How this attempt computes with the elements of a row x. The first one does so in `dtype`."""

    def __init__(self, x: Row, dtype: torch.dtype = torch.float64) -> None:
        self._passes, self.is_retry = x.passes, x.passes.is_retry
        self.dtype = torch.float64 if self.is_retry else dtype
        # An attempt is cramped if its dtype has no more range than the row's.
        # float64 has room for a product of seven narrower floats, and float32 for one of five float16s.
        self.is_cramped = not self.is_retry and format_of(x.dtype).bias >= format_of(dtype).bias
        self._passes.may_retry |= self.is_cramped

    def number(self, x: Value) -> Unbounded:
        if self.is_retry:
            return Unbounded.split(convert(x, self.dtype))
        if x.dtype.is_floating_point and x.dtype.itemsize > self.dtype.itemsize:
            return self.narrowed(Unbounded(x))
        return Unbounded(convert(x, self.dtype))

    def numbers(self, x: Row) -> Row:
        return x.map(self.number, dtype=self.dtype)

    def converted(self, x: _Numbers) -> _Numbers:
        """Numbers of another `Arithmetic`, as numbers of this one."""
        if isinstance(x, Row):
            return x.map(self.converted, dtype=self.dtype)
        return x if self.is_retry else Unbounded(x.rounded(self.dtype))

    def narrowed(self, x: Unbounded) -> Unbounded:
        """converted(), with a check for underflow."""
        return x if x.dtype == self.dtype else self._unless_underflowed(self.converted(x), x)

    def checked(self, result: Unbounded, *factors: Unbounded) -> Unbounded:
        """A product of these factors and of others that are not 0. It needs a check if a later step may enlarge it."""
        return self._unless_underflowed(result, *factors) if self.is_cramped else result

    def times(self, x: Row, y: Row | Unbounded) -> Row:
        """x·y, checked."""
        return x.map(lambda x, y: self.checked(x * y, x, y), y)

    def doubted(self, x: Unbounded, condition: Callable[[Value], Value]) -> Unbounded:
        """x, which sends its row to the second attempt if the condition holds for its size."""
        if self.is_retry:
            return x
        self._passes.may_retry = True
        # All ones is a NaN that takes one `or` to choose.
        return Unbounded(where(condition(absolute(x.significand)), -1, x.significand.bits).view(x.dtype))

    def totals(self, *rows: Row) -> list[Unbounded]:
        """The sum of each row, all in one pass."""
        fold = self._on_parts(Fold(_add, [0] * len(rows)))
        return self._numbers_of(self._passes.reduce(fold, self._parts_of(rows)))

    def total(self, x: Row) -> Unbounded:
        return self.totals(x)[0]

    def totals_before(self, *rows: Row, backwards: bool) -> list[Row]:
        """For each element of each row, the sum of those before it, or with `backwards` of those after it."""
        return self.scan(Fold(_add, [0] * len(rows)), rows, backwards)

    def scan(self, fold: Fold, rows: Sequence[Row], backwards: bool) -> list[Row]:
        """`Passes.scan`, for a fold whose states are `Unbounded` numbers."""
        parts = self._passes.scan(self._on_parts(fold), self._parts_of(rows), backwards)
        if not self.is_retry:
            return [part.map(Unbounded) for part in parts]
        return [first.map(Unbounded, second) for first, second in zip(parts[::2], parts[1::2], strict=True)]

    def unpacked(self, x: Row) -> Row:
        """What another kernel has `packed`. The first attempt takes only what was a plain float."""

        def number(z: Complex) -> Unbounded:
            if self.is_retry:
                return unpacked(z).normalised()
            return Unbounded(where(z.imag.bits == _BIAS, z.real, math.nan) if self.is_cramped else z.real)

        return x.map(number, dtype=torch.float64)

    def _unless_underflowed(self, result: Unbounded, *factors: Unbounded) -> Unbounded:
        def has_underflowed(size: Value) -> Value:
            is_lost = size < max(torch.finfo(self.dtype).smallest_normal, _LEAST)
            for factor in factors:
                is_lost &= factor.significand != 0
            return is_lost

        return self.doubted(result, has_underflowed)

    def _on_parts(self, fold: Fold) -> Fold:
        def combine(earlier: State, later: State) -> State:
            numbers = fold.combine(self._numbers_of(earlier), self._numbers_of(later))
            if self.is_retry:
                return [part for x in numbers for part in x.parts]
            return [x.significand for x in numbers]

        with_exponents = [part for x in fold.identity for part in (x, 0 if x else EXPONENT_OF_ZERO)]
        return Fold(combine, with_exponents if self.is_retry else fold.identity, fold.is_commutative)

    def _parts_of(self, rows: Sequence[Row]) -> list[Row]:
        if self.is_retry:
            return [part for x in rows for part in parts_of_numbers(x)]
        return [x.map(lambda x: x.rounded(self.dtype), dtype=self.dtype) for x in rows]

    def _numbers_of(self, state: State) -> list[Unbounded]:
        return list(map(Unbounded, state[::2], state[1::2]) if self.is_retry else map(Unbounded, state))


def parts_of_numbers(x: Row) -> list[Row]:
    """The significands and the exponents of a row of numbers."""
    parts = x.map(lambda x: x.parts)
    return [parts.map(itemgetter(0), dtype=torch.float64), parts.map(itemgetter(1), dtype=torch.int64)]


def packed(x: Unbounded) -> Complex:
    """A number in the 16 bytes of a complex128, which is how one kernel leaves it for another."""
    exponent = x.significand.constant(0, torch.int64) if x.exponent is None else x.exponent
    return Complex(x.significand, (exponent + _BIAS).view(torch.float64))


def unpacked(z: Complex) -> Unbounded:
    return Unbounded(z.real, z.imag.bits - _BIAS)


def _add(earlier: Sequence[Unbounded], later: Sequence[Unbounded]) -> list[Unbounded]:
    return list(map(fused_sum, earlier, later))


def fused_sum(x: Unbounded, y: Unbounded) -> Unbounded:
    """x + y. If y is a plain product, that is not rounded first."""
    product = y.significand.llvm
    if x.exponent is not None or y.exponent is not None or getattr(product, "opname", None) != "fmul":
        return x + y
    first, second = (Value(y.significand.trace, factor, y.dtype) for factor in product.operands)
    return Unbounded(fma(first, second, x.significand))
