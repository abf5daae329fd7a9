"""attention, as one operator for its result and one for all its gradients. `attention_blocks` computes both."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import BOOL, FLOATS, name_of
from spec_impl.kernels.frontend.arrays import check_arrays, check_broadcasts_to
from spec_impl.kernels.frontend.attention_blocks import Blocks
from spec_impl.kernels.frontend.axes import real_number
from spec_impl.kernels.frontend.composed import in_dtype
from spec_impl.kernels.frontend.dispatch import DispatchedOp
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.runtime.launch import in_memory
from spec_impl.kernels.runtime.layout import Shape, broadcast_shape


class _Call(NamedTuple):
    causal: bool
    scale: float | None
    rank: int  # of every operand. torch.vmap adds axes before these, along which no gradient is summed.
    wanted: Sequence[int] = ()  # the positions of the operands whose gradients to compute


class _AttentionOp(DispatchedOp[_Call]):
    setting_schema = ("bool causal", "float? scale", "int rank", "int[] wanted")

    def to_arguments(self, call: _Call) -> Sequence[Any]:
        return call.causal, call.scale, call.rank, list(call.wanted)

    def from_arguments(self, arguments: Sequence[Any]) -> _Call:
        return _Call(*arguments)

    def tangent(self, *_: object) -> NoReturn:
        raise NotImplementedError("attention: forward-mode differentiation is not implemented")


class _Attention(_AttentionOp):
    def __init__(self, name: str, parameters: Sequence[str]) -> None:
        super().__init__(name, parameters, waits=True)
        self._gradients = _Gradients(f"{name}_grad", [*parameters, "dout"], waits=True)

    def compute(self, call: _Call, *operands: Tensor) -> Tensor:
        if operands[0].is_meta:
            return self.allocate(call, *operands)
        blocks = Blocks([in_memory("attention", x) for x in operands], call.causal, call.scale)
        return in_dtype(operands[0].dtype, blocks.result())

    def allocate(self, call: _Call, *operands: Tensor) -> Tensor:
        q, _, v = operands[:3]
        return q.new_empty((*_leading(operands, 2), q.shape[-2], v.shape[-1]))

    def gradient(self, call: _Call, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        return self._some_gradients(call._replace(wanted=[position]), operands, dout)[position]

    def wanted_gradients(
        self, call: _Call, operands: Sequence[Tensor], dout: Tensor, wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        positions = [position for position, is_wanted in enumerate(wanted) if is_wanted]
        gradients = self._some_gradients(call._replace(wanted=positions), operands, dout)
        return [gradients.get(position) for position in range(len(operands))]

    def _some_gradients(self, call: _Call, operands: Sequence[Tensor], dout: Tensor) -> dict[int, Tensor]:
        return _unpacked(call, operands, self._gradients(call, *operands, dout))


class _Gradients(_AttentionOp):
    """An operator has one result, so the gradients lie side by side along its last axis."""

    def compute(self, call: _Call, *tensors: Tensor) -> Tensor:
        if tensors[0].is_meta:
            return self.allocate(call, *tensors)
        *operands, dout = (in_memory("attention", x) for x in tensors)
        blocks, shape = Blocks(operands, call.causal, call.scale, dout), _packed_shape(call, tensors)
        packed = dout.new_zeros(shape, dtype=blocks.dtype)
        gradients = _unpacked(call, operands, packed)
        blocks.add_gradients(dout, [gradients.get(position) for position in range(4)])
        return in_dtype(_packed_dtype(call, tensors), packed)

    def allocate(self, call: _Call, *tensors: Tensor) -> Tensor:
        return tensors[0].new_empty(_packed_shape(call, tensors), dtype=_packed_dtype(call, tensors))

    def gradient(self, *_: object) -> NoReturn:
        raise NotImplementedError("attention: second derivatives are not implemented")


def _leading(tensors: Sequence[Tensor], rank: int) -> Shape:
    """The shape that their axes before the last `rank` broadcast to."""
    return broadcast_shape("attention", [x.shape[:-rank] for x in tensors])


def _packed_shape(call: _Call, tensors: Sequence[Tensor]) -> Shape:
    size = sum(math.prod(tensors[position].shape[-call.rank :]) for position in call.wanted)
    return (*_leading(tensors, call.rank), size)


def _packed_dtype(call: _Call, tensors: Sequence[Tensor]) -> torch.dtype:
    """Only the mask, which is the last operand, may have a dtype of its own."""
    return torch.promote_types(tensors[call.wanted[0]].dtype, tensors[call.wanted[-1]].dtype)


def _unpacked(call: _Call, operands: Sequence[Tensor], packed: Tensor) -> dict[int, Tensor]:
    shapes = [operands[position].shape[-call.rank :] for position in call.wanted]
    parts = zip(call.wanted, torch.split(packed, [math.prod(shape) for shape in shapes], -1), shapes, strict=True)
    return {position: part.view(*packed.shape[:-1], *shape) for position, part, shape in parts}


_UNMASKED = _Attention("attention", ["q", "k", "v"])
_MASKED = _Attention("masked_attention", ["q", "k", "v", "mask"])


def _scores_shape(q: Tensor, k: Tensor, v: Tensor) -> Shape:
    """For operands of one rank, which have an axis of heads."""
    if q.shape[-1] != k.shape[-1]:
        raise RuntimeError(f"attention: q and k must have the same depth, but have {q.shape[-1]} and {k.shape[-1]}")
    if k.shape[-3:-1] != v.shape[-3:-1]:
        raise RuntimeError(
            f"attention: k and v must have the same heads and length, but have {tuple(k.shape[-3:-1])} "
            f"and {tuple(v.shape[-3:-1])}"
        )
    heads, key_heads = q.shape[-3], k.shape[-3]
    left_over = heads % key_heads if key_heads else heads
    if left_over:
        raise RuntimeError(f"attention: the {key_heads} heads of k must divide the {heads} heads of q")
    return (*_leading((q, k, v), 3), heads, q.shape[-2], k.shape[-2])


def _with_rank(x: Tensor, rank: int) -> Tensor:
    return x[(None,) * (rank - x.dim())] if x.dim() < rank else x


def _in_groups(x: Tensor, groups: int) -> Tensor:
    """The heads as two axes, of which the first tells the key head. One head stays one, and broadcasts."""
    if x.shape[-3] == 1 or not groups:
        return x.unsqueeze(-3)
    return torch.unflatten(x, -3, (groups, x.shape[-3] // groups))


@export
def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, *, causal: bool = False, scale: float | None = None
) -> Tensor:
    """softmax(scale·q·kᵀ + mask)·v, in memory that grows with the lengths and not with their product.

    The operands have shape [..., heads, length, depth] or [length, depth]. k and v may have fewer heads than q, and
    then each serves a run of query heads. `scale` defaults to 1 / sqrt(depth).

    `mask` broadcasts to [..., heads, queries, keys]. A bool is True where a key takes part. A float is added to the
    scores, masks where it is −∞, and has a gradient. With `causal`, query i also sees only the keys 0 to i.
    A query that sees no key gives zeros. Nothing passes between a query and a key that it masks, not even a NaN.
    """
    masks = {} if mask is None else {"mask": (mask, BOOL + FLOATS)}
    check_arrays("attention", q=(q, FLOATS), k=(k, FLOATS), v=(v, FLOATS), **masks)
    if not q.dtype == k.dtype == v.dtype:
        listed = f"{name_of(q.dtype)}, {name_of(k.dtype)} and {name_of(v.dtype)}"
        raise RuntimeError(f"attention: q, k and v must have the same dtype, but have {listed}")
    ranks = q.dim(), k.dim(), v.dim()
    if min(ranks) < 2:
        raise RuntimeError(f"attention: q, k and v must each have at least 2 axes, but have {ranks}")
    rank = max(*ranks, 3)
    q, k, v = (_with_rank(x, rank) for x in (q, k, v))
    scores, groups = _scores_shape(q, k, v), k.shape[-3]
    call = _Call(bool(causal), None if scale is None else real_number("attention", "scale", scale), rank + 1)
    operands = [_in_groups(x, groups) for x in (q, k, v)]
    if mask is None:
        result = _UNMASKED(call, *operands)
    else:
        check_broadcasts_to("attention", "mask", mask, scores[rank - max(ranks) :])
        result = _MASKED(call, *operands, _in_groups(_with_rank(mask, rank), groups))
    return result.flatten(-4, -2 if max(ranks) == 2 else -3)
