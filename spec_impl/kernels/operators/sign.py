"""abs, negative and signbit. On real floats they touch only the sign bit, a NaN's included."""

from spec_impl.kernels.dtypes import FLOATS, NUMBERS
from spec_impl.kernels.elementwise import elementwise
from spec_impl.kernels.trace.floats import negate, sign_bit
from spec_impl.kernels.trace.value import Complex, Element, Value


def negative_grad(x: Element, dout: Element) -> Element:
    return negative(dout)


@elementwise(NUMBERS, gradients=(negative_grad,))
def negative(x: Element) -> Element:
    """−x. A float's sign bit is flipped, also in a zero or a NaN, and so is that of each part of a complex number.

    Integers wrap: the smallest signed one is its own negative, and uint8 1 gives 255. The gradient is `−dout`.
    """
    return Complex(*map(negate, x)) if isinstance(x, Complex) else negate(x)


@elementwise(FLOATS)
def signbit(x: Value) -> Value:
    """Whether the sign bit is set. Unlike `x < 0`, it is true for −0 and for a NaN with that bit."""
    return sign_bit(x)
