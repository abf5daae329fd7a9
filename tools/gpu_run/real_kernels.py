"""torch's fused attention and cuBLAS, with their formulas and those of the Triton examples, for `opspec compare`.

These kernels are in wide use, so one that fails is a reason to reconsider the bound.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def _examples(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Causal attention. As in the fused kernels, the scores are in float32, but not the factors of a product."""
    assert q.shape == k.shape == v.shape
    scores = q.float() @ k.float().mT / math.sqrt(q.shape[-1])
    if scores.requires_grad:  # their gradient is such a factor
        scores.register_hook(lambda gradient: gradient.to(q.dtype).float())  # type: ignore[no-untyped-call]
    is_future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(is_future, -math.inf).softmax(-1).to(v.dtype) @ v


def attention_inputs() -> list[Tensor]:
    return _examples(*[(2, 3, 192, 64)] * 3)


def _attention_by(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """No other backend may stand in on a GPU. The CPU has only one that is fused."""
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION if q.is_cpu else backend):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def flash_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return _attention_by(SDPBackend.FLASH_ATTENTION, q, k, v)


def efficient_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return _attention_by(SDPBackend.EFFICIENT_ATTENTION, q, k, v)


def cudnn_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return _attention_by(SDPBackend.CUDNN_ATTENTION, q, k, v)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return x @ weight.T + bias


def linear_inputs() -> list[Tensor]:
    return _examples((96, 512), (256, 512), (256,))


def cublas(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.linear(x, weight, bias)


def cublas_in_tf32(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    torch.backends.cuda.matmul.allow_tf32 = True  # and it stays so for the backward pass
    return functional.linear(x, weight, bias)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def softmax_inputs() -> list[Tensor]:
    return _examples((32, 1000))


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x / torch.sqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight


def rms_norm_inputs() -> list[Tensor]:
    return _examples((32, 1000), (1000,))
