"""RFC 2: sgn."""

from spec_impl.formats import NAN, ONE, ZERO, Complex, Exact, FloatFormat, Real


def sgn(x: Exact) -> Exact:
    """0 for 0, and otherwise x/|x|, for real and complex x."""
    if isinstance(x, Real):
        return x if x.is_zero or x.is_nan else ONE.with_sign(x.negative)
    norm = x.norm
    if norm.is_finite:
        return x if norm.is_zero else _over_root(x, norm)
    has_limit = x.real.is_finite or x.imag.is_finite
    return infinite_direction(x) if norm.is_infinite and has_limit else Complex(NAN, NAN)


def infinite_direction(x: Complex) -> Exact:
    """The direction of x, with each infinite part taken as ±1 and any other as ±0."""
    return sgn(Complex(*((ONE if part.is_infinite else ZERO).with_sign(part.negative) for part in x.parts)))


def sgn_grad_x(x: Exact, dout: Exact) -> Exact:
    if isinstance(x, Real) or isinstance(dout, Real):
        return ZERO
    norm = x.norm
    if norm.is_zero:
        return Complex(ZERO, ZERO)
    # (g − s²·conj(g)) / 2|z| is the part of g across z, over |z|: i·z·Im(g·conj(z)) / |z|³.
    across = Complex(ZERO, (dout * x.conjugate()).imag)
    return _over_root(x * across, norm * norm * norm)


def sgn_gradient_bound(x: Complex, dout: Complex, fmt: FloatFormat) -> Real:
    """16·|dout| / |x| times the unit roundoff, plus twice the smallest subnormal.

    The unit roundoff is 2⁻²⁴ in complex64, and 2⁻⁵³ in complex128.
    The limit is for each part.
    """
    return fmt.unit_roundoff * 16 * (dout.norm / x.norm).sqrt() + fmt.smallest_subnormal * 2


def well_scaled(x: Complex, dout: Complex, fmt: FloatFormat) -> bool:
    """Whether |x| and |dout| are at least a factor of 16 inside the range of normal numbers.

    Otherwise: |x| or |dout| is outside the range of normal numbers, or within a factor of 16 of its ends.
    """
    low, high = fmt.smallest_normal * 16, fmt.largest / 16
    return all(low * low <= value.norm <= high * high for value in (x, dout))


def slope_overflows(x: Complex, dout: Complex, fmt: FloatFormat) -> bool:
    """Whether |dout| / |x| overflows.

    Otherwise: |dout| / |x| does not overflow.
    """
    return dout.norm > x.norm * fmt.largest * fmt.largest


def _over_root(value: Complex, square: Real) -> Complex:
    return Complex(*(part.over_root(square) for part in value.parts))
