"""Reading an array at indices along one axis, and adding into it there. Each is the other's gradient.

The axis is counted from the end. The indices have that axis, and all the other axes broadcast.
"""

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import HALVES, SIGNED_OF_SIZE
from spec_impl.kernels.frontend.composed import ComposedOp, in_dtype, summed_in_range
from spec_impl.kernels.frontend.dispatch import shape_alone
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.rows import summed_to
from spec_impl.kernels.runtime.cpu import scatter
from spec_impl.kernels.runtime.layout import Shape, broadcast_shape

_NARROW = (*HALVES, torch.float32)  # float64 has room for any sum of these


class Indices(Enum):
    """What is known of an operator's indices."""

    UNCHECKED = auto()  # a caller's, which may be negative or out of range
    IN_RANGE = auto()
    DISTINCT = auto()  # in range, and none twice in a row of the array


class _IndexedOp(ComposedOp[int]):
    setting_schema = ("int axis",)
    adjoint: "_IndexedOp"

    def __init__(self, name: str, parameters: Sequence[str], suffix: str, known: Indices) -> None:
        self.known = known
        super().__init__(name, parameters, suffix, waits=known is Indices.UNCHECKED)

    def kept(self, operands: Sequence[Tensor], result: Tensor) -> Sequence[Tensor]:
        x, indices, *source = operands
        return shape_alone(x), indices, *map(shape_alone, source)

    def tangent(self, axis: int, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Any:
        x, indices, *_ = operands
        return self(axis, tangents[0], indices, *tangents[2:]) if x.is_floating_point() or x.is_complex() else None

    def positions(self, indices: Tensor, size: int) -> Tensor:
        """The indices as int64, counted from the start. torch's own check would end a GPU's context."""
        if self.known is not Indices.UNCHECKED or not indices.numel():
            return indices.long()
        least, greatest = torch.stack(torch.aminmax(indices)).tolist()
        for index in (least, greatest):
            if not -size <= index < size:
                raise IndexError(f"{self.name}: index {index} is out of range for an axis of size {size}")
        return indices.long() % size if least < 0 else indices.long()


class Gather(_IndexedOp):
    def __init__(self, name: str, known: Indices, suffix: str = "", adjoint: _IndexedOp | None = None) -> None:
        super().__init__(name, ["x", "indices"], suffix, known)
        self.adjoint = adjoint or ScatterAdd(name, known, f"{suffix}_grad", self)

    def result_shape(self, axis: int, *operands: Tensor) -> Sequence[int]:
        return _shape_as(self.name, 1, axis, *(x.shape for x in operands))

    def evaluate(self, axis: int, *operands: Tensor) -> Tensor:
        x, indices = operands
        shape = _known_shape_as(self.name, 1, axis, x.shape, indices.shape)
        if x.is_cpu and 0 not in shape:
            # There torch checks each index as it reads, which saves a pass. It refuses a negative one too.
            with suppress(IndexError, RuntimeError):
                return _gathered(axis, x, indices, shape)
        indices = self.positions(indices, x.shape[axis])
        return x.new_empty(shape) if 0 in shape else _gathered(axis, x, indices, shape)

    def gradient(self, axis: int, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        x, indices = operands
        if _resized(dout.shape, axis, x.shape[axis]) != list(x.shape):  # the sum over x's copies is still to come
            dout = in_dtype(torch.complex128 if x.is_complex() else torch.float64, dout)
        zeros = torch.zeros((), dtype=dout.dtype, device=dout.device).expand(x.shape)
        return in_dtype(x.dtype, summed_to(x.shape, self.adjoint(axis, zeros, indices, dout)))


class ScatterAdd(_IndexedOp):
    """x, with `source` added at the indices. Floats are added in float64. With distinct indices, x must be zeros."""

    def __init__(self, name: str, known: Indices, suffix: str = "", adjoint: _IndexedOp | None = None) -> None:
        super().__init__(name, ["x", "indices", "source"], suffix, known)
        self.adjoint = adjoint or Gather(name, known, f"{suffix}_grad", self)

    def result_shape(self, axis: int, *operands: Tensor) -> Sequence[int]:
        return _shape_as(self.name, 0, axis, *(x.shape for x in operands))

    def evaluate(self, axis: int, *operands: Tensor) -> Tensor:
        x, indices, source = operands
        shape = _known_shape_as(self.name, 0, axis, x.shape, indices.shape, source.shape)
        source = source.expand(_resized(shape, axis, -1))
        if self.known is Indices.DISTINCT:
            result = x.new_zeros(shape)
            if source.numel():
                _bits(result).scatter_(axis, indices.expand(source.shape), _bits(source))
            return result
        result = x.new_empty(shape)
        if _added_in_one_pass(axis, result, x, indices, source):
            return result
        indices, result = self.positions(indices, x.shape[axis]), result.copy_(x)
        if not source.numel():
            return result
        is_float = x.is_floating_point() or x.is_complex()
        if not (is_float and self.known is Indices.UNCHECKED and _are_shared(indices, axis)):
            return _added(axis, indices, result, source)
        # Only the slices that change are widened. Those of an embedding table are few.
        changed, places = _distinct(indices.flatten(), x.shape[axis])
        before = _bits(result).index_select(axis, changed).view(x.dtype)
        _bits(result).index_copy_(axis, changed, _bits(_added(axis, places.view(indices.shape), before, source)))
        return result

    def gradient(self, axis: int, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        return summed_to(operands[position].shape, self.adjoint(axis, dout, operands[1]) if position else dout)


def _shape_as(name: str, position: int, axis: int, *shapes: Shape) -> Shape:
    """The shape that these broadcast to, with the size along the axis of the one at this position."""
    others = broadcast_shape(name, [tuple(_resized(shape, axis, 1)) for shape in shapes])
    return tuple(_resized(others, axis, shapes[position][axis]))


_known_shape_as = lru_cache(maxsize=1024)(_shape_as)  # for sizes that are not symbolic


def _resized(shape: Sequence[int], axis: int, size: int) -> list[int]:
    sizes = list(shape)
    sizes[axis] = size
    return sizes


def _bits(x: Tensor) -> Tensor:
    """A view that torch can move, whatever the dtype, and without changing a NaN."""
    return x if x.is_complex() else x.view(SIGNED_OF_SIZE[x.itemsize])


def _are_shared(indices: Tensor, axis: int) -> bool:
    """Whether every row of the array has the same indices, so that whole slices move."""
    return indices.numel() == indices.shape[axis]


def _gathered(axis: int, x: Tensor, indices: Tensor, shape: Shape) -> Tensor:
    if _are_shared(indices, axis):
        slices = _bits(x).index_select(axis, indices.flatten()).view(x.dtype)
        return slices if slices.dim() == len(shape) else slices.reshape(shape)
    return _bits(x).expand(_resized(shape, axis, -1)).gather(axis, indices.long().expand(shape)).view(x.dtype)


def _added_in_one_pass(axis: int, result: Tensor, x: Tensor, indices: Tensor, source: Tensor) -> bool:
    """Fill the result with no wide copies, if the CPU has a kernel for this and the indices are in range."""
    if not (x.is_cpu and x.dtype in _NARROW and result.numel() and source.numel()):
        return False
    if axis == -1:
        return scatter.add_in_rows(result, x, indices, source)
    return _are_shared(indices, axis) and scatter.add_slices(result, x, indices, source, axis)


def _distinct(indices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The indices that occur, and the place of each index among those. torch.unique would sort them."""
    occurs = indices.new_zeros(size, dtype=torch.bool).index_fill_(0, indices, True)
    return occurs.nonzero().flatten(), occurs.cumsum(0).sub_(1).index_select(0, indices)


def _added(axis: int, indices: Tensor, x: Tensor, source: Tensor) -> Tensor:
    """The sums, in the dtype of x, which may be overwritten."""
    if x.is_complex():
        parts = _added(axis - 1, indices[..., None], torch.view_as_real(x), torch.view_as_real(source))
        return torch.view_as_complex(parts.contiguous())
    if x.is_floating_point():
        return in_dtype(x.dtype, summed_in_range(partial(_added_in_float64, axis, indices), x, source))
    if x.dtype == torch.bool:
        return _add_into(axis, indices, x, source)
    return _add_into(axis, indices, _bits(x), _bits(source)).view(x.dtype)  # modulo 2^n, the sign makes no difference


def _added_in_float64(axis: int, indices: Tensor, x: Tensor, source: Tensor) -> Tensor:
    return _add_into(axis, indices, round_to(torch.float64, x), in_dtype(torch.float64, source))


def _add_into(axis: int, indices: Tensor, totals: Tensor, source: Tensor) -> Tensor:
    if _are_shared(indices, axis):
        return totals.index_add_(axis, indices.flatten(), source)
    return totals.scatter_add_(axis, indices.expand(source.shape), source)
