"""The results that a sum of exact terms accepts, whatever the order of summation."""

from collections.abc import Sequence
from math import prod
from typing import Any

from numpy.typing import NDArray

from spec_impl.formats import (
    ZERO,
    Accepted,
    Alternatives,
    Complex,
    Exact,
    FloatFormat,
    Format,
    Real,
    every_nan,
    range_around,
)
from spec_impl.reference.tensordot import summation_bound, total

Summands = NDArray[Any]  # of exact numbers, with each sum's along the last axis


def totals(terms: Summands) -> list[Exact]:
    return list(map(total, _as_lists(terms)))


def accepted_sums(fmt: Format, terms: Summands, flushes: bool, extra: Summands | None = None) -> Accepted:
    """Each sum may also be out by the sizes of its `extra` terms, such as those that flushing an operand loses."""
    if not isinstance(part := fmt.part, FloatFormat):
        return Accepted.rounded(fmt, totals(terms))
    sums = _as_lists(terms)
    slack = [ZERO] * len(sums) if extra is None else [_magnitude(_gathered(each)) for each in _as_lists(extra)]
    return Accepted.from_ranges(fmt, [_float_sum(fmt, part, *each, flushes) for each in zip(sums, slack, strict=True)])


def _as_lists(terms: Summands) -> list[list[Exact]]:
    return list(terms.reshape(prod(terms.shape[:-1]), terms.shape[-1]).tolist())


def _float_sum(fmt: Format, part: FloatFormat, terms: Sequence[Exact], slack: Real, flushes: bool) -> Alternatives:
    count, terms = len(terms), _gathered(terms)
    is_complex, magnitude = fmt.parts == 2, _magnitude(terms)
    bound = summation_bound(count, magnitude, part, is_complex, flushes) + slack
    exact = (Complex.of(total(terms)) if is_complex else total(terms)).parts
    not_finite = (part.max_rank + 1, part.min_rank - 1)
    any_not_finite = [[not_finite, part.ends], [part.ends, not_finite]] if is_complex else [[not_finite]]
    may_overflow = magnitude + bound > part.largest
    if all(value.is_finite for value in exact):
        near = [range_around(part, value, bound) for value in exact]
        return [near, *any_not_finite] if may_overflow else [near]
    if is_complex:
        return any_not_finite
    if exact[0].is_nan:
        return [[every_nan(part)]]
    # The finite terms may overflow to the opposite infinity first.
    infinity = [(part.round(exact[0]),) * 2]
    return [infinity, [every_nan(part)]] if may_overflow else [infinity]


def _gathered(terms: Sequence[Exact]) -> Sequence[Exact]:
    """A long sum is often of one number, which is quicker to multiply."""
    is_constant = len(terms) > 1 and isinstance(terms[0], Real) and all(term is terms[0] for term in terms)
    return [terms[0] * len(terms)] if is_constant else terms


def _magnitude(terms: Sequence[Exact]) -> Real:
    """The sum of the finite terms' moduli."""
    return sum((size for size in map(abs, terms) if size.is_finite), ZERO)
