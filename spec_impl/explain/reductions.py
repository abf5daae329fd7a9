"""Answers from RFC 15 about sum and cumulative_sum."""

from collections.abc import Sequence
from dataclasses import replace

from spec_impl.check import values
from spec_impl.check.inputs import Signature
from spec_impl.check.rules.reductions import addends, additions, expected_additions, probe_for, reduction_call
from spec_impl.errors import UsageError
from spec_impl.explain import sums
from spec_impl.explain.answer import Answer
from spec_impl.formats import Ranks, array_text, decode_array
from spec_impl.reference.reductions import Axis, summed_axes
from spec_impl.spec.model import Clause
from spec_impl.targets.calls import Operand


def answer(signature: Signature, clauses: Sequence[Clause], x: Ranks, dout: Ranks | None, axis: Axis) -> Answer:
    name, fmt, rank = signature.operator.name, signature.fmt, x.ndim - 1
    clause = {clause.slug: clause for clause in clauses}
    listed = [] if axis is None else [axis] if isinstance(axis, int) else axis
    is_valid = all(-rank <= each < rank for each in listed) and len({each % rank for each in listed}) == len(listed)
    plain = reduction_call(name, Operand(fmt, values.plain(fmt)[None, None]), {"axis": 0})
    keywords = {**plain.keywords, "axis": axis}
    question = f"{name}({array_text(fmt, x)}, {', '.join(f'{key}={value}' for key, value in keywords.items())})"
    if not is_valid:
        if dout is not None:
            raise UsageError(f"a gradient needs different axes of x, which has {rank}")
        call = replace(plain, operands={"x": Operand(fmt, x[None])}, keywords=keywords)
        return sums.refusal(question, clause["bad-axis"], call, probe_for(plain) or plain)

    call = reduction_call(name, Operand(fmt, x[None]), keywords)
    if dout is not None:
        upstream = Operand(fmt, sums.upstream(fmt, dout, call.shape))
        call, slug = replace(call, operands={**call.operands, "dout": upstream}, gradients=("x",)), "grad"
    elif "empty" in clause and any(x.shape[each] == 0 for each in summed_axes(axis, rank)):
        slug = "empty"
    else:
        slug = sums.slug_for_values(fmt, x)
    (output,) = call.outputs
    exact, probe = additions(call)(decode_array(call.result, addends(call)[0])), probe_for(call) or plain
    return sums.answer(
        question, clause[slug], call, probe, exact, lambda flushes: expected_additions(call, flushes)[output]
    )
