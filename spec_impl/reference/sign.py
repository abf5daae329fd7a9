"""RFC 7: abs, negative and signbit."""

from spec_impl.formats import ZERO, Complex, Exact, FloatFormat, Real
from spec_impl.reference.arithmetic import hypot


def abs(x: Exact) -> Real:
    """x without its sign, or the modulus of a complex x."""
    return x.with_sign(False) if isinstance(x, Real) else hypot(x.real, x.imag)


def abs_grad_x(x: Exact, dout: Real) -> Exact:
    if isinstance(x, Real):
        return ZERO if x.is_zero else -dout if x.negative else dout
    norm = x.norm
    if norm.is_zero:
        return Complex(ZERO, ZERO)
    return Complex(*((dout * part).over_root(norm) for part in x.parts))


def abs_gradient_bound(dout: Real, fmt: FloatFormat) -> Real:
    """8·|dout| times the unit roundoff, plus the smallest subnormal.

    The unit roundoff is 2⁻²⁴ in complex64, and 2⁻⁵³ in complex128.
    The limit is for each part.
    """
    return fmt.unit_roundoff * 8 * abs(dout) + fmt.smallest_subnormal


def negative(x: Exact) -> Exact:
    """−x."""
    return -x


def signbit(x: Real) -> bool:
    """True where the sign bit of x is set, as it is in −0."""
    return x.negative


def normal_modulus(x: Complex, fmt: FloatFormat) -> bool:
    """Whether |x| is at least a factor of 16 inside the range of normal numbers.

    Otherwise: |x| is outside the range of normal numbers, or within a factor of 16 of its ends.
    """
    low, high = fmt.smallest_normal * 16, fmt.largest / 16
    return low * low <= x.norm <= high * high
