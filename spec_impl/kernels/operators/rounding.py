"""Rounding to an integer. Every result is representable, so 16-bit floats lose nothing on the way through float32."""

from collections.abc import Callable

from spec_impl.kernels.dtypes import FLOATS, INTEGERS, NUMBERS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import zero_gradient
from spec_impl.kernels.trace import primitives
from spec_impl.kernels.trace.convert import widened
from spec_impl.kernels.trace.value import Complex, Element, Value


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient,))
def floor(x: Value) -> Value:
    """The greatest integer that is not above x, with the dtype and the sign of x. The gradient is 0."""
    return _whole(primitives.floor, x)


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient,))
def ceil(x: Value) -> Value:
    """The least integer that is not below x, with the dtype and the sign of x: −0.5 gives −0. The gradient is 0."""
    return _whole(primitives.ceil, x)


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient,))
def trunc(x: Value) -> Value:
    """x without its fraction, with the dtype and the sign of x: −0.5 gives −0. The gradient is 0."""
    return _whole(primitives.trunc, x)


@elementwise(NUMBERS, gradients=(zero_gradient,))
def round(x: Element) -> Element:
    """The nearest integer, with the dtype and the sign of x. A tie goes to the even one: 2.5 gives 2, −0.5 gives −0.

    The parts of a complex number are rounded separately. The gradient is 0.
    """
    if isinstance(x, Complex):
        return Complex(*(primitives.round_to_even(part) for part in x))
    return _whole(primitives.round_to_even, x)


def _whole(rounding: Callable[[Value], Value], x: Value) -> Value:
    return widened(rounding)(x) if x.dtype.is_floating_point else x
