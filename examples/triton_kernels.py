"""A small library of Triton kernels. One of them has a bug.

opspec check --impl examples/triton_kernels.py --without strides,broadcast,scalars
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this when it is imported

import triton
import triton.language as tl

__version__ = "0.1"

BLOCK = 4096


@triton.jit
def _abs(out, size, x, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.abs(tl.load(x + at, at < size)), at < size)


@triton.jit
def _add(out, size, x, y, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at, at < size) + tl.load(y + at, at < size), at < size)


@triton.jit
def _maximum(out, size, x, y, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    left, right = tl.load(x + at, at < size), tl.load(y + at, at < size)
    tl.store(out + at, tl.where(left > right, left, right), at < size)


def launch(kernel, *operands):
    """The operands must be contiguous, and of one shape."""
    if operands[0].dtype not in (torch.float32, torch.int32):
        raise NotImplementedError("only float32 and int32")
    out = torch.empty_like(operands[0])
    kernel[(triton.cdiv(out.numel(), BLOCK),)](out, out.numel(), *operands, BLOCK)
    return out


def abs(x):
    return launch(_abs, x)


def add(x, y):
    return launch(_add, x, y)


def maximum(x, y):
    return launch(_maximum, x, y)


def fused_add_relu(x, y):
    return maximum(add(x, y), torch.zeros_like(x))
