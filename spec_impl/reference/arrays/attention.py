"""RFC 31: attention and rope."""

from math import inf, nan

import torch
from torch import Tensor

from spec_impl.reference.arrays.common import NOT_FINITE, Changes, roundoffs, some_of, sprinkled
from spec_impl.reference.formulas import widened


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float | None) -> Tensor:
    """The mean of the values that each query sees, weighted by the softmax of its scores."""
    return _attend(q @ _for_each_head(k, q).mT, q, v, mask, scale, _visible(q, k, mask, causal))


def wide_scores(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float | None) -> Tensor:
    """Attention with its scores in float32."""
    products = widened(q) @ widened(_for_each_head(k, q)).mT
    return _attend(products, q, v, mask, scale, _visible(q, k, mask, causal))


def bottom_right(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float | None) -> Tensor:
    """Attention in which the last query sees every key, and each earlier one a key less.

    A row that then sees none is open, and so are the gradients that it reaches.
    """
    visible = _visible(q, k, mask, True, k.size(-2) - q.size(-2))
    products, is_empty = q @ _for_each_head(k, q).mT, ~visible.any(-1, keepdim=True)
    if is_empty.any():
        products = products * torch.where(is_empty, nan, 1).to(q.dtype)
    return _attend(products, q, v, mask, scale, visible | is_empty)


def _attend(
    products: Tensor, q: Tensor, v: Tensor, mask: Tensor | None, scale: float | None, visible: Tensor
) -> Tensor:
    scores = products * (q.size(-1) ** -0.5 if scale is None else scale)
    if mask is not None and mask.is_floating_point():
        scores = scores + mask
    has_key = visible.any(-1, keepdim=True)
    weights = widened(scores.where(visible, -inf).where(has_key, 0)).softmax(-1)
    return (weights.to(v.dtype) @ _for_each_head(v, q)).where(has_key, 0)


def _for_each_head(shared: Tensor, q: Tensor) -> Tensor:
    """Neighbouring heads of q share a head of k and of v."""
    if q.ndim < 3 or q.size(-3) == shared.size(-3):
        return shared
    return shared.repeat_interleave(q.size(-3) // shared.size(-3), -3)


def _visible(q: Tensor, k: Tensor, mask: Tensor | None, causal: bool, shift: int = 0) -> Tensor:
    visible = torch.ones(q.size(-2), k.size(-2), dtype=torch.bool)
    if causal:
        visible = visible.tril(shift)
    if mask is not None:
        visible = visible & (mask != -inf if mask.is_floating_point() else mask)
    return visible


def lengths_differ(q: Tensor, k: Tensor) -> bool:
    """Whether there are more queries than keys, or fewer."""
    return q.size(-2) != k.size(-2)


def sees_nothing(q: Tensor, k: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    """Whether every key is masked for the query.

    Otherwise: the query sees a key.
    """
    return ~_visible(q, k, mask, causal).any(-1, keepdim=True)


def some_query_sees_nothing(q: Tensor, k: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    """Whether every key is masked for one of the queries."""
    return sees_nothing(q, k, mask, causal).any()


def is_finite(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Whether q, k and v are finite.

    Otherwise: q, k or v has a NaN or an infinity.
    """
    return q.isfinite().all() & k.isfinite().all() & v.isfinite().all()


def sees_nan_value(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    """Whether q and k are finite, and the query sees a value that is NaN in this place."""
    sees = _sees(~q.isfinite(), ~k.isfinite(), v.isnan(), _visible(q, k, mask, causal))
    return sees & q.isfinite().all() & k.isfinite().all()


def has_nan_score(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    """Whether the query sees a key, and one of the two has a NaN."""
    return _sees(q.isnan(), k.isnan(), torch.zeros_like(v, dtype=torch.bool), _visible(q, k, mask, causal))


def sees_only_finite(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    """Whether the query sees a key, and every NaN and infinity is in a key or a value that it masks."""
    visible = _visible(q, k, mask, causal)
    return ~_sees(~q.isfinite(), ~k.isfinite(), ~v.isfinite(), visible) & visible.any(-1, keepdim=True)


def _sees(in_q: Tensor, in_k: Tensor, in_v: Tensor, visible: Tensor) -> Tensor:
    """For each element of the result, whether it depends on a marked element."""
    if not (in_q.any() or in_k.any() or in_v.any()):
        return torch.tensor(False)
    in_keys = _for_each_head(in_v | in_k.any(-1, keepdim=True), in_q)
    return (visible.float() @ in_keys.float() > 0) | (in_q.any(-1, keepdim=True) & visible.any(-1, keepdim=True))


def has_low_scores(q: Tensor, k: Tensor) -> Tensor:
    """Whether the first terms of all the scores are below −50,000."""
    return (q[..., :1] > 2**9).all() & (k[..., :1] < -(2**7)).all()


def has_huge_scores(q: Tensor, k: Tensor, mask: Tensor | None, scale: float | None) -> Tensor:
    """Whether a score may overflow the dtype, or its rounding in float32 or wider may exceed a quarter."""
    sizes = q.double().abs() @ _for_each_head(k, q).double().abs().mT * (scale or q.size(-1) ** -0.5)
    if mask is not None:
        sizes = sizes + mask.double().abs().nan_to_num(posinf=0)
    return (sizes > min(0.25 / roundoffs(q)[1], torch.finfo(q.dtype).max)).any()


def low_scores(q: Tensor, k: Tensor) -> Changes:
    """Scores that are far below a finite number which stands in for −∞, and that still differ."""
    q[..., 2:], q[..., 0], k[..., 0] = 0, 2**10, -(2**8)
    return {"q": q, "k": k}


def _masking(mask: Tensor, is_masked: Tensor) -> Changes:
    return {"mask": mask.masked_fill(is_masked, -inf if mask.is_floating_point() else False)}


def masked_rows(mask: Tensor) -> Changes:
    """A mask that hides every key from some of the queries."""
    return _masking(mask, some_of(mask[..., :1]))


def nan_under_the_mask(k: Tensor, v: Tensor, mask: Tensor) -> Changes:
    """A last key and value that are masked and not finite, as the unused end of a cache may be."""
    k[..., -1, :], v[..., -1, :] = (sprinkled(item[..., -1, :], NOT_FINITE) for item in (k, v))
    return {"k": k, "v": v} | _masking(mask, torch.arange(mask.size(-1)) == k.size(-2) - 1)


def nan_value(v: Tensor) -> Changes:
    """A few NaNs in v."""
    return {"v": sprinkled(v, (nan,), 0.02)}


def nan_scores(q: Tensor, k: Tensor) -> Changes:
    """One NaN in q, and one in k."""
    return {"q": sprinkled(q, (nan,), 0), "k": sprinkled(k, (nan,), 0)}


def rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """Each pair of elements of x, turned through the angle that has this cosine and sine."""
    first, second = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    turned = [first * cos - second * sin, first * sin + second * cos]
    return torch.stack(turned, -1).flatten(-2) if interleaved else torch.cat(turned, -1)


def wide_rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """The rotation with its products in float32."""
    return rope(widened(x), widened(cos), widened(sin), interleaved).to(x.dtype)
