"""Scalars beside 16-bit floats, integer exponents, and integers beside a float scalar."""

import math
import operator

import pytest
import torch
from kernels import oracles
from kernels.oracles import assert_same

import spec_impl
from spec_impl.kernels.dtypes import FLOATS, HALVES, INTEGERS

ARITHMETIC = ["add", "subtract", "multiply", "divide", "floor_divide", "trunc_divide"]
APPROXIMATED = ["pow", "atan2", "hypot", "logaddexp"]
COMPARISONS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
SCALARS = [65536.0, 1e-8, 0.1, -100_001, 3e38, 1e-42]


def halves(dtype, device="cpu"):
    return oracles.every_pattern(dtype)[::211].to(device)


def both_sides(x, scalar):
    return [(x, scalar), (scalar, x)]


def in_dtype(operands, dtype):
    return [torch.as_tensor(x, dtype=torch.float32).detach().to(dtype) for x in operands]


def test_a_loss_scale_neither_overflows_nor_underflows():
    h = torch.tensor([0.001, 0, 1024, 1000]).half()
    assert spec_impl.multiply(h[:2], 65536.0).tolist() == [65.5625, 0]
    assert spec_impl.divide(h[2:3], torch.tensor(65536.0)).tolist() == [0.015625]
    assert spec_impl.multiply(h[3], 1e-8) == torch.tensor(1e-5).half()
    assert spec_impl.divide(h[2], torch.tensor(131072)) == 2**-7
    assert spec_impl.multiply(torch.tensor(65536.0).bfloat16(), h[:2]).tolist() == [65.5625, 0]


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_with_a_scalar_is_that_of_float32(name, dtype, device):
    function, x = getattr(spec_impl, name), halves(dtype, device)
    for scalar in [*SCALARS[:3], torch.tensor(1e5, device=device)]:
        for operands in both_sides(x, scalar):
            assert_same(function(*operands), function(*in_dtype(operands, torch.float32)).to(dtype))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("name", APPROXIMATED)
def test_a_function_with_a_scalar_is_rounded_once(name, dtype):
    function, x = getattr(spec_impl, name), oracles.every_pattern(dtype)
    for scalar in (1e5, 0.1, 1.0001):
        for operands in both_sides(x, scalar):
            assert_same(function(*operands), spec_impl.astype(function(*in_dtype(operands, torch.float64)), dtype))


@pytest.mark.parametrize("name", ARITHMETIC[:4] + APPROXIMATED)
def test_gradients_keep_the_scalar_and_the_scalar_gets_a_wide_one(name):
    function = getattr(spec_impl, name)
    for value in (1e5, 1e-8, 1.1):
        for order in (1, -1):
            x, dout = torch.tensor([0.001, 0.9, 1]).half(), torch.tensor([0.002, 6e4, 6e4]).half()
            operands = [x.requires_grad_(), torch.tensor(value, requires_grad=True)][::order]
            wide = [operand.requires_grad_() for operand in in_dtype(operands, torch.float64)]
            expected = torch.autograd.grad(function(*wide), wide, dout.double())
            for got, exact in zip(torch.autograd.grad(function(*operands), operands, dout), expected, strict=True):
                torch.testing.assert_close(got, exact.to(got.dtype), rtol=2 * torch.finfo(got.dtype).eps, atol=0)


def test_a_magnitude_that_rounds_to_zero_keeps_its_gradient():
    x = torch.tensor(1e-10, requires_grad=True)
    spec_impl.copysign(x, -torch.ones(3).half()).backward(torch.full((3,), 6e4).half())
    assert x.grad == -18e4


@pytest.mark.parametrize("name", ["multiply", "pow", "less"])
def test_every_form_of_call_keeps_the_scalar(name):
    function = getattr(spec_impl, name)
    x, scalar, expected = {
        "multiply": (torch.tensor([2**-10, 0]).half(), 65536.0, [64, 0]),
        "pow": (torch.tensor([-1.0, 1]), 16777217, [-1, 1]),
        "less": (torch.tensor([10**8, 10**8 + 1]), 10**8 + 0.5, [True, False]),
    }[name]
    held = torch.tensor(scalar, dtype=torch.int64 if name == "pow" else torch.float64)
    torch.compiler.reset()
    compiled = torch.compile(lambda x, y: function(x, y), backend="aot_eager", fullgraph=True)
    for y in (scalar, scalar, held, held):
        result = function(x, y)
        assert result.tolist() == compiled(x, y).tolist() == expected
        assert function(x, y, out=torch.empty_like(result)).tolist() == expected
        assert function(x, y, out=torch.empty(2).double()).tolist() == expected
        assert function(x.to("meta"), y).dtype == result.dtype
    assert torch.vmap(function)(x.expand(3, 2), held.expand(3)).tolist() == [expected] * 3


@pytest.mark.parametrize("name", [*COMPARISONS, "remainder", "fmod", "nextafter", "maximum", "fmin", "clip"])
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_comparisons_and_remainders_of_floats_round_the_scalar(name, dtype):
    function, rounded = getattr(spec_impl, name), torch.tensor(0.1).to(dtype)
    x = torch.cat([halves(dtype), rounded[None]])
    for scalar in (0.1, torch.tensor(0.1)):
        assert repr(function(x, scalar).tolist()) == repr(function(x, rounded).tolist())


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_an_integer_exponent_keeps_its_parity(dtype, device):
    x = torch.tensor([-1, -0.0, -2], dtype=dtype, device=device)
    for n in (2**24 + 1, 2**53 + 1, 2**63 - 1):
        for exponent in (n, torch.tensor(n), torch.tensor([n], device=device), torch.tensor(n, dtype=torch.uint64)):
            assert_same(spec_impl.pow(x, exponent), [-1.0, -0.0, -math.inf])
    assert_same(spec_impl.pow(x, 2.0**24 + 1), [-1.0, -0.0, -math.inf])
    assert_same(spec_impl.pow(x, 2**80), [1.0, 0.0, math.inf])
    with pytest.raises(OverflowError, match="pow: the odd exponent"):
        spec_impl.pow(x, 2**80 + 1)


def test_an_integer_exponent_keeps_every_digit():
    assert spec_impl.pow(-1.0, torch.tensor([2**24 + 1, 2**24])).tolist() == [-1, 1]
    x, n = torch.tensor([1 + 2**-52], dtype=torch.float64), 2**61
    assert (spec_impl.pow(x, n + 255) / spec_impl.pow(x, n)).item() == pytest.approx(1 + 255 * 2**-52, abs=2**-50)
    x = torch.tensor([-1.0], requires_grad=True)
    spec_impl.pow(x, 2**24 + 1).backward()
    assert x.grad == 2**24


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS], ids=str)
def test_an_integer_is_compared_exactly_with_a_float_scalar(dtype, device):
    least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    numbers = [n for n in (least, least + 1, -1, 0, 1, 10**8, 2**53 + 1, most - 1, most) if least <= n <= most]
    x = torch.tensor(numbers, dtype=dtype, device=device)
    near = [float(n) + offset for n in numbers for offset in (-0.5, 0, 0.5)]
    for scalar in [*near, 1e-60, -1e-60, 1e300, -math.inf, math.nan]:
        for name in COMPARISONS if dtype in (torch.int64, torch.uint8) else ["less", "equal"]:
            compare, function = COMPARISONS[name], getattr(spec_impl, name)
            assert function(x, scalar).tolist() == [compare(n, scalar) for n in numbers], (name, scalar)
            assert function(scalar, x).tolist() == [compare(scalar, n) for n in numbers], (name, scalar)


def test_other_scalars_are_compared_exactly_with_an_integer():
    x = torch.tensor([2**24, 2**24 + 1])
    assert spec_impl.equal(x, torch.tensor(2.0**24)).tolist() == spec_impl.equal(x, 2**24 + 0j).tolist() == [1, 0]
    assert spec_impl.not_equal(x, 2**24 + 1e-60j).all()
    assert spec_impl.less(10**8, 10**8 + 0.5) and spec_impl.less(2**70, 2.0**70 + 2**20)
