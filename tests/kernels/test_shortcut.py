"""A repeated call skips its checks, so each of these repeats a call with one thing changed."""

import math

import pytest
import torch

import spec_impl
from spec_impl.kernels.dtypes import INTEGERS, NUMBERS
from spec_impl.kernels.frontend import shortcut


def test_scalars_that_compare_equal_are_told_apart():
    x, n = torch.ones(1), torch.tensor([7])
    assert [spec_impl.copysign(x, y).item() for y in (0.0, -0.0, 0, math.nan, -math.nan)] == [1, -1, 1, 1, -1]
    assert [spec_impl.remainder(n, y).dtype for y in (1, 1.0, True)] == [torch.int64, torch.float32, torch.int64]
    assert [spec_impl.remainder(n, 4).item(), spec_impl.remainder(4, n).item()] == [3, 4]


def test_the_default_dtype_and_device_are_read_at_each_call():
    n = torch.tensor([7])
    spec_impl.remainder(n, 0.5), spec_impl.sgn(2)
    torch.set_default_dtype(torch.float64)
    try:
        assert spec_impl.remainder(n, 0.5).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    with torch.device("meta"):
        assert spec_impl.sgn(2).is_meta
        assert spec_impl.remainder(n, 4).item() == 3


def test_a_plan_from_inference_mode_serves_training():
    x = torch.nn.Parameter(torch.full((11, 13), 7.0))
    with torch.inference_mode():
        assert spec_impl.remainder(x, 4.0).is_inference()
    assert not spec_impl.remainder(x.detach(), 4.0).is_inference()
    spec_impl.remainder(x, 4.0).sum().backward()
    assert x.grad.unique().tolist() == [1]


@pytest.mark.filterwarnings("ignore:.*(nested|Sparse CSR)")
def test_other_storage_is_still_refused():
    x = torch.ones(1).expand(2, 2)
    spec_impl.sgn(x)
    for other in (x.to_sparse(), x.to_sparse_csr(), torch.nested.nested_tensor([*x])):
        with pytest.raises(NotImplementedError, match="only for dense ones"):
            spec_impl.sgn(other)


def test_plans_that_were_dropped_come_back(monkeypatch):
    monkeypatch.setattr(shortcut, "_MAX_PLANS", 2)
    assert [spec_impl.remainder(torch.arange(size), 2).sum().item() for size in [2, 4, 6] * 2] == [1, 2, 3] * 2


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: x.T, lambda x: x[0], lambda x: x.half(), lambda x: 0.1])
def test_a_forward_call_allocates_only_its_result(layout):
    x = torch.ones(300, 300)
    y = layout(x)
    with torch.profiler.profile(profile_memory=True) as profile:
        spec_impl.remainder(x, y)
    allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
    assert x.nbytes <= allocated < x.nbytes + 100


def test_complex_scalars_that_are_equal_keep_the_signs_of_their_zeros():
    z = torch.tensor([complex(1, -0.0)])
    signs = [spec_impl.add(z, complex(1, zero)).imag.signbit().item() for zero in (0.0, -0.0, 0.0)]
    assert signs == [False, True, False]


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_one_plan_serves_every_value_of_a_scalar(dtype, fresh_plans):
    x, scalars = torch.ones(3, dtype=dtype), [3, 0, 127]
    if dtype not in INTEGERS:
        scalars += [2**60 + 2**36 + 1, 2**80, 0.1, 1 + 2**-11 + 2**-40, -1e300, 1e-40, -math.inf]
    for scalar in scalars:
        with torch.device("cpu"):  # a mode, which sends the call the long way
            expected = spec_impl.multiply(x, scalar)
        assert repr(spec_impl.multiply(x, scalar).tolist()) == repr(expected.tolist()), scalar
    assert len(shortcut.PLANS) == len(set(map(type, scalars)))


def test_a_scalar_out_of_range_still_raises():
    x = torch.ones(3, dtype=torch.uint8)
    spec_impl.add(x, 255)
    with pytest.raises(OverflowError, match="add: the Python integer 256"):
        spec_impl.add(x, 256)


def test_a_repeated_row_operator_follows_its_arguments():
    x = torch.tensor([[1.0, 3.0], [5.0, 9.0]])
    for _ in range(2):
        assert spec_impl.var(x, axis=1).tolist() == [1, 4]
        assert spec_impl.var(x, axis=1, correction=1, keepdims=True).tolist() == [[2], [8]]
        assert spec_impl.var(x.T, axis=1).tolist() == [4, 9]
        assert spec_impl.var(x.detach().requires_grad_(), axis=1).requires_grad
        with pytest.raises(TypeError, match="must be an integer"):
            spec_impl.var(x, axis=True)
