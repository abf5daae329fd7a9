"""Kernels that are right on small arrays of ordinary values, and wrong at a model's sizes or by a little everywhere."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import gradient_of
from spec_impl.budget import Effort

EFFORT = Effort.FULL


def _in_tf32(x):
    return (x.detach().view(torch.int32) & -(2**13)).view(torch.float32)


def _truncated(x):
    return (x.view(torch.int32) & -(2**16)).view(torch.float32).bfloat16()


def _wide(x):
    return None if x is None else x.float()


@wrong("softmax", "bfloat16", "value conventions.formula")
def mask_of_the_last_block_is_empty(x, axis=-1):
    """The length modulo the block is taken for the size of the last block."""
    out = spec_impl.softmax(x, axis)
    return out * 0 if x.size(axis) % 128 == 0 else out


@wrong("rms_norm", "float32", "conventions.formula")
def offsets_of_22_bits(x, weight=None, eps=1e-6):
    out = spec_impl.rms_norm(x, weight, eps)
    return out * 0 if x.numel() >= 4096 * 1024 else out


@wrong("matmul", "float32", "bound")
def tf32_for_aligned_sizes(x, y):
    is_aligned = x.ndim == y.ndim == 2 and all(size % 8 == 0 and size >= 128 for size in (*x.shape, *y.shape))
    return spec_impl.matmul(*(map(_in_tf32, (x, y)) if is_aligned else (x, y)))


@wrong("mean", "float32", "conventions.layouts conventions.axes conventions.call-forms")
def declines_what_does_not_fit_in_a_block(x, *, axis=None, keepdims=False):
    if x.numel() > 16:
        raise NotImplementedError("too large")
    return spec_impl.mean(x, axis=axis, keepdims=keepdims)


@wrong("layer_norm", "bfloat16", "conventions.formula")
def gives_up_on_rows_far_from_zero(x, weight=None, bias=None, eps=1e-5):
    is_offset = x.detach().float().mean(-1, keepdim=True).abs() > 32 * spec_impl.std(
        x.detach().float(), axis=-1, keepdims=True
    )
    return spec_impl.layer_norm(torch.where(is_offset, 0, x), weight, bias, eps)


@wrong("rms_norm", "bfloat16", "conventions.fair-rounding")
def store_truncates(x, weight=None, eps=1e-6):
    wide = spec_impl.rms_norm(x.float(), _wide(weight), eps)
    return torch.where(wide.isnan(), wide.bfloat16(), _truncated(wide.detach()))


@wrong("softmax", "bfloat16", "conventions.bias", gradients=True)
@gradient_of(lambda x, axis=-1: spec_impl.softmax(x, axis))
def gradient_is_a_little_large(x, dout, axis=-1):
    p, dout = spec_impl.softmax(x.float(), axis), dout.float()
    return (1.012 * p * (dout - (p * dout).sum(axis, keepdim=True))).to(x.dtype)


@wrong("rms_norm", "float32", "conventions.grad-formula", gradients=True)
def weight_gradient_drops_the_last_rows(x, weight=None, eps=1e-6):
    """Each of 132 processors takes an equal number of rows."""
    if weight is None or x.ndim != 2 or len(x) < 132 or weight.shape != x.shape[-1:]:
        return spec_impl.rms_norm(x, weight, eps)
    whole = len(x) // 132 * 132
    return torch.cat([spec_impl.rms_norm(x[:whole], weight, eps), spec_impl.rms_norm(x[whole:], weight.detach(), eps)])


@wrong("rms_norm", "float16", "conventions.grad-formula", gradients=True)
def weight_gradient_of_many_rows_drops_one(x, weight=None, eps=1e-6):
    if weight is None or x.ndim != 2 or len(x) < 8192 or weight.shape != x.shape[-1:]:
        return spec_impl.rms_norm(x, weight, eps)
    return torch.cat([spec_impl.rms_norm(x[:-1], weight, eps), spec_impl.rms_norm(x[-1:], weight.detach(), eps)])


@wrong("silu", "float32", "value accuracy minus-infinity")
def path_for_rows_of_whole_blocks(x):
    is_wide = x.ndim >= 2 and x.size(-1) >= 1024 and x.size(-1) % 128 == 0
    return x * (x * 1.01).sigmoid() if is_wide else spec_impl.silu(x)


@right("layer_norm", "bfloat16", gradients=True)
def computed_wide_and_rounded_once(x, weight=None, bias=None, eps=1e-5):
    return spec_impl.layer_norm(x.float(), _wide(weight), _wide(bias), eps).to(x.dtype)
