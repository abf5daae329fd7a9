"""cross_entropy. The target's term stays out of the softmax's sum, so that a small loss is not lost beside 1.

The kernels find the target by comparing positions, so no target can make them read outside the logits.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, HALVES, arithmetic_dtype, format_of
from spec_impl.kernels.elementary import logarithm
from spec_impl.kernels.elementary.coefficients import LN2
from spec_impl.kernels.elementary.evaluation import within_one_ulp
from spec_impl.kernels.elementary.exponential import exp, plain_exp
from spec_impl.kernels.elementary.pairs import Pair, nearest
from spec_impl.kernels.frontend.arrays import check_arrays
from spec_impl.kernels.frontend.axes import real_number, whole_number
from spec_impl.kernels.frontend.dispatch import DispatchedOp
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.rows import row_kernel
from spec_impl.kernels.runtime.layout import broadcast_shape
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic, fused_sum, packed
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import is_finite
from spec_impl.kernels.trace.primitives import fma, larger, where
from spec_impl.kernels.trace.rows import Fold, Row, computable, in_float64, total
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Complex, Value

# The relative error of ln 2, once it is rounded to each dtype. plain_exp() leaves that error in its result.
_LN2_EXCESS = {torch.float32: 2.7478e-9, torch.float64: -LN2.low / LN2}
_GREATEST_AND_SUM = Fold(lambda earlier, later: [larger(earlier[0], later[0]), earlier[1] + later[1]], [-math.inf, 0])


def _rough_term(x: Value, top: Value) -> Unbounded:
    """exp(x − top), for logits that had 16 bits."""
    return Unbounded(plain_exp(x - top))


def _term(x: Value, top: Value) -> Unbounded:
    """exp(x − top), within a few ULP. Uncorrected, the error would grow with the difference."""
    difference, lost = (Pair(x) - top).parts()
    correction = where(difference > -1000, fma(difference, _LN2_EXCESS[x.dtype], lost), 0)
    term = plain_exp(difference)
    return Unbounded(fma(term, correction, term))


def _unbounded_term(x: Value, top: Value) -> Unbounded:
    """exp(x − top), with no underflow that a gradient's factors could undo."""
    term = exp(Pair(convert(x, torch.float64)) - convert(top, torch.float64))
    return Unbounded.split(where((x == -math.inf) & (top > x), 0, nearest(term.number)), term.power)


def _zero_like(x: Unbounded) -> Unbounded:
    zero = x.significand.constant(0)
    return Unbounded(zero) if x.exponent is None else Unbounded.split(zero)


def _term_of(logits: Row) -> Callable[[Value, Value], Unbounded]:
    return _unbounded_term if logits.passes.is_retry else _rough_term if logits.dtype in HALVES else _term


class _Softmax:
    """The sum of a row's terms exp(x − top), where `top` is the greatest logit, and what else the loss needs."""

    def __init__(self, logits: Row, target: Value, is_smoothed: bool = False) -> None:
        self.sums = sums = Arithmetic(logits)
        x, is_target, term = computable(logits), logits.passes.is_at(target), _term_of(logits)
        own = x.map(lambda x, is_target: where(is_target, x, 0), is_target)
        top, logit = x.passes.reduce(_GREATEST_AND_SUM, [x, own])
        self.top = top
        others = x.map(term, top).map(lambda term, is_target: _zero_like(term).chosen(is_target, term), is_target)
        rows = [sums.converted(others)]
        if is_smoothed:
            rows.append(sums.numbers(x) - sums.number(top))
        self.others, *shifted = sums.totals(*rows)
        self.own = sums.converted(term(logit, top))
        self.margin = sums.number(top) - sums.number(logit)
        self.mean_margin = -shifted[0] / sums.number(x.length) if is_smoothed else None

    def log_of_total(self) -> Unbounded:
        excess = self.others.rounded(torch.float64) + (self.own.rounded(torch.float64) - 1)
        return self.sums.number(where(is_finite(excess), within_one_ulp(logarithm.log1p, excess), excess))

    def summary(self, loss: Unbounded) -> list[Complex]:
        """The loss, and then what spares the gradient two passes."""
        others, own = (x.rounded(torch.float64) for x in (self.others, self.own))
        return [packed(loss), Complex(convert(self.top, torch.float64), own), Complex(others, others.constant(0))]


@row_kernel(differentiable=False)
def _row_loss(logits: Row, target: Value) -> list[Complex]:
    row = _Softmax(logits, target)
    return row.summary(row.log_of_total() + row.margin)


@row_kernel(differentiable=False)
def _smoothed_row_loss(logits: Row, target: Value, *, smoothing: Value) -> list[Complex]:
    row = _Softmax(logits, target, is_smoothed=True)
    assert row.mean_margin
    # A target of −∞ has an infinite margin, which a share of 0 must not turn into NaN.
    own = _zero_like(row.margin).chosen(smoothing == 1, row.margin * row.sums.number(1 - smoothing))
    return row.summary(row.log_of_total() + own + row.mean_margin * row.sums.number(smoothing))


@row_kernel(differentiable=False)
def _total_loss(counted: Row, losses: Row, *, is_mean: Value) -> Unbounded:
    """`counted` is 0 for an ignored row, and 1 for any other."""
    sums = Arithmetic(counted)
    terms = sums.unpacked(losses).map(lambda x, counted: x.chosen(counted != 0, _zero_like(x)), in_float64(counted))
    return sums.total(terms) / sums.number(where(is_mean != 0, total(counted), 1))


@row_kernel()
def _cross_entropy_grad(
    logits: Row, target: Value, top_and_own: Complex, rest: Complex, divisor: Value, dout: Value, *, smoothing: Value
) -> Row:
    """(softmax − the smoothed target)·dout / divisor. A divisor of 0 marks an ignored row."""
    x, sums, elements = computable(logits), Arithmetic(logits), Arithmetic(logits, arithmetic_dtype(logits.dtype))
    top, own, others = convert(top_and_own.real, x.dtype), Unbounded(top_and_own.imag), Unbounded(rest.real)
    if sums.is_retry:  # the forward pass may have lost terms that now matter
        row = _Softmax(logits, target)
        own, others = row.own, row.others
    upstream = sums.number(dout) / sums.number(divisor)
    factor = upstream / (others + own)
    if elements.is_cramped:  # a huge factor can bring back a term that underflowed
        factor = sums.doubted(factor, lambda size: size > 2.0 ** format_of(elements.dtype).precision)
    share = sums.number(smoothing / logits.length)
    at_target = elements.converted(upstream * (sums.number(smoothing) - share) - others * factor)
    shares = x.map(_term_of(logits), top) * elements.converted(factor)
    elsewhere = shares.map(lambda own, even: fused_sum(even, own), -elements.converted(upstream * share))

    def gradient(elsewhere: Unbounded, at_target: Unbounded, is_target: Value, is_counted: Value) -> Unbounded:
        return at_target.chosen(is_target, elsewhere).chosen(is_counted, _zero_like(elsewhere))

    return elsewhere.map(gradient, at_target, x.passes.is_at(target), divisor != 0)


class _Loss(NamedTuple):
    axes: Sequence[int]  # that the losses are added along, counted from the end
    is_mean: bool
    ignore_index: int
    smoothing: float


class _CrossEntropy(DispatchedOp[_Loss]):
    """The classes lie along the last axis. There the target has size 1, as the result has along that and the `axes`."""

    setting_schema = ("int[] axes", "bool is_mean", "int ignore_index", "float smoothing")

    def to_arguments(self, loss: _Loss) -> Sequence[Any]:
        return list(loss.axes), loss.is_mean, loss.ignore_index, loss.smoothing

    def from_arguments(self, arguments: Sequence[Any]) -> _Loss:
        return _Loss(*arguments)

    def compute(self, loss: _Loss, *operands: Tensor) -> Tensor:
        logits, target, summaries = operands
        counted = target != loss.ignore_index
        if not target.is_meta and target.numel():
            _check_range(target, counted, logits.shape[-1])
        losses = summaries[..., :1]
        return _total_loss.compute(RowCall(logits.dtype, loss.axes, float(loss.is_mean)), counted, losses)

    def allocate(self, loss: _Loss, *operands: Tensor) -> Tensor:
        shape = list(broadcast_shape("cross_entropy", [x.shape for x in operands[:2]]))
        for axis in loss.axes:
            shape[axis] = 1
        return operands[0].new_empty(shape)

    def gradient(self, loss: _Loss, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        logits, target, summaries = operands
        divisor = (target != loss.ignore_index).long()
        if loss.is_mean:
            divisor = divisor * divisor.sum(list(loss.axes), keepdim=True)
        call = RowCall(logits.dtype, [-1], loss.smoothing)
        return _cross_entropy_grad(call, logits, target, *summaries.chunk(3, -1)[1:], divisor, dout)

    def tangent(self, *_: object) -> NoReturn:
        raise NotImplementedError("cross_entropy: forward-mode differentiation is not implemented")


def _check_range(target: Tensor, counted: Tensor, classes: int) -> None:
    for end in map(int, torch.aminmax(target * counted)):
        if not 0 <= end < classes and counted.any():
            raise IndexError(f"cross_entropy: target {end} is out of range for {classes} classes")


_cross_entropy = _CrossEntropy("cross_entropy", ["logits", "target", "summaries"], waits=True)


@export
def cross_entropy(
    logits: Tensor, target: Tensor, *, ignore_index: int = -100, label_smoothing: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """−log softmax(logits) at each target, and then the "mean" or the "sum" of those losses, or with "none" each one.

    `logits` has shape [classes] or [batch, classes, ...]. `target` is int64, and has that shape without the classes.
    A `label_smoothing` of e gives 1 − e times that loss, plus e times its mean over all classes.

    A row whose target is `ignore_index` gives 0 and a gradient of zeros, whatever its logits are, and the mean does not
    count it. Any other target that is not a class raises IndexError. A logit of −∞ has probability 0.
    A small loss and its gradient keep their relative accuracy.
    """
    name = "cross_entropy"
    check_arrays(name, logits=(logits, FLOATS), target=(target, [torch.int64]))
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")
    smoothing = real_number(name, "label_smoothing", label_smoothing)
    if not 0 <= smoothing <= 1:
        raise RuntimeError(f"{name}: label_smoothing must be between 0 and 1, but got {smoothing}")
    if logits.dim() == 0:
        raise RuntimeError(f"{name}: expected logits of shape [classes] or [batch, classes, ...], but got ()")
    rows = logits.movedim(1, -1) if logits.dim() > 1 else logits
    if target.shape != rows.shape[:-1]:
        # As in torch, which tells a wrong batch size from other wrong shapes.
        is_other_batch = logits.dim() > 1 and target.dim() > 0 and target.shape[0] != logits.shape[0]
        raise (ValueError if is_other_batch else RuntimeError)(
            f"{name}: expected a target of shape {tuple(rows.shape[:-1])} for logits of shape {tuple(logits.shape)}, "
            f"but got {tuple(target.shape)}"
        )
    axes = [-1] if reduction == "none" else list(range(-rows.dim(), 0))
    ignored = whole_number(name, "ignore_index", ignore_index, least=torch.iinfo(torch.int64).min)
    loss = _Loss(axes, reduction == "mean", ignored, smoothing)
    target = target.unsqueeze(-1)
    summaries = (_smoothed_row_loss if smoothing else _row_loss)(RowCall(rows.dtype, [-1], smoothing), rows, target)
    return _cross_entropy(loss, rows, target, summaries).squeeze(axes)
