"""Sets of inputs that are alike in sign and size. A kernel may look over its arrays and take a short cut."""

from collections.abc import Iterator

import numpy as np

from spec_impl.formats import FloatFormat, Index, IntFormat, Mask, Ranks, RealFormat
from spec_impl.generate import values
from spec_impl.oracle import ElementInputs

_MOST_OPERANDS = 2  # that are sorted into bands; each more would multiply the calls by four


def bands(inputs: ElementInputs, order: Index) -> list[Index]:
    """The finite inputs, all together and then by the band of each operand's real part. Each set keeps the `order`."""
    columns = [(inputs.format_of(name).part, column[order]) for name, column in inputs.columns.items()]
    is_finite = np.all(
        [((part.min_rank <= ranks) & (ranks <= part.max_rank)).all(1) for part, ranks in columns], axis=0
    )
    band = sum(4**at * _band(part, ranks[:, 0]) for at, (part, ranks) in enumerate(columns[:_MOST_OPERANDS]))
    sets = [order[is_finite], *(order[is_finite & (band == each)] for each in np.unique(band))]
    return sets + [order[fits] for fits in _fitting_narrower(columns) if fits.any()]


def _fitting_narrower(columns: list[tuple[RealFormat, Ranks]]) -> Iterator[Mask]:
    """Yields where every operand fits an integer of half the width: a signed one, and then an unsigned one."""
    if all(isinstance(part, IntFormat) and part.bits > 8 for part, _ in columns):
        for share in (0.5, 0):  # of the range that is negative
            ranges = [(ranks[:, 0], part.zero, 2 ** (part.bits // 2)) for part, ranks in columns]
            inside = [
                (ranks >= max(zero - int(share * size), -(2**63))) & (ranks < zero + int((1 - share) * size))
                for ranks, zero, size in ranges
            ]
            yield np.all(inside, axis=0)


def _band(fmt: RealFormat, ranks: Ranks) -> Index:
    """Returns a number from 0 to 3, by the sign and by whether a type of half the width has the range."""
    limit = 2 ** (-fmt.min_exponent // 8) if isinstance(fmt, FloatFormat) else 2 ** max(fmt.bits // 2 - 1, 0)
    (edge,) = values.ranks_of(fmt, [limit])
    is_negative = ranks < fmt.zero
    return np.asarray(2 * is_negative + (np.where(is_negative, ~ranks, ranks) >= edge))
