"""RFC 15: sum, cumulative_sum and matmul. The parts of complex sums are judged apart, so every row here is real."""

import builtins
from collections.abc import Sequence
from itertools import accumulate
from string import ascii_lowercase

from spec_impl.formats import ZERO, FloatFormat, Real
from spec_impl.reference.formulas import Tensor, after_initial
from spec_impl.reference.tensordot import summation_bound

Row = list[Real]


def sum(x: Row) -> Real:
    """The sum of each row."""
    return builtins.sum(x, ZERO)


def cumulative_sum(x: Row, include_initial: bool = False) -> Row:
    """The running sums of each row."""
    return list(accumulate(x, initial=ZERO if include_initial else None))


def sum_formula(x: Tensor) -> Tensor:
    return x.sum(-1)


def cumulative_sum_formula(x: Tensor, include_initial: bool = False) -> Tensor:
    return after_initial(x.cumsum(-1), 0) if include_initial else x.cumsum(-1)


def matmul(x: Sequence[int], y: Sequence[int]) -> str | None:
    """The matrix product of x and y, or of each pair in two stacks.

    This takes their shapes, and gives the subscripts of that product as einsum's, or None if they have none.
    """
    if not x or not y:
        return None
    stack = ascii_lowercase[: max(len(x), len(y), 2) - 2]
    rows, columns = "I" if len(x) > 1 else "", "K" if len(y) > 1 else ""
    return f"{(stack + rows + 'J')[-len(x) :]},{(stack + 'J' + columns)[-len(y) :]}->{stack}{rows}{columns}"


def sum_bound(x: Row, fmt: FloatFormat) -> Real:
    """The worst rounding error of adding the terms in any order, in float32 or wider.

    For n terms that is about n·u·Σ|term|, where u is 2⁻²⁴, or 2⁻⁵³ in float64. A 16-bit dtype is allowed one more
    rounding, from float32 to the dtype.
    """
    return _bound(len(x), sum(_sizes(x)), fmt)


def flushed_sum_bound(x: Row, fmt: FloatFormat) -> Real:
    """The worst error of adding the terms in any order, with subnormals flushed to zero.

    Each term may add twice the smallest normal number to the error.
    """
    return _bound(len(x), sum(_sizes(x)), fmt, flushes=True)


def may_overflow(x: Row, fmt: FloatFormat) -> bool:
    """Whether the finite terms are large enough that adding them may overflow.

    Otherwise: the finite terms are too small to overflow.
    The test is whether Σ|term|, plus the permitted error, exceeds the largest finite value.
    """
    return _overflows(len(x), sum(_sizes(x)), fmt)


def has_tiny_term(x: Row, fmt: FloatFormat) -> bool:
    """Whether some term is so small that a partial sum may be subnormal.

    The last digit of such a term is worth less than the smallest normal number.
    """
    limit = fmt.smallest_normal / fmt.unit_roundoff
    return any(ZERO < abs(term) < limit for term in x)


# Each element of a running sum has its own terms, and so its own bound.


def running_bound(x: Row, fmt: FloatFormat, include_initial: bool) -> Row:
    """The worst rounding error of adding the terms so far in any order, in float32 or wider.

    For n terms that is about n·u·Σ|term|, where u is 2⁻²⁴, or 2⁻⁵³ in float64. A 16-bit dtype is allowed one more
    rounding, from float32 to the dtype.
    """
    return [_bound(*terms, fmt) for terms in _running(x, include_initial)]


def flushed_running_bound(x: Row, fmt: FloatFormat, include_initial: bool) -> Row:
    """The worst error of adding the terms so far in any order, with subnormals flushed to zero.

    Each term may add twice the smallest normal number to the error.
    """
    return [_bound(*terms, fmt, flushes=True) for terms in _running(x, include_initial)]


def may_have_overflowed(x: Row, fmt: FloatFormat, include_initial: bool) -> list[bool]:
    """Whether the finite terms so far are large enough that adding them may overflow.

    Otherwise: the finite terms so far are too small to overflow.
    """
    return [_overflows(*terms, fmt) for terms in _running(x, include_initial)]


def is_initial(x: Row) -> list[bool]:
    """Whether this is the first element of the result."""
    return [True] + [False] * len(x)


def finite_so_far(x: Row, include_initial: bool) -> list[bool]:
    """Whether every term so far is finite.

    Otherwise: some term so far is infinite or NaN.
    """
    return [total.is_finite for total in cumulative_sum(x, include_initial)]


# The gradient is a running sum of `dout` from the far end.


def gradient_bound(x: Row, dout: Row, fmt: FloatFormat) -> Row:
    """The worst rounding error of adding this and the later elements of dout in any order, in float32 or wider.

    For n terms that is about n·u·Σ|term|, where u is 2⁻²⁴, or 2⁻⁵³ in float64. A 16-bit dtype is allowed one more
    rounding, from float32 to the dtype.
    """
    return running_bound(dout[::-1], fmt, False)[: len(x)][::-1]


def flushed_gradient_bound(x: Row, dout: Row, fmt: FloatFormat) -> Row:
    """The worst error of adding this and the later elements of dout in any order, with subnormals flushed to zero.

    Each term may add twice the smallest normal number to the error.
    """
    return flushed_running_bound(dout[::-1], fmt, False)[: len(x)][::-1]


def gradient_may_overflow(dout: Row, fmt: FloatFormat) -> bool:
    """Whether the elements of dout are large enough that adding them may overflow.

    Otherwise: the elements of dout are too small to overflow.
    """
    return may_overflow(dout, fmt)


def dout_has_tiny_term(dout: Row, fmt: FloatFormat) -> bool:
    """Whether some element of dout is so small that a partial sum may be subnormal."""
    return has_tiny_term(dout, fmt)


def _sizes(x: Row) -> Row:
    return [abs(term) if term.is_finite else ZERO for term in x]


def _running(x: Row, include_initial: bool) -> list[tuple[int, Real]]:
    """The number of terms in each running sum, and the sum of their sizes."""
    return list(enumerate(cumulative_sum(_sizes(x), include_initial), start=0 if include_initial else 1))


def _bound(count: int, magnitude: Real, fmt: FloatFormat, flushes: bool = False) -> Real:
    return summation_bound(count, magnitude, fmt, False, flushes)


def _overflows(count: int, magnitude: Real, fmt: FloatFormat) -> bool:
    # The bound is slow to compute. For up to a million terms it is too small to double their sum.
    if count <= 2**20 and magnitude + magnitude < fmt.largest:
        return False
    return magnitude + _bound(count, magnitude, fmt) > fmt.largest
