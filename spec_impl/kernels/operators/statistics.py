"""mean, var, std and vector_norm. They compute in float64, where no narrower float's square leaves the range."""

import math

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS
from spec_impl.kernels.frontend.axes import Axes, only_operand, real_number, several_axes
from spec_impl.kernels.frontend.operands import Operand
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.row_shortcut import Request, run_rows
from spec_impl.kernels.frontend.rows import RowOp, row_kernel
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import sqrt, where
from spec_impl.kernels.trace.rows import Row, in_float64, total
from spec_impl.kernels.trace.value import Value


def centre(x: Row) -> Value:
    """The mean, which for a constant row is exactly that constant."""
    mean = total(in_float64(x)) / x.length
    # Only a sum of float64 terms rounds enough to need a second pass.
    return mean + total(x - mean) / x.length if x.dtype == torch.float64 else mean


def _spread(x: Row, correction: Value) -> tuple[Row, Value, Value]:
    """The deviations from the mean, the variance, and its divisor. That is NaN unless it is positive."""
    deviations = in_float64(x) - centre(x)
    divisor = where((x.length > correction) & (x.length > 0), x.length - correction, math.nan)
    return deviations, total(deviations * deviations) / divisor, divisor


def _inverse_or_zero(x: Value) -> Value:
    return where(x == 0, 0, 1 / x)


@row_kernel()
def _mean_grad(x: Row, dout: Value) -> Value:
    return convert(dout, torch.float64) / x.length


@row_kernel(lambda call, x, dout: _mean_grad(call, x, dout).expand(x.shape), keeps="shape")
def _mean(x: Row) -> Value:
    return total(in_float64(x)) / x.length


@row_kernel()
def _var_grad(x: Row, dout: Value, *, correction: Value) -> Row:
    deviations, _, divisor = _spread(x, correction)
    return deviations * (2 / divisor) * convert(dout, torch.float64)


@row_kernel(_var_grad)
def _var(x: Row, *, correction: Value) -> Value:
    return _spread(x, correction)[1]


@row_kernel()
def _std_grad(x: Row, dout: Value, *, correction: Value) -> Row:
    deviations, variance, divisor = _spread(x, correction)
    return deviations * _inverse_or_zero(divisor * sqrt(variance)) * convert(dout, torch.float64)


@row_kernel(_std_grad)
def _std(x: Row, *, correction: Value) -> Value:
    return sqrt(_spread(x, correction)[1])


def _length(x: Row) -> Value:
    return sqrt(total(x * x))


@row_kernel()
def _vector_norm_grad(x: Row, dout: Value) -> Row:
    x = in_float64(x)
    return x * _inverse_or_zero(_length(x)) * convert(dout, torch.float64)


@row_kernel(_vector_norm_grad)
def _vector_norm(x: Row) -> Value:
    return _length(in_float64(x))


def statistic(x: Operand, op: RowOp, axis: Axes, keepdims: bool, correction: float = 0.0) -> Request:
    rows = only_operand(op.name, x, FLOATS)
    axes, number = several_axes(op.name, axis, rows.dim()), real_number(op.name, "correction", correction)
    return Request(op, RowCall(rows.dtype, axes, number), rows, keepdims)


@export
def mean(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The sum of x along one axis, several, or by default all, over the number of terms. That of no terms is NaN.

    The gradient is `dout / n`.
    """
    return run_rows(statistic, x, _mean, axis, keepdims)


@export
def var(x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """Σ(x − mean)² / (n − correction), along the axes. It is NaN for an empty row, or unless the divisor is positive.

    The gradient is `2·dout·(x − mean) / (n − correction)`.
    """
    return run_rows(statistic, x, _var, axis, keepdims, correction)


@export
def std(x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """The square root of `var`, which is not rounded to the dtype on the way. The gradient of a constant row is 0."""
    return run_rows(statistic, x, _std, axis, keepdims, correction)


@export
def vector_norm(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """sqrt(Σx²), along the axes. The gradient is `dout·x / vector_norm(x)`, and 0 for a row of zeros."""
    return run_rows(statistic, x, _vector_norm, axis, keepdims)
