"""A residual connection and an RMS norm in one kernel, with its reference and one example.

opspec compare examples/fused_rms_norm.py:kernel examples/fused_rms_norm.py:reference
"""

import torch

BLOCK = 128


def reference(x, residual, weight, eps):
    total = x.float() + residual.float()
    normal = total * torch.rsqrt(total.square().mean(-1, keepdim=True) + eps)
    return (normal * weight.float()).to(x.dtype), total.to(x.dtype)


def kernel(x, residual, weight, eps):
    """It adds up the squares block by block, and forgets a last block that is not full."""
    total = x.float() + residual.float()
    length = total.shape[-1] // BLOCK * BLOCK or total.shape[-1]
    squares = total[..., :length].square().sum(-1, keepdim=True)
    normal = total * torch.rsqrt(squares / length + eps)
    return (normal * weight.float()).to(x.dtype), total.to(x.dtype)


def get_inputs():
    x, residual = torch.randn(2, 32, 1024, dtype=torch.bfloat16)
    return x, residual, torch.ones(1024, dtype=torch.bfloat16), 1e-6
