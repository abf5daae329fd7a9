"""RFC 9: rounding to an integer, or to a number of decimals."""

import builtins
from functools import cache
from itertools import product

from spec_impl.formats import Complex, Exact, FloatFormat, IntFormat, Real


def floor(x: Real) -> Real:
    """The greatest integer that is at most x."""
    return x.floor()


def ceil(x: Real) -> Real:
    """The least integer that is at least x."""
    return -floor(-x)


def trunc(x: Real) -> Real:
    """x without its fraction."""
    return ceil(x) if x.negative else floor(x)


def round(x: Exact, decimals: int = 0) -> Exact:
    """The integer, or the multiple of 10^−decimals, that is nearest to x, with a tie going to the even one."""
    if isinstance(x, Real):
        return _nearest_multiple(x, decimals)
    return Complex(*(_nearest_multiple(part, decimals) for part in x.parts))


def halfway(x: Real, decimals: int = 0) -> bool:
    """Whether x is exactly halfway between two possible results.

    Otherwise: x is not exactly halfway between two possible results.
    Those are the multiples of 10^−decimals, which by default are the integers.
    """
    scaled = _scaled(x, decimals)
    return scaled.is_finite and 2 * (scaled.top % scaled.bottom) == scaled.bottom


def scaling_overflows(x: Exact, decimals: int, fmt: FloatFormat) -> bool:
    """Whether x·10^decimals is too large for the dtype.

    Otherwise: x·10^decimals is within the dtype's range.
    For a complex number, one finite part that overflows is enough.
    """
    return any(part.is_finite and abs(_scaled(part, decimals)) > fmt.largest for part in x.parts)


def far_below_a_step(x: Real, decimals: int) -> bool:
    """Whether |x|·10^decimals < 1/4.

    Otherwise: |x|·10^decimals ≥ 1/4.
    """
    return 4 * abs(_scaled(x, decimals)) < 1


def multiples_after_scaling(x: Exact, decimals: int, fmt: FloatFormat) -> list[Exact]:
    """A multiple of 10^−decimals that is nearest to x once x·10^decimals has been rounded.

    That product may be off by two roundings: its own, and that of the power of ten. If the dtype holds it exactly, only
    the nearest multiple will do, so a true tie still goes to the even one.
    """
    if isinstance(x, Real):
        return [*_multiples_after_scaling(x, decimals, fmt)]
    return [Complex(*parts) for parts in product(*(_multiples_after_scaling(part, decimals, fmt) for part in x.parts))]


def multiple_fits(x: Real, decimals: int, fmt: IntFormat) -> bool:
    """Whether the dtype can hold the nearest multiple of 10^−decimals.

    Otherwise: the dtype cannot hold the nearest multiple of 10^−decimals.
    """
    return fmt.least <= _nearest_multiple(x, decimals) <= fmt.greatest


def _nearest_multiple(x: Real, decimals: int) -> Real:
    return _scaled(builtins.round(_scaled(x, decimals)), -decimals)


def _scaled(x: Real, power: int) -> Real:
    """x·10^power."""
    if power == 0:
        return x
    return x * Real(10**power) if power > 0 else x / Real(10**-power)


def _multiples_after_scaling(x: Real, decimals: int, fmt: FloatFormat) -> list[Real]:
    if not x.is_finite:
        return [x]
    scaled, factors = _scaled(x, decimals), _rounding_errors(fmt)
    low, high = (builtins.round(scaled * factor) for factor in (factors[0], factors[-1]))
    if low == high:
        wholes = [low]
    elif fmt.nearest(scaled) == scaled:
        wholes = [builtins.round(scaled)]
    else:
        wholes = [low, *(builtins.round(scaled * factor) for factor in factors[1:-1]), high]
    return [_scaled(whole, -decimals) for whole in wholes]


@cache
def _rounding_errors(fmt: FloatFormat) -> list[Real]:
    """The factors by which up to two roundings can change a number, in order. Neighbours are at most 1 ULP apart."""
    down, up = 1 - fmt.unit_roundoff, 1 + fmt.unit_roundoff
    return [down * down, down, Real(1), up, up * up]
