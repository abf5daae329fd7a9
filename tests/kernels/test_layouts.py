import random

import numpy as np
import pytest
import torch
from kernels.oracles import assert_same, random_bits
from kernels.views import random_view

import spec_impl
from spec_impl.kernels.runtime import launch
from spec_impl.kernels.runtime.layout import Axis, View, lay_out


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.float32, torch.int64], ids=str)
def test_random_strides_and_broadcasts(dtype, device):
    rng = random.Random(0)
    shapes = [[], [0], [3, 0, 2], [1], [63], [64], [65], [8193], [70_000], [3, 20_000], [20_000, 3], [257, 129]]
    shapes += [[300, 257], [3, 11, 513], [2, 33_000], [9, 17_000]]
    shapes += [[rng.choice([1, 2, 3, 7, 16]) for _ in range(rng.randrange(2, 5))] for _ in range(30)]
    for shape in shapes:
        views = [random_view(shape, dtype, rng) for _ in range(2)]
        x, y = (storage.to(device).as_strided(*geometry) for storage, *geometry in views)
        expected = np.remainder(x.cpu().numpy(), y.cpu().numpy())
        assert np.array_equal(spec_impl.remainder(x, y).cpu(), expected), (x.shape, x.stride(), y.shape, y.stride())


@pytest.mark.parametrize("shape", [(5000, 3), (1101, 64), (37, 1000), (70, 1024), (9, 4096), (3, 8200)], ids=str)
@pytest.mark.parametrize("dtype", [torch.int8, torch.int32], ids=str)
def test_a_row_that_repeats(shape, dtype, device):
    x, wide = (
        random_bits(size, dtype, seed).to(device) for seed, size in enumerate([shape[0] * shape[1], 2 * shape[1]])
    )
    for row in (wide[: shape[1]], wide[::2]):
        assert torch.equal(spec_impl.subtract(x.view(shape), row), x.view(shape) - row)
        assert torch.equal(spec_impl.subtract(row.expand(shape), 3), row.expand(shape) - 3)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_complex_views(dtype, device):
    z = torch.randn(70, 30, dtype=dtype, generator=torch.Generator().manual_seed(0)).to(device)
    for view in (z.T, z[::3, 1::2], z[:, :1].expand(70, 9), z.conj(), z.conj().imag, z.conj()._neg_view()):
        assert_same(spec_impl.sgn(view), spec_impl.sgn(torch.tensor(view.tolist(), dtype=view.dtype, device=device)))


def test_lazily_negated_integers(device):
    x = torch.tensor([7, -3], device=device)._neg_view()
    assert spec_impl.floor_divide(x, 2).tolist() == [-4, 1]
    assert spec_impl.tensordot(x, torch.tensor([1, 1], device=device), 1).item() == -4


def test_memory_that_is_not_aligned():
    x = torch.frombuffer(bytearray(1) + np.arange(200.0).tobytes(), dtype=torch.float64, offset=1)
    assert spec_impl.floor_divide(x, 3).tolist() == [n // 3 for n in range(200)]


def test_offsets_beyond_two_to_the_32(device):
    x = torch.empty(2**32 + 9, dtype=torch.int8, device=device)[:: 2**31 + 4]  # only three pages are touched
    x[:] = torch.tensor([-5, 0, 5])
    assert spec_impl.sgn(x).tolist() == [-1, 0, 1]


def test_nothing_is_written_outside_the_result(device, fresh_plans, monkeypatch):
    arena = torch.full((400,), 99, dtype=torch.int32, device=device)
    monkeypatch.setattr(launch, "allocator", lambda shape, strides, *_: lambda: arena.as_strided(shape, strides, 100))
    spec_impl.sgn(torch.full((67,), -4, dtype=torch.int32, device=device))
    assert arena.tolist() == [99] * 100 + [-1] * 67 + [99] * 233


def test_the_result_keeps_the_memory_order_of_its_operand():
    x = torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert spec_impl.copysign(torch.ones(5), x).stride() == x.stride()
    assert spec_impl.copysign(torch.ones(3, 1), torch.ones(4)).is_contiguous()


def test_a_dense_operand_and_a_scalar_each_walk_one_axis():
    layout = lay_out((2, 3, 4), [View((2, 3, 4), (1, 8, 2), 4), View((), (), 4), View((4,), (1,), 4)])
    assert layout.walks == ((Axis(24, 4),), (Axis(24, 0),), (Axis(2, 0), Axis(4, 4), Axis(3, 0)))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.float32, torch.int64, torch.complex128], ids=str)
def test_large_operands_that_are_gathered_in_vectors_or_held_in_a_register(dtype):
    memory = (random_bits(531 * 1030, torch.uint8) % 50).to(dtype).view(531, 1030)
    x = memory[:, :515].contiguous()
    for y in (memory[:, 1::2], memory[:515, :531].T, memory[:, 7:8], memory[0, 0], 3):
        assert torch.equal(spec_impl.subtract(x, y), x - y)
    assert torch.equal(spec_impl.subtract(memory[:, 7:8], memory[0]), memory[:, 7:8] - memory[0])


def _backward(operator, dout):
    x = torch.ones(dout.shape, requires_grad=True)
    operator(2.0, x).backward(dout)


def _backward_from_a_saved_operand(x):
    size = x.untyped_storage().nbytes()
    x.untyped_storage().resize_(64)
    result = spec_impl.exp(x.detach().requires_grad_())
    x.untyped_storage().resize_(size)
    result.backward(torch.ones(x.shape))


@pytest.mark.parametrize("size", [0, 63])
@pytest.mark.parametrize("view", [lambda x: x[1:], lambda x: x.T, lambda x: x[::3, 1::2]])
@pytest.mark.parametrize(
    "call",
    [
        spec_impl.abs,
        lambda x: spec_impl.multiply(0.5, x),
        lambda x: spec_impl.astype(x, torch.float16),
        lambda x: spec_impl.abs(x, out=torch.empty(x.shape)),
        lambda x: spec_impl.abs(torch.ones(x.shape), out=x),
        lambda x: spec_impl.abs(torch.ones(x.shape).double(), out=x),
        lambda x: torch.ops.opspec.abs(x.dtype, x),  # as a compiled graph calls it
        lambda x: _backward(spec_impl.add, x),
        lambda x: _backward(spec_impl.subtract, x),
        lambda x: _backward(spec_impl.multiply, x),
        _backward_from_a_saved_operand,
        spec_impl.sum,
        spec_impl.argmax,
        spec_impl.layer_norm,
        lambda x: spec_impl.matmul(x, torch.ones(x.shape[::-1], dtype=torch.float64)),
        lambda x: spec_impl.tensordot(torch.ones(x.shape), x),
        lambda x: _backward(lambda _, x: spec_impl.softmax(x), x),
        lambda x: _backward(lambda _, x: spec_impl.sum(x.half(), axis=(), dtype=torch.float32), x),
        lambda x: _backward(lambda _, x: spec_impl.matmul(x, torch.eye(x.shape[1])), x),
    ],
)
def test_a_storage_that_is_too_small_is_refused_after_a_like_call(call, view, size):
    call(view(torch.ones(4, 4)))
    x = view(torch.ones(4, 4))
    x.untyped_storage().resize_(size)
    with pytest.raises(RuntimeError, match=r"no memory of its own|outruns its storage"):
        call(x)


def test_a_storage_that_was_resized_to_nothing_is_refused():
    x = torch.ones(4, 4, dtype=torch.int32)
    with_offset = x[1:]
    x.untyped_storage().resize_(0)
    for call in (
        lambda: spec_impl.matmul(with_offset, torch.ones_like(x)),
        lambda: spec_impl.sum(x),
        lambda: spec_impl.abs(x),
    ):
        with pytest.raises(RuntimeError, match="has no memory of its own"):
            call()
