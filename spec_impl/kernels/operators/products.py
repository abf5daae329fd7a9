"""prod and cumulative_prod. Their gradients multiply what is before an element by what is after it."""

import math

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, INTEGERS
from spec_impl.kernels.frontend.axes import Axes, running_axis, several_axes, terms_and_dtype
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.operands import Operand
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.row_shortcut import Request, run_rows
from spec_impl.kernels.frontend.rows import Gradient, RowOp, row_kernel
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import fma
from spec_impl.kernels.trace.rows import Fold, Row, State, in_float64, product, products_before
from spec_impl.kernels.trace.value import Value


@row_kernel()
def _prod_before(x: Row) -> Row:
    return products_before(x)


def _with_products_before(finish: RowOp) -> Gradient:
    """A gradient in two kernels, since the first walks each row forwards and the second backwards."""

    def gradient(call: RowCall, x: Tensor, dout: Tensor) -> Tensor:
        factors = x if x.dtype == call.dtype else round_to(call.dtype, x)
        if len(call.axes) < 2:
            return finish(call, factors, _prod_before(call._replace(dtype=torch.float64), factors), dout)
        # Both kernels must take the factors in one order, which only a single axis ensures.
        axes, last = tuple(call.axes), tuple(range(-len(call.axes), 0))
        moved = factors.movedim(axes, last)
        others = moved.shape[: last[0]]
        rows = moved.reshape(*others, math.prod(moved.shape[last[0] :]))
        flat = gradient(call._replace(axes=[-1]), rows, dout.reshape(*others, 1))
        return flat.reshape(moved.shape).movedim(last, axes)

    return gradient


@row_kernel()
def _prod_grad(x: Row, before: Row, dout: Value) -> Row:
    return products_before(x, backwards=True) * before * convert(dout, torch.float64)


@row_kernel(_with_products_before(_prod_grad))
def _prod(x: Row) -> Value:
    return product(x)


def _compose(first: State, second: State) -> State:
    """Two maps t ↦ a·t + b as one. Each is given as a and b."""
    return [second[0] * first[0], fma(second[0], first[1], second[1])]


@row_kernel()
def _cumulative_prod_grad(x: Row, before: Row, dout: Row) -> Row:
    """The gradient at i is before[i]·(dout[i] + x[i + 1]·(dout[i + 1] + x[i + 2]·(…))), by Horner's rule."""
    x, dout = in_float64(x), in_float64(dout)
    _, later = x.passes.scan(Fold(_compose, (1, 0)), [x, x * dout], backwards=True)
    return before * (dout + later)


@row_kernel(_with_products_before(_cumulative_prod_grad))
def _cumulative_prod(x: Row) -> Row:
    x = in_float64(x)
    return products_before(x) * x


def _prod_request(x: Operand, axis: Axes, dtype: torch.dtype | None, keepdims: bool) -> Request:
    factors, dtype = terms_and_dtype("prod", x, dtype, INTEGERS + FLOATS)
    return Request(_prod, RowCall(dtype, several_axes("prod", axis, factors.dim())), factors, keepdims)


def _cumulative_request(x: Operand, axis: int | None, dtype: torch.dtype | None, include_initial: bool) -> Request:
    factors, dtype = terms_and_dtype("cumulative_prod", x, dtype, INTEGERS + FLOATS)
    axes = running_axis("cumulative_prod", axis, factors.dim())
    return Request(_cumulative_prod, RowCall(dtype, axes, initial=1.0 if include_initial else None), factors)


@export
def prod(x: Operand, /, *, axis: Axes = None, dtype: torch.dtype | None = None, keepdims: bool = False) -> Tensor:
    """Multiply x along one axis, several, or by default all. A product of no factors is 1.

    `dtype` is as for `sum`. Integers wrap, and floats are multiplied in float64. The gradient is `dout` times the
    product of the other factors, at a zero too.
    """
    return run_rows(_prod_request, x, axis, dtype, keepdims)


@export
def cumulative_prod(
    x: Operand, /, *, axis: int | None = None, dtype: torch.dtype | None = None, include_initial: bool = False
) -> Tensor:
    """The running products of x along an axis, which may be left out if x has only one.

    `dtype` is as for `sum`. A running product of floats is carried in float64, and each result is rounded from that.
    With `include_initial` the products start with 1, so the axis grows by one.
    """
    return run_rows(_cumulative_request, x, axis, dtype, include_initial)
