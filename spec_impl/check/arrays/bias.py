"""Errors that lean one way. A bound must admit the worst case, so it cannot see a small error in every element."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import sqrt

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.rules.formulas import BIAS_LIMITS
from spec_impl.check.rules.kinds import Answered, Breach
from spec_impl.formats import Accepted, FloatFormat
from spec_impl.oracle import Estimate, Numbers, as_numbers, floats_of, ranks_near
from spec_impl.spec.model import Kind
from spec_impl.targets.replies import Outcome
from spec_impl.targets.source import values_of

Expected = Callable[[Call], Mapping[str, Accepted | Estimate]]

_STANDARD_ERRORS = 6
_TYPICAL = 0.4  # the standard deviation of a rounding error, in units of the roundoff
_FEWEST = 16  # places along an axis, from which its share of chance can be estimated


def watch_bias(checker: Checker, outcome: Outcome, expected: Expected) -> None:
    """For a call on ordinary values, all of which differ."""
    can_show = any(_can_show_bias(outcome.call, *item) for item in expected(outcome.call).items())
    for check, limit in BIAS_LIMITS.items():
        if (clause := checker.clause_with(check)) and not can_show:
            checker.results[clause].refuse("no output of 16 bits has enough elements with a narrow bound")
        elif clause:
            failed = checker.results[clause].failed
            checker.results[clause].count(1)
            checker.watch(clause, partial(_leanings, expected=expected, limit=limit), outcome, is_shrunk=False)
            if checker.results[clause].failed > failed:  # a gross bias is not a matter of rounding too
                return


def _can_show_bias(call: Call, output: str, expected: Accepted | Estimate) -> bool:
    fmt, shape = call.outputs[output]
    if not (isinstance(expected, Estimate) and fmt.part.bits == 16 and max(shape, default=0) >= _FEWEST):
        return False
    return bool(expected.tolerance.sum() <= np.abs(expected.value).sum() / 2 < np.inf)


def _leanings(answered: Answered, expected: Expected, limit: float) -> Iterator[Breach]:
    call, is_by_row = answered.call, answered.signature.operator.kind is Kind.ROW  # whose columns share no rounding
    for output, estimate in expected(call).items():
        fmt, shape = call.outputs[output]
        ranks = Outcome(call, [answered.reply]).ranks(output)
        if ranks is None or not _can_show_bias(call, output, estimate):
            continue
        assert isinstance(estimate, Estimate) and isinstance(fmt, FloatFormat)
        got, right = as_numbers(fmt, ranks[0]), floats_of(fmt, ranks_near(fmt, estimate.value)).reshape(shape)
        if not np.isfinite(got).all() or not (total := float(np.abs(right).sum())):
            continue
        array = f'{values_of(answered.adapter, output, fmt)}.astype("float64")'
        sums = [
            ("sizes", f"np.abs({array}).sum()", np.abs(got), np.abs(right)),
            ("values", f"{array}.sum()", got, right),
        ]
        for what, source, own, wanted in sums:
            error = float((own - wanted).sum())
            # Chance is measured after taking out what a common factor or a common step would explain.
            rounding, rest = float(fmt.unit_roundoff) * total, own - wanted - error / total * np.abs(right)
            room = limit * rounding + _STANDARD_ERRORS * _chance(rest, 0 if is_by_row else rounding)
            if abs(error) > room:
                found = f"{what} that add up to {abs(error) / total:.2%} too {'much' if error > 0 else 'little'}"
                test = f"abs({source} - {float(wanted.sum())!r}) <= {room:.6g}, {source}"
                yield Breach(output, found, f"a sum within {room / total:.2%}", test)
                break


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
