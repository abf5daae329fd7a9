"""Tensors of float4, which torch packs: two neighbours along the last axis in a byte, the first in the low bits."""

import torch

from spec_impl.kernels.dtypes import FLOAT4
from spec_impl.kernels.frontend.elementwise import ElementwiseOp
from spec_impl.kernels.runtime.kernel import OnOwnDtypes
from spec_impl.kernels.trace.convert import convert, to_odd_float32
from spec_impl.kernels.trace.microscaling import from_e2m1, to_e2m1
from spec_impl.kernels.trace.value import Value


def _packed(_: torch.dtype, first: Value, second: Value) -> Value:
    low, high = (to_e2m1(to_odd_float32(x)) for x in (first, second))
    return convert(low | (high << 4), torch.uint8)


def _unpacked(pair: Value) -> Value:
    """Two bfloat16s, each of which is the first half of a float32."""
    low, high = (from_e2m1(code).bits for code in (pair, pair >> 4))
    return ((low >> 16) & 0xFFFF) | high


_pack = ElementwiseOp("pack_float4", ["first", "second"], OnOwnDtypes(_packed))
_unpack = ElementwiseOp("unpack_float4", ["pair"], _unpacked)


def pack(name: str, x: torch.Tensor) -> torch.Tensor:
    """Floats of shape [..., 2n] as float4 of shape [..., n]. Each is rounded once and saturates, and NaN gives 0."""
    if not x.ndim or x.shape[-1] % 2:
        raise ValueError(f"{name}: float4 is packed in pairs, so the last axis must be even, but got {tuple(x.shape)}")
    x = x.detach()
    return _pack(torch.float32, x[..., 0::2], x[..., 1::2]).view(FLOAT4)


def unpack(x: torch.Tensor) -> torch.Tensor:
    """float4 of shape [..., n] as bfloat16 of shape [..., 2n], which holds each value exactly."""
    pairs = _unpack(torch.int32, x.detach().view(torch.uint8).reshape(x.shape or (1,)))
    return pairs.flatten().contiguous().view(torch.bfloat16).view(*pairs.shape[:-1], 2 * pairs.shape[-1])
