"""swiglu, geglu and rope."""

import math
from functools import partial

import gmpy2
import pytest
import torch
from kernels.composed import normal, with_gradients
from kernels.gradients import assert_like_torch

import spec_impl


def tanh_share(x, maths):
    return 1 / (1 + maths.exp(-2 * maths.sqrt(0.5 / maths.atan(x * 0 + 1)) * (x + 44715 * x**3 / 10**6)))


# Each operator, and the share of the gate that it lets through, in torch or in gmpy2
GATES = {
    "swiglu": (spec_impl.swiglu, lambda x, maths: 1 / (1 + maths.exp(-x))),
    "geglu": (spec_impl.geglu, lambda x, maths: maths.erfc(-x / maths.sqrt(x * 0 + 2)) / 2),
    "geglu by tanh": (partial(spec_impl.geglu, approximate="tanh"), tanh_share),
}
# Gates at which the activation underflows float32 and float64, and at which the slope needs both of its factors
TAILS = {"swiglu": ([-120, -250], [-900, -2000]), "geglu": ([-16, -22], [-45, -64])}
TAILS["geglu by tanh"] = [-12, -14.5], [-24, -30]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("name", GATES)
def test_a_gate_keeps_its_relative_accuracy(name, dtype):
    ours, share = GATES[name]
    gate, up = torch.linspace(-15, 9, 200).to(dtype), normal(200, dtype=dtype)
    assert_like_torch(ours, lambda gate, up: gate * share(gate, torch) * up, gate, up, ulps=1, floor=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", GATES)
def test_huge_factors_bring_back_a_gate_that_underflows(name, dtype):
    (ours, share), limits = GATES[name], torch.finfo(dtype)
    least = limits.smallest_normal * limits.eps
    gate = torch.tensor([*TAILS[name][dtype == torch.float64], 3 * least], dtype=dtype)
    huge = torch.full_like(gate, limits.max)
    result, gate_grad, up_grad = with_gradients(ours, gate, huge, dout=huge)
    with gmpy2.context(precision=400):
        points, step = [gmpy2.mpfr(x) for x in gate.tolist()], gmpy2.mpfr(2) ** -100
        values = [float(x * share(x, gmpy2) * limits.max) for x in points]
        rises = [(x + step) * share(x + step, gmpy2) - x * share(x, gmpy2) for x in points]
        slopes = [float(rise / step * limits.max * limits.max) for rise in rises]
    assert values[0] != 0
    assert slopes[1] != 0
    for got, right in ((result, values), (up_grad, values), (gate_grad, slopes)):
        torch.testing.assert_close(got, torch.tensor(right, dtype=dtype), rtol=4 * limits.eps, atol=least)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", GATES)
def test_gates_that_are_not_finite(name, dtype):
    gate = torch.tensor([-math.inf, torch.finfo(dtype).min, math.inf, math.nan], dtype=dtype)
    got = with_gradients(GATES[name][0], gate, torch.full_like(gate, 2), dout=torch.ones_like(gate))
    expected = [[0, 0, math.inf, math.nan], [0, 0, 2, math.nan], [0, 0, math.inf, math.nan]]
    torch.testing.assert_close(torch.stack(got), torch.tensor(expected, dtype=dtype), rtol=0, atol=0, equal_nan=True)


def test_an_unknown_approximation_raises():
    with pytest.raises(ValueError, match="geglu: approximate must be"):
        spec_impl.geglu(normal(2), normal(2), "sigmoid")


def rotated(x, cos, sin, interleaved):
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.tensor_split(2, -1)
    pair = a * cos - b * sin, a * sin + b * cos
    return torch.stack(pair, -1).flatten(-2) if interleaved else torch.cat(pair, -1)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(
    ("shape", "table"), [((2, 3, 5, 40), (5, 20)), ((2, 3, 5, 4), (2, 1, 5, 1)), ((3, 2), ()), ((2, 0, 4), (0, 2))]
)
def test_rope_in_any_layout(shape, table, interleaved):
    ours, theirs = (partial(function, interleaved=interleaved) for function in (spec_impl.rope, rotated))
    cos, sin = normal(*table, seed=1), normal(*table, seed=2)
    for x in (normal(*shape), normal(*shape[::-1]).permute(*reversed(range(len(shape))))):
        assert_like_torch(ours, theirs, x, cos, sin, ulps=16)


def test_rope_rounds_once_beside_wider_tables(device):
    x, angles = normal(2, 3, 16, dtype=torch.bfloat16), normal(3, 8, dtype=torch.float32)
    theirs = partial(rotated, interleaved=False)
    assert_like_torch(spec_impl.rope, theirs, x, angles.cos(), angles.sin(), device=device, floor=0.001)


def test_rope_does_not_overflow_on_the_way():
    x, cos, sin = torch.tensor([[1e308, 1e308]], dtype=torch.float64), *torch.tensor([4.0, 3.0], dtype=torch.float64)
    assert spec_impl.rope(x, cos, sin).tolist() == [[1e308, math.inf]]


@pytest.mark.parametrize(
    ("x", "cos", "exception", "message"),
    [
        (normal(3, 5), normal(2), RuntimeError, "even size"),
        (normal(3, 4), normal(4), RuntimeError, r"cos must broadcast to \(3, 2\)"),
        (normal(3, 4), normal(2, 3, 2), RuntimeError, "cos must broadcast"),
        (normal(3, 4).long(), normal(2), NotImplementedError, "x: not implemented for int64"),
        (normal(3, 4), 1.0, TypeError, "cos must be a tensor"),
        (normal(3, 4), normal(2).to("meta"), RuntimeError, "same device"),
    ],
)
def test_rope_refuses(x, cos, exception, message):
    with pytest.raises(exception, match=f"^rope: .*{message}"):
        spec_impl.rope(x, cos, normal(2))
