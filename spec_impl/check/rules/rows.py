"""What a row operator's tables do not say: which elements make a row, and the arguments that the kind drives."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Candidate, Priority
from spec_impl.calls import Call, Operand, Shape
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.check.simpler_arrays import smaller_calls
from spec_impl.formats import DTYPES, ComplexFormat, FloatFormat, IntFormat
from spec_impl.generate import (
    ArrayFiller,
    ArrayLayout,
    ArrayLayouts,
    Draw,
    call_with_rows,
    draws,
    plain_rows,
    row_draws,
    some_of,
    values,
)
from spec_impl.oracle import CallRows, expected_of_rows, row_call
from spec_impl.spec.model import RESULT, Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import View

Keywords = Mapping[str, Any]

_DIFFERENT = 5  # rows of each length, so that the reference has little to decide
_CASTS = {
    IntFormat: ["int64", "int32", "int8", "float64"],
    FloatFormat: ["float64", "float32", "int64"],
    ComplexFormat: ["complex128", "complex64"],
}


@OwnCalls.of(Kind.ROW)
def row_axes(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Simple values, along every kind of axis, in every rank and view."""
    return calls_in_layouts(signature, ArrayLayouts(signature, rng).for_values(), rng)


@OwnCalls.of(Kind.ROW)
def row_gradient_axes(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """The same for each gradient that the tables require, with `dout` in every view too."""
    rows = [row for clause in signature.operator.clauses if clause.level == "MUST" for row in clause.rows]
    gradients = [
        name for name in signature.operator.operands if any(row.output == name and signature.has(row) for row in rows)
    ]
    layouts = ArrayLayouts(signature, rng)
    yield from calls_in_layouts(signature, layouts.for_values(has_dout=True), rng, gradients)
    # The gradient of a `per_column` operand is a sum over the rows, which a narrow accumulator gets wrong.
    for name in gradients:
        if name in signature.operator.per_column:
            tall = layouts.chosen([layouts.with_rows(layouts.plain, draws.LONG, 3)])
            yield from calls_in_layouts(signature, tall, rng, [name])


@OwnCalls.of(Kind.ROW, needs="axis")
def row_bad_axis(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    problems: list[tuple[Shape, object]] = [((2,), 1), ((2,), -2), ((2, 3), 2), ((2, 3), -3)]
    if signature.operator.driven["axis"] == "several":
        problems += [((2, 3), axes) for axes in [(0, 2), (0, 0), (1, -1)]]
    for shape, axis in problems:
        yield RuleCall(_call(signature, shape, {"axis": axis}, [draws.ones], rng), None)


@OwnCalls.of(Kind.ROW, when=lambda signature: bool(signature.operator.per_column))
def row_bad_length(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """None is of length 1, which would broadcast. The last has the length of the other axis."""
    call = _call(signature, (2, 3), {}, [draws.small_positive], rng)
    for name, length in product(signature.operator.per_column, (4, 6, 2)):
        operand = draws.operand(signature.format_of(name), (length,), draws.ones, rng)
        yield RuleCall(replace(call, operands={**call.operands, name: operand}), None)


@OwnCalls.of(Kind.ROW, needs="dtype")
def row_dtype(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    fmt = signature.fmt
    plain = call_with_rows(signature, plain_rows(signature, RESULT))
    names = [*_CASTS[type(fmt)], *([] if fmt.part.is_signed or fmt.part.bits <= 8 else ["uint64"])]
    candidates = []
    for to in (DTYPES[name] for name in names if DTYPES[name] in signature.operator.dtypes):
        keywords = {**plain.keywords, "dtype": to.name}
        probe, kinds = row_call(signature, plain.operands, keywords), list[Draw]([values.moderate] * 4)
        if isinstance(to.part, FloatFormat) and to.part.bits > fmt.part.bits:  # what the keyword is for
            kinds.append(draws.largest)
        elif isinstance(to.part, FloatFormat) and isinstance(fmt.part, FloatFormat):
            kinds.append(draws.largest_in_pairs)
        candidates.append(Candidate((_call(signature, (3,), keywords, kinds, rng), probe), 0, Priority.ESSENTIAL))
        # The cast may make a copy, which must have the same rows.
        keywords |= {"axis": -2} if "axis" in signature.operator.driven else {}
        keywords |= {"keepdims": True} if "keepdims" in signature.operator.driven else {}
        call = _call(signature, (2, 3, 2), keywords, [draws.small_positive], rng)
        whole = [name for name in signature.operator.operands if name not in signature.operator.per_column]
        candidates.append(Candidate((draws.in_view(call, View(order=(2, 0, 1)), whole), probe), 0, Priority.SPARE))
    for call, probe in signature.budget.select(candidates, rng):
        if len(required := np.flatnonzero(CallRows(signature, call, RESULT).needs_values())):
            asked = _judged_by_tables(signature, call.take(required), probe=probe)
            # A shorter float may be beyond the integer's range, where its cast is open.
            is_truncated = isinstance(fmt, FloatFormat) and isinstance(call.result, IntFormat)
            yield replace(asked, can_shrink=not is_truncated)


def calls_in_layouts(
    signature: Signature, layouts: Iterable[ArrayLayout], rng: Generator, gradients: Sequence[str] = ()
) -> Iterator[RuleCall]:
    """A call in each layout for which the tables require values. Any other could raise for a reason of its own.

    The values are simple, so that a wrong result is a fault of the layout and not of rounding.
    """
    choices: list[list[Draw]] = [[*[draws.small_positive] * 3, draws.balanced, draws.balanced], [draws.small_positive]]
    if isinstance(signature.fmt.part, FloatFormat):
        choices += [[draws.eighths], [row_draws.mostly_ones]]
    else:  # which never round, so any will do
        choices.insert(0, [*choices[0][:-1], values.any_bits])
    names = [*signature.operator.operands, "dout"] if gradients else signature.operator.operands
    weights: dict[str, list[Draw]] = {name: [row_draws.weights] for name in signature.operator.per_column}
    fillers = [(ArrayFiller(signature, rng), dict.fromkeys(names, kinds) | weights) for kinds in choices]

    for number, layout in enumerate(layouts):
        if gradients and 0 in layout.frame.sizes.values():
            continue
        for filler, kinds in fillers:
            call = filler.call(layout, kinds, _DIFFERENT, gradients if layout.absent else some_of(gradients, number))
            rows = [CallRows(signature, call, output) for output in call.outputs] if call else []
            if call and all(item.needs_values().all() for item in rows):
                block = rows[0].distinct()[0].block
                control = (
                    call_with_rows(signature, block, call.gradients) if call.operands[names[0]].ranks.size else None
                )
                yield replace(_judged_by_tables(signature, call, **_if_optional(signature, call)), control=control)
                break


def _if_optional(signature: Signature, call: Call) -> dict[str, Any]:
    """A target may refuse these forms of call, so each is its own probe."""
    omits_axis = "axis" in signature.operator.driven and "axis" not in call.keywords
    if omits_axis and "keepdims" in call.keywords:  # torch takes `keepdims` only beside an axis, even if that is None
        return {"probe": call, "feature": "keepdims with the axis left out"}
    is_optional = call.extras or (omits_axis and not signature.operator.takes_all_axes)
    return {"probe": call} if is_optional else {}


def _call(signature: Signature, shape: Shape, keywords: Keywords, kinds: Iterable[Draw], rng: Generator) -> Call:
    """A call for each of the draws."""

    def operand(name: str) -> Operand:
        fmt = signature.format_of(name)
        own = (1, *signature.operator.shape_of(name, shape), fmt.parts)
        return Operand(fmt, np.concatenate([draw(fmt.part, rng, own) for draw in kinds]))

    return row_call(signature, {name: operand(name) for name in signature.operator.operands}, keywords)


def _judged_by_tables(signature: Signature, call: Call, probe: Call | None = None, feature: str = "") -> RuleCall:
    def smaller(call: Call) -> Iterator[Call]:
        for other in smaller_calls(signature, call):
            if all(CallRows(signature, other, output).needs_values().all() for output in other.outputs):
                yield other

    return RuleCall(
        call, partial(expected_of_rows, signature), probe, can_shrink=True, smaller=smaller, feature=feature
    )
