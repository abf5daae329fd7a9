"""An output's exact values as arrays: how they round, and how far a result is from them.

Rounding an irrational number rigorously takes longer than computing it. Two floats tell how nearly all of them round.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.exact.numbers import ZERO, Ball
from spec_impl.formats import Accepted, FloatFormat, Format, Index, Mask, Ranks

Numbers = NDArray[np.float64]

_NEARLY_HALF = 0.5 - 2.0**-14
_TINY = 2.0**-960  # below which the second float may underflow


def floats_of(fmt: FloatFormat, ranks: Ranks) -> Numbers:
    """Each rank's value. An infinity counts as the power of two that follows the largest float, where that fits."""
    size = fmt.magnitude(ranks)
    if fmt.bits == 64:
        values = np.where(size > fmt.last_number, np.nan, np.minimum(size, fmt.max_rank).view(np.float64))
    else:
        steps = size + fmt.missing_ranks
        binade = np.maximum(steps // fmt.normal_rank - 1, 0)
        values = np.ldexp(
            (steps - binade * fmt.normal_rank).astype(float), fmt.min_exponent + binade + 1 - fmt.precision
        )
        values[size > fmt.last_number] = np.nan
    return np.where(ranks < 0, -values, values)


def ranks_near(fmt: FloatFormat, numbers: Numbers) -> Ranks:
    """Finite numbers rounded to nearest. What overflows gets `overflow_rank`, and the rest the nearest number's."""
    size = np.abs(numbers) if fmt.is_signed else np.maximum(numbers, 0)
    if fmt.bits == 64:
        magnitude = size.view(np.int64)
    else:
        size = np.minimum(size, 2 * float(fmt.largest))
        exponent = np.where(size < float(fmt.smallest_normal), fmt.min_exponent, np.frexp(size)[1] - 1)
        steps = np.rint(np.ldexp(size, fmt.precision - 1 - exponent)).astype(np.int64)
        steps += (exponent - fmt.min_exponent).astype(np.int64) * fmt.normal_rank - fmt.missing_ranks
        magnitude = np.clip(steps, 0, fmt.overflow_rank)
    return np.where(np.signbit(numbers) & fmt.is_signed, ~magnitude, magnitude)


def ulp_of(fmt: FloatFormat, numbers: Numbers) -> Numbers:
    """The spacing of the format's floats in each number's binade."""
    size = np.clip(np.abs(numbers), float(fmt.smallest_normal), float(fmt.largest))
    return (size.view(np.int64) & (0x7FF << 52)).view(np.float64) * 2.0 ** (1 - fmt.precision)


def distinct_objects(values: Sequence[Any]) -> tuple[list[Any], Index]:
    """Each object once, and the place of each value among those. A long row often repeats a few."""
    identities = np.fromiter(map(id, values), np.int64, len(values))
    _, firsts, places = np.unique(identities, return_index=True, return_inverse=True)
    return [values[first] for first in firsts.tolist()], places


def estimates_of(values: Sequence[Any]) -> Numbers:
    distinct, places = distinct_objects(values)
    return np.array([item.estimate() for item in distinct], float)[places]


class ExactValues:
    """The ranks that each value may round to, and the value as a sum of two floats. Each array is (values, parts)."""

    def __init__(self, fmt: Format, count: int) -> None:
        assert isinstance(fmt.part, FloatFormat)
        self.fmt, self._part, shape = fmt, fmt.part, (count, fmt.parts)
        self.is_known: Mask = np.zeros(count, bool)
        self.least, self.greatest = np.zeros((2, *shape), np.int64)
        self.estimate, self.rest = np.zeros((2, *shape))

    def learn(self, where: Mask, values: Sequence[Any]) -> None:
        values, places = distinct_objects(values)
        part, shape = self._part, (len(values), self.fmt.parts)
        parts = values if self.fmt.parts == 1 else [item for value in values for item in (*value.parts, ZERO)[:2]]
        estimate, rest = np.array([item.estimate() for item in parts], float), np.zeros(len(parts))
        is_usable = np.isfinite(estimate)
        if part.bits == 64:
            chosen = np.flatnonzero(is_usable).tolist()
            rest[chosen] = [parts[at].rest(item) for at, item in zip(chosen, estimate[chosen].tolist(), strict=True)]
        ranks, is_certain = _rounded(part, np.where(is_usable, estimate, 0), rest)
        # A float64 that rounds to a zero has the ratio's sign.
        if part.bits < 64 and part.has_zero and Ball not in set(map(type, parts)):
            is_certain |= is_usable & (estimate == 0)
        least, greatest = ranks, ranks.copy()
        if doubtful := np.flatnonzero(~is_certain).tolist():
            least[doubtful], greatest[doubtful] = zip(
                *(parts[at].roundings(part.round) for at in doubtful), strict=True
            )
        self.least[where], self.greatest[where] = least.reshape(shape)[places], greatest.reshape(shape)[places]
        self.estimate[where], self.rest[where] = estimate.reshape(shape)[places], rest.reshape(shape)[places]
        self.is_known |= where

    def accepted(self, where: Mask, ulps: int | None) -> Accepted:
        least, greatest = (Accepted.exactly(self.fmt, end[where, None], ulps) for end in (self.least, self.greatest))
        return Accepted(self.fmt, least.low, greatest.high)

    def within(self, where: Mask, distances: Numbers) -> tuple[Accepted, Mask]:
        """The floats within a distance of each value, and the values for which the estimates settle that."""
        part, estimate, rest, reach = self._part, self.estimate[where], self.rest[where], distances[:, None]
        with np.errstate(all="ignore"):
            is_certain = np.abs(estimate) + reach < float(part.largest) / 2
            estimate, reach = np.where(is_certain, estimate, 0), np.where(is_certain, reach, 0)
            doubt = np.abs(estimate) * 2.0 ** (-68 if part.bits == 64 else -50) + reach * 2.0**-48 + 2.0**-1070
            ends = []
            for direction in (-1, 1):
                offset = rest + direction * reach
                ranks = ranks_near(part, estimate + offset)
                room = direction * (estimate - floats_of(part, ranks) + offset)  # from that float to the end
                is_certain &= (np.abs(room) > doubt) & (ranks != 0) & (ranks != -1)
                ends.append(ranks - direction * (room < 0))
        low, high = np.minimum(ends[0], self.least[where]), np.maximum(ends[1], self.greatest[where])
        return Accepted(self.fmt, low[:, None], high[:, None]).either_zero(), np.asarray(is_certain.all(axis=1))

    @property
    def is_normal(self) -> Mask:
        return self.size >= float(self._part.smallest_normal)

    @property
    def size(self) -> Numbers:
        """Each value's magnitude, or that of its larger part. It is NaN for one that the format cannot hold."""
        fits = (self._part.magnitude(self.least) <= self._part.max_rank).all(axis=1)
        return np.where(fits & self.is_known, np.abs(self.estimate).max(axis=1), np.nan)

    def is_nearest(self, index: Index, got: Ranks) -> Mask:
        return np.asarray(((self.least[index] <= got) & (got <= self.greatest[index])).all(axis=1))

    def distances(self, index: Index, got: Ranks) -> Numbers:
        """Returns each result's distance from its exact value. It is NaN for a NaN."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(np.abs(floats_of(self._part, got) - self.estimate[index] - self.rest[index]).max(axis=1))

    def errors(self, index: Index, got: Ranks) -> Numbers:
        """Returns each result's distance from its exact value, in ULP of that value."""
        estimate, rest = self.estimate[index], self.rest[index]
        # An estimate that is a power of two may stand for a value in the binade below.
        size = np.where(rest * np.sign(estimate) < 0, np.nextafter(estimate, 0), estimate)
        with np.errstate(over="ignore", invalid="ignore"):
            ulps = self.distances(index, got) / ulp_of(self._part, np.abs(size).max(axis=1))
            return np.asarray(np.minimum(ulps, np.finfo(float).max))


def _rounded(fmt: FloatFormat, estimate: Numbers, rest: Numbers) -> tuple[Ranks, Mask]:
    """The nearest ranks, and which of them no error of the estimate could change."""
    ranks = ranks_near(fmt, np.copysign(estimate + rest, estimate))
    nearest, size = floats_of(fmt, ranks), fmt.magnitude(ranks)
    spacing = ulp_of(fmt, np.nextafter(nearest, 0))  # the smaller of the two beside it
    is_near = np.abs(estimate - nearest + rest) < spacing * _NEARLY_HALF
    return ranks, is_near & (size < fmt.max_rank) & (np.abs(estimate) > _TINY)
