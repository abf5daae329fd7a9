"""The words that a compiled row kernel is given, as a plan writes them and as the kernel reads them."""

import math
import struct
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import NamedTuple

import torch

from spec_impl.kernels.runtime.rows.kernel import RowKernel, row_outcome_of
from spec_impl.kernels.runtime.rows.layout import Axes, RowLayout, Tasks
from spec_impl.kernels.trace.value import Value

RowLaunch = Callable[[float, Sequence[int]], None]  # from the number, and the result's and the operands' addresses

PARTIAL_BYTES = 8  # for one part of one segment's state
_WORTH_A_PROGRAM = 1 << 16  # elements
_WORD, _FLOAT = struct.Struct("q"), struct.Struct("d")


class RowProgram(NamedTuple):
    """What is compiled: a kernel, and the little that it knows of the layout."""

    kernel: RowKernel
    is_along: bool
    uniform: tuple[bool, ...]  # for each operand, whether every member of a team reads the same element
    retries: bool = True  # whether it has the kernel's second attempt, or only tells that one is needed

    @property
    def words(self) -> int:
        tensors = 1 + len(self.kernel.operands)
        return 3 + tensors + len(Tasks._fields) + len(Axes._fields) * (1 + tensors)


def program_for(kernel: RowKernel, layout: RowLayout) -> RowProgram:
    is_large = math.prod(layout.sizes) >= _WORTH_A_PROGRAM
    steps = (strides.element if layout.is_along else strides.row for strides in layout.strides[1:])
    return RowProgram(kernel, layout.is_along, tuple(is_large and step == 0 for step in steps))


class Job(NamedTuple):
    phase: Value
    partials: Value  # the address of the segments' states
    number: Value
    addresses: Sequence[Value]
    tasks: Tasks[Value]
    sizes: Axes[Value]
    strides: Sequence[Axes[Value]]


def read_job(program: RowProgram, words: Sequence[Value]) -> Job:
    phase, partials, number = words[:3]
    rest, tensors = iter(words[3:]), 1 + len(program.kernel.operands)
    addresses, tasks = list(islice(rest, tensors)), Tasks(*islice(rest, len(Tasks._fields)))
    sizes, *strides = (Axes(*islice(rest, len(Axes._fields))) for _ in range(1 + tensors))
    return Job(phase, partials, number.view(torch.float64), addresses, tasks, sizes, strides)


def in_phases(
    kernel: RowKernel,
    layout: RowLayout,
    tasks: Tasks[int],
    members: int,
    device: torch.device,
    run: Callable[[Sequence[int]], bool],
) -> RowLaunch:
    """A launch that calls `run` with the words of each phase. That returns whether some row may need a retry.

    Whole rows need one phase. Rows in segments need one more for each reduction, since its segments must all be done
    before any can go on.
    """
    outcome = row_outcome_of(kernel)
    states, retry_states = (outcome.states, outcome.retry_states) if tasks.segments > 1 else ((), ())
    parts = sum(map(len, states + retry_states))
    partial_bytes = parts * tasks.total * (1 if layout.is_along else members) * PARTIAL_BYTES
    last_phase, phases = len(states), range(len(states + retry_states) + 1)
    constants = (*tasks, *layout.sizes, *chain(*layout.strides))

    def launch(number: float, addresses: Sequence[int]) -> None:
        (bits,) = _WORD.unpack(_FLOAT.pack(number))
        partials = torch.empty(partial_bytes, dtype=torch.uint8, device=device) if parts else None
        for phase in phases:
            may_retry = run((phase, 0 if partials is None else partials.data_ptr(), bits, *addresses, *constants))
            if phase == last_phase and not may_retry:
                break

    return launch
