"""Imitations of a GPU's arithmetic. docs/measurements.md says what they were compared with."""

from typing import NamedTuple

import torch

import spec_impl

_LEAST_EXPONENT = {torch.float16: -14, torch.float8_e5m2: -14, torch.float8_e4m3fn: -6}
_MOST_PRODUCTS = 2**19  # which are imitated in one call of `through`


def in_tf32(x):
    return (x.view(torch.int32) & -(2**13)).view(torch.float32)


class TensorCore(NamedTuple):
    """It aligns a block of products and the running sum to the greatest, truncates each, and adds them exactly."""

    block_bytes: int
    bits: int  # that it keeps below the leading one
    float8_bits: int = 13

    def product(self, x, y, accumulator=torch.float32, start=None):
        """Returns x @ y, for stacks of finite matrices, in the dtype of the accumulator."""
        bits, block = self.float8_bits if x.itemsize == 1 else self.bits, self.block_bytes // x.itemsize
        if x.dtype == torch.float32:
            x, y = in_tf32(x), in_tf32(y)
        x, y = x[..., :, None, :], y.mT[..., None, :, :]
        shape = torch.broadcast_shapes(x.shape, y.shape)
        total = torch.zeros(shape[:-1], dtype=accumulator) if start is None else start
        for left, right in zip(x.split(block, -1), y.split(block, -1), strict=True):
            terms = torch.cat([left.double() * right.double(), total.double()[..., None]], -1)
            exponents = torch.cat([_exponent(left) + _exponent(right), _exponent(total)[..., None]], -1)
            greatest = exponents.masked_fill(terms == 0, -500).amax(-1, keepdim=True)
            exact = _multiple(terms, greatest - bits, torch.trunc).sum(-1)
            if accumulator == torch.float16:
                total = _multiple(exact, _exponent(exact).clamp(min=-14) - 10, torch.round).half()
            else:
                total = _multiple(exact, _exponent(exact) - min(bits, 23), torch.trunc).float()
        return total


AMPERE, HOPPER = TensorCore(16, 24), TensorCore(32, 25)


def _exponent(x):
    return (x.double().frexp().exponent - 1).clamp(min=_LEAST_EXPONENT.get(x.dtype, -126))


def _multiple(x, exponent, to_whole):
    unit = torch.exp2(exponent.double())
    return to_whole(x / unit) * unit


def split_product(x, y):
    """Returns x @ y from up to 8 stretches of the terms, whose sums are added in the dtype."""
    length = max(-(-x.size(-1) // 8), 16)
    return sum(spec_impl.matmul(*pair) for pair in zip(x.split(length, -1), y.split(length, -2), strict=True))


def through(product):
    """Returns a `matmul` that uses `product` for small, finite matrices, in its gradients too."""

    def multiply(x, y):
        right = spec_impl.matmul(x, y)
        is_plain = right.numel() * x.size(-1) <= _MOST_PRODUCTS and x.numel() and right.isfinite().all()
        return product(x, y).to(x.dtype) if is_plain else right

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, x, y):
            context.save_for_backward(x, y)
            return multiply(x, y)

        @staticmethod
        def backward(context, dout):
            x, y = context.saved_tensors
            return multiply(dout, y.mT), multiply(x.mT, dout)

    return lambda x, y: Product.apply(x, y) if x.ndim == y.ndim == 2 else spec_impl.matmul(x, y)


def approximate(x, ulps):
    """Moves each ordinary float32 by that many ULP, up or down as its last bit says."""
    bits = x.view(torch.int32)
    moved = (bits + torch.where(bits % 2 == 0, ulps, -ulps).int()).view(torch.float32)
    return torch.where((x.abs() > 1e-37) & (x.abs() < 1e38), moved, x)
