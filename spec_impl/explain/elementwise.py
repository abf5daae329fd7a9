"""Answers from an operator's table clauses."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from spec_impl.check import values
from spec_impl.check.inputs import Inputs, Signature
from spec_impl.check.judge import Judge, Seen
from spec_impl.check.layouts import Case, uniform_forms
from spec_impl.errors import UsageError
from spec_impl.explain.answer import Answer, Mark, Ruling, accepted_text
from spec_impl.explain.digits import exact_text
from spec_impl.formats import IntFormat, Ranks, Real, array_text, encode
from spec_impl.reference import functions
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.calls import Call

_MOST_ELEMENTS = 32
_LONG = 1031  # many vectors of any width, and a tail
_ONLY = np.array([0])


def answers(signature: Signature, clauses: Sequence[Clause], operands: Mapping[str, Ranks]) -> Iterator[Answer]:
    """One for each element of the broadcast operands, and each gradient if `dout` is among them."""
    shapes = [ranks.shape[:-1] for ranks in operands.values()]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise UsageError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast") from None
    if not 0 < np.prod(shape) <= _MOST_ELEMENTS:
        raise UsageError(f"each element is explained apart, so give between 1 and {_MOST_ELEMENTS}")
    stated = {row.output for clause in clauses for row in clause.rows if signature.has(row)}
    outputs = [name for name in operands if name in stated] if "dout" in operands else [RESULT]
    if not outputs:
        name, dtype = signature.operator.name, signature.fmt.name
        if prose := [item.id for item in clauses if item.is_about_gradient and signature.fmt in item.rule_dtypes]:
            raise UsageError(f"the gradient of {name} is a rule in prose", f"read it with `opspec show {prose[0]}`")
        raise UsageError(f"no clause gives {name} a gradient in {dtype}", "leave out --dout")
    for place in np.ndindex(shape):
        columns = {
            name: np.broadcast_to(ranks, (*shape, ranks.shape[-1]))[place][None] for name, ranks in operands.items()
        }
        for output in outputs:
            yield _answer(Judge(clauses, Inputs(signature, columns), output))


def _answer(judge: Judge) -> Answer:
    inputs, output, signature = judge.inputs, judge.output, judge.inputs.signature
    shown = {name: array_text(signature.format_of(name), column[0]) for name, column in inputs.columns.items()}
    arguments = [*(shown[name] for name in signature.operator.operands), *([signature.to.name] if signature.to else [])]
    question = f"{signature.operator.name}({', '.join(arguments)})"
    if output != RESULT:
        question = f"gradient for {output} of {question}, with dout = {shown['dout']}"
    rulings = [
        Ruling(item.clause, item.row.text, accepted_text(item.accepted(_ONLY), item.row.may_raise))
        for level in ("MUST", "SHOULD", "open", "variant")
        for item in judge.expectations
        if item.clause.level == level and item.covered[0]
    ]
    required = {ruling.accepts for ruling in rulings if ruling.clause.level == "MUST"}
    rulings = [ruling for ruling in rulings if ruling.clause.level != "variant" or ruling.accepts not in required]
    exact, rounded = _reference(judge) if any(ruling.clause.is_requirement for ruling in rulings) else ("", None)
    plain = Inputs(
        signature, {name: values.plain(signature.format_of(name), at)[None] for at, name in enumerate(shown)}
    )
    calls = {"alone": _call(inputs, output, 1), f"in an array of {_LONG}": _call(inputs, output, _LONG)}
    return Answer(question, output, exact, rounded, rulings, calls, _call(plain, output, 1), partial(_mark, judge))


def _reference(judge: Judge) -> tuple[str, Ranks | None]:
    signature = judge.inputs.signature
    if (name := signature.operator.reference_name(judge.output)) not in functions():
        return "", None
    (value,) = judge.inputs.evaluate(name, np.ones(1, bool))
    try:
        ranks = np.array(encode(signature.format_of(judge.output), Real(value) if isinstance(value, int) else value))
    except ZeroDivisionError:
        return "undefined", None
    if isinstance(value, Real) and value.is_zero and isinstance(signature.format_of(judge.output), IntFormat):
        value = abs(value)  # the reference's numbers have two zeros, and integers one
    return exact_text(value), ranks


def _call(inputs: Inputs, output: str, length: int) -> Call:
    gradients = () if output == RESULT else (output,)
    return Case(inputs, np.zeros((1, length), np.intp), uniform_forms(inputs, "contiguous"), gradients).call


def _mark(judge: Judge, got: Ranks | None) -> Mark:
    parts = judge.inputs.signature.format_of(judge.output).parts
    seen = Seen(_ONLY, np.zeros((1, parts), np.int64) if got is None else got[None], np.array([got is None]))
    marks = judge.mark(seen)
    if not any(item.judged[0] for item in marks.values()):
        return Mark("open")
    broken = [clause for clause, item in marks.items() if item.wrong[0]]
    if not broken:
        return Mark("right")
    if not (musts := [clause.id for clause in broken if clause.level == "MUST"]):
        return Mark("warn", broken[0].id)
    variants = judge.choose_variants(seen, np.ones(1, np.intp))
    return Mark("variant", ", ".join(sorted(variants))) if variants else Mark("wrong", musts[0])
