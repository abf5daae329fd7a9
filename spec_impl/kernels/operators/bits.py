"""Bitwise and logical operators, and positive. A traced bool has one bit, so one instruction serves both families."""

from spec_impl.kernels.dtypes import BOOL, INTEGERS, NUMBERS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import upstream_gradient
from spec_impl.kernels.trace.value import Element, Value


@elementwise(BOOL + INTEGERS)
def bitwise_and(x: Value, y: Value) -> Value:
    """The bits that are set in both x and y, in two's complement. A bool is one bit."""
    return x & y


@elementwise(BOOL + INTEGERS)
def bitwise_or(x: Value, y: Value) -> Value:
    """The bits that are set in x, in y or in both, in two's complement. A bool is one bit."""
    return x | y


@elementwise(BOOL + INTEGERS)
def bitwise_xor(x: Value, y: Value) -> Value:
    """The bits in which x and y differ, in two's complement. A bool is one bit."""
    return x ^ y


@elementwise(BOOL + INTEGERS)
def bitwise_invert(x: Value) -> Value:
    """x with every bit flipped: −1 − x in a signed dtype, MAX − x in an unsigned one, and `not x` for a bool."""
    return ~x


@elementwise(BOOL)
def logical_and(x: Value, y: Value) -> Value:
    """Whether x and y are both true. The operands must be bool."""
    return x & y


@elementwise(BOOL)
def logical_or(x: Value, y: Value) -> Value:
    """Whether at least one of x and y is true. The operands must be bool."""
    return x | y


@elementwise(BOOL)
def logical_xor(x: Value, y: Value) -> Value:
    """Whether exactly one of x and y is true. The operands must be bool."""
    return x ^ y


@elementwise(BOOL)
def logical_not(x: Value) -> Value:
    """Whether x is false. The operand must be bool."""
    return ~x


@elementwise(NUMBERS, gradients=(upstream_gradient,))
def positive(x: Element) -> Element:
    """A copy of x, bit for bit. The gradient is `dout`."""
    return x
