"""where, take, take_along_axis and index_add."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from kernels.composed import assert_compiles, assert_same, assert_works_with_torch, bits, normal, with_gradients
from kernels.oracles import FLOATS
from torch import tensor

import spec_impl
from spec_impl.kernels.dtypes import ALL


def any_bits(*shape, dtype):
    """The first two elements of a float dtype are NaNs with payloads."""
    raw = torch.randint(256, (math.prod(shape), dtype.itemsize), generator=torch.Generator().manual_seed(0)).byte()
    raw[:2, -2:] = 255
    return (raw % 2 if dtype == torch.bool else raw).view(dtype).view(shape)


def as_numpy(x):
    """Each element as opaque bytes."""
    return x.contiguous().view(torch.uint8).numpy().view(f"V{x.itemsize}")


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_values_move_bit_for_bit(dtype):
    x = any_bits(3, 4, 2, dtype=dtype).transpose(0, 1)
    raw, indices, condition = as_numpy(x), tensor([[0, -1], [2, -3]], dtype=torch.int32), normal(3, 1) > 0
    for actual, expected in [
        (spec_impl.where(condition, x, x[0]), np.where(condition, raw, raw[0])),
        (spec_impl.take(x, indices, axis=1), raw.take(indices, axis=1)),
        (spec_impl.take(x, tensor(-4), axis=0), raw[0]),
        (spec_impl.take_along_axis(x, indices[None], axis=1), np.take_along_axis(raw, indices[None].numpy(), 1)),
        (spec_impl.index_add(x, tensor([3]), x[:1])[:3], raw[:3]),
        (spec_impl.index_add(x, tensor([1]), x[..., :1], axis=2)[..., :1], raw[..., :1]),
    ]:
        assert (actual.dtype, actual.shape, as_numpy(actual).tobytes()) == (dtype, expected.shape, expected.tobytes())


def test_where_on_each_device(device):
    condition, x = tensor([[True], [False]], device=device), tensor([1.0, math.nan], device=device).bfloat16()
    dout = tensor([[1, 2], [math.nan, math.inf]], device=device).bfloat16()
    result, gradient = with_gradients(lambda x: spec_impl.where(condition, x, -0.0), x, dout=dout)
    assert_same(bits(result), bits(torch.stack([x, -torch.zeros_like(x)])))
    assert gradient.tolist() == [1, 2]


def test_where_promotes_its_branches_alone():
    condition, half = tensor([True, False]), torch.ones(2).half()
    for x, y, dtype in [
        (half, 2.5, torch.float16),
        (half, tensor(2.5), torch.float16),
        (half.char(), half.byte(), torch.int16),
        (half.float(), 1j, torch.complex64),
        (1, 2, torch.int64),
        (True, condition, torch.bool),
    ]:
        assert_same(spec_impl.where(condition, x, y), torch.where(condition, x, y).to(dtype))
    assert spec_impl.where(condition, 3, half, out=half).tolist() == half.tolist() == [3, 1]


def test_the_gradient_of_a_broadcast_branch_is_summed_widely():
    condition, half = torch.ones(70_000, dtype=torch.bool), torch.ones(70_000).half()
    _, gradient, other = with_gradients(spec_impl.where, condition, tensor(1.0), half, dout=half)
    assert (gradient.item(), other.count_nonzero()) == (70_000, 0)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_repeated_indices_add_up_widely(dtype):
    top, step = torch.finfo(dtype).max, max(torch.finfo(dtype).eps / 2, 2.0**-52)
    for terms, total in [([1, step, step, step, step], 1 + 4 * step), ([top, top, -top], top)]:
        source, indices = tensor(terms, dtype=dtype), tensor([1, -1, 1, 1, 1][: len(terms)])
        x, expected = torch.zeros(2, dtype=dtype), [0, total]
        assert spec_impl.index_add(x, indices, source).tolist() == expected
        assert with_gradients(spec_impl.take, x, indices, dout=source)[1].tolist() == expected
        rows = with_gradients(spec_impl.take_along_axis, x.repeat(2, 1), indices.repeat(2, 1), dout=source.repeat(2, 1))
        assert rows[1].tolist() == [expected] * 2
        copies = with_gradients(spec_impl.take_along_axis, x[None], indices[:, None], dout=source[:, None])
        assert copies[1].tolist() == [expected]


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_index_add_in_each_dtype(dtype):
    x, source = tensor([[1, 0, 2], [0, 0, 1]]), tensor([[1, 2, 1], [0, 3, 1]])
    actual = spec_impl.index_add(x.to(dtype), tensor([2, 0, -1]), source.to(dtype), axis=1)
    assert_same(bits(actual), bits(tensor([[3, 0, 4], [3, 0, 2]]).to(dtype)))


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((3, 50, 700), 1, torch.bfloat16), ((50, 7), 0, torch.float32), ((700, 50), 1, torch.float32)],
)
def test_slices_with_no_term_one_or_several_are_rounded_once(shape, axis, dtype, three_threads):
    """No row is a whole number of vectors, and two shapes have work for several threads."""
    indices = torch.randint(-50, 50, (60,), generator=torch.Generator().manual_seed(0))
    x, source = normal(*shape, dtype=dtype), normal(*shape, dtype=dtype, seed=1).index_select(axis, indices % 50)
    expected = spec_impl.astype(x.double().index_add(axis, indices % 50, source.double()), dtype)
    assert_same(spec_impl.index_add(x, indices, source, axis=axis), expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_each_row_adds_at_its_own_indices(axis, three_threads):
    x, dout = normal(1501, 50, dtype=torch.bfloat16), normal(1501, 50, dtype=torch.bfloat16, seed=1)
    indices = torch.randint(-50, 50, x.shape, generator=torch.Generator().manual_seed(0))
    expected = with_gradients(lambda x: x.gather(axis, indices % x.shape[axis]), x.double(), dout=dout.double())
    actual = with_gradients(partial(spec_impl.take_along_axis, axis=axis), x, indices, dout=dout)
    assert_same(actual, [spec_impl.astype(each, x.dtype) for each in expected])


def test_an_index_that_changes_before_the_backward_pass_is_still_checked():
    x, indices = torch.ones(2, 3, requires_grad=True), tensor([[0], [1]])
    result = spec_impl.take_along_axis(x, indices)
    indices.data[1] = 3
    with pytest.raises(IndexError, match="index 3 is out of range"):
        result.sum().backward()


def test_a_cpu_with_no_float16_instructions_adds_the_same(baseline_cpu):
    x = tensor([1, 2, 3]).half()
    assert spec_impl.index_add(x, tensor([0, 2, 2]), x).tolist() == [2, 2, 8]


def test_index_add_wraps_and_promotes():
    assert spec_impl.index_add(tensor([127]).char(), tensor([0]), tensor([1]).char()).item() == -128
    assert spec_impl.index_add(tensor([1]), tensor([0]), tensor([0.5])).item() == 1.5


def test_lazy_conjugates_and_complex_gradients():
    x, indices = torch.view_as_complex(normal(3, 2, 2)).conj(), tensor([2, 0, 2])
    for z in (x, x.imag):
        assert_same(
            with_gradients(partial(spec_impl.take, axis=0), z, indices), with_gradients(lambda z: z[indices], z)
        )


def test_empty_axes():
    none = torch.zeros(0, dtype=torch.int64)
    for x, indices in [(torch.ones(3, 2), none), (torch.ones(0, 2), none), (torch.ones(3, 0), tensor([1]))]:
        expected = with_gradients(lambda x, indices: x[indices], x, indices)
        assert_same(with_gradients(partial(spec_impl.take, axis=0), x, indices), expected)
        assert_same(with_gradients(partial(spec_impl.take_along_axis, axis=0), x, indices[:, None]), expected)
        result = spec_impl.index_add(x, indices, expected[0])
        assert result.shape == x.shape and (result == 1).all() and not (x.numel() and result.data_ptr() == x.data_ptr())


@pytest.mark.parametrize("index", [3, -4, 2**32, -(2**63)])
@pytest.mark.parametrize("columns", [2, 0])
def test_an_index_out_of_range_raises(index, columns):
    x, indices = torch.ones(3, columns), tensor([0, index])
    for call in (
        lambda: spec_impl.take(x, indices, axis=0),
        lambda: spec_impl.take_along_axis(x, indices[:, None], axis=0),
        lambda: spec_impl.index_add(x, indices, x[:2]),
    ):
        with pytest.raises(IndexError, match=f"index {index} is out of range for an axis of size 3"):
            call()


MATRIX, PAIR = torch.ones(3, 2), tensor([0, 1])


@pytest.mark.parametrize(
    ("name", "operands", "error", "message"),
    [
        ("where", (PAIR, 1, 2), RuntimeError, "condition must be bool"),
        ("where", (PAIR > 0, MATRIX.T, 2), RuntimeError, "do not broadcast"),
        ("where", (PAIR.to("meta") > 0, MATRIX, 2), RuntimeError, "same device"),
        ("take", (MATRIX, PAIR), ValueError, "axis may be left out only"),
        ("take", (MATRIX[0], [0]), TypeError, "expected a tensor as indices"),
        ("take", (MATRIX[0], PAIR.float()), RuntimeError, "int32 or int64"),
        ("take", (MATRIX[0], PAIR.to("meta")), RuntimeError, "same device"),
        ("take_along_axis", (MATRIX, PAIR), RuntimeError, "same number of axes"),
        ("take_along_axis", (MATRIX, PAIR[:, None]), RuntimeError, "broadcast along all but axis 1"),
        ("index_add", (MATRIX, PAIR, MATRIX), RuntimeError, r"source of shape \(2, 2\)"),
        ("index_add", (MATRIX, PAIR[None], MATRIX[:2]), IndexError, "must have one axis"),
    ],
)
def test_a_bad_call_raises(name, operands, error, message):
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(spec_impl, name)(*operands)


def test_with_the_rest_of_torch():
    x, indices = normal(3, 4), tensor([[0, -1], [2, 2], [1, 0]])
    assert_works_with_torch(spec_impl.where, x > 0, normal(4), normal(3, 1))
    assert_works_with_torch(partial(spec_impl.take, axis=0), x, indices)
    assert_works_with_torch(spec_impl.take_along_axis, x[:1], indices)
    assert_works_with_torch(spec_impl.index_add, x, indices.flatten(), normal(6, 4))


def model(x, indices):
    rows = spec_impl.take(spec_impl.where(x > 0, x, 0.5), indices[0], axis=0)
    return spec_impl.take_along_axis(spec_impl.index_add(x, indices[0], rows, axis=0), indices, axis=1)


def test_a_compiled_model_gives_the_eager_results_at_any_size():
    assert_compiles(model, (normal(3, 4), tensor([[2, -1]])), (normal(5, 6), tensor([[0, 4, 0]])))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_gpu_raises_and_goes_on(dtype):
    x, indices = normal(5, 6).round().to(dtype), tensor([[0, -1, 0]])
    with pytest.raises(IndexError):
        model(x.cuda(), indices.cuda() + 5)
    assert_same(with_gradients(model, x.cuda(), indices.cuda()), with_gradients(model, x, indices))
