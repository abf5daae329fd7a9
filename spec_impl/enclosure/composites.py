"""Steps that are written in terms of others, where torch has no decomposition, or one that demands too much."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import unwrap
from math import inf, nan, pi, prod
from operator import getitem
from typing import Any

import torch
from torch import Tensor


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _mean(x: Tensor, dim: Any = None, keepdim: bool = False, dtype: torch.dtype | None = None) -> Tensor:
    total = _wide(x.to(dtype or x.dtype)).sum(dim, keepdim)
    return (total / (x.numel() // max(total.numel(), 1))).to(dtype or x.dtype)


def _std_mean(x: Tensor, *arguments: Any, **keywords: Any) -> tuple[Tensor, Tensor]:
    variance, mean = torch.ops.aten.var_mean.correction(_wide(x), *arguments, **keywords)
    return variance.sqrt().to(x.dtype), mean.to(x.dtype)


def _log_softmax_gradient(dout: Tensor, result: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    return (dout - result.exp() * _wide(dout).sum(dim, keepdim=True)).to(dtype)


def _batch_norm(x: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    """torch's kernel rounds its statistics to the weight's dtype before it uses them. Its decomposition does not."""
    weight, bias, running_mean, running_variance, is_training, momentum, eps = rest
    shape, wide, stored = (-1, *[1] * (x.ndim - 2)), _wide(x), (x if weight is None else weight).dtype
    if is_training:
        variance, mean = torch.var_mean(wide, [0, *range(2, x.ndim)], correction=0)
    else:  # a kernel may scale x and the mean apart, which rounds each
        wide, mean, variance = wide * 1, _wide(running_mean) * 1, running_variance
    mean, scale = mean.to(stored), (_wide(variance) + eps).rsqrt().to(stored)
    if is_training and running_mean is not None:
        count = x.numel() // x.shape[1]
        for running, new in [(running_mean, mean), (running_variance, variance * count / (count - 1))]:
            running.copy_(running * (1 - momentum) + new.to(running.dtype) * momentum)
    return _affine((wide - mean.reshape(shape)) * scale.reshape(shape), weight, bias).to(x.dtype), mean, scale


def _group_norm(x: Tensor, weight: Any, bias: Any, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    """torch's decomposition scales x and its mean apart, and so would count the scale's error for each."""
    batch, channels, area, groups, eps = rest
    wide, stored = _wide(x).reshape(batch, groups, channels // groups * area), (x if weight is None else weight).dtype
    variance, mean = torch.var_mean(wide, 2, correction=0)
    scale = (variance + eps).rsqrt()
    normalised = ((wide - mean[..., None]) * scale[..., None]).reshape(x.shape)
    return _affine(normalised, weight, bias).to(x.dtype), mean.to(stored), scale.to(stored)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    shape = (-1, *[1] * (x.ndim - 2))
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _adaptive_max_pool(x: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    rank, places, is_inside = len(sizes), torch.tensor(0), torch.tensor(True)
    for axis, (length, count) in enumerate(zip(x.shape[-rank:], sizes, strict=True)):
        shape = [1] * 2 * rank
        shape[axis], shape[rank + axis] = count, -1
        numbers = torch.arange(count)[:, None]
        own = numbers * length // count + torch.arange(length // count + 2)
        is_inside = is_inside & (own * count < (numbers + 1) * length).reshape(shape)
        places = places * length + own.clamp(max=length - 1).reshape(shape)
    places = places.flatten(-rank)
    values, chosen = x.flatten(-rank)[..., places].where(is_inside.flatten(-rank), -inf).max(-1)
    return values, places.expand(*chosen.shape, -1).gather(-1, chosen[..., None])[..., 0]


def _ranked(x: Tensor, rank: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    """Returns the element that has this rank, from 1, and its index."""
    if not x.ndim:
        return tuple(x.sort())
    return tuple(part.narrow(dim, rank - 1, 1).squeeze(() if keepdim else dim).clone() for part in x.sort(dim))


def _median(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None:
        return _median(x.flatten(), 0)[0] if x.numel() else x.new_full((), nan)
    values, indices = _ranked(x, (x.shape[dim] + 1) // 2 if x.ndim else 1, dim, keepdim)
    if not x.is_floating_point():
        return values, indices
    has_nan, first_nan = x.isnan().max(dim, keepdim)
    return values.masked_fill(has_nan, nan), first_nan.where(has_nan, indices)


def _distances(x: Tensor, y: Tensor, p: float, *_: Any) -> Any:
    return torch.linalg.vector_norm(x[..., :, None, :] - y[..., None, :, :], p, -1)


def _distances_of_pairs(x: Tensor, p: float = 2) -> Any:
    first, second = torch.ones(len(x), len(x), dtype=torch.bool).triu(1).nonzero().unbind(1)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)


def _scatter_in_order(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)  # type: ignore[no-untyped-call]
    (places,) = mask.flatten().nonzero().unbind(1)
    return x.flatten().index_put((places,), source.flatten()[: len(places)]).reshape(x.shape)


def _gradient_in_order(dout: Tensor, mask: Tensor, sizes: Sequence[int]) -> Tensor:
    chosen = dout.masked_select(mask)
    return torch.constant_pad_nd(chosen, [0, prod(sizes) - len(chosen)]).reshape(sizes)


def _gradients(forward: Callable[..., Tensor], dout: Tensor, *operands: Tensor) -> tuple[Tensor, ...]:
    """Returns what autograd derives from a step's parts. Inside a step it is off, and must be turned on again."""
    keys, guard = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    with guard(keys.AutogradFunctionality, False), guard(keys.ADInplaceOrView, False), torch.enable_grad():
        leaves = [operand.detach().requires_grad_() for operand in operands]
        return torch.autograd.grad(forward(*leaves), leaves, dout, materialize_grads=True)


def _sampling_gradients(dout: Tensor, x: Tensor, grid: Tensor, *options: Any) -> tuple[Tensor, ...]:
    from torch._decomp.decompositions import grid_sampler_2d

    return _gradients(lambda *operands: unwrap(grid_sampler_2d)(*operands, *options[:-1]), dout, x, grid)


def _share_below(x: Tensor) -> Tensor:
    """RFC 22 lets `gelu` be some ULP out near 0. `erfc` leaves room for that, and a tiny `erf` does not."""
    return 1 - torch.erfc(x * 0.5**0.5) * 0.5


def _gelu(x: Tensor, approximate: str = "none") -> Any:
    from torch._refs.nn.functional import gelu

    return gelu(x, approximate) if approximate != "none" else (_wide(x) * _share_below(_wide(x))).to(x.dtype)


def _gelu_gradient(dout: Tensor, x: Tensor, approximate: str = "none") -> Any:
    from torch._decomp.decompositions import gelu_backward

    if approximate != "none":
        return gelu_backward(dout, x, approximate)
    wide = _wide(x)
    density = (wide * wide * -0.5).exp() * (2 * pi) ** -0.5
    return (dout * (_share_below(wide) + wide * density)).to(x.dtype)


def _shrinking_gradient(dout: Tensor, x: Tensor, limit: float) -> Tensor:
    return dout.masked_fill(x.abs() <= limit, 0)


COMPOSITES: dict[str, Callable[..., Any]] = {
    "mean": _mean,
    "std_mean": _std_mean,
    "std": lambda *arguments, **keywords: _std_mean(*arguments, **keywords)[0],
    "_log_softmax_backward_data": _log_softmax_gradient,
    "native_batch_norm": _batch_norm,
    "native_group_norm": _group_norm,
    "adaptive_max_pool2d": _adaptive_max_pool,
    "adaptive_max_pool3d": _adaptive_max_pool,
    "grid_sampler_2d_backward": _sampling_gradients,
    "kthvalue": _ranked,
    "median": _median,
    "_cdist_forward": _distances,
    "_cdist_backward": lambda dout, x, y, p, _: _gradients(partial(_distances, y=y, p=p), dout, x)[0],
    "_pdist_forward": _distances_of_pairs,
    "_pdist_backward": lambda dout, x, p, _: _gradients(partial(_distances_of_pairs, p=p), dout, x)[0],
    "masked_select": lambda x, mask: getitem(*map(torch.flatten, torch.broadcast_tensors(x, mask))),  # type: ignore[no-untyped-call]
    "masked_scatter": _scatter_in_order,
    "masked_scatter_backward": _gradient_in_order,
    "fmax": lambda x, y: torch.maximum(y.where(x.isnan(), x), x.where(y.isnan(), y)),
    "fmin": lambda x, y: torch.minimum(y.where(x.isnan(), x), x.where(y.isnan(), y)),
    "gelu": _gelu,
    "gelu_backward": _gelu_gradient,
    "hardshrink_backward": _shrinking_gradient,
    "softshrink_backward": _shrinking_gradient,
    "addbmm": lambda x, a, b, **factors: x.addmm(a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors),
    "equal": lambda x, y: x.shape == y.shape and bool((x == y).all()),
    "floor_divide": lambda x, y: torch.div(x, y, rounding_mode="floor"),
    "remainder": lambda x, y: x - y * torch.div(x, y, rounding_mode="floor"),
    "fmod": lambda x, y: x - y * torch.div(x, y, rounding_mode="trunc"),
}
# torch's kernels for these round each part to the dtype, though their decompositions are in float32.
IN_THE_DTYPE = {
    "addr",
    "binary_cross_entropy_backward",
    "grid_sampler_2d",
    "huber_loss",
    "linalg_cross",
    "logit",
    "soft_margin_loss",
}


class _RunningProduct(torch.autograd.Function):
    """While its steps are watched, torch takes quadratic time over this gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor, dim: int) -> Tensor:
        result = x.cumprod(dim)
        context.save_for_backward(x, result)
        context.dim = dim
        return result

    @staticmethod
    def backward(context: Any, dout: Tensor) -> tuple[Tensor, None]:
        (x, result), dim = context.saved_tensors, context.dim

        def later(products: Tensor) -> Tensor:
            return (dout * products).flip(dim).cumsum(dim).flip(dim)

        is_zero = x == 0
        # Only a row's first zero has a gradient. It is found with a 1 in the place of that zero.
        is_first = is_zero & (is_zero.cumsum(dim) == 1)
        at_first = later(x.masked_fill(is_first, 1).cumprod(dim))
        return at_first.where(is_first, later(result) / x.masked_fill(is_zero, 1)), None


def _running_product(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    if not input.requires_grad:
        return input.cumprod(dim, dtype=dtype)
    return _RunningProduct.apply(input.to(dtype or input.dtype), dim)  # type: ignore[no-untyped-call]


def _scaled_product(
    x: Tensor,
    y: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Any:
    """`_scaled_mm`, with float32 scales for the tensor, or for rows, columns or blocks of it."""

    def scaled(factor: Tensor, scale: Tensor) -> Tensor:
        if scale.numel() == 1:
            return factor.float() * scale.reshape(())
        for axis, size in enumerate(factor.shape):
            scale = scale.repeat_interleave(size // scale.shape[axis], axis)
        return factor.float() * scale

    def fits(factor: Tensor, scale: Tensor) -> bool:
        divides = scale.ndim == 2 and not any(size % own for size, own in zip(factor.shape, scale.shape, strict=True))
        return scale.dtype == torch.float32 and (scale.numel() == 1 or divides)

    if scale_result is not None or not (fits(x, scale_a) and fits(y, scale_b)):
        return NotImplemented
    product = scaled(x, scale_a) @ scaled(y, scale_b)
    return (product if bias is None else product + bias).to(out_dtype or x.dtype)


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """torch reads the least and the greatest index in Python, where one unsure index would spoil every row."""
    return (tensor[..., None] == torch.arange(num_classes if num_classes >= 0 else int(tensor.max()) + 1)).long()


def _bags(input: Tensor, weight: Tensor, offsets: Tensor | None = None, *rest: Any, **options: Any) -> Any:
    """`embedding_bag`, as a lookup and a reduction. `torch.nn.functional` passes every option by name."""
    if rest or "mode" not in options or options["max_norm"] or options["scale_grad_by_freq"]:
        return NotImplemented
    indices, factors = input.flatten(), options["per_sample_weights"]
    starts = torch.arange(len(input)) * input.shape[1] if offsets is None else offsets.long()
    count = len(starts) - bool(options["include_last_offset"] and offsets is not None)
    bags = torch.searchsorted(starts[:count], torch.arange(len(indices)), right=True) - 1
    if options["padding_idx"] is not None:
        bags = bags.masked_fill(indices == options["padding_idx"] % len(weight), count)  # a bag that is dropped
    rows = weight[indices] if factors is None else weight[indices] * factors.reshape(-1, 1)
    kind, empty = options["mode"].replace("max", "amax"), weight.new_zeros(count + 1, weight.shape[1])
    return empty.scatter_reduce(0, bags[:, None].expand_as(rows), rows, kind, include_self=False)[:count]


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The scores and the probabilities may be rounded to the dtype, which torch's own formula would forbid."""
    if enable_gqa:
        key, value = (part.repeat_interleave(query.shape[-3] // part.shape[-3], -3) for part in (key, value))
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores.where(torch.ones(scores.shape[-2:], dtype=torch.bool).tril(), -inf)
    if attn_mask is not None:
        scores = scores.where(attn_mask, -inf) if attn_mask.dtype == torch.bool else scores + attn_mask
    return torch.dropout(_wide(scores).softmax(-1).to(value.dtype), dropout_p, True) @ value


def _multi_head(*arguments: Any, need_weights: bool = True, **keywords: Any) -> tuple[Tensor, Tensor | None]:
    """Asked for its weights, torch computes attention in plain steps."""
    keywords["need_weights"] = True
    result, weights = torch.nn.functional.multi_head_attention_forward(*arguments, **keywords)
    return result, weights if need_weights else None


def _lstm(*arguments: Any) -> Any:
    """Without oneDNN, torch computes it in plain steps."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None):
        return torch.lstm(*arguments)


def _max_pool(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    rank: int,
) -> Tensor:
    """Pools as the maximum of each window, so that a near tie leaves only that window's gradient unsure."""
    options: list[Sequence[int]] = [
        [option] * rank if isinstance(option, int) else list(option) * (rank // len(option))
        for option in (kernel_size, stride or kernel_size, padding, dilation)
    ]
    windows, first = input, input.ndim - rank
    for axis, (size, step, pad, gap) in enumerate(zip(*options, strict=True), start=first):
        span, length = gap * (size - 1) + 1, input.shape[axis]
        count = (length + 2 * pad - span + (step - 1 if ceil_mode else 0)) // step + 1
        count = min(count, (length + pad - 1) // step + 1)  # no window starts in the padding at the end
        widths = [0, 0] * (windows.ndim - 1 - axis) + [pad, (count - 1) * step + span - length - pad]
        windows = torch.constant_pad_nd(windows, widths, -inf).unfold(axis, span, step)[..., ::gap]
    return windows.flatten(-rank).max(-1).values


# These replace a call before autograd sees it, so their gradients are derived from them too. One may decline.
REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "cumprod": _running_product,
    "one_hot": _one_hot,
    "_scaled_mm": _scaled_product,
    "lstm": _lstm,
    "embedding_bag": _bags,
    "glu": lambda input, dim=-1: input.chunk(2, dim)[0] * input.chunk(2, dim)[1].sigmoid(),
    "scaled_dot_product_attention": _attention,
    "multi_head_attention_forward": _multi_head,
    **{f"max_pool{rank}d": partial(_max_pool, rank=rank) for rank in (1, 2, 3)},
}
