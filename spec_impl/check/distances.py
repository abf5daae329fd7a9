"""How wrong a wrong value is."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spec_impl.formats import BOOL, Accepted, FloatFormat, Index, Mask, Ranks, in_range
from spec_impl.oracle import Judge, Marks, Returned
from spec_impl.results import Distance
from spec_impl.results.tries import RIGHT, WRONG, Grades, grades_of
from spec_impl.spec.model import Clause


def farthest(accepted: Accepted, got: Ranks) -> Distance | None:
    """The greatest distance of any of the values from what its input accepts. A bool is just wrong."""
    if not (len(got) and accepted.has_values) or accepted.fmt is BOOL:
        return None
    steps, is_wrong_kind = _distances(accepted, got)
    if is_wrong_kind.any():
        return Distance(is_categorical=True)
    return Distance(is_discrete=not isinstance(accepted.fmt.part, FloatFormat), steps=int(steps.max()))


def grade_wrong(accepted: Accepted, got: Ranks) -> Grades:
    """For values that are known to be wrong."""
    if not accepted.has_values:
        return np.full(len(got), WRONG, np.uint8)
    steps, is_wrong_kind = _distances(accepted, got)
    return grades_of(np.where(is_wrong_kind, np.inf, steps))


def grade_values(judge: Judge, clause: Clause, returned: Returned, marks: Marks) -> Grades:
    grades: Grades = np.where(marks.wrong, WRONG, marks.judged * RIGHT).astype(np.uint8)
    for own, accepted in wrong_by_row(judge, clause, returned, marks):
        grades[own] = np.maximum(grades[own], grade_wrong(accepted, returned.got[own]))
    return grades


def wrong_by_row(judge: Judge, clause: Clause, returned: Returned, marks: Marks) -> Iterator[tuple[Index, Accepted]]:
    """For each of the clause's rows, the wrong values that it covers and what it accepts for them."""
    wrong = np.flatnonzero(marks.wrong & ~returned.raised)
    for item in judge.requirements:
        if item.clause is clause and len(own := wrong[item.covered[returned.index[wrong]]]):
            yield own, item.accepted(returned.index[own])


def _distances(accepted: Accepted, got: Ranks) -> tuple[NDArray[np.uint64], Mask]:
    """For each value, the steps to the nearest that is accepted, and whether all those are of another kind."""
    part, values = accepted.fmt.part, np.broadcast_to(got[:, None, :], accepted.low.shape)
    nearest = np.where(values < accepted.low, accepted.low, accepted.high)
    nearest = np.where(in_range(values, accepted.low, accepted.high), values, nearest)
    steps = (np.maximum(values, nearest) - np.minimum(values, nearest)).view(np.uint64)
    if not isinstance(part, FloatFormat):
        return steps.max(axis=2).min(axis=1), np.zeros(len(got), bool)
    is_categorical: Mask = (steps > 0) & (np.maximum(part.magnitude(values), part.magnitude(nearest)) > part.max_rank)
    steps = np.where((values < 0) == (nearest < 0), steps, steps - np.uint64(1))  # the two zeros are one step
    steps[is_categorical] = np.iinfo(np.uint64).max
    return steps.max(axis=2).min(axis=1), np.asarray(np.all(np.any(is_categorical, axis=2), axis=1))
