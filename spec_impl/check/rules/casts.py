"""RFC 14: what a table of results cannot say about a cast."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.formats import BOOL, Accepted, FloatFormat, decode_array, encode
from spec_impl.generate import values
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature


@OwnCalls.of(Kind.CAST)
def discarded_part(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    if signature.result.parts == 1 and signature.result != BOOL:
        yield RuleCall(_call(signature, 1), None)


@OwnCalls.of(Kind.CAST)
def cast_gradient(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    fmt, to = signature.fmt, signature.result
    if isinstance(to.part, FloatFormat) and to.part.bits > 8 and to.parts >= fmt.parts:
        plain = _call(signature, 1, Operand(to, values.plain(to)[None, None]))
        yield RuleCall(plain, _cast_back, probe=plain)
        dout = Operand(to, values.moderate(to.part, rng, (1, 71, to.parts)))
        yield RuleCall(_call(signature, 71, dout), _cast_back, probe=plain)


def _call(signature: Signature, length: int, dout: Operand | None = None) -> Call:
    operands = {"x": Operand(signature.fmt, np.tile(values.plain(signature.fmt), (1, length, 1)))}
    call = Call.of(signature, operands, (length,))
    return call.with_gradients(dout, "x") if dout else call


def _cast_back(call: Call, flushes: bool) -> dict[str, Accepted]:
    x, dout = call.operands.values()
    ranks = [[encode(x.fmt, value)] for value in decode_array(dout.fmt, dout.ranks).ravel()]
    return {"x": Accepted.exactly(x.fmt, np.array(ranks, np.int64)).either_zero()}
