"""RFC 9: rounding to an integer."""

from spec_impl.formats import Real


def floor(x: Real) -> Real:
    return x.floor()
