"""RFC 1: the rules that hold for every operator."""

from collections.abc import Iterator
from functools import partial
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand, Shape
from spec_impl.check.elementwise.collected import Collected
from spec_impl.check.rules.kinds import Agreement, Blame, Breach, Check, Monitor, OwnCalls, RuleCall
from spec_impl.exact.numbers import Ball
from spec_impl.formats import ZERO, Accepted, Index, Ranks, decode, decode_array, encode
from spec_impl.generate import values
from spec_impl.oracle import ElementInputs, Judge, accepted_sums, flushing
from spec_impl.spec.cells import Computed
from spec_impl.spec.model import BY_ELEMENT, WITH_TABLES, Kind
from spec_impl.spec.signature import Signature
from spec_impl.targets.adapter import Adapter
from spec_impl.targets.replies import Reply
from spec_impl.targets.source import variable

flushed = Check(flushing.ways_to_flush)  # the oracle applies it to every clause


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


@Blame.of(*WITH_TABLES)
def every_layout() -> None:
    """Inputs are sent in every layout. A call that fails even when filled with the plainest one breaks this rule."""


@Agreement.of(*BY_ELEMENT)
def same_in_every_layout(collected: Collected) -> tuple[Index, Index]:
    """Each accepted result, beside the first that its input gave."""
    first = collected.first_with_same(collected.returned.index)
    chosen = np.flatnonzero(collected.is_right & collected.is_right[first])
    return chosen, first[chosen]


@Agreement.of(*BY_ELEMENT)
def independent_gradients(collected: Collected) -> tuple[Index, Index]:
    """Each gradient asked for with the others, beside the one asked for alone from the same arrays."""
    pairs = [
        (collected.span(together), collected.span(alone))
        for alone in collected.runs
        if len(alone.case.gradients) == 1
        for together in collected.runs
        if len(together.case.gradients) > 1
        and together.case.forms == alone.case.forms
        and np.array_equal(together.case.index, alone.case.index)
    ]
    these, those = np.concatenate([np.empty((2, 0), np.intp), *pairs], axis=1)
    return these, those


@OwnCalls.of(Kind.ELEMENTWISE)
def broadcast_gradient(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """A column beside a row shows which axis is summed. One element beside a long array shows a narrow accumulator."""
    operands = signature.operator.operands

    def call(shapes: dict[str, Shape], chosen: dict[str, Ranks], gradient: str) -> Call:
        shape, sent = np.broadcast_shapes(*shapes.values()), {}
        for name, size in (shapes | {"dout": shape}).items():
            fmt = signature.format_of(name)
            ranks = np.tile(chosen[name], (1, *size, 1))
            is_varied = name == "dout" and len(shape) > 1
            sent[name] = Operand(fmt, values.moderate(fmt.part, rng, ranks.shape) if is_varied else ranks)
        return Call.of(signature, sent, shape, gradients=(gradient,))

    for single in operands:
        if not (choices := _plain_inputs(signature, single)):
            continue
        # Where every term has a factor that is exact in the dtype, only the sum can round.
        exact = [chosen for chosen in choices if _has_exact_slope(signature, chosen, single)]
        chosen, expected = (exact or choices)[0], partial(_sum_of_gradients, signature, bool(exact))
        crossed: dict[str, Shape] = {name: (3, 1) if name == operands[0] else (3,) for name in operands}
        long: dict[str, Shape] = {name: (1,) if name == single else (4096,) for name in operands}
        probe = call(dict.fromkeys(operands, (1,)), chosen, single)
        for shapes in (crossed, long):
            yield RuleCall(call(shapes, chosen, single), expected, probe)


def _plain_inputs(signature: Signature, operand: str) -> list[dict[str, Ranks]]:
    """Plain values at which the tables require a gradient for the operand."""
    fmt, names = signature.fmt, signature.operator.operands
    plain = [values.plain(fmt, position) for position in range(len(names) + 1)]
    # Each value takes a turn as the first operand. The others stay in order, as a pair of bounds must.
    tries = [[plain[first], *sorted(plain[:first] + plain[first + 1 : -1], key=list)] for first in range(len(names))]
    tries.append([plain[1] if name == operand else np.zeros_like(plain[1]) for name in names])
    tries.append([values.ranks_of(fmt.part, [0.5 / (1 + at)] * fmt.parts) for at in range(len(names))])
    choices = [dict(zip([*names, "dout"], [*ranks, plain[-1]], strict=True)) for ranks in tries]
    return [
        chosen
        for chosen in choices
        if Judge(signature.operator.clauses, _alone(signature, chosen), operand).needs_value[0]
    ]


def _alone(signature: Signature, chosen: dict[str, Ranks]) -> ElementInputs:
    return ElementInputs(signature, {name: ranks[None] for name, ranks in chosen.items()})


def _has_exact_slope(signature: Signature, chosen: dict[str, Ranks], operand: str) -> bool:
    (slope,) = _alone(signature, chosen).exact(operand, np.ones(1, bool))
    if isinstance(slope, bool) or any(isinstance(part, Ball) for part in slope.parts):
        return False
    return abs(slope) > 0 and decode(signature.fmt, encode(signature.fmt, slope)) == slope


def _sum_of_gradients(signature: Signature, is_exact: bool, call: Call, flushes: bool) -> dict[str, Accepted]:
    fmt, (operand,) = signature.fmt, call.gradients
    columns = {
        name: np.broadcast_to(item.ranks[0], (*call.shape, item.fmt.parts)).reshape(-1, item.fmt.parts)
        for name, item in call.operands.items()
    }
    inputs, everywhere = ElementInputs(signature, columns), np.ones(prod(call.shape), bool)
    terms = decode_array(fmt, inputs.computed(Computed(), operand, everywhere).low[:, 0])
    # An inexact term may itself be as far out as a MUST permits.
    errors = np.full(terms.shape, ZERO)
    for item in () if is_exact else Judge(signature.operator.clauses, inputs, operand).requirements:
        if item.clause.level == "MUST" and item.row.judges and len(numbers := np.flatnonzero(item.covered)):
            accepted = item.accepted(numbers)
            ends = decode_array(fmt, np.concatenate([accepted.low, accepted.high], axis=1))
            errors[numbers] = np.maximum(errors[numbers], np.abs(ends - terms[numbers, None]).max(axis=1))
    shape = call.operands[operand].shape
    owners = np.broadcast_to(np.arange(prod(shape)).reshape(shape), call.shape).ravel().argsort()
    return {
        operand: accepted_sums(
            fmt, terms[owners].reshape(prod(shape), -1), flushes, errors[owners].reshape(prod(shape), -1)
        )
    }
