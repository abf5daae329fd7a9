"""mean, var, std and vector_norm. They compute in float64, so only a row of float64 can need a wider exponent."""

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
from spec_impl.kernels.trace.arithmetic import Arithmetic
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.rows import Row
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Value


def rounded_mean(x: Row) -> Unbounded:
    sums = Arithmetic(x)
    total = sums.total(sums.numbers(x))
    return sums.checked(total, total) / sums.number(x.length)


def _deviations(x: Row) -> Row:
    """x less its mean. For a constant row, that is exactly 0."""
    sums, mean = Arithmetic(x), rounded_mean(x)
    terms = sums.numbers(x)
    if x.dtype == torch.float64:  # only a sum of float64 terms rounds enough to need a second pass
        mean += sums.total(terms - mean) / sums.number(x.length)
    return terms - mean


def _divisor(x: Row, correction: Value) -> Unbounded:
    """The variance's divisor, or NaN unless that is positive."""
    return Arithmetic(x).number(where((x.length > correction) & (x.length > 0), x.length - correction, math.nan))


def _variance(x: Row, deviations: Row, divisor: Unbounded) -> Unbounded:
    sums = Arithmetic(x)
    squares = sums.total(sums.times(deviations, deviations))
    return sums.checked(squares / divisor, squares)


def _along(x: Row, direction: Row, dout: Value, length: Unbounded) -> Row:
    """direction·dout / length, or zeros if the length is 0."""
    sums = Arithmetic(x)
    is_zero, upstream = length.significand == 0, sums.number(dout)
    return direction * upstream.times(0).chosen(is_zero, sums.checked(upstream / length, upstream))


@row_kernel()
def _mean_grad(x: Row, dout: Value) -> Value:
    return convert(dout, torch.float64) / x.length


@row_kernel(lambda call, x, dout: _mean_grad(call, x, dout).expand(x.shape), keeps="shape")
def _mean(x: Row) -> Unbounded:
    sums = Arithmetic(x)
    return sums.total(sums.numbers(x)) / sums.number(x.length)


@row_kernel()
def _var_grad(x: Row, dout: Value, *, correction: Value) -> Row:
    return _along(x, _deviations(x), dout, _divisor(x, correction).times(0.5))


@row_kernel(_var_grad)
def _var(x: Row, *, correction: Value) -> Unbounded:
    return _variance(x, _deviations(x), _divisor(x, correction))


@row_kernel()
def _std_grad(x: Row, dout: Value, *, correction: Value) -> Row:
    deviations, divisor = _deviations(x), _divisor(x, correction)
    return _along(x, deviations, dout, divisor * _variance(x, deviations, divisor).sqrt())


@row_kernel(_std_grad)
def _std(x: Row, *, correction: Value) -> Unbounded:
    return _variance(x, _deviations(x), _divisor(x, correction)).sqrt()


def _length(x: Row) -> Unbounded:
    sums = Arithmetic(x)
    elements = sums.numbers(x)
    return sums.total(sums.times(elements, elements)).sqrt()


@row_kernel()
def _vector_norm_grad(x: Row, dout: Value) -> Row:
    return _along(x, Arithmetic(x).numbers(x), dout, _length(x))


@row_kernel(_vector_norm_grad)
def _vector_norm(x: Row) -> Unbounded:
    return _length(x)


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
