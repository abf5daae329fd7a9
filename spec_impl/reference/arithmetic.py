"""RFC 12: add, subtract, multiply, sqrt, hypot and nextafter."""

from typing import TypeVar

from spec_impl.formats import INFINITY, NAN, ZERO, Complex, FloatFormat, Real
from spec_impl.reference.complex_arithmetic import (
    complex_sqrt,
    complex_sqrt_gradient,
    moderate_sizes,
    modulus_bound,
    ordinary_sizes,
    ordinary_x,
)

__all__ = ["moderate_sizes", "modulus_bound", "ordinary_sizes", "ordinary_x"]

_Number = TypeVar("_Number", Real, Complex)


def add(x: _Number, y: _Number) -> _Number:
    """The sum x + y."""
    return x + y


def subtract(x: _Number, y: _Number) -> _Number:
    """The difference x − y."""
    return x - y


def multiply(x: _Number, y: _Number) -> _Number:
    """The product x·y."""
    return x * y


def multiply_grad_x(y: _Number, dout: _Number) -> _Number:
    return dout * y.conjugate()


def multiply_grad_y(x: _Number, dout: _Number) -> _Number:
    return dout * x.conjugate()


def sqrt(x: _Number) -> _Number:
    """The square root of x."""
    return complex_sqrt(x) if isinstance(x, Complex) else x.sqrt()


def approximations(value: Real) -> list[Real]:
    """The furthest that an approximate float32 step may give for a value, on each side."""
    return [value * Real(2**24 + steps, 2**24) for steps in (-5, 5)]


def approximate_roots(x: Real) -> list[Real]:
    """A number within 5·2⁻²⁴ of √x, relative to its size, and then rounded."""
    return approximations(x.sqrt())


def sqrt_grad_x(x: _Number, dout: _Number) -> _Number:
    if isinstance(x, Complex):
        return complex_sqrt_gradient(x, dout)
    return NAN if x < 0 else dout.over_root(abs(x) * 4)


def hypot(x: Real, y: Real) -> Real:
    """√(x² + y²)."""
    return INFINITY if x.is_infinite or y.is_infinite else (x * x + y * y).sqrt()


def hypot_grad_x(x: Real, y: Real, dout: Real) -> Real:
    return ZERO if x.is_zero and y.is_zero else (dout * x).over_root(x * x + y * y)


def hypot_grad_y(x: Real, y: Real, dout: Real) -> Real:
    return hypot_grad_x(y, x, dout)


def nextafter(x: Real, y: Real, fmt: FloatFormat) -> Real:
    """The neighbour of x in the direction of y, in their dtype."""
    if x.is_nan or y.is_nan:
        return NAN
    if x == y:
        return y
    start = x.with_sign(y.negative) if x.is_zero else x  # the two zeros are one place
    return fmt.decode(fmt.round(start) + (1 if x < y else -1))


def nextafter_grad_x(dout: Real) -> Real:
    return dout


def nextafter_grad_y() -> Real:
    return ZERO


def regular_parts(x: Complex, y: Complex) -> bool:
    """Whether every part of x and y is finite and nonzero.

    Otherwise: some part of x or y is zero, infinite or NaN.
    """
    return all(part.is_finite and not part.is_zero for part in (*x.parts, *y.parts))


def tiny_product(x: Real, y: Real, fmt: FloatFormat) -> bool:
    """Whether |x·y| is below the smallest normal number."""
    return abs(x * y) < fmt.smallest_normal


def tiny_product_for_x(y: Real, dout: Real, fmt: FloatFormat) -> bool:
    """Whether |dout·y| is below the smallest normal number."""
    return tiny_product(dout, y, fmt)


def tiny_product_for_y(x: Real, dout: Real, fmt: FloatFormat) -> bool:
    """Whether |dout·x| is below the smallest normal number."""
    return tiny_product(dout, x, fmt)


def moderate_dout(dout: Real, fmt: FloatFormat) -> bool:
    """Whether dout is zero, or far from both overflow and underflow.

    Otherwise: dout is very large or very small for the dtype.
    The limits are 2⁻ᵏ and 2ᵏ, where k is 3 in float16, 31 in bfloat16 and float32, and 255 in float64.
    """
    return _is_moderate(dout, fmt)


def moderate_sides(x: Real, y: Real, fmt: FloatFormat) -> bool:
    """Whether x and y are far from both overflow and underflow.

    Otherwise: x or y is very large or very small for the dtype.
    The limits are 2⁻ᵏ and 2ᵏ, where k is 3 in float16, 31 in bfloat16 and float32, and 255 in float64.
    Zero counts as inside them.
    """
    return _is_moderate(x, fmt) and _is_moderate(y, fmt)


def all_moderate(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> bool:
    """Whether x, y and dout are each zero, or far from both overflow and underflow.

    Otherwise: x, y or dout is very large or very small for the dtype.
    The limits are 2⁻ᵏ and 2ᵏ, where k is 3 in float16, 31 in bfloat16 and float32, and 255 in float64.
    """
    return moderate_sides(x, y, fmt) and moderate_dout(dout, fmt)


def _is_moderate(value: Real, fmt: FloatFormat) -> bool:
    """Zero, or so far inside the range that a product or quotient of four such values is normal."""
    reach = 2.0 ** (-fmt.min_exponent // 4)
    return value.is_zero or 1 / reach <= abs(value.estimate()) <= reach  # an operand's estimate is the operand
