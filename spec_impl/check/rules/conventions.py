"""RFC 1: the rules that hold for every operator."""

from collections.abc import Iterator
from functools import partial
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.check import values
from spec_impl.check.accepted import Accepted, Index
from spec_impl.check.inputs import Inputs, Signature
from spec_impl.check.observations import Observations
from spec_impl.check.rules.kinds import Blame, Breach, Comparison, Monitor, Trial, Trials
from spec_impl.check.rules.sums import accepted_sums
from spec_impl.formats import Ranks, decode, decode_array, encode
from spec_impl.targets.adapter import Adapter
from spec_impl.targets.calls import Call, Operand, Reply, Shape
from spec_impl.targets.source import variable


@Monitor
def result_dtype(call: Call, reply: Reply, adapter: Adapter) -> Iterator[Breach]:
    for output, (fmt, _) in call.outputs.items():
        if (got := reply.outputs[output].dtype) != fmt.name:
            name = adapter.dtype_name(variable(output), fmt)
            yield Breach(output, got, fmt.name, f'{name} == "{fmt.name}", {name}')


@Monitor
def result_shape(call: Call, reply: Reply, adapter: Adapter) -> Iterator[Breach]:
    for output, (_, shape) in call.outputs.items():
        if (got := reply.outputs[output].shape) != shape:
            found = f"tuple({variable(output)}.shape)"
            yield Breach(output, f"shape {got}", f"shape {shape}", f"{found} == {shape}, {found}")


@Monitor
def operands_unchanged(call: Call, reply: Reply, adapter: Adapter) -> Iterator[Breach]:
    for name in reply.changed:
        bits = adapter.store(name, call.operands[name].fmt) + ".tobytes()"
        assertion = f'{bits} == before, "{name} was modified"'
        yield Breach(next(iter(call.outputs)), f"{name} modified", f"{name} unchanged", assertion, f"before = {bits}")


@Blame
def every_layout() -> None:
    """Inputs are sent in every layout. A call that fails even when filled with the plainest one breaks this rule."""


@Comparison
def same_in_every_layout(observations: Observations) -> tuple[Index, Index]:
    """Each accepted result, beside the first that its input gave."""
    first = observations.first_with_same(observations.seen.index)
    chosen = np.flatnonzero(observations.is_right & observations.is_right[first])
    return chosen, first[chosen]


@Comparison
def independent_gradients(observations: Observations) -> tuple[Index, Index]:
    """Each gradient asked for with the others, beside the one asked for alone from the same arrays."""
    pairs = [
        (observations.span(together), observations.span(alone))
        for alone in observations.runs
        if len(alone.case.gradients) == 1
        for together in observations.runs
        if len(together.case.gradients) > 1
        and together.case.forms == alone.case.forms
        and np.array_equal(together.case.index, alone.case.index)
    ]
    these, those = np.concatenate([np.empty((2, 0), np.intp), *pairs], axis=1)
    return these, those


@Trials
def broadcast_gradient(signature: Signature, rng: Generator) -> Iterator[Trial]:
    """A column beside a row shows which axis is summed. One element beside a long array shows a narrow accumulator."""
    operands = signature.operator.operands

    def call(shapes: dict[str, Shape], gradient: str) -> Call:
        # Every term has the same factor, which is exact in any dtype, so only the sum can round.
        shape = np.broadcast_shapes(*shapes.values())
        sent, chosen = {}, _with_exact_slope(signature, gradient)
        for name, size in (shapes | {"dout": shape}).items():
            fmt = signature.format_of(name)
            ranks = np.tile(chosen[name], (1, *size, 1))
            is_varied = name == "dout" and len(shape) > 1
            sent[name] = Operand(fmt, values.moderate(fmt.part, rng, ranks.shape) if is_varied else ranks)
        return Call(signature.operator.name, sent, signature.result, shape, gradients=(gradient,))

    for single in operands:
        crossed: dict[str, Shape] = {name: (3, 1) if name == operands[0] else (3,) for name in operands}
        long: dict[str, Shape] = {name: (1,) if name == single else (4096,) for name in operands}
        probe = call(dict.fromkeys(operands, (1,)), single)
        for shapes in (crossed, long):
            yield Trial(call(shapes, single), partial(_sum_of_gradients, signature), probe)


def _with_exact_slope(signature: Signature, operand: str) -> dict[str, Ranks]:
    """Plain values at which the operand's gradient is representable and, where it can be, not zero."""
    fmt, names = signature.fmt, signature.operator.operands
    plain = [values.plain(fmt, position) for position in range(len(names) + 1)]
    # Each value takes a turn as the first operand. The others stay in order, as a pair of bounds must.
    tries = [[plain[first], *sorted(plain[:first] + plain[first + 1 : -1], key=list)] for first in range(len(names))]
    tries.append([plain[1] * (name == operand) for name in names])
    choices = [dict(zip([*names, "dout"], [*ranks, plain[-1]], strict=True)) for ranks in tries]
    for chosen in choices:
        inputs = Inputs(signature, {name: ranks[None] for name, ranks in chosen.items()})
        (slope,) = inputs.evaluate(signature.operator.reference_name(operand), np.ones(1, bool))
        if abs(slope) > 0 and decode(fmt, encode(fmt, slope)) == slope:
            return chosen
    return choices[0]


def _sum_of_gradients(signature: Signature, call: Call, flushes: bool) -> dict[str, Accepted]:
    fmt, (operand,) = signature.fmt, call.gradients
    columns = {
        name: np.broadcast_to(item.ranks[0], (*call.shape, item.fmt.parts)).reshape(-1, item.fmt.parts)
        for name, item in call.operands.items()
    }
    inputs = Inputs(signature, columns)
    exact = inputs.evaluate(signature.operator.reference_name(operand), np.ones(len(inputs), bool))
    terms = decode_array(fmt, np.array([encode(fmt, value) for value in exact], np.int64))
    shape = call.operands[operand].shape
    owners = np.broadcast_to(np.arange(prod(shape)).reshape(shape), call.shape).ravel()
    return {operand: accepted_sums(fmt, terms[owners.argsort()].reshape(prod(shape), -1), flushes)}
