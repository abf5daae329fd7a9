"""RFC 6: isinf, isnan and isfinite."""

from spec_impl.formats import Exact


def isinf(x: Exact) -> bool:
    """True where x, or either part of a complex x, is infinite."""
    return any(part.is_infinite for part in x.parts)


def isnan(x: Exact) -> bool:
    """True where x, or either part of a complex x, is NaN."""
    return any(part.is_nan for part in x.parts)


def isfinite(x: Exact) -> bool:
    """True where x is neither infinite nor NaN."""
    return all(part.is_finite for part in x.parts)
