"""max, min, argmax and argmin. Floats are ranked as integers, as in `extremes`, so no order loses a NaN."""

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, INTEGERS, SIGNED_OF_SIZE
from spec_impl.kernels.frontend.axes import Axes, one_axis, only_operand, several_axes
from spec_impl.kernels.frontend.operands import Operand
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.row_shortcut import Request, run_rows
from spec_impl.kernels.frontend.rows import RowOp, row_kernel
from spec_impl.kernels.frontend.watchers import check_memory
from spec_impl.kernels.operators.extremes import from_rank, rank
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import is_nan, is_zero
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.rows import Row, greatest, least, total
from spec_impl.kernels.trace.value import Value


def extreme(x: Row, is_max: bool) -> Value:
    """The greatest or the least element, or a NaN if there is one."""
    select = greatest if is_max else least
    if not x.dtype.is_floating_point:
        return select(x)
    ranks = x.map(lambda x: rank(x, nans_on_top=is_max), dtype=SIGNED_OF_SIZE[x.dtype.itemsize])
    return from_rank(select(ranks), x.dtype, nans_on_top=is_max)


def _ties(x: Row, is_max: bool) -> Row:
    """Whether each element is the extreme. The two zeros are equal, and so are all NaNs."""

    def is_tied(x: Value, chosen: Value) -> Value:
        if not x.dtype.is_floating_point:
            return x == chosen
        return (x.bits == chosen.bits) | (is_zero(x) & is_zero(chosen)) | is_nan(x)

    return x.map(is_tied, extreme(x, is_max), dtype=torch.bool)


def _shared(ties: Row, dout: Value) -> Row:
    share = convert(convert(dout, torch.float64) / total(ties.to(torch.float32)), dout.dtype)
    return ties.map(lambda is_tied, share: where(is_tied, share, 0), share, dtype=dout.dtype)


def _first(ties: Row) -> Value:
    nowhere = torch.iinfo(torch.int64).max
    return least(ties.positions.map(lambda position, is_tied: where(is_tied, position, nowhere), ties))


@row_kernel()
def _max_grad(x: Row, dout: Value) -> Row:
    return _shared(_ties(x, is_max=True), dout)


@row_kernel(_max_grad)
def _max(x: Row) -> Value:
    return extreme(x, is_max=True)


@row_kernel()
def _min_grad(x: Row, dout: Value) -> Row:
    return _shared(_ties(x, is_max=False), dout)


@row_kernel(_min_grad)
def _min(x: Row) -> Value:
    return extreme(x, is_max=False)


@row_kernel(differentiable=False)
def _argmax(x: Row) -> Value:
    return _first(_ties(x, is_max=True))


@row_kernel(differentiable=False)
def _argmin(x: Row) -> Value:
    return _first(_ties(x, is_max=False))


def _value(x: Operand, op: RowOp, axis: Axes, keepdims: bool) -> Request:
    rows = only_operand(op.name, x, INTEGERS + FLOATS)
    axes = several_axes(op.name, axis, rows.dim())
    _check_not_empty(op.name, rows, axes, RuntimeError if axis is None else IndexError)  # as torch.amax chooses
    return Request(op, RowCall(rows.dtype, axes), rows, keepdims)


def _index(x: Operand, op: RowOp, axis: int | None, keepdims: bool) -> Request:
    rows = only_operand(op.name, x, INTEGERS + FLOATS)
    axes = several_axes(op.name, None, rows.dim()) if axis is None else one_axis(op.name, axis, rows.dim())
    _check_not_empty(op.name, rows, axes, IndexError)
    if axis is None and rows.dim() > 1:  # the index counts in row-major order, whatever the order in memory
        check_memory(op.name, rows)
        rows = rows.reshape([1] * (rows.dim() - 1) + [rows.numel()])
    return Request(op, RowCall(rows.dtype, axes), rows, keepdims)


def _check_not_empty(name: str, x: Tensor, axes: list[int], exception: type[Exception]) -> None:
    for axis in axes:
        if x.shape[axis] == 0:
            raise exception(f"{name}: axis {axis + x.dim()} of x is empty, so there is no element to choose")


@export
def max(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The greatest element along one axis, several, or by default all. Any NaN gives NaN, and an empty row raises.

    +0 counts as greater than −0. Equal elements share the gradient equally, and so do the two zeros.
    """
    return run_rows(_value, x, _max, axis, keepdims)


@export
def min(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The least element along one axis, several, or by default all. Any NaN gives NaN, and an empty row raises.

    −0 counts as less than +0. Equal elements share the gradient equally, and so do the two zeros.
    """
    return run_rows(_value, x, _min, axis, keepdims)


@export
def argmax(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int64 index of the first NaN, or else of the first greatest element, along an axis or in the flattened x.

    The two zeros are equal. An empty row raises.
    """
    return run_rows(_index, x, _argmax, axis, keepdims)


@export
def argmin(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int64 index of the first NaN, or else of the first least element, along an axis or in the flattened x.

    The two zeros are equal. An empty row raises.
    """
    return run_rows(_index, x, _argmin, axis, keepdims)
