"""What the complex kernels promise beyond their clauses."""

import gmpy2
import numpy as np
import pytest
import torch
from kernels.oracles import COMPLEXES, random_bits

import spec_impl

each_complex = pytest.mark.parametrize("dtype", COMPLEXES, ids=str)


def finite_numbers(dtype):
    """Numbers from the whole range, and then everyday ones."""
    parts = random_bits(2000, dtype.to_real()).nan_to_num(1, 1, 1)
    everyday = torch.randn(1000, dtype=dtype, generator=torch.Generator().manual_seed(0))
    return torch.cat([torch.view_as_complex(parts.reshape(-1, 2)), everyday])


def worst_error(name, z):
    """Of either part, in ULP, against MPC."""
    got = torch.view_as_real(getattr(spec_impl, name)(z)).cpu().numpy()
    with gmpy2.context(precision=80):
        values = [getattr(gmpy2, name)(gmpy2.mpc(item)) for item in z.tolist()]
    expected = np.array([[float(item.real), float(item.imag)] for item in values]).astype(got.dtype)
    return np.max(np.abs(got - expected) / np.spacing(np.abs(expected)))


@each_complex
def test_a_product_commutes_and_one_with_the_conjugate_is_real(dtype, device):
    x = finite_numbers(dtype).to(device)
    assert torch.equal(spec_impl.multiply(x, x.roll(1)), spec_impl.multiply(x.roll(1), x))
    assert not spec_impl.multiply(x, x.conj()).imag.any()


@each_complex
def test_a_part_far_smaller_than_the_other_survives(dtype, device):
    x = finite_numbers(dtype).to(device)
    assert torch.equal(spec_impl.multiply(x, 1), x)
    assert torch.equal(spec_impl.divide(x, 1), x)


@each_complex
def test_the_logarithm_is_accurate_on_the_unit_circle(dtype, device):
    angles = torch.cat([torch.linspace(0.01, 6.2, 500), torch.logspace(-15, -1, 100)]).double()
    assert worst_error("log", torch.polar(torch.ones_like(angles), angles).to(device, dtype)) <= 1


@each_complex
def test_the_exponential_is_finite_where_only_its_modulus_overflows(dtype, device):
    edge = np.log(torch.finfo(dtype).max)
    assert worst_error("exp", torch.tensor([complex(edge + 0.3, 0.8)], dtype=dtype, device=device)) <= 4
