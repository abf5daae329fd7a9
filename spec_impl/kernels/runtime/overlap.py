"""Whether a destination shares memory with itself or with an operand."""

import math
from typing import NamedTuple

import numpy as np

from spec_impl.kernels.runtime.layout import Shape, View


class Footprint(NamedTuple):
    """Where a view's elements lie, from its first address on. Equal ones at one address match element by element."""

    itemsize: int
    axes: tuple[tuple[int, int, int], ...]  # each long axis: its position from the right, its size and its stride
    extent: int  # in bytes, to the end of the last element
    is_dense: bool  # with no gaps and no repeats, in any order of the axes


def footprint(view: View) -> Footprint:
    numbered = enumerate(zip(view.shape, view.strides, strict=True), -len(view.shape))
    axes = tuple((axis, size, stride) for axis, (size, stride) in numbered if size > 1)
    count = math.prod(view.shape)
    span = 1 + sum((size - 1) * stride for _, size, stride in axes) if count else 0
    is_dense = span == count and axes_nest(view.shape, view.strides)
    return Footprint(view.itemsize, axes, span * view.itemsize, is_dense)


def axes_nest(shape: Shape, strides: Shape) -> bool:
    """Whether one step along each axis passes all the axes inside it, so that no two elements can share an address.

    It does not sort, since torch.compile traces it on symbolic sizes.
    """
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    for axis in long_axes:
        inside = [other for other in long_axes if other != axis and strides[other] <= strides[axis]]
        if strides[axis] <= sum([(shape[other] - 1) * strides[other] for other in inside]):
            return False
    return True


def repeats_an_address(shape: Shape, strides: Shape) -> bool:
    """Whether two elements share an address. It may list every address, so ask `axes_nest` first."""
    offsets = np.zeros(1, np.int64)
    for size, stride in zip(shape, strides, strict=True):
        # Axis by axis, so that an expanded tensor is found out before its addresses fill the memory.
        if size > 1 and stride == 0:
            return True
        offsets = np.add.outer(offsets, np.arange(size) * stride).ravel()
        if np.unique(offsets).size < offsets.size:
            return True
    return False
