"""Adds each row of the experts' output, times its gate, to the residual of the token that it came from."""

import torch

from .tiles import blocks, load_dense, randn

TOP_K = 2
MAX_WIDTH = 1024


def reference(residual, rows, gates, tokens):
    return residual.float().index_add(0, tokens, rows.float() * gates.float()[:, None]).to(residual.dtype)


def example(dtype):
    residual, rows, logits = randn((128, 256), (256, 256), (256,), dtype=dtype)
    tokens = torch.randperm(256, generator=torch.Generator().manual_seed(1)) // TOP_K
    return residual, rows, logits.sigmoid(), tokens


def load(residual, rows, gates):
    return residual.to(torch.float32, copy=True), rows.float() * gates.float()[:, None]


def lost_updates(residual, rows, gates, tokens):
    """Adds without atomics, so of a block's rows for one token only the last counts."""
    out, weighted = load(residual, rows, gates)
    for block in blocks(len(tokens)):
        ids = tokens[block]
        last = ~(ids[:, None] == ids).triu(1).any(1)
        out[ids[last]] += weighted[block][last]
    return out.to(residual.dtype)


def fixed_slots(residual, rows, gates, tokens):
    """Has two slots for each token, and drops any further rows."""
    out, weighted = load(residual, rows, gates)
    ids, order = tokens.sort(stable=True)
    fits = torch.arange(len(ids)) - torch.searchsorted(ids.contiguous(), ids.contiguous()) < TOP_K
    return out.index_add_(0, ids[fits], weighted[order[fits]]).to(residual.dtype)


def one_block_of_columns(residual, rows, gates, tokens):
    """Has no loop over columns, so those past 1,024 keep only the residual."""
    out, weighted = load(residual, rows, gates)
    out[:, :MAX_WIDTH].index_add_(0, tokens, weighted[:, :MAX_WIDTH])
    return out.to(residual.dtype)


def gate_stride_ignored(residual, rows, gates, tokens):
    """Reads the gates with a stride of 1."""
    return atomic_adds(residual, rows, load_dense(gates), tokens)


def atomic_adds(residual, rows, gates, tokens):
    """Adds blocks of rows to a float32 buffer, the last block first."""
    out, weighted = load(residual, rows, gates)
    for block in reversed(blocks(len(tokens))):
        out.index_add_(0, tokens[block], weighted[block])
    return out.to(residual.dtype)


def sorted_segments(residual, rows, gates, tokens):
    """Sorts the rows by token, sums each token's segment in float32, and adds the residual last."""
    out, weighted = load(residual, rows, gates)
    ids, order = tokens.sort()
    return (torch.zeros_like(out).index_add_(0, ids, weighted[order]) + out).to(residual.dtype)


WRONG = [lost_updates, fixed_slots, one_block_of_columns, gate_stride_ignored]
RIGHT = [atomic_adds, sorted_segments]
