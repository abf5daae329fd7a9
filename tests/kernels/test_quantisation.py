"""The quantisers against a search among each format's values, which ml_dtypes lists. It compares, and never divides."""

import math
from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np
import pytest
import torch
from kernels.composed import normal
from kernels.oracles import every_pattern, random_bits, rounded, special_values
from torch._subclasses import FakeTensorMode

from spec_impl import dequantize_blocks, quantize, quantize_blocks, scaled_matmul

E4M3, E5M2, E2M1, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float4_e2m1fn_x2, torch.float8_e8m0fnu
TARGETS = [torch.int8, E4M3, E5M2, E2M1]
SCHEMES = {"mxfp8": (32, E4M3, E8M0), "mxfp4": (32, E2M1, E8M0), "nvfp4": (16, E2M1, E4M3)}
RULES = ["floor", "ceil", "even", "rceil"]


@pytest.fixture(autouse=True)
def _nans_are_expected():
    with np.errstate(all="ignore"):
        yield


def numbers(x):
    """A tensor's elements in float64."""
    if x.itemsize > 1 or x.dtype == torch.int8:
        return x.cpu().double().numpy()
    codes = x.view(torch.uint8).cpu().numpy()
    if x.dtype == E2M1:
        codes = np.stack([codes & 15, codes >> 4], -1).reshape(*x.shape[:-1], 2 * x.shape[-1])
    return codes.view(getattr(ml_dtypes, str(x.dtype).removeprefix("torch.").removesuffix("_x2"))).astype(np.float64)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


@cache
def sizes_of(dtype):
    """The finite sizes, in order. Those at even positions are even."""
    sizes = np.unique(abs(numbers(every_pattern(dtype))))
    return sizes[np.isfinite(sizes)]


def nearest(x, divisor, dtype):
    """x / divisor, rounded and saturated. float64 holds each midpoint times the divisor."""
    sizes, quotient = sizes_of(dtype), x / divisor
    ties = (sizes[1:] + sizes[:-1]) / 2 * abs(np.asarray(divisor))[..., None]
    below, reached = (abs(x)[..., None] > ties).sum(-1), (abs(x)[..., None] >= ties).sum(-1)
    result = np.copysign(sizes[np.where(below % 2, reached, below)], quotient)
    result = np.where(np.isnan(quotient), np.nan if dtype in (E4M3, E5M2) else 0, result)
    return np.minimum(result, 127) + 0.0 if dtype == torch.int8 else result


def mx_scale(size, dtype, rule):
    if size == 0:
        return 2.0**-127
    (significand, power), (largest, top) = math.frexp(size), math.frexp(sizes_of(dtype)[-1])
    steps = 16 if dtype == E4M3 else 4
    goes_up = {
        "floor": False,
        "ceil": significand > 0.5,
        "even": math.floor(significand * steps + 0.5) == steps,
        "rceil": significand > largest,
    }
    return 2.0 ** max(power + goes_up[rule] - top, -127)


def expected_blocks(x, scheme, rule, tensor_scale):
    block, dtype, _ = SCHEMES[scheme]
    sizes = np.maximum.reduceat(abs(x), range(0, x.shape[-1], block), -1)
    if scheme == "nvfp4":
        scales = np.maximum(nearest(sizes, 6 * tensor_scale, E4M3), 2.0**-6)
    else:
        scales = np.vectorize(mx_scale, excluded=(1, 2))(np.nan_to_num(sizes), dtype, rule)
    scales = np.where(np.isfinite(sizes), scales, np.nan)
    divisors = scales.repeat(block, -1)[..., : x.shape[-1]] * tensor_scale
    return np.where(np.isnan(divisors), 0, nearest(x, divisors, dtype)), scales


def assert_blocks_are_right(x, scheme, rule="floor", tensor_scale=None):
    elements, scales = quantize_blocks(x, scheme, rule, tensor_scale=tensor_scale)
    expected = expected_blocks(numbers(x), scheme, rule, float(np.float32(tensor_scale or 1)))
    assert (elements.dtype, scales.dtype) == SCHEMES[scheme][1:]
    assert_same(numbers(scales), expected[1])
    assert_same(numbers(elements), expected[0])


def with_neighbours(x):
    x = torch.as_tensor(x).float()
    return torch.stack([x.nextafter(x * 0), x, x.nextafter(x * 2)])


@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("dtype", TARGETS, ids=str)
def test_quantize_every_16_bit_float(source, dtype):
    x = every_pattern(source)
    for scale in (1.0, 0.1, 7.0):
        assert_same(numbers(quantize(x, scale, dtype)), nearest(numbers(x), float(np.float32(scale)), dtype))


@pytest.mark.parametrize("dtype", TARGETS, ids=str)
def test_quantize_rounds_once_near_ties_and_takes_any_scale(dtype, device):
    scale = torch.cat([normal(20, 1).float(), special_values(torch.float32)[:, None]])
    ties = (sizes_of(dtype)[1:] + sizes_of(dtype)[:-1]) / 2
    x = with_neighbours(np.concatenate([ties, -ties, [0, np.inf]]) * numbers(scale))
    got = quantize(x.to(device), scale.to(device), dtype=dtype)
    assert got.dtype == dtype
    assert_same(numbers(got), nearest(numbers(x), numbers(scale), dtype))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("scheme", ["mxfp8", "mxfp4"])
def test_mx_blocks_where_each_rule_steps_in_every_binade(scheme, rule):
    sizes = with_neighbours(np.outer([1, 1.5, 1.75, 1.9375, 2 - 2.0**-23], 2.0 ** np.arange(-149, 128)))
    assert_blocks_are_right(sizes[..., None] * torch.tensor([0.625, -1, 17 / 32, -3 * 2.0**-18]), scheme, rule)


@pytest.mark.parametrize("tensor_scale", [None, 0.1, 1e-42, torch.tensor(3e34)])
def test_nvfp4_rounds_scales_and_elements_once(tensor_scale):
    scales, factor = sizes_of(E4M3), float(np.float32(tensor_scale or 1))
    at_ties = with_neighbours((scales[1:] + scales[:-1]) * 3 * factor)[..., None] * torch.tensor([1, -0.3])
    assert_blocks_are_right(at_ties, "nvfp4", tensor_scale=tensor_scale)
    at_ties = with_neighbours(np.outer(scales * factor, [6, 0.25, -0.75, 1.25, -1.75, 2.5, -3.5, 5]))
    assert_blocks_are_right(at_ties, "nvfp4", tensor_scale=tensor_scale)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_special_value_changes_its_own_block_alone(scheme, device):
    special = special_values(torch.bfloat16)
    x = normal(len(special) + 1, 70, dtype=torch.bfloat16)
    x[:-1, 5], x[:-1, -1], x[-1] = special, special.flip(0), -0.0
    assert_blocks_are_right(x.to(device), scheme)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_blocks_of_any_layout(scheme):
    x = normal(3, 64, 64, dtype=torch.bfloat16)
    for view in (x, x.mT, x[..., ::2], x[0, 0], x[:, :1, 1:35].expand(3, 2, 34)):
        assert_blocks_are_right(view, scheme)
    for shape in ((0, 64), (3, 0)):
        assert dequantize_blocks(*quantize_blocks(x.new_empty(shape), scheme), scheme).shape == shape


@pytest.mark.parametrize(("scheme", "tensor_scale"), [*((name, None) for name in SCHEMES), ("nvfp4", 1e-41)])
def test_dequantize_every_element_at_every_scale(scheme, tensor_scale, device):
    block, dtype, scale_dtype = SCHEMES[scheme]
    for count in (256, 258):
        elements = torch.arange(count, device=device).to(torch.uint8).expand(256, count).view(dtype)
        length = numbers(elements).shape[-1]
        scales = (torch.arange(256)[:, None] + torch.arange(-(-length // block))).to(device, torch.uint8)
        scales = scales.view(scale_dtype)
        exact = numbers(elements) * numbers(scales).repeat(block, -1)[:, :length] * float(np.float32(tensor_scale or 1))
        got = dequantize_blocks(elements, scales, scheme=scheme, tensor_scale=tensor_scale)
        assert_same(got.cpu().numpy(), exact.astype(np.float32))


def finite_matrix(rows, columns, dtype, seed):
    codes = random_bits(rows * columns // (2 if dtype == E2M1 else 1), torch.uint8, seed).view(rows, -1)
    return (codes & 0xBF if dtype in (E4M3, E5M2) else codes).view(dtype)


@pytest.mark.parametrize(
    ("dtypes", "x_shape", "y_shape", "scale_dtype", "dtype"),
    [
        ((torch.int8, torch.int8), (), (1, 6), torch.float32, torch.float32),
        ((E4M3, E5M2), (4, 1), (), torch.float32, torch.float16),
        ((E5M2, E4M3), (2, 2), (4, 3), E8M0, torch.float32),
        ((E2M1, E2M1), (4, 4), (4, 6), E4M3, torch.bfloat16),
        ((E2M1, E2M1), (1, 64), (64, 1), E8M0, torch.float32),
    ],
    ids=str,
)
def test_scaled_matmul_is_the_exact_product_rounded(dtypes, x_shape, y_shape, scale_dtype, dtype):
    x, y_rows = finite_matrix(4, 64, dtypes[0], 1), finite_matrix(6, 64, dtypes[1], 2)
    scales = [(normal(*shape, seed=len(shape)).abs() + 0.1).float().to(scale_dtype) for shape in (x_shape, y_shape)]
    factors = []
    for values, scale in zip((numbers(x), numbers(y_rows).T), map(np.atleast_2d, map(numbers, scales)), strict=True):
        spread = np.kron(scale, np.ones(np.floor_divide(values.shape, scale.shape)))
        factors.append(np.vectorize(Fraction)(values * spread))
    with torch.autocast("cpu"):
        got = scaled_matmul(x, y_rows.T, *scales, dtype=dtype)
    assert got.dtype == dtype
    assert got.tolist() == [[rounded(exact, dtype) for exact in row] for row in factors[0] @ factors[1]]


def test_scaled_matmul_loses_nothing_on_the_way(device):
    def product(x, y, x_scale=1.0, y_scale=1.0, *, given=E4M3, dtype=torch.float32):
        x, y = (torch.tensor([each], device=device).to(given) for each in (x, y))
        scales = (torch.tensor(each, device=device) for each in (x_scale, y_scale))
        return scaled_matmul(x, y.T, *scales, dtype=dtype).item()

    assert product([448], [1], 2.0**127, 2.0**-127) == 448
    assert product([2.0**-9], [448], 2.0**-149, 2.0**127) == 448 * 2.0**-31
    assert product([-128] * 2**17, [-128] * 2**17, given=torch.int8) == 2**31
    assert product([256, 1, 2.0**-9], [1, 1, 2.0**-9], dtype=torch.bfloat16) == 258  # through float32 it is a tie
    assert product([], []) == 0
    assert math.isnan(product([math.nan, 1], [0, 1]))


def every_operator(x, scale):
    results = [quantize(x, scale, E2M1), quantize(x, 0.5, torch.int8)]
    for scheme, tensor_scale in (("mxfp8", None), ("nvfp4", scale)):
        blocks = quantize_blocks(x, scheme, tensor_scale=tensor_scale)
        results += [*blocks, dequantize_blocks(*blocks, scheme, tensor_scale=tensor_scale)]
    return [*results, scaled_matmul(results[0], results[0].T, scale, scale, dtype=torch.float32)]


def assert_all_same(got, expected):
    for one, other in zip(got, expected, strict=True):
        assert (one.dtype, one.requires_grad) == (other.dtype, False)
        assert_same(numbers(one), numbers(other))


def test_one_compiled_graph_with_no_gradient():
    compiled = torch.compile(every_operator, backend="aot_eager", fullgraph=True)
    x, scale = normal(3, 70).float(), torch.tensor(0.3)
    assert_all_same(compiled(x, scale), every_operator(x, scale))
    assert_all_same(every_operator(x.requires_grad_(), scale.requires_grad_()), every_operator(x.detach(), scale))


@pytest.mark.parametrize("length", [64, 70])
def test_vmap_and_tensors_without_memory(length):
    x, scales = normal(3, length).float(), torch.tensor([0.3, 2])
    expected = every_operator(x, scales[1])
    assert_all_same([each[1] for each in torch.vmap(every_operator, (None, 0))(x, scales)], expected)
    stack = torch.stack([-x, x], -1)
    assert_all_same([each[1] for each in torch.vmap(every_operator, (2, None))(stack, scales[1])], expected)
    with FakeTensorMode() as mode:
        fake = every_operator(mode.from_tensor(x), mode.from_tensor(scales)[1])
    for others in (fake, every_operator(x.to("meta"), scales[1].to("meta"))):
        assert [(y.shape, y.stride(), y.dtype) for y in others] == [(y.shape, y.stride(), y.dtype) for y in expected]


X, ONE = torch.ones(4, 32), torch.tensor(1.0)
Q, SCALES = X.to(E4M3), torch.ones(4, 1).to(E8M0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: quantize(X.double(), 1.0, E4M3), NotImplementedError, "x: not implemented for float64"),
        (lambda: quantize(X, ONE.half(), E4M3), NotImplementedError, "scale: not implemented for float16"),
        (lambda: quantize(X, 1.0, E8M0), NotImplementedError, "dtype: not implemented for float8_e8m0fnu"),
        (lambda: quantize(X, 1.0, "int8"), TypeError, "dtype must be a torch dtype"),
        (lambda: quantize(X, None, E4M3), TypeError, "scale must be a real number"),
        (lambda: quantize(X[0], X, E4M3), RuntimeError, r"scale must broadcast to \(32,\)"),
        (lambda: quantize(X, X.to("meta"), E4M3), RuntimeError, "same device"),
        (lambda: quantize(X[:, :3], 1.0, E2M1), ValueError, "even size"),
        (lambda: quantize(ONE, 1.0, E2M1), ValueError, "even size"),
        (lambda: quantize_blocks(X[:, :3], "nvfp4"), ValueError, "even size"),
        (lambda: quantize_blocks(ONE, "mxfp8"), RuntimeError, "at least one axis"),
        (lambda: quantize_blocks(X, "mxfp6"), ValueError, "scheme must be one of 'mxfp8', 'mxfp4', 'nvfp4'"),
        (lambda: quantize_blocks(X, "mxfp8", "up"), ValueError, "rule must be one of 'floor', "),
        (lambda: quantize_blocks(X, "nvfp4", "ceil"), ValueError, "nvfp4 takes no rule"),
        (lambda: quantize_blocks(X, "mxfp4", tensor_scale=1.0), ValueError, "only nvfp4 takes a tensor_scale"),
        (lambda: quantize_blocks(X, "nvfp4", tensor_scale=X), RuntimeError, "tensor_scale must be 0-d"),
        (lambda: dequantize_blocks(Q, SCALES, "mxfp4"), NotImplementedError, "elements: not implemented"),
        (lambda: dequantize_blocks(Q, Q[:, :1], "mxfp8"), NotImplementedError, "scales: not implemented"),
        (lambda: dequantize_blocks(Q, SCALES[0], "mxfp8"), RuntimeError, r"scales must have shape \(4, 1\)"),
        (lambda: scaled_matmul(Q, Q, ONE, ONE, dtype=X.dtype), RuntimeError, "do not match"),
        (lambda: scaled_matmul(Q[0], Q.T, ONE, ONE, dtype=X.dtype), RuntimeError, "must be matrices"),
        (lambda: scaled_matmul(Q, X.T.char(), ONE, ONE, dtype=X.dtype), NotImplementedError, "y: not implemented"),
        (lambda: scaled_matmul(Q, Q.T, X[:3], ONE, dtype=X.dtype), RuntimeError, r"x_scale .* divide \(4, 32\)"),
        (lambda: scaled_matmul(Q, Q.T, ONE, X[0], dtype=X.dtype), RuntimeError, r"y_scale .* divide \(32, 4\)"),
        (lambda: scaled_matmul(Q, Q.T, ONE, ONE, dtype=E4M3), NotImplementedError, "dtype: not implemented"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
