"""Exact numbers in decimal."""

from decimal import ROUND_DOWN, Context, Decimal, Inexact

from spec_impl.exact import Complex, Real
from spec_impl.exact.complex import Exact
from spec_impl.exact.numbers import Ball

_DIGITS = 30
_FARTHEST_POWER = 1000  # of ten, well inside the range in which an enclosure is the number's own


def exact_text(value: Exact | bool) -> str:
    """Every digit, or the first thirty and an ellipsis. `≈` marks an irrational number, rounded to thirty."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, Complex):
        real, imag = map(exact_text, value.parts)
        return f"{real} {'-' if imag[0] == '-' else '+'} {imag.removeprefix('-')}j"
    if isinstance(value, Ball):
        return _certain_digits(value) or value.digits(_DIGITS)
    return _digits(value) if value.is_finite else repr(value)


def _digits(value: Real) -> str:
    context = Context(prec=_DIGITS, rounding=ROUND_DOWN)
    quotient = context.divide(Decimal(value.top), Decimal(value.bottom))
    is_cut = context.flags[Inexact]
    quotient = quotient if is_cut else quotient.normalize(context)
    digits, mark, exponent = format(quotient, "f" if -7 < quotient.adjusted() < _DIGITS else "e").partition("e")
    return f"{'-' if value.negative else ''}{digits}{'…' if is_cut else ''}{mark}{exponent}"


def _certain_digits(value: Ball) -> str:
    limit = Real(10**_FARTHEST_POWER)
    for low, high in value.enclosures():
        if all(1 / limit < abs(end) < limit for end in (low, high)) and (text := _digits(low)) == _digits(high):
            return text
    return ""
