"""What a row operator's tables do not say: which elements make a row, and the arguments that the kind drives."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand, Shape
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.check.smaller_shapes import smaller_calls
from spec_impl.formats import ADDED_SINCE_RELEASE_1, DTYPES, Accepted, ComplexFormat, FloatFormat, IntFormat
from spec_impl.generate import (
    ArrayLayout,
    Draw,
    RowFiller,
    RowLayouts,
    call_with_rows,
    chosen_for,
    draws,
    plain_rows,
    values,
)
from spec_impl.oracle import CallRows, Judge, KnownRows, RowInputs, accepted_for_rows, row_call
from spec_impl.spec.model import RESULT, Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import CONTIGUOUS, View

Keywords = Mapping[str, Any]

_CASTS = {
    IntFormat: ["int64", "int32", "int8", "float64"],
    FloatFormat: ["float64", "float32", "int64"],
    ComplexFormat: ["complex128", "complex64"],
}


@OwnCalls.of(Kind.ROW)
def row_axes(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Simple values, along every kind of axis, in every rank and view, and in arrays of many rows."""
    kinds: list[Draw] = [draws.small_positive, draws.small_integers]
    if isinstance(signature.fmt.part, FloatFormat):
        kinds.append(draws.eighths)
    for shape, keywords, view in _arrangements(signature):
        call = draws.in_view(_call(signature, shape, keywords, kinds, rng), view, _whole_operands(signature))
        # A target may insist on an axis that could only be one.
        is_optional = signature.operator.driven.get("axis") == "one" and "axis" not in keywords
        probe = _call(signature, shape, keywords, [draws.ones], rng) if is_optional else None
        yield from _judged_by_tables(signature, replace(call, dirty_heap=0 in shape), probe)
    layouts = RowLayouts(signature, rng)
    chosen = [*chosen_for(signature, layouts.for_result(), rng), *layouts.without_optional_operands(RESULT)]
    yield from calls_in_layouts(signature, RESULT, [*chosen, *layouts.large()], rng)


@OwnCalls.of(Kind.ROW)
def row_gradient_axes(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """The same for each gradient that the tables require, with `dout` in every view too."""
    rows = [row for clause in signature.operator.clauses if clause.level == "MUST" for row in clause.rows]
    for name in signature.operator.operands:
        if any(row.output == name and signature.has(row) for row in rows):
            layouts = RowLayouts(signature, rng)
            chosen = [*chosen_for(signature, layouts.for_gradient(), rng), *layouts.without_optional_operands(name)]
            yield from calls_in_layouts(signature, name, [*chosen, *layouts.many_rows_for(name)], rng)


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
    plain = call_with_rows(signature, plain_rows(signature, RESULT), "alone")
    names = [*_CASTS[type(fmt)], *(["uint64"] if fmt in ADDED_SINCE_RELEASE_1 else [])]
    for to in (DTYPES[name] for name in names if DTYPES[name] in signature.operator.dtypes):
        keywords = {**plain.keywords, "dtype": to.name}
        probe, kinds = row_call(signature, plain.operands, keywords), list[Draw]([values.moderate] * 4)
        if isinstance(to.part, FloatFormat) and to.part.bits > fmt.part.bits:  # what the keyword is for
            kinds.append(draws.largest)
        elif isinstance(to.part, FloatFormat) and isinstance(fmt.part, FloatFormat):
            kinds.append(draws.largest_in_pairs)
        yield from _judged_by_tables(signature, _call(signature, (3,), keywords, kinds, rng), probe)
        # The cast may make a copy, which must have the same rows.
        keywords |= {"axis": -2} if "axis" in signature.operator.driven else {}
        keywords |= {"keepdims": True} if "keepdims" in signature.operator.driven else {}
        call = _call(signature, (2, 3, 2), keywords, [draws.small_positive], rng)
        call = draws.in_view(call, View(order=(2, 0, 1)), _whole_operands(signature))
        yield from (replace(asked, is_exhaustive=True) for asked in _judged_by_tables(signature, call, probe))


def calls_in_layouts(
    signature: Signature, output: str, layouts: Iterable[ArrayLayout], rng: Generator
) -> Iterator[RuleCall]:
    """A call in each layout for which the tables require values. Any other could raise for a reason of its own."""
    known = KnownRows(signature, output)
    filler, gradients = RowFiller(known, rng), () if output == RESULT else (output,)
    empty_rows = RowInputs(signature, RESULT, [])
    may_refuse_empty = Judge(signature.operator.clauses, empty_rows, RESULT).may_refuse_empty

    def smaller(call: Call) -> Iterator[Call]:
        return (other for other in smaller_calls(signature, call) if known.is_required(known.distinct(other)[0]).all())

    for layout in layouts:
        is_empty = 0 in layout.shapes[0]
        if (is_empty and (may_refuse_empty or gradients)) or not (call := filler.call(layout)):
            continue
        # A view that repeats elements makes rows of its own.
        if known.is_required(rows := known.distinct(call)[0]).all():
            # torch takes `keepdims` only beside an axis, even if that is None.
            omits_axis = "axis" in signature.operator.driven and "axis" not in call.keywords
            feature = "keepdims with the axis left out" if omits_axis and "keepdims" in call.keywords else ""
            yield RuleCall(
                replace(call, dirty_heap=is_empty),
                known.accepted,
                probe=call if feature or layout.absent else None,
                feature=feature,
                control=None if is_empty else call_with_rows(signature, rows, "alone", gradients),
                can_shrink=True,
                smaller=smaller,
                is_exhaustive=not layout.is_essential,
            )


def _whole_operands(signature: Signature) -> list[str]:
    return [name for name in signature.operator.operands if name not in signature.operator.per_column]


def _arrangements(signature: Signature) -> Iterator[tuple[Shape, Keywords, View]]:
    driven = signature.operator.driven
    problems: list[tuple[Shape, Keywords]] = [
        (shape, {}) for shape in [(3,), (2, 2), (2, 3, 4), (1, 1), (2, 0), (0, 2)]
    ]
    if "axis" in driven:
        problems = [((3,), {"axis": 0}), ((3,), {}), ((1,), {"axis": -1})]
        problems += [((2, 2), {"axis": axis}) for axis in (0, 1)]
        problems += [((2, 3, 4), {"axis": axis}) for axis in (0, 1, -2, -1)]
        problems += [(shape, {"axis": axis}) for shape in permutations((0, 3)) for axis in (0, 1)]
    if driven.get("axis") == "several":
        problems += [((2, 3), {}), ((), {}), ((2, 3), {"axis": ()})]
        problems += [((2, 3, 4), {"axis": axes}) for axes in ((0, 2), (-1, 1), (1, 2, 0))]
    if "keepdims" in driven:
        choices: dict[str | None, list[Keywords]] = {
            "several": [{"axis": None}, {"axis": 0}, {"axis": (2, 0)}],
            "one": [{"axis": 0}, {"axis": -1}],
            "one-or-all": [{"axis": None}, {"axis": 0}, {"axis": -1}],
        }
        for keywords in choices.get(driven.get("axis"), [{}]):
            problems += [((2, 1, 4), {**keywords, "keepdims": keep}) for keep in (False, True)]
    yield from ((shape, keywords, CONTIGUOUS) for shape, keywords in problems)
    axes: list[Keywords] = [{"axis": 0}, {"axis": 1}] if "axis" in driven else [{}]
    yield from (((3, 4), keywords, View(order=(1, 0))) for keywords in axes)
    yield (19,), axes[0], View(steps=(2,))
    yield (19,), axes[0], View(offset=1)


def _call(signature: Signature, shape: Shape, keywords: Keywords, kinds: Iterable[Draw], rng: Generator) -> Call:
    """A call for each of the draws."""

    def operand(name: str) -> Operand:
        fmt = signature.format_of(name)
        own = (1, *signature.operator.shape_of(name, shape), fmt.parts)
        return Operand(fmt, np.concatenate([draw(fmt.part, rng, own) for draw in kinds]))

    return row_call(signature, {name: operand(name) for name in signature.operator.operands}, keywords)


def _judged_by_tables(signature: Signature, call: Call, probe: Call | None) -> Iterator[RuleCall]:
    """The calls among these for which the tables require values. The others could raise for a reason of their own."""
    rows = CallRows(signature, call, RESULT)
    if not rows.numbers.size and rows.judge.may_refuse_empty:
        return
    is_required = rows.judge.needs_value[rows.numbers].reshape(len(call), rows.numbers.size // len(call)).all(axis=1)
    if is_required.any():
        call = call if is_required.all() else call.take(np.flatnonzero(is_required))
        block = {name: rows.as_rows(name, item.ranks) for name, item in call.operands.items()}
        has_rows = all(map(len, block.values())) and "dtype" not in (probe.keywords if probe else ())
        control = call_with_rows(signature, block, "alone") if has_rows else None

        def expected(other: Call, flushes: bool) -> Mapping[str, Accepted]:
            """The reference has done most of its work for this call already."""
            is_same = other is rows.call
            return {RESULT: rows.accepted(flushes)} if is_same else accepted_for_rows(signature, other, flushes)

        smaller = partial(smaller_calls, signature)
        yield RuleCall(call, expected, probe, control, can_shrink=True, smaller=smaller)
