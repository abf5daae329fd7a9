"""RFC 17: the bounds that the elementary functions share.

`result` is the exact value. A bound on a result has no branch, since a sweep calls it on arrays of estimates too.
"""

from typing import Any

import numpy as np

from spec_impl import exact
from spec_impl.formats import FloatFormat, Real


def is_exact_case(result: Real, fmt: FloatFormat) -> bool:
    """Whether the exact value is a normal number of the dtype."""
    return type(result) is Real and abs(result) >= fmt.smallest_normal and fmt.nearest(result) == result


def underflow(result: Real, fmt: FloatFormat) -> Real:
    """4 times the smallest normal number, for a value that is below that.

    So such a result may be 0. Any other gets nothing from this bound.
    """
    return 4 * fmt.smallest_normal * (abs(result) < 4 * fmt.smallest_normal)


def amplified(result: Real, fmt: FloatFormat) -> Real:
    """(K + 2·|ln |value||)·eps times the value's size, and more for a value that nearly underflows.

    K is 16, or 4 in 16 bits. eps is the spacing of the dtype's floats above 1.
    """
    size = abs(result) * (abs(result) < 2 * fmt.largest)  # what is far beyond the range must be ∞
    return _ulps(fmt, 2 * abs(_log(size + fmt.smallest_subnormal))) * size + underflow(result, fmt)


def lost_slope(result: Real, dout: Real, fmt: FloatFormat) -> Real:
    """4·max(1, |dout|) times the smallest normal number, for a gradient that is below that.

    So such a gradient may be 0. Any other gets nothing from this bound.
    """
    limit = 4 * fmt.smallest_normal * max(abs(dout), Real(1))
    return limit * (abs(result) < limit)


def amplified_slope(result: Real, dout: Real, fmt: FloatFormat) -> Real:
    """(K + 2·|ln |derivative||)·eps times the gradient's size, and more if the derivative nearly underflows.

    K is 16, or 4 in 16 bits. eps is the spacing of the dtype's floats above 1.
    """
    size = abs(result)
    return _ulps(fmt, 2 * abs(_log(size / abs(dout) + fmt.smallest_subnormal))) * size + lost_slope(result, dout, fmt)


def near_an_end(x: Real, result: Real, dout: Real, fmt: FloatFormat) -> Real:
    """(K + 2 / |1 − x²|)·eps times the gradient's size, and more if the derivative nearly underflows.

    K is 16, or 4 in 16 bits. Near ±1, the difference 1 − x² keeps few of the digits of a rounded square.
    """
    return _ulps(fmt, 2 / abs(1 - x * x)) * abs(result) + lost_slope(result, dout, fmt)


def lost_tail(dout: Real, fmt: FloatFormat) -> Real:
    """32·eps·|dout|, or 8·eps·|dout| in 16 bits.

    eps is the spacing of the dtype's floats above 1.
    """
    return 2 * _ulps(fmt) * abs(dout)


def finite_slope(result: Real, dout: Real, fmt: FloatFormat) -> bool:
    """Whether dout is not 0, and the derivative and the gradient are under a quarter of the largest number.

    Otherwise: dout is 0, or the derivative does not exist, or it or the gradient nearly overflows.
    """
    return 4 * abs(result) < fmt.largest * min(abs(dout), Real(1))


def steep_slope(result: Real, dout: Real, fmt: FloatFormat) -> bool:
    """Whether the derivative and the gradient are finite, and one is at least a quarter of the largest number."""
    limit = fmt.largest * min(abs(dout), Real(1))
    return limit <= 4 * abs(result) < 4 * limit


def eps(fmt: FloatFormat) -> Real:
    return 2 * fmt.unit_roundoff


def _ulps(fmt: FloatFormat, more: Any = 0) -> Real:
    """K ULP and some more, as a share of the value."""
    share: Real = (more + (4 if fmt.bits == 16 else 16)) * eps(fmt)
    return share


def _log(size: Any) -> Any:
    return np.log(size) if isinstance(size, np.ndarray) else exact.log(size)
