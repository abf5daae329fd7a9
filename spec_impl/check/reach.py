"""How many programs a failure can reach, by what it needs of a call. docs/verdicts.md states the rule."""

from functools import cache
from math import prod

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.formats import BOOL, ONE, Accepted, FloatFormat, Format, Mask, Ranks, Real, RealFormat
from spec_impl.results import EDGE, EVERYDAY, RARE, REACHES

_OPERANDS, _RESULTS = 14, 64  # an ordinary size lies within 2^± this
_RARE_DTYPES = ("uint16", "uint32", "uint64", "complex64", "complex128", "float8_e8m0fnu")


def reach_of(call: Call, position: int | None = None, expected: Accepted | None = None) -> str:
    """For a single call. Given a `position` in an elementwise result, only the operands' values there count."""
    if is_rare(call):
        return RARE
    is_ordinary = ordinary_elements(call)[position] if position is not None else ordinary_calls(call)[0]
    return EVERYDAY if is_ordinary and (expected is None or ordinary_results(expected)[0]) else EDGE


def is_wider(reach: str, other: str) -> bool:
    return REACHES.index(reach) < REACHES.index(other)


def is_rare(call: Call) -> bool:
    destination, operands = call.destination, call.operands.values()
    overlaps = destination and destination.overlaps and (call.overlaps_in_part or not call.is_elementwise)
    return (
        bool(overlaps)
        or call.keywords.get("axis") == ()
        or any(fmt.name in _RARE_DTYPES for fmt in (call.result, *(item.fmt for item in operands)))
        or any(0 in item.shape or "overlapping" in item.view.traits for item in operands)
    )


def ordinary_calls(call: Call) -> Mask:
    """For each of the calls, whether each operand's largest value is ordinary. Any large array has small ones too."""
    ordinary = np.ones(len(call), bool)
    for item in _given(call):
        part, ranks = item.fmt.part, item.ranks.reshape(len(call), item.ranks[0].size)
        if ranks.size and isinstance(part, FloatFormat):
            ranks = np.take_along_axis(ranks, part.magnitude(ranks).argmax(axis=1)[:, None], axis=1)
        ordinary &= _suits(call, item, ranks).all(axis=1)
    return ordinary


def ordinary_elements(call: Call) -> Mask:
    """For each element of all the results of an elementwise call, whether its operands are."""
    ordinary = np.ones((len(call), *call.shape), bool)
    for item in _given(call):
        lacking = [1] * (len(call.shape) - len(item.shape))
        ordinary &= _suits(call, item, item.ranks).all(axis=-1).reshape(len(call), *lacking, *item.shape)
    return ordinary.reshape(len(call) * prod(call.shape))


def ordinary_results(accepted: Accepted) -> Mask:
    """Whether some end of what each input accepts is ordinary, or the range has 0 in it."""
    part, low, high = accepted.fmt.part, accepted.low, accepted.high
    if part is BOOL:
        return np.full(len(accepted), accepted.has_values)
    if not isinstance(part, FloatFormat):  # an end of its range stands for anything beyond
        is_end = (low == part.max_rank) | ((high == part.min_rank) & part.is_signed)
        return np.asarray(np.any(~is_end, axis=(1, 2)))
    ordinary = is_ordinary(part, low, _RESULTS) | is_ordinary(part, high, _RESULTS) | ((low < 0) & (high >= 0))
    return np.asarray(np.any(np.all(ordinary, axis=2), axis=1))


def is_ordinary(part: RealFormat, ranks: Ranks, exponent: int = _OPERANDS) -> Mask:
    if isinstance(part, FloatFormat):
        least, greatest = _sizes(part, exponent)
        size = part.magnitude(ranks)
        return np.asarray(((least <= size) & (size <= greatest)) | (ranks == 0))
    if part is BOOL:
        return np.ones(ranks.shape, bool)
    limit = min(2**exponent, part.max_rank - part.zero - 1)
    return np.asarray((part.zero - limit * part.is_signed <= ranks) & (ranks <= part.zero + limit))


@cache
def _sizes(part: FloatFormat, exponent: int) -> tuple[int, int]:
    least, greatest = (part.round(size) for size in (ONE / Real(2**exponent), Real(2**exponent)))
    return max(least, part.normal_rank), min(greatest, part.max_rank - 1)


def _given(call: Call) -> list[Operand]:
    return [item for item in call.operands.values() if item.passed != "absent"]


def _suits(call: Call, item: Operand, ranks: Ranks) -> Mask:
    """An integer scalar must also be a value of the arrays' dtype."""
    ordinary, own = is_ordinary(item.fmt.part, ranks), item.fmt.part
    arrays: Format = next((each.fmt for each in _given(call) if not each.is_scalar), item.fmt)
    if item.is_scalar and not (isinstance(own, FloatFormat) or isinstance(arrays.part, FloatFormat)):
        ordinary &= is_ordinary(arrays.part, ranks - own.zero + arrays.part.zero)
    return ordinary
