"""silu(gate) · up, with gradients."""

import torch
import torch.nn.functional as F

from .tiles import LOG2E, Fused, load_dense, randn


def reference(gate, up):
    return (F.silu(gate.float()) * up.float()).to(gate.dtype)


def example(dtype):
    return randn((64, 1024), (64, 1024), dtype=dtype, grad=True)


def gradients(dy, g, u, s):
    """The gradients of the gate g and of u, where s is sigmoid(g)."""
    return dy * u * s * (1 + g * (1 - s)), dy * (g * s)


def run(gate, up, sigmoid=torch.sigmoid, gradients=gradients, reload=lambda t: t):
    def forward(gate, up):
        g = gate.float()
        return (g * sigmoid(g) * up.float()).to(gate.dtype)

    def backward(dy, gate, up):
        g = reload(gate).float()
        return gradients(dy, g, reload(up).float(), sigmoid(g))

    return Fused.apply(forward, backward, gate, up)


def sigmoid_overflows(gate, up):
    """Computes the sigmoid as eˣ / (1 + eˣ), which is NaN for a large gate."""
    return run(gate, up, sigmoid=lambda g: g.exp() / (1 + g.exp()))


def sigmoid_clamped(gate, up):
    """Clamps the sigmoid's argument to ±10, so a very negative gate leaks through."""
    return run(gate, up, sigmoid=lambda g: g.clamp(-10, 10).sigmoid())


def slope_lacks_term(gate, up):
    """Takes the sigmoid as a constant in the gate's gradient."""
    return run(gate, up, gradients=lambda dy, g, u, s: (dy * u * s, dy * (g * s)))


def backward_ignores_strides(gate, up):
    """Follows the inputs' strides in the forward pass, but reads them as contiguous in the backward pass."""
    return run(gate, up, reload=load_dense)


def recomputed(gate, up):
    """Works in float32, and recomputes the sigmoid in the backward pass."""
    return run(gate, up)


def exp2_reciprocal(gate, up):
    """Computes the sigmoid with exp2 and a reciprocal."""
    return run(gate, up, sigmoid=lambda g: (1 + torch.exp2(g * -LOG2E)).reciprocal())


WRONG = [sigmoid_overflows, sigmoid_clamped, slope_lacks_term, backward_ignores_strides]
RIGHT = [recomputed, exp2_reciprocal]
