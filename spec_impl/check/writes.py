"""Finding what a call wrote where it should not have."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spec_impl.calls import DESTINATION, Call
from spec_impl.check.rules.kinds import Answered, Breach
from spec_impl.formats import Index
from spec_impl.targets.source import memory_name
from spec_impl.views import CONTIGUOUS

REUSES_DOUT = "reuses-dout"


def stray_writes(answered: Answered) -> Iterator[Breach]:
    _, call, number, reply, _ = answered
    for name, data in reply.changed.items():
        operand = call.pick(number).arrays[name]
        fmt, before = operand.fmt, operand.memory().ranks.reshape(-1, operand.fmt.parts)
        is_resized = len(data) != len(before) * np.dtype(fmt.carrier).itemsize  # or it was given another dtype
        after = ~before if is_resized else fmt.from_array(np.frombuffer(data, fmt.carrier))
        is_stray = (after != before).any(axis=1)
        is_stray[_writable(call, name)] = False
        if not len(places := np.flatnonzero(is_stray)):
            continue
        is_own = np.isin(places, operand.view.place(operand.shape).places())
        if is_own.any():
            breach = _breach(answered, name, name, int(places[is_own][0]))
            if name == "dout" and not is_resized:
                expected = f"{breach.expected}, unless the check has --allow {REUSES_DOUT}"
                breach = replace(breach, expected=expected, variant=REUSES_DOUT)
            yield breach
        if not is_own.all():
            yield _breach(answered, name, f"the memory beside the elements of {name}", int(places[~is_own][0]))


def _breach(answered: Answered, name: str, memory: str, place: int) -> Breach:
    call, what = answered.call, f"{memory} was modified"
    stored = answered.adapter.store(memory_name(call, name), call.arrays[name].fmt)
    bits = f"{stored}.reshape(-1)[{place}:{place + 1}].tobytes()"
    expected = "nothing else written" if name == DESTINATION else f"{name} unchanged"
    return Breach(next(iter(call.outputs)), what, expected, f'{bits} == before, "{what}"', f"before = {bits}")


def _writable(call: Call, name: str) -> Index:
    """The places in an array's memory that belong to the destination."""
    if not (call.destination and call.destination.memory == name):
        return np.empty(0, np.intp)
    view = call.destination.view or (CONTIGUOUS if name == DESTINATION else call.operands[name].view)
    return view.place(call.shape).places().ravel()
