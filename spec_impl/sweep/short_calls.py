"""The short calls that `--large` repeats. Each has 251 elements or rows, which the target gets right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from spec_impl.calls import Call
from spec_impl.check import Checker, calls_in_layouts
from spec_impl.formats import Accepted, Index, Mask, Ranks
from spec_impl.generate import ArrayLayouts, Case, FormulaCalls, draws, make_pool
from spec_impl.oracle import Estimate, OutsideDomainError, Returned, Variants, around, enclose_call, unrounded_results
from spec_impl.spec.model import FLUSH, RESULT, Kind
from spec_impl.spec.signature import Signature

PERIOD = draws.PERIOD
ROW_LENGTH = 61

_MOST_FORMS = 16  # of an array operator's calls, among which one with a batch is looked for
_CANDIDATES = 2**11  # a pool starts with its special and everyday inputs


@dataclass(frozen=True)
class ShortCall:
    call: Call
    got: Ranks  # its first output, flattened
    is_wrong: Callable[[Index, Ranks], Mask]  # for other values at some of those places
    repeated: Sequence[str]  # the operands that have those elements or rows, along their first axis


def short_call(checker: Checker, variants: Variants, output: str) -> ShortCall | None:
    """Returns a call that is worth repeating.

    There is none if the target refuses it, gets it wrong, or gives one value throughout, which would hide any fault.
    """
    if checker.signature.operator.kind is Kind.ROW:
        return _of_rows(checker, variants, output)
    if checker.signature.operator.kind is Kind.ARRAY:
        return _of_batch(checker, output)
    return _of_elements(checker, variants, output)


def _of_elements(checker: Checker, variants: Variants, output: str) -> ShortCall | None:
    """Each result is as likely as another."""
    signature, rng, gradients = checker.signature, checker.rng("large"), () if output == RESULT else (output,)
    inputs = make_pool(signature, signature.operator.names_for(output), [], rng).inputs
    inputs = inputs.take(np.arange(min(len(inputs), _CANDIDATES)))
    judge = checker.judge(inputs, output)
    index = np.flatnonzero(judge.needs_value)
    ranks = checker.target.run(Case.plain(inputs, index[None], gradients).call).ranks(output)
    if ranks is None:
        return None
    is_right = ~judge.breaks_a_must(Returned.values(index, ranks[0]), variants)
    kept = is_right & ~signature.format_of(output).part.is_nan(ranks[0]).any(axis=1)
    index, got = index[kept], ranks[0][kept]
    _, kinds, counts = np.unique(got, axis=0, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return None
    chosen = rng.choice(len(index), PERIOD, p=1 / (counts[kinds.ravel()] * len(counts)))
    return ShortCall(
        Case.plain(inputs, index[None, chosen], gradients).call,
        got[chosen],
        lambda places, values: judge.breaks_a_must(Returned.values(index[chosen][places], values), variants),
        list(signature.operator.names_for(output)),
    )


def _of_rows(checker: Checker, variants: Variants, output: str) -> ShortCall | None:
    layouts = ArrayLayouts(checker.signature, checker.rng("large"))
    layout, gradients = layouts.with_rows(layouts.plain, PERIOD, ROW_LENGTH), () if output == RESULT else (output,)
    asked = next(calls_in_layouts(checker.signature, [layout], layouts.rng, gradients), None)
    if not (asked and asked.expected):
        return None
    call = asked.call
    if (ranks := checker.target.run(call).ranks(output)) is None:
        return None
    expected = next((asked.variants[name] for name in checker.allowed if name in asked.variants), asked.expected)
    got, accepted = ranks.reshape(-1, ranks.shape[-1]), expected(call, FLUSH in variants)[output]
    if not accepted.holds(got).all() or (got == got[0]).all():
        return None
    repeated = [name for name in call.operands if name not in checker.signature.operator.per_column]
    return ShortCall(call, got, partial(_is_outside, accepted), repeated)


def _of_batch(checker: Checker, output: str) -> ShortCall | None:
    """Returns a call whose first axis is a batch, and for which the formula alone says what is right."""
    signature, gradients = checker.signature, () if output == RESULT else (output,)
    calls = FormulaCalls(signature, gradients, checker.rng("large"), is_judged=lambda _: True)
    for layout in chain([calls.layouts.plain], (calls.layouts.drawn(lambda _: True) for _ in range(_MOST_FORMS))):
        if not layout:
            continue
        axes = layout.frame.axes
        batch = next(iter(axes[leading_operand(signature)]), "")
        if batch not in calls.layouts.free_sizes(layout):
            continue
        fitted = calls.layouts.fitted(layout.resized({batch: PERIOD}))
        if not (fitted and fitted.frame.sizes[batch] == PERIOD and (call := calls.in_layout(fitted, gradients))):
            continue
        given = (name for name, item in call.operands.items() if item.passed == "array")
        repeated = [name for name in given if name == "dout" or axes[name][:1] == (batch,)]
        name, (fmt, _) = next(iter(call.outputs.items()))
        if not _is_batch(signature, call, repeated) or (ranks := checker.target.run(call).ranks(name)) is None:
            continue
        got, accepted = ranks.reshape(-1, 1), around(fmt, *enclose_call(signature, call, checker.allowed)[name])
        if accepted.holds(got).all() and not (got == got[0]).all():
            return ShortCall(call, got, partial(_is_outside, accepted), repeated)
    return None


def leading_operand(signature: Signature) -> str:
    """The first that has the operator's own dtype, and so is no mask."""
    operator = signature.operator
    return next(name for name in operator.operands if name not in operator.own_dtypes)


def _is_outside(accepted: Accepted | Estimate, places: Index, values: Ranks) -> Mask:
    return ~accepted.take(places).holds(values)


def _is_batch(signature: Signature, call: Call, repeated: Sequence[str]) -> bool:
    """Whether the first few rows of these operands give the first few of each output."""
    if any(shape[:1] != (PERIOD,) for shape in (call.shape, *(shape for _, shape in call.outputs.values()))):
        return False
    few = {name: replace(call.operands[name], ranks=call.operands[name].ranks[:, :3]) for name in repeated}
    try:
        parts = unrounded_results(signature, replace(call, operands={**call.operands, **few}))
    except OutsideDomainError:
        return False
    wholes = unrounded_results(signature, call)
    return all(len(part) == 3 and np.allclose(part, wholes[name][:3], 1e-9, 1e-12) for name, part in parts.items())
