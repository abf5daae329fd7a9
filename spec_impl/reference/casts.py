"""RFC 14: astype. Whatever a function gives is rounded once to `to`, and wraps if that is an integer dtype."""

from itertools import product

from spec_impl.formats import (
    BOOL,
    FLOAT32,
    FLOAT64,
    ZERO,
    Complex,
    Exact,
    FloatFormat,
    Format,
    IntFormat,
    Real,
    RealFormat,
)
from spec_impl.reference.rounding import trunc


def astype(x: Exact, fmt: RealFormat, to: Format) -> Exact | bool:
    """x in another dtype: rounded to a float, or truncated to an integer."""
    if to == BOOL:
        return not all(part.is_zero for part in x.parts)
    if isinstance(x, Real) and isinstance(fmt, FloatFormat) and isinstance(to, IntFormat):
        return ZERO if x.is_nan else _clamped(trunc(x), to)
    return x


def fits(x: Real, to: Format) -> bool:
    """Whether x is in the range of the new dtype.

    Otherwise: x is outside the range of the new dtype.
    For an integer dtype x is truncated first, and for a float it is rounded first.
    """
    if isinstance(part := to.part, IntFormat):
        return part.least - 1 < x < part.greatest + 1
    return not (x.is_nan or part.overflows(x))


def meets_false_tie(x: Real, to: Format) -> bool:
    """Whether rounding x twice, through a wider float, would change the result.

    Otherwise: rounding x twice, through a wider float, would not change the result.
    The wider float is float32 if the new dtype is narrower than that, and otherwise float64.
    """
    stop = FLOAT32 if to.part.bits < 32 else FLOAT64
    return to.part.round(stop.nearest(x)) != to.part.round(x)


def largest_of_that_sign(x: Real, to: FloatFormat) -> Real:
    """The new dtype's largest finite value, with the sign of x."""
    return to.largest.with_sign(x.negative)


def size_or_smallest(x: Real, to: FloatFormat) -> Real:
    """The size of x, or the new dtype's smallest value if that is greater."""
    return max(abs(x), to.smallest_subnormal)


def tiny_for_the_destination(x: Exact, to: Format) -> bool:
    """Whether x, or a part of it, is nonzero and below the new dtype's smallest normal number.

    Otherwise: x is not below the new dtype's smallest normal number.
    """
    return any(_is_tiny(part, to) for part in x.parts)


def tiny_parts_kept_or_zeroed(x: Exact, to: Format) -> list[Exact]:
    """The correctly rounded value, in which a zero may replace each part that is below the smallest normal number."""
    choices = [[part, ZERO, -ZERO] if _is_tiny(part, to) else [part] for part in x.parts]
    return [Complex(*parts) if len(parts) == 2 else parts[0] for parts in product(*choices)]


def _is_tiny(x: Real, to: Format) -> bool:
    return isinstance(to.part, FloatFormat) and 0 < abs(x) < to.part.smallest_normal


def _clamped(x: Real, to: IntFormat) -> Real:
    return min(max(x, Real.of(to.least)), Real.of(to.greatest))
