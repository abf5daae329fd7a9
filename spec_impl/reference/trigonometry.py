"""RFC 20: the circular functions and their inverses."""

from spec_impl import exact
from spec_impl.formats import Real
from spec_impl.reference.accuracy import finite_slope, lost_slope, near_an_end, underflow
from spec_impl.reference.arithmetic import all_moderate, moderate_dout

__all__ = ["all_moderate", "finite_slope", "lost_slope", "moderate_dout", "near_an_end", "underflow"]


def sin(x: Real) -> Real:
    """The sine of x, which is in radians."""
    return exact.sin(x)


def cos(x: Real) -> Real:
    """The cosine of x, which is in radians."""
    return exact.cos(x)


def tan(x: Real) -> Real:
    """The tangent of x, which is in radians."""
    return exact.tan(x)


def asin(x: Real) -> Real:
    """The angle from −π/2 to π/2 whose sine is x."""
    return exact.asin(x)


def acos(x: Real) -> Real:
    """The angle from 0 to π whose cosine is x."""
    return exact.acos(x)


def atan(x: Real) -> Real:
    """The angle from −π/2 to π/2 whose tangent is x."""
    return exact.atan(x)


def atan2(x: Real, y: Real) -> Real:
    """The angle, from −π to π, of the point that is x up and y to the right."""
    return exact.atan2(x, y)
