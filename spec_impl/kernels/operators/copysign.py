"""copysign and its gradient. Both only move sign bits, so nothing can round, overflow or underflow."""

from collections.abc import Callable

import torch

from spec_impl.kernels.dtypes import FLOATS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import zero_gradient
from spec_impl.kernels.frontend.unrounded import Unrounded, has_scalar_beside_halves
from spec_impl.kernels.trace.convert import cast_real
from spec_impl.kernels.trace.floats import is_zero, times_sign, with_sign
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.value import Value


def copysign_grad_x(x: Value, y: Value, dout: Value) -> Value:
    return where(is_zero(x), 0, times_sign(times_sign(dout, x), y))


def _in_own_result_dtype(function: Callable[..., Value], dtype: torch.dtype, *operands: Value) -> Value:
    """The result is the same for a rounded scalar. Its gradient, in float32, is not lost where it rounds to 0."""
    return function(*(cast_real(x, dtype) for x in operands))


@elementwise(
    FLOATS,
    gradients=(copysign_grad_x, zero_gradient),
    unrounded=Unrounded(has_scalar_beside_halves, _in_own_result_dtype),
    selects=True,
)
def copysign(x: Value, y: Value) -> Value:
    """The magnitude of x with the sign bit of y, also where y is −0 or a NaN.

    The gradient for x is `dout` where the sign bits agree, `−dout` where they differ, and 0 at x = 0. That for y is 0.
    """
    return with_sign(x, y)
