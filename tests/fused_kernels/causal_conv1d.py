"""A depthwise causal convolution of x[batch, channel, time], with a bias and SiLU, and with gradients."""

import torch
import torch.nn.functional as F

from .tiles import Fused, blocks, randn, split_sum


def reference(x, weight, bias):
    padded = F.pad(x.float(), (weight.shape[1] - 1, 0))
    return F.silu(F.conv1d(padded, weight.float()[:, None], bias.float(), groups=x.shape[1])).to(x.dtype)


def example(dtype):
    return randn((2, 32, 128), (32, 4), (32,), dtype=dtype, grad=True)


def windows(x, width, mode="constant"):
    """The last `width` inputs at each time, on a new last axis."""
    return F.pad(x, (width - 1, 0), mode).unfold(-1, width, 1)


def input_grad(dz, taps):
    """The same convolution, backward in time."""
    return (windows(dz.flip(-1), taps.shape[-1]) * taps).sum(-1).flip(-1)


def run(x, weight, bias, load=windows, input_grad=input_grad, reduce=lambda t: t.sum((0, -1))):
    def convolve(x, weight, bias):
        inputs, taps = load(x.float(), weight.shape[1]), weight.float()[:, None]
        return inputs, taps, (inputs * taps).sum(-1) + bias.float()[:, None]

    def forward(x, weight, bias):
        z = convolve(x, weight, bias)[-1]
        return (z * z.sigmoid()).to(x.dtype)

    def backward(dy, x, weight, bias):
        inputs, taps, z = convolve(x, weight, bias)
        s = z.sigmoid()
        dz = dy * s * (1 + z * (1 - s))
        return input_grad(dz, taps), reduce(inputs.mT * dz[:, :, None]), reduce(dz)

    return Fused.apply(forward, backward, x, weight, bias)


def index_clamped(x, weight, bias):
    """Clamps a negative time to 0 without a mask, so the first input repeats where zeros belong."""
    return run(x, weight, bias, load=lambda x, width: windows(x, width, "replicate"))


def backward_lacks_halo(x, weight, bias):
    """Finds the gradient of x block by block, without what the next block's first outputs send back."""

    def by_blocks(dz, taps):
        return torch.cat([input_grad(dz[..., block], taps) for block in blocks(dz.shape[-1])], -1)

    return run(x, weight, bias, input_grad=by_blocks)


def four_taps_only(x, weight, bias):
    """Unrolls four taps, and ignores the older ones of a wider filter."""
    return run(x, weight[:, -4:], bias)


def batches_overwrite_grads(x, weight, bias):
    """Stores each sequence's gradients of the weight and the bias, where it should add them."""
    return run(x, weight, bias, reduce=lambda t: t[-1].sum(-1))


def sliding_windows(x, weight, bias):
    """Sums each window in float32, and recomputes the activation in the backward pass."""
    return run(x, weight, bias)


def blocks_with_halo(x, weight, bias):
    """Loads blocks of time with the inputs before them, and sums the parameters' gradients by blocks."""

    def load(x, width):
        padded = F.pad(x, (width - 1, 0))
        tiles = [padded[..., block.start : block.stop + width - 1] for block in blocks(x.shape[-1])]
        return torch.cat([tile.unfold(-1, width, 1) for tile in tiles], 2)

    return run(x, weight, bias, load=load, reduce=lambda t: split_sum(t).sum((0, -1)))


WRONG = [index_clamped, backward_lacks_halo, four_taps_only, batches_overwrite_grads]
RIGHT = [sliding_windows, blocks_with_halo]
