"""Answers about an operator on whole arrays: by its tables if it has any, and otherwise by the bound of its sums."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
    exact_and_rounded,
    mark_by_tables,
    nested,
    outputs_asked_for,
    question_of,
    reference_values,
    rulings_of,
)
from spec_impl.explain.axes import keywords_for
from spec_impl.formats import Accepted, Complex, FloatFormat, Ranks, Real, accepted_text
from spec_impl.generate import absent, values
from spec_impl.oracle import (
    CallRows,
    Operands,
    around,
    array_call,
    contraction_call,
    contraction_of,
    enclose_call,
    flushing,
    formula_call,
    row_call,
    row_frame,
    totals,
)
from spec_impl.spec.model import FLUSH, RESULT, Clause, Kind
from spec_impl.spec.shapes import LEADING, names_in, size_of
from spec_impl.spec.signature import Signature

_MOST_PRODUCTS = 20_000


def answers(signature: Signature, given: Operands, axes: str | None, shared: Sequence[Clause]) -> Iterator[Answer]:
    """`shared` are the clauses that hold for every operator."""
    operator, clause_with = signature.operator, partial(_clause_with, signature, shared)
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
        dout, plain = _upstream(call, given["dout"]), _upstream(probe, values.plain(probe.result))
        names = outputs_asked_for(signature, given) if operator.kind is Kind.ROW else signature.float_operands
        calls = {
            name: (call.with_gradients(dout, [name]), probe.with_gradients(plain, [name]))
            for name in names
            if name in given
        }
    for output, (own, own_probe) in calls.items():
        if operator.kind is Kind.ROW:
            found = _by_tables(signature, own, output)
        elif operator.kind is Kind.CONTRACTION:
            found = _by_products(signature, own, output, clause_with(deciding_check(signature, own)))
        else:
            found = _by_formula(
                signature, own, output, clause_with("formula_gradient" if own.gradients else "formula_value")
            )
        exact, rounded, rulings, mark = found
        yield Answer(question_of(own, output), output, exact, rounded, rulings, {"": own}, own_probe, mark, False)


Found = tuple[str, Ranks | None, list[Ruling], Callable[[Ranks | None], Mark]]  # the fields of an answer


def _by_tables(signature: Signature, call: Call, output: str) -> Found:
    rows, (fmt, shape) = CallRows(signature, call, output, is_remembered=False), call.outputs[output]
    if rows.is_summed:
        raise UsageError(f"the gradient for {output} is a sum over the rows", "give one row at a time")
    covering = [
        (item, _accepted_text(rows.accepted_by(item), shape, item.row.may_raise))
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
    contraction, (fmt, shape), (x, y, *_) = (
        contraction_of(signature, call),
        call.outputs[output],
        call.operands.values(),
    )
    assert contraction
    if prod(contraction.sizes.values()) > _MOST_PRODUCTS:
        raise UsageError(f"the contraction has more than {_MOST_PRODUCTS:,} products", "give smaller operands")
    if call.gradients and contraction.stretches:
        raise UsageError("a gradient needs contracted sizes that are equal")
    if call.gradients and fmt.part.bits == 16 and not call.keywords and x.shape[:-2] != y.shape[:-2]:
        raise UsageError("each share of a 16-bit broadcast gradient may be rounded", "ask about one pair of matrices")
    accepted, flushed = (contraction.accepted(call, output, flushes) for flushes in (False, True))
    rulings = [Ruling(clause, clause.rule, _accepted_text(accepted, shape, contraction.stretches))]
    exact, rounded = exact_and_rounded(fmt, totals(contraction.terms(call, output)), shape)
    return exact, rounded, rulings, partial(_mark, clause, accepted, flushed, contraction.stretches)


def _by_formula(signature: Signature, call: Call, output: str, clause: Clause) -> Found:
    (fmt, shape), enclosed = call.outputs[output], enclose_call(signature, call)[output]
    accepted, numbers = around(fmt, *enclosed).take(slice(None)), enclosed.value.ravel().tolist()
    _, rounded = exact_and_rounded(fmt, list(map(Real.of, numbers)), shape)
    exact = nested([f"{number:.15g}" if isinstance(number, float) else str(number) for number in numbers], shape)
    rulings = [Ruling(clause, clause.rule, _accepted_text(accepted, shape, False))]
    return exact, rounded, rulings, partial(_mark, clause, accepted, accepted, False)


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

    frame = row_frame(signature, first) if operator.kind is Kind.ROW else _frame(signature, shapes)
    for name in operator.operands:
        fmt, wanted = signature.format_of(name), frame.shape_of(name)
        if name not in operands:
            operands[name] = absent(signature, name, Operand(fmt, np.zeros((1, *wanted, fmt.parts), np.int64)))
        elif shapes[name] != wanted:
            raise UsageError(f"{name} must have the shape {wanted}, and not {shapes[name]}")
    return (
        row_call(signature, operands, keywords)
        if operator.kind is Kind.ROW
        else formula_call(signature, frame, operands, {})
    )


def _frame(signature: Signature, shapes: Mapping[str, tuple[int, ...]]) -> Frame:
    """Each size is that of the first axis that has its name alone. One that is only in formulas is found by trial."""
    axes: dict[str, tuple[str, ...]] = {}
    leading: tuple[str, ...] = ()
    for name, own in signature.operator.shapes.items():
        if own[:1] == (LEADING,):
            leading = leading or tuple(
                map(str, shapes.get(name, ())[: max(len(shapes.get(name, ())) - len(own) + 1, 0)])
            )
            own = (*leading, *own[1:])
        axes[name] = own
        if name in shapes and len(shapes[name]) != len(own):
            raise UsageError(
                f"{name} must have the axes [{', '.join(signature.operator.shapes[name])}], and has {len(shapes[name])}"
            )
    pairs = [pair for name, shape in shapes.items() for pair in zip(axes[name], shape, strict=True)]
    sizes = {name: value for name, value in signature.arguments.items() if isinstance(value, int)}
    for axis, size in sorted(pairs, key=lambda pair: len(names_in(pair[0]))):
        for name in (name for name in names_in(axis) if name not in sizes):
            guess = dict.fromkeys(names_in(axis), 1) | sizes
            sizes[name] = next((each for each in range(size + 1) if size_of(axis, guess | {name: each}) == size), 1)
    return Frame(axes, {name: 1 for own in axes.values() for axis in own for name in names_in(axis)} | sizes)


def _probe(signature: Signature, call: Call) -> Call:
    """The plainest call of the same kind. A target may refuse vectors in a product, so only `call` adds them."""
    operator = signature.operator
    if operator.kind is Kind.ARRAY:
        return call
    is_product = operator.kind is Kind.CONTRACTION
    is_matrix = is_product and not call.keywords and all(len(item.shape) != 1 for item in call.operands.values())
    operands = {
        name: Operand(item.fmt, np.tile(values.plain(item.fmt, position), (1, 1, 1, 1) if is_matrix else (1, 2, 1)))
        for position, (name, item) in enumerate(call.operands.items())
    }
    keywords = {name: int(name == "axes") for name in ("axis", "axes") if name in operator.driven}
    probe = array_call(signature, Frame({}, {}), operands, keywords)
    assert probe
    return probe


def _upstream(call: Call, dout: Ranks) -> Operand:
    """`dout` in the shape of a single call's result."""
    if not isinstance(call.result.part, FloatFormat):
        raise UsageError("a gradient needs a float or complex dtype")
    if dout.shape[:-1] not in ((), call.shape):
        raise UsageError(f"--dout must be one value, or have the result's shape, {call.shape}")
    return Operand(call.result, np.broadcast_to(dout, (1, *call.shape, call.result.parts)))


def _clause_with(signature: Signature, shared: Sequence[Clause], check: str) -> Clause:
    operator = signature.operator
    for clause in (*operator.clauses, *shared):
        if clause.check == check and signature.fmt in clause.rule_dtypes:
            return clause
    raise UsageError(
        f"no clause of {operator.name} is about that input", f"read them with `opspec show {operator.name}`"
    )


def _accepted_text(accepted: Accepted, shape: tuple[int, ...], may_raise: bool) -> str:
    if not accepted.has_values:
        return "an exception"
    text = nested([accepted_text(accepted.take([at])) for at in range(len(accepted))], shape)
    return f"{text}, or an exception" if may_raise else text
