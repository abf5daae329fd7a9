"""sum, cumulative_sum and matmul."""

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import NUMBERS, arithmetic_dtype
from spec_impl.kernels.frontend.axes import Axes, running_axis, several_axes, terms_and_dtype
from spec_impl.kernels.frontend.matmul import matmul as matrix_product
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.row_shortcut import Request, run_rows
from spec_impl.kernels.frontend.rows import from_parts, parts_of, row_kernel, row_sum, sum_gradient
from spec_impl.kernels.frontend.watchers import check_memory
from spec_impl.kernels.runtime.layout import broadcast_shape
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic
from spec_impl.kernels.trace.rows import Row, adding


def _running_sums(x: Row, backwards: bool) -> Row:
    if not (x.dtype.is_floating_point or x.dtype.is_complex):
        return x.passes.scan(adding(1), [x], backwards)[0] + x
    parts = parts_of(x)
    sums = Arithmetic(parts[0])
    terms = list(map(sums.numbers, parts))
    first, *others = map(Row.__add__, sums.totals_before(*terms, backwards=backwards), terms)
    return first.map(from_parts, *others, dtype=torch.complex128 if others else torch.float64)


def _second_derivative(call: RowCall, x: Tensor, dout: Tensor) -> Tensor:
    return _cumulative_sum(call, dout)


@row_kernel(_second_derivative, keeps="shape")
def _cumulative_sum_grad(dout: Row) -> Row:
    return _running_sums(dout, backwards=True)


@row_kernel(lambda call, x, dout: _cumulative_sum_grad(call, dout), keeps="shape")
def _cumulative_sum(x: Row) -> Row:
    return _running_sums(x, backwards=False)


@row_kernel(sum_gradient, keeps="shape")
def _sum_over_no_axes(x: Row) -> Row:
    """An accumulator that starts at +0 would lose the sign of −0."""
    return x


def _sum_request(x: Operand, axis: Axes, dtype: torch.dtype | None, keepdims: bool) -> Request:
    terms, dtype = terms_and_dtype("sum", x, dtype, NUMBERS)
    axes = several_axes("sum", axis, terms.dim())
    return Request(row_sum if axes else _sum_over_no_axes, RowCall(dtype, axes), terms, keepdims)


def _cumulative_request(x: Operand, axis: int | None, dtype: torch.dtype | None, include_initial: bool) -> Request:
    terms, dtype = terms_and_dtype("cumulative_sum", x, dtype, NUMBERS)
    axes = running_axis("cumulative_sum", axis, terms.dim())
    return Request(_cumulative_sum, RowCall(dtype, axes, initial=0.0 if include_initial else None), terms)


@export
def sum(x: Operand, /, *, axis: Axes = None, dtype: torch.dtype | None = None, keepdims: bool = False) -> Tensor:
    """Add up x along one axis, several, or by default all. `axis=()` adds up nothing, and a sum of no terms is 0.

    x is cast to `dtype` first. By default that is uint64 for uint16 to uint64, int64 for other integers and bool, and
    otherwise x's own. Integers wrap, and floats are accumulated in float64, or 16-bit ones in float32. With `keepdims`,
    each summed axis stays, with size 1.
    """
    return run_rows(_sum_request, x, axis, dtype, keepdims)


@export
def cumulative_sum(
    x: Operand, /, *, axis: int | None = None, dtype: torch.dtype | None = None, include_initial: bool = False
) -> Tensor:
    """The running sums of x along an axis, which may be left out if x has only one.

    `dtype` is as for `sum`. A running sum of floats is carried in float64, and each result is rounded from that. With
    `include_initial` the sums start with 0, so the axis grows by one.
    """
    return run_rows(_cumulative_request, x, axis, dtype, include_initial)


@export
def matmul(x: Operand, y: Operand) -> Tensor:
    """The matrix product over the last two axes. The axes before those broadcast.

    A 1-d x is a row and a 1-d y is a column, and the result has no axis for either. The result has the operands' dtype:
    integers are exact modulo 2^n, 16-bit floats are accumulated in float32, and complex operands are not conjugated.
    """
    (left, right), dtype = prepare("matmul", (x, y), NUMBERS)
    check_memory("matmul", left, right)
    shape, wider = _product_shape(left.shape, right.shape), arithmetic_dtype(dtype)
    if left.dtype != wider or right.dtype != wider:
        left, right = left.to(wider), right.to(wider)
    if right.dim() == 1:
        right = right.unsqueeze(1)
    if left.dim() == 1:
        left = left.unsqueeze(0)
    elif right.dim() == 2:  # a stack times one matrix is one taller product, and so is that matrix's gradient
        left = left.flatten(0, -2)
    product = matrix_product(wider, left, right).reshape(shape)
    return product if dtype == wider else product.to(dtype)


def _product_shape(x: torch.Size, y: torch.Size) -> tuple[int, ...]:
    if not x or not y:
        raise RuntimeError(f"matmul: each operand needs an axis, but their shapes are {tuple(x)} and {tuple(y)}")
    depth, *columns = y[-2:]
    if x[-1] != depth:
        raise RuntimeError(
            f"matmul: cannot multiply shapes {tuple(x)} and {tuple(y)}: the contracted sizes are {x[-1]} and {depth}"
        )
    return *broadcast_shape("matmul", [x[:-2], y[:-2]]), *x[-2:-1], *columns
