"""What abs and negative promise beyond their clauses."""

from math import inf

import pytest
import torch
from kernels.oracles import SIGNED, random_bits, special_values

import spec_impl


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_only_the_sign_bit_changes_even_in_a_nan(dtype, device):
    signed = SIGNED[dtype.itemsize]
    x = torch.cat([special_values(dtype), random_bits(4000, dtype)]).to(device)
    bits, sign = x.view(signed), torch.iinfo(signed).min
    assert torch.equal(spec_impl.abs(x).view(signed), bits & ~sign)
    assert torch.equal(spec_impl.negative(x).view(signed), bits ^ sign)


def test_the_gradient_of_the_modulus_takes_its_limit_beside_one_infinite_part():
    z = torch.tensor([complex(inf, 1), complex(-2, -inf)], requires_grad=True)
    spec_impl.abs(z).backward(torch.tensor([3.0, 5.0]))
    assert z.grad.tolist() == [3, -5j]


def test_the_gradient_of_the_modulus_passes_through_a_lazy_conjugate():
    z = torch.randn(5, dtype=torch.complex128, generator=torch.Generator().manual_seed(0), requires_grad=True)
    assert torch.autograd.gradcheck(lambda z: spec_impl.abs(spec_impl.negative(z.conj() + 1j).conj()), z)
