"""RFC 11: the comparisons. Exact numbers compare as IEEE 754's do: the zeros are equal, and a NaN is unordered."""

from spec_impl.formats import Exact, Real


def equal(x: Exact, y: Exact) -> bool:
    """True where x = y, so false beside a NaN."""
    return all(left == right for left, right in zip(x.parts, y.parts, strict=True))


def not_equal(x: Exact, y: Exact) -> bool:
    """True where x ≠ y, so true beside a NaN."""
    return not equal(x, y)


def less(x: Real, y: Real) -> bool:
    """True where x < y."""
    return x < y


def less_equal(x: Real, y: Real) -> bool:
    """True where x ≤ y."""
    return x <= y


def greater(x: Real, y: Real) -> bool:
    """True where x > y."""
    return x > y


def greater_equal(x: Real, y: Real) -> bool:
    """True where x ≥ y."""
    return x >= y
