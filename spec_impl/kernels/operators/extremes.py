"""maximum, minimum, fmax, fmin and clip. Each result is one of the operands, so nothing rounds.

Floats are ranked as integers. That puts −0 below +0, lets each operator say where the NaNs go, and needs no widening.
"""

import math

import torch

from spec_impl.kernels.dtypes import FLOATS, INTEGERS, format_of
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.operands import Operand, promoted_dtype
from spec_impl.kernels.frontend.registry import Operator
from spec_impl.kernels.trace.convert import widened
from spec_impl.kernels.trace.floats import is_nan, is_zero
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.value import Value

_REALS = INTEGERS + FLOATS
# These dtypes are quicker to compare as floats. Both orders pick the same operand, except among zeros or beside a NaN.
_WIDE_FLOATS = (torch.float32, torch.float64)


def rank(x: Value, nans_on_top: bool) -> Value:
    """An integer that orders the values of the dtype, with every NaN at one end."""
    if not x.dtype.is_floating_point:
        return x
    # In this order the NaNs of each sign lie beyond the infinity of that sign. A rotation wraps one lot to the other.
    return _negatives_reversed(x.bits) + _rotation(x.dtype, nans_on_top)


def from_rank(number: Value, dtype: torch.dtype, nans_on_top: bool) -> Value:
    """The float that has this rank."""
    return _negatives_reversed(number - _rotation(dtype, nans_on_top)).view(dtype)


def _negatives_reversed(bits: Value) -> Value:
    return bits ^ ((bits >> (8 * bits.dtype.itemsize - 1)) & torch.iinfo(bits.dtype).max)


def _rotation(dtype: torch.dtype, nans_on_top: bool) -> int:
    nans = (1 << format_of(dtype).fraction_bits) - 1
    return -nans if nans_on_top else nans


def _above(x: Value, y: Value, nans_on_top: bool) -> Value:
    return rank(x, nans_on_top) > rank(y, nans_on_top)


def _share(wins: Value, x: Value, y: Value, dout: Value) -> Value:
    """An operand's part of `dout`: half at a tie, and otherwise all or nothing."""
    tied = (x.bits == y.bits) | (is_zero(x) & is_zero(y))
    return where(tied, widened(lambda whole: whole * 0.5)(dout), where(wins, dout, 0))


def maximum_grad_x(x: Value, y: Value, dout: Value) -> Value:
    return _share(_above(x, y, nans_on_top=True), x, y, dout)


def maximum_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return maximum_grad_x(y, x, dout)


@elementwise(_REALS, gradients=(maximum_grad_x, maximum_grad_y), selects=True)
def maximum(x: Value, y: Value) -> Value:
    """The greater of x and y, or NaN if either is. +0 counts as greater than −0.

    The gradient is `dout` for the operand returned and 0 for the other. Equal operands get half each.
    """
    if x.dtype in _WIDE_FLOATS:
        return where((x != x) | (y != y), math.nan, (larger(x, y).bits & larger(y, x).bits).view(x.dtype))
    return where(_above(x, y, nans_on_top=True), x, y)


def minimum_grad_x(x: Value, y: Value, dout: Value) -> Value:
    return _share(_above(y, x, nans_on_top=False), x, y, dout)


def minimum_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return minimum_grad_x(y, x, dout)


@elementwise(_REALS, gradients=(minimum_grad_x, minimum_grad_y), selects=True)
def minimum(x: Value, y: Value) -> Value:
    """The lesser of x and y, or NaN if either is. −0 counts as less than +0.

    The gradient is `dout` for the operand returned and 0 for the other. Equal operands get half each.
    """
    if x.dtype in _WIDE_FLOATS:
        return (smaller(x, y).bits | smaller(y, x).bits).view(x.dtype)  # a NaN with more bits set is still one
    return where(_above(y, x, nans_on_top=False), x, y)


def fmax_grad_x(x: Value, y: Value, dout: Value) -> Value:
    return _share(_above(x, y, nans_on_top=False), x, y, dout)


def fmax_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return fmax_grad_x(y, x, dout)


@elementwise(_REALS, gradients=(fmax_grad_x, fmax_grad_y), selects=True)
def fmax(x: Value, y: Value) -> Value:
    """`maximum`, except that a NaN, quiet or signalling, gives way to a number, which then gets the gradient."""
    return where(_above(x, y, nans_on_top=False), x, y)


def fmin_grad_x(x: Value, y: Value, dout: Value) -> Value:
    return _share(_above(y, x, nans_on_top=True), x, y, dout)


def fmin_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return fmin_grad_x(y, x, dout)


@elementwise(_REALS, gradients=(fmin_grad_x, fmin_grad_y), selects=True)
def fmin(x: Value, y: Value) -> Value:
    """`minimum`, except that a NaN, quiet or signalling, gives way to a number, which then gets the gradient."""
    return where(_above(y, x, nans_on_top=True), x, y)


def _displaces(bound: Value, x: Value, is_beyond: Value) -> Value:
    """Whether a bound takes the gradient from x. A zero beside a zero leaves it there, and so does any beside a NaN."""
    return is_beyond & ~(is_zero(x) & is_zero(bound)) & ~is_nan(x)


def _bounds_taken(x: Value, low: Value, high: Value) -> tuple[Value, Value]:
    """Whether `low` takes the gradient from x, and whether `high` then takes it from them both."""
    raised = maximum(x, low)
    return (
        _displaces(low, x, _above(low, x, nans_on_top=True)),
        _displaces(high, raised, _above(raised, high, nans_on_top=False)),
    )


def clip_grad_x(x: Value, low: Value, high: Value, dout: Value) -> Value:
    by_low, by_high = _bounds_taken(x, low, high)
    return where(by_low | by_high, 0, dout)


def clip_grad_low(x: Value, low: Value, high: Value, dout: Value) -> Value:
    by_low, by_high = _bounds_taken(x, low, high)
    return where(by_low & ~by_high, dout, 0)


def clip_grad_high(x: Value, low: Value, high: Value, dout: Value) -> Value:
    _, by_high = _bounds_taken(x, low, high)
    return where(by_high, dout, 0)


def _with_optional_bounds(between: Operator) -> Operator:
    def clip(
        x: Operand, min: Operand | None = None, max: Operand | None = None, *, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        """`minimum(maximum(x, min), max)`, where a bound of None is left out. A NaN in any operand gives NaN.

        Crossed bounds give `max`. The gradient is `dout` for the operand returned and 0 for the others, and an x that
        is on a bound keeps it all.
        """
        if min is None or max is None:
            least, greatest = _ends(x, min, max)
            min, max = least if min is None else min, greatest if max is None else max
        return between(x, min, max, out=out)

    clip.__qualname__ = clip.__name__
    return clip


def _ends(x: Operand, *bounds: Operand | None) -> tuple[float, float]:
    """Scalars that clip nothing, and that leave the promoted dtype as it is."""
    if not (isinstance(x, torch.Tensor) and x.is_floating_point()):
        dtype = promoted_dtype("clip", [x, *(bound for bound in bounds if bound is not None)], _REALS)
        if dtype in INTEGERS:
            return torch.iinfo(dtype).min, torch.iinfo(dtype).max
    return -math.inf, math.inf


@elementwise(
    _REALS, gradients=(clip_grad_x, clip_grad_low, clip_grad_high), wrapper=_with_optional_bounds, selects=True
)
def clip(x: Value, low: Value, high: Value) -> Value:
    return minimum(maximum(x, low), high)
