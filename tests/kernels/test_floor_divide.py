import itertools
import math
from fractions import Fraction
from functools import cache

import pytest
import torch
from kernels import oracles
from kernels.oracles import FLOATS, INTEGERS, assert_same, hard_pairs

import spec_impl


@cache
def expected(name, dtype):
    xs, ys = hard_pairs(dtype)
    return [getattr(oracles, name)(x, y, dtype) for x, y in zip(xs.tolist(), ys.tolist(), strict=True)]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
def test_floats_are_exact_and_rounded_once(name, dtype, device):
    x, y = hard_pairs(dtype)
    assert_same(getattr(spec_impl, name)(x.to(device), y.to(device)), expected(name, dtype), x, y)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_inputs_include_floors_that_are_ties(dtype):
    """There, rounding the floor differs from rounding the quotient, and the test above must meet that case."""
    xs, ys = hard_pairs(dtype)
    rows = zip(xs.tolist(), ys.tolist(), expected("floor_divide", dtype), strict=True)
    large = [(x, y, k) for x, y, k in rows if 2 ** oracles.precision(dtype) < abs(k) < math.inf]
    assert sum(oracles.rounded(Fraction(x) / Fraction(y), dtype) != k for x, y, k in large) >= 5


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_agree_with_python(dtype, device):
    x, y = hard_pairs(dtype)
    if dtype.itemsize == 1:
        x, y = torch.cartesian_prod(*[oracles.every_pattern(dtype)] * 2).T
    x, y = x[y != 0].to(device), y[y != 0].to(device)
    pairs = list(zip(x.tolist(), y.tolist(), strict=True))
    assert spec_impl.floor_divide(x, y).tolist() == [oracles.wrapped(a // b, dtype) for a, b in pairs]
    assert spec_impl.remainder(x, y).tolist() == [a % b for a, b in pairs]


@pytest.mark.parametrize(("dtype", "bits"), [(torch.int32, 23), (torch.int64, 51)], ids=str)
def test_whole_vectors_on_each_side_of_the_quick_range(dtype, bits, device):
    """One large neighbour sends a vector down the general path, so each pair fills vectors by itself."""
    sizes = [1, 2, 3, 7, 2 ** (bits // 2) + 1, *(2**n + d for n in range(bits - 1, bits + 4) for d in (-3, -1, 0, 1))]
    pairs = list(itertools.product([0, *sizes, *(-n for n in sizes)], [*sizes, *(-n for n in sizes)]))
    x, y = torch.tensor(pairs, dtype=dtype, device=device).repeat_interleave(16, 0).T.contiguous()
    assert spec_impl.floor_divide(x, y)[::16].tolist() == [a // b for a, b in pairs]
    assert spec_impl.remainder(x, y)[::16].tolist() == [a % b for a, b in pairs]


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64], ids=str)
@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
def test_one_zero_divisor_raises_wherever_it_is(name, dtype, device):
    ones = torch.ones(70_001, dtype=dtype, device=device)
    for position in (0, 40_000, 70_000):
        y = ones.clone()
        y[position] = 0
        with pytest.raises(ZeroDivisionError, match=f"^{name}: integer division by zero$"):
            getattr(spec_impl, name)(ones, y)
    assert getattr(spec_impl, name)(ones, ones).unique().tolist() == [int(name == "floor_divide")]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_remainder_gradients(dtype, device):
    x, y = (operand.to(device).requires_grad_() for operand in hard_pairs(dtype))
    dout = oracles.random_bits(len(x), dtype, 6).to(device)
    for_x, for_y = torch.autograd.grad(spec_impl.remainder(x, y), (x, y), dout)

    def product(a, b, g, k):
        if not (math.isfinite(a) and math.isfinite(g) and b and g and k) or math.isnan(k):
            return -g * (math.copysign(1, k) if math.isinf(k) and math.isfinite(a) and b else k)
        whole = Fraction(k) if math.isfinite(k) else Fraction(a) // Fraction(b)  # which overflows only the dtype
        return oracles.rounded(-Fraction(g) * whole, dtype)

    products = list(map(product, x.tolist(), y.tolist(), dout.tolist(), expected("floor_divide", dtype)))
    assert_same(for_x, dout)
    assert_same(for_y, products, x, y, dout)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("name", "whole"), [("remainder", math.floor), ("fmod", math.trunc)])
def test_the_fraction_of_a_quotient_that_overflows_breaks_a_tie_in_the_gradient(name, whole, dtype):
    info = torch.finfo(dtype)
    x = [sign * info.max / (2 - info.eps) * (1 + steps * info.eps) for sign in (1, -1) for steps in range(1, 9)]
    y = torch.full((len(x),), 5 * info.smallest_normal, dtype=dtype, requires_grad=True)
    dout = 15 * info.smallest_normal / 16
    getattr(spec_impl, name)(torch.tensor(x, dtype=dtype), y).backward(torch.full_like(y, dout))
    quotients = [whole(Fraction(each) / Fraction(y[0].item())) for each in x]
    assert_same(y.grad, [oracles.rounded(-Fraction(dout) * k, dtype) for k in quotients])


def test_floor_divide_gradients_are_zero_whatever_comes_down():
    x, y = torch.tensor([7.0, math.inf], requires_grad=True), torch.tensor(2.0, requires_grad=True)
    gradients = torch.autograd.grad(spec_impl.floor_divide(x, y), (x, y), torch.tensor([math.nan, math.inf]))
    assert [gradient.tolist() for gradient in gradients] == [[0, 0], 0]
