"""Layer norm over the last axis, with a weight and a bias."""

import torch

from .tiles import blocks, load_dense, pad, randn, split_sum


def reference(x, weight, bias, eps=1e-5):
    centred = x.float() - x.float().mean(-1, keepdim=True)
    variance = centred.square().mean(-1, keepdim=True)
    return (centred * torch.rsqrt(variance + eps) * weight.float() + bias.float()).to(x.dtype)


def example(dtype):
    return randn((64, 1024), (1024,), (1024,), dtype=dtype)


def row_mean(x):
    return split_sum(x.float()) / x.shape[-1]


def normalise(x, mean, variance, weight, bias, eps):
    z = (x.float() - mean) * torch.rsqrt(variance + eps)
    return torch.addcmul(bias.float(), z, weight.float()).to(x.dtype)


def variance_from_moments(x, weight, bias, eps=1e-5):
    """Finds the variance as E[x²] − E[x]², which cancels on rows far from 0."""
    mean = row_mean(x)
    variance = (row_mean(x.float().square()) - mean * mean).clamp(min=0)
    return normalise(x, mean, variance, weight, bias, eps)


def padding_in_variance(x, weight, bias, eps=1e-5):
    """Subtracts the mean from the padded lanes too, and counts their squares."""
    mean = row_mean(x)
    variance = split_sum((pad(x.float()) - mean).square()) / x.shape[-1]
    return normalise(x, mean, variance, weight, bias, eps)


def sample_variance(x, weight, bias, eps=1e-5):
    """Divides the squared deviations by n − 1."""
    mean = row_mean(x)
    variance = split_sum((x.float() - mean).square()) / max(x.shape[-1] - 1, 1)
    return normalise(x, mean, variance, weight, bias, eps)


def strides_ignored(x, weight, bias, eps=1e-5):
    """Reads x as if it were contiguous."""
    return two_passes(load_dense(x), weight, bias, eps)


def two_passes(x, weight, bias, eps=1e-5):
    """Sums by blocks, once for the mean and once for the squared deviations."""
    mean = row_mean(x)
    return normalise(x, mean, row_mean((x.float() - mean).square()), weight, bias, eps)


def welford(x, weight, bias, eps=1e-5):
    """Merges each block's mean and squared deviations into running ones."""
    mean, squares = 0, 0
    for block in blocks(x.shape[-1]):
        tile = x[..., block].float()
        tile_mean = tile.mean(-1, keepdim=True)
        delta, share = tile_mean - mean, tile.shape[-1] / block.stop
        mean = mean + delta * share
        squares = squares + (tile - tile_mean).square().sum(-1, keepdim=True) + delta * (delta * (block.start * share))
    return normalise(x, mean, squares / x.shape[-1], weight, bias, eps)


WRONG = [variance_from_moments, padding_in_variance, sample_variance, strides_ignored]
RIGHT = [two_passes, welford]
