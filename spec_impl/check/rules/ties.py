"""RFC 27: the gradients of tied elements, which are right or wrong only together."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Operand
from spec_impl.check.rules.kinds import Answered, Breach, OwnCalls, RuleCall
from spec_impl.formats import FloatFormat
from spec_impl.generate import call_with_rows, plain_rows, values
from spec_impl.oracle import as_numbers, expected_of_rows, row_call
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature
from spec_impl.targets.replies import Outcome
from spec_impl.targets.source import values_of

_DOUT = 6


@OwnCalls.of(Kind.ROW)
def gradient_adds_up(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Rows of one value, and of two. The longest has more ties than many lanes of bfloat16 can count."""
    fmt, probe = signature.fmt, call_with_rows(signature, plain_rows(signature, "x"), ["x"])
    dout = Operand(fmt, values.ranks_of(fmt.part, [_DOUT])[None])
    for numbers in ([1, 1], [0.0, -0.0, 0.0], [1, 2, 2, 1], rng.integers(2, size=67).tolist(), [1] * (2**15 + 3)):
        x = Operand(fmt, values.ranks_of(fmt.part, numbers)[None, :, None])
        call = row_call(signature, {"x": x}, probe.keywords).with_gradients(dout, ["x"])
        yield RuleCall(call, partial(expected_of_rows, signature), probe, monitor=_lost_shares)


def _lost_shares(answered: Answered) -> Iterator[Breach]:
    fmt = answered.signature.fmt
    assert isinstance(fmt, FloatFormat)
    if (ranks := Outcome(answered.call.pick(answered.number), [answered.reply]).ranks("x")) is None:
        return
    total, limit = float(np.sum(as_numbers(fmt, ranks))), _DOUT * 2.0 ** (3 - fmt.precision)
    if not abs(total - _DOUT) <= limit:
        found = f'{values_of(answered.adapter, "x", fmt)}.astype("float64").sum()'
        test = f"abs({found} - {_DOUT}) <= {limit}, {found}"
        yield Breach("x", f"gradients that add up to {total:g}", f"gradients that add up to {_DOUT}", test)
