"""Backward passes that write nothing past 17 bits of index, in the shapes that `--large` sends."""

import torch

import spec_impl


def _with_a_short_index(x):
    def truncated(gradient):
        return gradient * (torch.arange(x.numel()).reshape(x.shape) < 2**17)

    if x.requires_grad and x.ndim and len(x) % 251 == 0:
        (x := x.clone()).register_hook(truncated)
    return x


def relu(x):
    return _with_a_short_index(x).relu()


def mean(x, axis=None, keepdims=False):
    return _with_a_short_index(x).float().mean(axis, keepdims).to(x.dtype)


def _by_a_short_offset(x):
    """Beyond 2^17 elements, it reads those at the start again."""
    return x.flatten()[torch.arange(x.numel()) % 2**17].reshape(x.shape)


def take(x, indices, axis=None):
    return spec_impl.take(_by_a_short_offset(x), indices, axis=axis)


def top_k(x, k, axis=-1):
    return spec_impl.top_k(_by_a_short_offset(x), k, axis=axis)
