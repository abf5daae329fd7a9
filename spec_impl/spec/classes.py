"""Classes of values, such as `finite > 0`, as ranges of ranks."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache

import numpy as np

from spec_impl.formats import FloatFormat, Mask, Ranks, Real, RealFormat

Ranges = list[tuple[int, int]]  # closed, sorted and disjoint
Bound = Fraction | str  # a number, "min" or "max"

_FLOAT_ONLY = ("nan", "+nan", "-nan", "qnan", "snan", "±∞", "+∞", "-∞", "±0", "+0", "-0", "subnormal")
NAMES = ("any", "finite", "sign +", "sign -", *_FLOAT_ONLY)
RELATIONS = ("=", "≠", "<", "≤", ">", "≥")


@dataclass(frozen=True)
class Class:
    """A named class, narrowed by comparisons, or everything outside that. A literal is `any = literal`."""

    name: str = "any"
    limits: tuple[tuple[str, Bound], ...] = ()  # each a relation and a bound. Two make an interval.
    inverted: bool = False
    written: str = field(default="", compare=False)  # a literal's spelling, since `true` is read as 1

    def ranges(self, fmt: RealFormat) -> Ranges:
        return _ranges(self, fmt)

    def contains(self, fmt: RealFormat, ranks: Ranks) -> Mask:
        inside = np.zeros(ranks.shape, bool)
        for low, high in self.ranges(fmt):
            inside |= (low <= ranks) & (ranks <= high)
        return inside


ANY = Class()


@cache
def _ranges(values: Class, fmt: RealFormat) -> Ranges:
    ranges = list(_named(fmt).get(values.name, []))
    for relation, bound in values.limits:
        ranges = _intersect(ranges, _compared(fmt, relation, bound))
    return _complement(ranges, fmt) if values.inverted else ranges


@cache
def _named(fmt: RealFormat) -> dict[str, Ranges]:
    first, last = fmt.ends
    named = {
        "any": [(first, last)],
        "finite": [(fmt.min_rank, fmt.max_rank)],
        "sign +": [(fmt.zero, last)],
        "sign -": _nonempty([(first, fmt.zero - 1)]),
    }
    if isinstance(fmt, FloatFormat):
        positive = {
            "nan": (fmt.last_number + 1, last),
            "qnan": (fmt.quiet_nan, last),
            "snan": (fmt.last_number + 1, fmt.quiet_nan - 1),
            "∞": (fmt.max_rank + 1, fmt.last_number),
            "0": (0, 0 if fmt.has_zero else -1),
            "subnormal": (1, fmt.normal_rank - 1),
        }
        for name, (low, high) in positive.items():
            named[f"+{name}"] = _nonempty([(low, high)])
            named[f"-{name}"] = _nonempty([(~high, ~low)]) if fmt.is_signed else []
            named[name if name.isalpha() else f"±{name}"] = named[f"-{name}"] + named[f"+{name}"]
    return named


def _compared(fmt: RealFormat, relation: str, bound: Bound) -> Ranges:
    """The ranks whose values stand in `relation` to `bound`. A float takes a literal as its nearest value."""
    first, last = (fmt.first_number, fmt.last_number) if isinstance(fmt, FloatFormat) else fmt.ends
    # The ranks from low to high equal the bound. Where none does, high is below low.
    if isinstance(bound, str):
        low = high = fmt.min_rank if bound == "min" else fmt.max_rank
    elif isinstance(fmt, FloatFormat) and not fmt.has_zero and Real.of(bound) < fmt.smallest_normal:
        low, high = first, first - 1
    elif isinstance(fmt, FloatFormat):
        low = high = fmt.round(Real.of(bound))
        if bound == 0:
            low = -1
        elif fmt.overflows(Real.of(bound)):
            high = fmt.max_rank if bound > 0 else fmt.min_rank - 1
            low = high + 1
        elif fmt.decode(low).is_zero:
            high = fmt.round(Real.of(bound), "down")
            low = high + 1
    else:
        low, high = math.ceil(bound) + fmt.zero, math.floor(bound) + fmt.zero
    below, above = (first, low - 1), (high + 1, last)
    choices = {"=": [(low, high)], "≠": [below, above], "<": [below], ">": [above], "≤": [(first, high)]}
    return _nonempty(choices.get(relation, [(low, last)]))


def _intersect(these: Ranges, those: Ranges) -> Ranges:
    return _nonempty([(max(a, c), min(b, d)) for a, b in these for c, d in those])


def _complement(ranges: Ranges, fmt: RealFormat) -> Ranges:
    starts = [fmt.ends[0], *(high + 1 for _, high in ranges)]
    stops = [*(low - 1 for low, _ in ranges), fmt.ends[1]]
    return _nonempty(list(zip(starts, stops, strict=True)))


def _nonempty(ranges: Ranges) -> Ranges:
    return [(low, high) for low, high in ranges if low <= high]
