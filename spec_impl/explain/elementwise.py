"""Answers about an elementwise operator or a cast."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from spec_impl.calls import Call
from spec_impl.errors import UsageError
from spec_impl.explain.answer import (
    Answer,
    exact_and_rounded,
    mark_by_tables,
    outputs_asked_for,
    question_of,
    reference_values,
    rulings_of,
)
from spec_impl.formats import accepted_text
from spec_impl.generate import Case, values
from spec_impl.oracle import ElementInputs, Judge, Operands
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

_MOST_ELEMENTS = 32
_LONG = 1031  # many vectors of any width, and a tail
_ONLY = np.array([0])


def answers(signature: Signature, operands: Operands, axes: str | None) -> Iterator[Answer]:
    """Yields an answer for each element of the broadcast operands, and each gradient if `dout` is among them."""
    if axes is not None:
        raise UsageError(f"{signature.operator.name} is elementwise, and has no axes", "leave out --axes")
    shapes = [ranks.shape[:-1] for ranks in operands.values()]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise UsageError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast") from None
    if not 0 < np.prod(shape) <= _MOST_ELEMENTS:
        raise UsageError(f"each element is explained apart, so give between 1 and {_MOST_ELEMENTS}")
    outputs = outputs_asked_for(signature, operands)
    for place in np.ndindex(shape):
        columns = {
            name: np.broadcast_to(ranks, (*shape, ranks.shape[-1]))[place][None] for name, ranks in operands.items()
        }
        for output in outputs:
            yield _answer(ElementInputs(signature, columns), output)


def _answer(inputs: ElementInputs, output: str) -> Answer:
    signature = inputs.signature
    judge = Judge(signature.operator.clauses, inputs, output)
    covering = [
        (item, accepted_text(item.accepted(_ONLY), item.row.may_raise))
        for item in judge.expectations
        if item.covered[0]
    ]
    exact = reference_values(judge)
    text, rounded = exact_and_rounded(signature.format_of(output), exact, ()) if exact else ("", None)
    plain = ElementInputs(
        signature, {name: values.plain(signature.format_of(name), at)[None] for at, name in enumerate(inputs.names)}
    )
    calls = {"alone": _call(inputs, output, (1,)), f"in an array of {_LONG}": _call(inputs, output, (_LONG,))}
    question, mark = question_of(_call(inputs, output, ()), output), partial(mark_by_tables, judge, _ONLY)
    return Answer(question, output, text, rounded, rulings_of(covering), calls, _call(plain, output, (1,)), mark)


def _call(inputs: ElementInputs, output: str, shape: tuple[int, ...]) -> Call:
    gradients = () if output == RESULT else (output,)
    return Case.plain(inputs, np.zeros((1, *shape), np.intp), gradients).call
