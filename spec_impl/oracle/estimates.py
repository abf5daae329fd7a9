"""Expectations in machine arithmetic: a float64 value and a tolerance for each element.

Exact arithmetic takes microseconds for each element, so whole arrays are judged by these.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.formats import NAN, Accepted, FloatFormat, Format, Index, Mask, Ranks
from spec_impl.oracle.exact_values import floats_of, ranks_near

Numbers = NDArray[Any]


def as_numbers(fmt: Format, ranks: Ranks) -> Numbers:
    """Values as uint64, float64 or complex128, with no axis for the parts. Integers are kept modulo 2^64."""
    array = fmt.to_array(ranks)
    if not isinstance(fmt.part, FloatFormat):
        return array.astype(np.uint64)
    if fmt.part.bits <= 8:
        return floats_of(fmt.part, ranks[..., 0])
    if fmt.name == "bfloat16":
        array = (array.astype(np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):  # at a signalling NaN
        return array.astype(np.complex128 if fmt.parts == 2 else np.float64)


def nearest_ranks(fmt: Format, numbers: Numbers) -> Ranks:
    """The reverse of `as_numbers`. Integers wrap, and a float that the format lacks becomes one of its neighbours."""
    if isinstance(fmt, FloatFormat) and fmt.bits <= 8:
        is_nan = np.isnan(numbers)
        return np.where(is_nan, fmt.round(NAN), ranks_near(fmt, np.where(is_nan, 0, numbers)))[..., None]
    with np.errstate(over="ignore"):
        if fmt.name != "bfloat16":
            return fmt.from_array(numbers.astype(fmt.name))
        bits = numbers.astype(np.float32).view(np.uint32)
    return fmt.from_array(((bits + np.uint32(1 << 15)) >> 16).astype(np.uint16))


@dataclass(frozen=True, eq=False)
class Estimate:
    """For each of n floats, the nearest to a value is accepted, and any whose parts are within a tolerance of it."""

    fmt: Format
    value: Numbers  # float64 or complex128
    tolerance: Numbers  # where it is infinite, anything is accepted
    may_overflow: Mask | None = None  # where a real result that is not finite is accepted too

    def holds(self, got: Ranks) -> Mask:
        with np.errstate(invalid="ignore", over="ignore"):
            errors = as_numbers(self.fmt, got) - self.value
        sizes = np.abs(errors) if self.fmt.parts == 1 else np.maximum(np.abs(errors.real), np.abs(errors.imag))
        holds: Mask = (sizes <= self.tolerance) | (self.tolerance == np.inf)
        if len(others := np.flatnonzero(~holds)):
            # Of those, only the float nearest to the value can be right, or one that is not finite.
            part = self.fmt.part
            assert isinstance(part, FloatFormat)
            rounding = 2 * float(part.unit_roundoff) * np.abs(self.value[others]) + float(part.smallest_normal)
            others = others[~((sizes[others] > rounding) & (sizes[others] < np.inf))]
            holds[others] = self.take(others).holds(got[others])
        return holds

    @property
    def is_informative(self) -> Mask:
        """Where the tolerance is below the element's size or a typical one's. Underflow to 0 is judged too."""
        assert isinstance(self.fmt.part, FloatFormat)
        sizes = np.abs(self.value)
        sample = sizes[:: len(sizes) // 2**14 | 1]
        sample = np.minimum(sample[np.isfinite(sample)], 1e150)
        least = max(
            np.sqrt(np.mean(sample**2)) if len(sample) else 0, 16 * float(self.fmt.part.smallest_normal), 1e-280
        )
        return np.asarray((self.tolerance <= np.maximum(sizes, least, out=sizes)) & (self.tolerance < np.inf))

    def take(self, index: Index | slice | list[int]) -> Accepted:
        """Some of the elements, as ranges of ranks."""
        fmt, part, tolerance = self.fmt, self.fmt.part, self.tolerance[index]
        assert isinstance(part, FloatFormat)
        is_open = tolerance == np.inf
        centre = np.where(is_open, 0, self.value[index]).view(np.float64).reshape(-1, 1, fmt.parts)
        reach, nearest, ends = np.where(is_open, 0, tolerance)[:, None, None], ranks_near(part, centre), []
        for direction in (-1, 1):
            with np.errstate(invalid="ignore", over="ignore"):
                end = centre + direction * reach
                ranks = ranks_near(part, end)
                is_beyond = (direction * (floats_of(part, ranks) - end) > 0) & (np.abs(end) <= float(part.largest))
            ends.append(ranks - direction * is_beyond)
        accepted = Accepted(fmt, np.minimum(ends[0], nearest), np.maximum(ends[1], nearest)).either_zero()
        if self.may_overflow is not None:
            chosen = self.may_overflow[index][:, None, None]
            low, high = np.where(chosen, part.max_rank + 1, nearest), np.where(chosen, part.min_rank - 1, nearest)
            accepted = Accepted.union([accepted, Accepted(fmt, low, high)])
        return accepted.replaced(is_open, Accepted.anything(fmt, int(is_open.sum())))


def around(fmt: Format, value: Numbers, tolerance: Numbers) -> Accepted | Estimate:
    """Returns what is accepted around each value, in any dtype.

    An integer must be within one radius, which is half its tolerance, since it has jumped by that.
    """
    if isinstance(fmt.part, FloatFormat):
        return Estimate(fmt, value.ravel(), tolerance.ravel())
    radius, ranks = tolerance.ravel() / 2, nearest_ranks(fmt, value.ravel())[:, None]
    is_open = (radius > 0) & ~((radius >= 1) & (radius < 2**31))
    reach = np.where(is_open, 0, radius).astype(np.int64)[:, None, None]
    low, high = (
        np.maximum(ranks, fmt.part.min_rank + reach) - reach,
        np.minimum(ranks, fmt.part.max_rank - reach) + reach,
    )
    return Accepted(fmt, low, high).replaced(is_open, Accepted.anything(fmt, int(is_open.sum())))


def summed(fmt: Format, values: Numbers, tolerances: Numbers, kinds: Index, radii: int = 1) -> Estimate:
    """Sums of rows, in any order and in float32 or wider. `kinds` lists, for each sum, the rows that it has.

    The sum's own rounding counts `radii` times.
    """
    assert isinstance(fmt, FloatFormat)
    counts = np.stack([np.bincount(own, minlength=len(values)) for own in kinds]).astype(float)
    # The second term is for this estimate's own rounding.
    growth = kinds.shape[1] * 2.0 ** -max(fmt.precision, 24) + 2 * len(values) * 2.0**-53
    with np.errstate(invalid="ignore", over="ignore"):
        total, sizes = counts @ values, counts @ (np.abs(values) + tolerances)
        tolerance = counts @ tolerances + radii * growth * sizes
        tolerance += radii * float(fmt.unit_roundoff) * (np.abs(total) + tolerance)
    return Estimate(fmt, total.ravel(), np.where(sizes < float(fmt.largest), tolerance, np.inf).ravel())
