"""What the kernels share: tiles, loads, the parts of a softmax, and hand-written backward passes."""

import math

import torch
import torch.nn.functional as F

BLOCK = 128
LOG2E = math.log2(math.e)


def randn(*shapes, dtype, grad=False):
    """One seeded normal tensor for each shape."""
    generator = torch.Generator().manual_seed(0)
    return tuple(torch.randn(shape, generator=generator).to(dtype).requires_grad_(grad) for shape in shapes)


def blocks(length, size=BLOCK):
    """The slices that cover a length. The last may be short."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def splits(length, count=4):
    """At most `count` slices that cover a length."""
    return blocks(length, math.ceil(length / count))


def pad(x, size=BLOCK):
    """Fills the last axis with zeros up to a whole number of blocks."""
    return F.pad(x, (0, -x.shape[-1] % size))


def split_sum(x):
    """Sums the last axis within each block, and then across the blocks. Keeps the axis."""
    return pad(x).unflatten(-1, (-1, BLOCK)).sum(-1).sum(-1, keepdim=True)


def load_dense(x):
    """Reads the memory of x as if it were contiguous. A read past the storage's end wraps around."""
    size = x.untyped_storage().nbytes() // x.element_size()
    offsets = x.storage_offset() + torch.arange(x.numel())
    return x.as_strided((size,), (1,), 0)[offsets % size].view(x.shape)


def exp_shifted(x, peak):
    """exp(x - peak) by exp2. It is 0 where both are -inf."""
    return torch.exp2((x - peak.masked_fill(peak == -math.inf, 0)) * LOG2E)


def row_stats(x):
    """The maximum of each row, and the sum of its shifted exponentials, in two passes."""
    peak = x.amax(-1, keepdim=True)
    return peak, split_sum(exp_shifted(x, peak))


def online_stats(x, exp=exp_shifted):
    """The same as `row_stats`, in one pass over blocks."""
    peak, total = torch.tensor(-math.inf), 0
    for block in blocks(x.shape[-1]):
        new_peak = torch.maximum(peak, x[..., block].amax(-1, keepdim=True))
        total = total * exp(peak, new_peak) + exp(x[..., block], new_peak).sum(-1, keepdim=True)
        peak = new_peak
    return peak, total


def online_attend(scores, v):
    """softmax(scores) @ v in one pass over blocks of keys. The accumulator stays normalised, so it cannot overflow."""
    peak, total, out = torch.tensor(-math.inf), 0, 0
    for block in blocks(scores.shape[-1]):
        new_peak = torch.maximum(peak, scores[..., block].amax(-1, keepdim=True))
        p = exp_shifted(scores[..., block], new_peak)
        kept = total * exp_shifted(peak, new_peak)
        peak, total = new_peak, kept + p.sum(-1, keepdim=True)
        inverse = total.clamp(min=1).reciprocal()  # The total is 0 until a key is visible, and then at least 1.
        out = out * (kept * inverse) + (p * inverse) @ v[..., block, :].float()
    return out


class Fused(torch.autograd.Function):
    """Joins forward(*inputs) to backward(*grads, *inputs). Autograd casts each gradient to its input's dtype."""

    @staticmethod
    def forward(ctx, forward, backward, *inputs):
        ctx.backward_pass = backward
        ctx.save_for_backward(*inputs)
        return forward(*inputs)

    @staticmethod
    def backward(ctx, *grads):
        return None, None, *ctx.backward_pass(*(grad.float() for grad in grads), *ctx.saved_tensors)
