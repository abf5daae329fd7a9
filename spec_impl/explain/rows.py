"""Answers about a row operator."""

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import Any

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.errors import UsageError
from spec_impl.explain.answer import (
    Answer,
    exact_and_rounded,
    mark_by_tables,
    question_of,
    reference_values,
    rulings_of,
)
from spec_impl.explain.arrays import accepted_array_text, must_raise_answer, outputs_asked_for, read_literal, upstream
from spec_impl.formats import Complex, Real
from spec_impl.generate import call_with_rows, plain_rows, without_operands
from spec_impl.oracle import CallRows, Operands, row_axes, row_call
from spec_impl.spec.model import RESULT, Clause
from spec_impl.spec.signature import Signature


def answers(signature: Signature, operands: Operands, axes: str | None, bad_axis: Clause | None) -> Iterator[Answer]:
    """`bad_axis` is the clause about an axis that x does not have."""
    operator = signature.operator
    first = operands[operator.operands[0]]
    filler = np.zeros(first.shape[-2:], np.int64)  # for a `per_column` operand that is left out
    arrays = {name: Operand(signature.format_of(name), operands.get(name, filler)[None]) for name in operator.operands}
    shape = next(iter(arrays.values())).shape
    for name, item in arrays.items():
        if name in operands and item.shape != (wanted := operator.shape_of(name, shape)):
            raise UsageError(f"{name} must have the shape {wanted}, and not {item.shape}")
    absent = [name for name in operator.operands if name not in operands]
    call = without_operands(signature, row_call(signature, arrays, _keywords(signature, axes, len(shape))), absent)
    if row_axes(signature, call.keywords, len(shape)) is None:
        if "dout" in operands or not bad_axis:
            raise UsageError(f"a gradient needs different axes of x, which has {len(shape)}")
        yield must_raise_answer(bad_axis, call, _probe(signature, RESULT))
        return
    dout = upstream(call, operands["dout"]) if "dout" in operands else None
    for output in outputs_asked_for(signature, operands):
        if output in operator.per_column and prod(shape[:-1]) != 1:
            raise UsageError(f"the gradient for {output} is a sum over the rows", "give one row at a time")
        yield _answer(signature, call.with_gradients(dout, [output]) if dout else call, output)


def _answer(signature: Signature, call: Call, output: str) -> Answer:
    rows, (fmt, shape) = CallRows(signature, call, output), call.outputs[output]
    covering = [
        (item, accepted_array_text(rows.accepted_by(item), shape, item.row.may_raise))
        for item in rows.judge.expectations
        if item.covered.any()
    ]
    text, rounded = "", None
    if exact := reference_values(rows.judge):
        parts: list[list[Any]] = [[exact[number] for number in numbers] for numbers in rows.numbers]
        values = [Complex(*map(Real.of, each)) if len(each) == 2 else each[0] for each in parts]
        text, rounded = exact_and_rounded(fmt, values, shape)
    mark, probe = partial(mark_by_tables, rows.judge, rows.numbers), _probe(signature, output)
    return Answer(
        question_of(call, output), output, text, rounded, rulings_of(covering), {"": call}, probe, mark, False
    )


def _probe(signature: Signature, output: str) -> Call:
    return call_with_rows(signature, plain_rows(signature, output), "alone", () if output == RESULT else (output,))


def _keywords(signature: Signature, text: str | None, rank: int) -> dict[str, Any]:
    name, form = signature.operator.name, signature.operator.driven.get("axis")
    if not (signature.operator.takes_all_axes or rank):
        raise UsageError(f"{name} is not specified for a 0-d array", "give a list such as '[1, 2]'")
    if form is None:
        if text is not None:
            raise UsageError(f"{name} has no choice of axes: its rows lie along the last", "leave out --axes")
        return {}
    if text is None:
        if form == "one" and rank > 1:
            raise UsageError(f"x has {rank} axes, and {name} runs along one", "choose it with --axes")
        return {"axis": 0 if form == "one" else None}
    axis = read_literal(text)
    if type(axis) is int:
        return {"axis": axis}
    if form != "several":
        raise UsageError(f"cannot read the axis `{text}`", "give one integer")
    if isinstance(axis, list | tuple) and all(type(each) is int for each in axis):
        return {"axis": tuple(axis)}
    raise UsageError(f"cannot read the axes `{text}`", "give an axis or a list such as '[0, 2]', or leave out --axes")
