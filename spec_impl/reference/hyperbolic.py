"""RFC 21: the hyperbolic functions and their inverses."""

from spec_impl import exact
from spec_impl.formats import Real
from spec_impl.reference.accuracy import (
    amplified,
    amplified_slope,
    finite_slope,
    lost_slope,
    lost_tail,
    near_an_end,
    steep_slope,
)
from spec_impl.reference.arithmetic import moderate_dout

__all__ = [
    "amplified",
    "amplified_slope",
    "finite_slope",
    "lost_slope",
    "lost_tail",
    "moderate_dout",
    "near_an_end",
    "steep_slope",
]


def sinh(x: Real) -> Real:
    """The hyperbolic sine, (eˣ − e⁻ˣ)/2."""
    return exact.sinh(x)


def cosh(x: Real) -> Real:
    """The hyperbolic cosine, (eˣ + e⁻ˣ)/2."""
    return exact.cosh(x)


def tanh(x: Real) -> Real:
    """The hyperbolic tangent, sinh(x)/cosh(x)."""
    return exact.tanh(x)


def asinh(x: Real) -> Real:
    """The number whose hyperbolic sine is x."""
    return exact.asinh(x)


def acosh(x: Real) -> Real:
    """The number, at least 0, whose hyperbolic cosine is x."""
    return exact.acosh(x)


def atanh(x: Real) -> Real:
    """The number whose hyperbolic tangent is x."""
    return exact.atanh(x)
