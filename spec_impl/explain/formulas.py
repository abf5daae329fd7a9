"""Answers about an array operator, by its formula and its tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from spec_impl.calls import Call, Frame, Operand, Shape
from spec_impl.errors import UsageError
from spec_impl.explain.answer import (
    Answer,
    Mark,
    Ruling,
    accepted_array_text,
    clause_for,
    exact_and_rounded,
    in_order,
    nested,
    question_of,
    upstream,
)
from spec_impl.formats import Accepted, Ranks, Real
from spec_impl.generate import FormulaCalls, absent
from spec_impl.oracle import (
    PREFERRED,
    CallTables,
    CoveringRow,
    Operands,
    OutputMarks,
    OutsideDomainError,
    Variants,
    depended_on,
    formula_call,
)
from spec_impl.spec.cells import Argument, Computed
from spec_impl.spec.model import Clause, Form, Operator
from spec_impl.spec.signature import Signature


def answers(
    signature: Signature, given: Operands, settings: Mapping[str, Argument], shared: Sequence[Clause]
) -> Iterator[Answer]:
    """`shared` are the clauses that hold for every operator."""
    call = _call(signature, given, settings)
    calls = dict.fromkeys(call.outputs, call)
    if "dout" in given:
        dout = upstream(call, given["dout"])
        names = depended_on(signature, call, [name for name in signature.float_operands if name in given])
        calls = {name: call.with_gradients(dout, [name]) for name in names}
    for output, own in calls.items():
        clause = clause_for(signature, shared, "formula_gradient" if own.gradients else "formula_value")
        answer = _answer(tables := CallTables(signature, own), output, clause)
        details = tables.details() if output == signature.operator.results[-1] else {}
        yield replace(
            answer, details={label: _text(item.ravel().tolist(), item.shape) for label, item in details.items()}
        )


def _answer(tables: CallTables, output: str, shared: Clause) -> Answer:
    call, (fmt, shape) = tables.call, tables.call.outputs[output]
    rows = [item for item in tables.covering(tables.signature.operator.clauses) if item.output == output]
    by_formula = tables.left_to_formula(output, rows)
    rulings = [Ruling(shared, shared.rule, accepted_array_text(by_formula, shape, False))] if by_formula else []
    for item in rows:
        accepts = (
            "several outputs" if item.has_predicate else accepted_array_text(item.everywhere, shape, item.row.may_raise)
        )
        rulings.append(Ruling(item.clause, item.row.text, accepts))
    exact, rounded = "", None
    if (numbers := _values(tables, output, rows)) is not None:
        _, rounded = exact_and_rounded(fmt, list(map(Real.of, numbers)), shape)
        exact = _text(numbers, shape)
    mark = partial(_mark, tables, output, rows, shared, by_formula)
    probe = _probe(tables.signature, call) if tables.raising(tables.signature.operator.clauses) else call
    return Answer(question_of(call, output), output, exact, rounded, in_order(rulings), {"": call}, probe, mark, False)


def _text(numbers: Sequence[Any], shape: Shape) -> str:
    return nested([f"{number:.15g}" if isinstance(number, float) else str(number) for number in numbers], shape)


def _values(tables: CallTables, output: str, rows: Sequence[CoveringRow]) -> list[Any] | None:
    """A row that names a value of its own has found that the formula loses digits there, even in float64."""
    try:
        values = tables.unrounded("")[output].flatten()
    except OutsideDomainError:
        return None
    for item in (item for item in rows if item.clause.is_requirement):
        term, *others = item.row.results
        if isinstance(term, Computed) and term.function and not (term.is_plain or others):
            values[item.covered] = tables.unrounded(term.function)[output].ravel()[item.covered]
    return list(values.tolist())


def _mark(
    tables: CallTables,
    output: str,
    rows: Sequence[CoveringRow],
    shared: Clause,
    by_formula: Accepted | None,
    got: Ranks | None,
) -> Mark:
    """Each output is marked alone, so a predicate gets the right values for the others."""
    others = tables.rounded_results() if len(tables.call.outputs) > 1 else {}
    values = None if got is None else {**others, output: got.reshape(-1, 1)}
    marks = OutputMarks(rows, values, prod(tables.call.outputs[output][1]))
    judged = [(item.clause, item.covered, ~marks.satisfied(item)) for item in rows if item.clause.is_requirement]
    if values is None and any(item.clause.is_requirement and item.row.may_raise for item in rows):
        return Mark("right")
    if by_formula:
        is_left = marks.left_to_formula
        judged.append((shared, is_left, is_left if values is None else ~by_formula.holds(values[output])))

    def broken(variants: Variants) -> list[Clause]:
        return [clause for clause, covered, unmet in judged if (covered & marks.wrong(unmet, variants)).any()]

    if not (clauses := broken(PREFERRED)):
        return Mark("right" if judged else "open")
    for name in sorted({item.clause.variant for item in marks.of_level("variant")}):
        if not broken(frozenset([name])):
            return Mark("variant", name)
    worst = min(clauses, key=lambda clause: clause.level)
    return Mark("wrong" if worst.level == "MUST" else "warn", worst.id)


def _call(signature: Signature, given: Operands, settings: Mapping[str, Argument]) -> Call:
    operator = signature.operator
    operands = {}
    for name in operator.operands:
        fmt = signature.format_of(name)
        item = Operand(fmt, given.get(name, np.zeros(1, np.int64))[None])
        operands[name] = item if name in given else absent(signature, name, item)
    keywords = {**unsaid(operator, _form(operator, operands[operator.operands[0]]), settings), **settings}
    frame = Frame({name: tuple(map(str, item.shape)) for name, item in operands.items()}, {})
    try:
        return formula_call(signature, frame, operands, keywords)
    except OutsideDomainError as error:
        # Indices of 0 give the shape of a result that others would put out of range.
        indices = {name: operands[name] for name in operator.indices}
        zeros = {
            name: Operand(item.fmt, np.full_like(item.ranks, item.fmt.part.zero)) for name, item in indices.items()
        }
        with suppress(OutsideDomainError):
            call = replace(formula_call(signature, frame, operands | zeros, keywords), operands=operands)
            if CallTables(signature, call).raising(operator.clauses):
                return call
        message = f"{operator.name} has no result for these values: {without_place(error)}"
        raise UsageError(message, usual_shapes(operator)) from None


def without_place(error: OutsideDomainError) -> str:
    """Why a formula has raised, without where in the reference that was."""
    return re.sub(r"^.*? in \w+(, .*?)?: ", "", str(error))


def _form(operator: Operator, first: Operand) -> Form:
    """Returns the first form that has the operand's rank. An operator that broadcasts may take other ranks too."""
    fitting = (form for form in operator.forms if len(form.shapes[operator.operands[0]]) == len(first.shape))
    return next(fitting, operator.forms[0])


def unsaid(operator: Operator, form: Form, settings: Mapping[str, Argument]) -> dict[str, Argument]:
    """A parameter that has no default may be left out only where it can be None."""
    for name, value in settings.items():
        listed = [item for each in operator.forms for item in each.values[name]]
        if all(isinstance(item, bool | str) for item in listed) and value not in listed:
            choices = ", ".join(dict.fromkeys(map(str, listed)))
            raise UsageError(f"the RFC does not specify `{name}={value}`", f"choose {name} from {choices}")
    missing = [name for name, item in operator.parameters.items() if not item.is_optional and name not in settings]
    for name in missing:
        if None not in form.values[name]:
            example = str(form.values[name][0]).replace(" ", "")
            raise UsageError(f"{operator.name} needs `{name}`", f"add it, as in `--set '{name}={example}'`")
    return dict.fromkeys(missing)


def usual_shapes(operator: Operator) -> str:
    shapes = (f"{name} is [{', '.join(axes)}]" for name, axes in operator.shapes.items())
    return f"in a usual call, {'; '.join(shapes)}"


def _probe(signature: Signature, call: Call) -> Call:
    """An exception for the call itself may be right, so another must show whether a build has the operator."""
    calls = FormulaCalls(signature, call.gradients, np.random.default_rng(0), is_judged=lambda _: True)
    return calls.in_layout(calls.layouts.smallest, call.gradients) or call
