"""The elementary functions and activations against MPFR."""

import math
from fractions import Fraction

import pytest
import torch
from kernels.elementary import (
    FUNCTIONS,
    UNARY,
    exact_values,
    gradient_errors,
    nearest_floats,
    operands_of,
    operator_of,
    samples,
    value_errors,
    worst,
)
from kernels.hard_cases import NEAR_A_MULTIPLE_OF_HALF_PI, NEAREST_TO_A_TIE
from kernels.oracles import FLOATS, INTEGERS, assert_same, every_pattern, hard_pairs, precision, rounded, wrapped

import spec_impl
from spec_impl.kernels.runtime.launch import run
from spec_impl.kernels.trace.primitives import rarely
from tools import coefficients


def assert_correctly_rounded(name, x, device="cpu"):
    assert_same(operator_of(name)(x.to(device)), nearest_floats(exact_values(FUNCTIONS[name][0], x), x.dtype), x)


def test_the_committed_coefficients_are_what_the_generator_writes():
    assert coefficients.MODULE.read_text(encoding="utf-8") == coefficients.source()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", UNARY)
def test_every_16_bit_input_is_correctly_rounded(name, dtype):
    """The float64 kernel, which other tests hold to MPFR, decides all but the results that are near a tie."""
    x = every_pattern(dtype)
    got, wide = operator_of(name)(x), operator_of(name)(x.double())
    inner, outer = (spec_impl.astype(wide * (1 + error), dtype).view(torch.int16) for error in (-1e-14, 1e-14))
    is_settled = (inner == outer) & (got.view(torch.int16) == inner) | (got.isnan() & wide.isnan())
    assert_correctly_rounded(name, x[~is_settled])


@pytest.mark.parametrize("name", UNARY)
def test_float32_is_correctly_rounded(name):
    hard = torch.tensor([float.fromhex(text) for text in NEAREST_TO_A_TIE.get(name, "").split()])
    assert_correctly_rounded(name, torch.cat([hard, -hard, samples(torch.float32, 300)]))


@pytest.mark.parametrize("name", ["log", "sin", "sigmoid"])
def test_hard_cases_are_right_in_any_lane_of_any_device(name, device):
    hard = torch.tensor([float.fromhex(text) for text in NEAREST_TO_A_TIE[name].split()])
    assert_correctly_rounded(name, torch.cat([hard, torch.arange(1.0, 8 - len(hard))]).repeat(33), device)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in FUNCTIONS for dtype in FLOATS if dtype == torch.float64 or name not in UNARY],
    ids=str,
)
def test_other_results_are_within_one_ulp(name, dtype):
    operands = operands_of(name, dtype, 300)
    error, inputs = worst(value_errors(name, operands), *operands)
    assert error <= (4 if name in ("logaddexp", "softplus", "silu", "gelu", "gelu_tanh") else 1), inputs


@pytest.mark.parametrize("dtype", FLOATS[1:], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_keep_their_tails_and_their_roots(name, dtype):
    operands = operands_of(name, dtype, 100)
    for position in range(len(operands)):
        error, inputs = worst(gradient_errors(name, operands, position), *operands)
        assert error <= (4 if dtype == torch.float64 else 0.51), inputs


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
@pytest.mark.parametrize("name", ["exp", "exp2", "tanh", "erf", "sigmoid", "silu", "gelu", "gelu_tanh", "softplus"])
def test_gradients_that_float32_computes_at_every_16_bit_input(name, dtype):
    x, info = every_pattern(dtype), torch.finfo(dtype)
    x = x[x.isfinite()]

    def gradient(x, dout):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(operator_of(name)(x), x, torch.full_like(x, dout))[0]

    for dout in (1.375, info.max):
        got, exact = gradient(x, dout), gradient(x.double(), dout)
        ulp = 2 ** exact.abs().clamp(min=info.smallest_normal).log2().floor() * info.eps
        assert (((got - exact).abs() <= 0.51 * ulp) | (got == spec_impl.astype(exact, dtype))).all()
    order = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))
    assert torch.equal(gradient(x[order], 1.375), gradient(x, 1.375)[order])  # whatever the other lanes hold


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_float64_angles_of_every_size(name):
    every_binade = torch.tensor([math.ldexp(math.e / 2, power) for power in range(1024)], dtype=torch.float64)
    x = torch.cat([every_binade, torch.tensor(NEAR_A_MULTIPLE_OF_HALF_PI, dtype=torch.float64)])
    error, inputs = worst(value_errors(name, [x]), x)
    assert error <= 0.51, inputs


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_exact_cases(dtype):
    def tensor(numbers):
        return torch.tensor(list(numbers), dtype=torch.float64).to(dtype)

    least, most = (math.frexp(limit)[1] for limit in (torch.finfo(dtype).tiny, torch.finfo(dtype).max))
    n = tensor(range(least - precision(dtype), most))
    powers = tensor(2.0**each for each in n.tolist())
    assert_same(spec_impl.exp2(n), powers)
    assert_same(spec_impl.pow(2, n), powers)
    assert_same(spec_impl.log2(powers), n)
    assert_same(spec_impl.rsqrt(powers[n % 2 == 0]), tensor(2.0 ** (-each / 2) for each in n[n % 2 == 0].tolist()))
    decades = [each for each in range(23) if rounded(10**each, dtype) == 10**each]
    assert_same(spec_impl.log10(tensor(float(10**each) for each in decades)), tensor(decades))

    x = samples(dtype, 300)
    assert_same(spec_impl.pow(x, 1), x)
    assert_same(spec_impl.pow(x, 2), x * x)
    roots = [Fraction(odd, 2**shift) for odd in range(1, 60, 2) for shift in (0, 3)]
    cases = [(root**q, p / q, root**p) for root in roots for q in (1, 2, 4) for p in range(-3, 34)]
    cases = [case for case in cases if all(rounded(Fraction(number), dtype) == number for number in case)]
    base, exponent, power = (tensor(map(float, column)) for column in zip(*cases, strict=True))
    assert_same(spec_impl.pow(base, exponent), power, base, exponent)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_powers_wrap(dtype):
    def expected(x, y):
        return wrapped(pow(x, abs(y), 2**64), dtype) if y >= 0 or abs(x) == 1 else 0

    x, y = hard_pairs(dtype, 300)
    assert_same(spec_impl.pow(x, y), list(map(expected, x.tolist(), y.tolist())), x, y)
    assert_same(spec_impl.square(x), x * x)
    assert_same(spec_impl.relu(x), x.clamp(min=0))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("name", "x", "y", "for_x", "for_y"),
    [
        ("pow", 0, 0, 0, 0),
        ("pow", 0, 1, 1, 0),
        ("pow", 0, 2, 0, 0),
        ("pow", 0, 0.5, math.inf, 0),
        ("pow", -2, 3, 12, math.nan),
        ("pow", -2, 0.5, math.nan, math.nan),
        ("atan2", 0, 0, 0, 0),
        ("logaddexp", -math.inf, -math.inf, 0.5, 0.5),
        ("logaddexp", -math.inf, 3, 0, 1),
    ],
)
def test_gradients_at_special_points(name, x, y, for_x, for_y, dtype):
    operands = [torch.tensor(number, dtype=dtype, requires_grad=True) for number in (x, y)]
    gradients = torch.autograd.grad(operator_of(name)(*operands), operands)
    assert_same(torch.stack(gradients), [float(for_x), float(for_y)])


def test_gelu_refuses_an_unknown_form():
    with pytest.raises(ValueError, match="gelu: approximate must be 'none' or 'tanh', but got 'fast'"):
        spec_impl.gelu(torch.ones(1), approximate="fast")


def test_a_table_serves_a_negated_view():
    x = samples(torch.float16, 30)
    assert_same(spec_impl.exp(torch._neg_view(x)), spec_impl.exp(-x))


def test_a_rare_function_changes_only_its_own_lanes(device):
    def kernel(x):
        return rarely(x & 5 == 0, lambda n: n * n, x, -x)

    x = torch.arange(200, dtype=torch.int32, device=device)
    assert run("test", kernel, x.dtype, [x]).tolist() == [-n if n & 5 else n * n for n in range(200)]
