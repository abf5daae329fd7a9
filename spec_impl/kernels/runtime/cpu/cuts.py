"""How the walker cuts up a result: into spans that threads share out, and spans into blocks for the kernel's loop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from spec_impl.kernels.runtime.cpu.threads import SHARE
from spec_impl.kernels.runtime.layout import Layout, ceil_divide

MAX_LANES = 64  # a kernel's loop is given a multiple of this many elements
TRANSPOSED_ROWS = 16  # how many rows of a transposed operand are gathered at once
_LARGE = 1 << 18  # elements of a result that is worth compiling a loop of its own for
_LONG_ROW = 256  # from here on, reading each row in place beats copying several into a buffer
_BUFFER_BYTES, _REPEATED_BYTES, _MAX_BUFFER_BYTES = 8 << 10, 16 << 10, 128 << 10


class Cuts(NamedTuple):
    row: int  # no span crosses the end of one
    span: int
    spans_in_row: int
    spans: int
    share: int  # the fewest spans that a thread takes
    block: int
    repeats: bool  # whether each operand that has several rows is the same in every whole block
    buffer_bytes: int  # for each operand

    @property
    def shares(self) -> int:
        return ceil_divide(self.spans, self.share)


def uniform_operands(layout: Layout, at_any_size: bool) -> tuple[bool, ...]:
    """Whether each operand is a scalar or a broadcast column, which the loop can hold in a register for a block.

    That takes a loop of its own, which only a large result repays, unless the kernel is meant for scalars.
    """
    row, is_repaid = _row(layout), at_any_size or layout.size >= _LARGE
    return tuple(is_repaid and walk[0].stride == 0 and walk[0].size >= row for walk in layout.walks)


def cut(layout: Layout, itemsizes: Sequence[int], result_itemsize: int, uniform: Sequence[bool]) -> Cuts:
    row, widest = _row(layout), max(result_itemsize, *itemsizes)
    wanted = max(_transposed_rows(layout), default=0) * TRANSPOSED_ROWS * widest
    buffer_bytes = min(max(_BUFFER_BYTES, 1 << (wanted - 1).bit_length()), _MAX_BUFFER_BYTES)
    in_place = all(
        is_uniform or (walk[0].size >= row and walk[0].stride == size)
        for walk, size, is_uniform in zip(layout.walks, itemsizes, uniform, strict=True)
    )
    block = SHARE if in_place else buffer_bytes // widest
    if repeating := _repeating_block(layout, widest):
        row, block, buffer_bytes = layout.size, repeating, _REPEATED_BYTES

    span = min(row, max(SHARE // block, 1) * block)
    spans_in_row = ceil_divide(row, span)
    spans = layout.size // row * spans_in_row
    return Cuts(row, span, spans_in_row, spans, max(SHARE // span, 1), block, bool(repeating), buffer_bytes)


def _row(layout: Layout) -> int:
    """The length of the rows that the walker keeps apart. Short or transposed ones count as one long row."""
    shortest = min(walk[0].size for walk in layout.walks)
    return shortest if shortest >= _LONG_ROW and not _transposed_rows(layout) else layout.size


def _transposed_rows(layout: Layout) -> list[int]:
    """The length of a row of each operand whose columns lie closer together than its rows."""
    return [walk[0].size for walk in layout.walks if len(walk) > 1 and 0 < walk[1].stride < walk[0].stride]


def _repeating_block(layout: Layout, itemsize: int) -> int:
    """The length of a block that holds whole copies of a broadcast row, such as a bias. It is 0 for other layouts."""
    with_rows = [walk for walk in layout.walks if len(walk) > 1]
    if not with_rows or any(len(walk) > 2 or walk[1].stride for walk in with_rows):
        return 0
    period = math.lcm(MAX_LANES, *(walk[0].size for walk in with_rows))
    return _REPEATED_BYTES // (period * itemsize) * period
