"""RFC 21: the hyperbolic functions and their inverses."""

from spec_impl import exact
from spec_impl.formats import Real
from spec_impl.reference.accuracy import amplified, amplified_slope, finite_slope, lost_slope, lost_tail, near_an_end
from spec_impl.reference.arithmetic import moderate_dout

__all__ = ["amplified", "amplified_slope", "finite_slope", "lost_slope", "lost_tail", "moderate_dout", "near_an_end"]


def sinh(x: Real) -> Real:
    return exact.sinh(x)


def cosh(x: Real) -> Real:
    return exact.cosh(x)


def tanh(x: Real) -> Real:
    return exact.tanh(x)


def asinh(x: Real) -> Real:
    return exact.asinh(x)


def acosh(x: Real) -> Real:
    return exact.acosh(x)


def atanh(x: Real) -> Real:
    return exact.atanh(x)
