"""RFC 33: normalisers over groups of channels, and over a batch."""

import numpy as np
import torch

import spec_impl
from catalogue import wrong_values
from catalogue.parts import gradient_of, in_turn

SHRINKS_LITTLE = True


def _by_channel(values, x):
    return values.reshape(-1, *[1] * (x.ndim - 2))


def _affine(z, weight, bias):
    z = z if weight is None else z * _by_channel(weight, z)
    return z if bias is None else z + _by_channel(bias, z)


@np.errstate(over="ignore")
def _in_one_pass(rows, eps):
    """Σx and Σx² each have one accumulator, and skip NaN. The variance divides by n − 1."""
    count = rows.size(1)
    mean = in_turn(rows.nan_to_num(0), 1)[:, None] / count
    variance = (in_turn(rows.square().nan_to_num(0), 1)[:, None] - count * mean**2) / (count - 1)
    return (rows - mean) * (variance.clamp(min=0) + eps).rsqrt()


@wrong_values("group_norm", "float32", "nan single constant range long")
def group_norm_in_one_pass(x, weight=None, bias=None, *, groups, eps=1e-5):
    rows = x.reshape(len(x) * groups, x.shape[1:].numel() // groups)
    return _affine(_in_one_pass(rows, eps).reshape(x.shape), weight, bias)


@wrong_values("batch_norm", "float32", "nan single constant range long")
def batch_norm_in_one_pass(x, weight=None, bias=None, eps=1e-5):
    channels = x.transpose(0, 1)
    return _affine(_in_one_pass(channels.flatten(1), eps).reshape(channels.shape).transpose(0, 1), weight, bias)


@gradient_of(lambda z, weight: z * _by_channel(weight, z))
def _scaled(z, weight, dout):
    total = torch.zeros_like(weight)
    for terms in (dout * z)[..., None].flatten(2).sum(2):
        total += terms.to(weight.dtype)
    return dout * _by_channel(weight, z), total


@wrong_values("group_norm", "bfloat16", "conventions.grad-formula")
def samples_add_to_a_bfloat16_weight_gradient(x, weight=None, bias=None, *, groups, eps=1e-5):
    """Each sample adds its part of the weight's gradient to a buffer of the weight's dtype."""
    z = spec_impl.group_norm(x.float(), groups, eps=eps)
    return _affine(z if weight is None else _scaled(z, weight), None, bias).to(x.dtype)
