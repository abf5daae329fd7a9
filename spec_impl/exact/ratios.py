"""Work on ratios of Python integers that `numbers` needs, and that knows nothing of its classes."""

import math
from fractions import Fraction

from flint import fmpz

_LONGEST_POWER = 1 << 16  # bits; a longer power is left to a ball
_HIGHEST_ROOT = 1 << 11  # no float but 1 has a rational root of a higher degree
_LONGEST_SQUARE = 256  # bits, without its factors of 4. A root that is a tie is always shorter.
_FARTHEST_EXPONENT = 1 << 13  # far beyond every format. exp(1e8) as a ratio would take 144 million bits.


def over_one_bottom(top: int, bottom: int, other_top: int, other_bottom: int) -> tuple[int, int, int]:
    """The tops of two ratios over their least common bottom, and that bottom."""
    if bottom.bit_count() == 1 == other_bottom.bit_count():  # as for floats; a long division takes quadratic time
        shift = bottom.bit_length() - other_bottom.bit_length()
        return (top, other_top << shift, bottom) if shift > 0 else (top << -shift, other_top, other_bottom)
    common = math.lcm(bottom, other_bottom)
    return top * (common // bottom), other_top * (common // other_bottom), common


def rational_root(top: int, bottom: int) -> int | None:
    """The number that is √(top/bottom) when it is put over `bottom`, if it exists and is cheap to find."""
    product = top * bottom
    fours = ((product & -product).bit_length() - 1) // 2
    rest = product >> 2 * fours
    if rest.bit_length() > _LONGEST_SQUARE:
        return None
    root = math.isqrt(rest)
    return root << fours if root * root == rest else None


def rational_power(base: Fraction, exponent: Fraction) -> tuple[int, int] | None:
    """A positive number to a positive power, if that is a ratio of moderate length."""
    count, degree = exponent.as_integer_ratio()
    if degree > _HIGHEST_ROOT:
        return None
    top, bottom = powers = base.as_integer_ratio()
    if degree > 1:
        top, bottom = (int(fmpz(power).root(degree)) for power in powers)
        if (top**degree, bottom**degree) != powers:
            return None
    if count * (max(top, bottom).bit_length() - 1) > _LONGEST_POWER:
        return None
    return top**count, bottom**count


def lower_bound(mantissa: int, exponent: int) -> tuple[int, int, bool]:
    """The top, the bottom and the sign of mantissa·2^exponent, or of a shorter number that rounds alike.

    A zero is −0, which is the lower of the two.
    """
    size = exponent + mantissa.bit_length()
    if size > _FARTHEST_EXPONENT:
        return (1 << _FARTHEST_EXPONENT, 1, False) if mantissa > 0 else (1, 0, True)
    if mantissa and size < -_FARTHEST_EXPONENT:
        return 1, 1 << _FARTHEST_EXPONENT, mantissa < 0
    return abs(mantissa) << max(exponent, 0), 1 << max(-exponent, 0), mantissa <= 0
