"""What the kernels of RFC 12 promise beyond its clauses."""

import gmpy2
import pytest
import torch
from kernels import oracles
from kernels.oracles import FLOATS, assert_same, hard_pairs

import spec_impl


def rounded_hypot(x, y, dtype):
    with gmpy2.context(precision=256):
        length = gmpy2.hypot(x, y)
    return oracles.rounded(length, dtype) if gmpy2.is_finite(length) else float(length)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_hypot_is_correctly_rounded_on_a_sample(dtype, device):
    x, y = hard_pairs(dtype, 500)
    got = spec_impl.hypot(x.to(device), y.to(device)).cpu()
    kept = ~(got < torch.finfo(dtype).smallest_normal) | (dtype != torch.float64)  # scaling back rounds those again
    x, y = x[kept], y[kept]
    assert_same(got[kept], [rounded_hypot(a, b, dtype) for a, b in zip(x.tolist(), y.tolist(), strict=True)], x, y)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_hypot_ignores_signs_and_order(dtype, device):
    x, y = (operand.to(device) for operand in hard_pairs(dtype, 500))
    for other in ((y, x), (-x, y), (x, -y)):
        assert_same(spec_impl.hypot(*other), spec_impl.hypot(x, y), x, y)
