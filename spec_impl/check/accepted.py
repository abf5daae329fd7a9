"""The results that a clause accepts, as ranges of ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from spec_impl.formats import FloatFormat, Format, Mask, Ranks, Real, RealFormat

Index = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Accepted:
    """For each of n inputs, some alternatives, each of which gives every part a closed range.

    A range whose `low` is above its `high` goes round through the ends of the order. That is how one range holds the
    NaNs of both signs.
    """

    fmt: Format
    low: Ranks  # (n, alternatives, parts)
    high: Ranks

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
            low, high = low - (low <= 0), high - (high < 0)
        nan = part.is_nan(ranks)
        return Accepted(fmt, np.where(nan, part.last_number + 1, low), np.where(nan, ~part.last_number - 1, high))

    @staticmethod
    def union(these: Sequence["Accepted"]) -> "Accepted":
        return Accepted(
            these[0].fmt,
            np.concatenate([item.low for item in these], axis=1),
            np.concatenate([item.high for item in these], axis=1),
        )

    @staticmethod
    def pair(real: "Accepted", imag: "Accepted") -> "Accepted":
        """Every alternative for the real part with every one for the imaginary part."""

        def combine(reals: Ranks, imags: Ranks) -> Ranks:
            parts = np.broadcast_arrays(reals[:, :, None, 0], imags[:, None, :, -1])
            return np.stack(parts, axis=-1).reshape(len(reals), reals.shape[1] * imags.shape[1], 2)

        return Accepted(real.fmt, combine(real.low, imag.low), combine(real.high, imag.high))

    def take(self, index: Index | slice) -> "Accepted":
        return Accepted(self.fmt, self.low[index], self.high[index])

    def widened(self, steps: int) -> "Accepted":
        if not isinstance(self.fmt.part, FloatFormat):
            return self
        (first, last), plain = self.fmt.part.ends, self.low <= self.high
        low, high = np.maximum(self.low, first + steps) - steps, np.minimum(self.high, last - steps) + steps
        return Accepted(self.fmt, np.where(plain, low, self.low), np.where(plain, high, self.high))

    def either_zero(self) -> "Accepted":
        if not isinstance(self.fmt.part, FloatFormat):
            return self
        return Accepted(self.fmt, self.low - (self.low == 0), self.high + (self.high == -1))

    def holds(self, got: Ranks, flushed: bool = False) -> Mask:
        """Whether each of n values is accepted. If `flushed`, a zero may stand for a subnormal."""
        values = got[:, None, :]
        inside = (values - self.low).view(np.uint64) <= (self.high - self.low).view(np.uint64)
        if flushed and isinstance(self.fmt.part, FloatFormat):
            normal = self.fmt.part.normal_rank
            has_subnormal = ((self.low < normal) & (self.high > 0)) | ((self.low < -1) & (self.high > ~normal))
            inside |= has_subnormal & ((values == 0) | (values == -1))
        return np.asarray(np.any(np.all(inside, axis=2), axis=1))

    def alternatives(self) -> list[list[tuple[int, int]]]:
        """The first input's distinct alternatives, as a range for each part, without those inside another."""
        ranges = np.stack([self.low[0], self.high[0]], axis=-1).tolist()
        distinct = list(dict.fromkeys(tuple(map(tuple, alternative)) for alternative in ranges))

        def inside(this: Sequence[tuple[int, int]], that: Sequence[tuple[int, int]]) -> bool:
            return all(
                (a - c) % 2**64 + (b - a) % 2**64 <= (d - c) % 2**64 for (a, b), (c, d) in zip(this, that, strict=True)
            )

        return [list(this) for this in distinct if not any(that != this and inside(this, that) for that in distinct)]


def range_around(fmt: RealFormat, value: Real, distance: Real) -> tuple[int, int]:
    """The ranks within `distance` of `value`, and its nearest. Past the largest float, the range reaches infinity."""
    nearest = fmt.round(value)
    if not isinstance(fmt, FloatFormat):
        reach = int(distance)
        return max(nearest - reach, fmt.min_rank), min(nearest + reach, fmt.max_rank)
    if value.is_nan:
        return fmt.last_number + 1, ~fmt.last_number - 1
    lowest, highest = value - distance, value + distance
    low = ~fmt.last_number if lowest < -fmt.largest else min(fmt.round(lowest, "up"), nearest)
    high = fmt.last_number if highest > fmt.largest else max(fmt.round(highest, "down"), nearest)
    return low - (low == 0), high + (high == -1)


def from_ranges(fmt: Format, ranges: list[list[list[tuple[int, int]]]]) -> Accepted:
    """From a list by input, alternative and part. Inputs with fewer alternatives repeat their first."""
    width = max(map(len, ranges), default=1)
    padded = [[*alternatives, *alternatives[:1] * (width - len(alternatives))] for alternatives in ranges]
    flat = chain.from_iterable(chain.from_iterable(chain.from_iterable(padded)))
    ends = np.fromiter(flat, np.int64).reshape(len(ranges), width, fmt.parts, 2)
    return Accepted(fmt, ends[..., 0], ends[..., 1])
