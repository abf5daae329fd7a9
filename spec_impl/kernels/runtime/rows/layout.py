"""Where the rows lie in memory, and how they are cut into tasks.

Nothing here depends on the number of threads. So the order of every sum is fixed, and with it the result.
"""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from spec_impl.kernels.runtime.layout import Shape, View, axis_order, byte_strides, ceil_divide

_Word = TypeVar("_Word")  # an int in a plan, and a traced value in a kernel

_FEW = 8  # elements, which would leave most of a team idle
SHORT_ROW = 32  # elements. Up to here, it takes longer to combine a team's members than to read the row.


class Axes(NamedTuple, Generic[_Word]):
    """A size, or a stride in bytes, for the two axes of a row and the three that lead from row to row."""

    element: _Word
    run: _Word  # a row over axes that do not merge is several runs of elements
    row: _Word
    middle: _Word
    outer: _Word


class RowLayout(NamedTuple):
    sizes: Axes[int]
    strides: tuple[Axes[int], ...]  # of the result and then of each operand
    is_along: bool  # whether a team's members take neighbouring elements of one row, or else one row each


class Tasks(NamedTuple, Generic[_Word]):
    """A task is one segment of the rows of one tile. A segment is several pieces, and a piece lies within one run."""

    total: _Word
    tiles: _Word  # along the `row` axis
    segments: _Word
    piece: _Word
    pieces_in_run: _Word
    pieces_in_segment: _Word


class Appetite(NamedTuple):
    """What keeps a device busy."""

    tasks: int  # with under half as many, rows are split into segments
    elements: int  # the fewest that are worth a task


def lay_out_rows(shape: Shape, axes: Sequence[int], result: View, operands: Sequence[View]) -> RowLayout | None:
    """The layout of rows along `axes`, which count from the first. It is None if there are too many axes to walk."""
    order = [axis for axis in axis_order(shape, operands) if shape[axis] != 1]
    strides = [byte_strides(view, len(shape)) for view in (result, *operands)]
    inside = _merged([axis for axis in order if axis in axes], shape, strides, count=2)
    outside = _merged([axis for axis in order if axis not in axes], shape, strides, count=3)
    if len(inside) + len(outside) > len(Axes._fields):
        return None
    sizes, *steps = (Axes(*numbers) for numbers in zip(*inside, *outside, strict=True))
    if not order or order[0] in axes:
        is_along = sizes.element >= min(SHORT_ROW + 1 if sizes.run == 1 else _FEW, sizes.row)
    else:
        is_along = sizes.row < min(_FEW, sizes.element)
    return RowLayout(sizes, tuple(steps), is_along)


def _merged(axes: Sequence[int], shape: Shape, strides: Sequence[list[int]], count: int) -> list[list[int]]:
    """At least `count` axes, each as its size and every tensor's stride. An axis joins the one that it continues."""
    merged: list[list[int]] = []
    for axis in axes:
        steps = [each[axis] for each in strides]
        if merged and steps == [merged[-1][0] * step for step in merged[-1][1:]]:
            merged[-1][0] *= shape[axis]
        else:
            merged.append([shape[axis], *steps])
    return merged + [[1] + [0] * len(strides)] * (count - len(merged))


def cut_rows(layout: RowLayout, members: int, appetite: Appetite) -> Tasks[int]:
    """Cut for teams of this many members. Each level adds up about √n terms, so none rounds over 4√n times."""
    sizes = layout.sizes
    step, tile = (members, 1) if layout.is_along else (1, members)
    tiles, length = ceil_divide(sizes.row, tile), sizes.element * sizes.run
    teams, root = tiles * sizes.middle * sizes.outer, math.isqrt(length) + 1
    wanted = max(min(appetite.tasks // teams, length * tile // appetite.elements, root // 2), 1)

    piece = step * min(2 * root, ceil_divide(length, wanted * step) or 1)
    pieces_in_run = ceil_divide(sizes.element, piece)
    pieces = pieces_in_run * sizes.run
    pieces_in_segment = min(ceil_divide(pieces, wanted) or 1, max(root, 16))
    segments = ceil_divide(pieces, pieces_in_segment) or 1
    return Tasks(teams * segments, tiles, segments, piece, pieces_in_run, pieces_in_segment)
