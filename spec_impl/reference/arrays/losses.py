"""RFC 32: gated activations and cross entropy."""

from math import inf, nan, pi, sqrt

import torch
from torch import Tensor
from torch.nn import functional

from spec_impl.reference.arrays.common import Changes, roundoffs, some_of, sprinkled
from spec_impl.reference.formulas import rounded_like, widened


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """silu(gate)·up."""
    return functional.silu(gate) * up


def geglu(gate: Tensor, up: Tensor, approximate: str) -> Tensor:
    """gelu(gate)·up, with the tanh form of gelu if `approximate` asks for that."""
    return functional.gelu(gate, approximate=approximate) * up


def uncancelled(gate: Tensor, up: Tensor, approximate: str = "") -> Tensor:
    """The exact value.

    It is written so that nothing cancels in the tail.
    """
    if approximate == "none":
        return gate * torch.erfc(-gate * 0.5**0.5) / 2 * up
    logit = (8 / pi) ** 0.5 * (gate + 0.044715 * gate**3) if approximate else gate
    return gate * logit.sigmoid() * up


def tail_bound(gate: Tensor, up: Tensor, result: Tensor, dout: Tensor | None = None) -> Tensor:
    """Three roundings to the dtype, 16 + 8·gate² roundings in float32, and what an underflow in float32 loses."""
    (unit, wide_unit), g = roundoffs(gate), gate.double()
    factors = g * g * up.double().abs().clamp(min=1) * (1 if dout is None else dout.double().abs().clamp(min=1))
    lost = torch.finfo(widened(gate).dtype).tiny * factors + torch.finfo(gate.dtype).tiny * 2 * unit
    return (3 * unit + (16 + 8 * g * g) * wide_unit) * result.abs() + lost


def is_in_the_tail(gate: Tensor, up: Tensor) -> Tensor:
    """Whether the gate is from −100 to −3, and up is finite."""
    return (gate <= -3) & (gate >= -100) & up.isfinite()


def the_tail(gate: Tensor, up: Tensor) -> Changes:
    """Gates throughout the tail, and values of up that bring a tiny activation back into range."""
    return {"gate": -3 * 30 ** torch.rand(gate.shape), "up": up * 2 ** torch.randint(10, up.shape)}


def either_is_nan(gate: Tensor, up: Tensor) -> Tensor:
    """Whether the gate or up is NaN."""
    return gate.isnan() | up.isnan()


def is_shut(gate: Tensor, up: Tensor) -> Tensor:
    """Whether the gate is −∞, and up is finite."""
    return (gate == -inf) & up.isfinite()


def special_gates(gate: Tensor, up: Tensor) -> Changes:
    """NaN in both operands, and gates of −∞."""
    return {"gate": sprinkled(gate, (nan, -inf)), "up": sprinkled(up, (nan,), 0.1)}


def cross_entropy(logits: Tensor, target: Tensor, ignore_index: int, label_smoothing: float, reduction: str) -> Tensor:
    """The loss −log softmax(logits)[target] of each row, or their sum or mean."""
    # This shift changes no value. Its rounding is that of a kernel which takes logsumexp(logits) − logits[target].
    shifted = (widened(logits) - widened(logits).detach().logsumexp(1, keepdim=True)).to(logits.dtype)
    return unshifted(shifted, target, ignore_index, label_smoothing, reduction)


def unshifted(logits: Tensor, target: Tensor, ignore_index: int, label_smoothing: float, reduction: str) -> Tensor:
    """The loss from each logit's distance to the greatest."""
    logs, is_kept = widened(logits.log_softmax(1)), target != ignore_index
    losses = -logs.gather(1, target.where(is_kept, 0)[:, None])[:, 0]
    if label_smoothing:
        losses = rounded_like((1 - label_smoothing) * losses - label_smoothing * logs.mean(1), logits)
    return _reduced(losses, is_kept, reduction).to(logits.dtype)


def _reduced(losses: Tensor, is_kept: Tensor, reduction: str) -> Tensor:
    losses = losses.where(is_kept, 0)
    if reduction == "none":
        return losses
    return losses.sum() / is_kept.sum() if reduction == "mean" else losses.sum()


def from_the_target(logits: Tensor, target: Tensor, ignore_index: int, reduction: str) -> Tensor:
    """The exact value.

    It is log(1 + Σ exp(logit − the target's logit)), over the other classes, in which nothing cancels.
    """
    is_kept = target != ignore_index
    place = target.where(is_kept, 0)[:, None]
    others = (logits - logits.gather(1, place)).exp().scatter(1, place, 0)
    return _reduced(others.sum(1).log1p(), is_kept, reduction)


def small_loss_bound(logits: Tensor, result: Tensor) -> Tensor:
    """Three roundings to the dtype, and in float32 one for each class and 64 more, or else an underflow."""
    unit, wide_unit = roundoffs(logits)
    return (3 * unit + (64 + logits.size(1)) * wide_unit) * result.abs() + torch.finfo(logits.dtype).tiny


def long_bound(logits: Tensor, result: Tensor) -> Tensor:
    """4·√N + 16 roundings, for N rows."""
    return (4 * sqrt(len(logits)) + 16) * roundoffs(logits)[0] * result.abs()


def _is_inside(logits: Tensor, target: Tensor) -> Tensor:
    return (target >= 0) & (target < logits.size(1))


def has_bad_target(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    """Whether a target is neither a class nor `ignore_index`."""
    return (~_is_inside(logits, target) & (target != ignore_index)).any()


def has_good_targets(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    """Whether every target is a class or `ignore_index`, and not all are ignored."""
    return ~has_bad_target(logits, target, ignore_index) & (target != ignore_index).any()


def bad_targets(logits: Tensor, target: Tensor) -> Changes:
    """Targets that are just outside the classes."""
    return {"target": torch.full_like(target, logits.size(1) if torch.rand(()) < 0.5 else -2)}


def ignores_some(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    """Whether some targets are `ignore_index`, and the others are classes."""
    return has_good_targets(logits, target, ignore_index) & (target == ignore_index).any()


def ignores_all(target: Tensor, ignore_index: int) -> Tensor:
    """Whether every target is `ignore_index`."""
    return (target == ignore_index).all()


def is_ignored(target: Tensor, ignore_index: int) -> Tensor:
    """Whether the row's target is `ignore_index`."""
    return (target == ignore_index)[:, None]


def some_ignored(target: Tensor, ignore_index: int) -> Changes:
    """A target of `ignore_index` in some rows."""
    return {"target": target.masked_fill(some_of(target), ignore_index)}


def all_ignored(target: Tensor, ignore_index: int) -> Changes:
    """A target of `ignore_index` in every row."""
    return {"target": torch.full_like(target, ignore_index)}


def ignored_nans(logits: Tensor, target: Tensor, ignore_index: int) -> Changes:
    """Ignored rows that are NaN, as padding may be."""
    target = some_ignored(target, ignore_index)["target"]
    return {"target": target, "logits": logits.masked_fill(is_ignored(target, ignore_index), nan)}


def has_masks(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    """Whether some logits are −∞, and every target is a class or is ignored."""
    return (logits == -inf).any() & has_good_targets(logits, target, ignore_index)


def mostly_masked(logits: Tensor, target: Tensor) -> Changes:
    """Logits of −∞ for the first half of the classes and most of the others, but not for the target."""
    is_masked = some_of(logits, 0.8) | (torch.arange(logits.size(1)) < logits.size(1) // 2)
    return {"logits": logits.masked_fill(is_masked.scatter(1, target[:, None], False), -inf)}


def is_long(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    """Whether there are over 16,384 rows, of logits from −16 to 16.

    Otherwise: there are at most 16,384 rows, or a logit is beyond ±16.
    """
    is_moderate = len(logits) > 2**14 and logits.abs().max() <= 16
    return has_good_targets(logits, target, ignore_index) & is_moderate


def equal_rows(logits: Tensor) -> Changes:
    """Equal logits, so that the rounding errors of a running sum all have one sign."""
    return {"logits": logits[:1, :1]}


def is_far_from_zero(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    """Whether every logit is over 1,000."""
    return (logits > 1000).all() & has_good_targets(logits, target, ignore_index)


def far_from_zero(logits: Tensor) -> Changes:
    """Logits near 10,000."""
    return {"logits": logits + 10_000}


def is_confident(logits: Tensor, target: Tensor) -> Tensor:
    """Whether each row's target is from 8 to 32 above its other logits."""
    if not (len(logits) and _is_inside(logits, target).all()):
        return torch.tensor(False)
    gaps = (logits.gather(1, target[:, None]) - logits).scatter(1, target[:, None], 8)
    return ((gaps >= 8) & (gaps <= 32)).all()


def confident(logits: Tensor, target: Tensor) -> Changes:
    """Rows that a model has learnt."""
    return {"logits": logits.clamp(-4, 4).scatter(1, target[:, None], 20)}
