"""RFC 1: operands that are different views of one array, as in `a - a.T` and `a[1:] - a[:-1]`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Effort
from spec_impl.calls import Call, Destination, Operand, Shape
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.formats import Accepted
from spec_impl.generate import values
from spec_impl.oracle import ElementInputs, Judge, permitted
from spec_impl.spec.model import RESULT, Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import CONTIGUOUS, View

_START = View(offset=1)


def _has_alike_operands(signature: Signature) -> bool:
    return len(signature.operator.operands) > 1 and not signature.own_formats


@OwnCalls.of(Kind.ELEMENTWISE, when=_has_alike_operands)
def views_of_one_array(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """The last operand is the first one's transpose, neighbours, first row or first column."""
    first, last = signature.operator.operands[0], signature.operator.operands[-1]
    expected = partial(_by_the_tables, signature)
    for size in (3, 12) if signature.budget.effort >= Effort.FULL else (3,):
        square = (size, size)
        pairs: list[tuple[Shape, Shape, View]] = [
            (square, square, replace(_START, order=(1, 0))),
            ((size**2,), (size**2,), View(offset=2)),
            (square, (size,), _START),
            (square, (size, 1), replace(_START, pads=(0, size - 1))),
        ]
        for shape, other_shape, view in pairs:
            call = _drawn(signature, shape, rng).with_views({first: _START}).with_shared(last, other_shape, view)
            if Judge(signature.operator.clauses, ElementInputs.of(signature, call), RESULT).may_raise.any():
                continue
            apart = {name: replace(item, view=CONTIGUOUS, passed="array") for name, item in call.operands.items()}
            yield RuleCall(call, expected, control=replace(call, operands=apart))


def into_the_shared_array(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """The same calls with the first operand as `out=`, as in `subtract(a, a[0], out=a)`."""
    if _has_alike_operands(signature) and signature.result == signature.fmt:
        for asked in views_of_one_array.function(signature, rng):
            assert asked.control
            call = replace(asked.call, destination=Destination(signature.operator.operands[0]))
            yield replace(asked, call=call, probe=replace(asked.control, destination=Destination()), may_raise=True)


def _drawn(signature: Signature, shape: Shape, rng: Generator) -> Call:
    fmt = signature.fmt
    small = np.unique(values.ranks_of(fmt.part, range(1, 8)))
    operands = {name: Operand(fmt, rng.choice(small, (1, *shape, fmt.parts))) for name in signature.operator.operands}
    for name in signature.operator.operands[1:-1]:  # a lower bound must not pass the upper one
        operands[name].ranks[:] = small[0]
    return Call.of(signature, operands, shape)


def _by_the_tables(signature: Signature, call: Call, flushes: bool) -> dict[str, Accepted]:
    return {RESULT: permitted(Judge(signature.operator.clauses, ElementInputs.of(signature, call), RESULT), flushes)}
