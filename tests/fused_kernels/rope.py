"""Rotary embedding of x[batch, token, head, :], whose two halves pair up, by tables of cosines and sines."""

import torch

from .tiles import load_dense, randn, splits

HEADS = 4


def reference(x, positions, cos, sin):
    a, b = x.float().unflatten(-1, (2, -1)).unbind(-2)
    c, s = cos[positions][:, :, None].float(), sin[positions][:, :, None].float()
    return torch.cat([a * c - b * s, b * c + a * s], -1).to(x.dtype)


def example(dtype):
    (x,) = randn((2, 64, 8, 64), dtype=dtype)
    angles = torch.arange(128)[:, None] * 10_000 ** (-torch.arange(32) / 32)
    return x, torch.arange(64).repeat(2, 1), angles.cos().to(dtype), angles.sin().to(dtype)


def load(x, positions, cos, sin):
    return *x.float().chunk(2, -1), cos[positions].unsqueeze(2).float(), sin[positions].unsqueeze(2).float()


def reads_own_store(x, positions, cos, sin):
    """Rotates in one buffer, and reads the first half again after storing it."""
    a, b, c, s = load(x, positions, cos, sin)
    a = a * c - b * s
    return torch.cat([a, b * c + a * s], -1).to(x.dtype)


def consecutive_positions(x, positions, cos, sin):
    """Loads only a sequence's first position and counts up from it, which fails on packed sequences."""
    counted = positions[:, :1] + torch.arange(positions.shape[1])
    return multiply_add(x, counted.clamp(max=len(cos) - 1), cos, sin)


def last_heads_skipped(x, positions, cos, sin):
    """Rotates heads in groups of four, and leaves those that are left over as they were."""
    done = x.shape[2] // HEADS * HEADS
    return torch.cat([multiply_add(x, positions, cos, sin)[:, :, :done], x[:, :, done:]], 2)


def table_strides_ignored(x, positions, cos, sin):
    """Reads the tables as if they were contiguous, though they may be views of one cache."""
    return multiply_add(x, positions, load_dense(cos), load_dense(sin))


def multiply_add(x, positions, cos, sin):
    """Computes each half with a product and a multiply-add in float32."""
    a, b, c, s = load(x, positions, cos, sin)
    return torch.cat([torch.addcmul(a * c, b, -s), torch.addcmul(a * s, b, c)], -1).to(x.dtype)


def swapped_halves(x, positions, cos, sin):
    """Adds x·cos to the swapped halves times sin, for a few heads at a time."""
    a, b, c, s = load(x, positions, cos, sin)
    straight, swapped = torch.stack([a, b]), torch.stack([-b, a])
    tiles = [straight[..., heads, :] * c + swapped[..., heads, :] * s for heads in splits(x.shape[2])]
    return torch.cat(torch.cat(tiles, -2).unbind(), -1).to(x.dtype)


WRONG = [reads_own_store, consecutive_positions, last_heads_skipped, table_strides_ignored]
RIGHT = [multiply_add, swapped_halves]
