"""The gradient of a broadcast operand is right wherever it is representable, whatever its terms and partial sums."""

import math

import pytest
import torch

import spec_impl
from spec_impl.kernels.dtypes import COMPLEXES, FLOATS, format_of


def gradient_of_single(name, position, single, others, dout, dtype, device="cpu"):
    single, others, dout = (torch.tensor(x, dtype=dtype, device=device) for x in (single, others, dout))
    operands = [others]
    operands.insert(position, single.requires_grad_())
    return torch.autograd.grad(getattr(spec_impl, name)(*operands), single, dout)[0].item()


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_terms_may_overflow(dtype):
    top = 2.0 ** format_of(dtype).bias
    assert gradient_of_single("multiply", 0, 1, [top, top], [8, -7], dtype) == top
    assert gradient_of_single("multiply", 1, [1], [top, top], [top, -top], dtype) == 0
    assert gradient_of_single("divide", 1, 0.25, [top, top], [1, -1 - 2**-4], dtype) == top


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_terms_may_underflow(dtype):
    least = torch.finfo(dtype).smallest_normal * torch.finfo(dtype).eps
    assert gradient_of_single("multiply", 0, 1, [least] * 64, [1 / 8] * 64, dtype) == 8 * least
    assert gradient_of_single("divide", 0, 1, [2] * 64, [3 * least] * 64, dtype) == 96 * least


def test_each_device_sums_in_range(device):
    assert gradient_of_single("multiply", 0, 1, [2.0**1023] * 2, [8, -7], torch.float64, device) == 2.0**1023
    scale = torch.tensor(1e-5, requires_grad=True)  # which may stay on the CPU
    spec_impl.multiply(torch.full((3,), 6e4, device=device).half(), scale).backward(torch.ones(3, device=device).half())
    assert scale.grad == 18e4


@pytest.mark.parametrize(
    "dtype", [torch.float16, *(pytest.param(x, marks=pytest.mark.long) for x in FLOATS[1:])], ids=str
)
@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "divide", "remainder", "fmod", "pow", "atan2", "hypot", "logaddexp", "fmax"]
)
def test_large_terms_that_cancel_leave_the_rest(name, position, dtype):
    top, (single, other) = 2.0 ** format_of(dtype).bias, (3.0, 0.125) if name == "fmax" else (0.125, 3.0)
    alone = gradient_of_single(name, position, [single], [other], [top / 256], dtype)
    dout = [top] * 40 + [-top] * 40 + [top / 256]
    total = gradient_of_single(name, position, single, [other] * len(dout), dout, dtype)
    assert math.isfinite(total)
    assert total == pytest.approx(alone, rel=max(2 * torch.finfo(dtype).eps, 1e-10))


def test_each_copy_of_an_operand_has_its_own_sum_under_vmap_and_compile():
    x, scales = torch.tensor([6e4, -6e4, 3]).half(), torch.tensor([1e-5, 2e-5])

    def loss(scale):
        return spec_impl.multiply(x, scale).float().sum() * 64

    assert torch.vmap(torch.func.grad(loss))(scales).tolist() == [192, 192]
    scale = torch.tensor(1e-5, requires_grad=True)
    torch.compile(loss, backend="aot_eager", fullgraph=True)(scale).backward()
    assert scale.grad == 192


def test_a_real_operand_beside_a_complex_one_gets_the_real_part():
    scale = torch.tensor([2.0], requires_grad=True)
    spec_impl.multiply(scale, torch.tensor([1 + 2j, 3 - 1j])).backward(torch.tensor([1j, 2]))
    assert scale.grad.tolist() == [8]
