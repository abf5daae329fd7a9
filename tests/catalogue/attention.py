"""RFC 31: attention and rope."""

from math import inf

import torch
from torch.nn import functional

import spec_impl
from catalogue import ordinary, right_values, wrong_values
from catalogue.parts import gradient_of

SHRINKS_LITTLE = True
BLOCK = 64


def _for_each_head(q, *shared):
    return [item.repeat_interleave(q.size(-3) // max(item.size(-3), 1), -3) for item in shared]


def _bias(q, k, mask, causal, shift=0):
    """Both kinds of mask, as one term to add to the scores."""
    bias = q.new_zeros(q.size(-2), k.size(-2))
    if causal:
        bias = bias.masked_fill(~torch.ones_like(bias, dtype=torch.bool).tril(shift), -inf)
    if mask is None:
        return bias
    return bias + mask if mask.is_floating_point() else bias.where(mask, -inf)


def _scale(q, scale):
    return q.size(-1) ** -0.5 if scale is None else scale


def _scores(q, k, bias, scale):
    return q.float() @ k.float().mT * _scale(q, scale) + bias


def _online(q, k, v, bias, scale, start=-inf):
    """One pass over blocks of keys. Returns the result, and the logarithm of each row's sum."""
    greatest = torch.full((*q.shape[:-1], 1), start)
    total, result = torch.zeros_like(greatest), torch.zeros(*q.shape[:-1], v.size(-1))
    for scores, values in zip(_scores(q, k, bias, scale).split(BLOCK, -1), v.split(BLOCK, -2), strict=True):
        if scores.numel():
            new = torch.maximum(greatest, scores.amax(-1, keepdim=True))
            shift = new.where(new != -inf, 0)
            weights, decay = (scores - shift).exp(), (greatest - shift).exp()
            result = result * decay + weights.to(v.dtype).float() @ values.float()
            greatest, total = new, total * decay + weights.sum(-1, keepdim=True)
    return (result / total.where(total != 0, 1)).to(q.dtype), greatest + total.log()


@gradient_of(lambda q, k, v, bias, scale: _online(q, k, v, bias, scale)[0])
def _flash(q, k, v, bias, dout, scale):
    """FlashAttention's backward pass, which has the rounded result and finds the weights again."""
    result, log_total = _online(q, k, v, bias, scale)
    weights, dout = (_scores(q, k, bias, scale) - log_total.where(log_total != -inf, inf)).exp(), dout.float()
    for_scores = weights * (dout @ v.float().mT - (dout * result).sum(-1, keepdim=True))
    rounded = for_scores.to(q.dtype).float()
    for_q, for_k = rounded @ k.float() * _scale(q, scale), rounded.mT @ q.float() * _scale(q, scale)
    for_v = weights.to(q.dtype).float().mT @ dout
    return tuple(item.to(q.dtype) for item in (for_q, for_k, for_v, for_scores.sum_to_size(bias.shape)))


@ordinary("attention", "bfloat16", "masked-nan")
def flash_attention(q, k, v, mask=None, *, causal=False, scale=None):
    return _flash(q, *_for_each_head(q, k, v), _bias(q, k, mask, causal), scale=scale)


@ordinary("attention", "bfloat16", "masked-nan nan-score")
def torchs_fused_attention(q, k, v, mask=None, *, causal=False, scale=None):
    """The fused kernel takes four axes, and a mask that has no gradient. On a CPU it gives 0 for a NaN query."""
    bias = None if mask is None else _bias(q, k, mask, causal).expand(*q.shape[:-1], k.size(-2))
    q4, k4, v4, bias = (item if item is None else item[None].flatten(0, -4) for item in (q, k, v, bias))
    result = functional.scaled_dot_product_attention(
        q4, k4, v4, bias, is_causal=causal and mask is None, scale=scale, enable_gqa=True
    )
    return result.reshape(*q.shape[:-1], v.size(-1))


@right_values("attention", "float32", "bottom-right")
def causal_for_decoding(q, k, v, mask=None, *, causal=False, scale=None):
    return spec_impl.attention(q, k, v, _bias(q, k, mask, causal, k.size(-2) - q.size(-2)), scale=scale)


@wrong_values("attention", "float32", "low-scores")
def maximum_starts_at_a_finite_number(q, k, v, mask=None, *, causal=False, scale=None):
    """The running maximum starts at −50,000, so every weight of a row with lower scores underflows."""
    return _online(q, *_for_each_head(q, k, v), _bias(q, k, mask, causal), scale, start=-5e4)[0]


@wrong_values("attention", "float32", "low-scores empty-row grad-empty-row")
def mask_is_a_finite_number(q, k, v, mask=None, *, causal=False, scale=None):
    """A masked score is −50,000, so it wins over lower scores, and a row with no key gets the mean of v."""
    (k, v), bias = _for_each_head(q, k, v), _bias(q, k, mask, causal)
    return (_scores(q, k, bias, scale).masked_fill(bias == -inf, -5e4).softmax(-1) @ v.float()).to(q.dtype)


@wrong_values("attention", "float32", "conventions.finite")
def merges_two_empty_states(q, k, v, mask=None, *, causal=False, scale=None):
    """The keys are split in four, and the parts merged in turn. Two that are all masked give −∞ − (−∞)."""
    bias = _bias(q, k, mask, causal)
    splits = [item.tensor_split(4, -2) for item in _for_each_head(q, k, v)]
    states = [_online(q, *parts, scale) for parts in zip(*splits, bias.tensor_split(4, -1), strict=True)]
    result, log_total = states[0]
    for other, other_log in states[1:]:
        share = (log_total - other_log).sigmoid()
        result, log_total = result * share + other * (1 - share), log_total.logaddexp(other_log)
    return result.where(log_total != -inf, 0).to(q.dtype)


@wrong_values("attention", "bfloat16", "conventions.formula")
def result_passes_through_float8(q, k, v, mask=None, *, causal=False, scale=None):
    """A buffer for the result has the dtype of a float8 cache, and no scale."""
    return flash_attention(q, k, v, mask, causal=causal, scale=scale).to(torch.float8_e4m3fn).to(q.dtype)


@wrong_values("attention", "float32", "conventions.formula")
def heads_grouped_by_remainder(q, k, v, mask=None, *, causal=False, scale=None):
    """Query head h uses key head h % Hk, as `repeat` gives in place of `repeat_interleave`."""
    heads = torch.arange(q.size(-3)) % max(k.size(-3), 1)
    return spec_impl.attention(q, k[..., heads, :, :], v[..., heads, :, :], mask, causal=causal, scale=scale)


@wrong_values("attention", "bfloat16", "causal nan nan-score wide-scores")
def textbook_attention(q, k, v, mask=None, *, causal=False, scale=None):
    """The scores are in the dtype, `nan_to_num` mends empty rows, and only a square is given a causal mask."""
    (k, v), bias = _for_each_head(q, k, v), _bias(q, k, mask, causal and q.size(-2) == k.size(-2))
    return ((q @ k.mT * _scale(q, scale) + bias).softmax(-1) @ v).nan_to_num()


@wrong_values("rope", "float32", "conventions.formula")
def pairs_are_always_halves(x, cos, sin, *, interleaved=False):
    return spec_impl.rope(x, cos, sin)


@ordinary("rope", "bfloat16", "wide")
def rotate_half(x, cos, sin, *, interleaved=False):
    """Each product is rounded to the dtype."""
    first, second = (x[..., ::2], x[..., 1::2]) if interleaved else x.tensor_split(2, -1)
    turned = [first * cos - second * sin, second * cos + first * sin]
    return torch.stack(turned, -1).flatten(-2) if interleaved else torch.cat(turned, -1)
