"""How wrong a wrong value is."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spec_impl.formats import BOOL, Accepted, FloatFormat, Index, Mask, Ranks, Real, RealFormat, in_range, value_text
from spec_impl.oracle import Judge, Marks, Returned
from spec_impl.results import Distance
from spec_impl.results.tries import RIGHT, WRONG, Grades, grades_of
from spec_impl.spec.model import Clause

_NARROW_STEPS = 16
_LEAST_PERCENT, _MOST_PERCENT = 0.001, 10  # the errors that read well as a percentage


def farthest(accepted: Accepted, got: Ranks) -> Distance | None:
    """The greatest distance of any of the values from what its input accepts. A bool is just wrong."""
    if not (len(got) and accepted.has_values) or accepted.fmt is BOOL:
        return None
    steps, is_wrong_kind = _distances(accepted, got)
    if is_wrong_kind.any():
        return Distance(is_categorical=True)
    return Distance(is_discrete=not isinstance(accepted.fmt.part, FloatFormat), steps=int(steps.max()))


def error_of(accepted: Accepted, got: Ranks) -> tuple[str, float | None]:
    """How far one wrong value is from the true result: in words, and as a fraction of that result, up to 1."""
    part = accepted.fmt.part
    if not accepted.has_values or part is BOOL:
        return "", 1.0 if accepted.has_values else None
    errors = (
        max(
            (_error_of_part(part, rank, *ends) for rank, ends in zip(got.tolist(), alternative, strict=True)),
            key=_fraction,
        )
        for alternative in accepted.alternatives()
    )
    words, fraction = min(errors, key=_fraction)
    if words and accepted.fmt.parts > 1:
        words += ", in one part"
    return words, float(f"{max(fraction, 0):.2g}")


def greatest_error(accepted: Accepted, got: Ranks) -> float:
    """Returns the relative error of the wrong value that is the farthest out."""
    if not accepted.has_values:
        return 0.0
    place = int(_distances(accepted, got)[0].argmax())
    return error_of(accepted.take([place]), got[place])[1] or 0.0


def _fraction(error: tuple[str, float]) -> float:
    return error[1]


def _error_of_part(part: RealFormat, got: int, low: int, high: int) -> tuple[str, float]:
    """A narrow range lies about the true result. A wide one, such as that of a sine, does not say where that is."""
    if (got - low) % 2**64 <= (high - low) % 2**64:
        return "", -1.0
    if not isinstance(part, FloatFormat):
        excess = got - (low if got < low else high)
        return f"{abs(excess):,} too {'high' if excess > 0 else 'low'}", 1.0
    value, least, greatest = (float(part.decode(rank)) for rank in (got, low, high))
    is_number = math.isfinite(least) or math.isfinite(greatest) or least < greatest
    kind, wanted = _kind(value), "a number" if is_number else _kind(least)
    if kind != wanted:
        return f"{kind}, where the result is {wanted}", 1.0
    if not is_number or value == least == greatest:
        return f"{kind if value else 'a zero'} of the wrong sign", 0.0 if value == 0 or math.isnan(value) else 1.0
    middle = least / 2 + greatest / 2
    if high - low > _NARROW_STEPS and not greatest - least <= abs(middle) / 2 < math.inf:
        return f"{'above' if got > high else 'below'} every accepted value", 1.0
    true = (low + high + 1) // 2 if high - low <= _NARROW_STEPS else part.round(Real.of(middle))
    result = float(part.decode(true))
    fraction = abs(value / result - 1) if result else math.inf
    steps = abs(got + (got < 0) - true - (true < 0))  # the two zeros are one step
    if fraction < _LEAST_PERCENT or steps <= _NARROW_STEPS:
        size = f"{steps:,} {'step' if steps == 1 else 'steps'} of {part.name}"
    else:
        size = f"{fraction:.1%}" if fraction < _MOST_PERCENT else f"{abs(value - result):.3g}"
    about = "" if low == high else "about "
    return f"{size} from the true result, {about}{value_text(part, [true])}", min(fraction, 1.0)


def _kind(value: float) -> str:
    return "NaN" if math.isnan(value) else "an infinity" if math.isinf(value) else "a number"


def grade_wrong(accepted: Accepted, got: Ranks) -> Grades:
    """Returns a grade for each of some values that are known to be wrong."""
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
