"""The words that a compiled row kernel is given, as a plan writes them and as the kernel reads them."""

import math
import struct
from collections.abc import Callable, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import torch

from spec_impl.kernels.runtime.rows.kernel import RowKernel, row_outcome_of
from spec_impl.kernels.runtime.rows.layout import Axes, RowLayout, Tasks
from spec_impl.kernels.trace.control import split_index
from spec_impl.kernels.trace.primitives import smaller, usually_several
from spec_impl.kernels.trace.value import Value

RowLaunch = Callable[[float, Sequence[int]], None]  # from the number, and the result's and the operands' addresses

PARTIAL_BYTES = 8  # for one part of one segment's state
_WORTH_A_PROGRAM, _WORTH_KNOWING = 1 << 16, 1 << 19  # elements
_WORD, _FLOAT = struct.Struct("q"), struct.Struct("d")


class RowProgram(NamedTuple):
    """What is compiled: a kernel, and the little that it knows of the layout."""

    kernel: RowKernel
    is_along: bool
    uniform: tuple[bool, ...]  # for each operand, whether every member of a team reads the same element
    retries: bool = True  # whether it has the kernel's second attempt, or only tells that one is needed
    known: tuple[int | None, ...] = ()  # the words of the layout that are compiled in, with None for each other

    @property
    def words(self) -> int:
        tensors = 1 + len(self.kernel.operands)
        return 3 + tensors + len(Tasks._fields) + len(Axes._fields) * (1 + tensors)


def program_for(kernel: RowKernel, layout: RowLayout, tasks: Tasks[int]) -> RowProgram:
    """The program for a layout. Small calls share one, since a special one would take longer to compile than it saves.

    For a larger call, the program knows which operands are uniform. For many rows of one piece each, it also knows each
    count that is 1, and each stride that is 0 or one element.
    """
    elements = math.prod(layout.sizes)
    steps = (strides.element if layout.is_along else strides.row for strides in layout.strides[1:])
    program = RowProgram(kernel, layout.is_along, tuple(elements >= _WORTH_A_PROGRAM and step == 0 for step in steps))
    if not (layout.is_along and tasks.pieces_in_run == 1 and elements >= _WORTH_KNOWING):
        return program
    known = [1 if count == 1 else None for count in (*tasks, *layout.sizes)]
    for itemsize, strides in zip(kernel.itemsizes, layout.strides, strict=True):
        known += (stride if stride in (0, itemsize) else None for stride in strides)
    return program._replace(known=tuple(known))


class Job(NamedTuple):
    phase: Value
    partials: Value  # the address of the segments' states
    number: Value
    addresses: Sequence[Value]
    tasks: Tasks[Value]
    sizes: Axes[Value]
    strides: Sequence[Axes[Value]]


def read_job(program: RowProgram, words: Sequence[Value]) -> Job:
    tensors = 1 + len(program.kernel.operands)
    phase, partials, number, *addresses = words[: 3 + tensors]
    pairs = zip_longest(words[3 + tensors :], program.known)
    rest = (word if known is None else word.constant(known) for word, known in pairs)
    tasks = Tasks(*islice(rest, len(Tasks._fields)))
    sizes, *strides = (Axes(*islice(rest, len(Axes._fields))) for _ in range(1 + tensors))
    return Job(phase, partials, number.view(torch.float64), addresses, tasks, sizes, strides)


class Rows(NamedTuple):
    """Where a tensor has the rows of a tile."""

    start: Value
    strides: Axes[Value]
    last: Value  # the address of the last element that may be read


class Tile(NamedTuple):
    """The rows of a task."""

    number: Value  # of the task
    segment: Value
    rows: Value  # how many
    tensors: Sequence[Rows]


def tile_of(job: Job, number: Value, most_rows: int) -> Tile:
    rest, tile = quickly_split(number, job.tasks.tiles)
    rest, segment = quickly_split(rest, job.tasks.segments)
    outer, middle = quickly_split(rest, job.sizes.middle)
    first_row = tile * most_rows
    tensors = []
    for address, strides in zip(job.addresses, job.strides, strict=True):
        start = address + outer * strides.outer + middle * strides.middle + first_row * strides.row
        last = sum(((size - 1) * stride for size, stride in zip(job.sizes, strides, strict=True)), address)
        tensors.append(Rows(start, strides, last))
    rows = smaller(job.sizes.row - first_row, most_rows) if most_rows > 1 else number.constant(1)
    return Tile(number, segment, rows, tensors)


def quickly_split(index: Value, size: Value) -> list[Value]:
    """split_index(). The quotient is usually 0, and a division takes as long as a short row does."""
    if size.known == 1:
        return [index, index.constant(0)]
    return usually_several(index < size, lambda: [index.constant(0), index], lambda: split_index(index, size))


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
