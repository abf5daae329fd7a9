"""RFC 1: the rules that hold for every operator."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand
from spec_impl.check.elementwise.collected import Collected
from spec_impl.check.rules.kinds import (
    Agreement,
    Answered,
    Blame,
    Breach,
    BySymbol,
    Check,
    DeviceMonitor,
    FormBlame,
    Monitor,
    OwnCalls,
    RuleCall,
)
from spec_impl.check.writes import stray_writes
from spec_impl.formats import FloatFormat, Index
from spec_impl.generate import values
from spec_impl.oracle import flushing
from spec_impl.spec.model import BY_ELEMENT, RESULT, WITH_TABLES, Kind
from spec_impl.spec.signature import Signature
from spec_impl.targets.source import OPERANDS, device_names, sharing_tests, variable

flushed = Check(flushing.ways_to_flush)  # the oracle applies it to every clause
reused_dout = Check(stray_writes)  # which names the variant in what it finds


@Monitor
def result_dtype(answered: Answered) -> Iterator[Breach]:
    for output, (fmt, _) in answered.call.outputs.items():
        if (got := answered.reply.outputs[output].dtype) != fmt.name:
            name = answered.adapter.dtype_name(variable(output), fmt)
            yield Breach(output, got, fmt.name, f'{name} == "{fmt.name}", {name}')


@Monitor
def result_shape(answered: Answered) -> Iterator[Breach]:
    for output, (_, shape) in answered.call.outputs.items():
        if (got := answered.reply.outputs[output].shape) != shape:
            found = answered.adapter.shape(variable(output), answered.call.outputs[output][0])
            yield Breach(output, f"shape {got}", f"shape {shape}", f"{found} == {shape}, {found}")


@DeviceMonitor
def result_device(answered: Answered) -> Iterator[Breach]:
    devices = answered.reply.devices
    for output in answered.call.outputs:
        if devices and devices[output] != devices[OPERANDS]:
            names = device_names(answered.adapter, answered.call)
            test = f"{names[output]} == {names[OPERANDS]}, {names[output]}"
            yield Breach(output, f"an array on {devices[output]}", f"an array on {devices[OPERANDS]}", test)


@Monitor
def operands_unchanged(answered: Answered) -> Iterator[Breach]:
    """The memory around a view's elements is compared too, and so are the gaps between them."""
    return stray_writes(answered)


@Monitor
def fresh_result(answered: Answered) -> Iterator[Breach]:
    """A gradient may be `dout` itself, and is then the same in each call."""
    signature, call, _, reply, adapter = answered
    may_be_view = signature.operator.may_return_view or signature.to == signature.fmt
    views = {output for output, other in reply.shared if other in call.operands}
    for output, other in reply.shared:
        if (other in call.operands and not call.gradients and not may_be_view) or output not in views:
            owner = other if other in call.operands else "what an earlier call gave"
            test = f'not ({sharing_tests(adapter, call)[output, other]}), "it shares the memory of {owner}"'
            yield Breach(output, f"an array in the memory of {owner}", "an array with memory of its own", test)


def _has_call_forms(signature: Signature) -> bool:
    """Scalars and optional operands need a second operand, and training needs floats."""
    if example := signature.operator.example:
        return bool(example.tracked)
    if not signature.operator.has_gradients:
        return bool(signature.operator.optional)
    is_float = all(isinstance(fmt.part, FloatFormat) for fmt in (signature.fmt, signature.result))
    return is_float or (len(signature.operator.operands) > 1 and signature.operator.kind in BY_ELEMENT)


@FormBlame.of(*WITH_TABLES, Kind.ARRAY, when=_has_call_forms)
def every_call_form() -> None:
    """Each kind of call is tried on the plainest input, and an exception there is a refusal."""


@BySymbol.of(Kind.ELEMENTWISE, when=lambda signature: bool(signature.operator.symbol and not signature.keywords))
def by_symbol() -> None:
    """Every input is sent between two arrays and in place, and some with a Python scalar on either side."""


@OwnCalls.of(Kind.ELEMENTWISE, when=lambda signature: len(signature.operator.operands) > 1)
def bad_broadcast(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Shapes that a loop over memory would take: as many elements, a multiple of them, or alike from the left."""
    *others, last = signature.operator.operands
    for shape, odd in [((4,), (2,)), ((2,), (4,)), ((2, 3), (3, 2)), ((2, 3), (2,)), ((2,), (0,))]:
        operands = {}
        for position, (name, size) in enumerate({**dict.fromkeys(others, shape), last: odd}.items()):
            fmt = signature.format_of(name)
            operands[name] = Operand(fmt, np.tile(values.plain(fmt, position), (1, *size, 1)))
        yield RuleCall(Call.of(signature, operands, shape), None)


@Blame.of(*WITH_TABLES, Kind.ARRAY)
def every_layout() -> None:
    """Inputs are sent in every layout. A call that fails even when filled with the plainest one breaks this rule."""


@Agreement.of(*BY_ELEMENT)
def same_in_every_layout(collected: Collected) -> tuple[Index, Index]:
    """Each accepted result, beside the first that its input gave."""
    first = collected.firsts()
    is_compared = collected.is_right
    if collected.judge.output != RESULT:  # a bound that is left out takes no share of a tie, as an infinite one may
        is_compared = is_compared & ~collected.lacks_an_operand
    chosen = np.flatnonzero(is_compared & is_compared[first])
    return chosen, first[chosen]
