"""Scaled softmax of attention scores. The heads share a mask, which is true where a key is hidden."""

import math

import torch

from .tiles import exp_shifted, online_stats, randn, row_stats


def reference(scores, mask, scale):
    return (scores.float() * scale).masked_fill(mask, -math.inf).softmax(-1).to(scores.dtype)


def example(dtype):
    scores, noise = randn((2, 4, 32, 256), (2, 1, 32, 256), dtype=dtype)
    return scores, noise > 1, 0.125


def load(scores, mask, scale, fill=-math.inf):
    return torch.where(mask, fill, scores.float() * scale)


def probabilities(x, peak, total, dtype):
    return (exp_shifted(x, peak) * total.reciprocal()).to(dtype)


def finite_fill(scores, mask, scale):
    """Fills hidden scores with −10,000, which outweighs visible scores that are lower."""
    x = load(scores, mask, scale, fill=-10_000.0)
    return probabilities(x, *row_stats(x), scores.dtype)


def peak_before_mask(scores, mask, scale):
    """Takes the maximum over hidden scores too, so a large one makes the visible ones underflow."""
    x = load(scores, mask, scale)
    peak = (scores.float() * scale).amax(-1, keepdim=True)
    return probabilities(x, peak, exp_shifted(x, peak).sum(-1, keepdim=True), scores.dtype)


def hidden_first_block(scores, mask, scale):
    """Computes −inf − (−inf) in the online sum when a row's first block is all hidden."""
    x = load(scores, mask, scale)
    return probabilities(x, *online_stats(x, lambda tile, peak: torch.exp(tile - peak)), scores.dtype)


def first_batch_mask(scores, mask, scale):
    """Leaves the batch out of the mask's offset, so every sequence gets the first one's mask."""
    return whole_row(scores, mask[:1], scale)


def whole_row(scores, mask, scale):
    """Holds a whole row, and uses exp2, a split sum and a reciprocal."""
    x = load(scores, mask, scale)
    return probabilities(x, *row_stats(x), scores.dtype)


def online(scores, mask, scale):
    """Keeps a running maximum and sum over blocks, and writes the row in a second pass."""
    x = load(scores, mask, scale)
    return probabilities(x, *online_stats(x), scores.dtype)


WRONG = [finite_fill, peak_before_mask, hidden_first_block, first_batch_mask]
RIGHT = [whole_row, online]
