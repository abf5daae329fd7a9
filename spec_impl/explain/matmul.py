"""Answers from RFC 15 about matmul."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from spec_impl.check import values
from spec_impl.check.inputs import Signature
from spec_impl.check.rules.matmul import factors, matmul_call
from spec_impl.check.rules.sums import accepted_products
from spec_impl.errors import UsageError
from spec_impl.explain import sums
from spec_impl.explain.answer import Answer
from spec_impl.formats import Ranks, array_text, decode_array
from spec_impl.reference.reductions import matmul_shape
from spec_impl.reference.tensordot import totals
from spec_impl.spec.model import Clause
from spec_impl.targets.calls import Call, Operand


def answers(
    signature: Signature, clauses: Sequence[Clause], operands: Mapping[str, Ranks], text: str | None
) -> Iterator[Answer]:
    if text is not None:
        raise UsageError("matmul has no choice of axes", "leave out --axes, or ask about tensordot")
    fmt, clause = signature.fmt, {clause.slug: clause for clause in clauses}
    x, y = (Operand(fmt, operands[name][None]) for name in "xy")
    question = f"matmul({array_text(fmt, x.ranks[0])}, {array_text(fmt, y.ranks[0])})"
    # A target may refuse vectors, so the probe has them if the question does.
    plain_shape = (1,) if 1 in (len(x.shape), len(y.shape)) else (1, 1)
    plain = Operand(fmt, values.plain(fmt).reshape(1, *plain_shape, fmt.parts))
    call, probe = matmul_call(x, y), matmul_call(plain, plain)

    if matmul_shape(x.shape, y.shape) is None:
        if "dout" in operands:
            raise UsageError(f"a gradient needs shapes that can be multiplied, unlike {x.shape} and {y.shape}")
        yield sums.refusal(question, clause["mismatch"], call, probe)
    elif prod(call.shape) * x.shape[-1] > sums.MOST_PRODUCTS:
        raise UsageError(f"the product has more than {sums.MOST_PRODUCTS:,} terms", "give smaller operands")
    elif "dout" not in operands:
        slug = sums.slug_for_values(fmt, x.ranks, y.ranks) if x.shape[-1] else "empty"
        yield _answer(question, clause[slug], call, probe)
    else:
        dout = sums.upstream(fmt, operands["dout"], call.shape)
        if fmt.part.bits == 16 and x.shape[:-2] != y.shape[:-2]:
            raise UsageError(
                "each share of a 16-bit broadcast gradient may be rounded", "ask about one pair of matrices"
            )
        for name in "xy":
            asked, plainest = (
                replace(base, operands={**base.operands, "dout": Operand(fmt, upstream)}, gradients=(name,))
                for base, upstream in ((call, dout), (probe, sums.upstream(fmt, values.plain(fmt), probe.shape)))
            )
            yield _answer(question, clause["grad"], asked, plainest)


def _answer(question: str, clause: Clause, call: Call, probe: Call) -> Answer:
    fmt, (left, right, products) = call.result, factors(call, *call.outputs)
    exact = totals(products(decode_array(fmt, left[0]), decode_array(fmt, right[0])))
    return sums.answer(question, clause, call, probe, exact, partial(accepted_products, fmt, left, right, products))
