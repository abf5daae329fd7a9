"""RFC 15: sum, cumulative_sum and matmul. The parts of complex sums are judged apart, so every row here is real."""

import builtins
from collections.abc import Sequence
from itertools import accumulate
from string import ascii_lowercase

from spec_impl.formats import ZERO, FloatFormat, Real
from spec_impl.reference.tensordot import summation_bound

Row = list[Real]


def sum(x: Row) -> Real:
    return builtins.sum(x, ZERO)


def cumulative_sum(x: Row, include_initial: bool = False) -> Row:
    return list(accumulate(x, initial=ZERO if include_initial else None))


def matmul(x: Sequence[int], y: Sequence[int]) -> str | None:
    if not x or not y:
        return None
    stack = ascii_lowercase[: max(len(x), len(y), 2) - 2]
    rows, columns = "I" if len(x) > 1 else "", "K" if len(y) > 1 else ""
    return f"{(stack + rows + 'J')[-len(x) :]},{(stack + 'J' + columns)[-len(y) :]}->{stack}{rows}{columns}"


def sum_bound(x: Row, fmt: FloatFormat) -> Real:
    return _bound(len(x), sum(_sizes(x)), fmt)


def flushed_sum_bound(x: Row, fmt: FloatFormat) -> Real:
    return _bound(len(x), sum(_sizes(x)), fmt, flushes=True)


def may_overflow(x: Row, fmt: FloatFormat) -> bool:
    """Whether the finite terms can overflow in some order of summation."""
    return _overflows(len(x), sum(_sizes(x)), fmt)


def has_tiny_term(x: Row, fmt: FloatFormat) -> bool:
    """Without a term whose last digit is worth less than the smallest normal, no partial sum is subnormal."""
    limit = fmt.smallest_normal / fmt.unit_roundoff
    return any(ZERO < abs(term) < limit for term in x)


# Each element of a running sum has its own terms, and so its own bound.


def running_bound(x: Row, fmt: FloatFormat, include_initial: bool) -> Row:
    return [_bound(*terms, fmt) for terms in _running(x, include_initial)]


def flushed_running_bound(x: Row, fmt: FloatFormat, include_initial: bool) -> Row:
    return [_bound(*terms, fmt, flushes=True) for terms in _running(x, include_initial)]


def may_have_overflowed(x: Row, fmt: FloatFormat, include_initial: bool) -> list[bool]:
    return [_overflows(*terms, fmt) for terms in _running(x, include_initial)]


def is_initial(x: Row) -> list[bool]:
    return [True] + [False] * len(x)


def finite_so_far(x: Row, include_initial: bool) -> list[bool]:
    return [total.is_finite for total in cumulative_sum(x, include_initial)]


# The gradient is a running sum of `dout` from the far end.


def gradient_bound(x: Row, dout: Row, fmt: FloatFormat) -> Row:
    return running_bound(dout[::-1], fmt, False)[: len(x)][::-1]


def flushed_gradient_bound(x: Row, dout: Row, fmt: FloatFormat) -> Row:
    return flushed_running_bound(dout[::-1], fmt, False)[: len(x)][::-1]


def gradient_may_overflow(dout: Row, fmt: FloatFormat) -> bool:
    return may_overflow(dout, fmt)


def dout_has_tiny_term(dout: Row, fmt: FloatFormat) -> bool:
    return has_tiny_term(dout, fmt)


def _sizes(x: Row) -> Row:
    return [abs(term) if term.is_finite else ZERO for term in x]


def _running(x: Row, include_initial: bool) -> list[tuple[int, Real]]:
    """The number of terms in each running sum, and the sum of their sizes."""
    return list(enumerate(cumulative_sum(_sizes(x), include_initial), start=0 if include_initial else 1))


def _bound(count: int, magnitude: Real, fmt: FloatFormat, flushes: bool = False) -> Real:
    return summation_bound(count, magnitude, fmt, False, flushes)


def _overflows(count: int, magnitude: Real, fmt: FloatFormat) -> bool:
    return magnitude + _bound(count, magnitude, fmt) > fmt.largest
