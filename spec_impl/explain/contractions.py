"""Answers about a contraction. Its clauses are prose, and each is known by the check that it names."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.check import must_raise
from spec_impl.errors import UsageError
from spec_impl.explain.answer import Answer, Mark, Ruling, exact_and_rounded, question_of
from spec_impl.explain.arrays import accepted_array_text, must_raise_answer, read_literal, upstream
from spec_impl.formats import IntFormat, Ranks
from spec_impl.generate import values
from spec_impl.oracle import Contraction, Operands, contraction_call, contraction_of, flushing, totals
from spec_impl.spec.model import FLUSH, Clause
from spec_impl.spec.signature import Signature

_MOST_PRODUCTS = 20_000


def answers(signature: Signature, operands: Operands, axes: str | None) -> Iterator[Answer]:
    x, y = (Operand(signature.fmt, operands[name][None]) for name in "xy")
    call = contraction_call(signature, x, y, _keywords(signature, axes, len(x.shape), len(y.shape)))
    contraction, probe = contraction_of(signature, call), _probe(signature, call)
    if contraction is None or must_raise(signature, call):
        if "dout" in operands:
            raise UsageError(f"a gradient needs contracted sizes that are equal, unlike {x.shape} and {y.shape}")
        yield must_raise_answer(_clause(signature, "mismatched_contraction"), call, probe)
    elif prod(contraction.sizes.values()) > _MOST_PRODUCTS:
        raise UsageError(f"the contraction has more than {_MOST_PRODUCTS:,} products", "give smaller operands")
    elif "dout" not in operands:
        yield _answer(_clause(signature, _deciding_check(contraction, call)), contraction, call, probe)
    else:
        dout, plain = upstream(call, operands["dout"]), upstream(probe, values.plain(signature.fmt))
        if contraction.stretches:
            raise UsageError("a gradient needs contracted sizes that are equal")
        if signature.fmt.part.bits == 16 and not call.keywords and x.shape[:-2] != y.shape[:-2]:
            raise UsageError(
                "each share of a 16-bit broadcast gradient may be rounded", "ask about one pair of matrices"
            )
        clause = _clause(signature, "contraction_gradient")
        for name in "xy":
            yield _answer(clause, contraction, call.with_gradients(dout, name), probe.with_gradients(plain, name))


def _answer(clause: Clause, contraction: Contraction, call: Call, probe: Call) -> Answer:
    ((output, (fmt, shape)),) = call.outputs.items()
    accepted, may_raise = contraction.accepted(call, output, False), contraction.stretches

    def mark(got: Ranks | None) -> Mark:
        if got is None:
            return Mark("right") if may_raise else Mark("wrong", clause.id)
        flat = got.reshape(-1, fmt.parts)
        if accepted.holds(flat).all():
            return Mark("right")
        is_flushed = flushing.holds_flushed(contraction.accepted(call, output, True), flat).all()
        return (
            Mark("variant", FLUSH) if is_flushed and flushing.could_be_flushed(fmt, flat) else Mark("wrong", clause.id)
        )

    rulings = [Ruling(clause, clause.rule, accepted_array_text(accepted, shape, may_raise))]
    exact, rounded = exact_and_rounded(fmt, totals(contraction.terms(call, output)), shape)
    return Answer(question_of(call, output), output, exact, rounded, rulings, {"": call}, probe, mark, False)


def _clause(signature: Signature, check: str) -> Clause:
    operator = signature.operator
    if found := [
        clause for clause in operator.clauses if clause.check == check and signature.fmt in clause.rule_dtypes
    ]:
        return found[0]
    raise UsageError(
        f"no clause of {operator.name} is about that input", f"read them with `opspec show {operator.name}`"
    )


def _deciding_check(contraction: Contraction, call: Call) -> str:
    if contraction.stretches:
        return "size_one_contraction"
    if not contraction.depth:
        return "empty_contraction"
    if isinstance(part := call.result.part, IntFormat):
        return "integer_contraction"
    is_finite = all(
        ((part.min_rank <= item.ranks) & (item.ranks <= part.max_rank)).all() for item in call.operands.values()
    )
    return "float_contraction" if is_finite else "non_finite_contraction"


def _probe(signature: Signature, call: Call) -> Call:
    """A target may refuse vectors in a matrix product, so the probe has them only if the question does."""
    has_vectors = call.keywords or any(len(item.shape) == 1 for item in call.operands.values())
    plain = Operand(signature.fmt, np.tile(values.plain(signature.fmt), (1, 2, 1) if has_vectors else (1, 1, 1, 1)))
    return contraction_call(signature, plain, plain, {"axes": 1} if call.keywords else {})


def _keywords(signature: Signature, text: str | None, x_rank: int, y_rank: int) -> dict[str, Any]:
    if "axes" not in signature.operator.driven:
        if text is not None:
            raise UsageError(f"{signature.operator.name} has no choice of axes", "leave out --axes")
        return {}
    axes = read_literal(text or "2")
    if type(axes) is int and axes >= 0:
        if axes > min(x_rank, y_rank):
            raise UsageError(f"cannot contract {axes} axes of operands that have {x_rank} and {y_rank}", "set --axes")
        return {"axes": axes}
    hint = "give a count, or two lists such as '[[1], [0]]'"
    match axes:
        case [[*these], [*those]] if len(these) == len(those):
            for chosen, rank in ((these, x_rank), (those, y_rank)):
                in_range = all(type(axis) is int and -rank <= axis < rank for axis in chosen)
                if not in_range or len({axis % rank for axis in chosen}) < len(chosen):
                    raise UsageError(f"{chosen} are not different axes of an operand that has {rank}")
            return {"axes": [these, those]}
        case [int(), *_]:
            raise UsageError(f"`{text}` is ambiguous: frameworks read a flat list of axes in different ways", hint)
    raise UsageError(f"cannot read the axes `{text}`", hint)
