"""Two small networks learn on spec_impl alone, and have the gradients of the same networks in torch.

Each network is written once, for a namespace of operators. Only views and the optimiser are torch's in ours.
"""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from kernels.composed import normal

import spec_impl


def torch_rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


TORCH = SimpleNamespace(
    add=torch.add,
    attention=lambda q, k, v, causal: F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True),
    avg_pool=F.avg_pool2d,
    batch_norm=lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, training=True),
    conv=F.conv2d,
    cross_entropy=F.cross_entropy,
    group_norm=F.group_norm,
    layer_norm=lambda x, weight, bias, eps: F.layer_norm(x, weight.shape, weight, bias, eps),
    linear=F.linear,
    max_pool=F.max_pool2d,
    relu=F.relu,
    rms_norm=lambda x, weight, eps: F.rms_norm(x, weight.shape, weight, eps),
    rope=torch_rope,
    swiglu=lambda gate, up: F.silu(gate) * up,
    take=lambda table, tokens, axis: F.embedding(tokens, table),
)

VOCABULARY, WIDTH, DEPTH, LENGTH = 11, 16, 4, 6
TOKENS = torch.randint(VOCABULARY, (4, LENGTH + 1), generator=torch.Generator().manual_seed(0))
ANGLES = torch.arange(LENGTH).double()[:, None] * torch.tensor([1.0, 0.1])
TRANSFORMER = {
    "table": (VOCABULARY, WIDTH),
    **dict.fromkeys(["q", "out"], (WIDTH, WIDTH)),
    **dict.fromkeys(["k", "v"], (WIDTH // 2, WIDTH)),  # so that two query heads share each
    **dict.fromkeys(["gate", "up"], (24, WIDTH)),
    "down": (WIDTH, 24),
    **dict.fromkeys(["first_scale", "second_scale", "shift", "down_bias"], (WIDTH,)),
}


def transformer_loss(ops, weights):
    x = ops.take(weights.table, TOKENS[:, :-1], axis=0)
    cos, sin = ANGLES.cos().to(x.dtype), ANGLES.sin().to(x.dtype)
    normed = ops.rms_norm(x, weights.first_scale, eps=1e-5)
    q, k, v = (
        ops.linear(normed, w).unflatten(-1, (-1, DEPTH)).transpose(1, 2) for w in (weights.q, weights.k, weights.v)
    )
    heads = ops.attention(ops.rope(q, cos, sin), ops.rope(k, cos, sin), v, causal=True)
    x = ops.add(x, ops.linear(heads.transpose(1, 2).flatten(2), weights.out))
    normed = ops.layer_norm(x, weights.second_scale, weights.shift, eps=1e-5)
    hidden = ops.swiglu(ops.linear(normed, weights.gate), ops.linear(normed, weights.up))
    x = ops.add(x, ops.linear(hidden, weights.down, weights.down_bias))
    return ops.cross_entropy(ops.linear(x, weights.table).flatten(0, 1), TOKENS[:, 1:].flatten())


IMAGES, LABELS = normal(6, 2, 9, 9, seed=99), torch.arange(6) % 3
CONVOLUTIONAL = {
    "first": (4, 2, 3, 3),
    **dict.fromkeys(["first_scale", "first_shift"], (4,)),
    "second": (8, 2, 3, 3),
    **dict.fromkeys(["second_bias", "second_scale", "second_shift"], (8,)),
    "head": (3, 32),
    "head_bias": (3,),
}


def convolutional_loss(ops, weights):
    x = ops.conv(IMAGES.to(weights.first.dtype), weights.first, padding=1)
    x = ops.relu(ops.batch_norm(x, weights.first_scale, weights.first_shift))
    x = ops.max_pool(x, (3, 3), stride=2, padding=1)
    x = ops.conv(x, weights.second, weights.second_bias, groups=2)
    x = ops.relu(ops.group_norm(x, 2, weights.second_scale, weights.second_shift))
    x = ops.avg_pool(x, (2, 2), ceil_mode=True)
    return ops.cross_entropy(ops.linear(x.flatten(1), weights.head, weights.head_bias), LABELS, label_smoothing=0.01)


def loss_and_gradients(loss_of, ops, weights, dtype):
    tracked = {name: weight.detach().to(dtype).requires_grad_() for name, weight in weights.items()}
    loss = loss_of(ops, SimpleNamespace(**tracked))
    gradients = torch.autograd.grad(loss, list(tracked.values()))
    return {"loss": loss.double()} | {name: each.double() for name, each in zip(tracked, gradients, strict=True)}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-13)], ids=str)
@pytest.mark.parametrize(
    ("loss_of", "shapes"),
    [(transformer_loss, TRANSFORMER), (convolutional_loss, CONVOLUTIONAL)],
    ids=["transformer", "convolutional"],
)
def test_a_network_learns_with_the_gradients_of_torch_in_float64(loss_of, shapes, dtype, tolerance):
    weights = {
        name: normal(*shape, dtype=dtype, seed=seed) / 4 + name.endswith("scale")
        for seed, (name, shape) in enumerate(shapes.items())
    }
    losses = []
    for step in range(40):
        ours = loss_and_gradients(loss_of, spec_impl, weights, dtype)
        if step % 13 == 0:
            theirs = loss_and_gradients(loss_of, TORCH, weights, torch.float64)
            torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
        losses.append(ours["loss"].item())
        weights = {name: weight.detach() - 0.2 * ours[name].to(dtype) for name, weight in weights.items()}
    assert losses[-1] < losses[0] / 5
