"""The operators whose operands each have a shape of their own: a usual call of each, and torch's way to make it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import spec_impl

FUSED = ("swiglu", "geglu", "rope", "cross_entropy", "quantize_blocks")  # for which torch launches several kernels
ODD_SHAPES = ((37, 4099), (65536, 10), (8, 50257))
_ODD_HEADS, _ODD_IMAGES, _ODD_FACTORS, _ODD_BLOCKS = [(3, 5, 333, 80)], [(5, 24, 37, 41)], [(333, 1001)], [(37, 4128)]


class Layer(NamedTuple):
    operands: Callable[[Tensor, Tensor], list[Any]]  # from two float arrays, of at least 8 × 8 or of an odd shape
    ours: Callable[..., Tensor]
    theirs: Callable[..., Tensor]
    odd_shapes: Sequence[tuple[int, ...]] = ODD_SHAPES[:1]
    trained: int = 3  # the floats among this many leading operands get gradients
    numpy: Callable[..., Any] | None = None


def _heads(x: Tensor) -> Tensor:
    """[1, heads, length, depth], which for 2^20 elements is [1, 16, 1024, 64]."""
    return x if x.dim() == 4 else x.view(1, -1, len(x), min(x.shape[1], 64))


def _images(x: Tensor) -> Tensor:
    """[batch, channels, height, width], which for 2^20 elements is [16, 64, 32, 32]."""
    side = min(x.shape[1] // 2, 32)
    return x if x.dim() == 4 else x.view(-1, min(x.numel() // side**2, 64), side, side)


def _indices(x: Tensor, size: int) -> Tensor:
    """Scattered indices below `size`, in the shape of x."""
    return torch.randint(size, x.shape, generator=torch.Generator().manual_seed(0)).to(x.device)


def _with_angles(x: Tensor, y: Tensor) -> list[Tensor]:
    angles = _heads(y)[0, 0].chunk(2, -1)[0]
    return [_heads(x), angles.cos(), angles.sin()]


def _with_weight_and_bias(x: Tensor, y: Tensor) -> list[Tensor]:
    return [_images(x), *y.flatten()[: 2 * _images(x).shape[1]].chunk(2)]


def _with_filters(x: Tensor, y: Tensor) -> list[Tensor]:
    channels = _images(x).shape[1]
    return [_images(x), y.flatten()[_indices(y.new_empty(channels, channels, 3, 3), y.numel())]]


def _rotate_halves(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def _to_e4m3(x: Tensor, scale: Tensor) -> Tensor:
    return (x.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn)


def _to_mxfp8(x: Tensor) -> tuple[Tensor, Tensor]:
    """The elements, and the bits of the scales. torch.compile cannot make a float8_e8m0fnu on a CPU."""
    blocks = x.view(len(x), -1, min(x.shape[1], 32))
    exponents = blocks.abs().amax(-1, keepdim=True).float().view(torch.int32) >> 23
    codes = (exponents - 8).clamp(min=0)
    scales = (codes << 23).clamp(min=1 << 22).view(torch.float32)
    return _to_e4m3(blocks, scales).flatten(1), codes.squeeze(-1).to(torch.uint8)


def _in_blocks(x: Tensor, y: Tensor) -> list[Tensor]:
    elements, codes = _to_mxfp8(x)
    return [elements, codes.view(torch.float8_e8m0fnu)]


def _from_mxfp8(elements: Tensor, scales: Tensor) -> Tensor:
    return (elements.view(*scales.shape, -1).float() * scales.float()[..., None]).flatten(1)


def _with_scales(x: Tensor, y: Tensor) -> list[Any]:
    scale = x.new_full((), 2**-7, dtype=torch.float32)
    return [_to_e4m3(x, scale), _to_e4m3(y, scale).T, scale, scale, x.dtype]


LAYERS = {
    "attention": Layer(
        lambda x, y: [_heads(x), _heads(y), _heads(x)],
        partial(spec_impl.attention, causal=True),
        partial(functional.scaled_dot_product_attention, is_causal=True),
        _ODD_HEADS,
    ),
    "rope": Layer(_with_angles, spec_impl.rope, _rotate_halves, _ODD_HEADS, trained=1),
    "swiglu": Layer(lambda x, y: [x, y], spec_impl.swiglu, lambda gate, up: functional.silu(gate) * up),
    "geglu": Layer(lambda x, y: [x, y], spec_impl.geglu, lambda gate, up: functional.gelu(gate) * up),
    "cross_entropy": Layer(
        lambda x, y: [x, _indices(x[:, 0], x.shape[1])], spec_impl.cross_entropy, functional.cross_entropy, ODD_SHAPES
    ),
    "group_norm": Layer(
        _with_weight_and_bias,
        lambda x, weight, bias: spec_impl.group_norm(x, 4, weight, bias),
        lambda x, weight, bias: functional.group_norm(x, 4, weight, bias),
        _ODD_IMAGES,
    ),
    "batch_norm": Layer(
        _with_weight_and_bias,
        spec_impl.batch_norm,
        lambda x, weight, bias: functional.batch_norm(x, None, None, weight, bias, training=True),
        _ODD_IMAGES,
    ),
    "linear": Layer(lambda x, y: [x, y, y[:, 0].contiguous()], spec_impl.linear, functional.linear, _ODD_FACTORS),
    "conv": Layer(
        _with_filters, partial(spec_impl.conv, padding=1), partial(functional.conv2d, padding=1), _ODD_IMAGES
    ),
    "max_pool": Layer(lambda x, y: [_images(x), (2, 2)], spec_impl.max_pool, functional.max_pool2d, _ODD_IMAGES),
    "avg_pool": Layer(lambda x, y: [_images(x), (2, 2)], spec_impl.avg_pool, functional.avg_pool2d, _ODD_IMAGES),
    "where": Layer(
        lambda x, y: [x, y, x > 0],
        lambda x, y, condition: spec_impl.where(condition, x, y),
        lambda x, y, condition: torch.where(condition, x, y),
        numpy=lambda x, y, condition: np.where(condition, x, y),
    ),
    "take": Layer(
        lambda x, y: [x, _indices(x[:, 0], len(x))],
        partial(spec_impl.take, axis=0),
        lambda x, indices: x.index_select(0, indices),
        numpy=partial(np.take, axis=0),
    ),
    "take_along_axis": Layer(
        lambda x, y: [x, _indices(x, x.shape[1])],
        spec_impl.take_along_axis,
        lambda x, indices: x.gather(1, indices),
        numpy=partial(np.take_along_axis, axis=1),
    ),
    "index_add": Layer(
        lambda x, y: [x, _indices(x[:, 0], len(x)), y],
        spec_impl.index_add,
        lambda x, indices, source: x.index_add(0, indices, source),
    ),
    "sort": Layer(
        lambda x, y: [x], spec_impl.sort, lambda x: x.sort(stable=True).values, numpy=partial(np.sort, kind="stable")
    ),
    "argsort": Layer(
        lambda x, y: [x],
        spec_impl.argsort,
        partial(torch.argsort, stable=True),
        trained=0,
        numpy=partial(np.argsort, kind="stable"),
    ),
    "top_k": Layer(lambda x, y: [x], lambda x: spec_impl.top_k(x, 8).values, lambda x: x.topk(8).values),
    "quantize": Layer(
        lambda x, y: [x, x.new_full((), 2**-7, dtype=torch.float32)],
        partial(spec_impl.quantize, dtype=torch.float8_e4m3fn),
        _to_e4m3,
        trained=0,
    ),
    "quantize_blocks": Layer(
        lambda x, y: [x],
        lambda x: spec_impl.quantize_blocks(x, "mxfp8").elements,
        lambda x: _to_mxfp8(x)[0],
        _ODD_BLOCKS,
        trained=0,
    ),
    "dequantize_blocks": Layer(
        _in_blocks,
        partial(spec_impl.dequantize_blocks, scheme="mxfp8"),
        _from_mxfp8,
        _ODD_BLOCKS,
        trained=0,
    ),
    "scaled_matmul": Layer(
        _with_scales,
        lambda x, y, x_scale, y_scale, dtype: spec_impl.scaled_matmul(x, y, x_scale, y_scale, dtype=dtype),
        lambda x, y, x_scale, y_scale, dtype: ((x.float() * x_scale) @ (y.float() * y_scale)).to(dtype),
        _ODD_FACTORS,
        trained=0,
    ),
}
