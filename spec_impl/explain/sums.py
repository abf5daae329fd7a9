"""What the answers about sums and contractions share."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from spec_impl.check.accepted import Accepted
from spec_impl.errors import UsageError
from spec_impl.explain.answer import Answer, Mark, Ruling, accepted_text
from spec_impl.explain.digits import exact_text
from spec_impl.formats import Format, IntFormat, Ranks, array_text, encode
from spec_impl.reference.tensordot import Array
from spec_impl.spec.model import FLUSH, RESULT, Clause
from spec_impl.targets.calls import Call, Shape

MOST_PRODUCTS = 20_000


def answer(
    question: str,
    clause: Clause,
    call: Call,
    probe: Call,
    sums: Array,
    expected: Callable[[bool], Accepted],
    may_raise: bool = False,
) -> Answer:
    """`sums` are the exact values of the call's one output. `expected` is told whether subnormals are flushed."""
    ((output, (fmt, shape)),) = call.outputs.items()
    if output != RESULT:
        question = f"gradient for {output} of {question}, with dout = {array_text(fmt, call.operands['dout'].ranks[0])}"
    accepted, elements = expected(False), list[Any](sums.flat)
    ranges = [accepted_text(accepted.take(slice(at, at + 1))) for at in range(sums.size)]
    rulings = [Ruling(clause, clause.rule, _nested(ranges, shape) + ", or an exception" * may_raise)]
    rounded = np.array([encode(fmt, value) for value in elements], np.int64).reshape(*shape, fmt.parts)
    exact = _nested(list(map(exact_text, elements)), shape)
    mark = partial(_mark, clause, may_raise, accepted, expected(True))
    return Answer(question, output, exact, rounded, rulings, {"": call}, probe, mark, is_elementwise=False)


def refusal(question: str, clause: Clause, call: Call, probe: Call) -> Answer:
    """The answer for a call that must raise."""
    rulings, mark = [Ruling(clause, clause.rule, "an exception")], partial(_mark, clause, True, None, None)
    return Answer(question, RESULT, "", None, rulings, {"": call}, probe, mark, is_elementwise=False)


def slug_for_values(fmt: Format, *operands: Ranks) -> str:
    """Which clause decides, once the shapes are in order."""
    if isinstance(fmt, IntFormat):
        return "integer"
    is_finite = all(((fmt.part.min_rank <= ranks) & (ranks <= fmt.part.max_rank)).all() for ranks in operands)
    return "bound" if is_finite else "non-finite"


def upstream(fmt: Format, dout: Ranks, shape: Shape) -> Ranks:
    """`dout` for one call whose result has this shape."""
    if isinstance(fmt, IntFormat):
        raise UsageError("a gradient needs a float or complex dtype")
    if dout.shape[:-1] not in ((), shape):
        raise UsageError(f"--dout must be one value, or have the result's shape, {shape}")
    return np.broadcast_to(dout, (1, *shape, fmt.parts))


def read_literal(text: str) -> Any:
    """What was typed after --axes, or None if it is no Python literal."""
    try:
        return ast.literal_eval(text.replace("−", "-").strip()[:200])
    except (SyntaxError, ValueError, TypeError):
        return None


def _nested(texts: list[str], shape: Shape) -> str:
    return str(np.array(texts, object).reshape(shape).tolist()).replace("'", "")


def _mark(
    clause: Clause, may_raise: bool, accepted: Accepted | None, flushed: Accepted | None, got: Ranks | None
) -> Mark:
    if got is None:
        return Mark("right") if may_raise else Mark("wrong", clause.id)
    flat = got.reshape(-1, got.shape[-1])
    if accepted and accepted.holds(flat).all():
        return Mark("right")
    if flushed and flushed.holds(flat, True).all() and np.isin(flat, (0, -1)).any():
        return Mark("variant", FLUSH)
    return Mark("wrong", clause.id)
