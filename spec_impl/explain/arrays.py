"""Answers about a row operator, by its tables, and about a contraction, by the bound of its sums."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from spec_impl.calls import Call, Frame, Operand
from spec_impl.check import deciding_check
from spec_impl.errors import UsageError
from spec_impl.explain.answer import (
    Answer,
    Mark,
    Ruling,
    accepted_array_text,
    clause_for,
    exact_and_rounded,
    mark_by_tables,
    outputs_asked_for,
    question_of,
    reference_values,
    rulings_of,
    upstream,
)
from spec_impl.explain.axes import keywords_for
from spec_impl.formats import Accepted, Complex, Ranks, Real
from spec_impl.generate import absent, values
from spec_impl.oracle import (
    CallRows,
    Operands,
    array_call,
    contraction_call,
    contraction_of,
    flushing,
    row_call,
    row_frame,
    totals,
)
from spec_impl.spec.model import FLUSH, RESULT, Clause, Kind
from spec_impl.spec.signature import Signature

_MOST_PRODUCTS = 20_000


def answers(signature: Signature, given: Operands, axes: str | None, shared: Sequence[Clause]) -> Iterator[Answer]:
    """`shared` are the clauses that hold for every operator."""
    operator, clause_with = signature.operator, partial(clause_for, signature, shared)
    call = _call(signature, given, axes)
    probe = _probe(signature, call)
    if not call.frame or (
        operator.kind is Kind.CONTRACTION and deciding_check(signature, call) == "mismatched_contraction"
    ):
        if "dout" in given:
            raise UsageError("a gradient needs different axes that x has, and contracted sizes that are equal")
        yield _must_raise(
            clause_with("row_bad_axis" if operator.kind is Kind.ROW else "mismatched_contraction"), call, probe
        )
        return

    calls = dict.fromkeys(call.outputs, (call, probe))
    if "dout" in given:
        dout, plain = upstream(call, given["dout"]), upstream(probe, values.plain(probe.result))
        names = outputs_asked_for(signature, given) if operator.kind is Kind.ROW else signature.float_operands
        calls = {
            name: (call.with_gradients(dout, [name]), probe.with_gradients(plain, [name]))
            for name in names
            if name in given
        }
    for output, (own, own_probe) in calls.items():
        if operator.kind is Kind.ROW:
            found = _by_tables(signature, own, output)
        else:
            found = _by_products(signature, own, output, clause_with(deciding_check(signature, own)))
        exact, rounded, rulings, mark = found
        yield Answer(question_of(own, output), output, exact, rounded, rulings, {"": own}, own_probe, mark, False)


Found = tuple[str, Ranks | None, list[Ruling], Callable[[Ranks | None], Mark]]  # exact, rounded, rulings and mark


def _by_tables(signature: Signature, call: Call, output: str) -> Found:
    rows, (fmt, shape) = CallRows(signature, call, output, is_remembered=False), call.outputs[output]
    if rows.is_summed:
        raise UsageError(f"the gradient for {output} is a sum over the rows", "give one row at a time")
    covering = [
        (item, accepted_array_text(rows.accepted_by(item), shape, item.row.may_raise))
        for item in rows.judge.expectations
        if item.covered.any()
    ]
    text, rounded = "", None
    if exact := reference_values(rows.judge):
        parts: list[list[Any]] = [[exact[number] for number in numbers] for numbers in rows.numbers]
        text, rounded = exact_and_rounded(
            fmt, [Complex(*map(Real.of, each)) if len(each) == 2 else each[0] for each in parts], shape
        )
    return text, rounded, rulings_of(covering), partial(mark_by_tables, rows.judge, rows.numbers)


def _by_products(signature: Signature, call: Call, output: str, clause: Clause) -> Found:
    contraction = contraction_of(signature, call)
    assert contraction
    fmt, shape = call.outputs[output]
    x, y, *_ = call.operands.values()
    if prod(contraction.sizes.values()) > _MOST_PRODUCTS:
        raise UsageError(f"the contraction has more than {_MOST_PRODUCTS:,} products", "give smaller operands")
    if call.gradients and contraction.stretches:
        raise UsageError("a gradient needs contracted sizes that are equal")
    if call.gradients and fmt.part.bits == 16 and not call.keywords and x.shape[:-2] != y.shape[:-2]:
        raise UsageError("each share of a 16-bit broadcast gradient may be rounded", "ask about one pair of matrices")
    accepted, flushed = (contraction.accepted(call, output, flushes) for flushes in (False, True))
    rulings = [Ruling(clause, clause.rule, accepted_array_text(accepted, shape, contraction.stretches))]
    exact, rounded = exact_and_rounded(fmt, totals(contraction.terms(call, output)), shape)
    return exact, rounded, rulings, partial(_mark, clause, accepted, flushed, contraction.stretches)


def _mark(clause: Clause, accepted: Accepted, flushed: Accepted, may_raise: bool, got: Ranks | None) -> Mark:
    if got is None:
        return Mark("right") if may_raise else Mark("wrong", clause.id)
    flat = got.reshape(-1, accepted.fmt.parts)
    if accepted.holds(flat).all():
        return Mark("right")
    is_flushed = flushing.holds_flushed(flushed, flat).all() and flushing.could_be_flushed(accepted.fmt, flat)
    return Mark("variant", FLUSH) if is_flushed else Mark("wrong", clause.id)


def _must_raise(clause: Clause, call: Call, probe: Call) -> Answer:
    def mark(got: Ranks | None) -> Mark:
        return Mark("right") if got is None else Mark("wrong", clause.id)

    rulings = [Ruling(clause, clause.rule, "an exception")]
    return Answer(question_of(call, RESULT), RESULT, "", None, rulings, {"": call}, probe, mark, is_elementwise=False)


def _call(signature: Signature, given: Operands, axes: str | None) -> Call:
    operator = signature.operator
    operands = {
        name: Operand(signature.format_of(name), given[name][None]) for name in operator.operands if name in given
    }
    shapes = {name: item.shape for name, item in operands.items()}
    first = shapes[operator.operands[0]]
    if operator.kind is Kind.ROW and not (operator.takes_all_axes or first):
        raise UsageError(f"{operator.name} is not specified for a 0-d array", "give a list such as '[1, 2]'")
    keywords = keywords_for(signature, axes, [len(shape) for shape in shapes.values()])
    if operator.kind is Kind.CONTRACTION:
        return contraction_call(signature, operands["x"], operands["y"], keywords)

    frame = row_frame(signature, first)
    for name in operator.operands:
        fmt, wanted = signature.format_of(name), frame.shape_of(name)
        if name not in operands:
            operands[name] = absent(signature, name, Operand(fmt, np.zeros((1, *wanted, fmt.parts), np.int64)))
        elif shapes[name] != wanted:
            raise UsageError(f"{name} must have the shape {wanted}, and not {shapes[name]}")
    return row_call(signature, operands, keywords)


def _probe(signature: Signature, call: Call) -> Call:
    """The plainest call of the same kind. A target may refuse vectors in a product, so only `call` adds them."""
    operator = signature.operator
    is_product = operator.kind is Kind.CONTRACTION
    is_matrix = is_product and not call.keywords and all(len(item.shape) != 1 for item in call.operands.values())
    operands = {
        name: Operand(item.fmt, np.tile(values.plain(item.fmt, position), (1, 1, 1, 1) if is_matrix else (1, 2, 1)))
        for position, (name, item) in enumerate(call.operands.items())
    }
    keywords = {name: value for name, value in {"axis": 0, "axes": 1}.items() if name in operator.driven}
    probe = array_call(signature, Frame({}, {}), operands, keywords)
    assert probe
    return probe
