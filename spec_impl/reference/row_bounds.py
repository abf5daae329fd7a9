"""RFC 25: the terms in which every row operator's bounds are written."""

from collections.abc import Sequence
from math import isqrt

from spec_impl.formats import FLOAT32, ZERO, FloatFormat, Real, power_of_two
from spec_impl.reference.rows import Row


def accumulator(fmt: FloatFormat) -> FloatFormat:
    """The narrowest format in which a row may be summed."""
    return FLOAT32 if fmt.bits == 16 else fmt


def omega(fmt: FloatFormat) -> Real:
    """ω: room for a few roundings to the dtype."""
    return 8 * fmt.unit_roundoff


def gamma(count: int, fmt: FloatFormat) -> Real:
    """γ: the relative error of a sum of so many positive terms, and of those few roundings."""
    return count * accumulator(fmt).unit_roundoff + omega(fmt)


def long_gamma(count: int, fmt: FloatFormat) -> Real:
    """γ for a sum that is taken in blocks."""
    return gamma(4 * (isqrt(count - 1) + 1), fmt)


def eta(fmt: FloatFormat) -> Real:
    """η: what underflow may lose. float16's subnormals are normal numbers in the float32 that it is computed in."""
    return fmt.smallest_subnormal if fmt.name == "float16" else 2 * fmt.smallest_normal


def is_long(x: Sequence[Real]) -> bool:
    """Whether the row has more than 32 elements."""
    return len(x) > 32


def greatest_size(x: Row | Real) -> Real:
    return abs(x) if isinstance(x, Real) else max(map(abs, x.values), default=ZERO)


def moderate_limit(fmt: FloatFormat) -> Real:
    """A few factors of this size cannot overflow."""
    return power_of_two(6 if fmt.name == "float16" else 20)


def is_moderate(x: Row | Real, fmt: FloatFormat) -> bool:
    """Whether the greatest size is 0, or is far from both overflow and underflow."""
    size, least = greatest_size(x), power_of_two(-2 if fmt.name == "float16" else -20)
    return size.is_zero or least <= size <= moderate_limit(fmt)
