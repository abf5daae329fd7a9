"""Short rows, transposed in buffers. Each lane then has a row of its own, and every load is a whole vector."""

from collections.abc import Iterator
from contextlib import contextmanager

from spec_impl.kernels.runtime.cpu.gather import FILL_BYTES
from spec_impl.kernels.runtime.rows.job import Job, RowProgram, Rows, Tile
from spec_impl.kernels.runtime.rows.kernel import operands_of, row_outcome_of
from spec_impl.kernels.runtime.rows.layout import SHORT_ROW
from spec_impl.kernels.runtime.rows.passes import RESULT
from spec_impl.kernels.trace.control import VOID, call_address, stack_bytes, when
from spec_impl.kernels.trace.memory import load_word
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.value import Value


@contextmanager
def transposed(program: RowProgram, job: Job, tile: Tile, lanes: int, gatherers: Value) -> Iterator[Tile]:
    """Gives the tile, with its short rows moved to buffers. Afterwards, a result in one is copied to its place."""
    outcome, length = row_outcome_of(program.kernel), job.sizes.element
    trace = length.trace
    is_short = (length > 0) & (length <= SHORT_ROW) & (job.sizes.run == 1) & (job.tasks.segments == 1)
    are_rows = outcome.is_row, *operands_of(program.kernel.function).values()
    kinds = zip(program.kernel.itemsizes, are_rows, (False, *program.uniform), strict=True)

    tensors, copy_back = list(tile.tensors), None
    for tensor, (itemsize, is_row, is_uniform) in enumerate(kinds):
        if is_uniform or not is_row:
            continue
        (start, strides, last), size = tensors[tensor], trace.index(itemsize)
        buffer = stack_bytes(trace, (SHORT_ROW + 1) * lanes * itemsize + FILL_BYTES)
        gather, pitch = load_word(gatherers, tensor), tile.rows * size
        is_moved = is_short & (strides.row != size)
        if tensor == RESULT:
            is_moved &= (strides.element == size) & (strides.row == length * size)  # as a gatherer writes
            copy_back = is_moved, (gather, start, buffer, length, pitch, tile.rows, size)
        else:
            with when(is_moved):
                call_address(gather, buffer, start, tile.rows, strides.row, length, strides.element, result=VOID)
        tensors[tensor] = Rows(
            start=where(is_moved, buffer, start),
            strides=strides._replace(
                element=where(is_moved, pitch, strides.element), row=where(is_moved, size, strides.row)
            ),
            last=where(is_moved, buffer + length * pitch + size * (lanes - 1), last),
        )
    yield tile._replace(tensors=tensors)
    if copy_back:
        is_moved, arguments = copy_back
        with when(is_moved):
            call_address(*arguments, result=VOID)
