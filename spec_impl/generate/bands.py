"""Sets of inputs that are alike in sign and size. A kernel may look over its arrays and take a short cut."""

import numpy as np

from spec_impl.formats import FloatFormat, Index, Ranks, RealFormat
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
    return [order[is_finite], *(order[is_finite & (band == each)] for each in np.unique(band))]


def _band(fmt: RealFormat, ranks: Ranks) -> Index:
    """From 0 to 3, by the sign and by whether a type of half the width has the range."""
    limit = 2 ** (-fmt.min_exponent // 8) if isinstance(fmt, FloatFormat) else 2 ** max(fmt.bits // 2 - 1, 0)
    (edge,) = values.ranks_of(fmt, [limit])
    is_negative = ranks < fmt.zero
    return np.asarray(2 * is_negative + (np.where(is_negative, ~ranks, ranks) >= edge))
