"""Causal attention in which a query sees the last `window` keys, its own included."""

import math

import torch

from .tiles import BLOCK, blocks, exp_shifted, online_attend, randn


def reference(q, k, v, window):
    distance = torch.arange(q.shape[-2])[:, None] - torch.arange(k.shape[-2])
    scores = q.float() @ k.float().mT / math.sqrt(q.shape[-1])
    scores = scores.masked_fill((distance < 0) | (distance >= window), -math.inf)
    return (scores.softmax(-1) @ v.float()).to(q.dtype)


def example(dtype):
    return *randn((1, 2, 256, 64), (1, 2, 256, 64), (1, 2, 256, 64), dtype=dtype), 64


def band_scores(q, k, window, offset=0, scale=None):
    """The masked scores of queries that start `offset` positions after the first key."""
    distance = torch.arange(q.shape[-2])[:, None] + offset - torch.arange(k.shape[-2])
    scores = q.float() @ k.float().mT * (scale or q.shape[-1] ** -0.5)
    return torch.where((distance >= 0) & (distance < window), scores, -math.inf)


def by_query_blocks(q, k, v, window, first_key):
    tiles = []
    for rows in blocks(q.shape[-2]):
        keys = slice(max(first_key(rows.start), 0), rows.stop)
        scores = band_scores(q[..., rows, :], k[..., keys, :], window, rows.start - keys.start)
        tiles.append(scores.softmax(-1) @ v[..., keys, :].float())
    return torch.cat(tiles, -2).to(q.dtype)


def window_too_wide(q, k, v, window):
    """Tests distance <= window, and so sees one key too many."""
    return online(q, k, v, window + 1)


def fixed_scale(q, k, v, window):
    """Has the scale for a head size of 64 built in."""
    return online_attend(band_scores(q, k, window, scale=0.125), v).to(q.dtype)


def first_block_rounded_up(q, k, v, window):
    """Rounds the first visible key up to a block's edge, and skips the keys before it."""
    return by_query_blocks(q, k, v, window, lambda start: math.ceil((start - window + 1) / BLOCK) * BLOCK)


def accumulator_not_rescaled(q, k, v, window):
    """Rescales the running sum when the maximum grows, but not the accumulator."""
    scores = band_scores(q, k, window)
    peak, total, out = torch.tensor(-math.inf), 0, 0
    for keys in blocks(k.shape[-2]):
        new_peak = torch.maximum(peak, scores[..., keys].amax(-1, keepdim=True))
        p = exp_shifted(scores[..., keys], new_peak)
        total = total * exp_shifted(peak, new_peak) + p.sum(-1, keepdim=True)
        peak, out = new_peak, out + p @ v[..., keys, :].float()
    return (out / total).to(q.dtype)


def online(q, k, v, window):
    """Runs an online softmax over blocks of keys, with exp2 and float32 probabilities."""
    return online_attend(band_scores(q, k, window), v).to(q.dtype)


def band_only(q, k, v, window):
    """Loads, for each block of queries, only the keys that it can see."""
    return by_query_blocks(q, k, v, window, lambda start: start - window + 1)


WRONG = [window_too_wide, fixed_scale, first_block_rounded_up, accumulator_not_rescaled]
RIGHT = [online, band_only]
