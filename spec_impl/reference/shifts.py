"""RFC 13: shifts, as products and quotients with powers of two."""

from spec_impl.formats import IntFormat, Real, power_of_two


def bitwise_left_shift(x: Real, y: Real, fmt: IntFormat) -> Real:
    """x·2ʸ, without the bits that do not fit."""
    return x * _scale(y, fmt)


def bitwise_right_shift(x: Real, y: Real, fmt: IntFormat) -> Real:
    """floor(x / 2ʸ)."""
    return (x / _scale(y, fmt)).floor()


def _scale(y: Real, fmt: IntFormat) -> Real:
    """2^y. No result changes once y has reached the width, so the width stands for every count outside it."""
    return power_of_two(int(y) if within_width(y, fmt) else fmt.bits)


def within_width(y: Real, fmt: IntFormat) -> bool:
    """Whether y is from 0 to n − 1, where the dtype has n bits.

    Otherwise: y is not from 0 to n − 1, where the dtype has n bits.
    """
    return 0 <= int(y) < fmt.bits


def shifted_fits(x: Real, y: Real, fmt: IntFormat) -> bool:
    """Whether the dtype can hold x·2ʸ.

    Otherwise: the dtype cannot hold x·2ʸ.
    """
    return fmt.least <= bitwise_left_shift(x, y, fmt) <= fmt.greatest
