"""The short calls that `--large` repeats. Each has 251 elements or rows, which the target gets right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spec_impl.calls import Call
from spec_impl.check import Checker, calls_in_layouts
from spec_impl.formats import Index, Mask, Ranks
from spec_impl.generate import ArrayLayouts, Case, make_pool
from spec_impl.oracle import Returned, Variants
from spec_impl.spec.model import FLUSH, RESULT, Kind

PERIOD = 251  # an odd prime, so that an index that wraps at a power of two lands on another input
ROW_LENGTH = 61

_CANDIDATES = 2**11  # a pool starts with its special and everyday inputs


@dataclass(frozen=True)
class ShortCall:
    call: Call
    got: Ranks  # its one output, flattened
    is_wrong: Callable[[Index, Ranks], Mask]  # for other values at some of those places


def short_call(checker: Checker, variants: Variants, output: str) -> ShortCall | None:
    """None if the target refuses it, gets it wrong, or gives one value throughout, which would hide any fault."""
    if checker.signature.operator.kind is Kind.ROW:
        return _of_rows(checker, variants, output)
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
    )


def _of_rows(checker: Checker, variants: Variants, output: str) -> ShortCall | None:
    layouts = ArrayLayouts(checker.signature, checker.rng("large"))
    layout, gradients = layouts.with_rows(layouts.plain, PERIOD, ROW_LENGTH), () if output == RESULT else (output,)
    asked = next(calls_in_layouts(checker.signature, [layout], layouts.rng, gradients), None)
    if not (asked and asked.expected) or (ranks := checker.target.run(call := asked.call).ranks(output)) is None:
        return None
    got, accepted = ranks.reshape(-1, ranks.shape[-1]), asked.expected(call, FLUSH in variants)[output]
    if not accepted.holds(got).all() or (got == got[0]).all():
        return None
    return ShortCall(call, got, lambda places, values: ~accepted.take(places).holds(values))
