"""Values that are like some others and shorter to write. Each line of a table has a value in each of its formats."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from spec_impl.formats import FloatFormat, Ranks, Real, RealFormat, part_text, power_of_two
from spec_impl.generate.values import everyday, ranks_of

_COMPARED = 2000  # lines; a pool starts with its simplest kinds

Formats = Sequence[RealFormat]


def simplest_first(formats: Formats, table: Ranks) -> list[int]:
    """The numbers of the first lines, from the shortest to write."""
    costs = [_cost(formats, line) for line in table[:_COMPARED].tolist()]
    return sorted(range(len(costs)), key=costs.__getitem__)


def simpler_lines(formats: Formats, line: Ranks) -> Ranks:
    """Lines that are like this one and shorter to write, from the shortest."""
    cost = _cost(formats, line.tolist())
    costs = sorted((_cost(formats, other), other) for other in set(_neighbours(formats, line.tolist())))
    lines = [other for its_cost, other in costs if its_cost < cost]
    return np.array(lines, np.int64).reshape(len(lines), len(line))


def _neighbours(formats: Formats, line: list[int]) -> Iterator[tuple[int, ...]]:
    """The line with one value made simpler, or with all its floats scaled alike."""
    for slot, (fmt, rank) in enumerate(zip(formats, line, strict=True)):
        for other in (fmt.zero, *everyday(fmt).tolist(), *_simpler(fmt, rank)):
            yield (*line[:slot], other, *line[slot + 1 :])
    for scale in (power_of_two(sign * 2**step) for step in range(10) for sign in (1, -1)):
        yield tuple(
            fmt.round(fmt.decode(rank) * scale) if isinstance(fmt, FloatFormat) else rank
            for fmt, rank in zip(formats, line, strict=True)
        )


def _simpler(fmt: RealFormat, rank: int) -> list[int]:
    value = fmt.decode(rank)
    if not isinstance(fmt, FloatFormat):
        whole = int(value)
        shorter = [
            int(value / 2),
            int(value / 10),
            whole - 1,
            whole + 1,
            -whole,
            (1 << (whole - 2).bit_length() >> 1) + 1,
        ]
        return [other + fmt.zero for other in shorter if fmt.least <= other <= fmt.greatest]
    if not value.is_finite:
        return [fmt.round(value), fmt.round(abs(value))]
    number = float(value)
    rounded = [float(f"{number:.{digits}e}") for digits in range(8)]
    return [*ranks_of(fmt, [*rounded, number / 10]).tolist(), fmt.round(abs(value)), fmt.round(Real.of(number).floor())]


def _cost(formats: Formats, line: Sequence[int]) -> tuple[int, int]:
    """Shorter text first, and then values nearer 0 for integers and nearer 1 for floats."""
    costs = list(map(_cost_of_value, formats, line))
    return sum(length for length, _ in costs), sum(distance for _, distance in costs)


@lru_cache(2**14)
def _cost_of_value(fmt: RealFormat, rank: int) -> tuple[int, int]:
    length = len(part_text(fmt, rank))
    if not isinstance(fmt, FloatFormat):
        return length, abs(rank - fmt.zero)
    size, one = max(rank, ~rank), fmt.normal_rank * (1 - fmt.min_exponent)
    is_odd = 0 < size < fmt.normal_rank or fmt.last_number < size != fmt.quiet_nan  # a subnormal, or a NaN's payload
    return length + 4 if is_odd else length, abs(size - one)
