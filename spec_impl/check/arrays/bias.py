"""Errors that lean one way. A bound must admit the worst case, so it cannot see a small error in every element."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from spec_impl.allowances import FP8_ACCUMULATOR, NOTHING, TF32, Allowed, choices
from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.rules.formulas import BIAS_LIMITS
from spec_impl.check.rules.kinds import Answered, Breach
from spec_impl.formats import Accepted, FloatFormat
from spec_impl.oracle import Estimate, Numbers, as_numbers, floats_of, ranks_near
from spec_impl.spec.model import Clause, Kind
from spec_impl.targets.replies import Outcome
from spec_impl.targets.source import values_of

Expected = Callable[[Call, Allowed], Mapping[str, Accepted | Estimate]]

TRUNCATING = frozenset([TF32, FP8_ACCUMULATOR])  # the allowances whose errors may lean
_STANDARD_ERRORS = 6
_TYPICAL = 0.4  # the standard deviation of a rounding error, in units of the roundoff
_FEWEST = 16  # places along an axis, from which its share of chance can be estimated
# A call is shrunk only while it has so many elements and errs by so many rooms, or chance might decide its script.
_LEAST_SHOWN, _CLEAR = 2**12, 1.25


def watch_bias(checker: Checker, outcome: Outcome, expected: Expected) -> None:
    """Looks for a bias in the reply to a call on ordinary values, all of which differ."""
    can_show = any(
        can_show_bias(item, outcome.call.outputs[name][1]) for name, item in expected(outcome.call, NOTHING).items()
    )
    for check, limit in BIAS_LIMITS.items():
        if (clause := checker.clause_with(check)) and not can_show:
            checker.results[clause].refuse("no output of 16 bits has enough elements with a narrow bound")
        elif clause:
            failed = checker.results[clause].failed
            checker.results[clause].count(1)
            checker.watch(clause, partial(_leanings, checker, clause, expected, limit), outcome)
            if checker.results[clause].failed > failed:  # a gross bias is not a matter of rounding too
                return


def can_show_bias(expected: Accepted | Estimate, shape: Sequence[int]) -> bool:
    if not (isinstance(expected, Estimate) and expected.fmt.part.bits == 16 and max(shape, default=0) >= _FEWEST):
        return False
    return bool(expected.tolerance.sum() <= np.abs(expected.value).sum() / 2 < np.inf)


def _leanings(
    checker: Checker, clause: Clause, expected: Expected, limit: float, answered: Answered
) -> Iterator[Breach]:
    call, is_by_row = answered.call, answered.signature.operator.kind is Kind.ROW  # whose columns share no rounding
    for output, estimate in expected(call, NOTHING).items():
        fmt, shape = call.outputs[output]
        ranks = Outcome(call, [answered.reply]).ranks(output)
        if ranks is None or not can_show_bias(estimate, shape):
            continue
        assert isinstance(estimate, Estimate)
        if found := leaning(as_numbers(fmt, ranks[0]), estimate, limit, is_by_row):
            array = f'{values_of(answered.adapter, output, fmt)}.astype("float64")'
            source = f"np.abs({array}).sum()" if found.what == "sizes" else f"{array}.sum()"
            test = f"abs({source} - {found.wanted!r}) <= {found.room:.6g}, {source}"
            is_clear = call.size >= _LEAST_SHOWN and abs(found.error) >= _CLEAR * found.room
            wanted = f"a sum within {found.room / found.total:.2%}"
            breach = Breach(output, found.description, wanted, test, is_clear=is_clear)
            explains = partial(_explains, expected, call, output, found)
            if names := next(filter(explains, choices(checker.allowed & TRUNCATING)), None):
                yield from (replace(breach, variant=name) for name in names)
            else:
                checker.fittings[clause].note(explains)
                yield breach


def _explains(expected: Expected, call: Call, output: str, found: "Leaning", allow: Allowed) -> bool:
    usual, wider = (expected(call, names)[output] for names in (NOTHING, allow & TRUNCATING))
    assert isinstance(usual, Estimate) and isinstance(wider, Estimate)
    return found.is_within(wider.tolerance - usual.tolerance)


class Leaning(NamedTuple):
    """A sum that is further from that of the correctly rounded values than `room`."""

    what: str  # sizes or values
    wanted: float
    error: float
    room: float
    total: float  # of the sizes

    def is_within(self, further: Numbers) -> bool:
        """Whether the room is enough if each element may lean by this much more."""
        return bool(abs(self.error) <= self.room + further.sum())

    @property
    def description(self) -> str:
        direction = "much" if self.error > 0 else "little"
        return f"{self.what} that add up to {abs(self.error) / self.total:.2%} too {direction}"


def leaning(got: Numbers, estimate: Estimate, limit: float, is_by_row: bool = False) -> Leaning | None:
    fmt = estimate.fmt
    assert isinstance(fmt, FloatFormat)
    right = floats_of(fmt, ranks_near(fmt, estimate.value)).reshape(got.shape)
    if not np.isfinite(got).all() or not (total := float(np.abs(right).sum())):
        return None
    rounding = float(fmt.unit_roundoff) * total
    for what, own, wanted in [("sizes", np.abs(got), np.abs(right)), ("values", got, right)]:
        error = float((own - wanted).sum())
        if abs(error) <= limit * rounding:
            continue
        # Chance is measured after taking out what a common factor or a common step would explain.
        rest = own - wanted - error / total * np.abs(right)
        room = limit * rounding + _STANDARD_ERRORS * _chance(rest, 0 if is_by_row else rounding)
        if abs(error) > room:
            return Leaning(what, float(wanted.sum()), error, room, total)
    return None


def _chance(errors: Numbers, rounding: float) -> float:
    """The standard error of a sum, if the errors at one place of any axis go together, as those of a row do.

    A short axis has too few places to estimate that from. Each is then taken to have the error of one `rounding`.
    """
    found = []
    for axis, size in enumerate(errors.shape):
        if size >= _FEWEST:
            found.append(float(np.moveaxis(errors, axis, 0).reshape(size, -1).sum(axis=1).std(ddof=1)) * sqrt(size))
        elif size > 1:
            found.append(_TYPICAL * rounding / sqrt(size))
    return max(found)
