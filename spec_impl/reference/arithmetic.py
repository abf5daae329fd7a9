"""RFC 12: add, subtract, multiply, sqrt, hypot and nextafter."""

from spec_impl.formats import INFINITY, Real


def hypot(x: Real, y: Real) -> Real:
    return INFINITY if x.is_infinite or y.is_infinite else (x * x + y * y).sqrt()
