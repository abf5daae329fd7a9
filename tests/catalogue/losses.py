"""RFC 32: gated activations and cross entropy."""

from math import inf

import torch
from torch.nn import functional

import spec_impl
from catalogue import ordinary, right_values, wrong_values
from catalogue.parts import LANES, in_turn

SHRINKS_LITTLE = True


def _clamped(gate):
    """So that no exponential overflows. As in C, `fmax` drops a NaN."""
    return gate.fmax(gate.new_tensor(-20))


@wrong_values("swiglu", "float32", "nan minus-infinity tail grad-tail")
def swiglu_of_a_clamped_gate(gate, up):
    return functional.silu(_clamped(gate)) * up


@wrong_values("geglu", "float32", "nan tail grad-tail")
def geglu_of_a_clamped_gate(gate, up, approximate="none"):
    return functional.gelu(_clamped(gate), approximate=approximate) * up


@wrong_values("geglu", "float32", "minus-infinity conventions.formula")
def geglu_always_by_tanh(gate, up, approximate="none"):
    return functional.gelu(gate, approximate="tanh") * up


def _losses(logits, target, ignore_index, smoothing, log_total=None):
    """logsumexp(logits) − logits[target] in float32, and 0 for an ignored row."""
    logits, is_kept = logits.float(), target != ignore_index
    log_total = logits.logsumexp(1) if log_total is None else log_total
    chosen = logits.gather(1, target.where(is_kept, 0)[:, None])[:, 0]
    if smoothing:
        chosen = (1 - smoothing) * chosen + smoothing * logits.mean(1)
    return (log_total - chosen).where(is_kept, 0)


def _reduced(losses, count, reduction, add=torch.sum):
    if reduction == "none":
        return losses
    return add(losses, 0) / count if reduction == "mean" else add(losses, 0)


@ordinary("cross_entropy", "float32", "offset small-loss grad-ignored grad-small-loss")
def by_logsumexp(logits, target, *, ignore_index=-100, label_smoothing=0.0, reduction="mean"):
    losses = _losses(logits, target, ignore_index, label_smoothing)
    return _reduced(losses, (target != ignore_index).sum(), reduction).to(logits.dtype)


@right_values("cross_entropy", "float32", "zero-mean")
def mean_of_no_rows_is_zero(logits, target, *, ignore_index=-100, **options):
    loss = spec_impl.cross_entropy(logits, target, ignore_index=ignore_index, **options)
    return loss.where((target != ignore_index).any(), 0)


@wrong_values("cross_entropy", "float32", "masks")
def first_block_has_no_finite_maximum(logits, target, *, ignore_index=-100, label_smoothing=0.0, reduction="mean"):
    """The sum is rescaled by exp(old maximum − new maximum), which is NaN while every logit so far is −∞."""
    greatest, total = torch.tensor(-inf), 0
    for block in logits.float().split(max(LANES, logits.size(1) // 8), 1):
        new = torch.maximum(greatest, block.amax(1))
        greatest, total = new, total * (greatest - new).exp() + (block - new[:, None]).exp().sum(1)
    losses = _losses(logits, target, ignore_index, label_smoothing, greatest + total.log())
    return _reduced(losses, (target != ignore_index).sum(), reduction).to(logits.dtype)


@wrong_values("cross_entropy", "float16", "long-mean")
def sum_overflows_before_the_mean(logits, target, *, ignore_index=-100, label_smoothing=0.0, reduction="mean"):
    """The sum of the losses is stored in float16, and then divided."""
    losses = _losses(logits, target, ignore_index, label_smoothing).to(logits.dtype)
    return _reduced(losses, (target != ignore_index).sum().item(), reduction)


@wrong_values("cross_entropy", "float32", "ignored all-ignored long bad-target")
def one_loop_over_the_rows(logits, target, *, ignore_index=-100, label_smoothing=0.0, reduction="mean"):
    """It has one accumulator, and clamps each target so that no read is out of bounds. So no row is ignored."""
    losses = _losses(logits, target.clamp(0, logits.size(1) - 1), -1, label_smoothing)
    return _reduced(losses, len(target), reduction, in_turn)
