"""What the answers about whole arrays share: axes, `dout`, and the calls that must raise."""

import ast
from typing import Any

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.errors import UsageError
from spec_impl.explain.answer import Answer, Mark, Ruling, nested, question_of
from spec_impl.formats import Accepted, IntFormat, Ranks, accepted_text
from spec_impl.oracle import Operands
from spec_impl.spec.model import RESULT, Clause
from spec_impl.spec.signature import Signature


def outputs_asked_for(signature: Signature, operands: Operands) -> list[str]:
    """The result or, if `dout` is given, each gradient that the tables have."""
    if "dout" not in operands:
        return [RESULT]
    operator = signature.operator
    stated = {row.output for clause in operator.clauses for row in clause.rows if signature.has(row)}
    if outputs := [name for name in operands if name in stated]:
        return outputs
    if prose := [item.id for item in operator.clauses if item.is_about_gradient and signature.fmt in item.rule_dtypes]:
        raise UsageError(
            f"the gradient of {operator.name} is a rule in prose", f"read it with `opspec show {prose[0]}`"
        )
    raise UsageError(f"no clause gives {operator.name} a gradient in {signature.fmt.name}", "leave out --dout")


def upstream(call: Call, dout: Ranks) -> Operand:
    """`dout` in the shape of a single call's result."""
    if isinstance(call.result, IntFormat):
        raise UsageError("a gradient needs a float or complex dtype")
    if dout.shape[:-1] not in ((), call.shape):
        raise UsageError(f"--dout must be one value, or have the result's shape, {call.shape}")
    return Operand(call.result, np.broadcast_to(dout, (1, *call.shape, call.result.parts)))


def must_raise_answer(clause: Clause, call: Call, probe: Call) -> Answer:
    def mark(got: Ranks | None) -> Mark:
        return Mark("right") if got is None else Mark("wrong", clause.id)

    rulings = [Ruling(clause, clause.rule, "an exception")]
    return Answer(question_of(call, RESULT), RESULT, "", None, rulings, {"": call}, probe, mark, is_elementwise=False)


def accepted_array_text(accepted: Accepted, shape: tuple[int, ...], may_raise: bool) -> str:
    if not accepted.has_values:
        return "an exception"
    text = nested([accepted_text(accepted.take([at])) for at in range(len(accepted))], shape)
    return f"{text}, or an exception" if may_raise else text


def read_literal(text: str) -> Any:
    """What was typed after --axes, or None if it is no Python literal."""
    try:
        return ast.literal_eval(text.replace("−", "-").strip()[:200])
    except (SyntaxError, ValueError, TypeError):
        return None
