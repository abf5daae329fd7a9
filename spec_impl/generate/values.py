"""The kinds of input that find bugs. No value is here for the sake of one known fault."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache

import numpy as np
from numpy.random import Generator

from spec_impl.formats import BOOL, FloatFormat, Format, Ranks, Real, RealFormat, power_of_two
from spec_impl.spec.classes import Class
from spec_impl.spec.model import ClauseRow
from spec_impl.spec.signature import Signature

_EVERYDAY = ("1", "2", "3", "5", "7", "10", "49", "100", "1000", "0.5", "1.5", "2.5", "0.1", "0.3", "0.001")


def plain(fmt: Format, position: int = 0) -> Ranks:
    """The plainest value for the operand at `position`: what any implementation of the dtype accepts."""
    return ranks_of(fmt.part, [min((3, 2, 5, 1)[position % 4], fmt.part.max_rank)] * fmt.parts)


def left_out(signature: Signature, name: str) -> Ranks:
    """The value that an optional operand stands for when a call leaves it out."""
    fmt, value = signature.format_of(name), signature.operator.optional[name]
    part = fmt.part
    if isinstance(value, str):
        least, greatest = (part.first_number, part.last_number) if isinstance(part, FloatFormat) else part.ends
        return np.array([least if value == "least" else greatest] * fmt.parts, np.int64)
    return ranks_of(part, [value, 0][: fmt.parts])


def ranks_of(fmt: RealFormat, numbers: Iterable[float | Fraction]) -> Ranks:
    return np.array([fmt.round(Real.of(number)) for number in numbers], np.int64)


def special(fmt: RealFormat, rows: Iterable[ClauseRow] = ()) -> Ranks:
    """The edges of every class, and of every cell in `rows`."""
    if isinstance(fmt, FloatFormat):
        one, normal = fmt.round(Real(1)), fmt.normal_rank
        edges = [0, one, fmt.last_number, fmt.quiet_nan, fmt.max_rank, normal, 1, normal - 1, one + 1, one - 1]
        edges += [fmt.last_number + 1, fmt.ends[1]]  # a signalling NaN, and the last NaN
        ranks = [rank for edge in edges for rank in (edge, ~edge)]
    else:
        half = 1 << fmt.bits // 2
        numbers = [0, 1, -1, 2, -2, fmt.greatest, fmt.least, fmt.greatest - 1, fmt.least + 1, half, -half]
        if not fmt.is_signed:  # where a kernel that reads the bits as signed first goes wrong
            numbers += [fmt.greatest // 2, fmt.greatest // 2 + 1]
        ranks = [number + fmt.zero for number in numbers]
    classes = {item for row in rows for item in row.classes}
    ends = sorted({end for item in classes for low, high in item.ranges(fmt) for end in (low - 1, low, high, high + 1)})
    return _distinct([rank for rank in ranks + ends if fmt.ends[0] <= rank <= fmt.ends[1]])


@cache
def everyday(fmt: RealFormat) -> Ranks:
    """Numbers that people type."""
    numbers = [sign * Fraction(text) for text in _EVERYDAY for sign in (1, -1)]
    if not isinstance(fmt, FloatFormat):
        numbers = [number for number in numbers if number.denominator == 1 and fmt.least <= number <= fmt.greatest]
    return _distinct(ranks_of(fmt, numbers).tolist())


def grid(axes: Sequence[Ranks], rng: Generator, limit: int) -> Ranks:
    """Every combination of a value from each axis, one a row, or a sample if there are more than `limit`."""
    if np.prod([len(axis) for axis in axes], dtype=float) <= limit:
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)).astype(np.int64)
    return np.stack([rng.choice(axis, limit) for axis in axes], axis=1)


def any_bits(fmt: RealFormat, rng: Generator, shape: int | tuple[int, ...]) -> Ranks:
    return rng.integers(*fmt.ends, shape, np.int64, endpoint=True)


def moderate(fmt: RealFormat, rng: Generator, shape: int | tuple[int, ...]) -> Ranks:
    """Floats near 1 with every bit in use, or integers of every length."""
    if isinstance(fmt, FloatFormat):
        ranks = fmt.round(Real(1)) + rng.integers(-4 * fmt.normal_rank, 4 * fmt.normal_rank, shape)
        return signed(fmt, rng, ranks % (fmt.max_rank + 1))  # float4 has fewer binades than that
    ranks = any_bits(fmt, rng, shape)
    if fmt is BOOL:
        return ranks
    return fmt.from_array(fmt.to_array(ranks[..., None]) >> rng.integers(0, fmt.bits, shape).astype(fmt.name))[..., 0]


def dense(fmt: RealFormat, rng: Generator) -> Ranks:
    """The everyday range, cut into slices with a value from each, so that no seed misses a stretch of it.

    A binade from 2^−8 to 2^12 has 64 slices for each sign, and the others from 2^−16 to 2^24 have 16.
    """
    slices = [(power, 64 if -8 <= power < 12 else 16) for power in range(-16, 24)]
    sizes = np.concatenate([2.0**power * (1 + np.arange(count) / count) for power, count in slices])
    widths = np.concatenate([np.full(count, 2.0**power / count) for power, count in slices])
    numbers = np.concatenate([sign * (sizes + widths * rng.random(len(sizes))) for sign in (1, -1)])
    if not isinstance(fmt, FloatFormat):
        return np.unique(numbers[(fmt.least <= numbers) & (numbers <= fmt.greatest)].astype(np.int64)) + fmt.zero
    # A float64's bits, with the exponent moved and the fraction cut short, are the narrower format's.
    magnitudes = (np.abs(numbers).view(np.int64) - ((1022 + fmt.min_exponent) << 52)) >> (53 - fmt.precision)
    is_normal = (fmt.normal_rank <= magnitudes) & (magnitudes <= fmt.max_rank)
    return np.asarray(np.where(numbers < 0, ~magnitudes, magnitudes)[is_normal])


@cache
def near_powers_of_two(fmt: RealFormat) -> Ranks:
    """Returns where a detour through a narrower type or a float first loses a bit, and ties between integers."""
    offsets = (-1, 0, 1, Fraction(-1, 2), Fraction(1, 2)) if isinstance(fmt, FloatFormat) else (-1, 0, 1)
    numbers = [sign * (2**power + offset) for power in range(fmt.bits + 1) for offset in offsets for sign in (1, -1)]
    return _distinct(ranks_of(fmt, numbers).tolist())


def near_edges_of(other: RealFormat, fmt: RealFormat, rng: Generator, count: int) -> Ranks:
    """Values of `fmt` that are hard to convert to `other`: its values, the ties beside them, and one step from each."""
    drawn = [special(other), moderate(other, rng, count), any_bits(other, rng, count)]
    if isinstance(other, FloatFormat) and not isinstance(fmt, FloatFormat):
        # Few of a float's values are in an integer's range. These are even and odd ones in each binade that rounds.
        starts = ranks_of(other, [2**power for power in range(other.precision, fmt.bits)])
        drawn += [starts + step for step in (0, 1, rng.integers(other.normal_rank, size=len(starts)))]
    ranks = np.concatenate(drawn).tolist()
    numbers = []
    for rank in ranks:
        if not other.min_rank < rank <= other.max_rank:
            continue
        value, below = other.decode(rank), other.decode(rank - 1)
        # The tie above the largest value is where overflow begins, so it is found from the step below.
        numbers += [value, value + (value - below) / 2, value + (value - below)]
    nearest = {fmt.round(number.with_sign(negative)) for number in numbers for negative in (False, True)}
    first, last = fmt.ends
    return np.array(sorted({min(max(rank + step, first), last) for rank in nearest for step in (-1, 0, 1)}), np.int64)


def scaled(fmt: FloatFormat, numbers: Sequence[int], rng: Generator, limit: int) -> Ranks:
    """`numbers` times each power of two in the format's range, one power a row. A sample keeps both ends."""
    table = _at_every_scale(fmt, tuple(numbers))
    rows = np.arange(len(table))
    if len(rows) > limit:
        ends = limit // 3
        rows = np.concatenate([rows[:ends], rows[-ends:], rng.choice(rows[ends:-ends], ends, replace=False)])
    return table[rows]


@cache
def _at_every_scale(fmt: FloatFormat, numbers: tuple[int, ...]) -> Ranks:
    powers = map(power_of_two, range(fmt.min_exponent - fmt.precision + 1, 3 - fmt.min_exponent))
    return np.array([[fmt.round(power * number) for number in numbers] for power in powers], np.int64)


@cache
def _powers_of_ten(fmt: FloatFormat) -> Ranks:
    tens = ranks_of(fmt, [Fraction(10) ** power for power in (*range(-45, 40, 5), *range(-320, 310, 20))])
    return _distinct(tens.tolist())


def divisors(fmt: RealFormat, rng: Generator, count: int) -> Ranks:
    return np.where(rng.random(count) < 0.5, rng.choice(everyday(fmt), count), moderate(fmt, rng, count))


def near_multiples(fmt: RealFormat, rng: Generator, divisors: Ranks) -> Ranks:
    """Pairs whose quotient is an integer or a half, or just above or below one, with quotients of every length."""
    is_float, count = isinstance(fmt, FloatFormat), len(divisors)
    lengths = rng.uniform(0, fmt.precision + 3 if isinstance(fmt, FloatFormat) else fmt.bits / 2, count)
    halves = rng.random(count) < (0.2 if is_float else 0)
    if not isinstance(fmt, FloatFormat):
        # Half of them reach the top of the range, where a multiplication by 1/y first falls short.
        room = fmt.greatest / np.maximum(np.abs(fmt.to_array(divisors[:, None]).astype(float)), 1)
        lengths = np.where(rng.random(count) < 0.5, lengths, np.log2(np.maximum(room * rng.random(count) ** 0.25, 1)))
    multiples = [Real(2 * int(2**length) + half, 2) for length, half in zip(lengths, halves.tolist(), strict=True)]
    dividends = np.array(
        [fmt.round(fmt.decode(rank) * k) for rank, k in zip(divisors.tolist(), multiples, strict=True)]
    )
    nudged = np.clip(dividends, fmt.ends[0] + 1, fmt.ends[1] - 1) + rng.integers(-1, 2, count)
    return np.stack([signed(fmt, rng, nudged), divisors], axis=1)


def varied(fmt: RealFormat, slots: int, rng: Generator, count: int) -> Iterator[Ranks]:
    """Rows of `slots` values, of many kinds. Each kind gives `count` rows, or a few times that."""
    shape = (count, slots)
    edges, typed, powers = special(fmt), everyday(fmt), near_powers_of_two(fmt)
    yield grid([np.concatenate([edges, typed])] * slots, rng, 2 * count)
    yield grid([powers, *[np.concatenate([powers, np.tile(typed, 8)])] * (slots - 1)], rng, 2 * count)
    yield any_bits(fmt, rng, shape)
    yield moderate(fmt, rng, shape)
    yield np.where(
        rng.random(shape) < 0.5, any_bits(fmt, rng, shape), rng.choice(np.concatenate([edges, typed]), shape)
    )
    if isinstance(fmt, FloatFormat):
        for numbers in ([1] * slots, (3, 4, 5, 7)[:slots] + (1,) * (slots - 4)):
            rows = scaled(fmt, numbers, rng, count if slots > 1 else 4 * count)
            yield rows
            # One slot at the ends of the range beside everyday values, and the reverse.
            yield signed(fmt, rng, np.where(rng.random(rows.shape) < 0.5, rows, rng.choice(typed, rows.shape)))
        yield np.repeat(_powers_of_ten(fmt)[:, None], slots, axis=1)
    if slots > 1:
        pairs = near_multiples(fmt, rng, divisors(fmt, rng, 4 * count))
        yield np.concatenate([pairs, rng.choice(typed, (len(pairs), slots - 2))], axis=1)
        # Operands that are equal, opposite, or one step apart.
        first = np.clip(moderate(fmt, rng, (count, 1)), fmt.ends[0] + 1, fmt.ends[1] - 1)
        yield signed(fmt, rng, first + rng.integers(-1, 2, shape))


def every_pattern(fmt: RealFormat, slots: int, rng: Generator) -> Ranks:
    """Rows that hold each of a small format's bit patterns: once in some slot, or in every slot if it fits a byte."""
    patterns = np.arange(fmt.ends[0], fmt.ends[1] + 1, dtype=np.int64)
    if fmt.bits <= 8:
        return np.stack([rng.permutation(patterns) for _ in range(slots)], axis=1)
    return np.resize(rng.permutation(patterns), (-(-len(patterns) // slots), slots))


def signed(fmt: RealFormat, rng: Generator, ranks: Ranks) -> Ranks:
    """Returns the values with random signs."""
    return np.where(rng.random(ranks.shape) < (0.5 if fmt.is_signed else 0), fmt.negate(ranks), ranks)


def _distinct(ranks: list[int]) -> Ranks:
    return np.array(list(dict.fromkeys(ranks)), np.int64)


def inside(fmt: RealFormat, values: Class, rng: Generator, count: int) -> Ranks:
    """Values from all over a class, which may be too narrow for any other kind of input to meet.

    Half are spread evenly among its ranks, which favours tiny numbers. The others are spread evenly along the line.
    """
    if not (ranges := values.ranges(fmt)):
        return np.zeros(0, np.int64)
    low, high = np.array(ranges, np.int64)[rng.integers(len(ranges), size=count)].T
    ranks = rng.integers(low, high, dtype=np.int64, endpoint=True)
    for at in range(0, count, 2):
        first, last = fmt.decode(int(low[at])), fmt.decode(int(high[at]))
        if first.is_finite and last.is_finite:
            ranks[at] = fmt.round(first + (last - first) * Real(int(rng.integers(2**62)), 2**62))
    return np.asarray(np.clip(ranks, low, high))
