"""Shifts by any count. One that is negative, or not below the width, shifts every bit out."""

from spec_impl.kernels.dtypes import INTEGERS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.value import Value


@elementwise(INTEGERS)
def bitwise_left_shift(x: Value, y: Value) -> Value:
    """x·2^y, wrapped to the dtype. A count of the dtype's width or more gives 0, and so does a negative one."""
    return where(_is_within_width(y), x << y, 0)


@elementwise(INTEGERS)
def bitwise_right_shift(x: Value, y: Value) -> Value:
    """floor(x / 2^y). A count of the width or more leaves only the sign, 0 or −1, and so does a negative one."""
    if x.dtype.is_signed:
        return x >> where(_is_within_width(y), y, 8 * x.dtype.itemsize - 1)
    return where(_is_within_width(y), x >> y, 0)


def _is_within_width(count: Value) -> Value:
    return (count >= 0) & (count < 8 * count.dtype.itemsize)
