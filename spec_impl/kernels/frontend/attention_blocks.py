"""Attention and its gradients on tensors that have memory, for one block of queries at a time.

A block holds whole rows of scores, so its softmax is the plain one. The backward pass computes them again.
All axes but the last two broadcast, and nothing here knows of heads.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import arithmetic_dtype
from spec_impl.kernels.elementary.exponential import plain_exp
from spec_impl.kernels.frontend.matmul import float_matmul, matmul
from spec_impl.kernels.frontend.rows import row_kernel
from spec_impl.kernels.runtime.layout import broadcast_shape
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import larger, where
from spec_impl.kernels.trace.rows import Row, computable, greatest, total

SCORES_IN_A_BLOCK = {"cpu": 1 << 20, "cuda": 1 << 25}
_FEWEST_QUERIES = 32  # in a block, since a product with fewer rows is slow
_MOST_CAUSAL_QUERIES = 128  # in a block, since only the keys beyond its last query are skipped
# If each operand's greatest size is between these, float32 has room for a long sum of products of four of them.
_LEAST, _GREATEST = 2.0**-40, 2.0**24

Slices = tuple[slice, ...]


@row_kernel(differentiable=False)
def _attention_weights(scores: Row) -> Row:
    """softmax, except that a row of −∞ gives zeros."""
    x = computable(scores)
    terms = (x - larger(greatest(x), torch.finfo(x.dtype).min)).map(plain_exp)
    size = total(terms)
    return terms * convert(where(size == 0, 0, 1 / size), x.dtype)


@row_kernel(differentiable=False)
def _attention_scores_grad(weights: Row, dout: Row) -> Row:
    p, upstream = computable(weights), computable(dout)
    return p * (upstream - convert(total(p * upstream), p.dtype))


class _Block:
    """Some queries, with the keys that they may see, and the weights that they give to those."""

    def __init__(self, call: "Blocks", batch: Slices, queries: slice) -> None:
        keys = slice(0, min(queries.stop, call.k.shape[-2]) if call.causal else call.k.shape[-2])
        self.queries, self.keys = (*batch, queries, slice(None)), (*batch, keys, slice(None))
        self.scores = (*batch, queries, keys)
        self.q = _part(call.q, self.queries) * call.scale
        self.k, self.v = _part(call.k, self.keys), _part(call.v, self.keys)
        self._product = float_matmul if call.has_room else _product
        scores = self._product(self.q, self.k.mT)
        if call.mask is not None:
            mask = _part(call.mask, self.scores)
            if mask.dtype == torch.bool:
                scores.masked_fill_(~mask, -math.inf)
            elif call.is_finite:
                scores.add_(mask)
            else:
                scores.add_(mask).masked_fill_(mask == -math.inf, -math.inf)
        if call.causal:
            diagonal = scores[..., queries.start :]
            diagonal.masked_fill_(diagonal.new_ones(diagonal.shape[-2:], dtype=torch.bool).triu_(1), -math.inf)
        # A weight of 0 is enough to hide a finite number.
        self._hidden = None if call.is_finite else scores == -math.inf
        self.weights = self._unless_hidden(_attention_weights.compute(RowCall(scores.dtype, [-1]), scores))

    def scores_gradient(self, dout: Tensor) -> Tensor:
        upstream = self._unless_hidden(self._product(dout, self.v.mT))
        return self._unless_hidden(_attention_scores_grad.compute(RowCall(dout.dtype, [-1]), self.weights, upstream))

    def over_keys(self, factors: Tensor, rows: Tensor) -> Tensor:
        """For each query, the sum of a row for each key that it sees, times their factors."""
        return self._product(factors, rows) if self._hidden is None else _seen_product(factors, rows, self._hidden)

    def over_queries(self, factors: Tensor, rows: Tensor) -> Tensor:
        """For each key, the sum of a row for each query that sees it, times their factors."""
        if self._hidden is None:
            return self._product(factors.mT, rows)
        return _seen_product(factors.mT, rows, self._hidden.mT)

    def _unless_hidden(self, x: Tensor) -> Tensor:
        return x if self._hidden is None else x.masked_fill_(self._hidden, 0)


class Blocks:
    """One call, in a dtype that has room for its steps. To choose that, it waits for the device."""

    def __init__(
        self, operands: Sequence[Tensor], causal: bool, scale: float | None, dout: Tensor | None = None
    ) -> None:
        q, k, v, *masks = operands
        self.mask = masks[0] if masks else None
        self.causal, self.scale = causal, 1 / math.sqrt(q.shape[-1] or 1) if scale is None else scale
        factors = [q, k, v] if dout is None else [q, k, v, dout]
        sizes = [abs(self.scale), *_greatest_sizes(factors)]
        self.is_finite = all(map(math.isfinite, sizes))
        self.has_room = all(size == 0 or _LEAST <= size <= _GREATEST for size in sizes)
        self.dtype = arithmetic_dtype(q.dtype) if self.has_room else torch.float64
        if self.mask is not None and self.mask.is_floating_point() and self.mask.numel():
            self.dtype = torch.promote_types(self.dtype, self.mask.dtype)
            self.is_finite &= bool(self.mask.amax() < math.inf)
        self.batch = broadcast_shape("attention", [x.shape[:-2] for x in (*factors, *masks)])
        # The scores take their whole shape from q, so that the mask can be applied in place.
        self.q, self.k, self.v = q.to(self.dtype).expand(*self.batch, -1, -1), k.to(self.dtype), v.to(self.dtype)

    def result(self) -> Tensor:
        result = self.q.new_zeros((*self.q.shape[:-1], self.v.shape[-1]))
        for block in self._blocks():
            result[block.queries] = block.over_keys(block.weights, block.v)
        return result

    def add_gradients(self, dout: Tensor, gradients: Sequence[Tensor | None]) -> None:
        """Adds to the gradients of q, k, v and the mask, except those that are None."""
        q_grad, k_grad, v_grad, mask_grad = gradients
        dout = dout.to(self.dtype).expand(*self.batch, -1, -1)
        for block in self._blocks():
            upstream = dout[block.queries]
            if v_grad is not None:
                _add(v_grad, block.keys, block.over_queries(block.weights, upstream))
            if q_grad is None and k_grad is None and mask_grad is None:
                continue
            scores_grad = block.scores_gradient(upstream)
            if q_grad is not None:
                _add(q_grad, block.queries, block.over_keys(scores_grad, block.k) * self.scale)
            if k_grad is not None:
                _add(k_grad, block.keys, block.over_queries(scores_grad, block.q))
            if mask_grad is not None:
                _add(mask_grad, block.scores, scores_grad)

    def _blocks(self) -> Iterator[_Block]:
        (length, depth), keys = self.q.shape[-2:], self.k.shape[-2]
        if not (keys and length and math.prod(self.batch)):
            return
        rows = SCORES_IN_A_BLOCK[self.q.device.type] // keys
        queries = min(max(rows, _FEWEST_QUERIES), _MOST_CAUSAL_QUERIES if self.causal else length, length)
        # Each matrix of a block may also need a copy of its keys or values, or their gradients.
        matrices, cuts = rows // max(queries, depth, self.v.shape[-1]), []
        for size in reversed(self.batch):
            step = min(max(matrices, 1), size)
            cuts.append(_cut(size, step))
            matrices //= step
        for *batch, some in product(*reversed(cuts), _cut(length, queries)):
            yield _Block(self, tuple(batch), some)


def _part(x: Tensor, slices: Slices) -> Tensor:
    """What broadcasts to these slices of the shape that x broadcasts to."""
    own = slices[len(slices) - x.dim() :]
    return x[tuple(slice(None) if size == 1 else each for size, each in zip(x.shape, own, strict=True))]


def _cut(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def _add(gradient: Tensor, slices: Slices, terms: Tensor) -> None:
    destination = _part(gradient, slices)
    destination.add_(terms.sum_to_size(destination.shape))


def _greatest_sizes(tensors: Sequence[Tensor]) -> list[float]:
    """The greatest absolute value in each tensor, or NaN if it has a NaN. Empty tensors are left out."""
    ends = [end for x in tensors if x.numel() for end in (x.amax(), x.amin())]
    numbers = torch.stack(ends).tolist() if ends else []
    return [max(greatest, -least) for greatest, least in zip(numbers[::2], numbers[1::2], strict=True)]


def _product(left: Tensor, right: Tensor) -> Tensor:
    return matmul.compute(left.dtype, left, right)


def _seen_product(factors: Tensor, rows: Tensor, hidden: Tensor) -> Tensor:
    """factors @ rows, without the hidden terms. A factor of a term that is not finite counts as positive."""
    result, seen = _product(factors, rows.nan_to_num(0.0, 0.0, 0.0)), (~hidden).to(rows.dtype)
    for infinity in (math.inf, -math.inf):  # a NaN counts as both, whose sum is NaN
        sources = (rows == infinity) | rows.isnan()
        result += torch.where(_product(seen, sources.to(rows.dtype)) > 0, infinity, 0.0)
    return result
