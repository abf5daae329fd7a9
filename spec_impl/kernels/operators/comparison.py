"""The six comparisons. Each is exact: integers are compared as integers, and nothing is subtracted."""

from collections.abc import Callable, Sequence

import torch

from spec_impl.kernels.dtypes import BOOL, FLOATS, INTEGERS, NUMBERS, arithmetic_dtype
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.unrounded import Unrounded, is_integer, is_single
from spec_impl.kernels.trace.convert import cast, cast_real, convert
from spec_impl.kernels.trace.primitives import ceil, floor, where
from spec_impl.kernels.trace.value import Complex, Element, SameKind, Value


def _has_integer_and_float_scalar(operands: Sequence[object], dtype: torch.dtype) -> bool:
    x, y = operands
    if is_integer(x) == is_integer(y):
        return False
    integer, other = (x, y) if is_integer(x) else (y, x)
    if isinstance(integer, torch.Tensor):
        return is_single(other)
    return not isinstance(other, torch.Tensor)  # beside a tensor of floats, a Python integer is rounded


def _compare_exactly(compare: Callable[..., Value], dtype: torch.dtype, x: Element, y: Element) -> Value:
    """The scalar gives way to a neighbouring integer that compares alike, so each element takes one comparison."""
    if y.dtype in BOOL + INTEGERS:
        return _compare_exactly(lambda a, b: compare(b, a), dtype, y, x)
    wide = torch.complex128 if dtype.is_complex else torch.float64
    scalar = cast(y, wide)
    if isinstance(x, Complex) or x.dtype.is_floating_point:  # it was a Python integer of more than 64 bits
        return compare(cast(x, wide), scalar)

    def answer_at(number: Value) -> Value:
        return compare(cast(number, wide), scalar)

    integers = convert(x, torch.uint8) if x.dtype == torch.bool else x
    real, limits = scalar.real if isinstance(scalar, Complex) else scalar, torch.iinfo(integers.dtype)
    below, above = floor(real), ceil(real)
    neighbour = where(answer_at(below) == compare(below, below), below, above)
    is_in_range = (below >= float(limits.min)) & (above < float(limits.max + 1))
    # Otherwise every integer gets the same answer, as when it is asked whether it equals 0.5.
    is_faithful = is_in_range & (answer_at(neighbour) == compare(neighbour, neighbour))
    return where(is_faithful, compare(integers, cast_real(neighbour, integers.dtype)), answer_at(real.constant(0)))


_EXACTLY = Unrounded(_has_integer_and_float_scalar, _compare_exactly)


@elementwise(BOOL + NUMBERS, unrounded=_EXACTLY)
def equal(x: SameKind, y: SameKind) -> Value:
    """Whether x = y, element by element. The two zeros are equal, and a NaN equals nothing, not even itself.

    Complex numbers are equal if both parts are. This is `torch.eq`, and not `torch.equal`, which returns one bool.
    """
    if isinstance(x, Complex):
        return (x.real == y.real) & (x.imag == y.imag)
    return _comparable(x) == _comparable(y)


@elementwise(BOOL + NUMBERS, unrounded=_EXACTLY)
def not_equal(x: SameKind, y: SameKind) -> Value:
    """Whether x ≠ y: the opposite of `equal`, and so the only comparison that is true beside a NaN."""
    return ~equal(x, y)


@elementwise(INTEGERS + FLOATS, unrounded=_EXACTLY)
def less(x: Value, y: Value) -> Value:
    """Whether x < y. It is false if either is a NaN, and −0 is not less than +0."""
    return _comparable(x) < _comparable(y)


@elementwise(INTEGERS + FLOATS, unrounded=_EXACTLY)
def less_equal(x: Value, y: Value) -> Value:
    """Whether x ≤ y. It is false if either is a NaN, so it is not the opposite of `greater`."""
    return _comparable(x) <= _comparable(y)


@elementwise(INTEGERS + FLOATS, unrounded=_EXACTLY)
def greater(x: Value, y: Value) -> Value:
    """Whether x > y. It is false if either is a NaN, and +0 is not greater than −0."""
    return less(y, x)


@elementwise(INTEGERS + FLOATS, unrounded=_EXACTLY)
def greater_equal(x: Value, y: Value) -> Value:
    """Whether x ≥ y. It is false if either is a NaN, so it is not the opposite of `less`."""
    return less_equal(y, x)


def _comparable(x: Value) -> Value:
    """The same number in a dtype that has comparison instructions."""
    return convert(x, arithmetic_dtype(x.dtype))
