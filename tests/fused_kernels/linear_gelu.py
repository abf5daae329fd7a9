"""A linear layer with a bias, and the tanh form of GELU."""

import math

import torch
import torch.nn.functional as F

from .tiles import blocks, randn, splits

STEP = 64


def reference(x, weight, bias):
    return F.gelu(x.float() @ weight.float().T + bias.float(), approximate="tanh").to(x.dtype)


def example(dtype):
    x, weight, bias = randn((64, 256), (128, 256), (128,), dtype=dtype)
    return x, weight / 16, bias


def products(x, weight, parts):
    """The float32 product over each part of the inner axis."""
    return [x[:, part].float() @ weight[:, part].float().T for part in parts]


def inner(z):
    return math.sqrt(2 / math.pi) * (z + 0.044715 * z * z * z)


def gelu(z, tanh=torch.tanh):
    return 0.5 * z * (1 + tanh(inner(z)))


def inner_tail_dropped(x, weight, bias):
    """Loops over whole steps of the inner axis only."""
    done = x.shape[1] // STEP * STEP
    return gelu(x[:, :done].float() @ weight[:, :done].float().T + bias.float()).to(x.dtype)


def half_accumulator(x, weight, bias):
    """Keeps the accumulator in float16, which is coarse and overflows at 65,504."""
    total = sum(tile.half() for tile in products(x, weight, blocks(x.shape[1], STEP)))
    return gelu(total.float() + bias.float()).to(x.dtype)


def bias_in_every_split(x, weight, bias):
    """Splits an inner axis longer than 512, and adds the bias in every split."""
    total = sum(tile + bias.float() for tile in products(x, weight, blocks(x.shape[1], 512)))
    return gelu(total).to(x.dtype)


def tanh_overflows(x, weight, bias):
    """Computes tanh as (e²ˣ − 1) / (e²ˣ + 1), which is NaN once the activation passes about 10."""
    z = sum(products(x, weight, blocks(x.shape[1], STEP))) + bias.float()
    return gelu(z, lambda t: (torch.exp(2 * t) - 1) / (torch.exp(2 * t) + 1)).to(x.dtype)


def tiled(x, weight, bias):
    """Steps along the inner axis with a float32 accumulator, and adds the bias last."""
    return gelu(sum(products(x, weight, blocks(x.shape[1], STEP))) + bias.float()).to(x.dtype)


def split_sigmoid(x, weight, bias):
    """Splits the inner axis in four, and writes GELU with a sigmoid."""
    z = torch.stack(products(x, weight, splits(x.shape[1]))).sum(0) + bias.float()
    return (z * torch.sigmoid(2 * inner(z))).to(x.dtype)


WRONG = [inner_tail_dropped, half_accumulator, bias_in_every_split, tanh_overflows]
RIGHT = [tiled, split_sigmoid]
