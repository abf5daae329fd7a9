"""RFC 8: divide, trunc_divide and fmod. The truncated pair is RFC 4's floored pair on magnitudes."""

from spec_impl.formats import FloatFormat, Real
from spec_impl.reference import floor_divide as floored
from spec_impl.reference.arithmetic import all_moderate as all_moderate


def divide(x: Real, y: Real) -> Real:
    return x / y


def trunc_divide(x: Real, y: Real) -> Real:
    return _signed(abs(x / y).floor(), x, y)


def fmod(x: Real, y: Real) -> Real:
    return floored.remainder(abs(x), abs(y)).with_sign(x.negative)


def fmod_grad_x(dout: Real) -> Real:
    """Also where x is 0, at which `abs` has no slope."""
    return dout


def fmod_grad_y(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> Real:
    return -dout * fmt.nearest(trunc_divide(x, y))


def tiny_quotient(x: Real, y: Real, fmt: FloatFormat) -> bool:
    return abs(x / y) < fmt.smallest_normal


def small_truncation(x: Real, y: Real, fmt: FloatFormat) -> bool:
    return floored.small_quotient(abs(x), abs(y), fmt)


def truncation_rounded_inward(x: Real, y: Real, fmt: FloatFormat) -> Real:
    return _signed(floored.floor_rounded_down(abs(x), abs(y), fmt), x, y)


def truncation_of_rounded_quotient(x: Real, y: Real, fmt: FloatFormat) -> list[Real]:
    return [_signed(k, x, y) for k in floored.floor_of_rounded_quotient(abs(x), abs(y), fmt)]


def permitted_fmod_slopes(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> list[Real]:
    return floored.permitted_slopes(abs(x), abs(y), _signed(dout, x, y), fmt)


def _signed(value: Real, x: Real, y: Real) -> Real:
    """The value, negated where x / y is negative."""
    return -value if x.negative != y.negative else value
