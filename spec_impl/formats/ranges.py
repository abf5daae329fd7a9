"""Sets of results, as ranges of ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.exact import Real
from spec_impl.exact.complex import Exact
from spec_impl.exact.numbers import ZERO, Ball
from spec_impl.formats.records import FloatFormat, Format, Index, Mask, Ranks, RealFormat, roundings

Range = tuple[int, int]
Alternatives = list[list[Range]]  # each has a range for each part


def in_range(ranks: NDArray[Any], low: NDArray[Any], high: NDArray[Any]) -> Mask:
    """Whether each rank is in a closed range. The arrays have one integer dtype, of any width.

    A range whose `low` is above its `high` goes round through the ends of the order. That is how one range holds the
    NaNs of both signs.
    """
    unsigned = f"uint{8 * ranks.itemsize}"
    return np.asarray((ranks - low).view(unsigned) <= (high - low).view(unsigned))


def every_nan(fmt: FloatFormat) -> Range:
    return fmt.last_number + 1, ~fmt.last_number - 1 if fmt.is_signed else fmt.ends[1]


@dataclass(frozen=True, eq=False)
class Accepted:
    """For each of n inputs, some alternatives, each of which gives every part a range."""

    fmt: Format
    low: Ranks  # (n, alternatives, parts)
    high: Ranks

    @staticmethod
    def anything(fmt: Format, count: int) -> "Accepted":
        low, high = (np.full((count, 1, fmt.parts), end) for end in fmt.part.ends)
        return Accepted(fmt, low, high)

    @staticmethod
    def exactly(fmt: Format, ranks: Ranks, ulps: int | None = None) -> "Accepted":
        """The values in `ranks`, or those at most `ulps` steps from them. Any NaN stands for all."""
        part, low, high = fmt.part, ranks, ranks
        if not isinstance(part, FloatFormat):
            reach = np.int64(min(ulps or 0, part.max_rank))
            low = np.maximum(ranks, part.min_rank + reach) - reach
            return Accepted(fmt, low, np.minimum(ranks, part.max_rank - reach) + reach)
        if ulps is not None:
            steps = ranks + (ranks < 0)  # the two zeros are one step
            low = np.maximum(steps, -part.last_number + ulps) - ulps
            high = np.minimum(steps, part.last_number - ulps) + ulps
            low, high = np.maximum(low - (low <= 0), part.first_number), high - (high < 0)
        nan, (first_nan, last_nan) = part.is_nan(ranks), every_nan(part)
        return Accepted(fmt, np.where(nan, first_nan, low), np.where(nan, last_nan, high))

    @staticmethod
    def rounded(fmt: Format, values: Sequence[Exact], ulps: int | None = None) -> "Accepted":
        """Each value rounded once, or the values at most `ulps` steps from that."""
        parts: Sequence[Any] = values
        if set(map(type, values)) != {Real} or fmt.parts == 2:
            parts = [part for value in values for part in (*value.parts, ZERO)[: fmt.parts]]
        rank_of, shape = fmt.part.round, (len(values), 1, fmt.parts)
        if set(map(type, parts)) == {Real}:
            return Accepted.exactly(fmt, np.fromiter(map(rank_of, parts), np.int64).reshape(shape), ulps)
        ends = np.array([part.roundings(rank_of) for part in parts], np.int64).reshape(*shape, 2)
        least, greatest = (Accepted.exactly(fmt, ends[..., end], ulps) for end in (0, 1))
        return Accepted(fmt, least.low, greatest.high)

    @staticmethod
    def from_ranges(fmt: Format, inputs: Sequence[Alternatives]) -> "Accepted":
        """An input with fewer alternatives than another repeats its first."""
        width = max(map(len, inputs), default=1)
        padded = [[*alternatives, *alternatives[:1] * (width - len(alternatives))] for alternatives in inputs]
        flat = chain.from_iterable(chain.from_iterable(chain.from_iterable(padded)))
        ends = np.fromiter(flat, np.int64).reshape(len(inputs), width, fmt.parts, 2)
        return Accepted(fmt, ends[..., 0], ends[..., 1])

    @staticmethod
    def union(these: Sequence["Accepted"]) -> "Accepted":
        return Accepted(
            these[0].fmt,
            np.concatenate([item.low for item in these], axis=1),
            np.concatenate([item.high for item in these], axis=1),
        )

    @staticmethod
    def pair(fmt: Format, real: "Accepted", imag: "Accepted") -> "Accepted":
        """Every alternative for the real part with every one for the imaginary part."""

        def combine(reals: Ranks, imags: Ranks) -> Ranks:
            parts = np.broadcast_arrays(reals[:, :, None, 0], imags[:, None, :, -1])
            return np.stack(parts, axis=-1).reshape(len(reals), reals.shape[1] * imags.shape[1], 2)

        return Accepted(fmt, combine(real.low, imag.low), combine(real.high, imag.high))

    def __len__(self) -> int:
        return len(self.low)

    @property
    def has_values(self) -> bool:
        """False for a rule that accepts only an exception."""
        return bool(self.low.shape[1])

    def take(self, index: Index | slice | list[int]) -> "Accepted":
        return Accepted(self.fmt, self.low[index], self.high[index])

    def replaced(self, where: Mask, other: "Accepted") -> "Accepted":
        """With `other` for the inputs in `where`."""
        width = max(self.low.shape[1], other.low.shape[1])

        def combine(old: Ranks, new: Ranks) -> Ranks:
            ends = old.take(range(width), axis=1, mode="clip")
            ends[where] = new.take(range(width), axis=1, mode="clip")
            return ends

        return Accepted(self.fmt, combine(self.low, other.low), combine(self.high, other.high))

    def widened(self, steps: int) -> "Accepted":
        if not isinstance(self.fmt.part, FloatFormat):
            return self
        (first, last), plain = self.fmt.part.ends, self.low <= self.high
        low, high = np.maximum(self.low, first + steps) - steps, np.minimum(self.high, last - steps) + steps
        return Accepted(self.fmt, np.where(plain, low, self.low), np.where(plain, high, self.high))

    def either_zero(self) -> "Accepted":
        if not (isinstance(self.fmt.part, FloatFormat) and self.fmt.part.has_zero):
            return self
        return Accepted(self.fmt, self.low - (self.low == 0), self.high + (self.high == -1))

    def holds(self, got: Ranks) -> Mask:
        """Whether each of n values is accepted."""
        return np.asarray(np.any(in_range(got[:, None, :], self.low, self.high).all(axis=2), axis=1))

    def overlaps(self, other: "Accepted") -> Mask:
        """Whether some value suits both, for each input. Two ranges meet if one starts inside the other."""
        low, high = self.low[:, :, None], self.high[:, :, None]
        other_low, other_high = other.low[:, None], other.high[:, None]
        meet = in_range(other_low, low, high) | in_range(low, other_low, other_high)
        return np.asarray(np.any(meet.all(axis=3), axis=(1, 2)))

    def alternatives(self) -> Alternatives:
        """The first input's distinct alternatives, without those inside another."""
        ranges = np.stack([self.low[0], self.high[0]], axis=-1).tolist()
        distinct = list(dict.fromkeys(tuple(map(tuple, alternative)) for alternative in ranges))

        def inside(this: Sequence[Range], that: Sequence[Range]) -> bool:
            return all(
                (a - c) % 2**64 + (b - a) % 2**64 <= (d - c) % 2**64 for (a, b), (c, d) in zip(this, that, strict=True)
            )

        return [list(this) for this in distinct if not any(that != this and inside(this, that) for that in distinct)]


def range_around(fmt: RealFormat, value: Real, distance: Real) -> Range:
    """The ranks within `distance` of `value`, and its nearest. Past the largest float, the range reaches infinity."""
    least, greatest = roundings(fmt, value)
    if not isinstance(fmt, FloatFormat):
        reach = int(distance)
        return max(least - reach, fmt.min_rank), min(greatest + reach, fmt.max_rank)
    if value.is_nan:
        return every_nan(fmt)
    if value.is_infinite:
        return least, greatest
    # The distance may be the value's own size, and no precision would show that difference to be 0.
    if isinstance(distance, Ball):
        distance = next(distance.enclosures())[1]
    lowest, highest = value - distance, value + distance
    if not (fmt.is_signed or lowest > 0):
        lowest = fmt.smallest_subnormal
    low, high = min(roundings(fmt, lowest, "up")[0], least), max(roundings(fmt, highest, "down")[1], greatest)
    if low == fmt.min_rank and roundings(fmt, lowest, "down")[0] < low:
        low = fmt.first_number
    if high == fmt.max_rank and roundings(fmt, highest, "up")[1] > high:
        high = fmt.last_number
    return low - (low == 0 and fmt.is_signed), high + (high == -1)
