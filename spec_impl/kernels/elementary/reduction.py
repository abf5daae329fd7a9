"""The remainder of an angle of any size after a multiple of π or of π/2. It keeps its relative accuracy near 0."""

from collections.abc import Iterator

from spec_impl.kernels.elementary.coefficients import INVERSE_PI_28, INVERSE_PI_48, PI, PI_REST
from spec_impl.kernels.elementary.pairs import Number, Pair, high, like
from spec_impl.kernels.trace.primitives import fma, round_to_even, usually_several, where
from spec_impl.kernels.trace.value import Value

_ROUNDER = 1.5 * 2.0**52  # a sum with this is rounded to an integer, which its last bits then hold
_HUGE = 2.0**30
_WINDOW = 5  # digits of 48 bits. No float64 is nearer than 2^−61 to a multiple of π/2, so these are enough.


def reduced(x: Number, step: float, offset: float = 0) -> tuple[Number, Value]:
    """r and n such that x = (n + offset)·step·π + r, with the least |r|. n is given as −0 if it is odd, and else +0.

    x is not negative, and has no low part. `step` is 1 or 1/2, and `offset` is 0 or 1/2.
    """
    is_huge = high(x) >= _HUGE

    def moderate() -> list[Value]:
        return _flattened(*_by_subtraction(x, step, offset))

    def general() -> list[Value]:
        huge = _flattened(*_by_digits(x, step, offset))
        return [where(is_huge, *choices) for choices in zip(huge, moderate(), strict=True)]

    *parts, shifted = usually_several(~is_huge, moderate, general)
    parity = (shifted.bits << 63).view(shifted.dtype)
    if isinstance(x, Value):
        return parts[0], parity
    return Pair(*parts), parity


def _flattened(rest: Value | Pair, shifted: Value) -> list[Value]:
    return [rest, shifted] if isinstance(rest, Value) else [*rest.parts(), shifted]


def _by_subtraction(x: Number, step: float, offset: float) -> tuple[Number, Value]:
    """r, and n + _ROUNDER, by Cody and Waite's method."""
    angle, inverse = high(x), 1 / (step * PI)
    shifted = fma(angle, inverse, -offset) + _ROUNDER if offset else fma(angle, inverse, _ROUNDER)
    steps = (shifted - _ROUNDER) + offset if offset else shifted - _ROUNDER
    rest = fma(steps, -step * PI, angle)
    if isinstance(x, Value):
        return fma(steps, -step * PI_REST, rest), shifted
    # The fma is exact, unless the offset has taken a small angle further from 0.
    lost = angle - fma(steps, step * PI, rest) if offset else None
    return (Pair(rest, lost) + Pair(steps) * PI_REST.times(-step)).normalised(), shifted


def _by_digits(x: Number, step: float, offset: float) -> tuple[Number, Value]:
    """The same by Payne and Hanek's method, which multiplies by the digits of 1/π and keeps only the fraction.

    Whole numbers leave the sum after each term. So it is exact for as long as later terms can cancel it.
    """
    fraction, shifted = like(x, -offset), high(x).constant(_ROUNDER)
    for term in _float32_terms(x, step) if isinstance(x, Value) else _float64_terms(x.high, step):
        fraction = fraction + fma(round_to_even(term * 0.5), -2, term)
        whole = round_to_even(high(fraction))
        if isinstance(fraction, Value):
            fraction = fraction - whole
        else:
            fraction = Pair(fraction.high - whole) + fraction.parts()[1]
        shifted += whole
    return fraction * PI.times(step), shifted


def _float32_terms(x: Value, step: float) -> Iterator[Value]:
    """Exact terms of x / (step·π), from the largest down, for an x of 24 bits."""
    for place, digit in enumerate(INVERSE_PI_28, start=1):
        yield x * (digit * 2.0 ** (-28 * place) / step)


def _float64_terms(x: Value, step: float) -> Iterator[Value]:
    """The same for any x, without the first digits of 1/π, whose products with it are even integers."""
    digits = [x.constant(float(digit)) for digit in INVERSE_PI_48]
    for skip in (16, 8, 4, 2, 1):  # a binary search for the first digit that matters, which needs no table in memory
        can_skip = x >= 2.0 ** (53 + 48 * skip)
        x = where(can_skip, x * 2.0 ** (-48 * skip), x)
        later = digits[skip:]
        kept = digits[: skip - 1 + _WINDOW]
        digits = [where(can_skip, later[i], digit) if i < len(later) else digit for i, digit in enumerate(kept)]
    for place, digit in enumerate(digits, start=1):
        yield from (Pair(x * (2.0 ** (-48 * place) / step)) * digit).parts()
