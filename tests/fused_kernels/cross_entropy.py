"""The cross entropy of each token, in float32, with its gradient. A target of −100 is ignored."""

import torch
import torch.nn.functional as F

from .tiles import Fused, exp_shifted, online_stats, pad, randn, row_stats

IGNORE = -100


def reference(logits, target):
    return F.cross_entropy(logits.float(), target, ignore_index=IGNORE, reduction="none")


def example(dtype):
    (logits,) = randn((64, 1024), dtype=dtype, grad=True)
    target = torch.randint(1024, (64,), generator=torch.Generator().manual_seed(1))
    target[:4] = IGNORE
    return logits, target


def zero_ignored(rows, target):
    return torch.where(target == IGNORE, 0, rows)


def run(logits, target, stats=row_stats, row_grads=zero_ignored):
    def forward(logits, target):
        x = logits.float()
        peak, total = stats(x)
        picked = x.gather(1, target.clamp(min=0)[:, None])
        return zero_ignored((total.log() - (picked - peak))[:, 0], target)

    def backward(dloss, logits, target):
        x = logits.float()
        peak, total = stats(x)
        hit = torch.arange(x.shape[1]) == target[:, None]
        return (exp_shifted(x, peak) / total - hit.float()) * row_grads(dloss, target)[:, None], None

    return Fused.apply(forward, backward, logits, target)


def padded_with_zeros(logits, target):
    """Loads 0, and not −inf, past the end of the vocabulary."""
    return run(logits, target, stats=lambda x: row_stats(pad(x)))


def peak_starts_at_zero(logits, target):
    """Starts the maximum at 0, so the sum underflows on a row of very negative logits."""

    def stats(x):
        peak = x.amax(-1, keepdim=True).clamp(min=0)
        return peak, exp_shifted(x, peak).sum(-1, keepdim=True)

    return run(logits, target, stats=stats)


def ignored_rows_get_grad(logits, target):
    """Zeroes the loss of an ignored token, but not its gradient."""
    return run(logits, target, row_grads=lambda dloss, target: dloss)


def one_upstream_grad(logits, target):
    """Reads the first token's upstream gradient for every token, as if the losses were always summed."""
    return run(logits, target, row_grads=lambda dloss, target: zero_ignored(dloss[:1], target))


def whole_row(logits, target):
    """Finds a row's maximum and then a split sum of exp2, and recomputes both in the backward pass."""
    return run(logits, target)


def online(logits, target):
    """Keeps a running maximum and sum over blocks of the vocabulary."""
    return run(logits, target, stats=online_stats)


WRONG = [padded_with_zeros, peak_starts_at_zero, ignored_rows_get_grad, one_upstream_grad]
RIGHT = [whole_row, online]
