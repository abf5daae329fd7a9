"""RFC 20: the circular functions and their inverses."""

from spec_impl import exact
from spec_impl.formats import Real
from spec_impl.reference.accuracy import finite_slope, lost_slope, near_an_end, underflow
from spec_impl.reference.arithmetic import all_moderate, moderate_dout

__all__ = ["all_moderate", "finite_slope", "lost_slope", "moderate_dout", "near_an_end", "underflow"]


def sin(x: Real) -> Real:
    return exact.sin(x)


def cos(x: Real) -> Real:
    return exact.cos(x)


def tan(x: Real) -> Real:
    return exact.tan(x)


def asin(x: Real) -> Real:
    return exact.asin(x)


def acos(x: Real) -> Real:
    return exact.acos(x)


def atan(x: Real) -> Real:
    return exact.atan(x)


def atan2(x: Real, y: Real) -> Real:
    return exact.atan2(x, y)
