"""What the kernels of RFC 8 promise beyond its clauses."""

import itertools
import math
from fractions import Fraction

import pytest
import torch
from kernels import oracles
from kernels.oracles import assert_same, hard_pairs

import spec_impl


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64], ids=str)
def test_the_truncated_pair_agrees_with_fractions_and_c(dtype, device):
    x, y = hard_pairs(dtype, 500)
    x, y = (operand[x.isfinite() & y.isfinite() & (y != 0)].to(device) for operand in (x, y))
    pairs = list(zip(x.tolist(), y.tolist(), strict=True))
    quotients = [math.copysign(oracles.rounded(int(Fraction(a) / Fraction(b)), dtype), a / b) for a, b in pairs]
    assert_same(spec_impl.trunc_divide(x, y), quotients, x, y)
    assert_same(spec_impl.fmod(x, y), [math.fmod(a, b) for a, b in pairs], x, y)


@pytest.mark.parametrize(("dtype", "bits"), [(torch.int32, 23), (torch.int64, 51)], ids=str)
def test_whole_vectors_truncate_on_each_side_of_the_quick_range(dtype, bits, device):
    sizes = [1, 2, 3, 7, *(2**n + d for n in range(bits - 1, bits + 4) for d in (-1, 0, 1))]
    pairs = list(itertools.product([*sizes, *(-n for n in sizes)], repeat=2))
    x, y = torch.tensor(pairs, dtype=dtype, device=device).repeat_interleave(16, 0).T.contiguous()
    assert spec_impl.trunc_divide(x, y)[::16].tolist() == [int(Fraction(a, b)) for a, b in pairs]
