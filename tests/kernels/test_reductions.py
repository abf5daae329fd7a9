import math

import numpy as np
import pytest
import torch
from kernels import oracles
from kernels.oracles import INTEGERS, random_bits

import spec_impl

CALLS = {
    "sum": (lambda x: spec_impl.sum(x, axis=(0, -1), keepdims=True), [(2, 3, 2)]),
    "cumulative_sum": (lambda x: spec_impl.cumulative_sum(x, axis=-2, include_initial=True), [(3, 2)]),
    "matmul of stacks": (spec_impl.matmul, [(2, 1, 2, 3), (2, 3, 1)]),
    "matmul by a matrix": (spec_impl.matmul, [(2, 2, 3), (3, 2)]),
    "matmul of vectors": (spec_impl.matmul, [(3,), (3,)]),
}
each_call = pytest.mark.parametrize(("function", "shapes"), CALLS.values(), ids=CALLS)


def normals(shapes, *batch):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(*batch, *shape, dtype=torch.complex128, generator=generator) for shape in shapes]


@each_call
def test_derivatives_of_both_modes_and_orders(function, shapes):
    operands = [x.requires_grad_() for x in normals(shapes)]
    assert torch.autograd.gradcheck(function, operands, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, operands, fast_mode=True)


@each_call
def test_vmap_is_a_loop(function, shapes):
    operands = normals(shapes, 4)
    torch.testing.assert_close(torch.vmap(function)(*operands), torch.stack([*map(function, *operands)]))


def test_one_compiled_graph_gives_the_eager_results_at_any_size():
    def model(x, y):
        running = spec_impl.cumulative_sum(spec_impl.matmul(x, y), axis=1, include_initial=True)
        return spec_impl.sum(spec_impl.matmul(running, y[0]), axis=(0,), dtype=torch.float32)

    compiled = torch.compile(model, backend="eager", fullgraph=True, dynamic=True)
    for shapes in ([(2, 3, 4), (4, 5)], [(6, 2, 3), (3, 7)]):
        operands = [x.real for x in normals(shapes)]
        assert torch.equal(compiled(*operands), model(*operands))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("shapes", [[(7, 1, 2, 3), (2, 3, 2)], [(2, 1, 3, 40), (2, 40, 5)]], ids=["many", "long"])
def test_stacks_of_integer_matrices_wrap(shapes, dtype, device):
    x, y = (random_bits(math.prod(shape), dtype, seed).view(shape) for seed, shape in enumerate(shapes))
    exact = np.array(x.tolist(), dtype=object) @ np.array(y.tolist(), dtype=object)
    assert spec_impl.matmul(x.to(device), y.to(device)).tolist() == oracles.wrapped(exact, dtype).tolist()


def test_a_sum_long_enough_for_threads_is_rounded_once(device):
    x = torch.ones(2**17, dtype=torch.float16, device=device)
    x[2**16 + 1 :] = -1  # either half alone overflows
    assert spec_impl.sum(x).item() == spec_impl.cumulative_sum(x)[-1].item() == 2


def test_a_broadcast_gradient_is_rounded_once():
    x = torch.ones(1, 1, dtype=torch.float16, requires_grad=True)
    y = torch.tensor([60000, -60000, 1], dtype=torch.float16).view(3, 1, 1)
    assert torch.autograd.grad(spec_impl.matmul(x, y), x, torch.full_like(y, 2))[0].item() == 2


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32], ids=str)
def test_whole_numbers_sum_to_int64(dtype):
    x = torch.ones(300, dtype=dtype)
    for result in (spec_impl.sum(x), spec_impl.cumulative_sum(x)[-1]):
        torch.testing.assert_close(result, torch.tensor(300))


def test_each_term_is_cast_once_and_the_gradient_is_cast_back():
    x = torch.tensor([1 + 2**-11 + 2**-40, -1], dtype=torch.float64, requires_grad=True)
    result = spec_impl.sum(x, dtype=torch.float16)
    assert result.item() == 2**-10
    torch.testing.assert_close(torch.autograd.grad(result, x)[0], torch.ones_like(x))


def test_a_sum_over_no_axes_is_a_copy():
    x = torch.zeros(2)
    spec_impl.sum(x, axis=()).add_(1)
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "shapes", "keywords", "exception", "message"),
    [
        ("sum", [(2, 3)], {"axis": 2}, IndexError, "axis 2 is out of range for x, which has 2 axes"),
        ("sum", [()], {"axis": 0}, IndexError, "which has 0 axes"),
        ("sum", [(2, 3)], {"axis": (1, -1)}, RuntimeError, "an axis of x twice"),
        ("sum", [(2, 3)], {"axis": 1.0}, TypeError, "must be an integer, but got 1.0"),
        ("sum", [(2, 3)], {"axis": True}, TypeError, "must be an integer, but got True"),
        ("sum", [(2,)], {"dtype": torch.float32}, TypeError, "when x is complex64, but got torch.float32"),
        ("sum", [(2,)], {"dtype": "complex64"}, TypeError, "but got 'complex64'"),
        ("cumulative_sum", [(2, 3)], {}, ValueError, "only if x has one axis, but it has 2"),
        ("cumulative_sum", [(2, 3)], {"axis": (0,)}, TypeError, "must be an integer"),
        ("matmul", [(), (2,)], {}, RuntimeError, "each operand needs an axis"),
        ("matmul", [(2, 1), (3, 2)], {}, RuntimeError, "the contracted sizes are 1 and 3"),
        ("matmul", [(2, 1, 1), (3, 1, 1)], {}, RuntimeError, "do not broadcast"),
    ],
)
def test_wrong_arguments(name, shapes, keywords, exception, message):
    with pytest.raises(exception, match=f"^{name}: .*{message}"):
        getattr(spec_impl, name)(*(torch.ones(shape, dtype=torch.complex64) for shape in shapes), **keywords)
