"""RFC 26: prod and cumulative_prod."""

import math
from collections.abc import Iterable
from itertools import accumulate
from operator import mul

from spec_impl.formats import ONE, ZERO, FloatFormat, Real
from spec_impl.reference.formulas import Tensor, after_initial
from spec_impl.reference.reductions import is_initial
from spec_impl.reference.row_bounds import accumulator, eta, gamma, omega

__all__ = ["is_initial"]

Row = list[Real]


def prod(x: Row) -> Real:
    """The product of each row.

    By halves, since multiplying a long number by one short factor after another is slow.
    """
    return math.prod(x, start=ONE) if len(x) <= 64 else prod(x[: len(x) // 2]) * prod(x[len(x) // 2 :])


def cumulative_prod(x: Row, include_initial: bool = False) -> Row:
    """The running products of each row."""
    return list(accumulate(x, mul, initial=ONE if include_initial else None))


def prod_formula(x: Tensor) -> Tensor:
    """As the last running product, whose gradient leaves room for a division by the factor."""
    return x.cumprod(-1)[:, -1]


def cumulative_prod_formula(x: Tensor, include_initial: bool = False) -> Tensor:
    return after_initial(x.cumprod(-1), 1) if include_initial else x.cumprod(-1)


def stays_in_range(x: Row, fmt: FloatFormat) -> bool:
    """Whether no product of some of the finite, nonzero factors nearly overflows or underflows.

    Otherwise: a partial product may overflow or underflow, in some order.
    """
    return _in_range(x, fmt)[-1]


def stays_in_float32(x: Row, fmt: FloatFormat) -> bool:
    """Whether no product of some of the finite, nonzero factors nearly overflows or underflows float32."""
    return _in_range(x, accumulator(fmt))[-1]


def in_range_so_far(x: Row, fmt: FloatFormat, include_initial: bool) -> list[bool]:
    """Whether no product of some of the finite, nonzero factors so far nearly overflows or underflows.

    Otherwise: a partial product so far may overflow or underflow, in some order.
    """
    answers = _in_range(x, fmt)
    return answers if include_initial else answers[1:]


def in_float32_so_far(x: Row, fmt: FloatFormat, include_initial: bool) -> list[bool]:
    """Whether no product of some of the finite, nonzero factors so far nearly overflows or underflows float32."""
    return in_range_so_far(x, accumulator(fmt), include_initial)


def gradient_in_range(x: Row, dout: Row | Real, fmt: FloatFormat) -> bool:
    """Whether no product of some of the nonzero factors and an element of dout nearly overflows or underflows.

    Otherwise: a partial product, times an element of dout, may overflow or underflow.
    """
    sizes = [abs(item) for item in (dout if isinstance(dout, list) else [dout]) if item] or [ONE]
    return all(stays_in_range([*x, size], fmt) for size in (min(sizes), max(sizes) * len(sizes)))


def product_bound(x: Row, result: Real, fmt: FloatFormat) -> Real:
    """The worst error of rounding to the dtype after each of the n factors: about n times the unit roundoff."""
    return _growth(len(x), fmt) * _size(result)


def wide_product_bound(x: Row, result: Real, fmt: FloatFormat) -> Real:
    """The worst error of multiplying in float32, and then rounding to the dtype."""
    return gamma(len(x), fmt) * _size(result) + eta(fmt)


def running_bound(result: Row, fmt: FloatFormat) -> Row:
    """The worst error of rounding to the dtype after each of the n factors so far: about n times the unit roundoff."""
    return [_growth(count, fmt) * _size(item) for count, item in enumerate(result, start=1)]


def wide_running_bound(result: Row, fmt: FloatFormat) -> Row:
    """The worst error of multiplying the factors so far in float32, and then rounding to the dtype."""
    return [gamma(count, fmt) * _size(item) + eta(fmt) for count, item in enumerate(result, start=1)]


def gradient_bound(result: Row, fmt: FloatFormat) -> Row:
    """The worst error of rounding to the dtype after each of the n factors: about n times the unit roundoff."""
    growth = _growth(len(result), fmt)
    return [growth * abs(item) for item in result]


def running_gradient_bound(x: Row, dout: Row, fmt: FloatFormat) -> Row:
    """About 2n times the unit roundoff, times what the gradient would be if x and dout had no signs."""
    sizes, growth = list(map(abs, x)), _growth(2 * len(x), fmt)
    later, weight = [], ZERO
    for factor, upstream in zip(reversed(sizes), reversed(dout), strict=False):
        later.append(weight + abs(upstream))
        weight = later[-1] * factor
    return [
        growth * before * after for before, after in zip(cumulative_prod(sizes, True), reversed(later), strict=False)
    ]


def _size(value: Real) -> Real:
    return abs(value) if value.is_finite else ZERO


def _growth(count: int, fmt: FloatFormat) -> Real:
    """(1 + v)ⁿ − 1, and ω. In a 16-bit dtype n·v is not small, so the higher powers count."""
    return Real.of(math.expm1(min(count * 2.0**-fmt.precision, 700))) + omega(fmt)


def _in_range(x: Iterable[Real], fmt: FloatFormat) -> list[bool]:
    """For no factors, for the first, for the first two, and so on. Logarithms are precise enough for a margin of 4."""
    room = -fmt.min_exponent - 2
    answers, above, below = [True], 0.0, 0.0
    for factor in x:
        if factor.is_finite and factor:
            exponent = math.log2(factor.top) - math.log2(factor.bottom)
            above, below = above + max(exponent, 0), below - min(exponent, 0)
        answers.append(max(above, below) <= room)
    return answers
