"""The results that a sum of exact terms accepts, whatever the order of summation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spec_impl.check.accepted import Accepted, from_ranges, range_around
from spec_impl.formats import ZERO, Exact, FloatFormat, Format, Ranks, Real, decode_array, encode
from spec_impl.reference.tensordot import Array, summation_bound, total

Alternatives = list[list[tuple[int, int]]]


def accepted_sums(fmt: Format, terms: Array, flushes: bool, lost: Array | None = None) -> Accepted:
    """`terms` has a row for each sum. `lost` has the terms that vanish if subnormal operands are flushed."""
    rows = terms.reshape(int(np.prod(terms.shape[:-1])), terms.shape[-1]).tolist()
    if not isinstance(part := fmt.part, FloatFormat):
        return _wrapped(fmt, list(map(total, rows)))
    slack = (
        [ZERO] * len(rows) if lost is None else list(map(_magnitude, lost.reshape(len(rows), lost.shape[-1]).tolist()))
    )
    sums = [(len(row), total(row), _magnitude(row), extra) for row, extra in zip(rows, slack, strict=True)]
    return from_ranges(fmt, [_float_sum(fmt, part, flushes, *each) for each in sums])


def accepted_products(
    fmt: Format, x: Ranks, y: Ranks, products: Callable[[Array, Array], Array], flushes: bool
) -> Accepted:
    """`products` gives the terms of one call's sums along a last axis. The ranks have an axis for the calls."""

    def terms(left: Ranks, right: Ranks) -> Array:
        pairs = zip(left, right, strict=True)
        return np.stack([products(decode_array(fmt, a), decode_array(fmt, b)) for a, b in pairs])

    lost = None
    if flushes:
        tiny_x, tiny_y = (np.where(fmt.part.is_subnormal(ranks), ranks, 0) for ranks in (x, y))
        lost = np.concatenate([terms(tiny_x, y), terms(x, tiny_y)], axis=-1)
    return accepted_sums(fmt, terms(x, y), flushes, lost)


def accepted_additions(fmt: Format, x: Ranks, add_up: Callable[[Array], Array], flushes: bool) -> Accepted:
    """`add_up` does nothing but add one call's values, so it also finds each sum's magnitude and number of terms."""

    def sums(stack: Array) -> list[Any]:
        return [value for number in range(len(stack)) for value in add_up(stack[number, ...]).flat]

    if not isinstance(part := fmt.part, FloatFormat):
        return _wrapped(fmt, list(map(Real.of, sums(x[..., 0].astype(object)))))
    counts = list(map(int, sums(np.ones(x.shape[:-1], object))))
    accepted = []
    for ranks in np.split(x, fmt.parts, axis=-1):  # the parts of complex numbers never meet
        moduli = np.maximum(ranks, ~ranks)
        finite = np.where(moduli <= part.max_rank, moduli, 0)
        facts = zip(counts, sums(decode_array(part, ranks)), sums(decode_array(part, finite)), strict=True)
        accepted.append(from_ranges(part, [_float_sum(part, part, flushes, *each) for each in facts]))
    return replace(Accepted.pair(*accepted), fmt=fmt) if fmt.parts == 2 else accepted[0]


def conjugated(fmt: Format, ranks: Ranks) -> Ranks:
    return np.concatenate([ranks[..., :1], fmt.part.negate(ranks[..., 1:])], axis=-1)


def _wrapped(fmt: Format, sums: Sequence[Exact]) -> Accepted:
    return Accepted.exactly(fmt, np.array([encode(fmt, value) for value in sums], np.int64).reshape(-1, 1, 1))


def _float_sum(
    fmt: Format, part: FloatFormat, flushes: bool, count: int, value: Exact, magnitude: Real, slack: Real = ZERO
) -> Alternatives:
    underflow = part.smallest_normal * 2 if flushes else part.smallest_subnormal
    bound = summation_bound(count, magnitude, part, fmt.parts == 2, underflow) + slack
    exact = [*value.parts, ZERO][: fmt.parts]
    is_finite = all(value.is_finite for value in exact)
    nan, not_finite = (part.last_number + 1, ~part.last_number - 1), (part.max_rank + 1, part.min_rank - 1)
    any_not_finite = [[not_finite]] if fmt.parts == 1 else [[not_finite, part.ends], [part.ends, not_finite]]
    may_overflow = magnitude + bound > part.largest
    if is_finite:
        return [[range_around(part, value, bound) for value in exact], *any_not_finite * may_overflow]
    if fmt.parts == 2:
        return any_not_finite
    # The finite terms may overflow to the opposite infinity first.
    rank = part.round(exact[0])
    return [[nan]] if exact[0].is_nan else [[(rank, rank)], *[[nan]] * may_overflow]


def _magnitude(terms: Sequence[Exact]) -> Real:
    """The sum of the finite terms' moduli."""
    return sum((size for size in map(abs, terms) if size.is_finite), ZERO)
