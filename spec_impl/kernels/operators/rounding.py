"""Rounding to an integer."""

from spec_impl.kernels.dtypes import FLOATS, INTEGERS
from spec_impl.kernels.elementwise import elementwise
from spec_impl.kernels.pointwise import zero_gradient
from spec_impl.kernels.trace import primitives
from spec_impl.kernels.trace.convert import widened
from spec_impl.kernels.trace.value import Value


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient,))
def floor(x: Value) -> Value:
    """The greatest integer that is not above x, in the dtype of x. The gradient is 0."""
    return widened(primitives.floor)(x) if x.dtype.is_floating_point else x
