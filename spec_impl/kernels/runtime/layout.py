"""Broadcasting and strides: where each operand keeps the element that the result's i-th element needs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


class Axis(NamedTuple):
    size: int
    stride: int  # in bytes


Walk = tuple[Axis, ...]  # innermost first, and never empty


class View(NamedTuple):
    shape: Shape
    strides: Shape  # in elements, as torch gives them
    itemsize: int


class Layout(NamedTuple):
    """The result is dense and is written in memory order. Each operand is read along a walk of its own."""

    shape: Shape
    strides: Shape
    walks: tuple[Walk, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def ceil_divide(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def sizes_after(shape: Shape, axis: int) -> Shape:
    """The sizes of the axes that follow one, which is counted from the end."""
    return shape[len(shape) + axis + 1 :]


def broadcast_shape(name: str, shapes: Sequence[Shape]) -> Shape:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        size, *others = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1] or [1]
        for other in others:
            if other != size:
                listed = " and ".join(str(tuple(shape)) for shape in shapes)
                raise RuntimeError(
                    f"{name}: shapes {listed} do not broadcast: axis {axis} has sizes {size} and {other}"
                )
        result.append(size)
    return tuple(result)


def lay_out(shape: Shape, operands: Sequence[View]) -> Layout:
    order = [axis for axis in axis_order(shape, operands) if shape[axis] > 1]
    strides = [byte_strides(operand, len(shape)) for operand in operands]
    walks = (_merge([Axis(shape[axis], each[axis]) for axis in order]) for each in strides)
    return Layout(shape, result_strides(shape, operands), tuple(walks))


def result_strides(shape: Shape, operands: Sequence[View]) -> Shape:
    strides, span = [0] * len(shape), 1
    for axis in axis_order(shape, operands):
        strides[axis] = span
        span *= max(shape[axis], 1)
    return tuple(strides)


def axis_order(shape: Shape, operands: Sequence[View]) -> list[int]:
    """The result's axes, innermost first: as in the first operand that is not broadcast, so it too is read in order."""
    order = list(reversed(range(len(shape))))
    long_axes = [axis for axis in order if shape[axis] > 1]
    for operand in operands:
        strides = byte_strides(operand, len(shape))
        if all(strides[axis] != 0 for axis in long_axes):
            by_stride = iter(sorted(long_axes, key=strides.__getitem__))
            return [next(by_stride) if axis in long_axes else axis for axis in order]
    return order


def byte_strides(view: View, rank: int) -> list[int]:
    own = [stride * view.itemsize if size > 1 else 0 for size, stride in zip(view.shape, view.strides, strict=True)]
    return [0] * (rank - len(own)) + own


def _merge(axes: Sequence[Axis]) -> Walk:
    """Join each axis to the one inside it where it continues that one. A dense operand or a scalar is left with one."""
    walk: list[Axis] = []
    for axis in axes:
        if walk and axis.stride == walk[-1].size * walk[-1].stride:
            walk[-1] = Axis(walk[-1].size * axis.size, walk[-1].stride)
        else:
            walk.append(axis)
    return tuple(walk) or (Axis(1, 0),)
