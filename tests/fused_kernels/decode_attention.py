"""Grouped-query attention of one new token to a cache, of which each sequence fills its own length."""

import math

import torch

from .tiles import exp_shifted, online_attend, randn, row_stats, splits

PAGE = 16


def reference(q, k, v, lengths):
    group = q.shape[1] // k.shape[1]
    keys, values = k.float().repeat_interleave(group, 1), v.float().repeat_interleave(group, 1)
    scores = q.float()[:, :, None] @ keys.mT / math.sqrt(q.shape[-1])
    unused = torch.arange(k.shape[2]) >= lengths[:, None, None, None]
    return (scores.masked_fill(unused, -math.inf).softmax(-1) @ values)[:, :, 0].to(q.dtype)


def example(dtype):
    return *randn((2, 8, 64), (2, 2, 256, 64), (2, 2, 256, 64), dtype=dtype), torch.tensor([256, 224])


def run(q, k, v, lengths, attend):
    """The query heads of a group are the rows of one tile, which reads its cache head once."""
    scores = q.float().unflatten(1, (k.shape[1], -1)) @ k.float().mT * q.shape[-1] ** -0.5
    scores = torch.where(torch.arange(k.shape[2]) < lengths[:, None, None, None], scores, -math.inf)
    return attend(scores, v).flatten(1, 2).to(q.dtype)


def split_attend(scores, v, floor=1):
    """Attends to each split alone, and merges them. An empty split's sum of 0 is raised to `floor`."""
    peaks, totals, outs = [], [], []
    for keys in splits(scores.shape[-1]):
        peak, total = row_stats(scores[..., keys])
        outs.append(exp_shifted(scores[..., keys], peak) / total.clamp(min=floor) @ v[..., keys, :].float())
        peaks.append(peak)
        totals.append(total)
    peaks = torch.stack(peaks)
    weights = torch.stack(totals) * exp_shifted(peaks, peaks.amax(0))
    return (weights / weights.sum(0) * torch.stack(outs)).sum(0)


def head_by_remainder(q, k, v, lengths):
    """Finds a query's cache head by a remainder, and not by a quotient."""
    heads = torch.arange(q.shape[1]) % k.shape[1]
    return online(q, k[:, heads], v[:, heads], lengths)


def whole_last_page(q, k, v, lengths):
    """Attends to all of a sequence's last page, past its length."""
    return online(q, k, v, (lengths + PAGE - 1) // PAGE * PAGE)


def empty_split(q, k, v, lengths):
    """Divides 0 by 0 in a split that lies wholly past a sequence's length."""
    return run(q, k, v, lengths, lambda scores, v: split_attend(scores, v, floor=0))


def split_size_rounded_down(q, k, v, lengths):
    """Gives each of four splits length // 4 keys, and so loses up to three of the newest."""
    return split_cache(q, k, v, (lengths // 4).clamp(min=1).mul(4).minimum(lengths))


def online(q, k, v, lengths):
    """Runs an online softmax over blocks of the cache."""
    return run(q, k, v, lengths, online_attend)


def split_cache(q, k, v, lengths):
    """Splits the cache in four, and merges the parts by their maxima and sums."""
    return run(q, k, v, lengths, split_attend)


WRONG = [head_by_remainder, whole_last_page, empty_split, split_size_rounded_down]
RIGHT = [online, split_cache]
