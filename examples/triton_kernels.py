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
LONGEST = 1 << 17  # row, since one program holds all of it
# The elements of one program, where the rows are short. The interpreter is slow to start a program, and the compiler
# takes over a minute on a large one.
TILE = BLOCK if torch.cuda.is_available() else LONGEST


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


@triton.jit
def _tile(count, length, rows: tl.constexpr, width: tl.constexpr):
    """The offsets of this program's rows, and which of them are inside a row. Spare rows repeat the last."""
    row, column = tl.program_id(0) * rows + tl.arange(0, rows)[:, None], tl.arange(0, width)[None, :]
    return tl.minimum(row, count - 1).to(tl.int64) * length + column, column < length


@triton.jit
def _softmax(out, count, length, x, rows: tl.constexpr, width: tl.constexpr):
    at, inside = _tile(count, length, rows, width)
    logits = tl.load(x + at, inside, other=-float("inf"))  # padding with 0 would add to the sum
    terms = tl.exp(logits - tl.max(logits, 1, keep_dims=True))
    tl.store(out + at, terms / tl.sum(terms, 1, keep_dims=True), inside)


@triton.jit
def _softmax_backward(out, count, length, result, dout, rows: tl.constexpr, width: tl.constexpr):
    at, inside = _tile(count, length, rows, width)
    p, g = tl.load(result + at, inside, other=0), tl.load(dout + at, inside, other=0)
    tl.store(out + at, p * (g - tl.sum(p * g, 1, keep_dims=True)), inside)


@triton.jit
def _rms_norm(out, count, length, x, weight, eps, rows: tl.constexpr, width: tl.constexpr):
    at, inside = _tile(count, length, rows, width)
    values = tl.load(x + at, inside, other=0)
    scale = tl.sqrt(tl.sum(values * values, 1, keep_dims=True) / length + eps)
    tl.store(out + at, values / scale * tl.load(weight + at % length, inside), inside)


@triton.jit
def _rms_norm_backward(out, count, length, x, weight, dout, eps, rows: tl.constexpr, width: tl.constexpr):
    at, inside = _tile(count, length, rows, width)
    values = tl.load(x + at, inside, other=0)
    g = tl.load(dout + at, inside, other=0) * tl.load(weight + at % length, inside, other=0)
    scale = tl.sqrt(tl.sum(values * values, 1, keep_dims=True) / length + eps)
    z = values / scale
    tl.store(out + at, (g - z * (tl.sum(g * z, 1, keep_dims=True) / length)) / scale, inside)


def _launch_rows(kernel, x, *others):
    """The rows lie along the last axis."""
    if x.dtype != torch.float32 or x.shape[-1] > LONGEST:
        raise NotImplementedError(f"only float32, in rows of up to {LONGEST}")
    out, length = torch.empty(x.shape, device=x.device), x.shape[-1]
    if out.numel():
        count, width = out.numel() // length, triton.next_power_of_2(length)
        rows = min(max(TILE // width, 1), triton.next_power_of_2(count))
        operands = (each.contiguous() if torch.is_tensor(each) else each for each in (x, *others))
        kernel[(triton.cdiv(count, rows),)](out, count, length, *operands, rows, width)
    return out


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        result = _launch_rows(_softmax, x)
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx, dout):
        return _launch_rows(_softmax_backward, *ctx.saved_tensors, dout)


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps):
        ctx.save_for_backward(x, weight)
        ctx.eps = eps
        return _launch_rows(_rms_norm, x, weight, eps)

    @staticmethod
    def backward(ctx, dout):
        x, weight = ctx.saved_tensors
        for_weight = None
        if ctx.needs_input_grad[1]:
            for_weight = (dout * _launch_rows(_rms_norm, x, torch.ones_like(weight), ctx.eps)).sum_to_size(weight.shape)
        return _launch_rows(_rms_norm_backward, x, weight, dout, ctx.eps), for_weight, None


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


def softmax(x, axis=-1):
    return _Softmax.apply(x.movedim(axis, -1)).movedim(-1, axis)


def rms_norm(x, weight=None, eps=1e-6):
    weight = x.new_ones(x.shape[-1]) if weight is None else weight
    if weight.shape != x.shape[-1:]:
        raise RuntimeError(f"the weight has shape {tuple(weight.shape)}, and x has {tuple(x.shape)}")
    return _RmsNorm.apply(x, weight, eps)


def fused_add_relu(x, y):
    return maximum(add(x, y), torch.zeros_like(x))
