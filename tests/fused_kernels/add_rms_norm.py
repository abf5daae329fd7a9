"""Residual add and RMS norm, with gradients. Returns the normed rows and the new residual."""

import torch

from .tiles import Fused, blocks, pad, randn, split_sum

ROWS = 32


def reference(x, residual, weight, eps=1e-6):
    h = x.float() + residual.float()
    y = h * torch.rsqrt(h.square().mean(-1, keepdim=True) + eps) * weight.float()
    return y.to(x.dtype), h.to(x.dtype)


def example(dtype):
    return randn((64, 512), (64, 512), (512,), dtype=dtype, grad=True)


def inverse_rms(h, eps):
    return torch.rsqrt(split_sum(h * h) / h.shape[-1] + eps)


def run(x, residual, weight, eps, scale=inverse_rms, sum_rows=lambda t: t.sum(0), join=torch.add):
    def forward(x, residual, weight):
        h = x.float() + residual.float()
        return (h * scale(h, eps) * weight.float()).to(x.dtype), h.to(x.dtype)

    def backward(dy, dh, x, residual, weight):
        h = x.float() + residual.float()
        r = scale(h, eps)
        z, dz = h * r, dy * weight.float()
        dx = join(r * (dz - z * (dz * z).mean(-1, keepdim=True)), dh)
        return dx, dx.clone(), sum_rows(dy * z)

    return Fused.apply(forward, backward, x, residual, weight)


def eps_outside_root(x, residual, weight, eps=1e-6):
    """Adds eps to the root, and not to the mean of squares."""
    return run(x, residual, weight, eps, scale=lambda h, eps: 1 / (h.square().mean(-1, keepdim=True).sqrt() + eps))


def mean_over_padding(x, residual, weight, eps=1e-6):
    """Divides the sum of squares by the padded width."""
    return run(x, residual, weight, eps, scale=lambda h, eps: inverse_rms(pad(h), eps))


def weight_grad_drops_rows(x, residual, weight, eps=1e-6):
    """Leaves the last, partial block of rows out of the weight's gradient."""
    return run(x, residual, weight, eps, sum_rows=lambda t: t[: len(t) // ROWS * ROWS].sum(0))


def residual_grad_lost(x, residual, weight, eps=1e-6):
    """Ignores the gradient that arrives through the new residual."""
    return run(x, residual, weight, eps, join=lambda dx, dh: dx)


def split_squares(x, residual, weight, eps=1e-6):
    """Sums the squares by blocks, and recomputes the scale in the backward pass."""
    return run(x, residual, weight, eps)


def partial_weight_grads(x, residual, weight, eps=1e-6):
    """Takes the reciprocal of a root, and adds the weight's gradient from partial sums over blocks of rows."""

    def scale(h, eps):
        return ((h * h).sum(-1, keepdim=True) * (1 / h.shape[-1]) + eps).sqrt().reciprocal()

    return run(x, residual, weight, eps, scale, lambda t: sum(t[rows].sum(0) for rows in blocks(len(t))))


WRONG = [eps_outside_root, mean_over_padding, weight_grad_drops_rows, residual_grad_lost]
RIGHT = [split_squares, partial_weight_grads]
