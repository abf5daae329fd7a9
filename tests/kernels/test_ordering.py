"""sort, argsort and top_k, against Python's sort."""

import math
from functools import partial

import pytest
import torch
from kernels.composed import assert_compiles, assert_same, assert_works_with_torch, bits, normal, with_gradients
from kernels.oracles import SIGNED

import spec_impl
from spec_impl.kernels.dtypes import ALL


def hard_row(dtype):
    """The bit patterns around each zero, infinity and end of the range, twice over and shuffled."""
    if dtype == torch.bool:
        return torch.tensor([True, False, True, False, False])
    signed = SIGNED[dtype.itemsize]
    centres = torch.tensor([0, torch.iinfo(signed).min], dtype=signed)
    if dtype.is_floating_point:
        centres = torch.cat([centres, bits(torch.tensor([math.inf, -math.inf, 1, -1]).to(dtype))])
    patterns = torch.cat([centres - 1, centres, centres + 1]).repeat(2)
    return patterns[normal(len(patterns)).argsort()].view(dtype)


def keys_of(x):
    return [(True, 0) if math.isnan(number) else (False, number) for number in x.tolist()]


def assert_ordered(x):
    keys = keys_of(x)
    for descending in (False, True):
        order = sorted(range(len(x)), key=keys.__getitem__, reverse=descending)
        assert spec_impl.argsort(x, descending=descending).tolist() == order
        assert_same(bits(spec_impl.sort(x, descending=descending)), bits(x)[order])
    for k in (0, 3, len(x)):
        values, indices = spec_impl.top_k(x, k)
        assert keys_of(values) == sorted(keys, reverse=True)[:k]
        assert len(set(indices.tolist())) == k
        assert_same(bits(values), bits(x)[indices])


@pytest.mark.parametrize("dtype", [dtype for dtype in ALL if not dtype.is_complex], ids=str)
def test_the_order_in_each_dtype(dtype):
    assert_ordered(hard_row(dtype))


def test_the_order_on_each_device(device):
    assert_ordered(hard_row(torch.bfloat16).to(device))


@pytest.mark.parametrize("shape", [(4, 3, 5), (1, 1, 1), (0, 3, 2), (2, 0, 2)])
def test_any_axis_and_layout(shape):
    x = (normal(*shape) * 2).round().permute(2, 0, 1)
    for axis in range(-3, 3):
        expected = with_gradients(lambda x, axis=axis: x.sort(dim=axis, descending=True, stable=True).values, x)
        assert_same(with_gradients(partial(spec_impl.sort, axis=axis, descending=True), x), expected)
        k = min(2, x.shape[axis])
        assert_same(spec_impl.top_k(x, k, axis=axis).values, expected[0].narrow(axis, 0, k))


def test_a_bad_call_raises():
    x = torch.ones(2, 3)
    with pytest.raises(RuntimeError, match="top_k: k is 4, but axis 1 of x has only 3"):
        spec_impl.top_k(x, 4)
    with pytest.raises(RuntimeError, match="top_k: k must be at least 0"):
        spec_impl.top_k(x, -1)
    with pytest.raises(TypeError, match="top_k: k must be an integer"):
        spec_impl.top_k(x, 1.0)
    with pytest.raises(IndexError, match="sort: axis 2 is out of range"):
        spec_impl.sort(x, axis=2)
    with pytest.raises(NotImplementedError, match="argsort: not implemented for complex64"):
        spec_impl.argsort(x.cfloat())


def test_with_the_rest_of_torch():
    def model(x):
        return spec_impl.top_k(spec_impl.sort(x, axis=0) + spec_impl.argsort(x, axis=1), 2, axis=1).values

    assert_works_with_torch(model, normal(3, 4))
    assert_compiles(model, (normal(3, 4),), (normal(5, 6),))
