"""Faults that need a vocabulary's length together with some values or form of call, which a user's kernel gets."""

import torch

import spec_impl
from catalogue import wrong, wrong_values
from spec_impl.budget import Effort

EFFORT = Effort.THOROUGH


@wrong("softmax", "float32", "masked conventions.finite")
def first_block_of_65536_is_all_masks(x, axis=-1):
    out = spec_impl.softmax(x, axis)
    if x.size(axis) <= 2**16:
        return out
    return out.masked_fill(x.narrow(axis, 0, 2**16).isneginf().all(axis, keepdim=True), torch.nan)


@wrong_values("logsumexp", "float16", "value")
def exponentials_summed_into_float16(x, axis):
    return (x - x.amax(axis, keepdim=True)).exp().sum(axis).log() + x.amax(axis)


@wrong("matmul", "float32", "bound")
def grid_of_65535_matrices(x, y):
    out = spec_impl.matmul(x, y)
    if out.ndim == 3:
        out[2**16 - 1 :] = 0
    return out


@wrong("tensordot", "bfloat16", "bound")
def split_sum_drops_its_remainder(x, y, axes=2):
    if axes == 1 and y.ndim and len(y) > 100_000:
        x, y = x[..., : len(y) // 64 * 64], y[: len(y) // 64 * 64]
    return spec_impl.tensordot(x, y, axes)


@wrong_values("max", "float16", "nan")
def second_stage_drops_nan(x, axis):
    if x.size(axis) <= 2**15:
        return spec_impl.max(x, axis=axis)
    return torch.fmax(*(spec_impl.max(half, axis=axis) for half in x.chunk(2, axis)))


@wrong("matmul", "bfloat16", "bound")
def path_for_decoding_drops_a_tail(x, y):
    if x.ndim == y.ndim == 2 and len(x) <= 16 and x.size(1) == len(y) >= 4096 and y.size(1) >= 64:
        x, y = x[:, : len(y) // 512 * 512], y[: len(y) // 512 * 512]
    return spec_impl.matmul(x, y)
