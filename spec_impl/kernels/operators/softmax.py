"""softmax, log_softmax and logsumexp. The greatest element is subtracted first, so no exponential overflows."""

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, arithmetic_dtype, format_of
from spec_impl.kernels.elementary import logarithm
from spec_impl.kernels.elementary.evaluation import within_one_ulp
from spec_impl.kernels.elementary.exponential import plain_exp
from spec_impl.kernels.frontend.axes import Axes, one_axis, only_operand
from spec_impl.kernels.frontend.operands import Operand
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.row_shortcut import Request, run_rows
from spec_impl.kernels.frontend.rows import RowOp, row_kernel
from spec_impl.kernels.operators.selection import extreme
from spec_impl.kernels.operators.statistics import statistic
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import is_finite, is_nan
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.rows import Row, computable, greatest, in_float64, total
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Value

_UNDERFLOW = -708  # below this, the exponential is not a normal float64


def _below_the_top(x: Row) -> Row:
    """x less its greatest element. A NaN, a +∞ or a row of −∞ leaves a NaN here, which then spoils the sum."""
    x = computable(x)
    return x - greatest(x)


def _log_of_total(shifted: Row) -> Value:
    """log Σ exp(shifted), in float64. The sum is at least 1, or NaN."""
    terms = total(shifted.map(plain_exp))
    is_precise = shifted.dtype == torch.float64
    return where(is_nan(terms), terms, within_one_ulp(logarithm.log, terms) if is_precise else logarithm.log(terms))


def _exp_times(x: Row, factor: Unbounded, elements: Arithmetic) -> Row:
    """exp(x)·factor, for an x that is not above 0. A huge factor can bring back an exponential that underflows."""
    if elements.is_retry:
        return in_float64(x).map(_unbounded_exp) * factor
    if elements.is_cramped:
        factor = elements.doubted(factor, lambda size: size > 2.0 ** format_of(elements.dtype).precision)
    return computable(x).map(lambda x: Unbounded(plain_exp(x))) * elements.converted(factor)


def _unbounded_exp(x: Value) -> Unbounded:
    root = Unbounded.split(plain_exp(x / 4))
    return Unbounded.split(plain_exp(x)).chosen(x > _UNDERFLOW, root * root * (root * root))


@row_kernel()
def _softmax_grad(result: Row, dout: Row) -> Row:
    sums, elements = Arithmetic(result), Arithmetic(result, arithmetic_dtype(result.dtype))
    p, upstream = elements.numbers(result), elements.numbers(dout)
    return p * (upstream - elements.converted(sums.total(sums.converted(p * upstream))))


@row_kernel(_softmax_grad, keeps="result")
def _softmax(x: Row) -> Row:
    terms = _below_the_top(x).map(plain_exp)
    return terms * convert(1 / total(terms), terms.dtype)


@row_kernel()
def _log_softmax_grad(result: Row, dout: Row) -> Row:
    sums, elements = Arithmetic(result), Arithmetic(result, arithmetic_dtype(result.dtype))
    return elements.numbers(dout) - _exp_times(result, sums.total(sums.numbers(dout)), elements)


@row_kernel(_log_softmax_grad, keeps="result")
def _log_softmax(x: Row) -> Row:
    shifted = _below_the_top(x)
    return shifted - convert(_log_of_total(shifted), shifted.dtype)


@row_kernel()
def _logsumexp_grad(x: Row, dout: Value) -> Row:
    """Not exp(x − result): beside a large logit, the rounded result has lost the logarithm of the sum."""
    sums, elements = Arithmetic(x), Arithmetic(x, arithmetic_dtype(x.dtype))
    shifted = _below_the_top(x)
    return _exp_times(shifted, sums.number(dout) / sums.number(total(shifted.map(plain_exp))), elements)


@row_kernel(_logsumexp_grad)
def _logsumexp(x: Row) -> Value:
    x = computable(x)
    top = extreme(x, is_max=True)
    result = where(is_finite(top), convert(top, torch.float64) + _log_of_total(x - top), convert(top, torch.float64))
    return where(x.length == 0, -torch.inf, result)


def _along_one_axis(x: Operand, op: RowOp, axis: int) -> Request:
    rows = only_operand(op.name, x, FLOATS)
    return Request(op, RowCall(rows.dtype, one_axis(op.name, axis, rows.dim())), rows)


@export
def softmax(x: Operand, axis: int = -1) -> Tensor:
    """exp(x) / Σ exp(x), along an axis. An element of −∞ gives 0, and a row with a NaN, a +∞ or only −∞ gives NaNs.

    With p as the result, the gradient is `p·(dout − Σ p·dout)`.
    """
    return run_rows(_along_one_axis, x, _softmax, axis)


@export
def log_softmax(x: Operand, axis: int = -1) -> Tensor:
    """x − logsumexp(x), along an axis. An element of −∞ stays, and a row with a NaN, a +∞ or only −∞ gives NaNs.

    The gradient is `dout − softmax(x)·Σ dout`.
    """
    return run_rows(_along_one_axis, x, _log_softmax, axis)


@export
def logsumexp(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """log Σ exp(x), along one axis, several, or by default all. A row that is empty, or all −∞, gives −∞.

    The gradient is `dout·softmax(x)`, which sums to `dout` however large the elements are.
    """
    return run_rows(statistic, x, _logsumexp, axis, keepdims)
