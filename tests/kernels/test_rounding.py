"""The roundings on each device. A CPU without SSE4.1 has no instruction for them, and calls the C library."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from kernels.oracles import FLOATS, assert_same, every_pattern, precision, random_bits, rounded, special_values, wrapped

import spec_impl


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "round"])
def test_ties_and_their_neighbours_round_as_in_numpy(name, dtype, device):
    halves = (torch.arange(-9, 10) / 2).to(dtype)
    x = torch.cat([special_values(dtype), halves, halves.nextafter(halves - 1), halves.nextafter(halves + 1)])
    assert_same(getattr(spec_impl, name)(x.to(device)), getattr(np, name)(x.numpy()).tolist(), x)


def nearest_multiple(x, decimals, dtype):
    if not math.isfinite(x):
        return x
    return math.copysign(rounded(round(Fraction(x), decimals), dtype), x)


def near_ties(decimals, dtype):
    """The floats at and beside the ties between multiples, of every length up to where the multiples run out."""
    wholes = [2**bits + step for bits in range(precision(dtype) + 3) for step in (-1, 0, 1, 2, 12)]
    ties = [(whole + Fraction(1, 2)) / Fraction(10) ** decimals for whole in wholes]
    x = torch.tensor([rounded(tie, dtype) for tie in ties], dtype=dtype)
    return torch.cat([x, -x, x.nextafter(2 * x), x.nextafter(x / 2)])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("decimals", [-22, -2, 1, 7, 22])
def test_decimals_give_the_nearest_multiple_rounded_once(decimals, dtype, device):
    x = torch.cat([special_values(dtype), near_ties(decimals, dtype), random_bits(500, dtype)])
    expected = [nearest_multiple(value, decimals, dtype) for value in x.tolist()]
    assert_same(spec_impl.round(x.to(device), decimals), expected, x)


def test_a_multiple_beside_a_tie_of_the_dtype_is_not_rounded_twice():
    x = every_pattern(torch.bfloat16)[2**14 + 2**12 : 2**14 + 2**13 + 2**10]
    for decimals in (-22, -19, -13):
        expected = [nearest_multiple(value, decimals, x.dtype) for value in x.tolist()]
        assert_same(spec_impl.round(x, decimals), expected, x)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int64, torch.uint64], ids=str)
@pytest.mark.parametrize("decimals", [-400, -19, -2, -1, 400])
def test_integers_round_as_in_python_and_wrap(decimals, dtype, device):
    ties = torch.tensor([5, 15, 25, 50, 125], dtype=dtype)
    x = torch.cat([special_values(dtype), ties, random_bits(300, dtype)])
    expected = [wrapped(round(value, decimals), dtype) for value in x.tolist()]
    assert_same(spec_impl.round(x.to(device), decimals=decimals), expected, x)


def test_decimals_round_a_complex_number_by_parts_and_have_no_gradient():
    z = torch.tensor([0.125 - 2.675j], dtype=torch.complex128, requires_grad=True)
    result = spec_impl.round(z, decimals=np.int64(2))
    assert result.item() == 0.12 - 2.67j
    assert torch.autograd.grad(result, z, torch.ones_like(z))[0].item() == 0


def test_decimals_that_have_no_kernel_are_refused():
    with pytest.raises(TypeError, match="round: expected an integer as decimals, but got float"):
        spec_impl.round(torch.ones(1), 1.0)
    with pytest.raises(NotImplementedError, match="decimals=23, only from -22 to 22"):
        spec_impl.round(torch.ones(1), 23)
